//! Offers requests at a fixed rate. One that finds every connection busy waits, and its latency runs meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::client::Client;
use super::request::Request;
use super::response::Response;
use crate::harness::load::sustain::DRIVER_LIMITS;
use crate::harness::standard::ERRORS;
use crate::harness::{Failure, Load, Offer, Pacer, Trial};
use crate::support::error::Context;
use crate::support::time::Micros;
use crate::support::{interrupt, machine};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct HttpDriver<'a> {
    /// It gives the server and the method.
    pub request: &'a Request,
    pub connections: usize,
    pub timeout: Micros,
    /// Setting this ends the trial early.
    pub stop: &'a AtomicBool,
}

impl HttpDriver<'_> {
    /// `write` gives the bytes of the request with this number, and `check` says what is wrong with a response.
    /// A request that fails counts as having taken the whole timeout, so that it never looks fast.
    pub fn run(
        &self,
        load: &Load,
        mut write: impl FnMut(u64, &mut Vec<u8>),
        check: impl Fn(&Response) -> Result<(), String>,
    ) -> Result<Trial, Failure> {
        let Request { host_and_port, method, .. } = self.request;
        let address = self.request.address().context(format_args!("connecting to {host_and_port}"))?;
        let mut client = Client::new(address, method.clone(), self.connections, self.timeout).context("polling")?;
        let (started, cpu_before) = (Instant::now(), machine::thread_cpu_time());
        let pacer = Pacer::new(load, Arc::new(started), Box::new(|| 0));
        let (mut errors, mut first_error) = (0u64, None);
        let mut has_ended = false;
        // Even a trial that is given up waits for the requests that were sent, so that their time-outs are counted.
        while !(has_ended && client.is_idle() || self.stop.load(Ordering::Relaxed)) {
            interrupt::check()?;
            has_ended |= pacer.has_given_up();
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
            // Polling waits only for whole milliseconds, which would make the next requests late.
            if client.is_idle() && !has_ended {
                std::thread::sleep(std::mem::take(&mut wait));
            }
            let take = |number, response: Result<&Response, String>| match response.and_then(&check) {
                Ok(()) => pacer.done(number),
                Err(error) => {
                    pacer.failed(number, self.timeout.duration());
                    if started.elapsed() >= load.warmup.duration() {
                        errors += 1;
                        first_error.get_or_insert(error);
                    }
                }
            };
            client.wait(wait, take).context("polling")?;
        }
        let is_busy = (machine::thread_cpu_time() - cpu_before).div_duration_f64(started.elapsed()) > DRIVER_LIMITS;
        let mut trial = pacer.finish(0.0).with(ERRORS, errors as f64);
        if let Some(sample) = &mut trial.sample.load {
            sample.driver_is_busy = is_busy;
            sample.fault = first_error.as_ref().map(|error| format!("requests failed, and the first because {error}"));
            if sample.backlog_grows {
                trial.notes.extend(sample.fault.clone());
            }
            if sample.backlog_grows && !is_busy {
                let count = self.connections;
                trial.notes.push(format!("requests waited for one of the {count} connections: see --connections"));
            }
        }
        Ok(trial)
    }
}
