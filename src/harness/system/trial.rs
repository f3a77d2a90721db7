//! One paced trial of an outside system.
//!
//! One thread sends, one for each inlet collects rows, and the caller's watches the processes and brings about the fault.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use super::collector::Collector;
use super::connect::Connector;
use super::observed::Observed;
use super::running::System;
use super::sender::Sender;
use super::spool::RowSpool;
use super::stream::{LineStream, Topics};
use super::watcher::{Sent, Watched, Watcher};
use crate::harness::process::fault::Action;
use crate::harness::{Command, Failure, Load, Pacer, Trial};
use crate::support::time::{self, SECOND, Time};

/// The Unix time from which an attached system's window is free of the trials so far.
static WINDOW_IS_FREE: AtomicI64 = AtomicI64::new(0);

fn check(command: &Command, load: &Load) -> Result<(), Failure> {
    let refuse = |reason: &str| Err(Failure::Skipped(reason.to_owned()));
    if command.mentions("{input}") {
        return refuse("it reads a file at its own pace, so it cannot be given a --load: leave out {input}");
    }
    let Some(fault) = command.fault else { return Ok(()) };
    if fault.at.0 + fault.duration.0 >= load.end() {
        return refuse("its fault must end before the trial does");
    }
    let is_stop_of_known_process = fault.action == Action::Stop && command.pid.is_some();
    if command.is_attached() && !is_stop_of_known_process {
        return refuse("a system that is running already can only be stopped, and for that it needs a pid");
    }
    Ok(())
}

/// Chooses the Unix time of the trial's start. It is waited for, so that event time is also the time of day, unless
/// ticks are long and the system is our own to start.
fn wait_for_origin(system: &mut System<'_>, stream: &impl LineStream, load: &Load) -> Result<Time, Failure> {
    let tick = stream.tick().0;
    let is_attached = system.is_attached();
    let earliest = if is_attached { time::now().max(WINDOW_IS_FREE.load(Ordering::Relaxed)) } else { time::now() };
    let origin = (earliest / tick + 1) * tick;
    let is_waited_for = is_attached || tick <= SECOND;
    while is_waited_for && time::now() < origin {
        system.watch_running("before its input began")?;
    }
    if is_attached {
        let aftermath = tick + stream.window().0.max(load.drain().0);
        WINDOW_IS_FREE.store(origin + load.end() + aftermath, Ordering::Relaxed);
    }
    Ok(origin)
}

/// `values` are for the command's placeholders. The rows are not checked yet.
pub fn drive<S: LineStream>(
    command: &Command,
    values: &[(&str, String)],
    load: &Load,
    stream: &S,
    topics: Topics,
) -> Result<(Trial, Observed<S::Row>), Failure> {
    check(command, load)?;
    let mut system = System::new(command, values)?;
    let mut connector = Connector::new(command, &system, topics)?;
    let opened = connector.start(&mut system)?;
    let origin = wait_for_origin(&mut system, stream, load)?;

    let mut load = load.clone();
    if command.fault.is_some() {
        // A fault makes a backlog on purpose.
        load.give_up_lag = None;
    }
    let is_killed = command.fault.is_some_and(|fault| fault.action == Action::Kill);
    let spool = S::SPOOLS_ROWS.then(|| RowSpool::new().map(|spool| (spool, load.items()))).transpose()?;
    let started = Instant::now();
    let collector = Collector::new(stream, origin, started, spool);
    let pacer = Pacer::new(&load, Arc::new(started), Box::new(|| 0));
    pacer.start();

    let watched = std::thread::scope(|scope| {
        let (outlets, new_outlets) = crossbeam_channel::unbounded();
        let (report, reports) = crossbeam_channel::bounded(1);
        let pacer = &pacer;
        let collector = &collector;
        let end = load.end();
        scope.spawn(move || {
            let mut sender = Sender::new(stream, pacer, origin, new_outlets);
            let is_busy = sender.send_load(is_killed);
            let gave_up = pacer.has_given_up();
            let _ = report.send(Sent { trial: pacer.finish(0.0), is_busy, gave_up, error: sender.error.clone() });
            // The last line of a trial that was given up may be cut, so the system must not take it for the end.
            if gave_up { sender.wait_for_dismissal() } else { sender.end_input(end) }
        });
        let collect = &|inlet| {
            scope.spawn(move || collector.read(inlet, !is_killed));
        };
        let mut watcher = Watcher { system: &mut system, connector, started, outlets, reports, collector, collect };
        let watched = watcher.run(opened, command.fault, &load);
        collector.end(watched.as_ref().is_ok_and(|watched| watched.has_ended));
        watched
    });
    let Watched { sent, outage, has_ended } = match collector.check().and(watched) {
        Err(Failure::Wrong(reason)) => return Err(Failure::Wrong(system.with_errors(&reason))),
        other => other?,
    };

    let mut trial = sent.trial;
    if let Some(sample) = &mut trial.sample.load {
        sample.driver_is_busy = sent.is_busy;
        sample.elapsed_seconds = started.elapsed().as_secs_f64();
    }
    let observed = Observed {
        rows: collector.take_rows(),
        spool: collector.take_spool(),
        released: pacer.released(),
        origin,
        load,
        has_ended,
        outage,
        errors: system.with_errors(""),
    };
    Ok((system.record_usage(trial, started), observed))
}
