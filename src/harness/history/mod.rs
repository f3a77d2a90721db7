//! Finds the commits at which a stored figure changed.

mod ancestry;
mod changes;
mod dates;
mod figures;
mod files;
mod gaps;
mod grouping;
mod headings;
mod pytest;
mod roles;
mod runs;
mod series;
mod sheet;
mod stored;
mod table;
mod tracker;

pub use ancestry::sort_by_ancestry;
pub use changes::{Change, Findings, MIN_STEP, find};
pub use files::{Files, find_files};
pub use runs::of_runs;
pub use series::{History, Series};
pub use stored::of_results;
pub use table::of_tables;
