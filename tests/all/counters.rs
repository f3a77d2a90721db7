//! Every algorithm in the registry, against sums over a plain list of what was added.

use std::collections::BTreeMap;

use proptest::prelude::*;
use wordstorm::unstable::{ALGORITHMS, Algorithm, Batch, Counter, Decoder, Encoder, Sizing, Spec, Tick, Word};

pub fn exact_algorithms() -> impl Iterator<Item = &'static Algorithm> {
    ALGORITHMS.iter().filter(|algorithm| algorithm.is_exact())
}

pub fn sketches() -> impl Iterator<Item = &'static Algorithm> {
    ALGORITHMS.iter().filter(|algorithm| !algorithm.is_exact())
}

/// Count-Min's upper bound holds only with the given confidence, so a single estimate may break it.
pub fn has_probabilistic_bound(algorithm: &str) -> bool {
    algorithm.starts_with("cms")
}

/// Whether counts expire with their ticks. Those that do not have a test of their own for when they change.
fn forgets_by_tick(algorithm: &str) -> bool {
    !["sliding-sketch", "wcss", "microscope"].contains(&algorithm)
}

/// The open tick that is `ahead` after the first, or the first if the counter takes no other.
pub fn open_tick(counter: &dyn Counter, closed: Tick, ahead: i64) -> Tick {
    closed + 1 + if counter.needs_tick_order() { 0 } else { ahead }
}

pub fn spec(window_ticks: i64, floor: u64) -> Spec {
    let sizing = Sizing::Memory(1 << 20);
    let max_bytes = u64::MAX;
    Spec {
        window_ticks,
        open_ticks: 3,
        floor,
        sizing,
        is_default_size: false,
        depth: None,
        max_bytes,
        confidence: 0.95,
        seed: 5,
    }
}

pub fn counter(name: &str, spec: &Spec) -> Box<dyn Counter> {
    name.parse::<Algorithm>().unwrap().counters(spec, Some(1)).unwrap().remove(0)
}

pub fn add<S: AsRef<str>>(counter: &mut dyn Counter, tick: Tick, words: impl IntoIterator<Item = (S, u64)>) {
    let mut batch = Batch::default();
    words.into_iter().for_each(|(word, count)| batch.push(Word::new(word.as_ref().as_bytes()), count));
    batch.seal(tick);
    batch.by_tick().for_each(|(tick, tick_counts)| counter.add(tick, tick_counts));
}

pub fn heavy(counter: &mut dyn Counter) -> BTreeMap<String, u64> {
    let mut listed = BTreeMap::new();
    counter.heavy(&mut |word, count| {
        assert_eq!(listed.insert(word.to_text().into(), count), None, "a word is listed twice")
    });
    listed
}

pub fn name(number: usize) -> String {
    if number % 5 == 1 { format!("a-word-too-long-to-pack-{number}") } else { format!("w{number}") }
}

/// The adds to make, each as (ticks ahead, word, count), and the number of ticks to close after them.
pub type Round = (Vec<(i64, usize, u64)>, i64);

pub fn rounds(words: usize) -> impl Strategy<Value = Vec<Round>> {
    let word = prop_oneof![0..3usize, 0..words];
    let count = prop_oneof![40 => 1..4u64, 2 => 60_000..70_000u64, 1 => Just(u64::MAX)];
    // Only a long word can carry a count of billions in one entry.
    let entry = (0..3i64, word, count)
        .prop_map(|(ahead, word, count)| if count == u64::MAX { (ahead, 1, 3 << 30) } else { (ahead, word, count) });
    let step = prop_oneof![150 => Just(1i64), 20 => 2..12i64, 2 => 50..80i64, 1 => Just(1i64 << 32)];
    prop::collection::vec((prop::collection::vec(entry, 0..14), step), 1..170)
}

/// Plays the rounds. After each, `check` gets the counter, the last closed tick, and a function that gives a word's
/// true count in a range of ticks.
pub fn play(
    algorithm: &str,
    spec: &Spec,
    rounds: &[Round],
    check: impl Fn(&mut dyn Counter, Tick, &dyn Fn(&str, Tick, Tick) -> u64),
) {
    let mut counter = counter(algorithm, spec);
    let mut closed = -1;
    let mut added: BTreeMap<String, Vec<(Tick, u64)>> = BTreeMap::new();
    for (entries, step) in rounds {
        for &(ahead, word, count) in entries {
            let tick = open_tick(counter.as_ref(), closed, ahead);
            add(counter.as_mut(), tick, [(name(word), count)]);
            added.entry(name(word)).or_default().push((tick, count));
        }
        let lifetime = if forgets_by_tick(algorithm) { spec.window_ticks } else { 0 };
        let changes = added.values().flatten().flat_map(|&(tick, _)| [tick, tick + lifetime]);
        if let Some(change) = changes.filter(|&tick| tick > closed).min() {
            assert!(
                counter.next_change().is_some_and(|next| closed < next && next <= change),
                "{algorithm} would skip tick {change}"
            );
        }
        closed += step;
        counter.close(closed);
        let sum = |word: &str, first, last| {
            let adds = added.get(word).into_iter().flatten();
            adds.filter(|(tick, _)| (first..=last).contains(tick)).map(|(_, count)| count).sum()
        };
        check(counter.as_mut(), closed, &sum);
    }
}

