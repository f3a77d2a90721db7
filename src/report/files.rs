//! The result files that a report is about, and what it says of each file as a whole.

use itertools::Itertools;

use super::names::brief;
use super::part::Part;
use super::title;
use crate::harness::history::sort_by_ancestry;
use crate::harness::{Results, Revision};
use crate::settings::{show_setting, show_value};
use crate::support::units::rounded_size;

/// This many files or more are put in the order of their commits, and drawn as a history.
pub const HISTORY: usize = 3;

/// One or more result files, each with the name that it is shown under.
pub struct Report {
    pub(super) files: Vec<(String, Results)>,
}

/// What is needed to judge a file and to repeat it.
pub struct FileFacts {
    pub name: String,
    pub facts: Vec<(&'static str, String)>,
}

fn source((name, file): &(String, Results)) -> FileFacts {
    let machine = &file.machine;
    let memory = rounded_size(machine.memory_bytes);
    let machine =
        format!("{}, {} cores, {}, {memory}, {}", machine.cpu, machine.cores, machine.instruction_set, machine.os);
    let commit = file.commit.as_ref().map_or(String::new(), |commit| format!(", commit {commit}"));
    let mut measured = format!("{} by wordstorm {} {}{commit}", file.created, file.experiment, file.version);
    if let Some(Revision { commit, modified, .. }) = &file.measured {
        measured += &format!(", on commit {commit}{}", if *modified { " with uncommitted changes" } else { "" });
    }
    let settings =
        file.workload.iter().filter(|(key, _)| *key != "description").map(show_setting).join(", ").replace('\n', " ");
    let mut facts = vec![("Measured", measured), ("Machine", machine), ("Workload", settings)];
    facts.extend(file.workload.get("description").map(|description| ("Based on", show_value(description))));
    FileFacts { name: name.clone(), facts }
}

impl Report {
    /// Two files are before and after, in the order given.
    pub fn new(mut files: Vec<(String, Results)>) -> Self {
        if files.len() >= HISTORY {
            // Commits on different branches have no order, and then the files stay in the order of their making.
            _ = sort_by_ancestry(&mut files);
        }
        Self { files }
    }

    /// Every part of every file, with that file's name.
    pub(super) fn parts(&self) -> Vec<(&str, Part<'_>)> {
        self.files
            .iter()
            .flat_map(|(name, file)| Part::all_of(file).into_iter().map(move |part| (name.as_str(), part)))
            .collect()
    }

    /// Among several files, an export tells equal labels apart by their file, as if that were a setting.
    pub(super) fn in_file(&self, label: String, file: &str) -> String {
        if self.files.len() > 1 { format!("{label} file={file}").trim_start().to_owned() } else { label }
    }

    pub(super) fn title(&self) -> String {
        match &self.files[..] {
            [(_, file)] => title::of(file),
            [(before, _), (after, _)] => format!("{} and {}", brief(before), brief(after)),
            files => format!("{} result files", files.len()),
        }
    }

    pub(super) fn sources(&self) -> Vec<FileFacts> {
        self.files.iter().map(source).collect()
    }
}
