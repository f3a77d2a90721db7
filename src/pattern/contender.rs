//! The ways in which the harness runs a pattern, and the right answer that each run is held to.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use rayon::prelude::*;

use super::block::{Block, Filters};
use super::evaluate::Engine;
use super::event::Match;
use super::matcher::{Matcher, THE_END};
use super::output::{Output, render};
use super::{Query, Settings, decode, reference, stream};
use crate::error::{Context, Error, Result, excerpt};
use crate::harness::{Contender, Failure, Load, Pacer, Runner, Sample, Trial, Turn, run_measured};
use crate::input::{Input, InputOptions};
use crate::latency::Latencies;
use crate::notice::Notify;
use crate::time::Span;
use crate::units::rounded_count;
use crate::{files, interrupt, sys};

/// How many events one thread filters at a time.
const SLICE: u64 = 32_768;
const MAX_EVENTS: u64 = 200_000_000;

pub struct Truth {
    query: Query,
    events: Block,
    matches: Vec<Match>,
    path: PathBuf,
    /// It holds the query, and a generated stream.
    folder: tempfile::TempDir,
}

impl Truth {
    pub fn new(settings: &Settings, notify: &Notify) -> Result<Self> {
        let (query, sensors, folder) =
            (settings.query()?, settings.sensors(), tempfile::tempdir().context("a temporary folder")?);
        files::write_whole(&folder.path().join("query"), query.source.text.as_bytes())?;
        let path = settings.input.clone().unwrap_or_else(|| folder.path().join("events.csv"));
        if settings.input.is_none() {
            if sensors.length.as_seconds() / 20.0 * sensors.count as f64 > MAX_EVENTS as f64 {
                return Err(Error::invalid(format!("that is over {MAX_EVENTS} events: lower --length or --sensors")));
            }
            std::fs::File::create(&path)
                .and_then(|mut file| sensors.write(&mut file).and_then(|()| file.sync_data()))
                .context(path.display())?;
        }
        let input = Input::open(std::slice::from_ref(&path), decode::options(&query, InputOptions::default()))?;
        let is_news = |message: &String| settings.input.is_some() || !message.contains("read as");
        let notebook = crate::notice::Notebook::default();
        let events = stream::load(&query, &input, &notebook.notify())?;
        notebook.take().into_iter().filter(is_news).for_each(|message| notify(message));
        if events.times.is_empty() {
            return Err(Error::invalid("there are no events"));
        }
        let matches = reference::matches(&query, &events)?;
        notify(format!("{} events, {} matches", rounded_count(events.times.len() as f64), matches.len()));
        Ok(Self { query, events, matches, path, folder })
    }

    fn len(&self) -> u64 {
        self.events.times.len() as u64
    }

    /// The same in every lap over the events. `count` is held only to the events at which matches end.
    fn digest(&self, found: &Match, engine: Engine) -> u64 {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        match engine {
            Engine::Count => hasher.write_u64(found.end.1 % self.len()),
            _ => found.ids().for_each(|id| hasher.write_u64(id.map_or(u64::MAX, |id| id % self.len()))),
        }
        hasher.finish()
    }

    /// The number of matches in the first `events` of laps over the stream, and the sum of their digests.
    fn tally(&self, events: u64, engine: Engine) -> (u64, u64) {
        let distinct = self.matches.iter().dedup_by(|a, b| engine == Engine::Count && a.end == b.end);
        distinct.fold((0, 0), |(count, sum), found| {
            let laps = events / self.len() + u64::from(found.end.1 < events % self.len());
            (count + laps, sum.wrapping_add(laps.wrapping_mul(self.digest(found, engine))))
        })
    }
}

pub struct InMemory {
    pub settings: Settings,
    pub truth: Rc<Truth>,
}

/// A matcher that is given the events in laps, each of which starts a window after the one before has ended.
struct Laps<'a> {
    truth: &'a Truth,
    engine: Engine,
    filters: Filters,
    matcher: Matcher,
    tally: (u64, u64),
}

impl Laps<'_> {
    fn feed(&mut self, numbers: Range<u64>) -> Result<()> {
        let (events, len, filters) = (&self.truth.events, self.truth.len(), &self.filters);
        let lap_time = events.times[len as usize - 1] - events.times[0] + self.truth.query.window.0;
        let delay = |number: u64| ((number / len) as i64).checked_mul(lap_time).filter(|&delay| delay < THE_END / 2);
        let watermark = delay(numbers.end)
            .ok_or_else(|| Error::invalid("the stream is too short to be repeated so often"))?
            + events.times[(numbers.end % len) as usize];
        let ends = |&start: &u64| {
            Some((start + SLICE).min((start / len + 1) * len).min(numbers.end)).filter(|_| start < numbers.end)
        };
        let slices: Vec<(u64, u64)> = std::iter::successors(Some(numbers.start), ends).tuple_windows().collect();
        let select = |&(start, end): &(u64, u64)| {
            let first = start - start % len;
            filters.select(events, (start - first) as usize..(end - first) as usize, first, delay(start).unwrap_or(0))
        };
        let selected: Vec<_> = match slices.len() {
            ..2 => slices.iter().map(select).collect(),
            _ => self.matcher.pool().install(|| slices.par_iter().map(select).collect()),
        };
        selected.into_iter().for_each(|events| self.matcher.push(events));
        self.release(watermark)
    }

    fn release(&mut self, watermark: i64) -> Result<()> {
        let Self { truth, engine, matcher, tally, .. } = self;
        matcher.release(watermark, &mut |found| {
            *tally = found
                .iter()
                .fold(*tally, |(count, sum), found| (count + 1, sum.wrapping_add(truth.digest(found, *engine))));
            interrupt::check()
        })
    }

    fn judge(self, events: u64, mut trial: Trial) -> Result<Trial, Failure> {
        let right = self.truth.tally(events, self.engine);
        if self.tally != right {
            return Err(Failure::Wrong(format!("its {} matches are not the reference's {}", self.tally.0, right.0)));
        }
        trial
            .details
            .extend([("matches".to_owned(), right.0 as f64), ("held".to_owned(), self.matcher.peak_held as f64)]);
        Ok(trial)
    }
}

