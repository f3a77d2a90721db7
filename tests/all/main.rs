//! The integration tests, in one binary so that linking stays quick.

mod actions;
mod bench;
mod bisect;
#[cfg(feature = "trends")]
mod browser;
mod cases;
mod clocks;
mod closures;
mod command;
mod compare;
mod counters;
mod engines;
mod escapes;
mod explain;
mod fields;
mod filter_track;
mod findings;
mod follow;
mod formats;
mod gate;
mod generate;
mod github_action;
mod growth;
mod guide;
mod history;
mod history_imports;
mod http;
mod http_traffic;
mod imports;
mod inputs;
#[cfg(feature = "kafka")]
mod kafka;
mod library;
mod live;
mod load;
mod model;
#[cfg(feature = "topology")]
mod nodes;
mod numbers;
mod pacing;
#[cfg(feature = "trends")]
mod page;
mod pattern_language;
mod pattern_runs;
mod patterns;
mod private_files;
mod process_trees;
mod project_file;
mod questions;
mod recipes;
mod regex_fields;
mod replay;
mod report;
mod restarts;
mod result_format;
mod rotations;
mod rule_files;
mod rules;
mod run;
mod secrets;
mod selection;
mod shapes;
#[cfg(target_os = "linux")]
mod shared_core;
mod shares;
mod sidecar;
mod sides;
mod signals;
mod sketches;
mod stored;
mod streams;
mod subprocess;
mod suites;
mod summary;
mod systems;
mod times;
mod tokenizers;
#[cfg(feature = "topology")]
mod topology;
#[cfg(feature = "topology")]
mod topology_faults;
#[cfg(feature = "topology")]
mod topology_programs;
mod toy_job;
mod traces;
mod trees;
#[cfg(feature = "trends")]
mod trends;
#[cfg(feature = "trends")]
mod trends_api;
#[cfg(feature = "trends")]
mod trends_feeds;
#[cfg(feature = "trends")]
mod trends_page;
#[cfg(feature = "trends")]
mod trends_polling;
mod usage;
mod verdicts;
mod web_server;
mod whole_answers;
mod without_linux;

use std::path::{Path, PathBuf};

/// Every file in a folder of the package, at any depth.
fn files_under(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(path) } else { vec![path] }).collect()
}

/// Property tests that give the same cases on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(20_170_827);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
