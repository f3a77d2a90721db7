//! The engines `sharded` and `routed`: every worker both tokenises chunks and owns some shards.
//!
//! A tick closes in a shard once every worker has promised that it has nothing more for it.

use std::collections::VecDeque;
use std::time::Instant;

use crossbeam_channel::{Sender, bounded};

use super::collect::{Report, collect};
use super::combiner::Combiner;
use super::exchange::{Exchange, Message};
use super::intake::Intake;
use super::outbox::Outbox;
use super::profile::Phase;
use super::{Outcome, Shard, Sink, Work};
use crate::alert::Alert;
use crate::error::{Context, Error, Result};
use crate::input::Poll;
use crate::sync::{first_cause, panic_to_error};
use crate::time::Tick;
use crate::word::{Parcel, Word};

/// A parcel is sent once it is this large.
const PARCEL_BYTES: usize = 128 << 10;
/// However patient a run is, ticks that could close do so after this many chunks.
const PATIENT_CHUNKS: usize = 768;
/// Into how many parts a worker splits the closing of its shards.
const PARTS_PER_STEP: usize = 8;
/// On a live input, chunks that are waiting get this many times as long as closing a shard took, before the next.
const READING_PER_CLOSING: u32 = 3;
/// A worker this many promises ahead of another stops reading. This is how a slow sink slows the input.
const MAX_PROMISES_AHEAD: usize = 16;
/// The promise of a worker that has seen the end of the input.
const NO_MORE: Tick = Tick::MAX;

pub fn run(work: &Work<'_>, shards: &mut [Shard], combines: bool, sink: &mut Sink<'_>) -> Result<Outcome> {
    let (exchange, shard_count) = (&Exchange::new(work.threads, shards.len()), shards.len());
    let mut owned: Vec<Vec<&mut Shard>> = (0..work.threads).map(|_| Vec::new()).collect();
    shards.iter_mut().enumerate().for_each(|(index, shard)| owned[index % work.threads].push(shard));
    let stop_all = |_: &Error| exchange.stop(work.sequencer);

    std::thread::scope(|scope| {
        let (mut reports, mut workers) = (Vec::new(), Vec::new());
        for (index, shards) in owned.into_iter().enumerate() {
            let (sender, receiver) = bounded(2);
            let serve = move || {
                let start = || Worker::new(index, work, exchange, shards, shard_count, combines, sender).run();
                panic_to_error(start).inspect_err(stop_all)
            };
            let thread = std::thread::Builder::new().name(format!("worker {index}"));
            workers.push(thread.spawn_scoped(scope, serve).context("starting a worker").inspect_err(stop_all)?);
            reports.push(receiver);
        }
        let collected = panic_to_error(|| collect(reports, sink)).inspect_err(stop_all).map(|()| Outcome::default());
        let outcomes = workers.into_iter().map(|worker| worker.join().unwrap_or(Err(Error::Stopped)));
        Ok(first_cause(outcomes.chain([collected]))?.into_iter().fold(Outcome::default(), Outcome::join))
    })
}

/// The half of a worker that receives.
struct Owner<'a> {
    work: &'a Work<'a>,
    exchange: &'a Exchange,
    shards: Vec<&'a mut Shard>,
    /// The latest promise of each worker, this one too.
    promises: Vec<Tick>,
}

impl Owner<'_> {
    fn receive(&mut self, message: Message) {
        match message {
            Message::Promise { from, first_open } => self.promises[from] = first_open,
            Message::Parcel { shard, parcel } => {
                self.shards[shard / self.work.threads].add(&parcel, self.work.meter);
                self.exchange.recycle(parcel);
            }
        }
    }

    fn least_promise(&self) -> Tick {
        self.promises.iter().copied().min().unwrap_or(NO_MORE)
    }
}

/// The closing of some ticks, done a few shards at a time between chunks so that no chunk waits for all of it.
struct Step {
    report: Report,
    next_shard: usize,
}

