//! `filter-track` where a simpler design would fail. Its bound is tested with the other sketches'.

use rand::{RngExt, SeedableRng};
use wordstorm::unstable::{Sizing, Spec, Word};

use crate::command::{Scratch, number};
use crate::counters::{add, counter, heavy, name, spec};

fn in_memory(kibibytes: u64, window: i64, floor: u64) -> Spec {
    Spec { sizing: Sizing::Memory(kibibytes << 10), ..spec(window, floor) }
}

#[test]
fn a_key_that_comes_once_in_three_ticks_is_found_among_more_words_than_fit() {
    let mut counter = counter("filter-track", &in_memory(32, 60, 15));
    for tick in 0..200 {
        let others = (0..150).map(|word| name(150 * tick as usize + word));
        add(counter.as_mut(), tick, others.chain((tick % 3 == 0).then(|| "slow".to_owned())).map(|word| (word, 1)));
        counter.close(tick);
        let expected = (tick >= 100).then(|| ("slow".to_owned(), 20));
        assert!(tick < 100 || heavy(counter.as_mut()) == expected.into_iter().collect(), "at tick {tick}");
    }
    assert!((1..15).contains(&counter.stats().error_bound), "{:?}", counter.stats());
}

#[test]
fn it_is_exact_before_a_flood_and_again_after_it() {
    let mut counter = counter("filter-track", &in_memory(16, 10, 1));
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    for tick in 0..60 {
        let words = if (15..20).contains(&tick) { 20_000 } else { 0 };
        let flood: Vec<_> = (0..words).map(|_| name(random.random_range(100..5000))).collect();
        add(counter.as_mut(), tick, flood.into_iter().chain((0..20).map(name)).map(|word| (word, 1)));
        counter.close(tick);
        let is_exact = counter.stats().error_bound == 0;
        assert!(
            if (15..29).contains(&tick) { !is_exact } else { is_exact || (29..45).contains(&tick) },
            "at tick {tick}"
        );
        if is_exact {
            assert_eq!(heavy(counter.as_mut()), (0..20).map(|word| (name(word), 10.min(tick as u64 + 1))).collect());
        }
    }
}

#[test]
fn at_its_default_size_it_lets_go_of_rare_words_and_keeps_its_bound() {
    let floor = 1600;
    let words_kept = |is_default_size| {
        let mut counter = counter("filter-track", &Spec { is_default_size, ..in_memory(8 << 10, 20, floor) });
        for tick in 0..30 {
            let rare = (0..3000).map(|word| (name(3000 * tick as usize + word), 1));
            let hot = (tick >= 5).then(|| ("hot".to_owned(), 90));
            add(counter.as_mut(), tick, rare.chain(hot));
            counter.close(tick);
            let truth = 90 * (tick - 4).clamp(0, 20) as u64;
            let missing = truth - counter.estimate(Word::new(b"hot"));
            assert!(missing <= counter.stats().error_bound.min(floor / 200), "{missing} missing at tick {tick}");
        }
        assert!(counter.stats().error_bound < floor / 14, "{:?}", counter.stats());
        counter.stats().words
    };
    assert_eq!(words_kept(false), 60_001);
    assert!(words_kept(true) < 6000);
}

#[test]
fn a_word_too_long_for_the_table_is_an_overflow_and_evicts_nothing() {
    let mut counter = counter("filter-track", &in_memory(8, 5, 1));
    add(counter.as_mut(), 0, [("short".to_owned(), 2), ("x".repeat(5000), 9)]);
    counter.close(0);
    assert_eq!((counter.estimate(Word::new(b"short")), counter.stats().overflows), (2, 1));
}

#[test]
fn it_is_accurate_in_little_memory_with_threads_lateness_and_drift() {
    let scratch = Scratch::new();
    let stream = "--rate 2000 --length 40s --window 20s --vocabulary 100k --threshold 300 --drift 0,3";
    scratch
        .run(&format!(
            "compare {stream} --lateness 3s --threads 3 --algo filter-track --memory 48KiB --seeds 1 --json r.json"
        ))
        .ok();
    let results: Vec<_> = scratch.results("r.json").into_iter().filter(|result| result["exact"] == false).collect();
    assert_eq!(results.len(), 2);
    for result in results {
        assert!(number(&result["recall"]) > 0.97 && number(&result["precision"]) == 1.0, "{result}");
        assert!(number(&result["bound_breaches"]) == 0.0 && result["notes"] == serde_json::json!([]), "{result}");
    }
}

#[test]
fn it_warns_when_more_words_are_hot_than_fit() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", scratch.run("generate --rate 1000 --length 10s --vocabulary 2000 --zipf 0").ok().out);
    let warnings = |memory| {
        scratch.run(&format!("watch in.tsv --threshold 20 --window 5s --algo filter-track --memory {memory}")).ok().err
    };
    assert!(warnings("8KiB").contains("filter-track's error bound is above the threshold, so it may miss hot words"));
    assert!(!warnings("256KiB").contains("error bound"));
}
