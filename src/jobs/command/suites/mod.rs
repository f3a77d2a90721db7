//! The benchmarks that a project already has, each as a contender.
//!
//! A framework is one file that implements [`Benchmark`](benchmark::Benchmark), and one line in [`registry`].

mod benchmark;
mod criterion;
mod go;
mod google;
mod iteration;
mod plugin;
mod process;
mod pytest;
mod registry;
mod site;
mod vitest;

pub use iteration::metrics;
pub use process::Found;
pub use registry::{Suite, benchmarks};
pub use site::Place;
