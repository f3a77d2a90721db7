//! The half of a worker's job that every engine shares: from the feed to words.

use super::Work;
use super::profile::{Phase, Profile, Stopwatch};
use crate::error::Result;
use crate::input::{Chunk, Poll, Reader};
use crate::text::{Splitter, Words};
use crate::time::Tick;

pub struct Intake<'a> {
    work: &'a Work<'a>,
    chunk: Chunk,
    reader: Reader,
    splitter: Splitter,
    profile: Profile,
    pub stopwatch: Stopwatch,
}

impl<'a> Intake<'a> {
    pub fn new(work: &'a Work<'a>) -> Self {
        let splitter = work.splitter.for_another_thread();
        let reader = Reader::new(splitter.isa());
        Self {
            work,
            chunk: Chunk::default(),
            reader,
            splitter,
            profile: Profile::default(),
            stopwatch: Stopwatch::start(),
        }
    }

    /// If a chunk is ready, gives all its words to `take`, which must not block.
    pub fn next_chunk(&mut self, mut take: impl FnMut(Tick, &Words)) -> Result<Poll> {
        let Self { work, chunk, reader, splitter, profile, stopwatch } = self;
        let started = stopwatch.last_lap();
        if work.brake.map_or(Ok(false), |brake| brake.stops(started, work.feed))? {
            return Ok(Poll::End);
        }
        let poll = work.feed.poll(chunk)?;
        if !matches!(poll, Poll::Ready) {
            return Ok(poll);
        }
        reader.parse(chunk)?;
        stopwatch.lap(Phase::Read);
        let records = reader.admit(chunk, work.sequencer)?;
        stopwatch.lap(Phase::Sequence);
        let mut sampler = work.sampling.map(|sampling| sampling.for_chunk(chunk.number));
        for (tick, text, spans) in records.by_tick() {
            splitter.split(text, spans, |words| {
                profile.words += words.count() as u64;
                sampler.iter_mut().for_each(|sampler| sampler.thin(words));
                stopwatch.lap(Phase::Tokenise);
                take(tick, words);
                stopwatch.lap(Phase::Combine);
            });
        }
        profile.latency.record(stopwatch.last_lap() - started, 1);
        work.feed.processed(chunk);
        Ok(Poll::Ready)
    }

    pub fn finish(self) -> Profile {
        Profile { workers: vec![self.stopwatch.times()], ..self.profile }
    }
}
