//! What is done to a system in the middle of a trial, such as `kill at 3s for 1s`.

use std::fmt;
use std::str::FromStr;

use crate::support::time::Micros;
use crate::support::units::{choice, deserialize_from_str, serialize_as_text};

choice! {
    /// A system that was killed is started again, and one that was stopped is continued.
    Action { Kill = "kill", Stop = "stop" }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub action: Action,
    /// The time from the start of the warm-up.
    pub at: Micros,
    pub duration: Micros,
}

deserialize_from_str!(Fault);
serialize_as_text!(Fault);

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (action, at, duration) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [action, "at", at] if action != "stop" => (action, at, "0"),
            [action, "at", at, "for", duration] => (action, at, duration),
            _ => return Err(format!("{text:?} is not a fault such as 'kill at 3s' or 'stop at 3s for 1s'")),
        };
        Ok(Self { action: action.parse()?, at: at.parse()?, duration: duration.parse()? })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {} for {}", self.action, self.at, self.duration)
    }
}
