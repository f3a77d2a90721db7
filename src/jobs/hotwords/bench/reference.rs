//! The right answer, worked out the plain way. It shares no code with the tokenisers, counters or engines, except the
//! call to the dictionaries of `--tokenizer unicode`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use compact_str::CompactString;
use rayon::prelude::*;
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::engine::Query;
use crate::engine::alert::Threshold;
use crate::engine::select::{Selected, keys};
use crate::engine::text::{Tokenizer, needs_segmenting, segments};
use crate::input::CountedAt;
use crate::support::error::Result;
use crate::support::time::Tick;
use crate::support::units::require;

/// More (tick, word) pairs than this would not fit in memory once for each contender.
const MAX_HOT_PAIRS: usize = 30_000_000;
const RUN: &str = r"[\p{L}\p{N}_][\p{L}\p{N}\p{M}_\x{200C}\x{200D}]*";

type Map<K, V> = HashMap<K, V, foldhash::fast::RandomState>;

/// The definition of a word, as the manual gives it.
#[derive(Clone)]
pub struct PlainTokenizer {
    tokenizer: Tokenizer,
    skip: Regex,
    word: Regex,
    stop_words: HashSet<String>,
}

impl PlainTokenizer {
    pub fn new(tokenizer: Tokenizer, stop_list: &str) -> Self {
        let compile = |pattern: &str| Regex::new(pattern).expect("the pattern is valid");
        let skip = compile(r"(?i-u:https?://)[!-~]*|&(?:amp|lt|gt);|\x1B\[[0-9;]*[A-Za-z]");
        let word = compile(&format!("[#@]?{RUN}(?:['’]{RUN})*"));
        let plain = Self { tokenizer, skip, word, stop_words: HashSet::new() };
        Self { stop_words: stop_list.lines().flat_map(|line| plain.words(line)).collect(), ..plain }
    }

    pub fn of(query: &Query) -> Result<Self> {
        Ok(Self::new(query.tokenizer, &query.stop_list()?.unwrap_or_default()))
    }

    pub fn words(&self, text: &str) -> Vec<String> {
        let mut words = Vec::new();
        self.each_spelling(text, |spelling| words.extend(self.word_of(spelling)));
        words
    }

    /// Parts of a text whose words, together, are the text's. No word or link has a space in it, but a key may.
    pub fn pieces<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        text.splitn(if self.tokenizer == Tokenizer::Key { 1 } else { usize::MAX }, ' ')
    }

    fn each_spelling(&self, text: &str, mut take: impl FnMut(&str)) {
        match self.tokenizer {
            Tokenizer::Words => {
                self.word.find_iter(&self.skip.replace_all(text, " ")).for_each(|found| take(found.as_str()))
            }
            Tokenizer::Unicode => {
                for found in self.word.find_iter(&self.skip.replace_all(text, " ")) {
                    match normalised(found.as_str()) {
                        word if needs_segmenting(&word) => segments(&word).for_each(&mut take),
                        word => take(&word),
                    }
                }
            }
            Tokenizer::Classic => text
                .split([' ', '\t', '\r', '\n', '.', '?', '!', '"', ','])
                .filter(|piece| !piece.starts_with('@'))
                .for_each(take),
            Tokenizer::Key => take(text.trim()),
        }
    }

    fn word_of(&self, spelling: &str) -> Option<String> {
        let word = match self.tokenizer {
            Tokenizer::Words if !spelling.is_ascii() => normalised(spelling),
            Tokenizer::Words | Tokenizer::Classic => spelling.to_lowercase(),
            Tokenizer::Key | Tokenizer::Unicode => spelling.to_owned(),
        };
        (!word.is_empty() && !self.stop_words.contains(&word)).then_some(word)
    }
}

fn normalised(spelling: &str) -> String {
    spelling.to_lowercase().nfc().collect::<String>().replace('’', "'")
}

/// A hot word at a tick, with its count.
pub type Pair<'a> = (Tick, &'a str, u64);

const REMEDY: &str = "raise --threshold or --tick, lower --top, or judge the input once with --window all";

/// Refuses to add so many pairs at each of these ticks, if the answer would be too large to keep.
pub fn require_room(pairs: usize, in_each: usize, ticks: &std::ops::Range<Tick>) -> Result<()> {
    require(
        pairs + in_each.saturating_mul((ticks.end - ticks.start) as usize) <= MAX_HOT_PAIRS,
        format_args!("over {MAX_HOT_PAIRS} (tick, word) pairs are hot, too many to check: {REMEDY}"),
    )
}

