//! The whole `wordstorm` command, with one more algorithm.
//!
//! `cargo run --release --example own_counter -- run --algo segtree,maps`

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use wordstorm::{Counter, Spec};

type Counts = HashMap<String, u64>;

/// A map for each tick, and one for the window.
#[derive(Default, Serialize, Deserialize)]
struct Maps {
    window_ticks: i64,
    threshold: u64,
    open: BTreeMap<i64, Counts>,
    closed: BTreeMap<i64, Counts>,
    totals: Counts,
    entries: usize,
}

impl Counter for Maps {
    const NAME: &str = "maps";
    const GUARANTEE: &str = "exact";
    const IS_EXACT: bool = true;

    fn new(spec: &Spec) -> Self {
        Self { window_ticks: spec.window_ticks, threshold: spec.threshold, ..Self::default() }
    }

    fn add(&mut self, tick: i64, word: &str, count: u64) {
        let held = self.open.entry(tick).or_default().entry(word.to_owned()).or_default();
        self.entries += usize::from(*held == 0);
        *held += count;
    }

    fn close(&mut self, tick: i64) {
        for (tick, counts) in self.open.extract_if(..=tick, |_, _| true) {
            counts.iter().for_each(|(word, count)| *self.totals.entry(word.clone()).or_default() += count);
            self.closed.insert(tick, counts);
        }
        for (word, count) in self.closed.extract_if(..=tick - self.window_ticks, |_, _| true).flat_map(|old| old.1) {
            self.entries -= 1;
            match self.totals.get_mut(&word) {
                Some(total) if *total > count => *total -= count,
                _ => drop(self.totals.remove(&word)),
            }
        }
    }

    fn estimate(&self, word: &str) -> u64 {
        self.totals.get(word).copied().unwrap_or(0)
    }

    fn heavy(&self, visit: &mut dyn FnMut(&str, u64)) {
        self.totals.iter().filter(|(_, count)| **count >= self.threshold).for_each(|(word, count)| visit(word, *count));
    }

    /// A lower bound: it leaves out the words' own bytes and the tables' empty slots.
    fn bytes(&self) -> u64 {
        ((self.entries + self.totals.len()) * size_of::<(String, u64)>()) as u64
    }
}

fn main() -> Result<ExitCode, wordstorm::Error> {
    wordstorm::register::<Maps>()?;
    Ok(wordstorm::main())
}
