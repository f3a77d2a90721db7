//! The windows of rare words: a log for each tick, in which each entry links to the same word's entry before it.
//!
//! Adding to such a word appends one entry and touches no history. The links are followed only when the word becomes
//! frequent, or when a range sum is asked of it.

use std::collections::VecDeque;

use crate::engine::count::allocated;
use crate::engine::count::exact::{Entry, Id, extend_to};
use crate::support::time::Tick;

#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
struct Link {
    id: Id,
    /// The position of the word's previous entry. Positions run on from log to log, and wrap around.
    previous: u32,
    /// A word that occurs more often in one tick is not rare.
    count: u8,
}

struct Pane {
    tick: Tick,
    /// The position of the first link.
    start: u32,
    links: Vec<Link>,
}

/// A rare word's total in the window, and the position of its last entry. For any other word, the total is
/// [`FREQUENT`] and the position is the caller's index of its history.
#[derive(Clone, Copy, Default)]
struct LastLink {
    total: u32,
    position: u32,
}

const FREQUENT: u32 = u32::MAX;

pub struct RareWords {
    /// A rare word's total is below this.
    limit: u64,
    /// Indexed by word id.
    heads: Vec<LastLink>,
    /// One for each tick of the window in which any word occurred.
    panes: VecDeque<Pane>,
    next_position: u32,
    link_bytes: usize,
}

impl RareWords {
    pub fn new(floor: u64) -> Self {
        let mut rare = Self { limit: 0, heads: Vec::new(), panes: VecDeque::new(), next_position: 0, link_bytes: 0 };
        rare.set_floor(floor);
        rare
    }

    /// After a fall, the caller must hand over the words that [`Self::no_longer_rare`] gives.
    pub fn set_floor(&mut self, floor: u64) {
        self.limit = floor.min(FREQUENT.into());
    }

    pub fn no_longer_rare(&self) -> Vec<Id> {
        let is_over = |head: &LastLink| head.total != FREQUENT && u64::from(head.total) >= self.limit;
        (0..).zip(&self.heads).filter(|(_, head)| is_over(head)).map(|(id, _)| id).collect()
    }

    pub fn bytes(&self) -> usize {
        allocated(&self.heads) + self.panes.capacity() * size_of::<Pane>() + self.link_bytes
    }

    pub fn make_room(&mut self, id_limit: usize) {
        extend_to(&mut self.heads, id_limit);
    }

    pub fn first_tick(&self) -> Option<Tick> {
        self.panes.front().map(|pane| pane.tick)
    }

    /// Logs a tick, and leaves in `entries` those whose words are not rare, or will not be once they are added.
    #[inline(never)]
    pub fn add_tick(&mut self, tick: Tick, entries: &mut Vec<Entry>) {
        let heads = &mut self.heads[..];
        let limit = self.limit;
        let start = self.next_position;
        let mut links = vec![Link::default(); entries.len()];
        let mut linked = 0;
        let mut kept = 0;
        for index in 0..entries.len() {
            let Entry { id, count } = entries[index];
            let head = &mut heads[id as usize];
            let total = u64::from(head.total) + u64::from(count);
            match u8::try_from(count) {
                Ok(count) if total < limit => {
                    links[linked] = Link { id, previous: head.position, count };
                    *head = LastLink { total: total as u32, position: start.wrapping_add(linked as u32) };
                    linked += 1;
                }
                _ => {
                    entries[kept] = Entry { id, count };
                    kept += 1;
                }
            }
        }
        entries.truncate(kept);
        links.truncate(linked);
        if links.len() < links.capacity() / 2 {
            links = links.to_vec();
        }
        self.next_position = start.wrapping_add(links.len() as u32);
        self.link_bytes += allocated(&links);
        self.panes.push_back(Pane { tick, start, links });
    }

    /// Drops the first tick, and returns the rare words that have no other.
    #[inline(never)]
    pub fn expire_first(&mut self) -> Vec<Id> {
        let links = self.panes.pop_front().map(|pane| pane.links).unwrap_or_default();
        self.link_bytes -= allocated(&links);
        let heads = &mut self.heads[..];
        let mut emptied = vec![0; links.len()];
        let mut len = 0;
        for Link { id, count, .. } in links {
            let total = &mut heads[id as usize].total;
            *total -= u32::from(count) * u32::from(*total != FREQUENT);
            emptied[len] = id;
            len += usize::from(*total == 0);
        }
        emptied.truncate(len);
        emptied
    }

    /// The index that was given to `hand_over`, unless the word is rare.
    #[inline(always)]
    pub fn history_of(&self, id: Id) -> Option<usize> {
        self.heads.get(id as usize).filter(|head| head.total == FREQUENT).map(|head| head.position as usize)
    }

    /// Notes that the word has a history from now on. Its entries stay in their logs, and are passed over.
    pub fn hand_over(&mut self, id: Id, history: usize) {
        self.heads[id as usize] = LastLink { total: FREQUENT, position: history as u32 };
    }

    /// Makes a word rare again. Its window must be empty.
    pub fn take_back(&mut self, id: Id) {
        self.heads[id as usize] = LastLink::default();
    }

    /// The word must be rare.
    pub fn total(&self, id: Id) -> u64 {
        self.heads.get(id as usize).map_or(0, |head| head.total.into())
    }

    /// A rare word's ticks and counts, the latest first.
    pub fn counts(&self, id: Id) -> impl Iterator<Item = (Tick, u32)> {
        let LastLink { total: mut left, mut position } = self.heads.get(id as usize).copied().unwrap_or_default();
        std::iter::from_fn(move || {
            if left == 0 {
                return None;
            }
            let first = self.panes.front()?.start;
            let has_started = |pane: &Pane| pane.start.wrapping_sub(first) <= position.wrapping_sub(first);
            let pane = &self.panes[self.panes.partition_point(has_started) - 1];
            let link = pane.links[position.wrapping_sub(pane.start) as usize];
            left -= u32::from(link.count);
            position = link.previous;
            Some((pane.tick, link.count.into()))
        })
    }

    /// Visits the counts of all rare words.
    pub fn for_each(&self, mut visit: impl FnMut(Id, Tick, u64)) {
        for pane in &self.panes {
            let rare = pane.links.iter().filter(|link| self.history_of(link.id).is_none());
            rare.for_each(|link| visit(link.id, pane.tick, link.count.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_followed_across_the_wrap_of_positions() {
        let mut rare = RareWords { next_position: u32::MAX - 4, ..RareWords::new(100) };
        rare.make_room(3);
        for tick in 0..5 {
            rare.add_tick(tick, &mut vec![Entry { id: 1, count: tick as u32 + 1 }, Entry { id: 2, count: 1 }]);
        }
        assert!(rare.expire_first().is_empty());
        assert_eq!(rare.counts(1).collect::<Vec<_>>(), [(4, 5), (3, 4), (2, 3), (1, 2)]);
    }
}
