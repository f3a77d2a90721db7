//! Times, durations and ticks, all in whole microseconds so that nothing drifts.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::error::{Error, Result};
use super::units::{deserialize_from_str, serialize_as_text};

/// Microseconds since 1970.
pub type Time = i64;
/// A time divided by the tick's length, rounded down.
pub type Tick = i64;

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;
/// The first instant of the year 10000.
pub const END_OF_TIME: Time = 253_402_300_800 * SECOND;
/// The exact counters keep ticks in 32 bits and need room for a few windows.
pub const MAX_WINDOW_TICKS: i64 = 1 << 26;

pub fn now() -> Time {
    jiff::Timestamp::now().as_microsecond()
}

/// A clock that never steps back. Tests use one that they move themselves.
pub trait Clock: Send + Sync {
    /// The time since some fixed moment.
    fn now(&self) -> Duration;
}

impl Clock for std::time::Instant {
    fn now(&self) -> Duration {
        self.elapsed()
    }
}

/// A duration in whole microseconds, which reads and prints as users type it: `250ms`, `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Micros(pub i64);

deserialize_from_str!(Micros);
serialize_as_text!(Micros);

impl Micros {
    pub const ZERO: Self = Self(0);

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * SECOND)
    }

    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / SECOND as f64
    }

    pub fn duration(self) -> Duration {
        Duration::from_micros(self.0 as u64)
    }
}

/// A duration past the end of time is cut there, so that sums of times and durations cannot overflow.
impl From<Duration> for Micros {
    fn from(duration: Duration) -> Self {
        Self(duration.as_micros().min(END_OF_TIME as u128) as i64)
    }
}

impl FromStr for Micros {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim() == "0" {
            return Ok(Self::ZERO);
        }
        micros_in(text)
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a duration with a unit, such as 250ms, 90s or 1h30m"))
    }
}

/// `None` also for a duration that is negative, too long, or no whole number of microseconds.
fn micros_in(text: &str) -> Option<i64> {
    let span: jiff::Span = text.trim().replace('_', "").to_lowercase().parse().ok()?;
    let nanos = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.as_nanos();
    let micros = i64::try_from(nanos / 1000).ok()?;
    (nanos % 1000 == 0 && (0..END_OF_TIME).contains(&micros)).then_some(micros)
}

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("d", 86_400 * SECOND), ("h", 3600 * SECOND), ("m", 60 * SECOND), ("s", SECOND), ("ms", 1000)];
        // People say 60s and 24h, so a large unit is used only from two of it.
        let fits = |unit: i64| self.0 % unit == 0 && (unit <= SECOND || self.0 > unit);
        match units.iter().find(|(_, unit)| fits(*unit)) {
            Some((name, unit)) => write!(f, "{}{name}", self.0 / unit),
            None => write!(f, "{}us", self.0),
        }
    }
}

/// A sliding window: a whole number of ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Window {
    pub tick: Micros,
    pub ticks: i64,
}

impl Window {
    /// With ticks this short, a record's tick is its time.
    pub const INSTANTS: Self = Self { tick: Micros(1), ticks: 1 };

    /// Its one tick ends only with the input.
    pub const WHOLE_INPUT: Self = Self { tick: Micros(END_OF_TIME - DAY), ticks: 1 };

    pub fn new(window: Micros, tick: Micros) -> Result<Self> {
        if tick.0 == 0 || window.0 == 0 {
            return Err(Error::invalid("--window and --tick must be longer than 0"));
        }
        if window.0 % tick.0 != 0 {
            return Err(Error::invalid(format!(
                "--window {window} is not a whole number of ticks of {tick}: change it or --tick"
            )));
        }
        let ticks = window.0 / tick.0;
        if ticks > MAX_WINDOW_TICKS {
            return Err(Error::invalid(format!(
                "--window {window} is {ticks} ticks and the limit is {MAX_WINDOW_TICKS}: use a longer --tick"
            )));
        }
        Ok(Self { tick, ticks })
    }

    pub fn length(self) -> Micros {
        Micros(self.tick.0 * self.ticks)
    }

    #[inline]
    pub fn tick_of(self, time: Time) -> Tick {
        // With instants, every record starts a tick, and dividing would cost more than parsing it.
        if self.tick.0 <= 1 { time } else { time.div_euclid(self.tick.0) }
    }

    pub fn start_of(self, tick: Tick) -> Time {
        tick.saturating_mul(self.tick.0)
    }
}

/// A time as Unix seconds, with decimals only as needed.
pub fn unix_seconds(time: Time) -> String {
    match time % SECOND {
        0 => (time / SECOND).to_string(),
        micros => format!("{}.{micros:06}", time / SECOND).trim_end_matches('0').to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_and_print() {
        for (text, micros, printed) in [
            ("0", 0, "0s"),
            ("250ms", 250_000, "250ms"),
            ("0.5s", 500_000, "500ms"),
            ("1M", 60 * SECOND, "60s"),
            ("1h30m", 5400 * SECOND, "90m"),
            ("30 days", 30 * 86_400 * SECOND, "30d"),
        ] {
            assert_eq!(text.parse(), Ok(Micros(micros)));
            assert_eq!(Micros(micros).to_string(), printed);
        }
        for text in ["60", "-1s", "1ns", "1 month", "soon", ""] {
            assert!(text.parse::<Micros>().is_err(), "{text}");
        }
    }

    #[test]
    fn seconds_have_decimals_only_as_needed() {
        assert_eq!([10 * SECOND, 10_200_000, 1].map(unix_seconds), ["10", "10.2", "0.000001"]);
    }
}
