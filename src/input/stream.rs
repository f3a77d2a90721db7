//! The one way to read an input: every job gets its ordering, its lateness and its diagnostics here.
//!
//! In a file nothing is late by default. The first pass assumes time order, so that memory stays bounded. If it meets a
//! late record, the file's disorder is measured, and a second pass allows for that much.

use std::sync::Arc;

use super::parallel::{Decoded, Delivery, read_in_order};
use super::{Admitted, Input, Lateness, RecordCounts, Sequencer, Stamps, Timing};
use crate::support::error::{Error, Result};
use crate::support::notice::{NoticeBuffer, Notify};
use crate::support::time::{Micros, Window};
use crate::support::units::Rate;
use crate::support::{interrupt, machine};

pub const LIVE_LATENESS: Micros = Micros::seconds(5);
pub const DEFAULT_IDLE: Micros = Micros::seconds(10);

/// An input, and how its records are placed in time.
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub input: &'a Input,
    pub window: Window,
    /// See [`Timing::rule_windows`].
    pub rule_windows: &'a [Window],
    /// The rate at which records are stamped by position. It applies only if the input ignores their own times.
    pub rate: Option<Rate>,
    /// If this is `None`, a live input gets `LIVE_LATENESS`, and in a file nothing is late.
    pub lateness: Option<Lateness>,
    /// After this long a silence, a live input's ticks close without further records.
    pub idle: Option<Micros>,
    pub notify: &'a Notify,
}

/// One reading of a stream, from its start.
pub struct Pass<'a> {
    pub input: &'a Input,
    pub sequencer: Arc<Sequencer>,
    /// A pass that may be abandoned holds its notices back until it has finished.
    pub notify: Notify,
    /// An earlier pass was abandoned, so what it produced must be discarded.
    pub is_restart: bool,
}

impl<'a> Stream<'a> {
    /// A stream that accepts records in any order, and gives each its own time as its tick.
    pub fn unordered(input: &'a Input, notify: &'a Notify) -> Self {
        Self {
            input,
            window: Window::INSTANTS,
            rule_windows: &[],
            rate: None,
            lateness: Some(Lateness::ANY),
            idle: None,
            notify,
        }
    }

    /// Calls `run` for the first pass, and again after each that ends with `Error::Disordered`.
    pub fn passes<T>(&self, mut run: impl FnMut(&Pass<'_>) -> Result<T>) -> Result<(T, RecordCounts)> {
        let when_live = if self.input.numbers_records() { Micros::ZERO } else { LIVE_LATENESS };
        let default = if self.input.is_live() { Lateness::Allow(when_live) } else { Lateness::AssumeOrder };
        let mut lateness = self.lateness.unwrap_or(default);
        let mut is_restart = false;
        loop {
            let buffered = NoticeBuffer::default();
            let notify = if lateness == Lateness::AssumeOrder { buffered.notify() } else { self.notify.clone() };
            let timing = Timing {
                window: self.window,
                rule_windows: self.rule_windows.to_vec(),
                stamps: match self.rate {
                    Some(rate) if self.input.ignores_times() => Stamps::Rate(rate),
                    _ => Stamps::Own,
                },
                lateness,
                idle: if self.input.is_live() { self.idle } else { None },
            };
            let sequencer = Arc::new(Sequencer::new(timing, notify.clone()));
            let pass = Pass { input: self.input, sequencer, notify, is_restart };
            let outcome = run(&pass).and_then(|value| Ok((value, pass.sequencer.finish()?)));
            if !matches!(outcome, Err(Error::Disordered)) {
                for notice in buffered.take() {
                    (self.notify)(notice);
                }
                return outcome;
            }
            let quiet: Notify = Arc::new(drop);
            let (disorder, _) = Stream { lateness: Some(Lateness::ANY), notify: &quiet, ..*self }.survey()?;
            lateness = Lateness::Surveyed(disorder);
            is_restart = true;
        }
    }

    /// Reads only the times, to find the least lateness under which no record is late.
    pub fn survey(&self) -> Result<(Micros, RecordCounts)> {
        self.passes(|pass| {
            pass.read(machine::cores(), |_| Ok(().into()), |_| interrupt::check())?;
            Ok(pass.sequencer.disorder())
        })
    }

    /// Reads the stream in one pass on all cores, for which `lateness` must be given. See [`Pass::read`].
    pub fn read<T: Send>(
        &self,
        decode: impl Fn(&Admitted<'_>) -> Result<Decoded<T>> + Sync,
        mut take: impl FnMut(Delivery<T>) -> Result<()>,
    ) -> Result<RecordCounts> {
        let ((), counts) = self.passes(|pass| pass.read(machine::cores(), &decode, &mut take))?;
        Ok(counts)
    }
}

impl Pass<'_> {
    /// Calls `decode` for each chunk on one of `threads`, and gives the results to `take` in input order.
    pub fn read<T: Send>(
        &self,
        threads: usize,
        decode: impl Fn(&Admitted<'_>) -> Result<Decoded<T>> + Sync,
        take: impl FnMut(Delivery<T>) -> Result<()>,
    ) -> Result<()> {
        read_in_order(&self.input.feed()?, &self.sequencer, threads, &|| false, decode, take)?;
        Ok(())
    }
}
