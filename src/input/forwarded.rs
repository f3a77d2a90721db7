//! Records that were read and admitted in another process.

use std::sync::Arc;

use super::format::records::ITEM_BREAK;
use super::{Admitted, Chunk, CountedAt, InputOptions, Origin, Records};

pub struct Forwarded {
    chunk: Chunk,
    origin: Arc<Origin>,
    records: Records,
}

impl Forwarded {
    /// `number` stands for the chunk's, which seeds any sampling.
    pub fn new(number: u64) -> Self {
        let origin = Origin::native("forwarded input", &InputOptions::default()).into();
        Self { chunk: Chunk { number, ..Chunk::default() }, origin, records: Records::default() }
    }

    pub fn push(&mut self, at: CountedAt, text: &[u8]) {
        let index = self.records.spans.len();
        self.records.push_copy(0, text);
        if text.contains(&b'\r') && memchr::memmem::find(text, ITEM_BREAK).is_some() {
            self.records.has_lists = true;
        }
        self.records.admit(at, index..index + 1);
    }

    pub fn admitted(&self) -> Admitted<'_> {
        Admitted { chunk: &self.chunk, origin: &self.origin, records: &self.records }
    }
}
