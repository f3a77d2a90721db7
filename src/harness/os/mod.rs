//! What only Linux offers for measuring. On other systems each of these does nothing, or the nearest thing.
//!
//! On Linux, `/proc` is read here because `sysinfo` has no peak memory, no shares of pages, no exact CPU times and no sockets.

mod file_use;
pub mod launch;
mod memory;
mod meter;
#[cfg_attr(not(target_os = "linux"), path = "opened_elsewhere.rs")]
mod opened;
#[cfg(all(test, target_os = "linux"))]
mod opened_elsewhere;
mod process;
mod processes;
mod resources;
mod started;
#[cfg_attr(not(target_os = "linux"), path = "subshell_elsewhere.rs")]
mod subshell;
#[cfg(target_os = "linux")]
mod system_call;
#[cfg_attr(not(target_os = "linux"), path = "trace_elsewhere.rs")]
mod trace;

use std::os::fd::AsRawFd;

pub use file_use::FileUse;
pub use meter::{Reading, TreeMeter};
pub use opened::FileWatch;
pub use process::Scheduled;
pub use processes::ProcessTree;
pub use resources::Resources;
pub use started::Started;
pub use trace::Tracer;

/// The path by which another process of this user can open what we have open.
pub fn path_of_descriptor(open: &impl AsRawFd) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), open.as_raw_fd())
}
