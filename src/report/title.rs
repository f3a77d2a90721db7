//! What a report on one file is called, and the lines under that which say what was asked.

use itertools::Itertools;
use serde_json::Value;

use super::names::{brief, capitalised, listed, told_apart};
use super::part::Part;
use crate::harness::{Case, Experiment, Results};
use crate::settings::show_value;

const MAX_NAME: usize = 64;

/// A workload's description tells of its defaults, which flags may have changed, so the title comes from the cases.
pub fn of(file: &Results) -> String {
    if let Some(gate) = &file.gate {
        return format!("Gate: {} against {}", brief(&gate.head), brief(&gate.base));
    }
    let wording = file.metrics.wording;
    let answering = || file.results.iter().map(|result| &result.case).filter(|case| !case.is_limit());
    let name_of = |case: &Case| {
        let own = if wording.algo.is_some() || case.is_command() { &case.algo } else { &case.engine };
        case.template.as_ref().or(case.name.as_ref()).unwrap_or(own).clone()
    };
    let names = told_apart(&answering().map(name_of).unique().collect_vec(), MAX_NAME);
    let experiment = match file.experiment {
        Experiment::Compare => "comparison",
        Experiment::Bench => "timing",
        other => other.name(),
    };
    let mut title = match wording.title {
        Some(job) if names.is_empty() => job.to_owned(),
        Some(job) if file.experiment == Experiment::Run => format!("{job}: {}", listed(&names, 4)),
        Some(job) => format!("{job}: {experiment} of {}", listed(&names, 4)),
        None if names.is_empty() => capitalised(experiment),
        None => format!("{} of {}", capitalised(experiment), listed(&names, 4)),
    };
    let engines = answering().map(|case| &case.engine).unique().collect_vec();
    if names.len() == 1 && engines.len() > 1 {
        title += &format!(" with {}", listed(engines, 4));
    }
    if let Some(input) = file.workload.get("input") {
        let paths = input.as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
        title += &format!(" on {}", listed(paths.iter().map(show_value), 2));
    }
    let parts = Part::all_of(file);
    let swept = parts.iter().flat_map(|part| &part.sweep.settings).map(|setting| wording.setting(&setting.key));
    let swept = swept.unique().collect_vec();
    if !swept.is_empty() && file.capacity.is_empty() {
        title += &format!(", by {}", listed(swept, 4));
    }
    title
}

/// The job's own lines, and the fault that each command was given.
pub fn subject(file: &Results) -> Vec<String> {
    let commands = file.workload.get("command").and_then(Value::as_array).into_iter().flatten();
    let fault =
        |command: &Value| Some(format!("Fault of {}: {}.", command["name"].as_str()?, command["fault"].as_str()?));
    (file.metrics.wording.subject)(&file.workload).into_iter().chain(commands.filter_map(fault)).collect()
}
