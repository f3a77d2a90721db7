//! The list of algorithms, which drives the command line, the tests and the benches.

use std::fmt;
use std::str::FromStr;
use std::sync::Mutex;

use super::{
    Counter, Sizing, Spec, cms, cms_cu, heavy_keeper, misra_gries, panes, segtree, sliding_sketch, space_saving,
};
use crate::error::{Error, Result};
use crate::sync::lock;
use crate::units::{Size, deserialize_from_str, require, serialize_as_text};

pub const MAX_SHARDS: usize = 4096;
const EXACT_SHARDS: usize = 64;
/// A sketch is split only while each part keeps this much, because a small part is hurt more by one heavy word.
const SKETCH_SHARD_BYTES: u64 = 2 << 20;

/// Builds one shard. If the memory in the spec is too little, the error says how much it needs.
type Build = fn(&Spec) -> Result<Box<dyn Counter>, TooSmall>;

pub struct TooSmall {
    pub needed: u64,
}

/// How far from the true count an estimate may be, in one direction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slack {
    None,
    /// By [`Stats::error_bound`](super::Stats::error_bound).
    ErrorBound,
    Any,
}

#[derive(Clone, Copy)]
pub struct Algorithm {
    pub name: &'static str,
    pub guarantee: &'static str,
    pub under: Slack,
    pub over: Slack,
    pub build: Build,
}

pub const ALGORITHMS: &[Algorithm] = &[
    segtree::ALGORITHM,
    panes::ALGORITHM,
    cms::ALGORITHM,
    cms_cu::ALGORITHM,
    space_saving::ALGORITHM,
    sliding_sketch::ALGORITHM,
    misra_gries::ALGORITHM,
    heavy_keeper::ALGORITHM,
];

/// Those that a program built on the library has added.
static ADDED: Mutex<Vec<Algorithm>> = Mutex::new(Vec::new());

pub fn algorithms() -> Vec<Algorithm> {
    [ALGORITHMS, &lock(&ADDED)].concat()
}

pub fn register(algorithm: Algorithm) -> Result<()> {
    let (name, mut added) = (algorithm.name, lock(&ADDED));
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    require(
        is_plain && !name.is_empty(),
        format_args!("the name {name:?} is not lower-case letters, digits and dashes"),
    )?;
    require(
        ALGORITHMS.iter().chain(&*added).all(|known| known.name != name),
        format_args!("the name {name} is taken"),
    )?;
    added.push(algorithm);
    Ok(())
}

impl Algorithm {
    pub fn is_exact(&self) -> bool {
        (self.under, self.over) == (Slack::None, Slack::None)
    }

    /// One counter for each shard. The memory in `spec` is for all of them together.
    pub fn counters(&self, spec: &Spec, shards: Option<usize>) -> Result<Vec<Box<dyn Counter>>> {
        let shards = shards.unwrap_or(match spec.sizing {
            _ if self.is_exact() => EXACT_SHARDS,
            Sizing::Memory(bytes) => (bytes / SKETCH_SHARD_BYTES).clamp(1, EXACT_SHARDS as u64) as usize,
            // Each shard needs the full width to keep the bound, so more of them only cost memory.
            Sizing::Epsilon(_) => 1,
        });
        let sizing = match spec.sizing {
            Sizing::Memory(bytes) => Sizing::Memory(bytes / shards as u64),
            by_error => by_error,
        };
        let build = |shard| (self.build)(&Spec { sizing, seed: spec.seed.wrapping_add(shard as u64), ..*spec });
        (0..shards).map(build).collect::<Result<_, _>>().map_err(|TooSmall { needed }| {
            let needed = Size(needed.saturating_mul(shards as u64).saturating_add(1023) & !1023);
            let remedy = match spec.sizing {
                Sizing::Memory(_) => "raise --memory",
                Sizing::Epsilon(_) => "that is over the limit, so raise --epsilon",
            };
            Error::invalid(format!(
                "{self} needs {needed} for a window of {} ticks: {remedy}, or use a longer --tick",
                spec.window_ticks
            ))
        })
    }
}

deserialize_from_str!(Algorithm);
serialize_as_text!(Algorithm);

impl FromStr for Algorithm {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = algorithms();
        let found = known.iter().find(|algorithm| algorithm.name.eq_ignore_ascii_case(text.trim()));
        let names = || known.iter().map(|algorithm| algorithm.name).collect::<Vec<_>>().join(", ");
        found.copied().ok_or_else(|| format!("{text:?} is not one of {}", names()))
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
