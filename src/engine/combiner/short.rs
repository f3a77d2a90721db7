//! The combiner's table of packed words. Counting in it takes no branch on a hit or a miss.

use bytemuck::{cast_ref, cast_slice, zeroed_box};

use super::credit::Credit;
use crate::engine::outbox::Outbox;
use crate::engine::word::{Packed, Word};
use crate::support::simd::{BLOCK, Isa, Kernel, Lanes, slot_of};

const MIN_SLOTS: usize = 16;
const MAX_SLOTS: usize = 1 << 15;
/// Any table may grow to this.
const LEAST_LIMIT: usize = 1 << 10;
/// The table grows once a tick brings this many words for each slot. Every flush visits every slot.
const WORDS_PER_SLOT: usize = 16;
/// The table shrinks once the slots that flushes have visited outnumber the words by this many times its size.
const MAX_IDLE_FLUSHES: usize = 16;
/// The counts are moved out after this many words, so that none can overflow.
const MAX_SEEN: usize = 1 << 30;
/// How many words are counted at a time.
const GROUP: usize = 512;
/// How many words' hits and misses fit one mask.
const WORDS_PER_MASK: usize = u64::BITS as usize;
/// Voting takes branches, so it is done for only one word in this many, after a new table has had its first votes.
const WORDS_PER_VOTE: usize = 64;
const FIRST_VOTES_PER_SLOT: usize = 8;
/// With one spare entry, any doubled slot is in bounds, and needs no check.
const ENTRIES: usize = MAX_SLOTS + 1;

pub struct ShortTable {
    isa: Isa,
    /// How many slots are in use. It is a power of two.
    slots: usize,
    most_slots: usize,
    /// The memory of further slots has never been touched.
    peak_slots: usize,
    /// Words lie apart from their counts, so that a lookup never has to wait for an earlier word's store.
    words: Box<[Packed; ENTRIES]>,
    counts: Box<[u32; MAX_SLOTS]>,
    credits: Vec<Credit>,
    /// How many words have come since the last flush.
    seen: usize,
    idle_visits: usize,
    /// This many votes are due, in parts of [`WORDS_PER_VOTE`].
    votes_due: usize,
    /// Twice the slot of each word of a group.
    places: Box<[u16; GROUP]>,
    /// The index of each word of a group that does not hold its slot.
    misses: Box<[u16; GROUP + BLOCK]>,
    /// The entries on their way to the outbox.
    passing: Box<[Packed; GROUP]>,
}

impl ShortTable {
    pub fn new(isa: Isa, most_slots: usize) -> Self {
        let mut table = Self {
            isa,
            slots: 0,
            most_slots: 1 << most_slots.clamp(LEAST_LIMIT, MAX_SLOTS).ilog2(),
            peak_slots: 0,
            words: zeroed_box(),
            counts: zeroed_box(),
            credits: Vec::new(),
            seen: 0,
            idle_visits: 0,
            votes_due: 0,
            places: zeroed_box(),
            misses: zeroed_box(),
            passing: zeroed_box(),
        };
        table.resize(MIN_SLOTS);
        table
    }

    pub fn bytes(&self) -> usize {
        self.peak_slots * (size_of::<Packed>() + size_of::<u32>() + size_of::<Credit>()) + size_of_val(&*self.passing)
    }

    /// The table must have been flushed. The words that stay are in the wrong slots, and lose them at the first vote.
    fn resize(&mut self, slots: usize) {
        self.slots = slots;
        self.peak_slots = self.peak_slots.max(slots);
        self.credits = vec![Credit::default(); slots];
        self.idle_visits = 0;
        self.votes_due = slots * FIRST_VOTES_PER_SLOT * WORDS_PER_VOTE;
    }

    pub fn add(&mut self, words: &[Packed], outbox: &mut Outbox) {
        if self.seen > MAX_SEEN {
            self.flush(outbox);
        }
        self.seen += words.len();
        if self.seen > WORDS_PER_SLOT * self.slots && self.slots < self.most_slots {
            self.move_counts(outbox);
            self.resize(self.most_slots.min(4 * self.slots));
        }
        self.votes_due += words.len();
        let voting = &words[..words.len().min(self.votes_due / WORDS_PER_VOTE)];
        self.votes_due -= voting.len() * WORDS_PER_VOTE;
        voting.iter().for_each(|word| self.vote(word, outbox));
        for group in words.chunks(GROUP) {
            let misses = self.isa.run(CountGroup { table: self, group });
            outbox.push_packed(&self.passing[..misses], 1);
        }
    }

