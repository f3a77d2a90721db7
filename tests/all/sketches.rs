//! Every sketch in the registry against its stated bound, and its account of its memory against the allocator's.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use wordstorm::unstable::{ALGORITHMS, Batch, Sizing, Slack, Spec, Word};

use crate::command::{Scratch, assert_contains, number};
use crate::counters::{
    add, counter, has_probabilistic_bound, heavy, name, open_tick, play, rounds, sketches, spec, windows,
};

proptest! {
    #![proptest_config(crate::seeded(40))]

    /// Count-Min's upper bound is a matter of chance, and has a test of its own.
    #[test]
    fn no_sketch_breaks_its_certain_bounds_or_hides_a_hot_word(rounds in rounds(60), window in windows(), floor in 1..9u64) {
        for algorithm in sketches() {
            let small = Spec { sizing: Sizing::Epsilon(0.3), ..spec(window, floor) };
            play(algorithm.name, &small, &rounds, |counter, closed, sum| {
                let (listed, bound) = (heavy(counter), counter.stats().error_bound);
                let slack = |slack| match slack { Slack::None => 0, Slack::ErrorBound => bound, Slack::Any => u64::MAX };
                let over = if has_probabilistic_bound(algorithm.name) { u64::MAX } else { slack(algorithm.over) };
                let total: u64 = (0..60).map(|word| sum(&name(word), closed - window + 1, closed)).sum();
                // The bounds of these two also depend on the words before the window.
                let may_claim_more = ["filter-track", "wcss"].contains(&algorithm.name);
                assert!(may_claim_more || bound as f64 <= 0.3 * total as f64, "{algorithm} claims {bound} of {total}");
                for word in (0..60).map(name) {
                    let (count, estimate) = (sum(&word, closed - window + 1, closed), counter.estimate(Word::new(word.as_bytes())));
                    let least = count.saturating_sub(slack(algorithm.under));
                    assert!((least..=count.saturating_add(over)).contains(&estimate), "{algorithm}: {estimate} for {count}");
                    assert!(listed.get(&word).map_or(count.min(estimate) < floor, |&given| given == estimate), "{algorithm}: {word}");
                }
            });
        }
    }

    #[test]
    fn a_sketch_without_panes_changes_only_when_it_says_so(
        algorithm in prop::sample::select(vec!["sliding-sketch", "wcss", "microscope"]),
        rounds in rounds(8),
        window in windows(),
    ) {
        let mut sketch = counter(algorithm, &Spec { sizing: Sizing::Epsilon(0.3), ..spec(window, 1) });
        let (mut closed, mut before) = (-1, vec![0; 8]);
        for (entries, step) in rounds.iter().take(20) {
            for &(ahead, word, count) in entries.iter().take(2) {
                let tick = open_tick(sketch.as_ref(), closed, ahead);
                add(sketch.as_mut(), tick, [(name(word), count)]);
            }
            for _ in 0..(9 * step).min(100) {
                let next = sketch.next_change();
                closed += 1;
                sketch.close(closed);
                let now: Vec<_> = (0..8).map(|word| sketch.estimate(Word::new(name(word).as_bytes()))).collect();
                prop_assert!(next.is_none_or(|next| next >= closed) && (now == before || next == Some(closed)));
                before = now;
            }
        }
    }

    /// Here the tables fill again and again, and the counts are small, so the bounds that they report are tight.
    #[test]
    fn reported_bounds_hold_while_many_words_compete(
        adds in prop::collection::vec(prop::collection::vec((0..3i64, prop_oneof![0..12usize, 0..300usize], 1..3u64), 0..150), 1..40),
        window in windows(),
    ) {
        let rounds: Vec<_> = adds.into_iter().map(|entries| (entries, 1)).collect();
        for algorithm in sketches().filter(|algorithm| algorithm.under == Slack::ErrorBound) {
            play(algorithm.name, &Spec { sizing: Sizing::Width(27), ..spec(window, 1) }, &rounds, |counter, closed, sum| {
                let bound = counter.stats().error_bound;
                for word in (0..300).map(name) {
                    let (count, estimate) = (sum(&word, closed - window + 1, closed), counter.estimate(Word::new(word.as_bytes())));
                    let most = count + if algorithm.over == Slack::None { 0 } else { bound };
                    assert!((count.saturating_sub(bound)..=most).contains(&estimate), "{algorithm}: {estimate} for {count}, within {bound}");
                }
            });
        }
    }

    #[test]
    fn a_sliding_sketch_reaches_back_at_most_a_third_too_far(rounds in rounds(8), window in windows()) {
        play("sliding-sketch", &spec(window, 1), &rounds, |counter, closed, sum| {
            let longest_window = window.max(4 * ((window + 1) / 3));
            for word in (0..8).map(name) {
                assert!(counter.estimate(Word::new(word.as_bytes())) <= sum(&word, closed - longest_window + 1, closed));
            }
        });
    }
}

