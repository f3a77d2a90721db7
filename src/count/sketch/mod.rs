//! What the sketches share: a fixed number of panes, hashed rows, and a bounded set of candidate words.

mod candidates;
mod grid;
mod ring;

pub use candidates::Candidates;
pub use grid::{Cells, Grid};
pub use ring::Ring;

/// The most that one shard of a sketch may take.
pub const MAX_BYTES: u64 = 16 << 30;
