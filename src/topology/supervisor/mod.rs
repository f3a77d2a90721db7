//! The supervisor: it deals out epochs, commits checkpoints, and starts the graph again after a fault.

mod cluster;
mod controls;
mod ledger;
mod link;
mod sources;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use nix::sys::signal::Signal;

use super::graph::{Graph, Operator, ReplicaId, Semantics, Spec};
use super::wire::{Epoch, Harvest, Order, Report, Tally};
use super::{Command, Script};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::notice::Notify;
use cluster::Cluster;
use controls::Controls;
use ledger::Ledger;
use sources::{Offset, Sources};

pub use cluster::Remote;
pub use ledger::Sink;

/// Timely has no back-pressure, so this is what bounds the memory in flight.
const EPOCHS_IN_FLIGHT: usize = 4;
/// How much may wait at held replicas, for a replay, or for a commit.
const MAX_BUFFERED: u64 = 128 << 20;
/// With nothing to deal out, an epoch starts this often.
const IDLE_EPOCH: Duration = Duration::from_millis(10);
/// However large the state, checkpoints get no more than one part in this many of the time.
const RUN_PER_CHECKPOINT: u32 = 9;
const MAX_PROGRAM_FAILURES: u32 = 3;
/// A program's failures are forgotten after this long.
const FORGIVEN_AFTER: Duration = Duration::from_secs(60);
const MAX_FRUITLESS_RECOVERIES: u32 = 20;

pub struct Options {
    pub sink: Sink,
    pub state: Option<PathBuf>,
    pub checkpoint_every: Duration,
    /// A worker that is silent for this long is lost.
    pub timeout: Duration,
    pub block_bytes: u64,
    pub remote: Option<Remote>,
    pub script: Script,
    pub typed: Option<Receiver<String>>,
    /// Commands that are given once this share of the input has been dealt out.
    pub faults: Vec<(f64, Command)>,
}

#[derive(Default)]
pub struct Outcome {
    pub tallies: BTreeMap<ReplicaId, Tally>,
    pub lines: u64,
    pub recoveries: u64,
    /// Seconds from the start, and the lines written by then.
    pub progress: Vec<[f64; 2]>,
    /// For each fault that a command made, the seconds until lines were written again after the recovery.
    pub recovery_seconds: Vec<f64>,
    pub is_cut_short: bool,
}

struct InFlight {
    harvests: Vec<Option<Harvest>>,
    /// If it ends in a checkpoint, where the files stand after it.
    offsets: Option<Vec<Offset>>,
    /// All the input had been dealt out.
    is_spent: bool,
    is_drained: bool,
}

/// What starts afresh with each generation of the workers.
#[derive(Default)]
struct Generation {
    epochs: VecDeque<InFlight>,
    /// The input is spent and no tuple waits anywhere.
    is_drained: bool,
    /// The last checkpoint has been taken.
    is_ending: bool,
    unanswered_commits: usize,
    dealt_bytes: u64,
}

/// A user's program's recent failures.
struct Failures {
    count: u32,
    last: Instant,
    message: String,
    /// Its replicas' counts at the last, until it has taken a tuple again.
    taken: Option<u64>,
}

struct Supervisor<'a> {
    graph: &'a Graph,
    cluster: Cluster<'a>,
    controls: Controls<'a>,
    sources: Sources,
    ledger: Ledger,
    generation: Generation,
    notify: Notify,
    faults: Vec<(f64, Command)>,
    failures: BTreeMap<usize, Failures>,
    fruitless: u32,
    checkpoint_every: Duration,
    next_checkpoint: Instant,
    last_epoch: Instant,
    started: Instant,
    /// When a command made a fault, and in which generation.
    struck: Option<(Instant, u64)>,
    outcome: Outcome,
}

