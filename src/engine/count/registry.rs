//! The list of algorithms, which drives the command line, the tests and the benches.

use std::str::FromStr;
use std::sync::Mutex;

use super::{Algorithm, cms, cms_cu, cuckoo_heavy_keeper, filter_track, heavy_keeper, misra_gries, panes, segtree};
use super::{cuckoo_top_k, microscope, sliding_sketch, space_saving, wcss};
use crate::support::error::Result;
use crate::support::sync::lock;
use crate::support::units::{deserialize_from_str, require};

pub const ALGORITHMS: &[Algorithm] = &[
    segtree::ALGORITHM,
    panes::ALGORITHM,
    filter_track::ALGORITHM,
    cms::ALGORITHM,
    cms_cu::ALGORITHM,
    space_saving::ALGORITHM,
    sliding_sketch::ALGORITHM,
    misra_gries::ALGORITHM,
    heavy_keeper::ALGORITHM,
    cuckoo_heavy_keeper::ALGORITHM,
    cuckoo_top_k::ALGORITHM,
    wcss::ALGORITHM,
    microscope::ALGORITHM,
];

/// The exact algorithm that sketches are weighed against, because it takes the least memory.
pub const BASELINE: Algorithm = panes::ALGORITHM;

/// The algorithms that a program has added through the library.
static ADDED: Mutex<Vec<Algorithm>> = Mutex::new(Vec::new());

pub fn algorithms() -> Vec<Algorithm> {
    [ALGORITHMS, &lock(&ADDED)].concat()
}

pub fn register(algorithm: Algorithm) -> Result<()> {
    let name = algorithm.name;
    let mut added = lock(&ADDED);
    let is_valid = !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    require(is_valid, format_args!("the name {name:?} is not lower-case letters, digits and dashes"))?;
    let is_free = ALGORITHMS.iter().chain(&*added).all(|known| known.name != name);
    require(is_free, format_args!("the name {name} is taken"))?;
    added.push(algorithm);
    Ok(())
}

deserialize_from_str!(Algorithm);

impl FromStr for Algorithm {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = algorithms();
        let found = known.iter().find(|algorithm| algorithm.name.eq_ignore_ascii_case(text.trim()));
        let names = || known.iter().map(|algorithm| algorithm.name).collect::<Vec<_>>().join(", ");
        found.copied().ok_or_else(|| format!("{text:?} is not one of {}", names()))
    }
}
