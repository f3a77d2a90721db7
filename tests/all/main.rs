//! The integration tests, in one binary so that linking stays quick.

#[cfg(feature = "trends")]
mod browser;
mod cases;
mod command;
mod compare;
mod counters;
mod engines;
mod gate;
mod generate;
mod inputs;
#[cfg(feature = "kafka")]
mod kafka;
mod live;
mod load;
mod model;
mod outside;
mod pacing;
mod pattern_language;
mod patterns;
mod report;
mod restarts;
mod rules;
mod run;
mod sidecar;
mod sketches;
mod tokenizers;
#[cfg(feature = "topology")]
mod topology;
#[cfg(feature = "topology")]
mod topology_faults;
#[cfg(feature = "trends")]
mod trends;
#[cfg(feature = "trends")]
mod trends_feeds;
mod usage;

/// Property tests that give the same cases on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(20_170_827);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
