//! One of our own configurations, run inside this process.

use std::rc::Rc;

use super::score::{Score, Terms};
use super::stream::Stream;
use super::truth::Truth;
use super::{Pipeline, Settings, Summary};
use crate::alert::Emit;
use crate::engine::Engine;
use crate::harness::{Contender, Failure, Sample, Trial};
use crate::notice::Notebook;
use crate::workload::START;

pub struct InProcess {
    pub settings: Settings,
    pub stream: Rc<Stream>,
    pub truth: Rc<Truth>,
}

impl Contender for InProcess {
    fn trial(&self) -> Result<Trial, Failure> {
        let (pipeline, input) = (Pipeline::new(&self.settings, Emit::Ticks)?, self.stream.open(&self.settings)?);
        let (mut rows, notebook) = (Vec::new(), Notebook::default());
        let summary = pipeline.run(&input, &mut rows, &notebook.notify())?;
        let score = self.truth.score(&rows, Terms::new(&self.settings, Some(&summary), START)?)?;
        judged(&self.settings, summary, score, notebook.take())
    }
}

/// Checks a finished run, outside the timing.
pub fn judged(settings: &Settings, summary: Summary, score: Score, notices: Vec<String>) -> Result<Trial, Failure> {
    if (summary.fates.counted < score.tweets) || summary.words != score.words {
        let Summary { fates, words, .. } = summary;
        return Err(Failure::Wrong(format!(
            "it found {words} words in {} tweets, not {} in {}",
            fates.counted, score.words, score.tweets
        )));
    }
    let counts = settings.engine != Engine::Limit;
    if let Some(difference) = score.first_difference.filter(|_| counts && settings.is_exact()) {
        return Err(Failure::Wrong(difference));
    }
    let details = [
        ("rows", summary.rows as f64),
        ("detected_hot_keys", summary.detected_hot_keys as f64),
        ("engine_bytes", summary.engine_bytes as f64),
        ("words_held", summary.words_held as f64),
        ("words_with_trees", summary.words_with_trees as f64),
        ("candidate_overflows", summary.candidate_overflows as f64),
        ("error_bound", summary.error_bound as f64),
        ("shard_imbalance", summary.shard_imbalance),
        ("serial_share", summary.serial_share),
    ];
    let estimates = summary.estimated_counts.into_iter().flat_map(|counts| {
        [
            ("estimated_counts_min", counts.min as f64),
            ("estimated_counts_mean", counts.mean),
            ("estimated_counts_max", counts.max as f64),
        ]
    });
    Ok(Trial {
        sample: Sample {
            seconds: summary.seconds,
            cpu_seconds: summary.cpu_seconds,
            tweets: score.tweets,
            words: score.words,
            memory_bytes: counts.then_some(summary.memory_bytes),
            accuracy: counts.then_some(score.accuracy),
            ..Sample::default()
        },
        latency: summary.batch_latency,
        workers: summary
            .workers
            .iter()
            .filter_map(|times| serde_json::to_value(times).and_then(serde_json::from_value).ok())
            .collect(),
        details: details
            .into_iter()
            .chain(estimates)
            .chain(settings.sampling().map(|sampling| ("sample", sampling.chance)))
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
        // What is said of the input was said once, when the reference read it.
        notes: notices.into_iter().filter(|notice| notice.starts_with(settings.algo.name)).collect(),
        ..Trial::default()
    })
}
