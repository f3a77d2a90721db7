//! What `compare` can be asked beside a threshold: the top k, a selection, and a window of records.

use std::collections::HashSet;

use crate::command::{BINARY, Scratch, assert_contains, at_once, number};

const LOG: &str =
    "time,host,text,bytes,status\n1,a,x y,5000000000,500\n1,b,x,7,500\n2,a,x,1,200\n3,\"a,1\",y z,9,503\n9,a,q,1,200\n";

#[test]
fn every_algorithm_answers_every_kind_of_question_as_the_reference_does() {
    let questions = [
        "--top 1",
        "--top 2 --window all",
        "--threshold 2 --window-records 4 --tick-records 1",
        "--threshold 1 --where status>=500",
        "--threshold 1 --group-by host --ngrams 2",
        "--top 2 --group-by host --count-field bytes --where status>=500",
        "--top 2 --window 3s --one-by-one",
    ];
    at_once(questions, |question| {
        let scratch = Scratch::new();
        scratch.write("in.csv", LOG);
        scratch.run(&format!("compare --input in.csv {question} --memory 1MiB --seeds 2 --json r.json")).ok();
        for result in scratch.results("r.json") {
            let fades_late = result["algo"] == "sliding-sketch";
            assert!(number(&result["recall"]) == 1.0 || fades_late, "{question}: {result}");
            assert_eq!(result["details"]["items_per_second"].is_f64(), question.contains("one-by-one"));
        }
    });
}

#[test]
fn a_tied_word_is_as_right_as_another_and_a_miss_costs_its_whole_count() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", "1\ta a a a b b c c d\n");
    let scored = |rows: &str| {
        scratch.write("rows", rows);
        let line = "compare --input in.tsv --top 2 --window all --seeds 1 --inexact --command cat·rows --json r.json";
        scratch.run(line).ok();
        let result = scratch.results("r.json").into_iter().find(|result| result["engine"] == "command").unwrap();
        ["precision", "recall", "relative_error", "absolute_error"].map(|key| number(&result[key]))
    };
    assert_eq!(scored("0\thot\ta\t4\n0\thot\tc\t2\n"), [1.0, 1.0, 0.0, 0.0]);
    assert_eq!(scored("0\thot\tb\t2\n0\thot\tc\t2\n"), [0.5, 0.5, 0.5, 2.0]);
    assert_eq!(scored("0\thot\ta\t4\n0\thot\td\t2\n"), [0.5, 0.5, 0.5, 1.0]);
}

#[test]
fn a_command_gets_the_selected_records_in_the_native_form() {
    let scratch = Scratch::new();
    scratch.write("in.csv", LOG).write_script("mine", "cp $1 got; printf '1\\thot\\tx\\t7\\tb\\n'");
    let asked = "--threshold 1 --where status>=500 --group-by host --count-field bytes --seeds 1";
    scratch.run(&format!("compare --input in.csv {asked} --inexact --command ./mine·{{input}} --json r.json")).ok();
    assert_eq!(scratch.read("got"), "1\tx y\t5000000000\ta\n1\tx\t7\tb\n3\ty z\t9\ta,1\n9\t\t0\t\n");
    assert!(scratch.results("r.json").iter().all(|result| result["precision"] == 1.0));
    let by_records =
        "--top 1 --window-records 2 --tick-records 1 --seeds 1 --inexact --command ./mine·{input} --json r.json";
    scratch.run(&format!("compare --input in.csv {by_records}")).ok();
    assert!(scratch.read("got").starts_with("0\tx y\n1\tx\n"));
    assert!(scratch.results("r.json").iter().all(|result| result["status"] == "ok"));
    scratch.run("compare --input in.csv --threshold 1 --group-by hots").refused("hots");
}

#[test]
fn a_ranking_warns_only_if_its_rows_are_in_doubt() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", scratch.run("generate --rate 2000 --length 3s --vocabulary 100k").ok().out);
    for algo in ["filter-track", "space-saving", "heavykeeper"] {
        let messages = |flags| scratch.run(&format!("watch in.tsv --window all --algo {algo} {flags}")).ok().err;
        assert!(!messages("--top 5 --memory 32KiB").contains(&format!("wordstorm: {algo}")), "{algo}");
        assert!(messages("--top 5000 --memory 8KiB").contains(&format!("wordstorm: {algo}")), "{algo}");
    }
}

