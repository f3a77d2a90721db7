//! What the exact algorithms share: ids for words, and the counts of ticks that are still open.

mod change_log;
mod dictionary;
mod index;
mod open_ticks;
pub mod saved;

pub use change_log::ChangeLog;
pub use open_ticks::{Entry, OpenTicks};

/// A word's id in one shard. It may be reused once the word is freed.
pub type Id = u32;

/// How many entries ahead a loop over words prefetches.
pub const LOOKAHEAD: usize = 32;

/// Grows a vector by a quarter at a time, as doubling wastes too much at these sizes.
#[inline]
fn make_room<T>(items: &mut Vec<T>, more: usize) {
    if items.len() + more > items.capacity() {
        items.reserve_exact(more.max(items.len() / 4));
    }
}

/// Lengthens a vector to at least `len`.
#[inline]
pub fn extend_to<T: Clone + Default>(items: &mut Vec<T>, len: usize) {
    if len > items.len() {
        make_room(items, len - items.len());
        items.resize(len, T::default());
    }
}
