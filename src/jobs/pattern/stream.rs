//! Runs a query over an input.

use super::Query;
use super::block::{Block, Filters};
use super::decode::Decoder;
use super::evaluate::{Engine, Limit};
use super::event::Match;
use super::matcher::{Matcher, THE_END};
use super::schema_stats::SchemaStats;
use crate::input::{Admitted, Delivery, Input, Lateness, RecordCounts, Stream};
use crate::support::error::Result;
use crate::support::notice::Notify;
use crate::support::time::Micros;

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
    pub limit: Limit,
    pub lateness: Option<Micros>,
    /// After this long a silence, the events that wait for the watermark are matched.
    pub idle: Micros,
}

#[derive(serde::Serialize)]
pub struct Summary {
    format: u32,
    #[serde(flatten)]
    pub record_counts: RecordCounts,
    pub matches: u64,
    /// The peak number of events and partial matches held at once.
    pub held: usize,
    pub seconds: f64,
}

impl Search<'_> {
    pub fn run(&self, input: &Input, sink: &mut dyn Matches, notify: &Notify) -> Result<Summary> {
        let query = self.query;
        let filters = Filters::new(query);
        let started = std::time::Instant::now();
        let (lateness, idle) = (self.lateness.map(Lateness::Allow), Some(self.idle));
        let stream = Stream { lateness, idle, ..Stream::unordered(input, notify) };
        let select = |Admitted { chunk, origin, records }: &Admitted<'_>| {
            Ok(Decoder::new(query, origin)?.selected(records, &filters, chunk.number << 32).into())
        };
        let ((matches, held, schema), record_counts) = stream.passes(|pass| {
            if pass.is_restart {
                sink.discard()?;
            }
            let (mut schema, mut matches) = (SchemaStats::default(), 0);
            let mut matcher = Matcher::new(query, self.engine, self.threads, self.limit)?;
            let mut give = |found: &[Match]| {
                matches += found.len() as u64;
                sink.take(found)
            };
            pass.read(self.threads, select, |Delivery { value, first_open, has_more }| {
                if let Some((events, seen)) = value {
                    matcher.push(events);
                    schema.add(seen, &pass.notify);
                }
                if matcher.should_release() || (input.is_live() && !has_more) {
                    matcher.release(first_open, &mut give)?;
                }
                Ok(())
            })?;
            matcher.release(THE_END, &mut give)?;
            Ok((matches, matcher.peak_held, schema))
        })?;
        schema.finish(query, notify)?;
        Ok(Summary { format: 1, record_counts, matches, held, seconds: started.elapsed().as_secs_f64() })
    }
}

/// All of an input's events, in time order.
pub fn load(query: &Query, input: &Input, notify: &Notify) -> Result<Block> {
    let (mut schema, mut all) = (SchemaStats::default(), Block::default());
    let decode = |chunk: &Admitted<'_>| Ok(Decoder::new(query, chunk.origin)?.all(chunk.records).into());
    Stream::unordered(input, notify).read(decode, |delivery| {
        if let Some((block, seen)) = delivery.value {
            all.times.extend(block.times);
            all.kinds.extend(block.kinds);
            all.values.extend(block.values);
            schema.add(seen, notify);
        }
        crate::support::interrupt::check()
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
