//! The input side of a worker, which all engines share: it reads chunks from the feed and tokenises them.

use super::Work;
use super::profile::{Phase, Profile, Stopwatch};
use super::text::Splitter;
use super::word::Words;
use crate::input::{Admitted, Poll, Reader};
use crate::support::error::Result;
use crate::support::time::Tick;

pub struct Intake<'a> {
    work: &'a Work<'a>,
    reader: Reader,
    splitter: Splitter,
    profile: Profile,
    pub stopwatch: Stopwatch,
}

impl<'a> Intake<'a> {
    pub fn new(work: &'a Work<'a>) -> Self {
        let splitter = work.splitter.for_another_thread();
        let reader = Reader::new(splitter.isa());
        Self { work, reader, splitter, profile: Profile::default(), stopwatch: Stopwatch::start() }
    }

    /// If a chunk is ready, passes all its words to `take`, which must not block.
    pub fn next_chunk(&mut self, mut take: impl FnMut(Tick, &Words)) -> Result<Poll> {
        let Self { work, reader, splitter, profile, stopwatch } = self;
        let started = stopwatch.last_lap();
        if work.stop_signal.map_or(Ok(false), |stop_signal| stop_signal.should_stop(started, work.feed))? {
            return Ok(Poll::End);
        }
        let Admitted { chunk, records, .. } =
            match reader.next(work.feed, work.sequencer, || stopwatch.lap(Phase::Read))? {
                Poll::Ready(admitted) => admitted,
                Poll::Pending(due) => return Ok(Poll::Pending(due)),
                Poll::End => return Ok(Poll::End),
            };
        stopwatch.lap(Phase::Sequence);
        let mut sampler = work.sampling.map(|sampling| sampling.for_chunk(chunk.number));
        for (tick, text, spans) in records.by_tick() {
            work.gaps.note_event(tick);
            splitter.split(text, spans, |words| {
                profile.words += words.count() as u64;
                if let Some(sampler) = &mut sampler {
                    sampler.thin(words);
                }
                stopwatch.lap(Phase::Tokenise);
                take(tick, words);
                stopwatch.lap(Phase::Combine);
            });
        }
        profile.latency.record(stopwatch.last_lap() - started, 1);
        work.feed.processed(chunk);
        Ok(Poll::Ready(()))
    }

    /// Must be called on the thread that created this, because it reads that thread's CPU time.
    pub fn finish(&mut self) -> Profile {
        Profile { workers: vec![self.stopwatch.times()], ..std::mem::take(&mut self.profile) }
    }
}
