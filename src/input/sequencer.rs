//! Admits parsed chunks in input order: stamps them, moves the watermark, and keeps the tally.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::records::FAULTS_SHOWN;
use super::watermark::Watermark;
use super::{Chunk, Origin, Records};
use crate::error::{Error, Result};
use crate::notice::Notify;
use crate::sync::lock;
use crate::time::{self, END_OF_TIME, Span, Tick, Time, Window};
use crate::units::Rate;

#[derive(Clone, Copy)]
pub enum Stamps {
    /// A record's own time, or its arrival if the input has none.
    Own,
    /// By its place in the input.
    Rate(Rate),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lateness {
    Allow(Span),
    /// Allow none, and end with [`Error::Disordered`] at the first late record.
    HopeForOrder,
}

impl Lateness {
    pub fn span(self) -> Span {
        match self {
            Self::Allow(span) => span,
            Self::HopeForOrder => Span::ZERO,
        }
    }
}

#[derive(Clone)]
pub struct Timing {
    pub window: Window,
    pub stamps: Stamps,
    pub lateness: Lateness,
    /// On a live input, the silence after which the watermark moves with the clock.
    pub idle: Option<Span>,
}

/// What became of the records. `read` is the sum of the next three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fates {
    pub read: u64,
    pub counted: u64,
    pub late: u64,
    pub malformed: u64,
    /// Lines that a sidecar passed on without reading them.
    pub shed: u64,
}

struct State {
    next_chunk: u64,
    is_stopped: bool,
    watermark: Watermark,
    fates: Fates,
    textless: u64,
    first_fault: Option<Error>,
    warned_of_utf8: bool,
    origin: Option<Arc<Origin>>,
    lines_before: u64,
    /// Whether records are stamped on arrival. It is known from the first record.
    by_arrival: Option<bool>,
    last_tick: Option<Tick>,
    last_arrival: Instant,
}

pub struct Sequencer {
    timing: Timing,
    notify: Notify,
    log_every: Option<u64>,
    state: Mutex<State>,
    turn_changed: Condvar,
    // Copies of two parts of the state, to be read without the lock.
    next_chunk: AtomicU64,
    first_open: AtomicI64,
}

impl Sequencer {
    pub fn new(timing: Timing, notify: Notify) -> Self {
        let state = State {
            next_chunk: 0,
            is_stopped: false,
            watermark: Watermark::new(timing.window, timing.lateness.span()),
            fates: Fates::default(),
            textless: 0,
            first_fault: None,
            warned_of_utf8: false,
            origin: None,
            lines_before: 0,
            by_arrival: None,
            last_tick: None,
            last_arrival: Instant::now(),
        };
        Self {
            timing,
            notify,
            log_every: None,
            state: Mutex::new(state),
            turn_changed: Condvar::new(),
            next_chunk: 0.into(),
            first_open: 0.into(),
        }
    }

    pub fn logging_every(self, records: Option<u64>) -> Self {
        Self { log_every: records, ..self }
    }

    /// No record admitted from now on is in an earlier tick.
    pub fn first_open(&self) -> Tick {
        self.first_open.load(Ordering::Acquire)
    }

    /// Once the input has ended, the tick after the last one to judge.
    pub fn end(&self) -> Tick {
        let state = lock(&self.state);
        state.watermark.first_open().max(state.last_tick.map_or(0, |last| last + 1))
    }

    pub fn fates(&self) -> Fates {
        lock(&self.state).fates
    }

    /// The least lateness under which no record would have been late.
    pub fn disorder(&self) -> Span {
        lock(&self.state).watermark.disorder
    }

    /// Makes all who wait for a turn, now or later, give up.
    pub fn stop(&self) {
        lock(&self.state).is_stopped = true;
        self.turn_changed.notify_all();
    }

