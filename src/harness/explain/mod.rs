//! `--explain`: finds the functions that account for what a gate has measured.
//!
//! [`contenders`] picks the worst checks, and runs both sides under a [`Profiler`](profiler::Profiler) in pairs. Each run
//! gives a [`Profile`](profile::Profile), and [`difference`] tells which of its functions differ by more than noise.

mod callgrind;
pub mod contenders;
mod difference;
pub mod explanation;
mod interpreters;
mod profile;
pub mod profiler;
mod project;