pub fn windows() -> impl Strategy<Value = i64> {
    prop::sample::select(vec![1, 2, 5, 8, 9, 20, 60, 70])
}

proptest! {
    #![proptest_config(crate::seeded(120))]

    #[test]
    fn exact_algorithms_give_true_counts(rounds in rounds(30), window in windows(), floor in 1..9u64) {
        for algorithm in exact_algorithms() {
            play(algorithm.name, &spec(window, floor), &rounds, |counter, closed, sum| {
                let expected: BTreeMap<_, _> = (0..30).map(name).map(|word| (word.clone(), sum(&word, closed - window + 1, closed))).collect();
                for (word, &count) in &expected {
                    assert_eq!(counter.estimate(Word::new(word.as_bytes())), count, "{algorithm}: {word}");
                }
                assert_eq!(heavy(counter), expected.into_iter().filter(|(_, count)| *count >= floor).collect(), "{algorithm}");
            });
        }
    }

    #[test]
    fn exact_algorithms_list_every_word_over_a_floor_that_moves(rounds in rounds(30), window in windows()) {
        let floor_after = |closed: Tick| 1 + (closed * 7919 % 23) as u64;
        for algorithm in exact_algorithms() {
            let floor = std::cell::Cell::new(1);
            play(algorithm.name, &spec(window, 1), &rounds, |counter, closed, sum| {
                let counts = (0..30).map(name).map(|word| (word.clone(), sum(&word, closed - window + 1, closed)));
                assert_eq!(heavy(counter), counts.filter(|(_, count)| *count >= floor.get()).collect(), "{algorithm}");
                floor.set(floor_after(closed));
                counter.set_floor(floor.get());
            });
        }
    }

    /// The sketches are so small that they evict and miscount, and a restored sketch must do so in the same way.
    #[test]
    fn a_restored_counter_answers_as_the_saved_one(rounds in rounds(30), window in windows(), floor in 1..9u64) {
        let spec = Spec { sizing: Sizing::Epsilon(0.15), ..spec(window, floor) };
        for algorithm in ALGORITHMS {
            let (mut kept, mut closed) = (counter(algorithm.name, &spec), -1);
            for (entries, step) in rounds.iter().take(90) {
                for &(ahead, word, count) in entries {
                    let tick = open_tick(kept.as_ref(), closed, ahead);
                    add(kept.as_mut(), tick, [(name(word), count)]);
                }
                let (mut saved, mut copy) = (Encoder::default(), counter(algorithm.name, &spec));
                kept.save(&mut saved);
                copy.restore(&mut Decoder(&saved.0)).unwrap();
                prop_assert_eq!(copy.next_change(), kept.next_change(), "{}", algorithm);
                closed += step;
                let [before, after] = [&mut kept, &mut copy].map(|counter| {
                    counter.close(closed);
                    let estimates: Vec<_> = (0..30).map(|word| counter.estimate(Word::new(name(word).as_bytes()))).collect();
                    (estimates, heavy(counter.as_mut()), counter.stats().error_bound)
                });
                prop_assert_eq!(before, after, "{}", algorithm);
                if closed % 7 == 0 {
                    kept = copy;
                }
            }
        }
    }

    #[test]
    fn the_segment_tree_sums_any_range(
        rounds in rounds(8),
        window in windows(),
        // With the lowest floor no word is rare, and with the middle one words change their form.
        floor in prop::sample::select(vec![1, 25, 1 << 20]),
        ages in prop::collection::vec((0..70i64, 0..70i64), 4),
    ) {
        play("segtree", &spec(window, floor), &rounds, |counter, closed, sum| {
            for (word, &(a, b)) in (0..8).map(name).flat_map(|word| ages.iter().map(move |ages| (word.clone(), ages))) {
                let (first, last) = (closed - (a % window).max(b % window), closed - (a % window).min(b % window));
                assert_eq!(counter.range_sum(Word::new(word.as_bytes()), first..=last), Some(sum(&word, first, last)));
            }
        });
    }
}