    /// Gives the closing warnings, and fails if no record could be read.
    pub fn finish(&self) -> Result<Fates> {
        let mut state = lock(&self.state);
        let fates = state.fates;
        if let Some(fault) = state.first_fault.take().filter(|_| fates.malformed == fates.read) {
            return Err(Error::invalid(format!("every record is malformed; the first is {fault}")));
        }
        if state.textless > 0 {
            (self.notify)(format!("{} of {} events have no text field, and so no words", state.textless, fates.read));
        }
        Ok(fates)
    }

    /// Lets the clock move the watermark of a silent live input. Returns when to call again.
    pub fn follow_clock(&self) -> Option<Instant> {
        let idle = self.timing.idle?.duration();
        let mut state = lock(&self.state);
        let watermark = match (state.by_arrival?, state.last_arrival.elapsed()) {
            (true, _) => time::now(),
            (false, silence) if silence < idle => return Some(state.last_arrival + idle),
            (false, silence) => state.watermark.by_records()? + silence.as_micros() as Time,
        };
        state.watermark.raise_to(watermark);
        self.first_open.store(state.watermark.first_open(), Ordering::Release);
        // Once the last record has left the window, no further tick can change anything.
        let is_spent = state.watermark.first_open() > state.last_tick? + self.timing.window.ticks;
        (!is_spent).then(|| Instant::now() + Duration::from_micros((state.watermark.next_close() - watermark) as u64))
    }

    pub(super) fn admit(&self, chunk: &Chunk, records: &mut Records) -> Result<()> {
        // The chunk before is being parsed right now, which takes less time than a sleep and a wake.
        let patience = Instant::now() + Duration::from_micros(50);
        while self.next_chunk.load(Ordering::Acquire) != chunk.number && Instant::now() < patience {
            std::hint::spin_loop();
        }
        let waiting = |state: &mut State| state.next_chunk != chunk.number && !state.is_stopped;
        let mut state =
            self.turn_changed.wait_while(lock(&self.state), waiting).unwrap_or_else(PoisonError::into_inner);
        let origin = chunk.origin.as_ref().filter(|_| !state.is_stopped).ok_or(Error::Stopped)?;

        self.note_origin(&mut state, origin);
        self.note_shed(&mut state, chunk.shed_before);
        self.report_faults(&mut state, origin, records)?;
        if let Some((time, complete_until)) = chunk.paced {
            records.admit(self.timing.window.tick_of(time), 0..records.spans.len());
            state.watermark.raise_to(complete_until);
        } else if !records.spans.is_empty() {
            self.assign_ticks(&mut state, origin, records)?;
        }
        state.last_tick = state.last_tick.max(records.groups.iter().map(|(tick, _)| *tick).max());
        let read_before = state.fates.read;
        state.fates.read += records.spans.len() as u64 + records.bare + records.malformed;
        state.fates.counted = state.fates.read - state.fates.late - state.fates.malformed;
        self.log_status(read_before, state.fates);
        state.textless += records.textless;
        state.lines_before += records.lines;
        state.next_chunk += 1;
        self.first_open.store(state.watermark.first_open(), Ordering::Release);
        self.next_chunk.store(state.next_chunk, Ordering::Release);
        drop(state);
        self.turn_changed.notify_all();
        Ok(())
    }

    fn log_status(&self, read_before: u64, Fates { read, late, malformed, shed, .. }: Fates) {
        let Some(every) = self.log_every else { return };
        for mark in read_before / every + 1..=read / every {
            (self.notify)(format!(
                "status: {} records read; {late} late, {malformed} malformed, {shed} lines shed",
                mark * every
            ));
        }
    }

    fn note_shed(&self, state: &mut State, lines: u64) {
        if lines > 0 && state.fates.shed == 0 {
            (self.notify)("the counting has fallen behind, so input is shed and counts will be too low".to_owned());
        }
        state.fates.shed += lines;
        state.lines_before += lines;
    }

