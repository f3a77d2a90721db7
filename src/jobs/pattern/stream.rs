//! Runs a query over an input.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::Query;
use super::block::{Block, Filters};
use super::decode::EventDecoder;
use super::evaluate::{Engine, Limit};
use super::found::Match;
use super::matcher::{Matcher, Shards, THE_END};
use super::schema_stats::SchemaStats;
use super::typing::Typing;
use crate::input::checkpoint::{Checkpoints, Ending, EpochEnd, Fingerprint, Resumable, run_epochs};
use crate::input::{
    Admitted, Delivery, Feed, Input, Lateness, Origin, Reading, RecordCounts, Sequencer, Stream, read_in_order,
};
use crate::support::error::Result;
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};
use crate::support::time::{Micros, Time};
use crate::support::units::counted;

/// The version of the section that a checkpoint has for a pattern.
const STATE_VERSION: u32 = 1;
/// The longest that a pattern waits for stragglers by default.
const MAX_LIVE_LATENESS: Micros = Micros::seconds(60);
/// A live run takes a name for a misspelling once this many records have had only the other spelling.
const RECORDS_TO_SHOW_A_NAME: u64 = 100;

/// A match cannot be taken back, so on a live input it waits for as long as an event could still change it.
pub fn live_lateness(query: &Query) -> Micros {
    query.window.min(MAX_LIVE_LATENESS)
}

/// A sink for the matches of a run.
pub trait Matches {
    fn take(&mut self, found: &[Match]) -> Result<()>;

    /// Discards all matches so far. The run restarts, because a file turned out not to be in time order.
    fn discard(&mut self) -> Result<()>;
}

pub struct Search<'a> {
    pub query: &'a Query,
    pub engine: Engine,
    pub threads: usize,
    pub typing: Typing,
    pub limit: Limit,
    pub lateness: Option<Micros>,
    /// After this long a silence, the events that wait for the watermark are matched.
    pub idle: Micros,
}

#[derive(Serialize)]
pub struct MatchSummary {
    format: u32,
    #[serde(flatten)]
    pub record_counts: RecordCounts,
    pub matches: u64,
    /// The peak number of events and partial matches held at once.
    pub held: usize,
    pub seconds: f64,
    /// Whether a signal came before the end of the input.
    #[serde(skip)]
    pub is_cut_short: bool,
    /// Why the answer is not whole.
    #[serde(skip)]
    pub shortfalls: Vec<String>,
}

/// All that a pattern's stored state depends on. It holds only events, so most engines can share it.
#[derive(Serialize)]
struct SearchFingerprint<'a> {
    #[serde(flatten)]
    reading: &'a Reading,
    pattern: String,
    set: &'a std::collections::BTreeMap<String, String>,
    types: &'a Typing,
    type_field: Option<&'a str>,
    lateness: Option<Micros>,
    engine: Option<Engine>,
}

/// One pass over the input.
struct Matching<'a> {
    search: &'a Search<'a>,
    sequencer: &'a Sequencer,
    is_live: bool,
    notify: &'a Notify,
    sink: &'a mut dyn Matches,
    matcher: Matcher,
    schema: SchemaStats,
    /// How many of the schema's unread amounts earlier runs had met.
    unread_before: u64,
    matches: u64,
}

impl Matching<'_> {
    fn release(&mut self, watermark: Time) -> Result<()> {
        self.matcher.release(watermark, &mut |found| {
            // A match cannot be taken back, so a doubt about a name is settled before the first.
            if self.is_live {
                let has_read_enough = self.sequencer.record_counts().read >= RECORDS_TO_SHOW_A_NAME;
                if has_read_enough || !found.is_empty() {
                    self.schema.check_spelling(self.search.query)?;
                }
            }
            self.matches += found.len() as u64;
            self.sink.take(found)
        })
    }

    fn restore_section(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        let (version, columns, has_header): (u32, _, _) = from.take()?;
        ensure(version == STATE_VERSION)?;
        self.matcher.restore(self.search.query, from)?;
        // The state of an earlier release ends here.
        if !from.0.is_empty() {
            self.unread_before = from.count()?;
        }
        self.schema = SchemaStats::resumed(columns, has_header, self.unread_before);
        Ok(())
    }
}