#[test]
fn a_word_gets_a_tree_when_that_is_the_smaller_form() {
    // 32 marks take 256 bytes, the next size 512, and a tree of 60 ticks 288.
    let mut counter = counter("segtree", &spec(60, 10));
    for tick in 0..40 {
        add(counter.as_mut(), tick, [("often", 1), (if tick % 2 == 0 { "even" } else { "odd" }, 1)]);
        counter.close(tick);
        assert_eq!(counter.stats().trees, u64::from(tick >= 32), "at tick {tick}");
    }
    counter.close(99);
    assert_eq!((counter.stats().trees, counter.stats().words), (0, 0));
}

#[test]
fn a_rare_word_gets_its_tree_only_when_it_reaches_the_floor() {
    let mut counter = counter("segtree", &spec(60, 50));
    for tick in 0..55 {
        add(counter.as_mut(), tick, [("steady", 1)]);
        counter.close(tick);
        assert_eq!(counter.stats().trees, u64::from(tick >= 49), "at tick {tick}");
    }
    assert_eq!(counter.range_sum(Word::new(b"steady"), 3..=51), Some(49));
}

fn bytes_after_new_words(algorithm: &str, window: i64, ticks: i64) -> u64 {
    let mut counter = counter(algorithm, &spec(window, 1000));
    for tick in 0..ticks {
        add(counter.as_mut(), tick, (0..500).map(|word| (name(tick as usize * 500 + word), 1)));
        counter.close(tick);
        assert_eq!(counter.stats().words, 500 * window.min(tick + 1) as u64);
    }
    counter.stats().bytes
}

#[test]
fn exact_memory_follows_the_window_and_not_the_stream() {
    for algorithm in exact_algorithms().map(|algorithm| algorithm.name) {
        let short = bytes_after_new_words(algorithm, 10, 30);
        assert!(bytes_after_new_words(algorithm, 10, 600) < short * 11 / 10, "{algorithm}");
        // Ticks in which a word does not occur cost nothing.
        assert!(bytes_after_new_words(algorithm, 3600, 10) <= short, "{algorithm}");
    }
}

#[test]
fn returning_to_open_ticks_again_and_again_takes_bounded_memory() {
    let mut counter = counter("panes", &spec(5, 1));
    for round in 0..2000 {
        add(counter.as_mut(), round % 2, (0..50).map(|word| (name(word), 1)));
    }
    assert!((1..20_000).contains(&counter.stats().bytes));
    counter.close(1);
    assert_eq!(heavy(counter.as_mut()), (0..50).map(|word| (name(word), 2000)).collect());
}

#[test]
fn count_min_has_the_textbook_size_and_bound() {
    let mut counter = counter("cms", &Spec { sizing: Sizing::Epsilon(0.01), confidence: 0.99, ..spec(1, 1 << 20) });
    add(counter.as_mut(), 0, (0..27_200).map(|word| (name(word), 1)));
    counter.close(0);
    // The width is 272, so the bound is e × 27,200 / 272.
    assert_eq!(counter.stats().error_bound, 271);
    assert!((0..27_200).all(|word| counter.estimate(Word::new(name(word).as_bytes())) <= 272));
}

#[test]
fn count_min_reports_an_overflow_and_keeps_the_heaviest() {
    let mut counter = counter("cms", &Spec { sizing: Sizing::Memory(16 << 10), ..spec(1, 1) });
    add(counter.as_mut(), 0, (0..1000).map(|word| (format!("w{word}"), if word == 500 { 9000 } else { 1 })));
    counter.close(0);
    assert!(counter.stats().overflows > 0 && counter.stats().bytes <= 16 << 10);
    assert!(heavy(counter.as_mut()).contains_key("w500"));
}

#[test]
fn saved_state_with_a_deferred_count_of_zero_is_refused() {
    use wordstorm::unstable::{Alerting, Meter, Micros, Rule, Shard, Threshold, Window};
    let rule = Rule::new(Alerting::default(), Threshold::of_count(2), Window { tick: Micros(1), ticks: 4 }, None);
    let rule = rule.unwrap();
    let meter = Meter::default();
    let mut batch = Batch::default();
    let mut saved = Encoder::default();
    let shard = || Shard::new(counter("segtree", &spec(4, 2)), 1, rule);
    batch.push(Word::new(name(1).as_bytes()), 3);
    batch.seal(100);
    let mut original = shard();
    original.add(&batch, &meter);
    original.save(&mut saved);
    assert!(shard().restore(&mut Decoder(&saved.0), &meter).is_ok());
    assert_eq!(saved.0.pop(), Some(3));
    saved.0.push(0);
    assert!(shard().restore(&mut Decoder(&saved.0), &meter).is_err());
}
