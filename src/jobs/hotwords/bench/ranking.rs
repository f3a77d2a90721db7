//! The true top k, and how ties at its end are settled.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;

use super::reference::{Pair, WordCounts, require_room};
use crate::engine::alert::{Alert, Threshold};
use crate::support::error::Result;

/// The `top` most frequent hot words of every tick, in the order of ticks and words. Of tied words, the first in that
/// order are taken.
pub fn top_pairs(counts: &WordCounts, window: i64, threshold: Threshold, top: usize) -> Result<Vec<Pair<'_>>> {
    // All the words that reach `level`, which stays somewhat below the last count of the ranking.
    let mut near = HashSet::<u32>::new();
    let mut level = threshold.count;
    let mut pairs = Vec::new();
    counts.slide(window, |ticks, occurring, totals, in_window| {
        let total = |word: u32| totals[word as usize];
        near.extend(occurring.iter().map(|&(word, _)| word).filter(|&word| total(word) >= level));
        near.retain(|&word| total(word) >= level);
        while near.len() < top && level > threshold.count {
            level = threshold.count.max(level / 2);
            near.extend((0..totals.len() as u32).filter(|&word| total(word) >= level));
        }
        let ranked = near.iter().map(|&word| (Reverse(total(word)), counts.word(word))).k_smallest(top).collect_vec();
        if let Some((Reverse(last), _)) = ranked.get(top - 1) {
            level = level.max(last / 2);
        }
        let least = threshold.in_window(in_window);
        let hot = ranked.into_iter().filter(|(Reverse(count), _)| *count >= least);
        let hot = hot.sorted_by_key(|(_, word)| *word).collect_vec();
        require_room(pairs.len(), hot.len(), &ticks)?;
        for tick in ticks.take_while(|_| !hot.is_empty()) {
            pairs.extend(hot.iter().map(|&(Reverse(count), word)| (tick, word, count)));
        }
        Ok(())
    })?;
    Ok(pairs)
}

/// Any word that is tied with a tick's last is as right as that. So where `given` has such a word, it takes the place of
/// a tied one that `given` lacks. `others` are the given rows that are not in `expected`, with their true counts. All
/// are in order.
pub fn settle_ties(expected: &[Alert], given: &[Alert], others: &[Alert]) -> Vec<Alert> {
    let mut settled = expected.to_vec();
    for rows in settled.chunk_by_mut(|a, b| a.tick == b.tick) {
        let tick = rows[0].tick;
        let last = rows.iter().map(|row| row.count).min();
        let of_tick = others[others.partition_point(|row| row.tick < tick)..].iter().take_while(|row| row.tick == tick);
        let tied = of_tick.filter(|row| Some(row.count) == last).dedup();
        let tied = tied.filter(|other| !is_among(other, rows)).collect_vec();
        let places = rows.iter_mut().filter(|row| Some(row.count) == last && !is_among(row, given));
        places.zip(tied).for_each(|(place, other)| place.clone_from(other));
        rows.sort_by(Alert::order);
    }
    settled
}

fn is_among(row: &Alert, rows: &[Alert]) -> bool {
    rows.binary_search_by(|other| other.order(row)).is_ok()
}

#[test]
fn only_a_tied_word_stands_in_and_only_for_one_that_is_lacking() {
    use crate::engine::alert::State;
    let rows =
        |rows: &[(&str, u64)]| rows.iter().map(|&(word, n)| Alert::new(0, word.into(), State::Hot, n)).collect_vec();
    let expected = rows(&[("a", 9), ("b", 5), ("c", 5)]);
    let given = rows(&[("c", 5), ("d", 5), ("e", 5), ("f", 5)]);
    let others = rows(&[("d", 4), ("e", 5), ("f", 5)]);
    assert_eq!(settle_ties(&expected, &given, &others), rows(&[("a", 9), ("c", 5), ("e", 5)]));
}
