//! The progress bar of a measurement.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};

use super::console::say;
use crate::harness::{LiveFigures, Progress};
use crate::support::escape::for_terminal;
use crate::support::notice::Notify;
use crate::support::secrets::hide_in_text;

/// It is drawn only on a terminal.
pub struct Bar {
    bar: ProgressBar,
    live: LiveFigures,
}

impl Bar {
    pub fn new() -> Self {
        let live = LiveFigures::default();
        let shown = live.clone();
        // A trial's own figures say more than a guess at the time that is left.
        let status = move |state: &ProgressState, to: &mut dyn Write| {
            let _ = to.write_str(&shown.describe().unwrap_or_else(|| format!("{:#} left", HumanDuration(state.eta()))));
        };
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len}, {status}: {wide_msg}");
        let style = style.expect("the template is valid").with_key("status", status);
        let bar = ProgressBar::no_length().with_style(style);
        bar.enable_steady_tick(Duration::from_millis(500));
        Self { bar, live }
    }

    /// Prints above the bar.
    pub fn notify(&self) -> Notify {
        let bar = self.bar.clone();
        Arc::new(move |message| bar.suspend(|| say(&message)))
    }
}

impl Progress for Bar {
    fn advance(&self, done: u64, total: u64, next: &str) {
        self.bar.set_length(total);
        self.bar.set_position(done);
        self.bar.set_message(for_terminal(&hide_in_text(next)).into_owned());
    }

    fn live_figures(&self) -> Option<LiveFigures> {
        (!self.bar.is_hidden()).then(|| self.live.clone())
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
