//! Offering a load at a fixed rate, and judging whether it was sustained.

pub mod capacity;
pub mod errors;
pub mod interval;
pub mod live;
pub mod pacer;
pub mod ramp;
mod recording;
pub mod routes;
pub mod schedule;
mod service_time;
pub mod slo;
pub mod sustain;
pub mod tape;
pub mod timeline;
