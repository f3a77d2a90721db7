//! Result records to tables, charts and the formats that carry them.

pub mod advice;
mod charts;
pub mod csv;
mod findings;
pub mod hdr;
pub mod html;
pub mod junit;
pub mod markdown;
mod plot;
mod ruling;
mod table;
pub mod terminal;
pub mod trackers;

use crate::harness::{Experiment, Measurement, Results, show_setting};
use crate::units::rounded_size;

/// This many files or more are put in time order, and drawn as a history.
const HISTORY: usize = 3;

/// One or more result files, each with the name that it is shown under.
pub struct Report {
    files: Vec<(String, Results)>,
}

impl Report {
    pub fn new(mut files: Vec<(String, Results)>) -> Self {
        if files.len() >= HISTORY {
            files.sort_by(|(_, a), (_, b)| a.created.cmp(&b.created));
        }
        if files.len() > 1 {
            for (name, file) in &mut files {
                let searched = file.capacity.iter_mut().map(|capacity| &mut capacity.entrant);
                for entrant in file.results.iter_mut().map(|result| &mut result.entrant).chain(searched) {
                    entrant.params.insert("file".to_owned(), name.as_str().into());
                }
            }
        }
        Self { files }
    }

    /// A contender that is in several files has its results side by side.
    fn results(&self) -> Vec<&Measurement> {
        let mut by_contender = indexmap::IndexMap::<String, Vec<&Measurement>>::new();
        for result in self.files.iter().flat_map(|(_, file)| &file.results) {
            by_contender.entry(result.entrant.label_without(&["file"])).or_default().push(result);
        }
        by_contender.into_values().flatten().collect()
    }

    fn tables(&self) -> Vec<table::Table> {
        let checks = self.files.iter().filter_map(|(_, file)| file.gate.as_ref()).map(ruling::table);
        checks.chain(table::all(&self.results(), self.is_comparison())).collect()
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
            let measured = format!("{} by wordstorm {} {}{commit}", file.created, file.experiment, file.version);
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
