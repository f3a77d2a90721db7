//! Turns result records into findings, tables and charts, by looping over their metrics. It knows no job.

mod change_row;
mod changes;
mod charts;
mod checks;
mod columns;
mod contents;
mod draw;
mod explanations;
pub mod export;
mod figure;
mod files;
mod finding;
mod findings;
mod gate;
pub mod history;
mod names;
mod notes;
mod outline;
mod part;
mod ranking;
mod ratios;
mod routes;
mod sweep;
mod table;
pub mod terminal;
mod title;
mod version;

pub use contents::Contents;
pub use files::Report;