#[test]
fn counts_that_outgrow_their_cells_make_the_status_2() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "time,text,bytes\n1,x,1000000000000\n1,x,1000000000000\n");
    let watch = |algo| scratch.run(&format!("watch in.csv --threshold 1 --count-field bytes --algo {algo}"));
    for algo in ["heavykeeper", "cuckoo-heavy-keeper", "microscope"] {
        watch(algo).refused("counts have outgrown their cells");
    }
    assert_contains(&watch("filter-track").ok().out, &["2000000000000"]);
}

#[test]
fn seeds_vary_the_order_of_the_adds() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", scratch.run("generate --rate 500 --length 10s --vocabulary 20k").ok().out);
    let asked = "--window 2s --threshold 12 --threads 1 --algo space-saving --memory 24KiB --json r.json";
    scratch.run(&format!("compare --input in.tsv {asked}")).ok();
    let interval = &scratch.results("r.json")[0]["intervals"]["f1"];
    assert!(number(&interval[0]) < number(&interval[1]), "{interval}");
}

#[test]
fn the_tuner_reports_a_crash_and_the_whole_process() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", scratch.run("generate --rate 500 --length 4s --vocabulary 20k").ok().out);
    scratch.write_script("mine", "exit 3");
    let tune = "compare --input in.tsv --window all --top 10 --tune --threads 1";
    let crashed = scratch.run(&format!("{tune} --inexact --command ./mine·{{memory}}"));
    assert!(crashed.code == Some(1) && crashed.err.contains("cannot be tuned, because it failed"), "{crashed:?}");
    let shown = scratch.run(&format!("{tune} --algo filter-track")).ok().out;
    assert_contains(&shown, &["As a whole process, the sketch takes", "wordstorm watch in.tsv --window all --top 10"]);
}

#[test]
fn a_right_command_is_right_when_the_input_ends_in_records_that_are_not_selected() {
    let scratch = Scratch::new();
    scratch.write("log", "2024-03-01T10:00:00Z web1 app[1]: bad x\n2024-03-01T10:00:03Z web2 app[1]: fine\n");
    scratch.write_script("mine", &format!("'{BINARY}' watch $1 --threshold 1 --window 5s --emit ticks --output tsv"));
    for selection in ["--where host='web1'", "--regex bad·(?<text>.*)"] {
        let asked = format!("--input log {selection} --threshold 1 --window 5s --seeds 1");
        scratch.run(&format!("compare {asked} --algo panes --command ./mine·{{input}} --json r.json")).ok();
        let scores: Vec<_> = scratch.results("r.json").iter().map(|result| number(&result["f1"])).collect();
        assert_eq!(scores, [1.0, 1.0], "{selection}");
    }
}

#[test]
fn what_a_command_cannot_be_given_or_must_not_give_is_not_scored() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", r#"{"time":1,"text":"d\ne"}"#).write("rows", "1\tcool\td\t1\n");
    let line = "compare --input in.jsonl --threshold 1 --algo panes --inexact --command cat·rows";
    scratch.run(&format!("{line} --tokenizer key")).refused("has a line break");
    let done = scratch.run(line);
    assert_eq!(done.code, Some(1));
    assert_contains(&done.out, &["line 1 of its output is not time, hot, word and count"]);
}

#[test]
fn the_tuned_command_has_the_very_score_that_was_measured() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", scratch.run("generate --rate 2000 --length 20s --vocabulary 20k").ok().out);
    let line = "compare --input in.tsv --window all --threshold 300 --min-f1 0.9 --tune --seeds 2 --algo microscope";
    let shown = scratch.run(&format!("{line} --json r.json")).ok().out;
    let advised = shown.lines().last().unwrap().strip_prefix("wordstorm ").unwrap();
    assert_contains(advised, &["--algo microscope", "--threads 1"]);
    let words = |line: &str| -> HashSet<String> {
        let rows = scratch.run(&format!("{line} --output tsv")).ok().out;
        rows.lines().map(|row| row.split('\t').nth(2).unwrap().to_owned()).collect()
    };
    let given = words(advised);
    let truth = words("watch in.tsv --window all --threshold 300");
    let f1 = 2.0 * given.intersection(&truth).count() as f64 / (given.len() + truth.len()) as f64;
    assert!((f1 - number(&scratch.results("r.json")[0]["samples"][0]["f1"])).abs() < 1e-9, "{f1}");
    assert_contains(&scratch.run(&format!("{line} --threads 2")).ok().out, &["some runs may fall short"]);
}