/// What a pass leaves behind.
struct Matched {
    matcher: Matcher,
    schema: SchemaStats,
    /// How many of the schema's unread amounts earlier runs had met.
    unread_before: u64,
    matches: u64,
    ending: Ending,
}

impl Matched {
    /// Says what the whole input has shown about the query.
    fn report(&self, query: &Query, notify: &Notify) -> Result<()> {
        self.schema.finish(query, notify)?;
        if self.matcher.undecided() > 0 {
            let absences = counted(self.matcher.undecided(), "absence");
            notify(format!("the input ends before WITHIN has passed for {absences}, and that is no match"));
        }
        Ok(())
    }

    /// Why the answer is not whole. What earlier runs have answered for is left out.
    fn shortfalls(&self, record_counts: RecordCounts, is_lateness_given: bool) -> Vec<String> {
        let counted_before = self.ending.counted_before;
        let own = record_counts.since(counted_before);
        let mut shortfalls = own.shortfalls(is_lateness_given);
        let answered = if counted_before.read > 0 { self.unread_before } else { 0 };
        let unread = self.schema.unread_amounts - answered;
        if RecordCounts::is_much(unread, own.read) {
            shortfalls.push(format!("{unread} values could not be compared: correct them, or the condition"));
        }
        shortfalls
    }
}

impl Resumable for Matching<'_> {
    fn sequencer(&self) -> &Sequencer {
        self.sequencer
    }

    fn save(&mut self) -> Vec<Vec<u8>> {
        let mut to = Encoder::default();
        to.put(&(STATE_VERSION, &self.schema.columns, self.schema.has_header));
        self.matcher.save(&mut to);
        to.number(self.schema.unread_amounts);
        vec![to.0]
    }

    fn restore(&mut self, sections: Vec<Vec<u8>>) -> Result<Result<(), Damaged>> {
        Ok(self.restore_section(&mut Decoder(sections.first().map_or(&[], Vec::as_slice))))
    }

    fn run_epoch(&mut self, feed: &Feed, length: Option<Duration>) -> Result<EpochEnd> {
        let &Search { query, threads, ref typing, .. } = self.search;
        let sequencer = self.sequencer;
        let filters = Filters::new(query);
        let unseen_kinds = AtomicU64::new(self.schema.unseen_kinds());
        let select = |&Admitted { chunk, origin, records }: &Admitted<'_>| {
            let decoder = EventDecoder::new(query, origin, typing)?;
            let unseen = unseen_kinds.load(Ordering::Relaxed);
            let (events, seen) = decoder.selected(records, &filters, chunk.number << 32, unseen)?;
            Ok((events, seen, Arc::clone(origin)).into())
        };
        let take = |Delivery { value, first_open, has_more }: Delivery<(_, _, Arc<Origin>)>| {
            match value {
                Some((events, seen, origin)) => {
                    self.matcher.push(events);
                    self.schema.add(seen, self.notify);
                    self.schema.note_origin(query, &origin);
                    unseen_kinds.store(self.schema.unseen_kinds(), Ordering::Relaxed);
                }
                // An absence is decided by time passing, so the clock moves the watermark while the input is silent.
                None if query.ends_with_negation() => _ = sequencer.follow_clock(),
                None => {}
            }
            let has_caught_up = self.is_live && !has_more;
            if has_caught_up || self.matcher.should_release() { self.release(first_open) } else { Ok(()) }
        };
        let deadline = length.map(|length| Instant::now() + length);
        let should_pause = || deadline.is_some_and(|deadline| Instant::now() > deadline || interrupt::is_requested());
        let has_ended = read_in_order(feed, sequencer, threads, &should_pause, select, take)?;
        Ok(if has_ended { EpochEnd::EndOfInput } else { EpochEnd::Paused })
    }

    fn flush(&mut self) -> Result<()> {
        self.release(self.sequencer.first_open())
    }

    fn finish(&mut self, last_line: Option<&Feed>, _: bool) -> Result<()> {
        if let Some(feed) = last_line {
            self.run_epoch(feed, None)?;
        }
        self.matcher.end_at(self.sequencer.true_end());
        self.release(THE_END)
    }
}

