//! A case as one of several files has it.

use itertools::Itertools;

use super::figure::shown;
use super::finding::Weight;
use super::part::Part;
use super::sweep::SIDE;
use crate::harness::standard::{self, ALERT_LATENCY_P99, LATENCY_P99, OFFERED};
use crate::harness::{Capacity, Case, Measurement, Metric, Results, Status, Unit};

#[derive(Clone, Copy)]
pub enum Figures<'a> {
    Result(&'a Measurement),
    Search(&'a Capacity),
}

#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub file_name: &'a str,
    pub part: &'a Part<'a>,
    pub record: Figures<'a>,
}

impl<'a> Version<'a> {
    pub fn case(&self) -> &'a Case {
        match self.record {
            Figures::Result(result) => &result.case,
            Figures::Search(found) => &found.case,
        }
    }

    pub fn label(&self) -> String {
        self.case().label_without(&[SIDE])
    }

    /// The metrics that are better one way and that it has figures for. The one that matters most comes first.
    pub fn metrics(&self) -> Vec<Metric> {
        let metrics = &self.part.metrics;
        let Figures::Result(result) = self.record else { return vec![standard::capacity(&metrics.item)] };
        // Under a load the throughput is what was offered, and the latencies tell how it went.
        let is_paced_latency = |metric: &Metric| {
            result.figure(OFFERED).is_some() && [LATENCY_P99, ALERT_LATENCY_P99].contains(&&*metric.key)
        };
        let is_shown = |metric: &Metric| {
            let is_exact_score = metric.unit == Unit::Score && result.case.is_exact;
            !metric.tables.is_empty() && shown(result, metric).is_some() && !is_exact_score
        };
        let judged =
            metrics.declared.iter().filter(|metric| metric.better.is_some() && result.figure(&metric.key).is_some());
        judged
            .filter(|metric| is_paced_latency(metric) || is_shown(metric))
            .sorted_by_key(|metric| (metric.damage.is_none(), !is_paced_latency(metric)))
            .cloned()
            .collect()
    }

    pub fn figure(&self, metric: &Metric) -> Option<(f64, Option<[f64; 2]>)> {
        match self.record {
            Figures::Result(result) => Some((result.figure(&metric.key)?, result.interval(&metric.key))),
            Figures::Search(found) => {
                let holds = found.holds_per_second? as f64;
                Some((holds, found.fails_per_second.map(|fails| [holds, fails as f64])))
            }
        }
    }

    /// Why it has no figures, or that its load does not hold, and how bad that is.
    pub fn state(&self) -> (&'static str, Weight) {
        match self.record {
            Figures::Result(result) if result.status == Status::Skipped => (result.status.name(), Weight::Undecided),
            Figures::Result(result) if result.status != Status::Ok => (result.status.name(), Weight::Wrong),
            Figures::Result(result) if result.fault().is_some() => ("does not hold", Weight::Worse),
            Figures::Search(found) if found.holds_per_second.is_none() => ("no rate holds", Weight::Worse),
            _ => (Status::Ok.name(), Weight::Good),
        }
    }

    pub fn is_of(&self, file: &Results) -> bool {
        std::ptr::eq(self.part.file, file)
    }
}
