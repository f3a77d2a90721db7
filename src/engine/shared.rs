//! The engine `shared`: rayon's threads count the open ticks in a DashMap.
//!
//! Each thread first sums its frequent words, as they would otherwise keep every thread waiting for the same lock. It
//! works in rounds. When a round closes a tick, the map is emptied into the counters, in parallel.

use std::hash::Hash;
use std::sync::Mutex;

use dashmap::DashMap;
use foldhash::fast::FixedState;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::alert::Alert;
use super::intake::Intake;
use super::lane::{Lane, shards_by_rule};
use super::outbox::Outbox;
use super::profile::Phase;
use super::word::{Batch, Packed, Straggler, Text, Word};
use super::{Outcome, Shard, Sink, Work};
use crate::input::Poll;
use crate::support::error::{Error, Result};
use crate::support::sync::{first_cause, lock, panic_to_error};
use crate::support::time::Tick;

const CHUNKS_PER_ROUND: usize = 32;
/// The maps are emptied at this size even if no tick closes, so that they stay bounded.
const MAX_ENTRIES: usize = 1 << 18;

type Map<K> = DashMap<(Tick, K), u64, FixedState>;

/// Groups counts by the map's lock that guards them. Taken in turn by two cores, a lock would cross between their caches
/// for every word. Taken many times in a row, it stays.
struct ByLock<K>(Vec<Vec<((Tick, K), u64)>>);

impl<K: Eq + Hash> ByLock<K> {
    fn add_to(&mut self, map: &Map<K>, counts: impl Iterator<Item = ((Tick, K), u64)>) {
        self.0.resize_with(map.shards().len(), Vec::new);
        for (key, count) in counts {
            self.0[map.determine_map(&key)].push((key, count));
        }
        for group in &mut self.0 {
            for (key, count) in group.drain(..) {
                *map.entry(key).or_default() += count;
            }
        }
    }
}

/// One thread's room for grouping.
struct Sorter {
    short: ByLock<[u64; 2]>,
    long: ByLock<Text>,
}

/// One rule's counts of the open ticks.
struct Counts {
    /// A packed word as plain numbers, whose alignment does not pad the entry.
    short: Map<[u64; 2]>,
    long: Map<Text>,
    /// The totals and the stragglers, which are few.
    notes: Mutex<Outbox>,
}

impl Counts {
    fn new(shards: usize, seed: u64) -> Self {
        let hasher = FixedState::with_seed(seed);
        let notes = Mutex::new(Outbox::new(shards));
        Self { short: Map::with_hasher(hasher.clone()), long: Map::with_hasher(hasher), notes }
    }

    fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    fn bytes(&self) -> usize {
        let short = self.short.capacity() * (size_of::<((Tick, [u64; 2]), u64)>() + 1);
        short + self.long.capacity() * (size_of::<((Tick, Text), u64)>() + 1)
    }

    fn add(&self, batch: &Batch, sorter: &mut Sorter) {
        for (tick, counts) in batch.by_tick() {
            let short = counts.short().iter().map(|entry| ((tick, bytemuck::cast(entry.word())), entry.count()));
            sorter.short.add_to(&self.short, short);
            let long = counts.long().map(|(word, count)| ((tick, Text::from_utf8_lossy(word)), count));
            sorter.long.add_to(&self.long, long);
        }
        if batch.totals.is_empty() && batch.stragglers.is_empty() {
            return;
        }
        let mut notes = lock(&self.notes);
        batch.totals.iter().for_each(|&(tick, words)| notes.add_total(tick, words));
        for Straggler { word, at, count } in &batch.stragglers {
            notes.add_straggler(word.as_ref().map(|word| Word::new(word.as_bytes())), *at, *count);
        }
    }

    fn drain_into(&self, shards: &mut [Shard], work: &Work<'_>) {
        let mut outboxes = vec![std::mem::replace(&mut *lock(&self.notes), Outbox::new(shards.len()))];
        outboxes.extend(partition(&self.short, shards.len(), |&word| Word::Short(bytemuck::cast::<_, Packed>(word))));
        outboxes.extend(partition(&self.long, shards.len(), |word| Word::new(word.as_bytes())));
        shards.par_iter_mut().enumerate().for_each(|(index, shard)| {
            let batches = outboxes.iter().map(|outbox| &outbox.batches[index]);
            batches.filter(|batch| batch.used_bytes() > 0).for_each(|batch| shard.add(batch, work.meter));
        });
    }
}

/// Empties a map into an outbox for each of rayon's tasks.
fn partition<K: Clone + Eq + Hash + Send + Sync>(
    map: &Map<K>,
    shards: usize,
    word_of: impl Fn(&K) -> Word<'_> + Sync,
) -> Vec<Outbox> {
    // One outbox takes all of a task's ticks. In a shuffled file, one for each tick would be nearly empty.
    let to_outbox = |mut entries: Vec<((Tick, K), u64)>| {
        entries.sort_by_key(|((tick, _), _)| *tick);
        let mut outbox = Outbox::new(shards);
        for ((tick, word), count) in &entries {
            outbox.switch_to(*tick);
            outbox.push(word_of(word), *count);
        }
        let last = outbox.tick();
        outbox.batches.iter_mut().for_each(|batch| batch.seal(last));
        outbox
    };
    let push = |mut entries: Vec<_>, entry| {
        entries.push(entry);
        entries
    };
    let entries = map.par_iter().map(|entry| (entry.key().clone(), *entry.value()));
    let outboxes = entries.fold(Vec::new, push).map(to_outbox).collect();
    map.clear();
    outboxes
}

