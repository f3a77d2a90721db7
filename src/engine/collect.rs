//! Merges the workers' rows into one order.

use crossbeam_channel::Receiver;

use super::Sink;
use crate::alert::Alert;
use crate::error::{Error, Result};
use crate::time::Tick;

/// A worker's rows, in order, for all its ticks before `first_open` that it has not yet reported.
pub struct Report {
    pub rows: Vec<Alert>,
    pub first_open: Tick,
    pub is_last: bool,
}

/// Always listens to the worker that is furthest behind, so that those ahead of it wait and nothing piles up.
pub fn collect(reports: Vec<Receiver<Report>>, sink: &mut Sink<'_>) -> Result<()> {
    let mut progress = vec![(false, 0); reports.len()];
    let (mut waiting, mut written) = (Vec::new(), 0);
    while let Some(behind) = (0..reports.len()).min_by_key(|&worker| progress[worker]) {
        let (is_done, first_open) = progress[behind];
        if first_open > written {
            // The sort finds each worker's rows already in order, and only merges.
            waiting.sort_by(Alert::order);
            let ready = waiting.partition_point(|row: &Alert| row.tick < first_open);
            sink(&mut waiting[..ready], first_open)?;
            waiting.drain(..ready);
            written = first_open;
        }
        if is_done {
            break;
        }
        let report = reports[behind].recv().map_err(|_| Error::Stopped)?;
        progress[behind] = (report.is_last, report.first_open);
        waiting.extend(report.rows);
    }
    Ok(())
}
