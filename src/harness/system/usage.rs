//! The CPU time and the memory of a system's processes, over the time of a trial.

use std::time::{Duration, Instant};

use crate::harness::Trial;
use crate::harness::os::{ProcessTree, Reading, TreeMeter};
use crate::harness::standard::{CPU_PER_ITEM, RESIDENT};

const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
struct Usage {
    time: Instant,
    /// All that has been used so far.
    cpu_seconds: f64,
    resident_bytes: u64,
}

#[derive(Default)]
pub struct UsageLog {
    meter: TreeMeter,
    readings: Vec<Usage>,
}

impl UsageLog {
    /// `tree` is called only if a reading is due.
    pub fn update(&mut self, tree: impl FnOnce() -> Option<ProcessTree>) {
        if !self.meter.is_due(INTERVAL) {
            return;
        }
        let earlier_seconds = self.readings.last().map(|usage| usage.cpu_seconds);
        let reading = match earlier_seconds {
            Some(_) => self.meter.sample(tree),
            None => tree().filter(ProcessTree::is_alive).map(|tree| self.meter.begin(&tree)),
        };
        if let Some(Reading { cpu_time, memory }) = reading {
            // The time of a process that ends is rounded down as it is added to its parent's.
            let cpu_seconds = cpu_time.as_secs_f64().max(earlier_seconds.unwrap_or(0.0));
            self.readings.push(Usage { time: Instant::now(), cpu_seconds, resident_bytes: memory.total });
        }
    }

    /// Takes the last reading, without which the time since the one before would be lost. `least_seconds` is the exact
    /// CPU time of a system that has ended, which its tree shows only rounded down.
    pub fn finish(&mut self, tree: Option<ProcessTree>, least_seconds: f64) {
        let (Some(&earlier), Some(tree)) = (self.readings.last(), tree) else { return };
        let read_seconds = self.meter.read(&tree).cpu_time.as_secs_f64();
        let cpu_seconds = read_seconds.max(least_seconds).max(earlier.cpu_seconds);
        self.readings.push(Usage { time: Instant::now(), cpu_seconds, ..earlier });
    }

    /// The CPU time lies on the line between two readings, and the memory is that of the earlier.
    fn at(&self, time: Instant) -> Option<Usage> {
        let next = self.readings.partition_point(|usage| usage.time <= time);
        let mut usage = *self.readings.get(next.saturating_sub(1))?;
        if next > 0
            && let Some(later) = self.readings.get(next)
        {
            let share = (time - usage.time).div_duration_f64(later.time - usage.time);
            usage.cpu_seconds += (later.cpu_seconds - usage.cpu_seconds) * share;
        }
        Some(Usage { time, ..usage })
    }

    /// Puts these figures in place of the harness's own, in a trial that began at `started`.
    pub fn record(&self, mut trial: Trial, started: Instant) -> Trial {
        let at = |seconds: f64| self.at(started + Duration::from_secs_f64(seconds));
        let Some(load) = &mut trial.sample.load else { return trial };
        for interval in &mut load.timeline {
            let ends = at(interval.start_seconds).zip(at(interval.start_seconds + interval.seconds));
            interval.cpu_seconds = ends.map(|(start, end)| end.cpu_seconds - start.cpu_seconds);
            interval.resident_bytes = ends.map_or(0, |(_, end)| end.resident_bytes);
        }
        trial.sample.cpu_seconds =
            load.measured().iter().filter_map(|interval| interval.cpu_seconds).fold(0.0, |sum, more| sum + more);
        let per_item = Some(trial.sample.cpu_seconds / trial.sample.items()).filter(|seconds| seconds.is_normal());
        trial
            .with(CPU_PER_ITEM, per_item)
            .with(RESIDENT, (!self.readings.is_empty()).then(|| self.meter.peak_bytes() as f64))
    }
}
