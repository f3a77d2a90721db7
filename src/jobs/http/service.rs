//! A service as a contender.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use regex::bytes::Regex;

use super::mix::Mix;
use super::settings::Settings;
use super::variables::{Setting, Variables};
use crate::harness::{Asked, Command, Contender, Failure, HttpDriver, Load, Request, Response, System, Tape, Trial};
use crate::harness::{allow_connections, connect};
use crate::support::error::{Error, Result, regex_fault};
use crate::support::placeholders;
use crate::support::units::Count;

pub struct Service {
    settings: Settings,
    url: String,
    /// It starts the service, unless it has no arguments.
    command: Command,
    expect: Option<Regex>,
    /// The requests of a log, if one is replayed.
    log: Option<Arc<Tape>>,
}

impl Service {
    /// A command may bring a URL of its own, as `send`.
    pub fn new(settings: &Settings, command: Option<&Command>, log: Option<Arc<Tape>>) -> Result<Self> {
        let command = command.cloned().unwrap_or_default();
        let url = command.send.clone().or(settings.url.clone()).ok_or_else(|| Error::invalid("give a --url"))?;
        allow_connections(settings.connections.0).map_err(Error::invalid)?;
        let compile = |pattern: &str| {
            Regex::new(pattern).map_err(|error| Error::invalid(format!("--expect: {}", regex_fault(pattern, &error))))
        };
        let expect = settings.expect.as_deref().map(compile).transpose()?;
        let service = Self { settings: settings.clone(), url, command, expect, log };
        let mut variables = Variables::new(settings.setup.is_some());
        service.check_beforehand(&mut variables).map_err(|error| error.reworded(|why| variables.hide(&why)))?;
        Ok(service)
    }

    /// Refuses what is wrong with the requests, or with the certificate of a service that is running already.
    fn check_beforehand(&self, variables: &mut Variables) -> Result<()> {
        let mix = Mix::new(&self.settings, &placeholders::fill(&self.url, &[("{port}", "1")]), variables)?;
        let has_own_port = !placeholders::mentions(&self.url, "{port}");
        if self.command.is_attached() && has_own_port {
            mix.first().check_tls().map_err(Error::Invalid)?;
        }
        Ok(())
    }

    fn check(&self, asked: Asked, response: &Response) -> Result<(), String> {
        let status = response.status;
        // Real traffic has redirects and dead links, and the same answer to those is no fault.
        let is_as_recorded = asked.recorded_status == Some(status) && status < 500;
        let is_expected = match &self.settings.expect_status[..] {
            [] => (200..300).contains(&status) || is_as_recorded,
            expected => expected.contains(&Count(status.into())),
        };
        if !is_expected {
            return Err(format!("its status was {status}"));
        }
        match &self.expect {
            Some(pattern) if !asked.is_head && !pattern.is_match(&response.unpacked_body()?) => {
                Err("its body does not match --expect".to_owned())
            }
            _ => Ok(()),
        }
    }

    fn offer(&self, mut mix: Mix, server: &Request, load: &Load, stop: &AtomicBool) -> Result<Trial, Failure> {
        let fault = OnceCell::new();
        let stop_for = |error: Error| {
            fault.get_or_init(|| error);
            stop.store(true, Ordering::Relaxed);
        };
        let mut log = self.log.as_ref().map(|log| log.reader(load)).transpose()?;
        let write = |_, bytes: &mut Vec<u8>| mix.write(log.as_mut(), bytes).map_err(stop_for).unwrap_or_default();
        let check = |asked, response: &Response| {
            if let Some(encoding) = response.unknown_encoding() {
                let remedy = "take that out of Accept-Encoding";
                stop_for(Error::invalid(format!("--expect cannot read a body in {encoding:?}: {remedy}")));
            }
            self.check(asked, response)
        };
        let driver = HttpDriver {
            request: server,
            connections: self.settings.connections.0 as usize,
            timeout: self.settings.request_timeout,
            keeps_bodies: self.expect.is_some(),
            stop,
        };
        let trial = driver.run(load, write, check);
        fault.into_inner().map_or(trial, |error| Err(error.into()))
    }

    fn run(&self, load: &Load, variables: &mut Variables) -> Result<Trial, Failure> {
        let mut system = System::new(&self.command, &[])?;
        let port = [("{port}", system.fill("{port}")?)];
        let url = placeholders::fill(&self.url, &port);
        let server = Request::new("GET", &variables.fill(&url, Setting::Url)?, &[]).map_err(Failure::Skipped)?;
        system.will_listen_at(&server.host_and_port);
        system.start([None, None])?;
        system.wait_until_ready()?;
        system.wait_for(&format!("connecting to {}", server.host_and_port), || connect(&server.host_and_port))?;
        system.require_own_addresses()?;
        server.check_tls().map_err(Failure::Skipped)?;
        if let Some(line) = &self.settings.setup {
            // This notes the values that its errors must not show.
            Mix::new(&self.settings, &url, variables)?;
            variables.set_up(&placeholders::fill(line, &port))?;
        }
        let mix = Mix::new(&self.settings, &url, variables)?;
        if mix.first().host_and_port != server.host_and_port {
            return Err(Failure::Skipped(
                "--setup runs once the service is ready, so it cannot give its address".to_owned(),
            ));
        }

        let started = Instant::now();
        let stop = AtomicBool::new(false);
        let trial = std::thread::scope(|scope| {
            let offering = scope.spawn(|| self.offer(mix, &server, load, &stop));
            while !offering.is_finished() {
                if let Err(failure) = system.watch_running("under the load") {
                    stop.store(true, Ordering::Relaxed);
                    return Err(failure);
                }
            }
            offering.join().expect("the driver does not panic")
        })?;
        Ok(system.record_usage(trial, started))
    }
}

impl Contender for Service {
    fn paced(&self, load: &Load) -> Result<Trial, Failure> {
        let mut variables = Variables::new(self.settings.setup.is_some());
        self.run(load, &mut variables).map_err(|failure| failure.reworded(|why| variables.hide(why)))
    }
}