impl InMemory {
    fn laps(&self) -> Result<Laps<'_>> {
        let (Settings { engine, threads, .. }, query) = (&self.settings, &self.truth.query);
        let matcher = Matcher::new(query, *engine, threads.0 as usize, self.settings.limit())?;
        Ok(Laps { truth: &self.truth, engine: *engine, filters: Filters::new(query), matcher, tally: (0, 0) })
    }
}

impl Contender for InMemory {
    fn trial(&self) -> Result<Trial, Failure> {
        let (mut laps, events, mut latency) = (self.laps()?, self.truth.len(), Latencies::default());
        let (step, started, cpu) = (2 * SLICE * self.settings.threads.0, Instant::now(), sys::process_cpu_time());
        for start in (0..events).step_by(step as usize) {
            let batch_started = Instant::now();
            laps.feed(start..events.min(start + step))?;
            latency.record(batch_started.elapsed(), 1);
        }
        laps.release(THE_END)?;
        let (seconds, cpu_seconds) = (started.elapsed().as_secs_f64(), (sys::process_cpu_time() - cpu).as_secs_f64());
        laps.judge(
            events,
            Trial {
                sample: Sample { seconds, cpu_seconds, tweets: events, ..Sample::default() },
                latency,
                ..Trial::default()
            },
        )
    }

    fn paced(&self, load: &Load) -> Result<Trial, Failure> {
        let (mut laps, pacer) = (self.laps()?, Pacer::new(load, Arc::new(Instant::now()), Box::new(|| 0)));
        loop {
            match pacer.take(2 * SLICE * self.settings.threads.0) {
                Turn::Take(release) => laps.feed(release.items).map(|()| pacer.done(release.number))?,
                Turn::Wait(wait) => std::thread::sleep(wait),
                Turn::End => break,
            }
        }
        let trial = pacer.finish(0.0);
        laps.release(THE_END)?;
        laps.judge(pacer.released().0, trial)
    }
}

/// A whole process, from the file to its rows.
pub struct Outside {
    pub runner: Runner,
    pub timeout: Span,
    pub settings: Settings,
    pub truth: Rc<Truth>,
}

impl Contender for Outside {
    fn trial(&self) -> Result<Trial, Failure> {
        let (Self { settings, truth, .. }, folder) = (self, tempfile::tempdir().context("a temporary folder")?);
        let [input, query] = [&truth.path, &truth.folder.path().join("query")].map(|path| path.display().to_string());
        let (finished, is_sample) = match &self.runner {
            Runner::Command(command) => {
                let values = [("{input}", input), ("{pattern}", query), ("{threads}", settings.threads.0.to_string())];
                (command.run(&[&values[..], &settings.thresholds()].concat(), self.timeout, folder.path())?, false)
            }
            Runner::Wordstorm(program) => {
                // This finds out whether the engine takes the pattern at all.
                Matcher::new(&truth.query, settings.engine, 1, settings.limit())?;
                let flags = format!(
                    "pattern run --engine={} --threads={} --max-partial={} --",
                    settings.engine,
                    settings.threads.0,
                    settings.limit().0
                );
                let arguments: Vec<_> = [program.display().to_string()]
                    .into_iter()
                    .chain(flags.split(' ').map(str::to_owned))
                    .chain([query, input])
                    .collect();
                (run_measured(&arguments, self.timeout, folder.path())?, settings.engine == Engine::Count)
            }
        };
        let (given, mut right) = (files::read_text(&finished.stdout)?, String::new());
        truth.matches.iter().for_each(|found| render(&truth.query, found, Output::Tsv, false, &mut right));
        let [given, right] = [&given, &right].map(|rows| rows.lines().sorted_unstable().collect::<Vec<_>>());
        let (known, expected) = (
            right.iter().collect::<HashSet<_>>(),
            if is_sample { truth.tally(truth.len(), Engine::Count).0 } else { right.len() as u64 },
        );
        if let Some(row) = given.iter().find(|row| !known.contains(row)) {
            return Err(Failure::Wrong(format!("{} is not a match", excerpt(row.as_bytes()))));
        }
        if given.len() as u64 != expected || (!is_sample && given != right) {
            return Err(Failure::Wrong(format!("its {} matches are not the reference's {expected}", given.len())));
        }
        let mut trial = finished.trial(Sample { tweets: truth.len(), ..Sample::default() });
        trial.details.insert("matches".to_owned(), expected as f64);
        Ok(trial)
    }
}
