//! What a trial of an outside system showed, before its rows are checked. Times count from its start.

use std::time::Duration;

use super::spool::RowSpool;
use crate::harness::load::pacer::Released;
use crate::harness::load::schedule::Load;
use crate::support::time::Time;

/// When a fault began, and when the system was running again.
#[derive(Clone, Copy)]
pub struct Outage {
    pub start: Duration,
    pub end: Duration,
    pub loses_state: bool,
}

pub struct Observed<R> {
    /// In the order of their arrival. If the job has its rows spooled, they are in `spool` instead.
    pub rows: Vec<(R, Duration)>,
    pub spool: Option<RowSpool>,
    pub released: Released,
    /// The Unix time that the start stood for. With it, a job can write the lines again as they were sent.
    pub origin: Time,
    pub load: Load,
    /// Its process has ended. Otherwise rows that are missing may only be slow.
    pub has_ended: bool,
    pub outage: Option<Outage>,
    /// The end of its errors, ready to append to a reason.
    pub errors: String,
}
