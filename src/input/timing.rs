//! How records get their times, and how late they may be.

use serde::{Deserialize, Serialize};

use crate::time::{END_OF_TIME, Span, Window};
use crate::units::Rate;

#[derive(Clone, Copy)]
pub enum Stamps {
    /// A record's own time, or its arrival if the input has none.
    Own,
    /// By its place in the input.
    Rate(Rate),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lateness {
    Allow(Span),
    /// Allow none, and end with `Error::Disordered` at the first late record.
    HopeForOrder,
    /// As much as a pass over the times found. A file that has grown since may be `Disordered` again.
    Surveyed(Span),
}

impl Lateness {
    /// Nothing is late, and no tick closes.
    pub const ANY: Self = Self::Allow(Span(END_OF_TIME));

    pub fn span(self) -> Span {
        match self {
            Self::Allow(span) | Self::Surveyed(span) => span,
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

impl Timing {
    /// For a reader that wants every record with its own time, in whatever order.
    pub const AS_GIVEN: Self =
        Self { window: Window::INSTANTS, stamps: Stamps::Own, lateness: Lateness::ANY, idle: None };
}
