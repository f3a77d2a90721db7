//! The regression gate, which compares a head with a base, and the search for the commit that fails it.

pub mod bisect;
mod evidence;
pub mod judge;
pub mod outcome;
pub mod rehearsal;
pub mod revision;
pub mod rules;
