//! `wordstorm pattern`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::completeness::CompletenessFlags;
use super::destination::{Destination, OpenOutput, named_inputs};
use super::flags::{FlagList, FlagSet, Flags};
use super::kafka::{self, KafkaFlags};
use super::outlet::Outlet;
use super::{Exit, console};
use crate::harness::{Workload, built_in};
use crate::input::checkpoint::Precedent;
use crate::input::{DEFAULT_IDLE, Input, Reading};
use crate::jobs::pattern::{
    self, DEFAULT_LIMIT, Dialect, Engine, Limit, Match, Matches, Output, Query, QueryText, Search, Settings, Typing,
};
use crate::settings::assignment;
use crate::support::error::{Error, Result};
use crate::support::machine::{MAX_THREADS, default_threads};
use crate::support::time::Micros;
use crate::support::units::{Count, require, three_digits, within};
use crate::support::{files, interrupt};

/// Find sequences and combinations of events
#[derive(Subcommand)]
#[command(after_help = "Example:\n  wordstorm generate q8 | wordstorm pattern run q8")]
pub enum Pattern {
    Run(Box<Run>),
    /// Show the plan
    #[command(after_help = "Example:\n  wordstorm pattern explain q5")]
    Explain(QueryFile),
    /// Print the same query in SQL, over a table `events`
    #[command(after_help = "Example:\n  wordstorm pattern sql q5 --dialect flink")]
    Sql {
        #[command(flatten)]
        query: QueryFile,
        /// duckdb or flink
        #[arg(long, value_name = "D", default_value = "duckdb")]
        dialect: Dialect,
    },
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct QueryFile {
    /// A file with a query, or a workload of the job `pattern`, such as q8
    #[arg(value_name = "QUERY_FILE")]
    query: String,
    /// Give a name in the pattern its value, as in windowSize=15. Repeat it for each name
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
}

/// Print each match
#[derive(Args)]
#[command(after_help = "Example:\n  wordstorm pattern run jam.sase events.csv --output jsonl")]
pub struct Run {
    #[command(flatten)]
    query: QueryFile,
    /// Events with a type and a time. With none, or -, standard input. Or kafka://HOST:PORT/TOPIC. Several
    /// files are merged by time. TYPE=FILE gives all its rows a type, and V:speed,Q:cars=FILE two events a row
    #[arg(value_name = "EVENTS_FILE")]
    files: Vec<PathBuf>,
    /// interval-join, window-join, nfa or count [default: interval-join where joins apply, and else nfa]
    #[arg(long, value_name = "E")]
    engine: Option<Engine>,
    /// tsv or jsonl
    #[arg(long, value_name = "F", default_value = "tsv")]
    output: Output,
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<Count>,
    /// Write the rows to this file, in place of standard output
    #[arg(long, value_name = "FILE")]
    alerts: Option<PathBuf>,
    /// Keep checkpoints in this folder, and resume from the one that is there
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// How often a checkpoint is taken, with --state
    #[arg(long, value_name = "D", default_value = "10s")]
    checkpoint_every: Micros,
    /// How far out of order events may come [default: on a live input WITHIN, but at most 1m; in a file, nothing is late]
    #[arg(long, value_name = "D")]
    lateness: Option<Micros>,
    /// After this long a silence on a live input, the events so far are matched [default: the default lateness, but at
    /// least 10s]
    #[arg(long, value_name = "D")]
    idle: Option<Micros>,
    /// Stop at more partial matches than this, held or tried [default: 1M]
    #[arg(long, value_name = "N")]
    max_partial: Option<Count>,
    /// The field that holds an event's type [default: type]
    #[arg(long, value_name = "F")]
    type_field: Option<String>,
    /// Write what became of the records to this file, as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    completeness: CompletenessFlags,
    #[command(flatten)]
    input: Flags<Reading, EventReading>,
    #[command(flatten)]
    kafka: KafkaFlags,
}

struct EventReading;

impl FlagSet for EventReading {
    fn list() -> FlagList {
        Reading::list().without(&["text_field", "markup"])
    }
}

impl QueryFile {
    /// A workload has one for each combination of its lists.
    fn texts(&self) -> Result<Vec<QueryText>> {
        let name = &self.query;
        let path = Path::new(name);
        let is_built_in = !path.exists() && built_in().any(|(known, _)| known == name);
        if !is_built_in && !name.ends_with(".toml") {
            return Ok(vec![QueryText { name: name.clone(), text: files::read_text(path)?, ..QueryText::default() }]);
        }
        let mut texts = Vec::new();
        for settings in Workload::load(name, |_| Ok(pattern::JOB.workload()))?.expand::<Settings>()? {
            for (combination, _) in settings.combinations()? {
                texts.push(QueryText { name: format!("the pattern of {name}"), ..combination.source() });
            }
        }
        Ok(texts)
    }

