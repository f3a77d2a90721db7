//! Checks a finished run of our own engine, outside the timing, and collects its figures.

use super::metrics::{HOST_CPU, HOST_RESIDENT, ITEMS, SENT, WORDS};
use super::score::Score;
use super::settings::Settings;
use crate::engine::Engine;
use crate::engine::count::ALGORITHMS;
use crate::harness::standard::{CLAIMED_MEMORY, MEMORY};
use crate::harness::{Failure, Trial, figures_of};
use crate::jobs::hotwords::WatchSummary;
use crate::support::machine::HostUsage;

/// Adds what each host has used, if the run had several processes.
pub fn with_hosts(mut trial: Trial, summary: &WatchSummary) -> Trial {
    let hosts = &summary.hosts;
    if hosts.is_empty() {
        return trial;
    }
    for HostUsage { host, cpu_seconds, peak_resident_bytes, sent_bytes, .. } in hosts {
        trial = trial
            .with(&format!("{host} cpu_seconds"), *cpu_seconds)
            .with(&format!("{host} peak_resident_bytes"), *peak_resident_bytes as f64)
            .with(&format!("{host} sent_bytes"), *sent_bytes as f64);
    }
    let sent_bytes: f64 = hosts.iter().map(|used| used.sent_bytes as f64).sum();
    trial
        .with(SENT, sent_bytes / summary.record_counts.read.max(1) as f64)
        .with(HOST_CPU, hosts.iter().map(|used| used.cpu_seconds).reduce(f64::max))
        .with(HOST_RESIDENT, hosts.iter().map(|used| used.peak_resident_bytes as f64).reduce(f64::max))
}

/// Adds what the engine says of itself.
fn with_counters(trial: Trial, summary: &WatchSummary) -> Trial {
    let estimates = summary.estimated_counts;
    trial
        .with("rows", summary.rows as f64)
        .with("detected_hot_keys", summary.detected_hot_keys as f64)
        .with("engine_bytes", summary.engine_bytes as f64)
        .with("words_held", summary.words_held as f64)
        .with("words_with_trees", summary.words_with_trees as f64)
        .with("candidate_overflows", summary.candidate_overflows as f64)
        .with("error_bound", summary.error_bound as f64)
        .with("shard_imbalance", summary.shard_imbalance)
        .with("serial_share", summary.serial_share)
        .with("estimated_counts_min", estimates.map(|counts| counts.min as f64))
        .with("estimated_counts_mean", estimates.map(|counts| counts.mean))
        .with("estimated_counts_max", estimates.map(|counts| counts.max as f64))
}

pub fn checked_trial(
    settings: &Settings,
    summary: WatchSummary,
    score: Score,
    notices: Vec<String>,
) -> Result<Trial, Failure> {
    let Score { tweets, words, first_difference, accuracy } = score;
    let counted = summary.record_counts.counted;
    if counted < tweets || summary.words != words {
        let found = summary.words;
        return Err(Failure::Wrong(format!("it found {found} words in {counted} tweets, not {words} in {tweets}")));
    }
    let algo = settings.counting.algo.name;
    let mut trial = Trial::new(tweets, summary.seconds).with(WORDS, words as f64);
    if settings.execution.engine != Engine::Limit {
        if settings.counting.is_exact()
            && let Some(difference) = first_difference
        {
            return Err(Failure::Wrong(difference));
        }
        trial = accuracy.record(trial.with(MEMORY, summary.memory_bytes as f64));
        let counting_seconds: f64 = summary.workers.iter().map(|worker| worker.counting).sum();
        let items_per_second = Some(words as f64 / counting_seconds).filter(|rate| rate.is_finite());
        trial = trial.with(ITEMS, items_per_second.filter(|_| settings.one_by_one == Some(true)));
        let is_ours = ALGORITHMS.iter().any(|algorithm| algorithm.name == algo);
        if !is_ours {
            trial = trial.with(CLAIMED_MEMORY, 1.0);
        }
    }
    trial = with_hosts(trial, &summary);
    trial = with_counters(trial, &summary);
    trial.sample.cpu_seconds = summary.cpu_seconds;
    trial.latency = summary.batch_latency;
    trial.workers = summary.workers.iter().map(figures_of).collect();
    // Notices about the input were shown once already, when the reference read it.
    trial.notes.extend(notices.into_iter().filter(|notice| notice.starts_with(algo)));
    Ok(trial.with("sample", settings.watch().sampling().map(|sampling| sampling.chance)))
}
