//! Turns a chunk's records into the keys that each rule counts. Each thread has its own extractor.

use std::ops::Range;
use std::sync::Arc;

use super::fields::Fields;
use super::filters::{BLOCK_RECORDS, Filter, Filters};
use super::keys;
use super::record::{Block, Record};
use super::selector::Selector;
use crate::engine::examples::{Examples, Sample};
use crate::engine::text::{Splitter, Tokenizer};
use crate::engine::word::{Word, Words};
use crate::input::expression::LIST_MARK;
use crate::input::{Admitted, CountedAt, push_text_of_html};
use crate::support::error::Result;
use crate::support::simd::set_bits;

/// Takes a rule's index, ticks of the input, some keys, and how much each of them counts.
pub trait Take: FnMut(usize, CountedAt, &mut Words, u64) {}
impl<T: FnMut(usize, CountedAt, &mut Words, u64)> Take for T {}

/// One rule's tokeniser, and what it has found in the current tick.
struct RuleExtractor {
    selector: Selector,
    filter: Option<Filter>,
    splitter: Splitter,
    examples: Option<Arc<Examples>>,
    sample: Sample,
    /// The texts that wait to be tokenised together, and the range of each.
    texts: Vec<u8>,
    spans: Vec<[u32; 2]>,
    /// Whether this chunk's texts are HTML, and the text that one of them shows.
    is_html: bool,
    shown: Vec<u8>,
    keys: Words,
    key: Vec<u8>,
    /// A record's words with a space before each, and where each starts.
    phrase: Vec<u8>,
    starts: Vec<usize>,
    /// How many of the chunk's records have passed the filter.
    passed: u64,
}

pub struct Extractor<'a> {
    fields: &'a Fields,
    lanes: Vec<RuleExtractor>,
    filters: Filters,
}

impl<'a> Extractor<'a> {
    pub fn new<'r>(
        fields: &'a Fields,
        rules: impl Iterator<Item = (&'r Selector, &'r Splitter, Option<Arc<Examples>>)>,
    ) -> Self {
        let mut filters = Filters::new(fields.wanted.len());
        let lanes =
            rules.map(|(selector, splitter, examples)| RuleExtractor::new(selector, splitter, examples, &mut filters));
        Self { fields, lanes: lanes.collect(), filters }
    }

    /// Whether each tick's text goes to the tokenisers as it lies in the chunk.
    pub fn takes_all(&self) -> bool {
        self.fields.wanted.is_empty() && self.lanes.iter().all(|lane| lane.selector.takes_all())
    }

    pub fn extract(&mut self, &Admitted { chunk, origin, records }: &Admitted<'_>, mut take: impl Take) -> Result<()> {
        if self.takes_all() && !records.has_lists {
            for (index, lane) in self.lanes.iter_mut().enumerate() {
                for (at, text, spans) in records.by_tick() {
                    lane.splitter.split(text, spans, |words| take(index, at, words, 1));
                }
            }
            return Ok(());
        }
        let Self { fields, lanes, filters } = self;
        fields.check(origin, records)?;
        filters.start_chunk(&records.notations);
        for lane in lanes.iter_mut() {
            lane.is_html = lane.selector.gets_html(fields, origin);
        }
        for groups in records.groups.chunk_by(|a, b| a.0 == b.0) {
            let at = &groups[0].0;
            for members in groups.iter().flat_map(|(_, members)| blocks_of(members.clone())) {
                let block = Block { records, members, at: *at, origin, fields };
                for (index, lane) in lanes.iter_mut().enumerate() {
                    lane.add_block(&block, filters, &mut |words, weight| take(index, *at, words, weight));
                }
                filters.end_block();
            }
            for (index, lane) in lanes.iter_mut().enumerate() {
                lane.flush(*at, chunk.number, &mut |words, weight| take(index, *at, words, weight));
            }
        }
        for RuleExtractor { selector, passed, .. } in lanes {
            if let Some((_, index)) = selector.filter {
                fields.note_passed(index, std::mem::take(passed));
            }
        }
        Ok(())
    }
}

pub(super) fn blocks_of(records: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    records.clone().step_by(BLOCK_RECORDS).map(move |start| start..records.end.min(start + BLOCK_RECORDS))
}

impl RuleExtractor {
    fn new(selector: &Selector, splitter: &Splitter, examples: Option<Arc<Examples>>, filters: &mut Filters) -> Self {
        Self {
            selector: selector.clone(),
            filter: selector.filter.as_ref().map(|(condition, _)| filters.add(condition)),
            splitter: splitter.for_another_thread(),
            examples,
            sample: Sample::default(),
            texts: Vec::new(),
            spans: Vec::new(),
            is_html: false,
            shown: Vec::new(),
            keys: Words::default(),
            key: Vec::new(),
            phrase: Vec::new(),
            starts: Vec::new(),
            passed: 0,
        }
    }