pub fn supervise(graph: &Graph, options: Options, notify: &Notify) -> Result<Outcome> {
    let (started, ledger) = (Instant::now(), Ledger::open(graph, options.sink, options.state.as_deref())?);
    if ledger.checkpoints() > 0 {
        notify(format!("resuming from checkpoint {}", ledger.checkpoints()));
    }
    let sources = Sources::open(graph, ledger.offsets(), options.block_bytes)?;
    let mut cluster = Cluster::start(graph, options.remote, options.timeout, notify.clone())?;
    cluster.form(None, &ledger.snapshots)?;
    let supervisor = Supervisor {
        graph,
        cluster,
        controls: Controls::new(graph, options.script, options.typed, notify.clone()),
        sources,
        ledger,
        generation: Generation::default(),
        notify: notify.clone(),
        faults: options.faults,
        failures: BTreeMap::new(),
        fruitless: 0,
        checkpoint_every: options.checkpoint_every,
        next_checkpoint: started + options.checkpoint_every,
        last_epoch: started,
        started,
        struck: None,
        outcome: Outcome::default(),
    };
    supervisor.run()
}

impl Supervisor<'_> {
    fn run(mut self) -> Result<Outcome> {
        while !(self.generation.is_ending
            && self.generation.epochs.is_empty()
            && self.generation.unanswered_commits == 0)
        {
            self.obey();
            while self.may_deal() && self.deal()? {}
            match self.cluster.news.1.recv_timeout(IDLE_EPOCH) {
                Ok((generation, process, report)) if generation == self.cluster.generation => {
                    self.hear(process, report)?
                }
                _ => {}
            }
            if let Some(process) = self.cluster.silent() {
                self.recover(Some(process))?;
            }
        }
        if let Some(failures) = self.failures.values().find(|failures| failures.taken.is_some()) {
            return Err(Error::invalid(&failures.message));
        }
        if self.controls.wants_status_at_end() {
            self.show_status();
        }
        for (&id, tally) in self.outcome.tallies.iter().filter(|(_, tally)| tally.skipped > 0) {
            (self.notify)(format!(
                "{} passed over {} tuples that lacked a field it needs, or a time it could use",
                self.graph.name(id),
                tally.skipped
            ));
        }
        Ok(Outcome { lines: self.ledger.lines_written, ..self.outcome })
    }

    fn obey(&mut self) {
        let share = self.sources.share_dealt();
        let mut due = self
            .faults
            .extract_if(.., |(at, _)| *at <= share && self.struck.is_none())
            .next()
            .map(|(_, command)| command);
        while let Some(command) = due.take().or_else(|| self.controls.next()) {
            match command {
                Command::Crash(id) | Command::Stop(id) => {
                    self.struck.get_or_insert((Instant::now(), self.cluster.generation));
                    self.cluster.signal(
                        self.cluster.host_of(id),
                        if matches!(command, Command::Crash(_)) { Signal::SIGKILL } else { Signal::SIGSTOP },
                    );
                }
                _ => self.show_status(),
            }
        }
    }

    fn show_status(&self) {
        for id in self.graph.replicas() {
            let Tally { taken, given, waiting_bytes, .. } = self.outcome.tallies.get(&id).copied().unwrap_or_default();
            let (name, state, host) = (self.graph.name(id), self.controls.state(id), self.cluster.describe(id));
            (self.notify)(format!(
                "status: {name} is {state} in {host}; {taken} tuples taken, {given} given, {waiting_bytes} bytes waiting"
            ));
        }
    }

    /// Nothing follows a checkpoint's epoch until it is in, so that every step of an operator is cut at the same place.
    fn may_deal(&self) -> bool {
        let Generation { epochs, is_ending, .. } = &self.generation;
        // HOTWORDS judges which tuples are late by the epoch before, which must then be over.
        let judges_tuples =
            |operator: &Operator| matches!(&operator.spec, Spec::HotWords(keys) if !keys.contains_key("files"));
        let most = if self.graph.operators.iter().any(judges_tuples) { 1 } else { EPOCHS_IN_FLIGHT };
        !is_ending && epochs.len() < most && epochs.back().is_none_or(|epoch| epoch.offsets.is_none())
    }

    /// Starts an epoch, unless it is too soon for an empty one.
    fn deal(&mut self) -> Result<bool> {
        let waiting: u64 = self.outcome.tallies.values().map(|tally| tally.waiting_bytes).sum();
        let blocks = self.sources.deal(|operator| self.controls.is_started(operator) && waiting < MAX_BUFFERED)?;
        let reads_itself =
            self.outcome.tallies.iter().any(|(&id, tally)| tally.has_more && self.controls.state(id) == "running");
        let Generation { epochs, is_drained, is_ending, dealt_bytes, .. } = &mut self.generation;
        if blocks.is_empty()
            && !reads_itself
            && !*is_drained
            && (!epochs.is_empty() || self.last_epoch.elapsed() < IDLE_EPOCH)
        {
            return Ok(false);
        }
        if !blocks.is_empty() {
            self.ledger.note_dealt(&self.sources.offsets())?;
        }
        *dealt_bytes += blocks.iter().map(|(_, block)| block.bytes.len() as u64).sum::<u64>();
        self.outcome.is_cut_short = interrupt::is_requested();
        *is_ending = *is_drained || self.outcome.is_cut_short;
        let is_due = *is_ending
            || Instant::now() >= self.next_checkpoint
            || *dealt_bytes + self.ledger.held_bytes() as u64 > MAX_BUFFERED;
        let epoch = Epoch {
            blocks: Vec::new(),
            allowances: self.controls.allowances(),
            checkpoint: is_due.then(|| self.ledger.checkpoints() + 1),
            is_drained: *is_drained,
        };
        let mut each = vec![epoch; self.cluster.len()];
        for (operator, block) in blocks {
            // The replicas take turns at cutting lines into tuples.
            let replica = block.first_line as usize % self.graph.operators[operator].replicas;
            each[self.cluster.host_of((operator, replica))].blocks.push(block);
        }
        let harvests = each.iter().map(|_| None).collect();
        epochs.push_back(InFlight {
            harvests,
            offsets: is_due.then(|| self.sources.offsets()),
            is_spent: self.sources.are_spent(),
            is_drained: *is_drained,
        });
        each.into_iter().enumerate().for_each(|(process, epoch)| self.cluster.send(process, Order::Run(epoch)));
        self.last_epoch = Instant::now();
        Ok(true)
    }

    fn hear(&mut self, process: usize, report: Option<Report>) -> Result<()> {
        match report {
            Some(Report::Beat) => {}
            Some(Report::Committed) => self.generation.unanswered_commits -= 1,
            Some(Report::Done(harvest)) => {
                let mut places = self.generation.epochs.iter_mut().map(|epoch| &mut epoch.harvests[process]);
                *places.find(|place| place.is_none()).ok_or(Error::Stopped)? = Some(harvest);
                while let Some(epoch) =
                    self.generation.epochs.pop_front_if(|epoch| epoch.harvests.iter().all(Option::is_some))
                {
                    self.complete(epoch)?;
                }
            }
            Some(Report::Fatal(message)) => return Err(Error::invalid(message)),
            Some(Report::ProgramFailed(operator, message)) => {
                self.note_failure(operator, message).and_then(|()| self.recover(None))?
            }
            Some(Report::Unreachable(peer)) => self.recover(Some(peer))?,
            None => self.recover(None)?,
        }
        Ok(())
    }

    fn taken_by(&self, operator: usize) -> u64 {
        self.outcome.tallies.range((operator, 0)..(operator + 1, 0)).map(|(_, tally)| tally.taken).sum()
    }

    fn note_failure(&mut self, operator: usize, message: String) -> Result<()> {
        let before = self
            .failures
            .get(&operator)
            .filter(|failures| failures.last.elapsed() < FORGIVEN_AFTER || failures.taken.is_some());
        let count = before.map_or(0, |failures| failures.count) + 1;
        if count == MAX_PROGRAM_FAILURES {
            return Err(Error::invalid(format!("{message} ({count} times)")));
        }
        (self.notify)(message.clone());
        // Only where tuples are not replayed can the input end while a program is failing.
        let taken = (self.graph.semantics == Semantics::AtMostOnce).then(|| self.taken_by(operator));
        self.failures.insert(operator, Failures { count, last: Instant::now(), message, taken });
        Ok(())
    }

    fn complete(&mut self, InFlight { harvests, offsets, is_spent, is_drained }: InFlight) -> Result<()> {
        let (mut snapshots, mut cost, lines_before) = (Vec::new(), Duration::ZERO, self.ledger.lines_written);
        for harvest in harvests.into_iter().flatten() {
            harvest.log.into_iter().for_each(|line| (self.notify)(line));
            self.ledger.add(&harvest.lines)?;
            self.outcome.tallies.extend(harvest.tallies);
            snapshots.extend(harvest.snapshots);
            cost = cost.max(harvest.snapshot_time);
        }
        let taken: Vec<_> = self.failures.keys().map(|&operator| self.taken_by(operator)).collect();
        self.failures
            .values_mut()
            .zip(taken)
            .for_each(|(failures, now)| failures.taken = failures.taken.filter(|&then| now <= then));
        self.generation.is_drained =
            is_spent && self.outcome.tallies.values().all(|tally| tally.waiting_bytes == 0 && !tally.has_more);
        // The rows that only the end of the input brings may themselves have to wait at a held replica.
        self.generation.is_ending &= !is_drained || self.generation.is_drained || self.outcome.is_cut_short;
        if let Some(offsets) = offsets {
            let started = Instant::now();
            self.sources.commit(&offsets);
            self.ledger.commit(snapshots, offsets)?;
            (0..self.cluster.len())
                .for_each(|process| self.cluster.send(process, Order::Commit(self.ledger.checkpoints())));
            self.generation.unanswered_commits += self.cluster.len();
            (self.generation.dealt_bytes, self.fruitless) = (0, 0);
            self.next_checkpoint =
                Instant::now() + self.checkpoint_every.max(RUN_PER_CHECKPOINT * (cost + started.elapsed()));
        }
        if self.ledger.lines_written > lines_before {
            let now = self.started.elapsed().as_secs_f64();
            self.outcome.progress.extend(
                [[now, lines_before as f64], [now, self.ledger.lines_written as f64]]
                    .into_iter()
                    .filter(|_| now < 3600.0),
            );
            let recovered = self.struck.take_if(|(_, generation)| *generation < self.cluster.generation);
            self.outcome.recovery_seconds.extend(recovered.map(|(at, _)| at.elapsed().as_secs_f64()));
        }
        Ok(())
    }

    fn recover(&mut self, blamed: Option<usize>) -> Result<()> {
        (self.fruitless, self.outcome.recoveries) = (self.fruitless + 1, self.outcome.recoveries + 1);
        if self.fruitless > MAX_FRUITLESS_RECOVERIES {
            return Err(Error::invalid(format!(
                "the graph failed {MAX_FRUITLESS_RECOVERIES} times without reaching a checkpoint: are its processes short of memory, or --timeout too short?"
            )));
        }
        self.ledger.forget_held();
        match self.graph.semantics {
            Semantics::AtMostOnce => self.sources.commit(&self.sources.offsets()),
            _ => self.sources.rewind(),
        }
        self.outcome.tallies.values_mut().for_each(|tally| (tally.waiting_bytes, tally.has_more) = (0, false));
        self.generation = Generation::default();
        self.cluster.form(blamed, &self.ledger.snapshots)?;
        // Soon, so that output resumes, and so that faults that come often still leave progress.
        self.next_checkpoint = Instant::now() + self.checkpoint_every.min(5 * IDLE_EPOCH);
        Ok(())
    }
}
