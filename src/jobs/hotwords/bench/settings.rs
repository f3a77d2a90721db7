//! The settings of a hot-word workload.

use std::path::PathBuf;

use super::dataset::DatasetSource;
use crate::engine::alert::{Alerting, Emit, Threshold};
use crate::engine::count::{BASELINE, algorithms};
use crate::engine::select::Selection;
use crate::engine::{Counting, Engine, Execution, Query, WatchSettings};
use crate::harness::standard::DEFAULT_MIN_F1;
use crate::harness::{Load, LoadSettings, MeasurementSettings, SLOT};
use crate::input::Reading;
use crate::input::generator::{GeneratorSettings, Shape};
use crate::jobs::hotwords::Distribution;
use crate::settings::declare_settings;
use crate::support::error::Result;
use crate::support::units::{Count, Real, Size, require, within};

declare_settings! {
    #[derive(Debug)]
    pub struct Settings, SettingsLayer, "" {
        pub job: Option<String>,
        pub description: Option<String>,
        /// Measure on this file, not on a generated stream
        // The generator's rate would replace the file's own times.
        #[setting(flag("FILE"), path, displaces(&["rate", "burst"]))]
        pub input: Option<PathBuf>,
        /// Ask for the K most frequent words of every tick, in place of those that reach a threshold
        #[setting(flag("K"), displaces(&["threshold"]), under("Window and words"))]
        pub top: Option<Count>,
        /// Give each algorithm the words one by one, on one thread and with no combiner, and report its items a second
        #[setting(switch, single, displaces(&["engine", "threads"]), under("Counting"))]
        pub one_by_one: Option<bool>,
        /// On how many seeds, for the stream, the hashes and the order of the adds [default: 3, or 8 with --tune]
        // Only `compare` has the flag, and `prepare_to_compare` gives it that default.
        #[setting(flag("N"), single)]
        pub seeds: Count = Count(1),
        /// The accuracy that is enough [default: 0.99]
        #[setting(flag("F"), single)]
        pub min_f1: Option<Real>,
        /// Search for the least memory in which each algorithm reaches --min-f1, up to --memory or else to what exact
        /// counting takes, and end with the command to run
        #[setting(switch, single, displaces(&["memory", "epsilon", "width"]))]
        pub tune: bool,
        /// Keeps all the datasets of a sweep in memory at once, so that cases on different ones are interleaved too.
        pub interleave: bool,
        /// How much text is made beforehand, to be repeated
        #[setting(flag("SIZE"), under("The offered load"))]
        pub pool: Size = Size(256 << 20),
    } with {
        pub measurement: MeasurementSettings,
        pub generator: GeneratorSettings,
        pub reading: Reading,
        pub query: Query,
        pub selection: Selection,
        pub distribution: Distribution,
        pub counting: Counting,
        pub execution: Execution,
        pub pacing: LoadSettings,
    }
}

/// `compare` runs every algorithm on three seeds unless it is told otherwise, and always an exact one, at full speed.
pub fn prepare_to_compare(layer: &mut SettingsLayer) {
    layer.pacing.load.clear();
    layer.pacing.duration.clear();
    let tunes = layer.tune.first() == Some(&true);
    layer.seeds.set_default(Count(if tunes { 8 } else { 3 }));
    if tunes {
        // The search ends at the edge of what is enough. On several threads the order of the adds, and with it a sketch's
        // answer, changes from run to run, so the advised command could fall short.
        layer.execution.threads.set_default(Count(1));
    }
    layer.measurement.repetitions.set_default(Some(Count(1)));
    let mut algos = layer.counting.algo.all().to_vec();
    if algos.is_empty() {
        algos = algorithms().to_vec();
    }
    if !algos.iter().any(|algo| algo.is_exact()) {
        algos.push(BASELINE);
    }
    layer.counting.algo.set_all(algos);
}

