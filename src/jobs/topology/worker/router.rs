//! Spreads tuples over the replicas of the operators that read them.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::engine::word::Word;
use crate::jobs::topology::graph::{Graph, ReplicaId, Routing};
use crate::jobs::topology::operators::{Collector, OUTPUT};
use crate::jobs::topology::tuple::{Tuple, derived_id};
use crate::jobs::topology::wire::{Counters, EpochResult};

#[derive(Clone, Serialize, Deserialize)]
pub struct Packet {
    pub process: usize,
    pub stage: usize,
    pub replica: usize,
    /// Packets are processed in the order of their senders, so that a replay gives the same result.
    pub sender: ReplicaId,
    /// An empty batch says that the sender has yet to pass on some of the input so far.
    pub bytes: ByteBuf,
}

pub struct Router {
    /// For each consumer: its index, its routing, and a batch for each of its replicas.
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

    pub fn replicas(&self) -> impl Iterator<Item = ReplicaId> {
        self.targets.iter().flat_map(|(operator, _, batches)| (0..batches.len()).map(|replica| (*operator, replica)))
    }

    pub fn into_batches(self) -> impl Iterator<Item = (ReplicaId, Vec<u8>)> {
        let batches = self.targets.into_iter().flat_map(|(operator, _, batches)| {
            (0..).zip(batches).map(move |(replica, batch)| ((operator, replica), batch))
        });
        batches.filter(|(_, batch)| !batch.is_empty())
    }
}

/// Collects one replica's output in one epoch.
pub struct Emitter<'a> {
    pub operator: usize,
    pub router: Router,
    /// The replica's name, if each tuple is logged.
    pub logs_as: Option<String>,
    pub result: &'a mut EpochResult,
    pub counters: &'a mut Counters,
}

impl Collector for Emitter<'_> {
    fn emit(&mut self, parent: u64, index: u64, bytes: &[u8]) {
        let tuple = Tuple { id: derived_id(derived_id(parent, self.operator as u64), index), bytes };
        self.counters.given += 1;
        if let Some(name) = &self.logs_as {
            let fields: Vec<_> = tuple.fields().map(String::from_utf8_lossy).collect();
            self.result.log.push(format!("tuple {name}, <{}>", fields.join(", ")));
        }
        if self.router.targets.is_empty() { tuple.write_line(self.lines(OUTPUT)) } else { self.router.route(tuple) }
    }

    fn skip(&mut self) {
        self.counters.skipped += 1;
    }

    fn lines(&mut self, file: usize) -> &mut Vec<u8> {
        &mut self.result.lines[file]
    }
}
