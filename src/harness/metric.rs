//! The declaration of a metric. Tables, charts, exports, budgets and the gate all loop over these.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::wording::Wording;
use crate::support::number;
use crate::support::units::choice;

/// Named numbers.
pub type Figures = IndexMap<String, f64>;

choice! {
    /// What a figure counts. It decides how the figure is printed, and how a budget for it is written.
    #[derive(Default)]
    Unit {
        #[default]
        Count = "count",
        /// A count that is printed in full.
        Whole = "whole",
        Seconds = "seconds",
        Milliseconds = "milliseconds",
        /// Seconds that are printed with the unit that fits, from ns to s.
        Time = "time",
        Bytes = "bytes",
        /// From 0 to 1. An exact contender's scores are 1 by definition, so they are neither gated nor tracked.
        Score = "score",
        Percent = "percent",
        Ratio = "ratio",
        YesOrNo = "yes-or-no",
    }
}

impl Unit {
    /// How to print figures in a base unit, such as `s`. A count leaves the unit to its heading.
    pub fn of_base(base: &str) -> Self {
        match base {
            number::SECONDS => Self::Time,
            number::BYTES => Self::Bytes,
            number::SHARE => Self::Percent,
            _ => Self::Count,
        }
    }
}

choice! {
    #[derive(PartialOrd, Ord)]
    Better { Higher = "higher", Lower = "lower" }
}

choice! {
    /// `run` shows the overview, `compare` shows costs and errors, and `--phases` adds the last.
    TableKind { Overview = "overview", Costs = "costs", Errors = "errors", Phases = "phases" }
}

choice! {
    /// How the gate judges a metric: over many pairs of runs if it is noisy, or from one run of each side if it is not.
    Gated { InPairs = "in-pairs", Once = "once" }
}

/// How the trials of a case become one figure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregate {
    #[default]
    Median,
    /// The mean, with its 95% interval.
    Mean,
    /// The 20% trimmed mean, with its 95% interval. Cases that have a baseline are also compared with it on this metric.
    TrimmedMean,
    Max,
    Sum,
    /// The geometric mean of this figure's rate, with its 95% interval.
    PerSecond(String),
    /// This percentile of all the trials' latencies together.
    Latency(f64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metric {
    /// Its name in a sample and in a result.
    pub key: String,
    pub heading: String,
    /// Its name in a sentence and in a gate's checks.
    pub name: String,
    pub unit: Unit,
    pub aggregate: Aggregate,
    pub tables: Vec<TableKind>,
    /// In the result file it is a key of each result, even where it is null. Other figures are in `details`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub top_level: bool,
    /// Under a load, tables and notes leave it out.
    pub unpaced_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub better: Option<Better>,
    /// A workload's budget limits it by `min_` or `max_` and this name. Without one, the key is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gated: Option<Gated>,
    /// The gate holds no difference this small against the head, however large a share it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolution: Option<f64>,
    /// For a time: the key of the figure that has the CPU time in it, which may be its own. The sides can then be
    /// compared on one core.
    #[serde(skip)]
    pub cpu_key: Option<String>,
    /// Its name for the services that track benchmarks over time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracked: Option<String>,
    /// The title and the caption of its chart against memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<[String; 2]>,
    /// A sentence in which each `{key}` stands for a figure. It is shown if this figure and those are all above 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What a contender did if this figure is above 0, such as `lost {} rows`. A count marks its answer as damaged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
    /// The unit of a figure that a program prints, which only its first run reveals. Clones share it.
    #[serde(skip)]
    pub printed_unit: Arc<OnceLock<number::Unit>>,
    /// What such figures were converted to, such as `s` or `ops/s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_unit: Option<String>,
}

impl Metric {
    /// A column of the overview table.
    pub fn new(key: &str, heading: &str, unit: Unit) -> Self {
        Self {
            heading: heading.into(),
            name: heading.into(),
            tables: vec![TableKind::Overview],
            ..Self::detail(key, unit)
        }
    }

    /// A figure that is stored in the result file, and is in no table.
    pub fn detail(key: &str, unit: Unit) -> Self {
        Self { key: key.into(), name: key.into(), unit, ..Self::default() }
    }

    pub fn aggregate(self, aggregate: Aggregate) -> Self {
        Self { aggregate, ..self }
    }

    pub fn tables(self, tables: &[TableKind]) -> Self {
        Self { tables: tables.into(), ..self }
    }

    pub fn top_level(self) -> Self {
        Self { top_level: true, ..self }
    }

    /// This also lets a budget limit it.
    pub fn better(self, better: Better) -> Self {
        Self { better: Some(better), ..self }
    }

    pub fn gated(self, gated: Gated) -> Self {
        Self { gated: Some(gated), ..self }
    }

    pub fn cpu_key(self, key: &str) -> Self {
        Self { cpu_key: Some(key.into()), ..self }
    }

    pub fn tracked(self, name: &str) -> Self {
        Self { tracked: Some(name.into()), ..self }
    }

    pub fn chart(self, title: &str, caption: &str) -> Self {
        Self { chart: Some([title.into(), caption.into()]), ..self }
    }

    pub fn note(self, sentence: &str) -> Self {
        Self { note: Some(sentence.into()), ..self }
    }

    pub fn damage(self, phrase: &str) -> Self {
        Self { damage: Some(phrase.into()), ..self }
    }

    /// Declares the unit that the runs have printed, if they have printed one.
    pub fn adopt_printed_unit(&mut self) {
        let Some(printed) = self.printed_unit.get() else { return };
        let base = printed.base().to_owned();
        if base.is_empty() || self.base_unit.is_some() {
            return;
        }
        self.unit = Unit::of_base(&base);
        if self.unit == Unit::Count {
            self.heading += &format!(" ({base})");
        }
        self.base_unit = Some(base);
    }

    /// Its name in a gate's stored checks, which give our own sizes in bytes.
    pub fn check_name(&self) -> String {
        if self.unit == Unit::Bytes && self.base_unit.is_none() {
            format!("{} bytes", self.name)
        } else {
            self.name.clone()
        }
    }
}

/// All of a job's metrics, in the order of their columns. See [`standard::metrics`](super::standard::metrics).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Metrics {
    /// What the job's throughput counts, in the singular.
    pub item: String,
    /// For a job whose engines count different things. A result file keeps these as its cases' units.
    #[serde(skip)]
    pub item_of_engine: Option<fn(&str) -> &'static str>,
    pub declared: Vec<Metric>,
    /// The settings that change how the work is done, and not the input. Only cases that agree in all the others are ranked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    /// Those of the choices that say how much memory a contender may take.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<String>,
    #[serde(skip)]
    pub wording: Wording,
}

