//! The words that a sketch will be asked about. A sketch keeps no words, so without them it could list none.

use hashbrown::HashTable;

use crate::word::{Packed, Word};

enum Stored {
    Short([u64; 2]),
    Long(Box<[u8]>),
}

struct Candidate {
    fingerprint: u64,
    word: Stored,
}

impl Candidate {
    fn word(&self) -> Word<'_> {
        match &self.word {
            &Stored::Short([low, high]) => Word::Short(Packed { low, high }),
            Stored::Long(bytes) => Word::Long(bytes),
        }
    }
}

fn heap_bytes(word: Word<'_>) -> usize {
    if let Word::Long(bytes) = word { bytes.len() } else { 0 }
}

pub struct Candidates {
    table: HashTable<Candidate>,
    limit: usize,
    /// The bytes that long words may still take.
    long_room: usize,
    bytes: u64,
    floor: u64,
    /// The estimate that admits a word. It is above the floor from an overflow until the next listing.
    pub bar: u64,
    pub overflows: u64,
}

impl Candidates {
    /// A slot, its control byte, and an even share of the room for long words.
    const BYTES_PER_SLOT: u64 = size_of::<Candidate>() as u64 + 1 + 8;
    pub const MIN_BYTES: u64 = 16 * Self::BYTES_PER_SLOT + 16;

    /// The least memory that holds this many words.
    pub fn bytes_for(words: u64) -> u64 {
        (words * 8).div_ceil(7).next_power_of_two() * Self::BYTES_PER_SLOT + 16
    }

    /// Takes at most `budget`, which is at least [`Self::MIN_BYTES`].
    pub fn new(budget: u64, floor: u64) -> Self {
        let slots = 1 << ((budget - 16) / Self::BYTES_PER_SLOT).ilog2();
        let table = HashTable::with_capacity(slots / 8 * 7);
        let long_room = slots * 8;
        let bytes = (table.allocation_size() + long_room) as u64;
        Self { limit: table.capacity(), table, long_room, bytes, floor, bar: floor, overflows: 0 }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Admits a word. If there is no room, the half with the lowest estimates goes first.
    pub fn offer(&mut self, word: Word<'_>, fingerprint: u64, estimate: impl Fn(u64) -> u64) {
        if self.table.find(fingerprint, |held| held.word() == word).is_some() {
            return;
        }
        if !self.has_room(word) {
            let mut estimates: Vec<_> = self.table.iter().map(|held| estimate(held.fingerprint)).collect();
            estimates.sort_unstable();
            let median = estimates.get(estimates.len().saturating_sub(1) / 2).copied().unwrap_or(0);
            self.bar = self.bar.max(median.saturating_add(1));
            let bar = self.bar;
            self.retain(|_, fingerprint| estimate(fingerprint) >= bar);
            self.overflows += estimates.iter().filter(|estimate| (self.floor..bar).contains(estimate)).count() as u64;
            if !self.has_room(word) || estimate(fingerprint) < bar {
                self.overflows += 1;
                return;
            }
        }
        self.long_room -= heap_bytes(word);
        let word = match word {
            Word::Short(packed) => Stored::Short([packed.low, packed.high]),
            Word::Long(bytes) => Stored::Long(bytes.into()),
        };
        self.table.insert_unique(fingerprint, Candidate { fingerprint, word }, |held| held.fingerprint);
    }

    fn has_room(&self, word: Word<'_>) -> bool {
        self.table.len() < self.limit && heap_bytes(word) <= self.long_room
    }

    /// Visits every word, keeps those that `keep` accepts, and lowers the bar again.
    pub fn review(&mut self, keep: impl FnMut(Word<'_>, u64) -> bool) {
        self.retain(keep);
        self.bar = self.floor;
    }

    fn retain(&mut self, mut keep: impl FnMut(Word<'_>, u64) -> bool) {
        let before = self.table.len();
        self.table.retain(|held| {
            let stays = keep(held.word(), held.fingerprint);
            self.long_room += if stays { 0 } else { heap_bytes(held.word()) };
            stays
        });
        // Removal can leave tombstones, which would make the table grow past its budget.
        if self.table.len() < before && self.table.capacity() < self.limit {
            for held in self.table.drain().collect::<Vec<_>>() {
                self.table.insert_unique(held.fingerprint, held, |held| held.fingerprint);
            }
        }
    }
}
