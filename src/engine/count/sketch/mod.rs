//! What the sketches share: a fixed number of panes, hashed rows, and a bounded set of candidate words.

mod candidates;
mod decay;
mod fit;
mod fixed_index;
mod grid;
mod paned;
mod probes;
mod ring;
mod stream_summary;
mod summary;

pub use candidates::Candidates;
pub use decay::Decay;
pub use fit::{Fitted, fit};
pub use fixed_index::FixedIndex;
pub use grid::{Cells, Grid, MAX_DEPTH};
pub use paned::paned;
pub use probes::{Probes, mean_of_probes};
pub use ring::Ring;
pub use stream_summary::StreamSummary;
pub use summary::{PaneSize, PaneSummary, read_counts, scale};
