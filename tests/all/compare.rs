//! `compare`, `list` and sampling.

use wordstorm::unstable::ALGORITHMS;

use crate::command::{BINARY, Scratch, assert_contains, number};
use crate::counters::{exact_algorithms, has_probabilistic_bound, sketches};
use crate::run::SMALL;

#[test]
fn every_algorithm_gets_each_budget() {
    let scratch = Scratch::new();
    let shown =
        scratch.run(&format!("compare {SMALL} --memory 96KiB,256KiB --zipf 1,1.2 --seeds 2 --json r.json")).ok().out;
    let (exact, sketched): (Vec<_>, Vec<_>) =
        scratch.results("r.json").into_iter().partition(|result| result["exact"] == true);
    // There are two skews, and each sketch gets two budgets.
    assert_eq!((exact.len(), sketched.len()), (2 * exact_algorithms().count(), 2 * 2 * sketches().count()));
    for result in sketched {
        assert!(number(&result["memory_bytes"]) <= number(&result["budget_bytes"]), "{result}");
        assert!(result["intervals"]["f1"][1].is_f64(), "{result}");
        assert!(number(&result["details"]["engine_bytes"]) > 0.0 && number(&result["samples"][1]["episodes"]) > 0.0);
        let breaches = number(&result["bound_breaches"]);
        assert!(breaches == 0.0 || has_probabilistic_bound(result["algo"].as_str().unwrap()), "{result}");
    }
    assert!(shown.lines().last().unwrap().starts_with("Advice for zipf=1.2: the smallest configuration"), "{shown}");
    scratch.run("report r.json --html r.html").ok();
    assert_contains(&scratch.read("r.html"), &["F1 against memory", "Error against memory", "Accuracy against speed"]);
}

#[test]
fn the_advice_says_when_exact_counting_is_cheaper_or_nothing_is_enough() {
    for (flags, advice) in [
        ("--algo cms --memory 8MiB", "exact counting is cheaper here. --algo panes takes"),
        ("--algo cms --memory 4KiB", "no sketch reaches F1 0.99, so count exactly or try more --memory"),
        ("--algo cms --memory 4KiB,64KiB --min-f1 0.01", "reaches F1 0.01 is --algo cms --memory 4KiB."),
        ("steady --algo cms --zipf 0", "no word is ever hot"),
    ] {
        let shown = Scratch::new().run(&format!("compare {SMALL} --seeds 1 {flags}")).ok().out;
        assert!(shown.lines().last().unwrap().contains(advice), "{shown}");
    }
}

#[test]
fn tuning_ends_with_a_command_that_is_accurate_and_would_not_be_in_half_the_memory() {
    let scratch = Scratch::new();
    let tweets = scratch.run("generate --rate 500 --length 20s --vocabulary 20k").ok().out;
    scratch.write("in.csv", format!("at,what\n{}", tweets.replace('\t', ",")));
    let asked = "--input in.csv --time-field at --text-field what --window 5s --threshold 60 --threads 1";
    let shown = scratch.run(&format!("compare {asked} --tune --algo cms,filter-track --json r.json")).ok().out;
    let line = shown.lines().last().unwrap().strip_prefix("wordstorm ").unwrap();
    assert_contains(line, &["watch in.csv ", "--text-field what", "--window 5s", "--algo filter-track --memory "]);
    assert!(scratch.run(line).ok().out.contains("hot"));
    let results = scratch.results("r.json");
    assert_eq!(results.len(), 3);
    for result in results.iter().filter(|result| result["exact"] == false) {
        assert!(number(&result["f1"]) >= 0.99 && result["samples"].as_array().unwrap().len() == 8, "{result}");
        let half =
            format!("--algo {} --memory {}", result["algo"].as_str().unwrap(), number(&result["budget_bytes"]) / 2.0);
        scratch.run(&format!("compare {asked} {half} --seeds 1 --json half.json")).ok();
        assert!(number(&scratch.results("half.json")[0]["f1"]) < 0.99, "{half}");
    }
    scratch.run(&format!("compare {asked} --tune --tick 1s,5s")).refused("--tick takes one value");
}

