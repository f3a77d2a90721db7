//! The results of one file that count the same thing, and so can share tables and charts.

use indexmap::IndexMap;
use itertools::Itertools;

use super::figure::show;
use super::sweep::{LOAD, Sweep, THREADS};
use crate::harness::standard::{self, ALERT_LATENCY_P99, THROUGHPUT};
use crate::harness::{Aggregate, Experiment, Measurement, Metric, Metrics, Results, Unit};

pub struct Part<'a> {
    pub file: &'a Results,
    pub results: Vec<&'a Measurement>,
    /// The file's declarations, in the words of this part.
    pub metrics: Metrics,
    pub sweep: Sweep,
}

impl<'a> Part<'a> {
    /// Most files are one part.
    pub fn all_of(file: &'a Results) -> Vec<Self> {
        let mut by_unit = IndexMap::<Option<&str>, Vec<&Measurement>>::new();
        for result in &file.results {
            by_unit.entry(result.case.unit.as_deref()).or_default().push(result);
        }
        by_unit.into_iter().map(|(unit, results)| Self::new(file, unit, results)).collect()
    }

    fn new(file: &'a Results, unit: Option<&str>, results: Vec<&'a Measurement>) -> Self {
        let mut metrics = file.metrics.clone();
        if let Some(item) = unit.and_then(|unit| unit.strip_suffix('s')) {
            if let Some(rate) = metrics.declared.iter_mut().find(|metric| metric.key == THROUGHPUT) {
                rate.heading = format!("{item}s/s");
            }
            metrics.item = item.to_owned();
        }
        if metrics.get(ALERT_LATENCY_P99).is_none() {
            metrics.declared.push(standard::alert_latency());
        }
        // A job may name its latencies for what they are at full speed, which they are not under a load.
        if results.iter().all(|result| result.load.is_some()) {
            for metric in &mut metrics.declared {
                if let Aggregate::Latency(percentile) = metric.aggregate {
                    metric.heading = format!("p{percentile} ms");
                }
            }
        }
        let sweep = Sweep::new(&results.iter().map(|result| &result.case).collect_vec(), &file.workload);
        Self { file, results, metrics, sweep }
    }

    /// A large part gets only its main charts, so that a browser can still open the page. Those hold every case.
    pub fn is_large(&self) -> bool {
        self.results.len() > 500
    }

    pub fn is_comparison(&self) -> bool {
        self.file.experiment == Experiment::Compare
    }

    /// Groups results by the question that they answer, and by the values of the swept settings that are `wanted`. See
    /// [`Sweep::groups`].
    pub fn groups(
        &self,
        results: &[&'a Measurement],
        wanted: impl Fn(&str) -> bool,
    ) -> Vec<(String, Vec<&'a Measurement>)> {
        let mut by_question = IndexMap::<_, Vec<_>>::new();
        for &result in results {
            by_question.entry((self.metrics.wording.other_question)(&result.case.engine)).or_default().push(result);
        }
        by_question.sort_by_key(|question, _| question.is_some());
        let mut groups = Vec::new();
        for (question, results) in by_question {
            for (name, members) in self.sweep.groups(&results, |result| &result.case, &wanted) {
                let parts = [Some(name.as_str()).filter(|name| !name.is_empty()), question];
                groups.push((parts.iter().flatten().join(", "), members));
            }
        }
        groups
    }

    /// Whether cases that differ in this setting do different work.
    pub fn is_input(&self, key: &str) -> bool {
        ![THREADS, LOAD].contains(&key) && !self.metrics.choices.iter().any(|choice| choice == key)
    }

    /// What a result lost or got wrong, and how long it took to recover. It is empty if nothing happened to it.
    pub fn damage(&self, result: &Measurement) -> Vec<String> {
        if self.harm(result).next().is_none() {
            return Vec::new();
        }
        let is_damaged = self.is_damaged(result);
        let phrase = |metric: &Metric| {
            let phrase = metric.damage.as_ref()?;
            let figure = result.figure(&metric.key)?;
            if metric.unit == Unit::Count && figure == 0.0 {
                return (!is_damaged).then(|| phrase.replace("{}", "no"));
            }
            Some(phrase.replace("{}", &show(figure, metric.unit)))
        };
        self.metrics.declared.iter().filter_map(phrase).collect()
    }

    fn harm(&self, result: &Measurement) -> impl Iterator<Item = &Metric> {
        let of_damage = self.metrics.declared.iter().filter(|metric| metric.damage.is_some());
        of_damage.filter(|metric| result.figure(&metric.key).is_some_and(|figure| figure > 0.0))
    }

    pub fn is_damaged(&self, result: &Measurement) -> bool {
        self.harm(result).any(|metric| metric.unit == Unit::Count)
    }

    /// A rate of this part's items, as it stands in a sentence.
    pub fn rate(&self, per_second: f64) -> String {
        format!("{} {}s/s", show(per_second, Unit::Count), self.metrics.item)
    }

    pub fn is_size(&self, key: &str) -> bool {
        self.metrics.sizes.iter().any(|size| size == key)
    }
}