    #[inline(always)]
    fn vote(&mut self, word: &Packed, outbox: &mut Outbox) {
        let slot = usize::from(slot_of(cast_ref(word), self.slots.ilog2()));
        if self.words[slot] == *word {
            self.credits[slot].hit();
        } else if self.credits[slot].miss() {
            let evicted = std::mem::replace(&mut self.words[slot], *word);
            if self.counts[slot] > 0 {
                outbox.push(Word::Short(evicted), std::mem::take(&mut self.counts[slot]).into());
            }
        }
    }

    pub fn flush(&mut self, outbox: &mut Outbox) {
        if self.seen == 0 {
            return;
        }
        self.move_counts(outbox);
        self.idle_visits = (self.idle_visits + self.slots).saturating_sub(self.seen);
        self.seen = 0;
        if self.idle_visits > MAX_IDLE_FLUSHES * self.slots && self.slots > MIN_SLOTS {
            self.resize(MIN_SLOTS.max(self.slots / 4));
        }
    }

    #[inline(never)]
    fn move_counts(&mut self, outbox: &mut Outbox) {
        for (words, counts) in self.words.chunks(GROUP).zip(self.counts[..self.slots].chunks_mut(GROUP)) {
            let mut counted = 0;
            for (word, count) in words.iter().zip(counts) {
                let count = u64::from(std::mem::take(count));
                if count > Packed::MAX_COUNT {
                    outbox.push(Word::Short(*word), count);
                    continue;
                }
                self.passing[counted % GROUP] = word.plus(count);
                counted += usize::from(count > 0);
            }
            outbox.push_packed(&self.passing[..counted], 0);
        }
    }
}

/// Counts the words that hold their slots, copies the others to `passing`, and returns how many those are.
struct CountGroup<'a> {
    table: &'a mut ShortTable,
    group: &'a [Packed],
}

impl Kernel for CountGroup<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> usize {
        let ShortTable { slots, words, counts, places, misses, passing, .. } = self.table;
        let group = self.group;
        let slot_bits = slots.ilog2();
        let held: &[u8; ENTRIES * size_of::<Packed>()] = cast_ref(&**words);
        let held_at = |place: u16| held[usize::from(place) * 8..].first_chunk::<16>().expect("any place is in bounds");
        let counts = &mut **counts;
        let places = &mut **places;

        let (runs, tail) = cast_slice::<_, [u8; 16]>(group).as_chunks::<WORDS_PER_MASK>();
        for (sixteen, places) in runs.as_flattened().as_chunks().0.iter().zip(places.as_chunks_mut().0) {
            *places = lanes.doubled_slots(sixteen, slot_bits);
        }
        // The misses are listed afterwards, so that no lookup waits to learn where an earlier one's outcome is stored.
        let mut differing = [0; GROUP / 8];
        let eights = runs.as_flattened().as_chunks().0.iter().zip(places.as_chunks::<8>().0);
        for ((eight, places), differing) in eights.zip(&mut differing) {
            *differing = lanes.differing(eight, places.map(held_at));
        }
        let mut missed = 0;
        for (index, &bytes) in differing.as_chunks().0.iter().take(runs.len()).enumerate() {
            let bits = u64::from_le_bytes(bytes);
            let room = misses[missed..].first_chunk_mut().expect("there is room for every word");
            lanes.offsets(bits, (index * WORDS_PER_MASK) as u16, room);
            missed += bits.count_ones() as usize;
        }
        for (index, word) in (runs.len() * WORDS_PER_MASK..).zip(tail) {
            places[index] = 2 * slot_of(word, slot_bits);
            misses[missed] = index as u16;
            missed += usize::from(word != held_at(places[index]));
        }

        // It is quicker to count every word and take the misses back than to tell them apart.
        places[..group.len()].iter().for_each(|&place| counts[usize::from(place / 2)] += 1);
        for (passing, index) in passing.iter_mut().zip(misses[..missed].iter().map(|&index| usize::from(index))) {
            counts[usize::from(places[index % GROUP] / 2)] -= 1;
            *passing = group[index];
        }
        missed
    }
}
