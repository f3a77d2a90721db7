//! The words of the window's small ticks, which tell what a close has changed.
//!
//! Without this, each tick of a slow stream with a long window would cost a visit to every heavy word.

use std::collections::VecDeque;

use super::dictionary::Dictionary;
use super::{Entry, Id};
use crate::engine::word::Text;
use crate::support::time::Tick;

/// A tick is logged if there are this many heavy words for each of its own. Otherwise visiting them all is as quick.
const HEAVY_PER_ENTRY: usize = 32;

#[derive(Default)]
pub struct ChangeLog {
    /// Each logged tick, and how many of `ids` are its own.
    ticks: VecDeque<(Tick, usize)>,
    ids: VecDeque<Id>,
    /// The words that this close has changed. It is `None` once a tick that is not logged has entered or left.
    pub changed: Option<Vec<Text>>,
}

impl ChangeLog {
    pub fn bytes(&self) -> usize {
        self.ticks.capacity() * size_of::<(Tick, usize)>() + self.ids.capacity() * size_of::<Id>()
    }

    pub fn start_close(&mut self) {
        self.changed = Some(Vec::new());
    }

    /// Notes that a tick enters a window that has about `heavy` heavy words.
    pub fn enter(&mut self, tick: Tick, entries: &[Entry], heavy: usize, dictionary: &Dictionary) {
        if entries.len() * HEAVY_PER_ENTRY > heavy {
            self.changed = None;
            return;
        }
        self.ticks.push_back((tick, entries.len()));
        self.ids.extend(entries.iter().map(|entry| entry.id));
        if let Some(changed) = &mut self.changed {
            changed.extend(entries.iter().map(|entry| dictionary.word(entry.id).to_text()));
        }
    }

    /// Notes that a tick leaves the window. Its words must not have been released yet.
    pub fn leave(&mut self, tick: Tick, dictionary: &Dictionary) {
        let Some((_, len)) = self.ticks.pop_front_if(|(logged, _)| *logged == tick) else {
            self.changed = None;
            return;
        };
        let ids = self.ids.drain(..len);
        if let Some(changed) = &mut self.changed {
            changed.extend(ids.map(|id| dictionary.word(id).to_text()));
        }
    }
}
