//! Offers requests at a fixed rate. One that finds every connection busy waits, and its latency runs meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::client::Client;
use super::request::{Asked, Request};
use super::response::Response;
use crate::harness::load::errors::ErrorCounts;
use crate::harness::load::routes::RouteSample;
use crate::harness::load::slo::Slo;
use crate::harness::load::sustain::DRIVER_LIMITS;
use crate::harness::standard::ERRORS;
use crate::harness::{Failure, Load, Offer, Pacer, Trial};
use crate::support::error::Context;
use crate::support::time::Micros;
use crate::support::{interrupt, machine};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct HttpDriver<'a> {
    /// It gives the server.
    pub request: &'a Request,
    pub connections: usize,
    pub timeout: Micros,
    /// Without this, a body is counted and dropped as it comes.
    pub keeps_bodies: bool,
    /// Setting this ends the trial early.
    pub stop: &'a AtomicBool,
}

impl HttpDriver<'_> {
    /// `write` gives the bytes of the request with this number, and `check` says what is wrong with a response.
    /// A request that fails is counted by its cause, and has no latency.
    pub fn run(
        &self,
        load: &Load,
        mut write: impl FnMut(u64, &mut Vec<u8>) -> Asked,
        check: impl Fn(Asked, &Response) -> Result<(), String>,
    ) -> Result<Trial, Failure> {
        let host_and_port = &self.request.host_and_port;
        let address = self.request.address().context(format_args!("connecting to {host_and_port}"))?;
        let mut client = Client::new(address, self.request, self.connections, self.timeout).context("polling")?;
        client.keeps_bodies = self.keeps_bodies;
        let started = Instant::now();
        let cpu_before = machine::thread_cpu_time();
        let pacer = Pacer::for_service(load, Arc::new(started));
        let mut errors = ErrorCounts::default();
        let mut routes = vec![RouteSample::default(); load.routes.len()];
        let mut has_filled_pool = false;
        let mut has_ended = false;
        while !self.stop.load(Ordering::Relaxed) {
            // A request that was sent is always waited for, so that it has a real latency or counts as a time-out.
            if has_ended && client.is_idle() {
                break;
            }
            interrupt::check()?;
            let mut wait = POLL_INTERVAL;
            while client.has_room() && !has_ended {
                match pacer.take(1) {
                    Offer::Ready(release) if release.items.is_empty() => pacer.done(release.number),
                    Offer::Ready(release) => client.send(release.number, |bytes| write(release.items.start, bytes)),
                    Offer::Wait(until_due) => {
                        wait = until_due;
                        break;
                    }
                    Offer::End => has_ended = true,
                }
            }
            has_filled_pool |= !client.has_room();
            // Polling waits only for whole milliseconds, which would make the next requests late.
            if client.is_idle() && !has_ended {
                std::thread::sleep(std::mem::take(&mut wait));
            }
            let take = |number, asked: Asked, response: Result<&Response, String>| {
                let outcome = response.and_then(|response| check(asked, response));
                let Some(latency) = pacer.end_one(number, outcome.is_err()) else { return };
                match (routes.get_mut(asked.route), &outcome) {
                    (Some(route), Ok(())) => route.latency_histogram.record(latency, 1),
                    (Some(route), Err(_)) => route.errors += 1,
                    (None, _) => {}
                }
                if let Err(error) = outcome {
                    errors.add(error, 1);
                }
            };
            client.wait(wait, take).map_err(|error| Failure::Skipped(error.to_string()))?;
        }
        let is_busy = (machine::thread_cpu_time() - cpu_before).div_duration_f64(started.elapsed()) > DRIVER_LIMITS;
        let mut trial = pacer.finish(0.0).with(ERRORS, errors.total() as f64);
        if let Some(sample) = &mut trial.sample.load {
            sample.driver_is_busy = is_busy;
            sample.errors_have_budget = !errors.is_empty() && have_budget(load, &routes);
            sample.fault = errors.summary().filter(|_| !sample.errors_have_budget);
            if sample.backlog_grows && !sample.errors_have_budget {
                trial.notes.extend(errors.summary());
            }
            sample.errors = errors;
            sample.routes = routes;
            if sample.backlog_grows && has_filled_pool && !is_busy {
                let count = self.connections;
                trial.notes.push(format!("requests waited for one of the {count} connections: see --connections"));
            }
        }
        Ok(trial)
    }
}

/// Whether every route that had errors has a budget for them, or the whole load has.
fn have_budget(load: &Load, routes: &[RouteSample]) -> bool {
    let has_budget = |slo: &Option<Slo>| slo.as_ref().is_some_and(|slo| slo.error_budget().is_some());
    let mut failing = load.routes.iter().zip(routes).filter(|(_, sample)| sample.errors > 0);
    has_budget(&load.slo) || (!routes.is_empty() && failing.all(|(route, _)| has_budget(&route.slo)))
}
