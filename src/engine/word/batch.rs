//! Collections of words and their counts.

use super::{Packed, Text, Word};
use crate::input::CountedAt;
use crate::support::simd::prefetch;
use crate::support::time::Tick;

/// A larger count of a short word is not split over packed entries, but goes with the long words.
const MAX_SPLIT_COUNT: u64 = 16 * Packed::MAX_COUNT;

#[derive(Clone, Copy)]
struct LongEntry {
    start: usize,
    end: usize,
    count: u64,
}

/// Words too long to pack, with their counts, in one buffer.
#[derive(Default)]
pub struct LongWords {
    entries: Vec<LongEntry>,
    bytes: Vec<u8>,
}

impl LongWords {
    pub fn push(&mut self, word: &[u8], count: u64) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(word);
        self.entries.push(LongEntry { start, end: self.bytes.len(), count });
    }

    /// Pushes the first `len` bytes of `text` once.
    #[inline(always)]
    pub fn push_prefix(&mut self, text: &[u8], len: usize) {
        let start = self.bytes.len();
        // A copy of a fixed size takes neither a call nor a branch on the length.
        match text.first_chunk::<64>() {
            Some(padded) if len <= padded.len() => self.bytes.extend_from_slice(padded),
            _ => self.bytes.extend_from_slice(&text[..len]),
        }
        self.bytes.truncate(start + len);
        self.entries.push(LongEntry { start, end: start + len, count: 1 });
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn word(&self, index: usize) -> &[u8] {
        &self.bytes[self.entries[index].start..self.entries[index].end]
    }

    pub fn add_to(&mut self, index: usize, count: u64) {
        self.entries[index].count += count;
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.entries.iter().map(|entry| (&self.bytes[entry.start..entry.end], entry.count))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&[u8]) -> bool) {
        self.entries.retain(|entry| keep(&self.bytes[entry.start..entry.end]));
    }

    pub fn used_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.entries[..])
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes.clear();
    }
}

/// The words of some text, in no particular order.
#[derive(Default)]
pub struct Words {
    pub short: Vec<Packed>,
    pub long: LongWords,
}

impl Words {
    #[inline]
    pub fn push(&mut self, word: &[u8]) {
        match Word::new(word) {
            Word::Short(packed) => self.short.push(packed),
            Word::Long(bytes) => self.long.push(bytes, 1),
        }
    }

    pub fn clear(&mut self) {
        self.short.clear();
        self.long.clear();
    }

    pub fn count(&self) -> usize {
        self.short.len() + self.long.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Word<'_>> {
        self.short.iter().map(|&packed| Word::Short(packed)).chain(self.long.iter().map(|(word, _)| Word::Long(word)))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Word<'_>) -> bool) {
        self.short.retain(|&packed| keep(Word::Short(packed)));
        self.long.retain(|word| keep(Word::Long(word)));
    }
}

/// Counts of words in one tick. A word may appear more than once.
#[derive(Clone, Copy)]
pub struct TickCounts<'a> {
    short: &'a [Packed],
    long: &'a [LongEntry],
    bytes: &'a [u8],
}

impl<'a> TickCounts<'a> {
    /// The packed words, each with its count inside.
    pub fn short(self) -> &'a [Packed] {
        self.short
    }

    pub fn entries(self) -> usize {
        self.short.len() + self.long.len()
    }

    /// The entries before this share of them, and the rest.
    pub fn cut(self, share: f64) -> [Self; 2] {
        let short = self.short.split_at((self.short.len() as f64 * share) as usize);
        let long = self.long.split_at((self.long.len() as f64 * share) as usize);
        [Self { short: short.0, long: long.0, ..self }, Self { short: short.1, long: long.1, ..self }]
    }

    /// The words that are too long to pack, or whose count is too large.
    pub fn long(self) -> impl ExactSizeIterator<Item = (&'a [u8], u64)> + Clone {
        self.long.iter().map(move |entry| (&self.bytes[entry.start..entry.end], entry.count))
    }

    /// Mark `take` `#[inline(always)]` on a hot path: a `Word` that passes through memory costs more than its hash.
    #[inline(always)]
    pub fn for_each(self, mut take: impl FnMut(Word<'a>, u64)) {
        for entry in self.short {
            take(Word::Short(entry.word()), entry.count());
        }
        for (word, count) in self.long() {
            take(Word::new(word), count);
        }
    }
}

