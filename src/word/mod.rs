//! Words in the forms that travel through the engine, none of which allocates for each word.

mod batch;
mod packed;

pub use batch::{Batch, LongWords, Parcel};
pub use packed::{MAX_PACKED, Packed, fold};

/// A word in either form. A word that fits is always packed, so equal words have equal forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word<'a> {
    Short(Packed),
    Long(&'a [u8]),
}

impl<'a> Word<'a> {
    /// `bytes` is UTF-8 and not empty.
    pub fn new(bytes: &'a [u8]) -> Self {
        if bytes.len() <= MAX_PACKED { Self::Short(Packed::new(bytes)) } else { Self::Long(bytes) }
    }

    /// The same on every machine and in every release, because stored state depends on it.
    #[inline(always)]
    pub fn stable_hash(self, seed: u64) -> u64 {
        match self {
            Self::Short(packed) => packed.stable_hash(seed),
            Self::Long(bytes) => {
                rapidhash::v3::rapidhash_v3_seeded(bytes, &rapidhash::v3::RapidSecrets::seed_cpp(seed))
            }
        }
    }

    pub fn to_text(self) -> Text {
        match self {
            Self::Short(packed) => Text::from_utf8_lossy(&packed.unpack()[..packed.len()]),
            Self::Long(bytes) => Text::from_utf8_lossy(bytes),
        }
    }
}

/// A word that owns its bytes.
pub type Text = compact_str::CompactString;
