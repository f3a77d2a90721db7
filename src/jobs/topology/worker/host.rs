//! The replicas that one process hosts, and what they do in each stage of an epoch.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use serde_bytes::{ByteBuf, Bytes};

use super::router::{Emitter, Packet, Router};
use crate::jobs::topology::graph::{Graph, ReplicaId, Semantics, Spec};
use crate::jobs::topology::operators::{Collector, Failure, HotWords, Logic, instantiate};
use crate::jobs::topology::tuple::{Tuple, derived_id, read_line};
use crate::jobs::topology::wire::{Assignment, Block, Counters, Epoch, EpochResult};
use crate::support::error::Error;
use crate::support::snapshot::{Decoder, Encoder};

/// How many tuples an operator is given at once.
const TUPLES_PER_CALL: u64 = 1024;

struct Replica {
    id: ReplicaId,
    logic: Box<dyn Logic>,
    /// Batches that have arrived but are not yet processed, because the replica is frozen, slowed or not started.
    waiting: VecDeque<Vec<u8>>,
    counters: Counters,
}

impl Replica {
    fn restore(&mut self, snapshot: Option<&[u8]>, semantics: Semantics) -> Result<(), Failure> {
        let Some(mut from) = snapshot.map(Decoder) else { return self.logic.restore(None) };
        (self.counters.taken, self.counters.given, self.counters.skipped) = from.take()?;
        from.each(|from| from.take().map(|batch: &[u8]| self.waiting.push_back(batch.to_vec())))?;
        if semantics == Semantics::AtMostOnce {
            // These tuples may have been processed since the snapshot, and must not be processed twice.
            self.waiting.clear();
        }
        self.logic.restore(Some(&mut from))
    }

    fn save(&mut self, checkpoint: u64) -> Result<ByteBuf, Failure> {
        let mut to = Encoder::default();
        to.put(&(self.counters.taken, self.counters.given, self.counters.skipped, self.waiting.len() as u64));
        self.waiting.iter().for_each(|batch| to.put(Bytes::new(batch)));
        self.logic.save(checkpoint, &mut to).map(|()| to.0.into())
    }
}

/// Passes up to `quota` waiting tuples to `logic`, and returns how many it passed.
fn process_waiting(
    waiting: &mut VecDeque<Vec<u8>>,
    quota: u64,
    logic: &mut dyn Logic,
    collector: &mut dyn Collector,
) -> Result<u64, Failure> {
    let mut taken = 0;
    while let Some(batch) = waiting.pop_front_if(|_| taken < quota) {
        let mut rest = &batch[..];
        while taken < quota && !rest.is_empty() {
            let run: Vec<_> = std::iter::from_fn(|| Tuple::take_from(&mut rest))
                .take(TUPLES_PER_CALL.min(quota - taken) as usize)
                .collect();
            crate::support::snapshot::ensure(!run.is_empty())?;
            taken += run.len() as u64;
            logic.process(&run, collector)?;
        }
        if !rest.is_empty() {
            waiting.push_front(rest.to_vec());
        }
    }
    Ok(taken)
}

pub struct Host {
    graph: Graph,
    hosts: Vec<Vec<usize>>,
    /// For each stage of the dataflow, its operator and the step of that operator.
    stages: Vec<(usize, usize)>,
    replicas: Vec<Replica>,
    epochs: BTreeMap<u64, (Epoch, EpochResult)>,
}

impl Host {
    pub fn new(assignment: Assignment) -> Result<Self, Failure> {
        let Assignment { graph, process, hosts, snapshots, .. } = assignment;
        let graph: Graph = serde_json::from_str(&graph).map_err(Error::invalid)?;
        let mut replicas = Vec::new();
        for id in graph.replicas().filter(|id| hosts[id.0][id.1] == process) {
            let logic = instantiate(&graph, id)?;
            let mut replica = Replica { id, logic, waiting: VecDeque::new(), counters: Counters::default() };
            replica
                .restore(snapshots.iter().find(|(of, _)| *of == id).map(|(_, bytes)| &bytes[..]), graph.semantics)?;
            replicas.push(replica);
        }
        let steps =
            |operator: usize| if matches!(graph.operators[operator].spec, Spec::HotWords(_)) { 0..3 } else { 0..1 };
        let stages =
            (0..graph.operators.len()).flat_map(|operator| steps(operator).map(move |step| (operator, step))).collect();
        Ok(Self { graph, hosts, stages, replicas, epochs: BTreeMap::new() })
    }

    pub fn stages(&self) -> usize {
        self.stages.len()
    }