struct Worker<'a> {
    index: usize,
    owner: Owner<'a>,
    intake: Intake<'a>,
    combiner: Option<Combiner>,
    outbox: Outbox,
    /// This worker's promises that some other has not yet matched.
    unmatched: VecDeque<Tick>,
    step: Option<Step>,
    /// Until then, closing gives way to any chunk that is ready.
    reads_until: Option<Instant>,
    /// More ticks could close than the latest step took on, so reading must wait.
    is_behind: bool,
    reported: Tick,
    chunks_to_promise: usize,
    reports: Sender<Report>,
}

impl<'a> Worker<'a> {
    fn new(
        index: usize,
        work: &'a Work<'a>,
        exchange: &'a Exchange,
        shards: Vec<&'a mut Shard>,
        shard_count: usize,
        combines: bool,
        reports: Sender<Report>,
    ) -> Self {
        Self {
            index,
            owner: Owner { work, exchange, shards, promises: vec![0; work.threads] },
            intake: Intake::new(work),
            combiner: combines.then(Combiner::new),
            outbox: Outbox::new(shard_count),
            unmatched: VecDeque::new(),
            step: None,
            reads_until: None,
            is_behind: false,
            reported: 0,
            chunks_to_promise: 0,
            reports,
        }
    }

    fn run(mut self) -> Result<Outcome> {
        let Owner { work, exchange, .. } = self.owner;
        loop {
            exchange.check()?;
            let inbox = exchange.inbox(self.index);
            inbox.try_iter().take(inbox.len()).for_each(|message| self.owner.receive(message));
            self.intake.stopwatch.lap(Phase::Count);
            if self.chunks_to_promise == 0 || work.sequencer.first_open() - self.promised() > work.patience {
                self.promise(work.sequencer.first_open())?;
            }
            if self.reads_until.is_none_or(|until| until <= self.intake.stopwatch.last_lap()) && self.close_some()? {
                break;
            }

            let may_read = self.may_read();
            let mut deadline = None;
            if may_read {
                match self.read_chunk()? {
                    Poll::Ready => {
                        self.chunks_to_promise = self.chunks_to_promise.saturating_sub(1);
                        continue;
                    }
                    Poll::End => self.promise(NO_MORE)?,
                    Poll::Pending(due) => deadline = work.deadline(due, self.index == 0),
                }
            }
            (self.chunks_to_promise, self.reads_until) = (0, None);
            self.sleep_if_idle(may_read && self.promised() != NO_MORE, deadline);
        }
        let parcels: usize = self.outbox.parcels.iter().map(Parcel::allocated_bytes).sum();
        let buffer_bytes = parcels + self.combiner.as_ref().map_or(0, Combiner::bytes) + exchange.free_spare_parcels();
        Ok(Outcome { profile: self.intake.finish(), buffer_bytes: buffer_bytes as u64, ..Outcome::default() })
    }

    fn promised(&self) -> Tick {
        self.owner.promises[self.index]
    }

    fn may_read(&mut self) -> bool {
        let least = self.owner.least_promise();
        self.unmatched.retain(|&promise| promise > least);
        self.promised() != NO_MORE && self.unmatched.len() < MAX_PROMISES_AHEAD && !self.is_behind
    }

    fn sleep_if_idle(&mut self, wants_chunk: bool, deadline: Option<Instant>) {
        let Owner { work, exchange, .. } = self.owner;
        let owes_promise = work.sequencer.first_open() > self.promised();
        if self.step.is_none() && self.owner.least_promise() <= self.reported && !owes_promise {
            exchange.wait(self.index, wants_chunk.then_some(work.feed), deadline);
            self.intake.stopwatch.lap(Phase::Wait);
        }
    }

    fn read_chunk(&mut self) -> Result<Poll> {
        let Self { combiner, outbox, .. } = self;
        let poll = self.intake.next_chunk(|tick, words| match combiner {
            Some(combiner) => {
                if tick != outbox.tick() {
                    combiner.flush(outbox);
                    outbox.switch_to(tick);
                }
                combiner.add(words, outbox);
            }
            None => {
                outbox.switch_to(tick);
                outbox.push_packed(&words.short, 1);
                words.long.iter().for_each(|(word, count)| outbox.push(Word::Long(word), count));
            }
        })?;
        self.ship(PARCEL_BYTES)?;
        Ok(poll)
    }