/// Where one tick's entries end in a batch.
#[derive(Clone, Copy, Default)]
struct TickEnd {
    tick: Tick,
    short: usize,
    long: usize,
}

/// Says that some of a batch's counts, or of its totals, belong to a tick that had closed.
pub struct Straggler {
    /// It is `None` for the total of all words.
    pub word: Option<Text>,
    pub at: CountedAt,
    pub count: u64,
}

/// Counts for one shard, grouped by tick. Words are pushed first, and `seal` then assigns them their tick.
#[derive(Default)]
pub struct Batch {
    short: Vec<Packed>,
    long: LongWords,
    tick_ends: Vec<TickEnd>,
    /// For a threshold that is a share: how many words the sender has counted in each tick, for all shards together.
    pub totals: Vec<(Tick, u64)>,
    pub stragglers: Vec<Straggler>,
}

impl Batch {
    #[inline(always)]
    pub fn push_packed(&mut self, entry: Packed) {
        // So many batches fill at once that the hardware prefetcher cannot follow them all.
        prefetch(&self.short, self.short.len() + 8);
        self.short.push(entry);
    }

    pub fn extend_packed(&mut self, entries: impl Iterator<Item = Packed>) {
        self.short.extend(entries);
    }

    pub fn push(&mut self, word: Word<'_>, mut count: u64) {
        match word {
            Word::Long(bytes) => {
                prefetch(&self.long.bytes, self.long.bytes.len() + 96);
                prefetch(&self.long.entries, self.long.entries.len() + 4);
                self.long.push(bytes, count);
            }
            Word::Short(_) if count > MAX_SPLIT_COUNT => self.long.push(word.to_text().as_bytes(), count),
            Word::Short(packed) => {
                while count > 0 {
                    let part = count.min(Packed::MAX_COUNT);
                    self.short.push(packed.plus(part));
                    count -= part;
                }
            }
        }
    }

    /// Assigns `tick` to the words pushed since the last call.
    pub fn seal(&mut self, tick: Tick) {
        let end = TickEnd { tick, short: self.short.len(), long: self.long.len() };
        let last = self.tick_ends.last().copied().unwrap_or_default();
        if (last.short, last.long) != (end.short, end.long) {
            self.tick_ends.pop_if(|last| last.tick == tick);
            self.tick_ends.push(end);
        }
    }

    pub fn by_tick(&self) -> impl Iterator<Item = (Tick, TickCounts<'_>)> {
        self.tick_ends.iter().scan(TickEnd::default(), |from, &to| {
            let from = std::mem::replace(from, to);
            let short = &self.short[from.short..to.short];
            let long = &self.long.entries[from.long..to.long];
            Some((to.tick, TickCounts { short, long, bytes: &self.long.bytes }))
        })
    }

    pub fn used_bytes(&self) -> usize {
        let counts = size_of_val(&self.short[..]) + self.long.used_bytes();
        counts + size_of_val(&self.totals[..]) + size_of_val(&self.stragglers[..])
    }

    pub fn allocated_bytes(&self) -> usize {
        let long = self.long.bytes.capacity() + self.long.entries.capacity() * size_of::<LongEntry>();
        self.short.capacity() * size_of::<Packed>() + long + self.tick_ends.capacity() * size_of::<TickEnd>()
    }

    pub fn clear(&mut self) {
        self.short.clear();
        self.long.clear();
        self.tick_ends.clear();
        self.totals.clear();
        self.stragglers.clear();
    }
}
