//! The rules of one run, which share one reading of the input.

use std::sync::Arc;

use itertools::Itertools;

use super::alert::{Alert, AlertWriter, Output, RowFormat, keep_top};
use super::examples::{self, Examples};
use super::select::{Extractor, Fields, Selected, Selector};
use super::{Meter, Pipeline, Shard, WatchSettings};
use crate::input::{Admitted, Input, InputOptions, Markup, ShownSteps};
use crate::support::error::{Error, Result};
use crate::support::time::{END_OF_TIME, Micros, Tick, Window};
use crate::support::units::{Count, Size, require, rounded_size};

/// An exact rule among several gets its share of these shards, and no fewer than the least.
const SHARDS: u64 = 64;
const LEAST_SHARDS: u64 = 8;
/// Several sketches leave a quarter of the memory limit for the rest of the process, but no more than this.
const MAX_RESERVE: u64 = 256 << 20;

pub struct RuleSet {
    /// How the input is read and how the work is spread. The other settings are each rule's own.
    pub settings: WatchSettings,
    /// The input's ticks, which divide those of every rule, and a window that is as long as the longest.
    pub window: Window,
    pub rule_windows: Vec<Window>,
    pub pipelines: Vec<Pipeline>,
    pub fields: Fields,
    pub clock_steps: ShownSteps,
    selectors: Vec<Selector>,
    examples: Vec<Option<Arc<Examples>>>,
    /// The record counts are logged after every this many records.
    pub log_every: Option<u64>,
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// If so, markup is removed once, as the input is read. Otherwise each rule gets the text as it is written.
fn shares_markup(settings: &WatchSettings, pipelines: &[Pipeline]) -> bool {
    pipelines.iter().all(|pipeline| pipeline.settings.reading.markup == settings.reading.markup)
}

impl RuleSet {
    /// One rule with no name.
    pub fn new(settings: WatchSettings) -> Result<Self> {
        Self::of(settings.clone(), vec![Pipeline::new(settings)?])
    }

    /// There must be at least one pipeline.
    pub fn of(mut settings: WatchSettings, mut pipelines: Vec<Pipeline>) -> Result<Self> {
        let by_records = pipelines.iter().map(|pipeline| pipeline.settings.query.is_by_records()).all_equal_value();
        if by_records.map_err(|_| Error::invalid("either all rules have a window of time, or none has"))? {
            settings.number_records();
        }
        let tick = pipelines.iter().fold(0, |tick, pipeline| gcd(tick, pipeline.window.tick.0));
        let longest = pipelines.iter().map(|pipeline| pipeline.window.length()).max().unwrap_or_default();
        let is_whole = |pipeline: &Pipeline| pipeline.window == Window::WHOLE_INPUT;
        require(pipelines.iter().map(is_whole).all_equal(), "either all rules have the window all, or none has")?;
        let window = Window::new(longest, Micros(tick))?;
        settings.query.tick = window.tick;
        let texts = || pipelines.iter().map(|pipeline| &pipeline.settings.reading.text_field);
        if let Ok(same) = texts().all_equal_value() {
            settings.reading.text_field.clone_from(same);
        } else if !texts().contains(&settings.reading.text_field) {
            // No rule counts the input's own text, but a table must still be told a column that it has.
            settings.reading.text_field = texts().flatten().next().cloned();
        }
        let is_shared = texts().all_equal() || texts().contains(&None);
        let shares_markup = shares_markup(&settings, &pipelines);
        let mut fields = Fields::default();
        let mut selectors = Vec::new();
        let count = pipelines.len() as u64;
        for (index, pipeline) in (0..).zip(&mut pipelines) {
            pipeline.rule.index = index;
            pipeline.rule.stride = pipeline.window.tick.0 / tick;
            let WatchSettings { reading, selection, counting, .. } = &mut pipeline.settings;
            let has_own_text = !is_shared || reading.text_field != settings.reading.text_field;
            let own_text = if has_own_text { reading.text_field.as_ref() } else { None };
            let has_own_markup = own_text.is_some() || !shares_markup;
            let markup = if has_own_markup { reading.markup } else { Some(Markup::None) };
            selectors.push(Selector::new(selection, own_text, markup, pipeline.name.as_deref(), &mut fields)?);
            if count > 1 && counting.shards.is_none() {
                if counting.algo.is_exact() {
                    counting.shards = Some(Count((SHARDS / count).max(LEAST_SHARDS)));
                } else if counting.epsilon.is_some() {
                    counting.shards = Some(Count(1));
                }
            }
        }
        let wanted = || pipelines.iter().map(|pipeline| pipeline.settings.selection.examples.filter(|n| n.0 > 0));
        let bytes = examples::MAX_BYTES / wanted().flatten().count().max(1);
        let examples = wanted().map(|wanted| Some(Examples::new(wanted?.0 as usize, bytes).into())).collect();
        let rule_windows = pipelines.iter().map(|pipeline| pipeline.window).collect();
        Ok(Self {
            settings,
            window,
            rule_windows,
            pipelines,
            fields,
            clock_steps: ShownSteps::default(),
            selectors,
            examples,
            log_every: None,
        })
    }

    /// The shortest time that is a whole number of every rule's ticks, unless that is too long to hold.
    pub fn common_tick(&self) -> Option<Micros> {
        let multiple = |common: i64, window: &Window| (common / gcd(common, window.tick.0)).checked_mul(window.tick.0);
        self.rule_windows.iter().try_fold(1, multiple).filter(|common| *common < END_OF_TIME).map(Micros)
    }

    pub fn max_memory(&self) -> Option<Size> {
        self.pipelines[0].max_memory
    }

