//! Admits parsed chunks in input order: stamps them, moves the watermark, and keeps the tally.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::partitions::Partitions;
use super::remarks::Remarks;
use super::watermark::Watermark;
use super::{Chunk, Origin, Place, Position, Records, Stamps, Timing, lateness};
use crate::error::{Error, Result};
use crate::notice::Notify;
use crate::sync::lock;
use crate::time::{self, END_OF_TIME, Span, Tick, Time};
use crate::units::Rate;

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

impl std::fmt::Display for Fates {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { read, counted, late, malformed, shed } = self;
        write!(f, "{read} records read: {counted} counted, {late} late, {malformed} malformed")?;
        if *shed > 0 { write!(f, "; {shed} lines shed") } else { Ok(()) }
    }
}

/// All that a run needs to go on from between two chunks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    pub position: Position,
    pub fates: Fates,
    watermark: Watermark,
    partitions: Partitions,
    textless: u64,
    lines_before: u64,
    /// Whether records are stamped on arrival. It is known from the first record.
    by_arrival: Option<bool>,
    first_tick: Option<Tick>,
    last_tick: Option<Tick>,
}

struct State {
    progress: Progress,
    is_stopped: bool,
    origin: Option<Arc<Origin>>,
    last_arrival: Instant,
    remarks: Remarks,
}

pub struct Sequencer {
    timing: Timing,
    state: Mutex<State>,
    turn_changed: Condvar,
    // Copies of parts of the state, to be read without the lock.
    next_chunk: AtomicU64,
    first_open: AtomicI64,
    first_tick: AtomicI64,
}

impl Sequencer {
    pub fn new(timing: Timing, notify: Notify) -> Self {
        let progress = Progress {
            position: Position::default(),
            fates: Fates::default(),
            watermark: Watermark::new(timing.window, timing.lateness.span()),
            partitions: Partitions::default(),
            textless: 0,
            lines_before: 0,
            by_arrival: None,
            first_tick: None,
            last_tick: None,
        };
        let state = State {
            progress,
            is_stopped: false,
            origin: None,
            last_arrival: Instant::now(),
            remarks: Remarks::new(notify),
        };
        Self {
            timing,
            state: Mutex::new(state),
            turn_changed: Condvar::new(),
            next_chunk: 0.into(),
            first_open: 0.into(),
            first_tick: (-1).into(),
        }
    }

    pub fn progress(&self) -> Progress {
        lock(&self.state).progress.clone()
    }

    pub fn resume(&self, progress: Progress) {
        self.publish(&progress);
        lock(&self.state).progress = progress;
    }

    fn publish(&self, progress: &Progress) {
        self.first_tick.store(progress.first_tick.unwrap_or(-1), Ordering::Release);
        self.first_open.store(progress.watermark.first_open(), Ordering::Release);
        self.next_chunk.store(progress.position.chunk, Ordering::Release);
    }

    /// The tick of the earliest record so far.
    pub fn first_tick(&self) -> Option<Tick> {
        Some(self.first_tick.load(Ordering::Acquire)).filter(|&tick| tick >= 0)
    }

    pub fn logging_every(self, records: Option<u64>) -> Self {
        lock(&self.state).remarks.log_every = records;
        self
    }

    /// No record admitted from now on is in an earlier tick.
    pub fn first_open(&self) -> Tick {
        self.first_open.load(Ordering::Acquire)
    }

    /// Once the input has ended, the tick after the last one to judge.
    pub fn end(&self) -> Tick {
        let progress = &lock(&self.state).progress;
        progress.watermark.first_open().max(progress.last_tick.map_or(0, |last| last + 1))
    }

    /// Closes every tick that has had a record. Returns how many chunks had been admitted, and the first open tick.
    pub fn close_all(&self) -> (u64, Tick) {
        let progress = &mut lock(&self.state).progress;
        progress.watermark.raise_to(self.timing.window.start_of(progress.last_tick.map_or(0, |last| last + 1)));
        self.publish(progress);
        (progress.position.chunk, progress.watermark.first_open())
    }

    pub fn fates(&self) -> Fates {
        lock(&self.state).progress.fates
    }

    /// The least lateness under which no record would have been late.
    pub fn disorder(&self) -> Span {
        lock(&self.state).progress.watermark.disorder
    }

    /// Makes all who wait for a turn, now or later, give up.
    pub fn stop(&self) {
        lock(&self.state).is_stopped = true;
        self.turn_changed.notify_all();
    }

    /// Gives the closing warnings, and fails if no record could be read.
    pub fn finish(&self) -> Result<Fates> {
        let State { progress, remarks, .. } = &mut *lock(&self.state);
        remarks.close(progress.fates, progress.textless).map(|()| progress.fates)
    }

    /// Lets the clock move the watermark of a silent live input. Returns when to call again.
    pub fn follow_clock(&self) -> Option<Instant> {
        let idle = self.timing.idle?.duration();
        let State { progress, last_arrival, .. } = &mut *lock(&self.state);
        let watermark = match (progress.by_arrival?, last_arrival.elapsed()) {
            (true, _) => time::now(),
            (false, _) if !progress.partitions.are_silent() => return None,
            (false, silence) if silence < idle => return Some(*last_arrival + idle),
            (false, silence) => {
                progress.watermark.by_records().or(progress.partitions.by_records())? + silence.as_micros() as Time
            }
        };
        progress.watermark.raise_to(watermark);
        progress.partitions.align(&mut progress.watermark, self.timing.window.span().0);
        self.publish(progress);
        // Once the last record has left the window, no further tick can change anything.
        let is_spent = progress.watermark.first_open() > progress.last_tick? + self.timing.window.ticks;
        (!is_spent)
            .then(|| Instant::now() + Duration::from_micros((progress.watermark.next_close() - watermark) as u64))
    }