    fn note_origin(&self, state: &mut State, origin: &Arc<Origin>) {
        if !state.origin.as_ref().is_some_and(|known| Arc::ptr_eq(known, origin)) {
            let before = state.origin.replace(origin.clone());
            state.lines_before = origin.skipped_lines;
            if let Some(description) = origin
                .description
                .as_ref()
                .filter(|_| before.is_none_or(|before| before.description != origin.description))
            {
                (self.notify)(format!("{}: {description}", origin.name));
            }
        }
    }

    fn report_faults(&self, state: &mut State, origin: &Origin, records: &Records) -> Result<()> {
        let first_line = state.lines_before + 1;
        let at = |line: u64, message: &str| Error::at_line(&origin.name, first_line + line, message);
        if let Some((line, reason)) = &records.refusal {
            return Err(at(*line, reason));
        }
        if let Some(line) = records.first_bad_utf8.filter(|_| !state.warned_of_utf8) {
            state.warned_of_utf8 = true;
            (self.notify)(
                at(line, "bytes that are not UTF-8 are read as U+FFFD: name the encoding with --encoding").to_string(),
            );
        }
        for (shown, (line, reason)) in (state.fates.malformed as usize..FAULTS_SHOWN).zip(&records.faults) {
            state.first_fault.get_or_insert_with(|| at(*line, reason));
            let last = if shown + 1 == FAULTS_SHOWN { " (any more are only counted)" } else { "" };
            (self.notify)(at(*line, &format!("skipped a malformed record: {reason}{last}")).to_string());
        }
        state.fates.malformed += records.malformed;
        Ok(())
    }

    fn assign_ticks(&self, state: &mut State, origin: &Origin, records: &mut Records) -> Result<()> {
        if let Stamps::Rate(rate) = self.timing.stamps {
            return self.stamp(state, rate, records);
        }
        if *state.by_arrival.get_or_insert(!origin.has_times) == origin.has_times {
            return Err(Error::invalid(format!(
                "{}: inputs with times and inputs without cannot be mixed",
                origin.name
            )));
        }
        state.last_arrival = Instant::now();
        if origin.has_times {
            return self.judge_lateness(state, origin, records);
        }
        // If the system clock steps back, records stay in the open tick.
        state.watermark.raise_to(time::now());
        records.admit(state.watermark.first_open(), 0..records.spans.len());
        Ok(())
    }

    fn stamp(&self, state: &mut State, rate: Rate, records: &mut Records) -> Result<()> {
        let (window, base, count) = (self.timing.window, state.fates.counted + state.fates.shed, records.spans.len());
        let mut first = 0;
        while first < count {
            let time = rate.time_of(base + first as u64);
            if time >= END_OF_TIME {
                return Err(Error::invalid("at this --rate the records run past the year 9999"));
            }
            state.watermark.raise_to(time);
            let tick = window.tick_of(time);
            let end =
                (rate.count_before(window.start_of(tick + 1)).saturating_sub(base) as usize).clamp(first + 1, count);
            records.admit(tick, first..end);
            first = end;
        }
        Ok(())
    }

    fn judge_lateness(&self, state: &mut State, origin: &Origin, records: &mut Records) -> Result<()> {
        let window = self.timing.window;
        let (mut tick, mut tick_times) = (0, 0..0);
        for index in 0..records.runs.len() {
            let run = records.runs[index];
            let members = run.first..records.runs.get(index + 1).map_or(records.spans.len(), |next| next.first);
            if !state.watermark.observe(run.time, members.len()) {
                if !tick_times.contains(&run.time) {
                    tick = window.tick_of(run.time);
                    tick_times = window.start_of(tick)..window.start_of(tick + 1);
                }
                records.admit(tick, members);
                continue;
            }
            let Lateness::Allow(allowed) = self.timing.lateness else { return Err(Error::Disordered) };
            if state.fates.late == 0 {
                let warning = format!(
                    "left out a late record (any more are only counted): raise --lateness from {allowed} to keep them"
                );
                (self.notify)(Error::at_line(&origin.name, state.lines_before + 1 + run.line, warning).to_string());
            }
            state.fates.late += members.len() as u64;
        }
        Ok(())
    }
}