    pub fn input_options(&self) -> Result<InputOptions> {
        let options = self.settings.input_options()?;
        let other_texts = self.fields.wanted.iter().filter(|field| field.is_text);
        Ok(InputOptions {
            markup: if shares_markup(&self.settings, &self.pipelines) { options.markup } else { Some(Markup::None) },
            other_texts: other_texts.map(|field| field.name.clone()).collect(),
            fields: self.fields.wanted.iter().map(|field| field.name.clone()).collect(),
            numeric_fields: self
                .fields
                .wanted
                .iter()
                .positions(|field| field.is_count || field.expected.is_numeric())
                .collect(),
            keeps_records_as_written: true,
            numbers_records: self.pipelines[0].settings.query.is_by_records(),
            is_text_unused: self.selectors.iter().all(Selector::has_own_text),
            ..options
        })
    }

    /// Whether a run over `input` first assumes time order, and so may have to take its rows back and start again.
    pub fn may_restart(&self, input: &Input) -> bool {
        self.settings.query.lateness.is_none() && !input.is_live()
    }

    /// The shards of one rule after another.
    pub fn shards_for_threads(&self, lateness: Micros, threads: usize) -> Result<Vec<Shard>> {
        self.check_sketches_fit(lateness)?;
        self.pipelines.iter().map(|pipeline| pipeline.shards_for_threads(lateness, threads)).flatten_ok().collect()
    }

    /// Each sketch is checked against the memory limit as it is built. This checks several of them together.
    fn check_sketches_fit(&self, lateness: Micros) -> Result<()> {
        let sketches = self.pipelines.iter().filter(|pipeline| !pipeline.settings.counting.algo.is_exact()).count();
        if sketches <= 1 {
            return Ok(());
        }
        let Some((limit, name)) = self.pipelines[0].memory_limit() else { return Ok(()) };
        let bytes = self.pipelines.iter().map(|pipeline| pipeline.sketch_bytes(lateness)).sum::<Result<u64>>()?;
        let room = limit - MAX_RESERVE.min(limit / 4);
        let [needed, shown_limit, shown_room] = [bytes, limit, room].map(rounded_size);
        require(
            bytes <= room,
            format_args!(
                "the sketches of {sketches} rules would take {needed}, and {name} is {shown_limit}, which leaves \
                 {shown_room} for them: give the rules a lower memory"
            ),
        )
    }

    /// If a sketch is overloaded before `first_open`, returns the tick from which no row may go out, and the error.
    pub fn overload(&self, meter: &Meter, first_open: Tick) -> Option<(Tick, Error)> {
        let overload = meter.overload().filter(|overload| overload.tick < first_open)?;
        Some((overload.tick, self.pipelines[usize::from(overload.rule)].overload_error(overload.tick)))
    }

    pub fn extractor(&self) -> Extractor<'_> {
        let rules = itertools::izip!(&self.selectors, &self.pipelines, &self.examples);
        Extractor::new(
            &self.fields,
            rules.map(|(selector, rule, examples)| (selector, &rule.splitter, examples.clone())),
        )
    }

    /// What the only rule selects of a chunk.
    pub fn select(&self, admitted: &Admitted<'_>) -> Result<Vec<Selected>> {
        self.selectors[0].select(&self.fields, admitted)
    }

    pub fn keeps_examples(&self) -> bool {
        self.examples.iter().any(Option::is_some)
    }

    /// Drops the records that no tick from `first_open` on has in its window.
    pub fn forget_examples(&self, first_open: Tick) {
        for (Pipeline { rule, .. }, examples) in self.pipelines.iter().zip(&self.examples) {
            let oldest = (first_open / rule.stride - rule.window_ticks + 1) * rule.stride;
            if let Some(examples) = examples {
                examples.forget_before(oldest);
            }
        }
    }

    /// Forgets what an abandoned pass has left behind.
    pub fn restart(&self) {
        self.fields.restart();
        self.examples.iter().flatten().for_each(|examples| examples.forget_before(Tick::MAX));
    }

    /// Cuts the shards' sorted rows down to each rule's top, and scales sampled counts up. If that changes any, they
    /// are copied to `adjusted`.
    pub fn final_rows<'a>(&self, rows: &'a [Alert], adjusted: &'a mut Option<Vec<Alert>>) -> &'a [Alert] {
        if self.pipelines.iter().all(|pipeline| pipeline.rule.top.is_none() && pipeline.settings.sampling().is_none()) {
            return rows;
        }
        let kept = adjusted.insert(Vec::new());
        for rows in rows.chunk_by(|a, b| (a.tick, a.rule) == (b.tick, b.rule)) {
            let Pipeline { rule, settings, .. } = &self.pipelines[usize::from(rows[0].rule)];
            let start = kept.len();
            kept.extend_from_slice(rows);
            if let Some(top) = rule.top {
                keep_top(kept, start, top);
            }
            if let Some(sampling) = settings.sampling() {
                kept[start..].iter_mut().for_each(|row| row.count = sampling.estimate(row.count));
            }
        }
        kept
    }

    pub fn formats(&self) -> Vec<RowFormat> {
        let format = |(pipeline, examples): (&Pipeline, &Option<_>)| RowFormat {
            name: pipeline.name.clone(),
            window: pipeline.window,
            is_by_records: pipeline.settings.query.is_by_records(),
            stride: pipeline.rule.stride,
            has_groups: pipeline.settings.selection.group_by.is_some(),
            sampling: pipeline.settings.sampling(),
            examples: examples.clone(),
            clock_steps: self.clock_steps.clone(),
        };
        self.pipelines.iter().zip(&self.examples).map(format).collect()
    }

    pub fn writer(&self, output: Output, is_terminal: bool) -> AlertWriter {
        AlertWriter::new(output, self.formats(), is_terminal)
    }
}