impl Metrics {
    pub fn new(item: &str, declared: Vec<Metric>) -> Self {
        Self { item: item.into(), declared, ..Self::default() }
    }

    pub fn choices(self, keys: &[&str]) -> Self {
        Self { choices: keys.iter().map(|&key| key.into()).collect(), ..self }
    }

    pub fn wording(self, wording: Wording) -> Self {
        Self { wording, ..self }
    }

    /// What the job's throughput counts, in the plural.
    pub fn items(&self) -> String {
        format!("{}s", self.item)
    }

    pub fn get(&self, key: &str) -> Option<&Metric> {
        self.declared.iter().find(|metric| metric.key == key)
    }

    /// Brings the declarations in a result file up to those that its job has today. The first release stored none.
    pub fn update(&mut self, current: Self) {
        for metric in &mut self.declared {
            if let Some(today) = current.get(&metric.key) {
                metric.heading = today.heading.clone();
                metric.chart = today.chart.clone();
                metric.damage = today.damage.clone();
                metric.top_level = today.top_level;
                metric.better = metric.better.or(today.better);
            }
        }
        if self.declared.is_empty() {
            self.item = current.item;
            self.declared = current.declared;
        }
        self.item_of_engine = current.item_of_engine;
        self.choices = current.choices;
        self.sizes = current.sizes;
        self.wording = current.wording;
    }

    /// The metric that a result is mainly about: the first one that is better one way.
    pub fn main(&self) -> Option<&Metric> {
        self.declared.iter().find(|metric| metric.better.is_some())
    }

    /// Whether the job counts no items, so that a latency is the wall time of a whole trial.
    pub fn times_whole_trials(&self) -> bool {
        !self.declared.iter().any(|metric| matches!(metric.aggregate, Aggregate::PerSecond(_)))
    }
}

/// A case's figure for each metric, with the 95% intervals of those that have one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Aggregates {
    pub values: Figures,
    pub intervals: IndexMap<String, [f64; 2]>,
}
