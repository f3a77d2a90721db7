//! One of our own configurations, given its tweets by the clock.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::contender::judged;
use super::pass::Pass;
use super::pool::Pools;
use super::reference::Numbering;
use super::score::{Score, Scorer, Terms};
use super::script::{Script, hot_rows};
use super::summary::Started;
use super::truth::WORDS_TO_FIND;
use super::{Pipeline, Rows, Settings, Summary};
use crate::alert::{Alert, AlertWriter, Emit, Output, parse_tsv_row};
use crate::engine::Meter;
use crate::error::{Context, Error, Result};
use crate::harness::{Contender, Failure, Load, Pacer, Sample, Trial, Turn};
use crate::input::{Chunk, Feed, InputOptions, Lateness, Origin, Poll, Pull, Stamps, Timing};
use crate::notice::Notebook;
use crate::time::{Span, Tick, Window};
use crate::units::Count;

const SPOOL: &str = "a temporary file for the rows (see TMPDIR)";

pub struct Paced {
    pub settings: Settings,
    pub pools: Rc<RefCell<Pools>>,
}

struct PacedFeed {
    pacer: Pacer,
    script: Script,
    origin: Arc<Origin>,
    tweets_per_chunk: u64,
    nanos_spent: AtomicU64,
}

impl Pull for PacedFeed {
    fn pull(&self, chunk: &mut Chunk) -> Result<Poll> {
        crate::interrupt::check()?;
        let started = Instant::now();
        let release = match self.pacer.take(self.tweets_per_chunk) {
            Turn::Take(release) => release,
            Turn::Wait(wait) => return Ok(Poll::Pending(Some(started + wait))),
            Turn::End => return Ok(Poll::End),
        };
        let mut buffer = std::mem::take(&mut chunk.buffer);
        buffer.clear();
        self.script.pool_at(release.time).lines.pieces(release.items).for_each(|piece| buffer.extend_from_slice(piece));
        *chunk = Chunk {
            number: release.number,
            origin: Some(self.origin.clone()),
            range: 0..buffer.len(),
            buffer,
            paced: Some((release.time, release.complete_until)),
            ..Chunk::default()
        };
        self.nanos_spent.fetch_add(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
        Ok(Poll::Ready)
    }

    fn processed(&self, chunk: &Chunk) {
        self.pacer.done(chunk.number);
    }
}

/// Rows wait on disk to be checked, so that a long trial's memory stays flat.
struct Spool<'a> {
    file: File,
    writer: AlertWriter,
    window: Window,
    pacer: &'a Pacer,
    first_open: Tick,
}

impl Rows for Spool<'_> {
    fn take(&mut self, rows: &[Alert], first_open: Tick) -> Result<()> {
        self.writer.write(rows, &mut self.file).context(SPOOL)?;
        for tick in std::mem::replace(&mut self.first_open, first_open)..first_open {
            self.pacer.answered(self.window.start_of(tick + 1));
        }
        Ok(())
    }

    fn discard(&mut self) -> Result<()> {
        Err(Error::Disordered)
    }
}

impl Contender for Paced {
    fn paced(&self, load: &Load) -> Result<Trial, Failure> {
        let (mut pools, window) = (self.pools.borrow_mut(), self.settings.window()?);
        let script = Script::new(load, window, &self.settings.burst, &mut pools)?;
        let threshold =
            self.settings.threshold.unwrap_or_else(|| Count(script.typical_count(WORDS_TO_FIND, &pools.numbering)));
        let settings = Settings { threshold: Some(threshold), ..self.settings.clone() };
        let (pipeline, meter) = (Pipeline::new(&settings, Emit::Ticks)?, Arc::new(Meter::default()));
        let gauge = meter.clone();
        let source = Arc::new(PacedFeed {
            pacer: Pacer::new(load, Arc::new(Instant::now()), Box::new(move || gauge.bytes())),
            origin: Arc::new(Origin::native("the pool", &InputOptions { ignore_times: true, ..Default::default() })),
            tweets_per_chunk: (settings.read_size.0 / script.pool_at(0).bytes_per_tweet()).max(1),
            script,
            nanos_spent: AtomicU64::new(0),
        });
        let (file, writer) = (tempfile::tempfile().context(SPOOL)?, AlertWriter::new(Output::Tsv, window, false));
        let mut spool = Spool { file, writer, window, pacer: &source.pacer, first_open: 0 };
        let timing = Timing { window, stamps: Stamps::Own, lateness: Lateness::Allow(Span::ZERO), idle: None };
        let (feed, notebook) = (&Feed::Pulled(source.clone()), Notebook::default());
        let (mut pass, started) = (Pass::new(&pipeline, timing, true, meter, notebook.notify())?, Started::now());
        pass.leg(feed, None, &mut spool)?;
        let summary = pass.finish(started)?;
        let generating = source.nanos_spent.load(Ordering::Relaxed) as f64 / 1e9;
        let paced = source.pacer.finish(generating / (summary.seconds * settings.threads.0 as f64));
        let score = score(&source, spool.file, &settings, &summary, &pools.numbering)?;
        let words = (paced.sample.tweets as f64 * score.words as f64 / score.tweets.max(1) as f64) as u64;
        let mut trial = judged(&settings, summary, score, notebook.take())?;
        trial.details.insert("threshold".to_owned(), threshold.0 as f64);
        let Sample { seconds, tweets, load, .. } = paced.sample;
        let sample = Sample { seconds, tweets, words, load, ..trial.sample };
        Ok(Trial { sample, latency: paced.latency, alert_latency: paced.alert_latency, ..trial })
    }
}

fn score(
    source: &PacedFeed,
    mut spool: File,
    settings: &Settings,
    summary: &Summary,
    words: &Numbering,
) -> Result<Score> {
    let (window, threshold) = (settings.window()?, settings.threshold.map_or(1, |threshold| threshold.0));
    spool.rewind().context(SPOOL)?;
    let read = |line: std::io::Result<String>| {
        parse_tsv_row(&line.context(SPOOL)?, window).ok_or_else(|| Error::invalid(format!("{SPOOL} is damaged")))
    };
    let mut rows = BufReader::new(spool).lines().map(read).peekable();
    let (mut scorer, released) = (Scorer::new(Terms::new(settings, Some(summary), 0)?), source.pacer.released());
    let occurrences = source.script.slide(released, words, |tick, totals| {
        let of_tick = std::iter::from_fn(|| rows.next_if(|row| !row.as_ref().is_ok_and(|row| row.tick > tick)));
        let true_count = |row: &Alert| words.get_index_of(&row.word).map_or(0, |number| totals[number]);
        scorer.compare(&hot_rows(tick, totals, words, threshold), &of_tick.collect::<Result<Vec<_>>>()?, true_count);
        Ok(())
    })?;
    scorer.compare(&[], &rows.collect::<Result<Vec<_>>>()?, |_| 0);
    Ok(scorer.finish(released.0, occurrences))
}