#[test]
fn count_min_keeps_its_bound_with_its_confidence_and_conservative_update_is_never_worse() {
    let spec = Spec { sizing: Sizing::Epsilon(0.005), confidence: 0.9, ..spec(5, 1 << 40) };
    let [mut plain, mut conservative] = ["cms", "cms-cu"].map(|name| counter(name, &spec));
    for counter in [&mut plain, &mut conservative] {
        for tick in 0..9 {
            add(counter.as_mut(), tick, (0..5000).map(|word| (name(word), 5000 / (word as u64 + 1))));
            counter.close(tick);
        }
    }
    let excess = |word: usize| {
        [&plain, &conservative]
            .map(|counter| counter.estimate(Word::new(name(word).as_bytes())) - 5 * (5000 / (word as u64 + 1)))
    };
    let all: Vec<_> = (0..5000).map(excess).collect();
    assert!(all.iter().filter(|[plain_excess, _]| *plain_excess > plain.stats().error_bound).count() < 500);
    assert!(all.iter().all(|[plain, conservative]| conservative <= plain) && excess(0)[1] < excess(0)[0]);
}

#[test]
fn on_a_steady_stream_wcss_reports_six_quanta() {
    let mut counter = counter("wcss", &Spec { sizing: Sizing::Width(100), ..spec(10, 1 << 40) });
    for tick in 0..45 {
        add(counter.as_mut(), tick, (0..1000).map(|word| (name(word % 50 + word % 3 * word), 1)));
        counter.close(tick);
    }
    assert_eq!(counter.stats().error_bound, 6 * (10_000 / 100 - 1));
}

#[test]
fn the_keepers_find_the_heavy_words_of_one_tick_in_a_few_kibibytes() {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let words: Vec<_> = (0..300_000).map(|_| format!("w{}", 1e5_f64.powf(random.random()) as usize)).collect();
    let expected = itertools::Itertools::counts(words.iter()).into_iter().filter(|(_, count)| *count >= 300).count();
    for (algorithm, kibibytes) in [
        ("heavykeeper", 12),
        ("cuckoo-heavy-keeper", 12),
        ("microscope", 12),
        ("cuckoo-top-k", 24),
        ("filter-track", 12),
    ] {
        let mut counter =
            counter(algorithm, &Spec { sizing: Sizing::Memory(kibibytes << 10), open_ticks: 1, ..spec(1, 300) });
        add(counter.as_mut(), 0, words.iter().map(|word| (word, 1)));
        counter.close(0);
        let found = heavy(counter.as_mut()).len();
        assert!(
            expected > 70 && (expected * 85 / 100..=expected).contains(&found),
            "{algorithm}: {found} of {expected}"
        );
    }
}

