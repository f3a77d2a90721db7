//! The engine `shared`: rayon's threads count the open ticks in one DashMap.
//!
//! It works in rounds. When a round closes a tick, the map is emptied into the counters, in parallel.

use std::collections::BTreeMap;
use std::sync::Mutex;

use dashmap::DashMap;
use dashmap::mapref::multiple::RefMulti;
use foldhash::fast::FixedState;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::intake::Intake;
use super::outbox::Outbox;
use super::profile::Phase;
use super::{Outcome, Shard, Sink, Work};
use crate::alert::Alert;
use crate::error::{Error, Result};
use crate::input::Poll;
use crate::sync::{first_cause, lock, panic_to_error};
use crate::time::Tick;
use crate::word::{Packed, Text, Word};

const CHUNKS_PER_ROUND: usize = 8;
/// The map is emptied at this size even if no tick closes, so that it stays bounded.
const MAX_ENTRIES: usize = 1 << 21;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Short(Tick, Packed),
    Long(Tick, Text),
}

type Counts = DashMap<Key, u64, FixedState>;

pub fn pool(work: &Work<'_>) -> Result<ThreadPool> {
    let built = rayon::ThreadPoolBuilder::new().num_threads(work.threads).build();
    built.map_err(|error| Error::invalid(format!("starting the workers: {error}")))
}

pub fn on_each_thread<T: Send>(
    pool: &ThreadPool,
    work: &Work<'_>,
    task: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    first_cause(pool.broadcast(|thread| panic_to_error(|| task(thread.index())).inspect_err(|_| work.sequencer.stop())))
}

pub fn run(work: &Work<'_>, shards: &mut [Shard], sink: &mut Sink<'_>) -> Result<Outcome> {
    let pool = pool(work)?;
    // The map's order is the order of adds, which must repeat when there is one thread.
    let counts = Counts::with_hasher(FixedState::with_seed(if work.threads == 1 { 0 } else { rand::random() }));
    let intakes = on_each_thread(&pool, work, |_| Ok(Mutex::new(Some(Intake::new(work)))))?;
    let mut judged = 0;
    loop {
        let polls = on_each_thread(&pool, work, |thread| {
            lock(&intakes[thread]).as_mut().map_or(Ok(Poll::End), |intake| round(intake, &counts))
        })?;
        let has_ended = polls.iter().any(|poll| matches!(poll, Poll::End));
        let pending = polls.iter().find_map(|poll| if let Poll::Pending(due) = poll { Some(*due) } else { None });
        let deadline = pending.map(|due| work.deadline(due, true));

        let closable = if has_ended { work.end() } else { work.sequencer.first_open() };
        if closable > judged || has_ended || counts.len() > MAX_ENTRIES {
            panic_to_error(|| {
                pool.install(|| empty_into(&counts, shards, work));
                while judged < closable {
                    judged = shards.iter().map(Shard::step_limit).fold(closable, Tick::min);
                    sink(&mut pool.install(|| close_before(judged, shards, work)), judged)?;
                }
                Ok(())
            })?;
            intakes
                .iter()
                .for_each(|intake| lock(intake).iter_mut().for_each(|intake| intake.stopwatch.lap(Phase::Count)));
        }
        match deadline {
            _ if has_ended => break,
            Some(deadline) => work.feed.wait(deadline),
            None => {}
        }
    }
    let buffer_bytes = (counts.capacity() * (size_of::<(Key, u64)>() + 1)) as u64;
    let mut outcome = Outcome { buffer_bytes, ..Outcome::default() };
    let profiles = on_each_thread(&pool, work, |thread| Ok(lock(&intakes[thread]).take().map(Intake::finish)))?;
    profiles.into_iter().flatten().for_each(|profile| outcome.profile.join(profile));

    Ok(outcome)
}

fn round(intake: &mut Intake<'_>, counts: &Counts) -> Result<Poll> {
    intake.stopwatch.lap(Phase::Wait);
    for _ in 0..CHUNKS_PER_ROUND {
        let poll = intake.next_chunk(|tick, words| {
            let count = |key| *counts.entry(key).or_default() += 1;
            words.short.iter().for_each(|&word| count(Key::Short(tick, word)));
            words.long.iter().for_each(|(word, _)| count(Key::Long(tick, Word::Long(word).to_text())));
        })?;
        if !matches!(poll, Poll::Ready) {
            return Ok(poll);
        }
    }
    Ok(Poll::Ready)
}

fn empty_into(counts: &Counts, shards: &mut [Shard], work: &Work<'_>) {
    let shard_count = shards.len();
    let sort = |mut outboxes: BTreeMap<Tick, Outbox>, entry: RefMulti<'_, Key, u64>| {
        let (tick, word) = match entry.key() {
            Key::Short(tick, packed) => (*tick, Word::Short(*packed)),
            Key::Long(tick, text) => (*tick, Word::Long(text.as_bytes())),
        };
        outboxes.entry(tick).or_insert_with(|| Outbox::new(shard_count)).push(word, *entry.value());
        outboxes
    };
    let mut sorted: Vec<(Tick, Outbox)> = counts.par_iter().fold(Default::default, sort).flatten_iter().collect();
    counts.clear();
    sorted.sort_by_key(|(tick, _)| *tick);
    sorted.iter_mut().for_each(|(tick, outbox)| outbox.parcels.iter_mut().for_each(|parcel| parcel.seal(*tick)));
    shards.par_iter_mut().enumerate().for_each(|(index, shard)| {
        let parcels = sorted.iter().map(|(_, outbox)| &outbox.parcels[index]);
        parcels.filter(|parcel| parcel.used_bytes() > 0).for_each(|parcel| shard.add(parcel, work.meter));
    });
}

fn close_before(end: Tick, shards: &mut [Shard], work: &Work<'_>) -> Vec<Alert> {
    let close = |shard: &mut Shard| {
        let mut rows = Vec::new();
        shard.close_before(end, work.sequencer.first_tick(), &mut rows, work.meter);
        rows
    };
    let mut rows: Vec<_> = shards.par_iter_mut().flat_map_iter(close).collect();
    rows.par_sort_unstable_by(Alert::order);
    rows
}
