//! The replicas that one process hosts, and what they do in each stage of an epoch.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use serde_bytes::{ByteBuf, Bytes};

use super::router::{Emitter, Packet, Router};
use crate::engine::MakeParts;
use crate::error::Error;
use crate::state::{Decoder, Encoder};
use crate::topology::graph::{Graph, ReplicaId, Semantics, Spec};
use crate::topology::operators::{Logic, Mail, Outlet, Trouble, logic};
use crate::topology::tuple::{Tuple, derived_id, read_line};
use crate::topology::wire::{Assignment, Block, Epoch, Harvest, Tally};

/// How many tuples an operator is given at once.
const RUN: u64 = 1024;

struct Replica {
    id: ReplicaId,
    logic: Box<dyn Logic>,
    /// Batches that have come and have not been taken, because it is frozen, slowed or not started.
    waiting: VecDeque<Vec<u8>>,
    tally: Tally,
}

impl Replica {
    fn restore(&mut self, snapshot: Option<&[u8]>, semantics: Semantics) -> Result<(), Trouble> {
        let Some(mut from) = snapshot.map(Decoder) else { return self.logic.restore(None) };
        (self.tally.taken, self.tally.given, self.tally.skipped) = from.take()?;
        from.each(|from| from.take().map(|batch: &[u8]| self.waiting.push_back(batch.to_vec())))?;
        if semantics == Semantics::AtMostOnce {
            // They may have been taken since.
            self.waiting.clear();
        }
        self.logic.restore(Some(&mut from))
    }

    fn save(&mut self, checkpoint: u64) -> Result<ByteBuf, Trouble> {
        let mut to = Encoder::default();
        to.put(&(self.tally.taken, self.tally.given, self.tally.skipped, self.waiting.len() as u64));
        self.waiting.iter().for_each(|batch| to.put(Bytes::new(batch)));
        self.logic.save(checkpoint, &mut to).map(|()| to.0.into())
    }
}