impl<'a> Search<'a> {
    /// On one thread, with the default engine, and with files whose rows have their own types.
    pub fn new(query: &'a Query, limit: Limit) -> Self {
        Self {
            query,
            engine: Engine::default_for(query),
            threads: 1,
            typing: Typing::default(),
            limit,
            lateness: None,
            idle: crate::input::DEFAULT_IDLE,
        }
    }

    pub fn fingerprint(&self, reading: &Reading, type_field: Option<&str>) -> Fingerprint {
        Fingerprint::of(&SearchFingerprint {
            reading,
            pattern: Fingerprint::checksum(&self.query.source.text),
            set: &self.query.source.parameters,
            types: &self.typing,
            type_field,
            lateness: self.lateness,
            engine: (self.engine == Engine::Count).then_some(self.engine),
        })
    }

    pub fn run(&self, input: &Input, sink: &mut dyn Matches, notify: &Notify) -> Result<MatchSummary> {
        self.resume(input, None, sink, notify)
    }

    /// With checkpoints, it goes on from the one that is there, and a signal ends it with another.
    pub fn resume(
        &self,
        input: &Input,
        mut checkpoints: Option<&mut Checkpoints>,
        sink: &mut dyn Matches,
        notify: &Notify,
    ) -> Result<MatchSummary> {
        let started = Instant::now();
        let is_live = input.is_live();
        let allowed = self.lateness.or(is_live.then(|| live_lateness(self.query)));
        let lateness = checkpoints.as_deref().and_then(Checkpoints::lateness).or(allowed.map(Lateness::Allow));
        let stream = Stream { lateness, idle: Some(self.idle), ..Stream::unordered(input, notify) };
        let (matched, record_counts) = stream.passes(|pass| {
            if pass.is_restart {
                sink.discard()?;
            }
            let mut matcher = Matcher::new(Shards::new(self.query, self.engine, self.threads, self.limit)?);
            if checkpoints.is_some() {
                matcher.keep_history(self.query);
            }
            let mut job = Matching {
                search: self,
                sequencer: &pass.sequencer,
                is_live,
                notify: &pass.notify,
                sink: &mut *sink,
                matcher,
                schema: SchemaStats::default(),
                unread_before: 0,
                matches: 0,
            };
            let ending = run_epochs(&mut job, input, checkpoints.as_deref_mut(), &pass.notify)?;
            let Matching { matcher, schema, unread_before, matches, .. } = job;
            Ok(Matched { matcher, schema, unread_before, matches, ending })
        })?;
        let is_cut_short = matched.ending.is_cut_short;
        let mut shortfalls = Vec::new();
        if !is_cut_short {
            matched.report(self.query, notify)?;
            shortfalls = matched.shortfalls(record_counts, self.lateness.is_some());
        }
        Ok(MatchSummary {
            format: 1,
            record_counts,
            matches: matched.matches,
            held: matched.matcher.peak_held,
            seconds: started.elapsed().as_secs_f64(),
            is_cut_short,
            shortfalls,
        })
    }
}

/// All of an input's events, in time order.
pub fn load(query: &Query, input: &Input, notify: &Notify) -> Result<Block> {
    let mut schema = SchemaStats::default();
    let mut all = Block::default();
    let decode = |chunk: &Admitted<'_>| {
        Ok(EventDecoder::new(query, chunk.origin, &Typing::default())?.all(chunk.records)?.into())
    };
    Stream::unordered(input, notify).read(decode, |delivery| {
        if let Some((block, seen)) = delivery.value {
            all.times.extend(block.times);
            all.kinds.extend(block.kinds);
            all.values.extend(block.values);
            schema.add(seen, notify);
        }
        interrupt::check()
    })?;
    schema.finish(query, notify)?;
    let width = query.columns.len();
    let mut order: Vec<_> = (0..all.times.len()).collect();
    order.sort_by_key(|&place| all.times[place]);
    Ok(Block {
        times: order.iter().map(|&place| all.times[place]).collect(),
        kinds: order.iter().map(|&place| all.kinds[place]).collect(),
        values: order.iter().flat_map(|&place| &all.values[place * width..][..width]).cloned().collect(),
    })
}
