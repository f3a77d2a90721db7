//! Spreads tuples over the replicas of the operators that read them.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::topology::graph::{Graph, ReplicaId, Routing};
use crate::topology::operators::Outlet;
use crate::topology::tuple::{Tuple, derived_id};
use crate::topology::wire::{Harvest, Tally};
use crate::word::Word;

#[derive(Clone, Serialize, Deserialize)]
pub struct Packet {
    pub process: usize,
    pub stage: usize,
    pub replica: usize,
    /// Packets are taken in the order of their senders, so that a replay does the same.
    pub sender: ReplicaId,
    pub bytes: ByteBuf,
}

pub struct Router {
    /// For each consumer, its routing and a batch for each of its replicas.
    targets: Vec<(usize, Routing, Vec<Vec<u8>>)>,
}

impl Router {
    pub fn new(graph: &Graph, consumers: impl IntoIterator<Item = usize>) -> Self {
        let target =
            |index: usize| (index, graph.operators[index].routing, vec![Vec::new(); graph.operators[index].replicas]);
        Self { targets: consumers.into_iter().map(target).collect() }
    }

    pub fn route(&mut self, tuple: Tuple<'_>) {
        for (operator, routing, batches) in &mut self.targets {
            let hash = match *routing {
                _ if batches.len() == 1 => 0,
                Routing::Primary => 0,
                Routing::Random => derived_id(tuple.id, *operator as u64),
                Routing::Hashing(field) => Word::Long(tuple.field(field).unwrap_or_default()).stable_hash(0),
            };
            let replica = ((u128::from(hash) * batches.len() as u128) >> 64) as usize;
            tuple.append_to(&mut batches[replica]);
        }
    }

    pub fn into_batches(self) -> impl Iterator<Item = (ReplicaId, Vec<u8>)> {
        let batches = self.targets.into_iter().flat_map(|(operator, _, batches)| {
            (0..).zip(batches).map(move |(replica, batch)| ((operator, replica), batch))
        });
        batches.filter(|(_, batch)| !batch.is_empty())
    }
}

/// Where one replica's tuples go in one epoch.
pub struct Emitter<'a> {
    pub operator: usize,
    pub router: Router,
    /// The replica's name, if each tuple is logged.
    pub logs_as: Option<String>,
    pub harvest: &'a mut Harvest,
    pub tally: &'a mut Tally,
}

impl Outlet for Emitter<'_> {
    fn give(&mut self, parent: u64, place: u64, bytes: &[u8]) {
        let tuple = Tuple { id: derived_id(derived_id(parent, self.operator as u64), place), bytes };
        self.tally.given += 1;
        if let Some(name) = &self.logs_as {
            self.harvest.log.push(format!(
                "tuple {name}, <{}>",
                tuple.fields().map(String::from_utf8_lossy).collect::<Vec<_>>().join(", ")
            ));
        }
        if self.router.targets.is_empty() { tuple.write_line(self.lines(0)) } else { self.router.route(tuple) }
    }

    fn skip(&mut self, tuples: u64) {
        self.tally.skipped += tuples;
    }

    fn lines(&mut self, file: usize) -> &mut Vec<u8> {
        &mut self.harvest.lines[file]
    }
}
