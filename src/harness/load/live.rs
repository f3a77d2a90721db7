//! The figures of a paced trial's last second, for a terminal to show while it runs.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::support::latency::Latencies;
use crate::support::sync::lock;
use crate::support::units::{rounded_count, three_digits};

const PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Second {
    ended: Instant,
    per_second: f64,
    p99_ms: Option<f64>,
    errors: u64,
}

/// Its clones share the figures.
#[derive(Clone, Debug, Default)]
pub struct LiveFigures(Arc<Mutex<Option<Second>>>);

/// Whether a load is watched does not make it another load.
impl PartialEq for LiveFigures {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl LiveFigures {
    /// It is `None` unless a trial is under way.
    pub fn describe(&self) -> Option<String> {
        let latest = lock(&self.0);
        let Second { ended, per_second, p99_ms, errors } = latest.as_ref()?;
        if ended.elapsed() > 2 * PERIOD {
            return Some(format!("stalled for {} s, {errors} errors", (ended.elapsed() - PERIOD).as_secs()));
        }
        let p99 = p99_ms.map_or("–".to_owned(), three_digits);
        Some(format!("{}/s, p99 {p99} ms, {errors} errors", rounded_count(*per_second)))
    }
}

/// Collects the second that is under way. The errors are those of the whole trial.
pub struct LiveRecorder {
    shown: LiveFigures,
    started: Duration,
    latency: Latencies,
    errors: u64,
}

impl LiveRecorder {
    pub fn new(shown: LiveFigures) -> Self {
        Self { shown, started: Duration::ZERO, latency: Latencies::coarse(), errors: 0 }
    }

    pub fn processed(&mut self, latency: Duration, count: u64, now: Duration) {
        self.show_if_due(now);
        self.latency.record(latency, count);
    }

    pub fn failed(&mut self, count: u64, now: Duration) {
        self.errors += count;
        self.show_if_due(now);
    }

    fn show_if_due(&mut self, now: Duration) {
        let elapsed = now.saturating_sub(self.started);
        if elapsed < PERIOD {
            return;
        }
        let per_second = self.latency.0.len() as f64 / elapsed.as_secs_f64();
        let p99_ms = self.latency.milliseconds_at(99.0);
        *lock(&self.shown.0) = Some(Second { ended: Instant::now(), per_second, p99_ms, errors: self.errors });
        self.started = now;
        self.latency.0.reset();
    }
}

impl Drop for LiveRecorder {
    fn drop(&mut self) {
        *lock(&self.shown.0) = None;
    }
}

#[test]
fn each_second_is_shown_once_it_is_over() {
    let shown = LiveFigures::default();
    let mut recorder = LiveRecorder::new(shown.clone());
    recorder.processed(Duration::from_millis(1), 500, Duration::from_millis(300));
    assert_eq!(shown.describe(), None);
    recorder.failed(2, Duration::from_secs(1));
    assert_eq!(shown.describe().as_deref(), Some("500/s, p99 1.00 ms, 2 errors"));
    drop(recorder);
    assert_eq!(shown.describe(), None);
}
