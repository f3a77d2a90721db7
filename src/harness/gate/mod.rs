//! The regression gate: it compares a head with a base.

pub mod judge;
pub mod outcome;
pub mod revision;