/// A number for each word, from 0.
pub type Numbering = indexmap::IndexSet<CompactString, foldhash::fast::RandomState>;

/// How often each word occurs in each tick.
#[derive(Default)]
pub struct WordCounts {
    words: Numbering,
    /// Word numbers with counts, by the tick at which they enter the window. A word may be listed more than once.
    ticks: BTreeMap<Tick, Vec<(u32, u32)>>,
    /// Those that belong to an earlier tick, and so leave sooner: by that tick, and by the one at which they enter.
    stragglers_by_own: BTreeMap<Tick, Vec<(u32, u32)>>,
    stragglers_by_entry: BTreeMap<Tick, Vec<(u32, u32)>>,
    pub tweets: u64,
    pub occurrences: u64,
}

fn listed(by_tick: &BTreeMap<Tick, Vec<(u32, u32)>>, tick: Tick) -> &[(u32, u32)] {
    by_tick.get(&tick).map_or(&[], Vec::as_slice)
}

impl WordCounts {
    pub fn add<T: AsRef<str> + Sync>(&mut self, tweets: &[(CountedAt, T)], tokenizer: &PlainTokenizer) {
        let count_some = |tokenizer: &mut PlainTokenizer, some: &[(CountedAt, T)]| {
            let mut ticks = BTreeMap::<CountedAt, Map<CompactString, u32>>::new();
            for (at, text) in some {
                let counts = ticks.entry(*at).or_default();
                tokenizer.each_spelling(text.as_ref(), |spelling| *counts.entry(spelling.into()).or_default() += 1);
            }
            let mut counted = Vec::new();
            for (at, spellings) in ticks {
                let words = spellings.into_iter().filter_map(|(text, count)| Some((tokenizer.word_of(&text)?, count)));
                counted.push((at, words.collect::<Vec<_>>()));
            }
            counted
        };
        let share = tweets.len().div_ceil(rayon::current_num_threads()).max(1);
        let counted: Vec<_> = tweets.par_chunks(share).map_with(tokenizer.clone(), count_some).flatten_iter().collect();
        for (at, counts) in counted {
            self.occurrences += counts.iter().map(|(_, count)| u64::from(*count)).sum::<u64>();
            let number = |(word, count): (String, u32)| (self.words.insert_full(word.into()).0 as u32, count);
            let numbered: Vec<_> = counts.into_iter().map(number).collect();
            self.list(at, numbered);
        }
        self.tweets += tweets.len() as u64;
    }

    /// The same for records whose keys are groups or runs of `ngrams` words, or that have weights.
    pub fn add_keyed(&mut self, record: &Selected, tokenizer: &PlainTokenizer, ngrams: usize) {
        let weight = record.weight.unwrap_or(1);
        let words = if weight == 0 { Vec::new() } else { tokenizer.words(&record.text) };
        let mut numbered = Vec::new();
        for phrase in words.windows(ngrams).map(|words| words.join(" ")) {
            let key = record.group.as_ref().map(|group| keys::of(group, &phrase)).unwrap_or(phrase);
            let number = self.words.insert_full(key.into()).0 as u32;
            let parts = (0..weight).step_by(u32::MAX as usize).map(|done| (weight - done).min(u32::MAX.into()) as u32);
            numbered.extend(parts.map(|part| (number, part)));
            self.occurrences += 1;
        }
        self.list(record.at, numbered);
    }

    fn list(&mut self, at: CountedAt, numbered: Vec<(u32, u32)>) {
        if at.is_straggler() {
            self.stragglers_by_own.entry(at.own).or_default().extend(&numbered);
            self.stragglers_by_entry.entry(at.tick).or_default().extend(&numbered);
        }
        self.ticks.entry(at.tick).or_default().extend(numbered);
    }

    /// The stream reaches this tick, though it may have no word there.
    pub fn reach(&mut self, tick: Tick) {
        self.ticks.entry(tick).or_default();
    }

    pub fn word(&self, number: u32) -> &str {
        &self.words[number as usize]
    }

    pub fn ticks_spanned(&self) -> i64 {
        match (self.ticks.first_key_value(), self.ticks.last_key_value()) {
            (Some((first, _)), Some((last, _))) => last - first + 1,
            _ => 0,
        }
    }

