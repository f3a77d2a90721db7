//! Workload files, and the seeded generators of their streams.

mod alias;
mod file;
mod tweets;
mod vocabulary;

pub use file::{AnyJob, Keys, Schema, Workload, built_in, is_among, keys_of, only_one};
pub use tweets::{Burst, Generator, MAX_VOCABULARY, START, Shape};
