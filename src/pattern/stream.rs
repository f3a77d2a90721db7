//! Runs a query over an input.

use std::sync::Arc;

use super::Query;
use super::block::{Block, Filters};
use super::census::Census;
use super::decode::Decoder;
use super::evaluate::{Engine, Limit};
use super::event::Match;
use super::matcher::{Matcher, THE_END};
use crate::error::Result;
use crate::input::{Fates, Input, Passes, Sequencer, Stamps, Timing, read_in_order};
use crate::notice::Notify;
use crate::time::{Span, Window};

/// Takes the matches of a run.
pub trait Matches {
    fn take(&mut self, found: &[Match]) -> Result<()>;

    /// Forgets them all, because a file turned out not to be in time order.
    fn discard(&mut self) -> Result<()>;
}

pub struct Search<'a> {
    pub query: &'a Query,
    pub engine: Engine,
    pub threads: usize,
    pub limit: Limit,
    pub lateness: Option<Span>,
    /// After this long a silence, the events that wait for the watermark are matched.
    pub idle: Span,
}

#[derive(serde::Serialize)]
pub struct Summary {
    format: u32,
    #[serde(flatten)]
    pub fates: Fates,
    pub matches: u64,
    /// The most events and partial matches at one time.
    pub held: usize,
    pub seconds: f64,
}

impl Search<'_> {
    pub fn run(&self, input: &Input, sink: &mut dyn Matches, notify: &Notify) -> Result<Summary> {
        let (query, filters, started) = (self.query, Filters::new(self.query), std::time::Instant::now());
        let passes =
            Passes { input, window: Window::INSTANTS, stamps: Stamps::Own, idle: None, lateness: self.lateness };
        passes.run(None, notify, |timing, notify, is_again| {
            if is_again {
                sink.discard()?;
            }
            let (sequencer, mut census, mut matches) = (Sequencer::new(timing, notify.clone()), Census::default(), 0);
            let mut matcher = Matcher::new(query, self.engine, self.threads, self.limit)?;
            let mut give = |found: &[Match]| {
                matches += found.len() as u64;
                sink.take(found)
            };
            let select = |number: u64, origin: &_, records: &_| {
                Ok(Decoder::new(query, origin)?.selected(records, &filters, number << 32))
            };
            read_in_order(
                &input.feed()?,
                &sequencer,
                self.threads,
                Some(self.idle).filter(|_| input.is_live()),
                select,
                |chunk, watermark, has_more| {
                    if let Some((events, seen)) = chunk {
                        matcher.push(events);
                        census.add(seen, notify);
                    }
                    if matcher.is_ripe() || (input.is_live() && !has_more) {
                        matcher.release(watermark, &mut give)
                    } else {
                        Ok(())
                    }
                },
            )?;
            matcher.release(THE_END, &mut give)?;
            let fates = sequencer.finish()?;
            census.conclude(query, notify)?;
            Ok(Summary { format: 1, fates, matches, held: matcher.peak_held, seconds: started.elapsed().as_secs_f64() })
        })
    }
}

/// All of an input's events, in time order.
pub fn load(query: &Query, input: &Input, notify: &Notify) -> Result<Block> {
    let (sequencer, mut census, mut all) =
        (Sequencer::new(Timing::AS_GIVEN, Arc::clone(notify)), Census::default(), Block::default());
    read_in_order(
        &input.feed()?,
        &sequencer,
        crate::sys::cores(),
        None,
        |_, origin, records| Ok(Decoder::new(query, origin)?.all(records)),
        |chunk, _, _| {
            if let Some((block, seen)) = chunk {
                all.times.extend(block.times);
                all.kinds.extend(block.kinds);
                all.values.extend(block.values);
                census.add(seen, notify);
            }
            crate::interrupt::check()
        },
    )?;
    sequencer.finish().and(census.conclude(query, notify))?;
    let (mut order, width): (Vec<_>, _) = ((0..all.times.len()).collect(), query.columns.len());
    order.sort_by_key(|&place| all.times[place]);
    Ok(Block {
        times: order.iter().map(|&place| all.times[place]).collect(),
        kinds: order.iter().map(|&place| all.kinds[place]).collect(),
        values: order.iter().flat_map(|&place| &all.values[place * width..][..width]).cloned().collect(),
    })
}
