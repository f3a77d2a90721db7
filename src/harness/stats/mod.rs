//! Estimates, confidence intervals, the paired test, and change points.

pub mod change_points;
pub mod paired;
pub mod pairs;
pub mod summary;