#[test]
fn every_sketch_fills_its_budget_or_names_the_size_that_it_needs() {
    for algorithm in sketches() {
        let build = |bytes| algorithm.counters(&Spec { sizing: Sizing::Memory(bytes), ..spec(60, 100) }, Some(1));
        let refusal = build(100).err().unwrap().to_string();
        let needed: u64 = refusal.split(['K', ' ']).nth(2).unwrap().parse().unwrap();
        assert!(build(needed << 10).is_ok() && build((needed - 1) << 10).is_err(), "{refusal}");
        for budget in (0..12).map(|step| 700_000 + step * 47_000) {
            let bytes = build(budget).unwrap()[0].stats().bytes;
            assert!((budget * 88 / 100..=budget).contains(&bytes), "{algorithm} takes {bytes} of {budget}");
        }
    }
}

#[test]
fn width_and_depth_give_the_sketch_that_epsilon_and_confidence_stand_for() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", scratch.run(ZIPF).ok().out);
    let run = |flags: &str| {
        let line = format!("watch in.tsv --threshold 900 --threads 1 --algo cms --summary s.json {flags}");
        (scratch.run(&line).ok().out, number(&scratch.json("s.json")["memory_bytes"]))
    };
    assert_eq!(run("--width 272 --depth 5"), run("--epsilon 0.01 --confidence 0.99"));
    assert!(run("--width 272 --depth 2").1 < run("--width 272").1);
    scratch.run("watch --threshold 1 --algo cms --depth 17").refused("--depth must be from 1 to 16");
    scratch.run("watch --threshold 1 --algo cms --width 1G --max-memory 1GiB").refused("lower --width");
}

const ZIPF: &str = "generate --rate 1000 --length 10s --vocabulary 100k";

#[test]
fn a_sketch_warns_where_its_answer_is_doubtful_and_not_where_it_is_right() {
    let scratch = Scratch::new();
    let line = "watch in.tsv --threshold 300 --window 5s --threads 1 --output tsv";
    scratch.write("in.tsv", scratch.run(ZIPF).ok().out);
    let hot_rows = |rows: &str| rows.matches("\thot\t").count();
    let expected = hot_rows(&scratch.run(line).ok().out);
    for (confidence, is_doubtful) in [(0.05, true), (0.6, true), (0.99, false)] {
        let flags = format!("--algo cms-cu --memory 80KiB --confidence {confidence} --summary summary.json");
        let finished = scratch.run(&format!("{line} {flags}")).ok();
        assert_eq!(hot_rows(&finished.out) > expected * 5 / 4, is_doubtful, "{confidence}");
        assert_eq!(finished.err.contains("wordstorm: cms-cu"), is_doubtful, "{confidence}: {}", finished.err);
    }
    assert!(number(&scratch.json("summary.json")["error_bound"]) > 300.0, "the bound alone would have warned");
}

#[test]
fn a_sketch_of_the_default_size_stops_before_its_alerts_go_wrong() {
    let scratch = Scratch::new();
    // More words reach the threshold than any sketch has room for.
    let flood: String = (0..200_000).map(|word| format!("9\tw{word} w{word}\n")).collect();
    let calm = "1\tstorm storm\n2\tcalm\n";
    scratch.write("calm.tsv", calm).write("in.tsv", format!("{calm}{flood}"));
    for algorithm in sketches() {
        let flags =
            format!("--threshold 2 --window 5m --lateness 0 --tokenizer classic --output tsv --algo {algorithm}");
        // Each of its ticks takes 8 KiB in each shard.
        let flags = if algorithm.name == "cuckoo-top-k" { flags + " --shards 2" } else { flags };
        let rows = scratch.run(&format!("watch calm.tsv {flags}")).ok().out;
        let stopped = scratch.run(&format!("watch in.tsv {flags}")).refused("default of 16MiB is too small");
        assert!(rows == "1\thot\tstorm\t2\n" && stopped.out == rows, "{algorithm}: {}", stopped.err);
    }
    let line = "watch in.tsv --threshold 2 --window 5m --tokenizer classic --algo cms";
    assert_contains(&scratch.run(&format!("{line} --memory 16MiB")).ok().err, &["cms ran out of room"]);
    if cfg!(feature = "topology") {
        assert_eq!(scratch.run(&format!("{line} --processes 2")).refused("give a larger --memory").out, "");
    }
}