    pub(super) fn admit(&self, chunk: &Chunk, records: &mut Records) -> Result<()> {
        // The chunk before is being parsed right now, which takes less time than a sleep and a wake.
        let patience = Instant::now() + Duration::from_micros(50);
        while self.next_chunk.load(Ordering::Acquire) != chunk.number && Instant::now() < patience {
            std::hint::spin_loop();
        }
        let waiting = |state: &mut State| state.progress.position.chunk != chunk.number && !state.is_stopped;
        let mut state =
            self.turn_changed.wait_while(lock(&self.state), waiting).unwrap_or_else(PoisonError::into_inner);
        let origin = chunk.origin.as_ref().filter(|_| !state.is_stopped).ok_or(Error::Stopped)?;

        state.enter(chunk, origin, records.lines);
        let State { progress, remarks, last_arrival, .. } = &mut *state;
        remarks.on_chunk(origin, chunk.shed_before, records, progress.fates, progress.lines_before)?;
        progress.fates.shed += chunk.shed_before;
        progress.fates.malformed += records.malformed;
        if let Some((time, complete_until)) = chunk.paced {
            records.admit(self.timing.window.tick_of(time), 0..records.spans.len());
            progress.watermark.raise_to(complete_until);
        } else if !records.spans.is_empty() {
            *last_arrival = Instant::now();
            let had_late = progress.fates.late > 0;
            if let Some(line) = self.assign_ticks(progress, chunk, origin, records)?.filter(|_| !had_late) {
                remarks.on_late(origin, progress.lines_before + 1 + line, self.timing.lateness.span());
            }
        }
        progress.partitions.align(&mut progress.watermark, self.timing.window.span().0);
        let ticks = || records.groups.iter().map(|(tick, _)| *tick);
        (progress.first_tick, progress.last_tick) =
            (ticks().chain(progress.first_tick).min(), ticks().chain(progress.last_tick).max());
        let read_before = progress.fates.read;
        progress.fates.read += records.spans.len() as u64 + records.bare + records.malformed;
        progress.fates.counted = progress.fates.read - progress.fates.late - progress.fates.malformed;
        remarks.on_count(read_before, progress.fates);
        progress.textless += records.textless;
        records.admitted = (progress.lines_before + 1, progress.watermark.first_open());
        progress.lines_before += records.lines;
        progress.position.pass(&chunk.place);
        self.publish(progress);
        drop(state);
        self.turn_changed.notify_all();
        Ok(())
    }

    /// Returns the line in the chunk of its first late record.
    fn assign_ticks(
        &self,
        progress: &mut Progress,
        chunk: &Chunk,
        origin: &Origin,
        records: &mut Records,
    ) -> Result<Option<u64>> {
        if let Stamps::Rate(rate) = self.timing.stamps {
            return self.stamp(progress, rate, records).map(|()| None);
        }
        if *progress.by_arrival.get_or_insert(!origin.has_times) == origin.has_times {
            return Err(Error::invalid(format!(
                "{}: inputs with times and inputs without cannot be mixed",
                origin.name
            )));
        }
        if origin.has_times {
            let own =
                if let Place::Partition { id, .. } = chunk.place { progress.partitions.watermark(id) } else { None };
            return lateness::judge(
                &self.timing,
                own.unwrap_or(&mut progress.watermark),
                &mut progress.fates.late,
                records,
            );
        }
        // If the system clock steps back, records stay in the open tick.
        progress.watermark.raise_to(time::now());
        records.admit(progress.watermark.first_open(), 0..records.spans.len());
        Ok(None)
    }

    fn stamp(&self, progress: &mut Progress, rate: Rate, records: &mut Records) -> Result<()> {
        let (window, base, count) =
            (self.timing.window, progress.fates.counted + progress.fates.shed, records.spans.len());
        let mut first = 0;
        while first < count {
            let time = rate.time_of(base + first as u64);
            if time >= END_OF_TIME {
                return Err(Error::invalid("at this --rate the records run past the year 9999"));
            }
            progress.watermark.raise_to(time);
            let tick = window.tick_of(time);
            let end =
                (rate.count_before(window.start_of(tick + 1)).saturating_sub(base) as usize).clamp(first + 1, count);
            records.admit(tick, first..end);
            first = end;
        }
        Ok(())
    }
}

impl State {
    /// Keeps the line numbers and the partitions in step with the chunk that comes next.
    fn enter(&mut self, chunk: &Chunk, origin: &Arc<Origin>, lines: u64) {
        let progress = &mut self.progress;
        let is_same = self.origin.replace(origin.clone()).is_some_and(|before| Arc::ptr_eq(&before, origin));
        match &chunk.place {
            Place::Partition { id, next_offset, is_silent, is_ahead } => {
                progress.partitions.note(*id, *is_silent, is_ahead, &progress.watermark);
                progress.lines_before = (next_offset.unwrap_or(0) as u64).saturating_sub(lines);
            }
            Place::File(file, _) if progress.position.file.is_some_and(|(before, _)| before == *file) => {}
            Place::Unknown if is_same => {}
            _ => progress.lines_before = origin.skipped_lines,
        }
        progress.lines_before += chunk.shed_before;
    }
}
