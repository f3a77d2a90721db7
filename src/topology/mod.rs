//! Replicated operator graphs over several processes, on timely dataflow.
//!
//! A supervisor deals out the input in epochs, and writes the output. Each worker process hosts some logical replicas.
//! At any failure all workers start afresh, and go on from the last epoch whose snapshots are all in.

mod config;
mod graph;
mod job;
mod node;
mod operators;
mod supervisor;
mod tuple;
mod wire;
mod worker;

pub use config::{Command, Config, Script};
pub use graph::{Graph, Semantics};
pub use job::{Faults, Settings};
pub use node::{TOKEN_VARIABLE, serve as serve_node};
pub use supervisor::{Options, Remote, Sink, supervise};
pub use worker::{WORKER, work};

pub const JOB: &str = "topology";
