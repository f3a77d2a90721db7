//! The hot-word job in pieces, for a runner that spreads it over processes itself.

use super::Shard;
use crate::alert::AlertWriter;
use crate::error::Result;
use crate::input::{Calendar, Input, Timing};
use crate::text::{Sampling, Splitter};
use crate::workload::Keys;

pub struct Parts {
    /// With none, the text comes from elsewhere.
    pub input: Option<Input>,
    pub timing: Timing,
    pub calendar: Calendar,
    pub splitter: Splitter,
    pub sampling: Option<Sampling>,
    pub shards: Vec<Shard>,
    pub top: Option<usize>,
    /// If the rows are to be written as `watch` writes them.
    pub writer: Option<AlertWriter>,
}

pub type MakeParts = fn(&Keys) -> Result<Parts>;