/// What one thread keeps from round to round.
struct Worker<'a> {
    intake: Intake<'a>,
    /// One for each rule, with a single batch.
    lanes: Vec<Lane>,
    sorter: Sorter,
}

impl<'a> Worker<'a> {
    fn new(work: &'a Work<'a>) -> Self {
        let lanes = work.rules.pipelines.iter().map(|pipeline| Lane::new(pipeline, 1, true)).collect();
        let sorter = Sorter { short: ByLock(Vec::new()), long: ByLock(Vec::new()) };
        Self { intake: Intake::new(work), lanes, sorter }
    }

    fn run_round(&mut self, counts: &[Counts]) -> Result<Poll> {
        self.intake.stopwatch.lap(Phase::Wait);
        for _ in 0..CHUNKS_PER_ROUND {
            match self.intake.next_chunk(|rule, at, words, weight| self.lanes[rule].add(at, words, weight))? {
                Poll::Ready(_) => self.share(counts),
                Poll::Pending(due) => return Ok(Poll::Pending(due)),
                Poll::End => return Ok(Poll::End),
            }
        }
        Ok(Poll::Ready(()))
    }

    /// Adds what has passed the combiners to the maps.
    fn share(&mut self, counts: &[Counts]) {
        for (lane, counts) in self.lanes.iter_mut().zip(counts) {
            let batch = lane.outbox.sealed(0);
            counts.add(batch, &mut self.sorter);
            batch.clear();
        }
        self.intake.stopwatch.lap(Phase::Exchange);
    }

    fn flush(&mut self, counts: &[Counts]) {
        self.lanes.iter_mut().for_each(Lane::flush);
        self.share(counts);
    }
}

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
    // The map's iteration order decides the order of adds, which must be reproducible on one thread.
    let seed = if work.threads == 1 { 0 } else { rand::random() };
    let by_rule = shards_by_rule(shards);
    let counts: Vec<_> = by_rule.iter().map(|own| Counts::new(own.len(), seed)).collect();
    let workers = on_each_thread(&pool, work, |_| Ok(Mutex::new(Worker::new(work))))?;
    let mut first_open = 0;
    loop {
        let polls = on_each_thread(&pool, work, |thread| lock(&workers[thread]).run_round(&counts))?;
        let has_ended = polls.iter().any(|poll| matches!(poll, Poll::End));
        let pending = polls.iter().find_map(|poll| if let Poll::Pending(due) = poll { Some(*due) } else { None });
        let deadline = pending.map(|due| work.deadline(due, true));

        let closable = if has_ended { work.end() } else { work.sequencer.first_open() };
        let is_map_full = || counts.iter().map(Counts::len).sum::<usize>() > MAX_ENTRIES;
        if closable > first_open || has_ended || is_map_full() {
            pool.broadcast(|thread| lock(&workers[thread.index()]).flush(&counts));
            panic_to_error(|| {
                for (counts, own) in counts.iter().zip(&by_rule) {
                    pool.install(|| counts.drain_into(&mut shards[own.clone()], work));
                }
                while first_open < closable {
                    first_open = shards.iter().map(Shard::step_limit).fold(closable, Tick::min);
                    sink(&mut pool.install(|| close_before(first_open, shards, work)), first_open)?;
                }
                Ok(())
            })?;
            for worker in &workers {
                lock(worker).intake.stopwatch.lap(Phase::Count);
            }
        }
        if has_ended {
            break;
        }
        if let Some(deadline) = deadline {
            work.feed.wait(deadline);
        }
    }
    let lane_bytes = workers.iter().map(|worker| lock(worker).lanes.iter().map(Lane::bytes).sum::<usize>());
    let buffer_bytes = counts.iter().map(Counts::bytes).chain(lane_bytes).sum::<usize>() as u64;
    let mut outcome = Outcome { buffer_bytes, ..Outcome::default() };
    for profile in on_each_thread(&pool, work, |thread| Ok(lock(&workers[thread]).intake.finish()))? {
        outcome.profile.join(profile);
    }
    Ok(outcome)
}

fn close_before(end: Tick, shards: &mut [Shard], work: &Work<'_>) -> Vec<Alert> {
    let close = |shard: &mut Shard| {
        let mut rows = Vec::new();
        work.close_before(end, shard, &mut rows);
        rows
    };
    let mut rows: Vec<_> = shards.par_iter_mut().flat_map_iter(close).collect();
    rows.par_sort_unstable_by(Alert::order);
    rows
}
