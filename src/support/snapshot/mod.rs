//! Versioned, atomic snapshots on disk.

mod codec;
mod folder;

pub use codec::{Damaged, Decoder, Encoder, ensure};
pub use folder::{StateFolder, seal, unseal};
