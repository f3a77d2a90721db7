//! The leading words of the latest tick, as a table that is drawn again in place.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::engine::alert::{Alert, RowFormat};
use crate::jobs::hotwords::Rows;
use crate::support::error::Result;
use crate::support::escape::for_terminal;
use crate::support::time::Tick;

const BAR_WIDTH: u128 = 30;

pub struct Leaderboard {
    screen: ProgressBar,
    format: RowFormat,
}

impl Leaderboard {
    pub fn new(format: RowFormat) -> Self {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        let screen = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout()).with_style(style);
        // The last table of a burst may come too soon to be drawn at once.
        screen.enable_steady_tick(std::time::Duration::from_millis(250));
        Self { screen, format }
    }

    pub fn screen(&self) -> ProgressBar {
        self.screen.clone()
    }
}

impl Rows for Leaderboard {
    fn take(&mut self, rows: &[Alert], first_open: Tick) -> Result<()> {
        let latest = &rows[rows.partition_point(|row| row.tick < first_open - 1)..];
        let until = self.format.shown_time(self.format.start_of(first_open));
        let mut table = format!("In {} until {until}", self.format.shown_window());
        // With groups, the first row need not have the highest count.
        let highest = latest.iter().map(|row| row.count).fold(1, u64::max);
        for (rank, row) in (1..).zip(latest) {
            let bar = "▇".repeat((BAR_WIDTH * u128::from(row.count)).div_ceil(highest.into()) as usize);
            let (group, word) = self.format.parts_of(row);
            let label = group.map_or(word.to_owned(), |group| format!("{group}: {word}"));
            table += &format!("\n{rank:>3}  {:<24.24} {:>9}  {bar}", for_terminal(&label), row.count);
        }
        self.screen.set_message(table);
        Ok(())
    }
}

impl Drop for Leaderboard {
    fn drop(&mut self) {
        self.screen.finish();
    }
}
