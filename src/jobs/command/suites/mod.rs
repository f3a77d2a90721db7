//! The benchmarks that a project already has, each as a contender.

mod criterion;
mod registry;

pub use criterion::metrics;
pub use registry::{Place, Suite, benchmarks};
