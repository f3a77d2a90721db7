//! What the sketches share: a fixed number of panes, hashed rows, and a bounded set of candidate words.

mod candidates;
mod fit;
mod fixed_index;
mod grid;
mod paned;
mod ring;

pub use candidates::Candidates;
pub use fit::{Fitted, fit};
pub use fixed_index::FixedIndex;
pub use grid::{Cells, Grid};
pub use paned::{Summary, paned};
pub use ring::Ring;