/// Gives `logic` up to `allowance` tuples, and returns how many.
fn take_waiting(
    waiting: &mut VecDeque<Vec<u8>>,
    allowance: u64,
    logic: &mut dyn Logic,
    outlet: &mut dyn Outlet,
) -> Result<u64, Trouble> {
    let mut taken = 0;
    while let Some(batch) = waiting.pop_front_if(|_| taken < allowance) {
        let mut rest = &batch[..];
        while taken < allowance && !rest.is_empty() {
            let run: Vec<_> =
                std::iter::from_fn(|| Tuple::take_from(&mut rest)).take(RUN.min(allowance - taken) as usize).collect();
            crate::state::ensure(!run.is_empty())?;
            taken += run.len() as u64;
            logic.take(&run, outlet)?;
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
    /// An operator, and one of its steps.
    stages: Vec<(usize, usize)>,
    replicas: Vec<Replica>,
    epochs: BTreeMap<u64, (Epoch, Harvest)>,
}

impl Host {
    pub fn new(
        Assignment { graph, process, hosts, snapshots, .. }: Assignment,
        parts: MakeParts,
    ) -> Result<Self, Trouble> {
        let graph: Graph = serde_json::from_str(&graph).map_err(Error::invalid)?;
        let replica = |id: ReplicaId| {
            let mut replica =
                Replica { id, logic: logic(&graph, id, parts)?, waiting: VecDeque::new(), tally: Tally::default() };
            replica
                .restore(snapshots.iter().find(|(of, _)| *of == id).map(|(_, bytes)| &bytes[..]), graph.semantics)
                .map(|()| replica)
        };
        let replicas =
            graph.replicas().filter(|id| hosts[id.0][id.1] == process).map(replica).collect::<Result<_, Trouble>>()?;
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
    pub fn begin(&mut self, number: u64, mut epoch: Epoch) -> Result<Vec<Packet>, Trouble> {
        let (mut packets, mut fields) = (Vec::new(), Vec::new());
        for Block { source, first_line, bytes } in std::mem::take(&mut epoch.blocks) {
            let (operator, path) = self.graph.sources().nth(source).ok_or(Error::Stopped)?;
            let (mut router, mut start) = (Router::new(&self.graph, [operator]), 0);
            let at = |line, fault| Error::at_line(path.display(), line, fault);
            for (line, end) in (first_line..).zip(memchr::memchr_iter(b'\n', &bytes)) {
                if read_line(&bytes[start..end], &mut fields).map_err(|fault| at(line, fault))? {
                    router.route(Tuple { id: derived_id(source as u64, line), bytes: &fields });
                }
                start = end + 1;
            }
            packets.extend(router.into_batches().map(|(to, batch)| self.packet((usize::MAX, source), to, 0, batch)));
        }
        self.epochs.insert(number, (epoch, Harvest::default()));
        Ok(packets)
    }

    /// Returns the packets for later stages: the new ones, and those that only pass through.
    pub fn run(&mut self, stage: usize, number: u64, mut packets: Vec<Packet>) -> Result<Vec<Packet>, Trouble> {
        let ((operator, step), mut sent) = (self.stages[stage], Vec::new());
        let is_last_step = self.stages.get(stage + 1).is_none_or(|next| next.0 != operator);
        let (epoch, harvest) = self.epochs.get_mut(&number).ok_or(Error::Stopped)?;
        packets.sort_by_key(|packet| packet.sender);
        for replica in self.replicas.iter_mut().filter(|replica| replica.id.0 == operator) {
            let Replica { id, logic, waiting, tally } = replica;
            let mail: Mail = packets
                .extract_if(.., |packet| (packet.stage, packet.replica) == (stage, id.1))
                .map(|packet| packet.bytes.into_vec())
                .collect();
            let (router, logs_as) = (
                Router::new(&self.graph, self.graph.consumers(operator)),
                self.graph.logs_tuples.then(|| self.graph.name(*id)),
            );
            let mut emitter = Emitter { operator, router, logs_as, harvest, tally };
            match (step, logic.as_hot_words()) {
                (1, Some(words)) => sent.push((*id, (operator, 0), 2, words.count(&mail, epoch.is_drained)?)),
                (2, Some(words)) => words.gather(&mail, &mut emitter)?,
                _ => {
                    waiting.extend(mail);
                    emitter.tally.taken +=
                        take_waiting(waiting, epoch.allowances[operator][id.1], logic.as_mut(), &mut emitter)?;
                }
            }
            if let Some(words) = logic.as_hot_words().filter(|_| step == 0) {
                let mail = words.scatter(epoch, !epoch.allowances[operator].contains(&0))?;
                sent.extend(mail.into_iter().enumerate().map(|(to, bytes)| (*id, (operator, to), 1, bytes)));
            }
            sent.extend(emitter.router.into_batches().map(|(to, batch)| (*id, to, 0, batch)));
            if is_last_step {
                logic.as_hot_words().into_iter().for_each(|words| words.report(tally));
                harvest.tallies.push((
                    *id,
                    Tally { waiting_bytes: waiting.iter().map(|batch| batch.len() as u64).sum(), ..*tally },
                ));
                let started = Instant::now();
                harvest.snapshots.extend(
                    epoch.checkpoint.map(|number| replica.save(number).map(|bytes| (replica.id, bytes))).transpose()?,
                );
                harvest.snapshot_time += started.elapsed();
            }
        }
        packets.extend(sent.into_iter().map(|(sender, to, step, bytes)| self.packet(sender, to, step, bytes)));
        Ok(packets)
    }

    pub fn finish(&mut self, number: u64) -> Harvest {
        self.epochs.remove(&number).unwrap_or_default().1
    }

    pub fn commit(&mut self, checkpoint: u64) -> Result<(), Trouble> {
        self.replicas.iter_mut().try_for_each(|replica| replica.logic.commit(checkpoint))
    }
}
