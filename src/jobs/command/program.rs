//! A command as a contender.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::metrics;
use super::reported::Reported;
use super::same_output::ExpectedOutput;
use super::settings::Settings;
use crate::harness::standard::INSTRUCTIONS;
use crate::harness::{Case, Contender, Failure, Finished, Instructions, Invocation, Kind, Metrics, Session, Trial};
use crate::harness::{Member, TimedProcess, end_of, may_have_pipeline, shell_line};
use crate::settings::Keys;
use crate::support::error::{Context, Result};
use crate::support::notice::Notify;

const BASH: &str = "/bin/bash";

/// How the commands of one experiment are run, and what is read from them.
pub struct Method {
    pub settings: Settings,
    /// How many iterations a benchmark runs, by its name. All sides must share this very map.
    pub iterations: Rc<RefCell<HashMap<String, u64>>>,
    reported: Vec<Reported>,
    instructions: Option<Instructions>,
}

impl Method {
    pub fn new(settings: Settings, notify: &Notify) -> Result<Self> {
        settings.check()?;
        let reported = Reported::all(&settings)?;
        let instructions = settings.instructions.then(Instructions::detect).transpose()?;
        if let Some(way) = instructions {
            notify(format!("instructions are counted by {}, in runs of their own", way.name()));
        }
        Ok(Self { settings, iterations: Rc::default(), reported, instructions })
    }

    /// The same, without what is only for the commands. A suite's failure is never accepted.
    pub fn for_suites(&self) -> Self {
        let settings = Settings { timeout: self.settings.timeout, ..Settings::default() };
        Self { settings, iterations: self.iterations.clone(), reported: Vec::new(), instructions: None }
    }

    /// What the user asked for comes first, which makes it the main metric.
    pub fn metrics(&self) -> Metrics {
        let mut all = metrics::metrics();
        let own = self.reported.iter().map(|reported| reported.metric.clone());
        all.declared.splice(0..0, own.chain(self.instructions.map(|_| metrics::instructions())));
        all
    }

    pub fn case(&self, name: &str, params: Keys) -> Case {
        let case = self.settings.measurement.case(name, "command", params);
        Case { kind: Kind::Command, name: Some(name.to_owned()), is_exact: self.settings.same_output, ..case }
    }

    pub fn invocation(&self, session: &Session, arguments: Vec<String>) -> Result<Invocation> {
        let settings = &self.settings;
        let absolute = |path: &Path| std::path::absolute(path).context(path.display());
        let stdin = settings.stdin.as_deref().map(absolute).transpose()?;
        let is_output_read = settings.same_output || !self.reported.is_empty();
        // Some programs, such as GNU grep, skip their work when they find that they write to /dev/null.
        let stdout = (!is_output_read).then(|| "/dev/zero".into());
        let accepted_statuses = settings.accept_status.iter().map(|status| status.0 as i32).collect();
        Ok(Invocation { stdin, stdout, accepted_statuses, ..session.invocation(arguments, settings.timeout) })
    }
}

pub struct Timed {
    pub method: Rc<Method>,
    pub session: Rc<Session>,
    pub name: String,
    pub invocation: Invocation,
    /// The line of `--prepare`, and how it is run.
    pub prepare: Option<(String, Invocation)>,
    pub expected: Option<Rc<ExpectedOutput>>,
    /// Its own first output is the expected one.
    pub is_source: bool,
    /// The run that [`with_pipefail`] gives. It comes before each trial, and only has to succeed.
    pub pipefail_run: Option<Invocation>,
}

/// A pipeline ends with the status of its last command, which hides a crash of the others. This gives a run of a shell
/// line that fails with any of them, if the line needs one and bash is there to do it.
pub fn with_pipefail(invocation: &Invocation) -> Option<Invocation> {
    /// A writer ends so when its reader, such as `head`, has had enough.
    const BROKEN_PIPE: i32 = 141;
    let line = shell_line(&invocation.arguments)?;
    if !may_have_pipeline(line) || !Path::new(BASH).exists() {
        return None;
    }
    let mut strict = invocation.clone();
    strict.arguments = [BASH, "--posix", "-o", "pipefail", "-c", line].map(str::to_owned).into();
    strict.accepted_statuses.push(BROKEN_PIPE);
    Some(strict)
}

impl TimedProcess for Timed {
    fn session(&self) -> &Session {
        &self.session
    }

    fn name(&self, _: &[usize]) -> String {
        self.name.clone()
    }

    fn preparation(&self) -> Option<(String, Invocation)> {
        let (line, invocation) = self.prepare.as_ref()?;
        Some((format!("--prepare {line}"), invocation.clone()))
    }

    fn invocation(&self, _: &[usize]) -> Result<Invocation, Failure> {
        Ok(self.invocation.clone())
    }

    fn trials(&self, _: &[usize], finished: &Finished) -> Result<Vec<Trial>, Failure> {
        match &self.expected {
            Some(expected) if self.is_first_of_source() => expected.record(&finished.stdout)?,
            Some(expected) => expected.check(&finished.stdout, self.is_source)?,
            None => {}
        }
        let mut trial = finished.time(Trial::default());
        for reported in &self.method.reported {
            let figure = reported.read([&end_of(&finished.stdout), &finished.stderr]);
            let figure = figure.map_err(|fault| Failure::Crashed(format!("{} {fault}", self.name)))?;
            trial = trial.with(&reported.metric.key, figure);
        }
        Ok(vec![trial])
    }
}

impl Timed {
    pub fn contender(self) -> Box<dyn Contender> {
        Box::new(TimedCommand(Rc::new(self)))
    }

    fn is_first_of_source(&self) -> bool {
        self.is_source && self.expected.as_ref().is_some_and(|expected| !expected.is_recorded())
    }
}

struct TimedCommand(Rc<Timed>);

impl TimedCommand {
    fn only_member(&self) -> Member {
        Member { process: self.0.clone(), place: 0 }
    }
}

impl Contender for TimedCommand {
    fn trial(&self) -> Result<Trial, Failure> {
        let Timed { method, session, name, invocation, pipefail_run, .. } = &*self.0;
        let member = self.only_member();
        if let Some(strict) = pipefail_run {
            member.process.prepare()?;
            session.run(&format!("a command in {name}"), strict)?;
        }
        // A second run shows at once whether its output repeats. Otherwise another command would get the blame.
        if self.0.is_first_of_source() {
            member.trial()?;
        }
        let trial = member.trial()?;
        let Some(way) = method.instructions else { return Ok(trial) };
        member.process.prepare()?;
        let instructions = way.count(&session.launcher, invocation, name)?;
        Ok(trial.with(INSTRUCTIONS, instructions as f64))
    }

    fn member(&self) -> Option<Member> {
        Some(self.only_member())
    }
}
