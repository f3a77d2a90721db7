//! What a job gives the driver: the lines to send, and how to read the lines that come back.

use std::io::{Read, Write};

use crate::harness::load::pacer::Release;
use crate::support::error::Result;
use crate::support::time::{Micros, Time};

/// Opens Kafka topics by their URLs. A reader starts at the topic's end, and gives a line for each message.
#[derive(Clone, Copy)]
pub struct Topics {
    pub writer: fn(&str) -> Result<Box<dyn Write + Send>>,
    pub reader: fn(&str) -> Result<Box<dyn Read + Send>>,
}

/// Times count from the start of the trial. `origin` is the Unix time that this start stands for.
pub trait LineStream: Sync {
    type Row: Send;

    /// The rows then go to a temporary file as they are, and none is `read` during the trial.
    const SPOOLS_ROWS: bool = false;

    /// The origin is a multiple of this.
    fn tick(&self) -> Micros;

    /// For how long input has an effect on the rows.
    fn window(&self) -> Micros;

    /// The line that each connection starts with, if there is one.
    fn header(&self) -> &[u8] {
        b""
    }

    fn write(&self, release: &Release, origin: Time, lines: &mut Vec<u8>);

    /// A line that only tells that time has passed, for a system whose input cannot be closed after the load.
    fn write_heartbeat(&self, time: Time, origin: Time, lines: &mut Vec<u8>);

    /// A row about a time after the load gives `None`. An error says what the line should have been.
    fn read(&self, line: &str, origin: Time) -> Result<Option<Self::Row>, String>;
}
