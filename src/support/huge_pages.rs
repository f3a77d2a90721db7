//! Keeps the allocator from taking huge pages until there is enough to put in them.
//!
//! They make large tables faster. But each thread's first small allocations would take several, of 2 MiB each, which is a
//! third of the memory of a small job.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_PUT_OFF: AtomicBool = AtomicBool::new(false);

/// Child processes inherit this, so call [`allow`] before starting one that is measured.
pub fn put_off() {
    #[cfg(target_os = "linux")]
    if rustix::thread::transparent_huge_pages_are_disabled() == Ok(false) {
        IS_PUT_OFF.store(rustix::thread::disable_transparent_huge_pages(true).is_ok(), Ordering::Relaxed);
    }
}

/// Undoes [`put_off`], and does nothing without it.
pub fn allow() {
    if IS_PUT_OFF.load(Ordering::Relaxed) && IS_PUT_OFF.swap(false, Ordering::Relaxed) {
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(false);
    }
}