    fn read(&self) -> Result<Query> {
        let mut texts = self.texts()?;
        for given in &self.set {
            let (name, value) = assignment(given).map_err(|fault| Error::invalid(format!("--set: {fault}")))?;
            for text in &mut texts {
                text.parameters.insert(name.to_owned(), value.to_owned());
            }
        }
        let first = &texts[0];
        let is_one_pattern = texts.iter().all(|other| other.text == first.text && other.parameters == first.parameters);
        let remedy = "choose each name's value with --set, and leave one pattern and one selectivity in the file";
        require(is_one_pattern, format_args!("{} sweeps over several patterns: {remedy}", self.query))?;
        first.parse()
    }
}

impl Pattern {
    pub fn execute(self) -> Result<Exit> {
        let text = match self {
            Self::Run(run) => return run.execute(),
            Self::Explain(query) => pattern::explain(&query.read()?),
            Self::Sql { query, dialect } => pattern::sql(&query.read()?, dialect)?,
        };
        console::print(&console::lines_for_terminal(&text))?;
        Ok(Exit::Done)
    }
}

struct MatchPrinter<'a> {
    query: &'a Query,
    output: Output,
    is_terminal: bool,
    outlet: Outlet,
}

impl Matches for MatchPrinter<'_> {
    fn take(&mut self, found: &[Match]) -> Result<()> {
        let mut lines = String::new();
        found.iter().for_each(|found| pattern::render(self.query, found, self.output, self.is_terminal, &mut lines));
        self.outlet.write(|to| to.write_all(lines.as_bytes()))
    }

    fn discard(&mut self) -> Result<()> {
        self.outlet.discard()
    }
}

impl Run {
    /// A pause must not cut the default wait for stragglers short.
    fn idle(&self, query: &Query) -> Micros {
        let wait = if self.lateness.is_none() { pattern::live_lateness(query) } else { Micros::ZERO };
        self.idle.unwrap_or(wait.max(DEFAULT_IDLE))
    }

    fn search<'a>(&self, query: &'a Query, typing: Typing) -> Result<Search<'a>> {
        let threads = self.threads.unwrap_or(default_threads()).0;
        within("threads", threads, 1, MAX_THREADS as u64)?;
        let limit = Limit(self.max_partial.map_or(DEFAULT_LIMIT, |limit| limit.0) as usize);
        Ok(Search {
            query,
            engine: self.engine.unwrap_or_else(|| Engine::default_for(query)),
            threads: threads as usize,
            typing,
            limit,
            lateness: self.lateness,
            idle: self.idle(query),
        })
    }

    fn execute(self) -> Result<Exit> {
        let query = &self.query.read()?;
        let (paths, typing) = Typing::of(&self.files)?;
        let precedent = Precedent::of(self.state.as_deref())?;
        let paths = if typing.0.is_empty() { named_inputs(&paths, &precedent) } else { paths };
        let inputs: Vec<_> = paths.iter().cloned().chain([PathBuf::from(&self.query.query)]).collect();
        files::check_outputs(self.summary.iter().chain(&self.alerts).map(PathBuf::as_path), &inputs)?;
        let mut reading = self.input.settings()?.options()?;
        reading.has_local_times = precedent.has_local_times;
        reading.text_field = self.type_field.clone();
        let options = typing.apply(pattern::options(query, reading));
        let topic = self.kafka.topic_among(&paths)?;
        require(topic.is_none() || typing.0.is_empty(), "the events of a topic need a type of their own")?;
        let search = self.search(query, typing)?;
        let input = match &topic {
            Some(topic) => kafka::subscribe(topic.clone(), options, search.idle, false)?,
            None => Input::open(&paths, options)?,
        };
        let destination = Destination {
            alerts: self.alerts.as_deref(),
            state: self.state.as_deref(),
            checkpoint_every: self.checkpoint_every,
            output: self.output.name(),
            is_live: input.is_live(),
        };
        let settings = || Ok(search.fingerprint(&self.input.settings()?, self.type_field.as_deref()));
        let mut checkpoints = destination.checkpoints(settings, &paths, topic.as_ref(), &input)?;
        if checkpoints.is_some() {
            interrupt::catch()?;
        }
        let may_restart = self.lateness.is_none() && !input.is_live();
        let OpenOutput { outlet, is_terminal, spool } = destination.open(checkpoints.as_mut(), may_restart)?;
        let mut printer = MatchPrinter { query, output: self.output, is_terminal, outlet };
        let summary = search.resume(&input, checkpoints.as_mut(), &mut printer, &console::notify())?;
        destination.close(printer.outlet, spool, summary.is_cut_short)?;
        let seconds = three_digits(summary.seconds);
        let matches = if summary.matches == 1 { "1 match".to_owned() } else { format!("{} matches", summary.matches) };
        console::say(&format!("{}; {matches} in {seconds} s", summary.record_counts));
        if let Some(path) = &self.summary {
            files::write_json_as(files::Content::Private, path, &summary)?;
        }
        self.completeness.check(&summary.shortfalls)?;
        Ok(destination.exit(summary.is_cut_short, &input))
    }
}