    fn packet(&self, sender: ReplicaId, (operator, replica): ReplicaId, step: usize, bytes: Vec<u8>) -> Packet {
        let stage = self.stages.partition_point(|&stage| stage < (operator, step));
        Packet { process: self.hosts[operator][replica], stage, replica, sender, bytes: bytes.into() }
    }

    /// Turns the epoch's lines into packets.
    pub fn begin(&mut self, number: u64, mut epoch: Epoch) -> Result<Vec<Packet>, Failure> {
        let (mut packets, mut fields) = (Vec::new(), Vec::new());
        for Block { source, first_line, bytes } in std::mem::take(&mut epoch.blocks) {
            let (operator, path) = self.graph.sources().nth(source).ok_or(Error::Stopped)?;
            let (mut router, mut start) = (Router::new(&self.graph, [operator]), 0);
            let at = |line, error| Error::at_line(path.display(), line, error);
            for (line, end) in (first_line..).zip(memchr::memchr_iter(b'\n', &bytes)) {
                if read_line(&bytes[start..end], &mut fields).map_err(|error| at(line, error))? {
                    router.route(Tuple { id: derived_id(source as u64, line), bytes: &fields });
                }
                start = end + 1;
            }
            packets.extend(router.into_batches().map(|(to, batch)| self.packet((usize::MAX, source), to, 0, batch)));
        }
        self.epochs.insert(number, (epoch, EpochResult::default()));
        Ok(packets)
    }

    /// Runs one stage of an epoch. Returns the packets for later stages: the new ones, and those that only pass
    /// through.
    pub fn run(&mut self, stage: usize, number: u64, mut packets: Vec<Packet>) -> Result<Vec<Packet>, Failure> {
        let ((operator, step), mut sent) = (self.stages[stage], Vec::new());
        let is_last_step = self.stages.get(stage + 1).is_none_or(|next| next.0 != operator);
        let (epoch, result) = self.epochs.get_mut(&number).ok_or(Error::Stopped)?;
        packets.sort_by_key(|packet| packet.sender);
        for replica in self.replicas.iter_mut().filter(|replica| replica.id.0 == operator) {
            let Replica { id, logic, waiting, counters } = replica;
            let messages: Vec<_> = packets
                .extract_if(.., |packet| (packet.stage, packet.replica) == (stage, id.1))
                .map(|packet| packet.bytes.into_vec())
                .collect();
            let router = Router::new(&self.graph, self.graph.consumers(operator));
            let logs_as = self.graph.logs_tuples.then(|| self.graph.name(*id));
            let mut emitter = Emitter { operator, router, logs_as, result, counters };
            match (step, HotWords::downcast(logic.as_mut())) {
                (1, Some(words)) => sent.push((*id, (operator, 0), 2, words.count(&messages, epoch.is_drained)?)),
                (2, Some(words)) => words.gather(&messages, &mut emitter)?,
                _ => {
                    waiting.extend(messages);
                    emitter.counters.taken +=
                        process_waiting(waiting, epoch.quotas[operator][id.1], logic.as_mut(), &mut emitter)?;
                }
            }
            if let Some(words) = HotWords::downcast(logic.as_mut()).filter(|_| step == 0) {
                let messages = words.scatter(epoch, !epoch.quotas[operator].contains(&0))?;
                sent.extend(messages.into_iter().enumerate().map(|(to, bytes)| (*id, (operator, to), 1, bytes)));
            }
            sent.extend(emitter.router.into_batches().map(|(to, batch)| (*id, to, 0, batch)));
            if is_last_step {
                if let Some(words) = HotWords::downcast(logic.as_mut()) {
                    words.report(counters);
                }
                let waiting_bytes = waiting.iter().map(|batch| batch.len() as u64).sum();
                result.counters.push((*id, Counters { waiting_bytes, ..*counters }));
                let started = Instant::now();
                if let Some(checkpoint) = epoch.checkpoint {
                    result.snapshots.push((replica.id, replica.save(checkpoint)?));
                }
                result.snapshot_time += started.elapsed();
            }
        }
        packets.extend(sent.into_iter().map(|(sender, to, step, bytes)| self.packet(sender, to, step, bytes)));
        Ok(packets)
    }

    pub fn finish(&mut self, number: u64) -> EpochResult {
        self.epochs.remove(&number).unwrap_or_default().1
    }

    pub fn commit(&mut self, checkpoint: u64) -> Result<(), Failure> {
        self.replicas.iter_mut().try_for_each(|replica| replica.logic.commit(checkpoint))
    }
}
