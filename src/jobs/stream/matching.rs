//! Pairs the system's rows with the reference's.

use std::collections::{HashMap, hash_map};

use itertools::Itertools;

use super::partitions::Entry;
use super::settings::Tolerance;

pub enum Outcome<'a> {
    Matched {
        given: &'a Entry,
        expected: &'a Entry,
    },
    Missing(&'a Entry),
    /// A row of the system that a later one has replaced, and that was due at another time than that.
    Revised(&'a Entry),
    Surplus {
        given: &'a Entry,
        is_repeat: bool,
    },
}

/// `entries` must hold all the rows that could equal any of them, each side's in their order.
pub fn match_rows(mut entries: Vec<Entry>, tolerance: Option<Tolerance>, mut take: impl FnMut(Outcome<'_>)) {
    drop_revised(&mut entries, &mut take);
    entries.sort_by(|a, b| a.key.cmp(&b.key));
    for alike in entries.chunk_by(|a, b| a.key == b.key) {
        let (given, expected) = alike.iter().partition(|entry| entry.arrival.is_some());
        match_alike(given, expected, tolerance, &mut take);
    }
}

fn drop_revised(entries: &mut Vec<Entry>, take: &mut impl FnMut(Outcome<'_>)) {
    let mut last_due = HashMap::new();
    entries.reverse();
    entries.retain_mut(|entry| {
        let Some(key) = entry.revises.take() else { return true };
        let due = last_due.entry((key, entry.arrival.is_some()));
        if let hash_map::Entry::Occupied(last) = &due {
            if entry.arrival.is_some() && *last.get() != entry.due {
                take(Outcome::Revised(entry));
            }
            return false;
        }
        due.or_insert(entry.due);
        true
    });
    entries.reverse();
}

/// The rows differ at most in their numbers. They are sorted by the number that tells most of them apart, so that each
/// has only a few to be compared with.
fn match_alike<'a>(
    mut given: Vec<&'a Entry>,
    mut expected: Vec<&'a Entry>,
    tolerance: Option<Tolerance>,
    take: &mut impl FnMut(Outcome<'a>),
) {
    let around = |number: f64| tolerance.map_or(0.0, |tolerance| tolerance.around(number));
    let width = expected.first().map_or(0, |entry| entry.numbers.len());
    let distinct = |&column: &usize| expected.iter().map(|entry| entry.numbers[column].to_bits()).unique().count();
    let column = if expected.len() > 1 { (0..width).max_by_key(distinct).unwrap_or(0) } else { 0 };
    let leading = |entry: &Entry| entry.numbers.get(column).copied().unwrap_or(0.0);
    for side in [&mut given, &mut expected] {
        side.sort_by(|a, b| leading(a).total_cmp(&leading(b)));
    }
    let is_close = |given: &Entry, expected: &Entry| {
        given
            .numbers
            .iter()
            .zip(&expected.numbers)
            .all(|(given, expected)| (given - expected).abs() <= around(*expected))
    };

    let mut is_claimed = vec![false; given.len()];
    let mut first = 0;
    for &wanted in &expected {
        let slack = around(leading(wanted));
        while first < given.len() && (is_claimed[first] || leading(given[first]) < leading(wanted) - slack) {
            first += 1;
        }
        let mut near = (first..given.len()).take_while(|&place| leading(given[place]) <= leading(wanted) + slack);
        match near.find(|&place| !is_claimed[place] && is_close(given[place], wanted)) {
            Some(place) => {
                is_claimed[place] = true;
                take(Outcome::Matched { given: given[place], expected: wanted });
            }
            None => take(Outcome::Missing(wanted)),
        }
    }
    for (&row, _) in given.iter().zip(is_claimed).filter(|(_, is_claimed)| !is_claimed) {
        let above = expected.partition_point(|wanted| leading(wanted) < leading(row));
        let mut neighbours = expected[above.saturating_sub(1)..].iter().take(2);
        take(Outcome::Surplus { given: row, is_repeat: neighbours.any(|wanted| is_close(row, wanted)) });
    }
}

#[test]
fn each_row_claims_one_that_is_close_in_every_number() {
    let entry = |numbers: [f64; 2], is_given: bool| Entry {
        revises: None,
        key: String::new(),
        numbers: numbers.into(),
        shown: format!("{numbers:?}"),
        due: None,
        arrival: is_given.then(Default::default),
    };
    let expected = [[1.0, 5.0], [1.01, 9.0], [0.31, 2.0], [7.0, 7.0]].map(|numbers| entry(numbers, false));
    let given = [[1.0, 9.0], [1.01, 5.0], [0.32, 2.0], [0.32, 2.0], [7.02, 7.0]].map(|numbers| entry(numbers, true));
    let mut found = Vec::new();
    match_rows(expected.into_iter().chain(given).collect(), Some(Tolerance::Amount(0.01)), |outcome| match outcome {
        Outcome::Matched { .. } | Outcome::Revised(_) => {}
        Outcome::Missing(row) => found.push(format!("missing {}", row.shown)),
        Outcome::Surplus { given, is_repeat } => found.push(format!("{} {is_repeat}", given.shown)),
    });
    assert_eq!(found, ["missing [7.0, 7.0]", "[0.32, 2.0] true", "[7.02, 7.0] false"]);
}
