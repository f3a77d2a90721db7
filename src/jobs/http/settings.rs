//! The settings of an HTTP workload.

use itertools::Itertools;

use super::route::{RouteSettings, header_name};
use crate::harness::{Load, LoadSettings, MeasurementSettings, ReplaySettings, Tape};
use crate::input::Reading;
use crate::settings::declare_settings;
use crate::support::error::{Error, Result};
use crate::support::secrets::Redactor;
use crate::support::time::Micros;
use crate::support::units::{Count, Real, require, within};

/// Each has a histogram for each trial.
const MAX_ROUTES: usize = 1000;

declare_settings! {
    #[derive(Debug)]
    pub struct Settings, SettingsLayer, "An HTTP service" {
        pub job: Option<String>,
        pub description: Option<String>,
        /// Send requests here, in place of tweets. In it, a header or the body, {key} is a Zipf-distributed number,
        /// an n in braces is one that does not repeat, and ${NAME} a variable
        #[setting(flag("URL"))]
        pub url: Option<String>,
        /// The method [default: GET, or POST with a body]
        #[setting(flag("M"), commas)]
        pub method: Option<String>,
        /// Add this header, as in 'Accept: text/html'
        #[setting(flag("HEADER"), single)]
        pub header: Vec<String>,
        /// The text of each request's body, or @FILE
        #[setting(flag("TEXT"))]
        pub body: Option<String>,
        /// The kinds of request in a mix.
        #[setting(single)]
        pub request: Vec<RouteSettings>,
        /// A shell line that runs before each trial, as to fetch a token. Its output is ${SETUP}, and its lines
        /// NAME=VALUE are variables too
        #[setting(flag("CMD"), single, shell_line)]
        pub setup: Option<String>,
        /// Which of a replayed log's requests to send, or all. They have no bodies [default: GET,HEAD]
        #[setting(flag("M,N"), commas, single)]
        pub replay_methods: Vec<String>,
        /// The most connections that are open at once
        #[setting(flag("N"))]
        pub connections: Count = Count(64),
        /// A response whose body does not match this is an error
        #[setting(flag("REGEX"))]
        pub expect: Option<String>,
        /// Any other status is an error [default: 200 to 299]
        #[setting(flag("N,M"))]
        pub expect_status: Vec<Count>,
        /// A response that takes longer is an error
        #[setting(flag("D"))]
        pub request_timeout: Micros = Micros::seconds(5),
        /// `{key}` is a number from 1 to this, of which 1 is the most frequent.
        pub vocabulary: Count = Count(1_000_000),
        pub zipf: Real = Real(1.0),
        pub seed: Count = Count(1),
    } with {
        pub replaying: ReplaySettings,
        pub reading: Reading,
        pub measurement: MeasurementSettings,
        pub pacing: LoadSettings,
    }
}

impl SettingsLayer {
    /// Giving one header again must not drop the others from a run that is repeated.
    pub fn keep_other_headers(&mut self, stored: &Self) {
        let (Some(given), Some(stored)) = (self.header.first(), stored.header.first()) else { return };
        let is_given = |header: &&String| given.iter().any(|other| header_name(other) == header_name(header));
        let others = stored.iter().filter(|header| !is_given(header));
        self.header.set(given.iter().chain(others).cloned().collect());
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        self.measurement.check()?;
        within("connections", self.connections.0, 1, 10_000)?;
        within("vocabulary", self.vocabulary.0, 1, 1_000_000_000)?;
        self.expect_status.iter().try_for_each(|status| within("expect-status", status.0, 200, 599))?;
        require(self.request_timeout > Micros::ZERO, "--request-timeout must be more than 0")?;
        let commands = &self.measurement.command;
        require(
            commands.iter().all(|command| command.fault.is_none()),
            "a fault is for a system that gives rows, not for --url",
        )?;
        self.check_requests()
    }

    fn check_requests(&self) -> Result<()> {
        let has_own_request = self.method.is_some() || self.body.is_some();
        if self.replaying.replay.is_some() {
            let remedy = "leave out --method, --body and [[request]], and see --replay-methods";
            require(!has_own_request && self.request.is_empty(), format_args!("a log has its own requests: {remedy}"))?;
            require(!self.url.iter().any(|url| url.contains(['?', '#'])), "the --url of a replay cannot have a query")?;
        } else {
            let is_about_a_log = self.replaying.speed.is_some() || !self.replay_methods.is_empty();
            let flags = "--speed, --replay-methods and the flags for reading files";
            require(
                !is_about_a_log && self.reading == Reading::default(),
                format_args!("{flags} need a log to --replay"),
            )?;
        }
        require(
            self.request.is_empty() || !has_own_request,
            "with [[request]], each table has its own method and body",
        )?;
        require(self.request.len() <= MAX_ROUTES, format_args!("a mix has at most {MAX_ROUTES} requests"))?;
        require(self.request.iter().all(|route| route.weight.0 > 0.0), "a request's weight must be more than 0")?;
        let slos = self.request.iter().filter_map(|route| route.slo.as_ref()).chain(&self.pacing.slo);
        let is_on_alerts = slos.flat_map(|slo| slo.limits()).any(|limit| limit.of_alerts);
        require(!is_on_alerts, "a service gives no alerts: write its SLO as p99<50ms")
    }

    /// A workload with no `[[request]]` has one route.
    pub fn routes(&self) -> Vec<RouteSettings> {
        if self.request.is_empty() {
            vec![RouteSettings::only(self.method.clone(), self.body.clone())]
        } else {
            self.request.clone()
        }
    }

    pub fn load(&self, log: Option<&Tape>, is_search: bool, redactor: &mut Redactor) -> Result<Load> {
        if let Some(log) = log {
            return self.replaying.load(&self.pacing, self.seed, log, is_search);
        }
        let load =
            self.pacing.load(self.seed).ok_or_else(|| Error::invalid("--url needs a --load, in requests a second"))?;
        load.check()?;
        let routes = self.request.iter().map(|route| route.route(redactor)).collect_vec();
        if let Some(name) = routes.iter().map(|route| &route.name).duplicates().next() {
            return Err(Error::invalid(format!("two requests are called {name:?}: give each a name")));
        }
        Ok(Load { routes, ..load })
    }
}
