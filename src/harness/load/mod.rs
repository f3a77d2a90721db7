//! Offering a load at a fixed rate, and judging whether it was sustained.

pub mod capacity;
pub mod pacer;
pub mod schedule;
pub mod slo;
pub mod sustain;
pub mod timeline;
