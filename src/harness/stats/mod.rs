//! Estimates, confidence intervals and the paired test.

pub mod paired;
pub mod summary;
