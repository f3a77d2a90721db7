//! What the sketches share: a fixed number of panes, hashed rows, and a bounded set of candidate words.

mod candidates;
mod finder;
mod fit;
mod grid;
mod paned;
mod ring;

pub use candidates::Candidates;
pub use finder::Finder;
pub use fit::{Fitted, fit};
pub use grid::{Cells, Grid};
pub use paned::{Summary, paned};
pub use ring::Ring;
