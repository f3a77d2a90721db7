//! Rules over counts: which words are hot, and which rows that gives.

mod output;

use std::collections::HashMap;

use crate::count::Counter;
use crate::time::Tick;
use crate::units::choice;
use crate::word::{Text, Word};
pub use output::{AlertWriter, Output, for_terminal, parse_tsv_row};

choice! {
    /// Which rows are written.
    Emit { Changes = "changes", Ticks = "ticks" }
}

choice! {
    State { Hot = "hot", Cool = "cool" }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alert {
    pub tick: Tick,
    pub word: Text,
    pub state: State,
    pub count: u64,
}

impl Alert {
    /// Rows go by tick, then by the word's bytes.
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        (self.tick, self.word.as_bytes()).cmp(&(other.tick, other.word.as_bytes()))
    }
}

/// Judges one shard's ticks. The threshold is its counter's floor.
pub struct Judge {
    emit: Emit,
    /// For `Emit::Changes`, the hot words, each with the last tick at which it was.
    hot: HashMap<Text, Tick, foldhash::fast::RandomState>,
    repeats: bool,
}

impl Judge {
    pub fn new(emit: Emit) -> Self {
        Self { emit, hot: HashMap::default(), repeats: false }
    }

    /// Whether the next tick gives rows even if no count changes.
    pub fn repeats(&self) -> bool {
        self.repeats
    }

    /// `tick` has just closed in `counter`. The rows are appended in no order.
    pub fn judge(&mut self, tick: Tick, counter: &mut dyn Counter, rows: &mut Vec<Alert>) {
        let before = rows.len();
        counter.heavy(&mut |word, count| {
            let word = word.to_text();
            if self.emit == Emit::Changes {
                if let Some(last_hot) = self.hot.get_mut(&word) {
                    *last_hot = tick;
                    return;
                }
                self.hot.insert(word.clone(), tick);
            }
            rows.push(Alert { tick, word, state: State::Hot, count });
        });
        self.repeats = self.emit == Emit::Ticks && rows.len() > before;
        rows.extend(self.hot.extract_if(|_, last_hot| *last_hot != tick).map(|(word, _)| {
            let count = counter.estimate(Word::new(word.as_bytes()));
            Alert { tick, word, state: State::Cool, count }
        }));
    }
}
