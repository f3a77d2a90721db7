//! A command as a contender.

use std::rc::Rc;

use tempfile::TempDir;

use super::metrics::{self, INSTRUCTIONS};
use super::reported::Reported;
use super::same_output::ExpectedOutput;
use super::settings::Settings;
use crate::harness::{Case, Contender, Failure, Finished, Instructions, Invocation, Keys, Launcher, Metrics, Trial};
use crate::harness::{end_of, in_shell};
use crate::support::error::{Context, Error, Result};
use crate::support::listen::listen;
use crate::support::notice::Notify;

/// How the commands of one experiment are run, and what is read from them.
pub struct Method {
    pub settings: Settings,
    reported: Vec<Reported>,
    instructions: Option<Instructions>,
}

impl Method {
    pub fn new(settings: Settings, notify: &Notify) -> Result<Self> {
        settings.check()?;
        let (reported, instructions) = (Reported::all(&settings)?, settings.instructions.then(Instructions::detect));
        let instructions = instructions.transpose()?;
        instructions.inspect(|way| notify(format!("instructions are counted by {}, in runs of their own", way.name())));
        Ok(Self { settings, reported, instructions })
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
        Case { name: Some(name.to_owned()), is_exact: self.settings.same_output, ..case }
    }
}

/// Runs commands. Dropping it kills what they left running, and then removes their output.
pub struct Session {
    pub launcher: Launcher,
    folder: TempDir,
    pub method: Rc<Method>,
    /// It gives the commands a free port, so that the servers of two sessions can run at once.
    environment: Vec<(String, Option<String>)>,
}

impl Session {
    pub fn new(method: &Rc<Method>) -> Result<Rc<Self>> {
        let folder = tempfile::tempdir().context("a temporary folder")?;
        // Where there is no loopback interface, no command can need a port.
        let port =
            listen("0").ok().and_then(|listener| listener.local_addr().ok()).map(|address| address.port().to_string());
        let environment = vec![("WORDSTORM_PORT".to_owned(), port)];
        Ok(Rc::new(Self { launcher: Launcher::start()?, folder, method: method.clone(), environment }))
    }

    pub fn timed(&self, arguments: Vec<String>) -> Result<Invocation> {
        let Method { settings, reported, .. } = &*self.method;
        let stdin =
            settings.stdin.as_ref().map(|path| std::path::absolute(path).context(path.display())).transpose()?;
        // Some programs, such as GNU grep, skip their work when they find that they write to /dev/null.
        let stdout = (!settings.same_output && reported.is_empty()).then(|| "/dev/zero".into());
        Ok(Invocation {
            stdin,
            stdout,
            environment: self.environment.clone(),
            ..Invocation::new(arguments, settings.timeout, self.folder.path())
        })
    }

    /// A line of `--setup` or `--prepare`.
    pub fn untimed(&self, line: &str) -> Invocation {
        let invocation = Invocation::new(in_shell(line), self.method.settings.timeout, self.folder.path());
        Invocation { may_leave_processes: true, environment: self.environment.clone(), ..invocation }
    }

    pub fn run(&self, name: &str, invocation: &Invocation) -> Result<Finished, Failure> {
        let finished = self.launcher.run(invocation)?;
        let is_late = finished.usage.exit_code.is_none() && finished.usage.seconds >= invocation.timeout.as_seconds();
        finished.succeeded(name).map_err(|failure| match is_late {
            true => Failure::Crashed(format!("{failure}; if it needs longer, raise --timeout")),
            false => failure,
        })
    }

    /// A line that fails is [`Error::Invalid`].
    pub fn set_up(&self, line: &str, invocation: &Invocation) -> Result<()> {
        let outcome = self.run(&format!("--setup {line}"), invocation);
        crate::support::interrupt::check()?;
        outcome.map(drop).map_err(Error::invalid)
    }
}

pub struct Timed {
    pub session: Rc<Session>,
    pub name: String,
    pub invocation: Invocation,
    /// The line of `--prepare`, and how it is run.
    pub prepare: Option<(String, Invocation)>,
    pub expected: Option<Rc<ExpectedOutput>>,
    /// Its own first output is the expected one.
    pub is_source: bool,
}

impl Timed {
    fn prepare(&self) -> Result<(), Failure> {
        let Some((line, invocation)) = &self.prepare else { return Ok(()) };
        self.session.run(&format!("--prepare {line}"), invocation).map(drop)
    }

    fn run(&self) -> Result<Finished, Failure> {
        self.prepare()?;
        let finished = self.session.run(&self.name, &self.invocation)?;
        match &self.expected {
            // A second run shows at once whether its output repeats. Otherwise another command would get the blame.
            Some(expected) if self.is_source && !expected.is_recorded() => {
                expected.record(&finished.stdout)?;
                self.run()
            }
            Some(expected) => expected.check(&finished.stdout, self.is_source).map(|()| finished),
            None => Ok(finished),
        }
    }
}

impl Contender for Timed {
    fn trial(&self) -> Result<Trial, Failure> {
        let (finished, method) = (self.run()?, &self.session.method);
        let mut trial = finished.time(Trial::default());
        for reported in &method.reported {
            let figure = reported.read([&end_of(&finished.stdout), &finished.stderr]);
            let figure = figure.map_err(|fault| Failure::Crashed(format!("{} {fault}", self.name)))?;
            trial = trial.with(&reported.metric.key, figure);
        }
        let Some(way) = method.instructions else { return Ok(trial) };
        self.prepare()?;
        Ok(trial.with(INSTRUCTIONS, way.count(&self.session.launcher, &self.invocation, &self.name)? as f64))
    }
}