    /// Slides the window. `visit` gets each stretch of ticks over which no count changes, the words that
    /// occur in its first tick, the count of every word, and the sum of those.
    pub(super) fn slide(
        &self,
        window: i64,
        mut visit: impl FnMut(std::ops::Range<Tick>, &[(u32, u32)], &[u64], u64) -> Result<()>,
    ) -> Result<()> {
        let Some(&last) = self.ticks.keys().next_back() else { return Ok(()) };
        let entries_and_exits = self.ticks.keys().flat_map(|&tick| [tick, tick + window]);
        let early_exits = self.stragglers_by_own.keys().map(|&own| own + window);
        let changes: BTreeSet<Tick> = entries_and_exits.chain(early_exits).filter(|&tick| tick <= last).collect();
        let mut totals = vec![0; self.words.len()];
        let mut in_window = 0;
        for (&tick, &next) in changes.iter().zip(changes.iter().skip(1).chain([&(last + 1)])) {
            let entering = listed(&self.ticks, tick);
            let left_already = listed(&self.stragglers_by_entry, tick - window);
            for &(word, count) in entering.iter().chain(left_already) {
                totals[word as usize] += u64::from(count);
                in_window += u64::from(count);
            }
            let leaving_early = listed(&self.stragglers_by_own, tick - window);
            for &(word, count) in listed(&self.ticks, tick - window).iter().chain(leaving_early) {
                totals[word as usize] -= u64::from(count);
                in_window -= u64::from(count);
            }
            visit(tick..next, entering, &totals, in_window)?;
        }
        Ok(())
    }

    /// Every hot word at every tick, in the order of the output.
    pub fn hot_pairs(&self, window: i64, threshold: Threshold) -> Result<Vec<Pair<'_>>> {
        // A share can fall, so the words that are near it are kept too. These are all that reach `level`.
        let mut near = BTreeMap::new();
        let mut level = threshold.count;
        let mut pairs = Vec::new();
        self.slide(window, |ticks, occurring, totals, in_window| {
            let least = threshold.in_window(in_window);
            let has_fallen = least < level;
            if has_fallen || least / 4 > level {
                level = threshold.count.max(least / 2);
            }
            // A word that has not just occurred can only have come near if the level fell.
            let all_words = if has_fallen { 0..totals.len() as u32 } else { 0..0 };
            let candidates = occurring.iter().map(|&(word, _)| word).chain(all_words);
            for word in candidates.filter(|&word| totals[word as usize] >= level) {
                near.insert(self.words[word as usize].as_str(), word);
            }
            near.retain(|_, word| totals[*word as usize] >= level);
            let hot: Vec<_> = near.iter().filter(|(_, word)| totals[**word as usize] >= least).collect();
            require_room(pairs.len(), hot.len(), &ticks)?;
            for tick in ticks.take_while(|_| !hot.is_empty()) {
                pairs.extend(hot.iter().map(|&(&text, &word)| (tick, text, totals[word as usize])));
            }
            Ok(())
        })?;
        Ok(pairs)
    }

    /// The count of each of these words at its tick. The ticks are in order.
    pub fn counts_of(&self, window: i64, asked: &[(Tick, &str)]) -> Result<Vec<u64>> {
        let mut counts = Vec::new();
        if !asked.is_empty() {
            self.slide(window, |ticks, _, totals, _| {
                for (tick, word) in asked[counts.len()..].iter().take_while(|(tick, _)| *tick < ticks.end) {
                    let number = self.words.get_index_of(*word).filter(|_| *tick >= ticks.start);
                    counts.push(number.map_or(0, |number| totals[number]));
                }
                Ok(())
            })?;
        }
        Ok(counts)
    }

    /// A threshold at which about `words` words are hot at some time.
    pub fn threshold_for(&self, window: i64, words: usize) -> Result<u64> {
        let mut peaks = vec![0; self.words.len()];
        self.slide(window, |_, occurring, totals, _| {
            for &(word, _) in occurring {
                peaks[word as usize] = totals[word as usize].max(peaks[word as usize]);
            }
            Ok(())
        })?;
        peaks.sort_unstable();
        Ok(peaks.iter().rev().take(words).next_back().copied().unwrap_or(1))
    }
}
