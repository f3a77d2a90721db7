//! The rule that says which ticks are closed.

use crate::time::{Span, Tick, Time, Window};

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Watermark {
    window: Window,
    lateness: Span,
    previous: Option<Time>,
    /// The highest time that two records in a row have both reached.
    reached: Option<Time>,
    /// Ticks before this one are closed.
    first_open: Tick,
    /// The time at which `first_open` closes, kept so that most records need no division.
    next_close: Time,
    /// The least lateness under which nothing so far would have been late.
    pub disorder: Span,
}

impl Watermark {
    pub fn new(window: Window, lateness: Span) -> Self {
        Self {
            window,
            lateness,
            previous: None,
            reached: None,
            first_open: 0,
            next_close: window.tick.0,
            disorder: Span::ZERO,
        }
    }

    pub fn first_open(&self) -> Tick {
        self.first_open
    }

    pub fn closed_until(&self) -> Time {
        self.next_close - self.window.tick.0
    }

    pub fn next_close(&self) -> Time {
        self.next_close
    }

    /// Takes `count` records in a row that have the same time, and tells whether they are late.
    #[inline]
    pub fn observe(&mut self, time: Time, count: usize) -> bool {
        let is_late = time < self.closed_until();
        self.disorder = self.disorder.max(Span(self.reached.map_or(0, |reached| reached - time)));
        let pair = if count > 1 { Some(time) } else { self.previous.map(|previous| previous.min(time)) };
        (self.previous, self.reached) = (Some(time), self.reached.max(pair));
        if let Some(reached) = self.reached {
            self.raise_to(reached - self.lateness.0);
        }
        is_late
    }

    /// Where the records alone have put the watermark. A lone first record stands in for a pair.
    pub fn by_records(&self) -> Option<Time> {
        Some(self.reached.or(self.previous)? - self.lateness.0)
    }

    pub fn raise_to(&mut self, watermark: Time) {
        if watermark >= self.next_close {
            self.first_open = self.window.tick_of(watermark);
            self.next_close = self.window.start_of(self.first_open + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    fn late_ones(lateness: i64, seconds: &[i64]) -> (Vec<i64>, Span) {
        let mut watermark =
            Watermark::new(Window::new(Span::seconds(10), Span::seconds(1)).unwrap(), Span::seconds(lateness));
        (seconds.iter().copied().filter(|second| watermark.observe(second * SECOND, 1)).collect(), watermark.disorder)
    }

    #[test]
    fn one_stray_record_makes_nothing_late_but_two_do() {
        assert_eq!(late_ones(0, &[1, 900, 2, 3]), (vec![], Span::ZERO));
        assert_eq!(late_ones(0, &[1, 900, 901, 2]), (vec![2], Span::seconds(898)));
    }

    #[test]
    fn a_tick_closes_when_the_watermark_reaches_its_end() {
        assert_eq!(late_ones(2, &[10, 10, 7, 8]).0, [7]);
    }
}