    /// Delivers each parcel that holds at least `min_bytes`.
    fn ship(&mut self, min_bytes: usize) -> Result<()> {
        let Owner { work, exchange, .. } = self.owner;
        for shard in 0..self.outbox.parcels.len() {
            let (tick, parcel) = (self.outbox.tick(), &mut self.outbox.parcels[shard]);
            if parcel.used_bytes() < min_bytes {
                continue;
            }
            parcel.seal(tick);
            if shard % work.threads == self.index {
                self.owner.shards[shard / work.threads].add(parcel, work.meter);
                parcel.clear();
                self.intake.stopwatch.lap(Phase::Count);
            } else {
                let parcel = std::mem::replace(parcel, exchange.empty_parcel());
                self.send(exchange.to(shard % work.threads), Message::Parcel { shard, parcel })?;
            }
        }
        Ok(())
    }

    fn send<T>(&mut self, to: &Sender<T>, item: T) -> Result<()> {
        let Self { owner, intake, .. } = self;
        owner.exchange.send(self.index, to, item, |message| {
            intake.stopwatch.lap(Phase::Wait);
            owner.receive(message);
            intake.stopwatch.lap(Phase::Count);
        })?;
        intake.stopwatch.lap(Phase::Exchange);
        Ok(())
    }

    /// This worker holds no chunk, so all that it has for earlier ticks is in its combiner and outbox.
    fn promise(&mut self, first_open: Tick) -> Result<()> {
        if first_open <= self.promised() {
            return Ok(());
        }
        if let Some(combiner) = self.combiner.as_mut().filter(|_| self.outbox.tick() < first_open) {
            combiner.flush(&mut self.outbox);
            self.intake.stopwatch.lap(Phase::Combine);
        }
        self.ship(1)?;
        let (from, exchange) = (self.index, self.owner.exchange);
        for other in (0..self.owner.work.threads).filter(|&other| other != from) {
            self.send(exchange.to(other), Message::Promise { from, first_open })?;
        }
        self.owner.promises[from] = first_open;
        self.unmatched.push_back(first_open);
        self.chunks_to_promise = PATIENT_CHUNKS;
        Ok(())
    }

    fn next_step(&mut self) -> Option<Step> {
        let least = Some(self.owner.least_promise()).filter(|&least| least > self.reported)?;
        let closable = if least == NO_MORE { self.owner.work.end() } else { least };
        let first_open = self.owner.shards.iter().map(|shard| shard.step_limit()).fold(closable, Tick::min);
        self.is_behind = first_open < closable;
        let report = Report { rows: Vec::new(), first_open, is_last: least == NO_MORE && !self.is_behind };
        Some(Step { report, next_shard: 0 })
    }

    /// Closes a few more shards, if any are due. Returns whether the last tick of all has been reported.
    fn close_some(&mut self) -> Result<bool> {
        let Some(mut step) = self.step.take().or_else(|| self.next_step()) else { return Ok(false) };
        let (&Work { is_live, sequencer, meter, .. }, started) = (self.owner.work, self.intake.stopwatch.last_lap());
        let part = if is_live { 1 } else { self.owner.shards.len().div_ceil(PARTS_PER_STEP) };
        for shard in self.owner.shards.iter_mut().skip(step.next_shard).take(part) {
            shard.close_before(step.report.first_open, sequencer.first_tick(), &mut step.report.rows, meter);
        }
        step.next_shard += part;
        if step.next_shard < self.owner.shards.len() {
            self.intake.stopwatch.lap(Phase::Count);
            let now = self.intake.stopwatch.last_lap();
            self.reads_until = is_live.then(|| now + (now - started) * READING_PER_CLOSING);
            self.step = Some(step);
            return Ok(false);
        }
        step.report.rows.sort_unstable_by(Alert::order);
        self.intake.stopwatch.lap(Phase::Count);
        let is_last = step.report.is_last;
        self.reported = step.report.first_open;
        self.send(&self.reports.clone(), step.report)?;
        Ok(is_last)
    }
}
