//! Turns result records into findings, tables and charts, by looping over their metrics. It knows no job.

mod charts;
pub mod export;
mod figure;
mod findings;
mod gate;
pub mod history;
mod notes;
mod plot;
mod ratios;
mod table;
pub mod terminal;

use crate::harness::{Experiment, Measurement, Metric, Metrics, Results, Revision, show_setting, standard};
use crate::support::units::rounded_size;

/// This many files or more are put in time order, and drawn as a history.
const HISTORY: usize = 3;

/// One or more result files, each with the name that it is shown under.
pub struct Report {
    files: Vec<(String, Results)>,
    /// The metrics of all the files.
    metrics: Metrics,
}

/// Each file's metrics keep their order. Files of different jobs count different things, which are called items.
fn merged_metrics(files: &[(String, Results)]) -> Metrics {
    let mut all = files.first().map(|(_, file)| file.metrics.clone()).unwrap_or_default();
    for (_, file) in files {
        if file.metrics.item != all.item {
            let mixed = standard::metrics("item", Vec::new(), Vec::new());
            all = Metrics { declared: merge(mixed.declared, &all.declared), ..mixed };
        }
        all.declared = merge(all.declared, &file.metrics.declared);
    }
    all
}

fn merge(mut all: Vec<Metric>, more: &[Metric]) -> Vec<Metric> {
    let mut next = all.len();
    for metric in more.iter().rev() {
        match all.iter().position(|known| known.key == metric.key) {
            Some(place) => next = place,
            None => all.insert(next, metric.clone()),
        }
    }
    all
}

impl Report {
    pub fn new(mut files: Vec<(String, Results)>) -> Self {
        if files.len() >= HISTORY {
            files.sort_by(|(_, a), (_, b)| a.created.cmp(&b.created));
        }
        if files.len() > 1 {
            for (name, file) in &mut files {
                file.cases_mut().for_each(|case| _ = case.params.insert("file".to_owned(), name.as_str().into()));
            }
        }
        Self { metrics: merged_metrics(&files), files }
    }

    /// A contender that is in several files has its results side by side.
    fn results(&self) -> Vec<&Measurement> {
        let mut by_contender = indexmap::IndexMap::<String, Vec<&Measurement>>::new();
        for result in self.files.iter().flat_map(|(_, file)| &file.results) {
            by_contender.entry(result.case.label_without(&["file"])).or_default().push(result);
        }
        by_contender.into_values().flatten().collect()
    }

    fn tables(&self) -> Vec<table::Table> {
        let checks = self
            .files
            .iter()
            .filter_map(|(_, file)| file.gate.as_ref())
            .map(|outcome| gate::table(outcome, &self.metrics));
        let ratios = Some(ratios::table(&self.results(), &self.metrics)).filter(|table| !table.rows.is_empty());
        checks.chain(table::all(&self.results(), &self.metrics, self.is_comparison())).chain(ratios).collect()
    }

    fn is_comparison(&self) -> bool {
        self.files.iter().any(|(_, file)| file.experiment == Experiment::Compare)
    }

    fn title(&self) -> String {
        let description = |file: &Results| Some(file.workload.get("description")?.as_str()?.to_owned());
        match &self.files[..] {
            [(name, file)] => description(file).unwrap_or(name.clone()),
            files => format!("{} result files side by side", files.len()),
        }
    }

    /// For each file, what is needed to judge and to repeat it.
    fn sources(&self) -> Vec<Source> {
        let source = |(name, file): &(String, Results)| {
            let machine = &file.machine;
            let commit = file.commit.as_ref().map_or(String::new(), |commit| format!(", commit {commit}"));
            let settings: Vec<_> =
                file.workload.iter().filter(|(key, _)| *key != "description").map(show_setting).collect();
            let machine = format!(
                "{}, {} cores, {}, {}, {}",
                machine.cpu,
                machine.cores,
                machine.instruction_set,
                rounded_size(machine.memory_bytes),
                machine.os
            );
            let mut measured = format!("{} by wordstorm {} {}{commit}", file.created, file.experiment, file.version);
            if let Some(Revision { commit, modified, .. }) = &file.measured {
                measured +=
                    &format!(", on commit {commit}{}", if *modified { " with uncommitted changes" } else { "" });
            }
            Source {
                name: name.clone(),
                facts: [("Measured", measured), ("Machine", machine), ("Workload", settings.join(", "))],
            }
        };
        self.files.iter().map(source).collect()
    }
}

struct Source {
    name: String,
    facts: [(&'static str, String); 3],
}