#[test]
fn a_long_window_gives_each_candidate_the_sum_of_its_panes() {
    for algorithm in sketches() {
        let mut sketch = counter(algorithm.name, &Spec { sizing: Sizing::Width(16), open_ticks: 1, ..spec(70, 20) });
        let mut listed = 0;
        for tick in (0..300).filter(|tick| tick % 11 != 0) {
            sketch.close(tick - 1);
            add(sketch.as_mut(), tick, (0..30).map(|word| (name(word + tick as usize / 9), 1 + word as u64 % 3)));
            sketch.close(tick);
            for (word, count) in heavy(sketch.as_mut()) {
                assert_eq!(count, sketch.estimate(Word::new(word.as_bytes())), "{algorithm} at {tick}");
                listed += 1;
            }
        }
        assert!(listed > 100, "{algorithm}");
    }
}

#[test]
fn the_error_bound_of_a_sample_is_scaled_as_its_counts_are() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", scratch.run(ZIPF).ok().out);
    let [whole, sampled] = ["100%", "10%"].map(|share| {
        let flags = format!("--algo cms --epsilon 0.01 --shards 1 --sample {share} --summary summary.json");
        scratch.run(&format!("watch in.tsv --threshold 5000 {flags}")).ok();
        number(&scratch.json("summary.json")["error_bound"])
    });
    assert!(whole > 1000.0 && (sampled / whole - 1.0).abs() < 0.1, "{sampled} for {whole}");
}

thread_local! {
    /// The bytes that this thread holds, and their peak.
    static HELD: Cell<(i64, i64)> = const { Cell::new((0, 0)) };
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn record(change: i64) {
    HELD.set((HELD.get().0 + change, HELD.get().1.max(HELD.get().0 + change)));
}

#[allow(unsafe_code)]
// SAFETY: every call goes to the system's allocator unchanged, and `record` does not allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(layout.size() as i64);
        // SAFETY: the caller keeps `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        record(-(layout.size() as i64));
        // SAFETY: `pointer` came from `alloc` above, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn accounted_memory_is_what_the_allocator_sees() {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let mut batch = Batch::default();
    for tick in 0..25 {
        for _ in 0..30_000 {
            batch.push(Word::new(name(1e6_f64.powf(random.random()) as usize).as_bytes()), 1);
        }
        batch.seal(tick);
    }
    for (algorithm, budget) in ALGORITHMS.iter().flat_map(|algorithm| [(algorithm, 200_000), (algorithm, 1_500_000)]) {
        HELD.set((0, 0));
        let spec = Spec { sizing: Sizing::Memory(budget), open_ticks: 2, ..spec(6, 20) };
        let mut counter = counter(algorithm.name, &spec);
        for (tick, tick_counts) in batch.by_tick() {
            counter.add(tick, tick_counts);
            counter.close(tick);
            counter.heavy(&mut |_, _| {});
        }
        let (held, peak) = HELD.get();
        let accounted = counter.stats().bytes as i64;
        let found = format!("{algorithm} accounts for {accounted} of {budget}, holds {held}, and held {peak}");
        if algorithm.is_exact() {
            assert!((accounted - held).abs() < held / 100, "{found}");
        } else {
            // The 256 bytes allow for the registry's list of shards, which the counter does not account for.
            assert!(accounted <= budget as i64 && peak <= accounted + 256 && peak > accounted * 4 / 5, "{found}");
        }
    }
}

#[test]
fn microscope_follows_a_long_window_to_within_a_few_percent() {
    let mut counter = counter("microscope", &spec(60, 1));
    for tick in 0..200 {
        add(counter.as_mut(), tick, (tick < 100).then_some(("steady", 500)));
        counter.close(tick);
        let truth = 500 * (tick.min(99) - (tick - 60).max(-1)).max(0) as u64;
        let estimate = counter.estimate(Word::new(b"steady"));
        assert!(estimate.abs_diff(truth) <= truth / 50, "{estimate} for {truth} at {tick}");
    }
    assert_eq!(counter.next_change(), None);
}
