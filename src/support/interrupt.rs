//! Ctrl-C and SIGTERM as a request to stop, for commands that have something to save or to clean up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::error::{Context, Error, Result};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on the first signal is only noted. A second one ends the process as usual.
pub fn catch() -> Result<()> {
    let register = |signal| {
        flag::register_conditional_default(signal, REQUESTED.clone())?;
        flag::register(signal, REQUESTED.clone()).map(drop)
    };
    [SIGINT, SIGTERM].into_iter().try_for_each(register).context("catching Ctrl-C")
}

pub fn is_requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

pub fn check() -> Result<()> {
    if is_requested() { Err(Error::Interrupted) } else { Ok(()) }
}
