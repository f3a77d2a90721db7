//! Finds the commits at which a stored figure changed.

mod changes;
mod numbers;
mod series;
mod stored;
mod table;

pub use changes::{Change, Findings, find};
pub use series::{History, Series};
pub use stored::of_results;
pub use table::of_tables;
