//! What measures the job: its datasets, its reference, its scoring, and what the harness's driver asks of it.

pub mod advice;
mod arguments;
mod batch;
pub mod cases;
mod checked;
pub mod dataset;
pub mod expected;
pub mod job;
pub mod metrics;
mod paced;
mod paced_engine;
pub mod pool;
mod ranking;
pub mod reference;
mod schedule;
pub mod score;
mod search;
mod selected;
pub mod settings;
pub mod tune;