    fn add_block(&mut self, block: &Block<'_>, filters: &mut Filters, take: &mut impl FnMut(&mut Words, u64)) {
        let passing = self.filter.as_ref().map_or(block.all(), |filter| filters.passing(filter, block));
        self.passed += u64::from(passing.count_ones());
        // Misfits and bad weights are reported in the order of their records, since only a field's first is shown.
        let with_misfits = filters.with_new_misfits();
        for place in set_bits(passing | with_misfits) {
            if with_misfits & 1 << place != 0 {
                filters.report_misfits(block, place);
            }
            if passing & 1 << place != 0 {
                self.add(&block.record(place), take);
            }
        }
    }

    #[inline]
    fn add(&mut self, record: &Record<'_>, take: &mut impl FnMut(&mut Words, u64)) {
        let text = self.selector.text.map_or_else(|| record.row.text(), |field| record.text_in(field));
        let weight = self.selector.count.map_or(1, |field| record.weight(field));
        if record.may_have_items(text) {
            self.add_items(record, text, weight, take);
        } else {
            self.add_text(record, text, weight, take);
        }
        if let Some(field) = self.selector.record {
            self.sample.end_record(record.cell(field));
        }
    }

    #[cold]
    fn add_items(&mut self, record: &Record<'_>, text: &[u8], weight: u64, take: &mut impl FnMut(&mut Words, u64)) {
        record.for_each_item(text, |item| self.add_text(record, item, weight, take));
    }

    #[inline]
    fn add_text(&mut self, record: &Record<'_>, text: &[u8], weight: u64, take: &mut impl FnMut(&mut Words, u64)) {
        if !self.is_html {
            return self.add_plain_text(record, text, weight, take);
        }
        let mut shown = std::mem::take(&mut self.shown);
        shown.clear();
        push_text_of_html(text, &mut shown);
        self.add_plain_text(record, &shown, weight, take);
        self.shown = shown;
    }

    #[inline]
    fn add_plain_text(
        &mut self,
        record: &Record<'_>,
        text: &[u8],
        weight: u64,
        take: &mut impl FnMut(&mut Words, u64),
    ) {
        let Selector { count, record: whole, .. } = self.selector;
        let is_whole_key = self.splitter.tokenizer() == Tokenizer::Key && self.selector.group.is_empty();
        if self.selector.pools_texts() && !is_whole_key {
            let start = self.texts.len();
            self.texts.extend_from_slice(text);
            self.spans.push([start as u32, self.texts.len() as u32]);
            self.texts.push(b'\n');
            return;
        }
        match self.selector.group[..] {
            _ if weight == 0 => {}
            [] if is_whole_key && whole.is_none() => self.splitter.in_order(text, |key| self.keys.push(key)),
            [] => {
                self.key.clear();
                self.push_keys(text, whole.is_some());
            }
            [field] if record.cell(field).first() != Some(&LIST_MARK) => {
                keys::start(record.cell(field).trim_ascii(), &mut self.key);
                self.push_keys(text, whole.is_some());
            }
            _ => {
                for group in record.groups(&self.selector.group) {
                    keys::start(group.as_bytes(), &mut self.key);
                    self.push_keys(text, whole.is_some());
                }
            }
        }
        if count.is_some() {
            take(&mut self.keys, weight);
            self.keys.clear();
        }
    }

    /// Makes the keys of one text. `key` holds what they start with.
    fn push_keys(&mut self, text: &[u8], keeps_examples: bool) {
        let Self { selector: Selector { ngrams, .. }, splitter, sample, keys, key, phrase, starts, .. } = self;
        let prefix = key.len();
        let mut push = |word: &[u8]| {
            key.truncate(prefix);
            key.extend_from_slice(word);
            keys.push(key);
            if keeps_examples {
                sample.add_key(Word::new(key));
            }
        };
        if *ngrams > 1 {
            phrase.clear();
            starts.clear();
            splitter.in_order(text, |word| {
                phrase.push(b' ');
                starts.push(phrase.len());
                phrase.extend_from_slice(word);
                if let Some(first) = starts.len().checked_sub(*ngrams) {
                    push(&phrase[starts[first]..]);
                }
            });
        } else if splitter.tokenizer() == Tokenizer::Key {
            splitter.in_order(text, push);
        } else {
            splitter.split(text, &[[0, text.len() as u32]], |words| {
                words.iter().for_each(|word| word.with_bytes(&mut push));
            });
        }
    }

    fn flush(&mut self, at: CountedAt, chunk: u64, take: &mut impl FnMut(&mut Words, u64)) {
        self.splitter.split(&self.texts, &self.spans, |words| take(words, 1));
        self.texts.clear();
        self.spans.clear();
        if self.keys.count() > 0 {
            take(&mut self.keys, 1);
            self.keys.clear();
        }
        if let Some(examples) = &self.examples {
            examples.add(at, chunk, std::mem::take(&mut self.sample));
        }
    }
}
