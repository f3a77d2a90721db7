//! The representations of words inside the engine. None of them needs an allocation for each word.

mod batch;
mod packed;

pub use batch::{Batch, LongWords, Straggler, TickCounts, Words};
pub use packed::{MAX_PACKED, Packed};

use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};

/// A packed or a borrowed word. A word that fits is always packed, so equal words have equal representations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word<'a> {
    Short(Packed),
    Long(&'a [u8]),
}

impl<'a> Word<'a> {
    /// `bytes` must be UTF-8 and not empty.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        if bytes.len() <= MAX_PACKED { Self::Short(Packed::new(bytes)) } else { Self::Long(bytes) }
    }

    /// This hash must be the same on every machine and in every release, because stored state depends on it.
    #[inline(always)]
    pub fn stable_hash(self, seed: u64) -> u64 {
        match self {
            Self::Short(packed) => packed.stable_hash(seed),
            Self::Long(bytes) => {
                rapidhash::v3::rapidhash_v3_seeded(bytes, &rapidhash::v3::RapidSecrets::seed_cpp(seed))
            }
        }
    }

    #[inline]
    pub fn with_bytes<T>(self, take: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Short(packed) => take(&packed.unpack()[..packed.len()]),
            Self::Long(bytes) => take(bytes),
        }
    }

    pub fn to_text(self) -> Text {
        self.with_bytes(Text::from_utf8_lossy)
    }

    /// Writes the word as a string, so the stored bytes do not depend on how words are packed.
    pub fn save(self, to: &mut Encoder) {
        to.put(self.to_text().as_str());
    }

    pub fn restore(from: &mut Decoder<'a>) -> Result<Self, Damaged> {
        let text: &str = from.take()?;
        ensure(!text.is_empty())?;
        Ok(Self::new(text.as_bytes()))
    }
}

/// A word that owns its bytes.
pub type Text = compact_str::CompactString;