#[test]
fn a_command_is_swept_tuned_and_advised_like_our_own_and_its_memory_is_called_a_claim() {
    let scratch = Scratch::new();
    let watch = "watch --threshold 100 --window 5s --emit ticks --output tsv --algo filter-track";
    let body = format!("echo $1 $2 >>given; echo state_bytes=$1 >&2; '{BINARY}' {watch} --memory $1 --seed $2 || true");
    scratch.write_script("mine", &body);
    let line = format!("compare {SMALL} --inexact --command ./mine·{{memory}}·{{seed}} --json r.json");
    let shown = scratch.run(&format!("{line} --memory 2KiB,64KiB --seeds 2")).ok().out;
    assert_eq!(scratch.read("given"), "2048 1\n65536 1\n2048 2\n65536 2\n");
    assert_contains(&shown, &["its memory is its own claim", "--memory 64KiB. It takes 64.0 KiB by its own claim"]);
    assert_eq!(scratch.results("r.json")[0]["memory_bytes"], 2048);
    scratch.run(&format!("{line} --tune --seeds 1")).ok();
    assert!((2000.0..65_536.0).contains(&number(&scratch.results("r.json")[0]["budget_bytes"])));
}

#[test]
fn a_planted_burst_is_timed() {
    let scratch = Scratch::new();
    // Of 6,000 words a second the planted word gets about 60, so it is hot at the end of its second tick.
    scratch.write("w.toml", "[[burst]]\nword = 'Planted'\nshare = 0.011\nstart = '7s'\n");
    scratch.run(&format!("compare w.toml {SMALL} --algo panes --seeds 1 --json r.json")).ok();
    assert_eq!(scratch.results("r.json")[0]["burst_delay_seconds"], 2.0);
}

#[test]
fn list_names_every_algorithm_with_its_guarantee() {
    let shown = Scratch::new().run("list").ok().out;
    assert!(ALGORITHMS.iter().all(|algorithm| shown.contains(algorithm.name) && shown.contains(algorithm.guarantee)));
    assert!(shown.contains("  routed  ") && shown.contains("  hot-keys             Two hot keys"), "{shown}");
}

#[test]
fn hot_keys_finds_both_keys_in_every_window_and_no_other() {
    let scratch = Scratch::new();
    scratch.run("run hot-keys --seed 1,2,3 --repetitions 1 --json r.json").ok();
    let mut results = scratch.results("r.json");
    results.retain(|result| result["algo"] == "cms");
    assert_eq!(results.len(), 3);
    for result in results {
        assert!(result["f1"] == 1.0 && result["details"]["detected_hot_keys"] == 24.0, "{result}");
        assert!((number(&result["details"]["estimated_counts_mean"]) - 4000.0).abs() < 150.0);
    }
}

#[test]
fn sampled_words_alert_as_often_as_the_binomial_says() {
    let scratch = Scratch::new();
    let counts = [(80, 0.277), (100, 0.549), (120, 0.771)];
    let words = |(count, _)| (0..3000).map(move |word| format!("1\t{}\n", format!("w{count}x{word} ").repeat(count)));
    scratch.write("in.tsv", counts.into_iter().flat_map(words).collect::<String>());
    let run = |more: &str| scratch.run(&format!("watch in.tsv --threshold 100 --sample 10% {more}")).ok().out;
    let rows = run("--output jsonl --threads 1");
    for (count, chance) in counts {
        let share = rows.matches(&format!("w{count}x")).count() as f64 / 3000.0;
        assert!((share - chance).abs() < 0.03, "{count}: {share}");
    }
    assert!(rows.contains(r#","count":100,"sampled":10}"#) && run("").contains(" 110  (11 sampled)"));
    assert!(rows == run("--output jsonl --threads 3") && rows != run("--output jsonl --seed 2"));
}