impl Settings {
    /// Refuses, before any work starts, values that are each well formed but cannot be used.
    pub fn check(&self) -> Result<()> {
        self.watch().check()?;
        self.measurement.check()?;
        self.generator.check()?;
        self.distribution.check()?;
        within("seeds", self.seeds.0, 1, 1000)?;
        require(self.min_f1.is_none_or(|f1| f1.0 <= 1.0), "--min-f1 must be at most 1")?;
        require(self.selection.examples.is_none(), "--examples is for watch, as no example is checked")?;
        let is_plain = self.selection == Selection::default();
        require(is_plain || !self.distribution.is_distributed(), "several processes count every word of every record")?;
        let Some(load) = self.load() else { return Ok(()) };
        require(
            is_plain && self.top.is_none() && !self.query.is_by_records(),
            "under --load every word counts, in a window of time, against a --threshold",
        )?;
        require(self.seeds.0 == 1, "under --load there is one seed: use --repetitions, or a list for --seed")?;
        load.check()?;
        require(self.query.tick.0 % SLOT == 0, "under --load, --tick must be whole milliseconds")?;
        require((1..=2 << 30).contains(&self.pool.0), "--pool must be from 1B to 2GiB")
    }

    /// What the contender runs with. It gives every hot word at every tick, so that all of them can be checked.
    pub fn watch(&self) -> WatchSettings {
        let Self { generator, mut reading, mut query, selection, mut counting, execution, top, .. } = self.clone();
        let GeneratorSettings { mut rate, seed, .. } = generator;
        if self.input.is_none() {
            // These describe the corpus and the generator. The generated stream is native TSV, with its own times.
            rate = None;
            reading = Reading::default();
        }
        if top.is_some() {
            query.threshold.get_or_insert(Threshold::of_count(1));
        }
        // A sketch's error is what is measured here, so it must not stop the run.
        if counting.has_default_size() {
            counting.memory = Some(Size(counting.memory_bytes()));
        }
        let alerting = Alerting { emit: Emit::Ticks, top, ..Alerting::default() };
        WatchSettings {
            rate,
            seed,
            reading,
            query,
            selection,
            counting,
            execution,
            alerting,
            ..WatchSettings::default()
        }
    }

    /// All that the right answer depends on, beside the dataset.
    pub fn question(&self) -> (Query, Selection, Option<Count>) {
        (self.query.clone(), self.selection.clone(), self.top)
    }

    /// Settings that read and select as a contender's do, whatever it counts with.
    pub fn for_reading(&self) -> WatchSettings {
        let mut watch = WatchSettings { counting: Counting::default(), ..self.watch() };
        watch.query.threshold.get_or_insert(Threshold::of_count(1));
        watch
    }

    /// Puts in place the settings that `--one-by-one` stands for.
    pub fn settle(&mut self) -> Result<()> {
        if self.one_by_one != Some(true) {
            return Ok(());
        }
        let Execution { engine, threads, .. } = self.execution;
        let is_free = [Execution::default().engine, Engine::Routed].contains(&engine)
            && [Execution::default().threads, Count(1)].contains(&threads)
            && !self.distribution.is_distributed();
        require(is_free, "--one-by-one is --engine routed on one thread")?;
        self.execution = Execution { engine: Engine::Routed, threads: Count(1), ..self.execution };
        Ok(())
    }

    /// Whether our own contender is run as a whole process.
    pub fn times_processes(&self) -> bool {
        self.measurement.times_processes() || self.distribution.is_distributed()
    }

    pub fn min_f1(&self) -> f64 {
        self.min_f1.map_or(DEFAULT_MIN_F1, |f1| f1.0)
    }

    pub fn load(&self) -> Option<Load> {
        self.pacing.load(self.generator.seed)
    }

    pub fn shape(&self) -> Shape {
        self.generator.shape(self.query.tick)
    }

    pub fn source(&self) -> DatasetSource {
        let reading = self.reading.clone();
        let GeneratorSettings { corpus, rate, .. } = self.generator.clone();
        match self.input.clone() {
            Some(path) => DatasetSource::File { path, reading, rate, is_by_records: self.query.is_by_records() },
            None => DatasetSource::Generated { corpus, reading, shape: self.shape(), tweets: self.generator.tweets() },
        }
    }
}
