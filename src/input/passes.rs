//! How much lateness an input is allowed. In a file nothing is late, which may take more than one pass to arrange.

use std::sync::Arc;

use super::{Input, Lateness, Reader, Sequencer, Stamps, Timing};
use crate::error::{Error, Result};
use crate::notice::{Notebook, Notify};
use crate::simd::Isa;
use crate::time::{Span, Window};

pub const LIVE_LATENESS: Span = Span::seconds(5);
pub const DEFAULT_IDLE: Span = Span::seconds(10);

pub struct Passes<'a> {
    pub input: &'a Input,
    pub window: Window,
    pub stamps: Stamps,
    pub idle: Option<Span>,
    /// What the user asked for.
    pub lateness: Option<Span>,
}

impl Passes<'_> {
    /// If `pass` meets disorder, it is called again with enough lateness, and told that it must start afresh.
    /// `known` is what an earlier run had come to.
    pub fn run<T>(
        &self,
        known: Option<Lateness>,
        notify: &Notify,
        mut pass: impl FnMut(Timing, &Notify, bool) -> Result<T>,
    ) -> Result<T> {
        let Self { input, window, stamps, .. } = *self;
        let timing = |lateness| Timing { window, stamps, lateness, idle: self.idle.filter(|_| input.is_live()) };
        let allowed = self.lateness.or(input.is_live().then_some(LIVE_LATENESS));
        let (mut lateness, mut is_again) =
            (known.unwrap_or(allowed.map_or(Lateness::HopeForOrder, Lateness::Allow)), false);
        loop {
            let notebook = Notebook::default();
            match pass(
                timing(lateness),
                &if lateness == Lateness::HopeForOrder { notebook.notify() } else { notify.clone() },
                is_again,
            ) {
                Err(Error::Disordered) => {}
                finished => {
                    notebook.take().into_iter().for_each(|notice| notify(notice));
                    return finished;
                }
            }
            let survey = Sequencer::new(timing(Lateness::Allow(Span::ZERO)), Arc::new(drop));
            Reader::new(Isa::best()).read_all(&input.feed()?, &survey, |_| {})?;
            (lateness, is_again) = (Lateness::Surveyed(survey.disorder()), true);
        }
    }
}
