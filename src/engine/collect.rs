//! Merges the workers' rows into one sorted stream.

use crossbeam_channel::Receiver;

use super::Sink;
use super::alert::Alert;
use crate::support::error::{Error, Result};
use crate::support::time::Tick;

/// A worker's sorted rows for the ticks that it has closed since its last report. They are all before `first_open`.
pub struct Report {
    pub rows: Vec<Alert>,
    pub first_open: Tick,
    pub is_last: bool,
}

/// Always receives from the worker that is furthest behind. Workers that are ahead then block, so rows cannot pile up
/// here.
pub fn collect(reports: Vec<Receiver<Report>>, sink: &mut Sink<'_>) -> Result<()> {
    let mut progress = vec![(false, 0); reports.len()];
    let (mut pending, mut written) = (Vec::new(), 0);
    while let Some(slowest) = (0..reports.len()).min_by_key(|&worker| progress[worker]) {
        let (is_done, first_open) = progress[slowest];
        if first_open > written {
            // The sort finds each worker's rows already in order, and only merges.
            pending.sort_by(Alert::order);
            let ready = pending.partition_point(|row: &Alert| row.tick < first_open);
            sink(&mut pending[..ready], first_open)?;
            pending.drain(..ready);
            written = first_open;
        }
        if is_done {
            break;
        }
        let report = reports[slowest].recv().map_err(|_| Error::Stopped)?;
        progress[slowest] = (report.is_last, report.first_open);
        pending.extend(report.rows);
    }
    Ok(())
}
