//! The words that a sketch will be asked about. A sketch keeps no words, so without them it could list none.

use super::Finder;
use crate::count::Stats;
use crate::state::{Damaged, Decoder, Encoder};
use crate::word::{Packed, Word};

/// Long words share this much room for each word that there is a place for.
const LONG_BYTES_PER_WORD: u64 = 8;
/// When the set is full, the median of this many estimates decides who stays.
const SAMPLED: usize = 63;

pub struct Candidates {
    /// A short word, or else a zero first byte, which no packed word has, then the start and the end of a long one.
    entries: Vec<Packed>,
    long: Vec<u8>,
    finder: Finder,
    seed: u64,
    floor: u64,
    /// The estimate that admits a word. It is above the floor from an overflow until the next listing.
    pub bar: u64,
    overflows: u64,
}

fn long_range(entry: Packed) -> Option<std::ops::Range<usize>> {
    (entry.low as u8 == 0).then_some((entry.low >> 8) as usize..entry.high as usize)
}

fn long_entry(start: usize, len: usize) -> Packed {
    Packed { low: (start as u64) << 8, high: (start + len) as u64 }
}

impl Candidates {
    pub fn bytes_for(words: u64) -> u64 {
        words.saturating_mul(size_of::<Packed>() as u64 + LONG_BYTES_PER_WORD).saturating_add(Finder::bytes_for(words))
    }

    pub fn new(words: usize, floor: u64, seed: u64) -> Self {
        let (entries, long) = (Vec::with_capacity(words), Vec::with_capacity(words * LONG_BYTES_PER_WORD as usize));
        Self { entries, long, finder: Finder::new(words), seed, floor, bar: floor, overflows: 0 }
    }

    /// The figures of a sketch that takes `bytes` in all.
    pub fn stats(&self, bytes: u64) -> Stats {
        Stats { bytes, words: self.len() as u64, overflows: self.overflows, ..Stats::default() }
    }

    pub fn save(&self, to: &mut Encoder) {
        to.number(self.len() as u64);
        (0..self.len()).for_each(|place| to.word(self.word(place)));
        to.put(&(self.bar, self.overflows));
    }

    pub fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        from.each(|from| from.word().map(|word| self.offer(word, self.fingerprint(word), |_| u64::MAX)))?;
        (self.bar, self.overflows) = (from.take()?, from.count()?);
        Ok(())
    }

    fn len(&self) -> usize {
        self.entries.len()
    }

    /// What the sketch knows a word by.
    #[inline(always)]
    pub fn fingerprint(&self, word: Word<'_>) -> u64 {
        word.stable_hash(self.seed)
    }

    #[inline(always)]
    fn word(&self, place: usize) -> Word<'_> {
        let entry = self.entries[place];
        long_range(entry).map_or(Word::Short(entry), |range| Word::Long(&self.long[range]))
    }

    /// Admits a word whose estimate has reached the bar.
    #[inline(always)]
    pub fn offer(&mut self, word: Word<'_>, fingerprint: u64, estimate: impl Fn(u64) -> u64) {
        if self.finder.find(fingerprint, |place| self.word(place) == word).is_none() {
            self.admit(word, fingerprint, &estimate);
        }
    }

    /// If there is no room, the half with the lowest estimates goes first.
    fn admit(&mut self, word: Word<'_>, fingerprint: u64, estimate: &dyn Fn(u64) -> u64) {
        let long_len = if let Word::Long(bytes) = word { bytes.len() } else { 0 };
        let has_room =
            |set: &Self| set.len() < set.entries.capacity() && set.long.len() + long_len <= set.long.capacity();
        if !has_room(self) && long_len <= self.long.capacity() {
            let mut sample: [u64; SAMPLED] =
                std::array::from_fn(|index| estimate(self.fingerprint(self.word(index * self.len() / SAMPLED))));
            self.bar = self.bar.max(sample.select_nth_unstable(SAMPLED / 2).1.saturating_add(1));
            let (needed, mut lost) = (self.floor..self.bar, 0);
            self.retain(|_, fingerprint| {
                let estimate = estimate(fingerprint);
                lost += u64::from(needed.contains(&estimate));
                estimate >= needed.end
            });
            self.overflows += lost;
        }
        if !has_room(self) || estimate(fingerprint) < self.bar {
            self.overflows += 1;
            return;
        }
        self.finder.insert(fingerprint, self.len());
        self.entries.push(match word {
            Word::Short(packed) => packed,
            Word::Long(bytes) => {
                self.long.extend_from_slice(bytes);
                long_entry(self.long.len() - long_len, long_len)
            }
        });
    }

    /// Visits every word, keeps those that `keep` accepts, and lowers the bar again.
    pub fn review(&mut self, keep: impl FnMut(Word<'_>, u64) -> bool) {
        self.retain(keep);
        self.bar = self.floor;
    }

    fn retain(&mut self, mut keep: impl FnMut(Word<'_>, u64) -> bool) {
        let (mut kept, mut long_len) = (0, 0);
        for place in 0..self.len() {
            if keep(self.word(place), self.fingerprint(self.word(place))) {
                self.entries[kept] = long_range(self.entries[place]).map_or(self.entries[place], |range| {
                    self.long.copy_within(range.clone(), long_len);
                    long_len += range.len();
                    long_entry(long_len - range.len(), range.len())
                });
                kept += 1;
            }
        }
        if kept < self.len() {
            self.entries.truncate(kept);
            self.long.truncate(long_len);
            self.finder.clear();
            (0..kept).for_each(|place| self.finder.insert(self.fingerprint(self.word(place)), place));
        }
    }
}
