//! Result records to tables.

mod table;
pub mod terminal;
