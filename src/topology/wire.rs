//! What the supervisor, the workers and the nodes say to each other. Tuples between replicas go through timely.

use std::io::{self, Read, Write};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::graph::ReplicaId;

/// Until a peer has shown its secret, it may send no more than this.
pub const GREETING_BYTES: u64 = 4096;

pub fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = vec![0; 8];
    postcard::to_io(message, &mut frame).map_err(io::Error::other)?;
    let len = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&len.to_le_bytes());
    to.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(from: &mut impl Read, most_bytes: u64) -> io::Result<T> {
    let mut len = [0; 8];
    from.read_exact(&mut len)?;
    let len = Some(u64::from_le_bytes(len)).filter(|&len| len <= most_bytes).ok_or(io::ErrorKind::InvalidData)?;
    let mut frame = vec![0; len as usize];
    from.read_exact(&mut frame)?;
    postcard::from_bytes(&frame).map_err(io::Error::other)
}

/// Takes as long whichever byte differs.
pub fn is_same_secret(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.bytes().zip(b.bytes()).fold(0, |difference, (a, b)| difference | (a ^ b)) == 0
}

/// The first message to a worker. `peer` is a generation and a process in it, or none from the supervisor.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub key: String,
    pub peer: Option<(u64, usize)>,
}

/// Asks a node for a worker, which lives as long as the connection. The answer is its port and process id.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub version: String,
    pub token: String,
    pub key: String,
    pub port: u16,
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub generation: u64,
    /// In JSON.
    pub graph: String,
    pub process: usize,
    pub addresses: Vec<std::net::SocketAddr>,
    /// By operator and replica, the process that hosts it.
    pub hosts: Vec<Vec<usize>>,
    pub snapshots: Vec<(ReplicaId, ByteBuf)>,
    pub timeout: Duration,
}

/// Whole lines of one of the graph's files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Block {
    pub source: usize,
    pub first_line: u64,
    pub bytes: ByteBuf,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Epoch {
    pub blocks: Vec<Block>,
    /// How many tuples each replica may take. The rest wait in its state.
    pub allowances: Vec<Vec<u64>>,
    /// The number of the checkpoint that ends it.
    pub checkpoint: Option<u64>,
    /// No more tuples will come.
    pub is_drained: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    Ping,
    Begin(Assignment),
    Run(Epoch),
    /// This checkpoint is whole. It is answered.
    Commit(u64),
}

/// A replica's account of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub taken: u64,
    pub given: u64,
    /// Tuples that lacked a field it needs, or whose time could not be read or was late.
    pub skipped: u64,
    pub waiting_bytes: u64,
    /// It reads files itself, and has not come to their end.
    pub has_more: bool,
    pub words: u64,
    pub memory_bytes: u64,
}

/// What one process did in one epoch.
#[derive(Default, Serialize, Deserialize)]
pub struct Harvest {
    /// For the output, and for `output.txt`.
    pub lines: [ByteBuf; 2],
    pub log: Vec<String>,
    pub tallies: Vec<(ReplicaId, Tally)>,
    pub snapshots: Vec<(ReplicaId, ByteBuf)>,
    pub snapshot_time: Duration,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Beat,
    Done(Harvest),
    Committed,
    /// It could not reach this process.
    Unreachable(usize),
    /// The user's program for this operator failed. Starting again may help.
    ProgramFailed(usize, String),
    /// Starting again would not help.
    Fatal(String),
}
