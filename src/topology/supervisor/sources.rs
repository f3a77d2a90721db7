//! Deals out the graph's files in blocks, and keeps those since the last checkpoint for a replay.

use std::collections::VecDeque;
use std::io::{BufRead, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::files::open_text;
use crate::input::MAX_RECORD;
use crate::topology::Graph;
use crate::topology::wire::Block;
use crate::units::Size;

/// Bytes as decoded, and lines.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Offset(u64, u64);

struct Source {
    path: PathBuf,
    operator: usize,
    reader: Box<dyn BufRead>,
    /// Blocks with the offset after each. The first `dealt` are in epochs.
    kept: VecDeque<(Block, Offset)>,
    dealt: usize,
    committed: Offset,
    has_ended: bool,
}

pub struct Sources {
    sources: Vec<Source>,
    block_bytes: u64,
    total_bytes: u64,
}

impl Source {
    fn dealt_until(&self) -> Offset {
        self.dealt.checked_sub(1).map_or(self.committed, |last| self.kept[last].1)
    }

    fn read(&mut self, source: usize, block_bytes: u64) -> Result<()> {
        let (Offset(offset, lines), mut bytes) = (self.dealt_until(), Vec::with_capacity(block_bytes as usize + 1024));
        self.reader.by_ref().take(block_bytes).read_to_end(&mut bytes).context(self.path.display())?;
        let tail =
            self.reader.by_ref().take(MAX_RECORD as u64).read_until(b'\n', &mut bytes).context(self.path.display())?;
        let line_at = |end: usize| lines + 1 + memchr::memchr_iter(b'\n', &bytes[..end]).count() as u64;
        if tail == MAX_RECORD {
            return Err(Error::at_line(
                self.path.display(),
                line_at(bytes.len() - 1),
                format_args!("this line is longer than {}", Size(MAX_RECORD as u64)),
            ));
        }
        if let Err(fault) = simdutf8::compat::from_utf8(&bytes) {
            return Err(Error::at_line(
                self.path.display(),
                line_at(fault.valid_up_to()),
                "this is not UTF-8: save the file as that",
            ));
        }
        if line_at(bytes.len()) == 1 && bytes.trim_ascii().contains(&b'\r') {
            return Err(Error::at_line(self.path.display(), 1, "lines end in a bare carriage return: convert them"));
        }
        let after = Offset(offset + bytes.len() as u64, line_at(bytes.len()) - 1);
        self.has_ended = self.reader.fill_buf().context(self.path.display())?.is_empty();
        bytes.extend((!bytes.ends_with(b"\n")).then_some(b'\n'));
        self.kept.push_back((Block { source, first_line: lines + 1, bytes: bytes.into() }, after));
        Ok(())
    }
}

impl Sources {
    pub fn open(graph: &Graph, offsets: &[Offset], block_bytes: u64) -> Result<Self> {
        let open = |(place, (operator, path)): (usize, (usize, &PathBuf))| {
            let (mut reader, committed) = (open_text(path)?, offsets.get(place).copied().unwrap_or_default());
            std::io::copy(&mut reader.by_ref().take(committed.0), &mut std::io::sink()).context(path.display())?;
            Ok(Source {
                path: path.clone(),
                operator,
                reader: Box::new(reader),
                kept: VecDeque::new(),
                dealt: 0,
                committed,
                has_ended: false,
            })
        };
        let total_bytes = graph.sources().filter_map(|(_, path)| path.metadata().ok()).map(|found| found.len()).sum();
        Ok(Self { sources: graph.sources().enumerate().map(open).collect::<Result<_>>()?, block_bytes, total_bytes })
    }

    /// The next block of each file whose operator wants one, with that operator.
    pub fn deal(&mut self, wants: impl Fn(usize) -> bool) -> Result<Vec<(usize, Block)>> {
        let mut blocks = Vec::new();
        for (place, source) in self.sources.iter_mut().enumerate().filter(|(_, source)| wants(source.operator)) {
            if source.dealt == source.kept.len() && !source.has_ended {
                source.read(place, self.block_bytes)?;
            }
            if let Some((block, _)) = source.kept.get(source.dealt) {
                blocks.push((source.operator, block.clone()));
                source.dealt += 1;
            }
        }
        Ok(blocks)
    }

    pub fn are_spent(&self) -> bool {
        self.sources.iter().all(|source| source.has_ended && source.dealt == source.kept.len())
    }

    pub fn offsets(&self) -> Vec<Offset> {
        self.sources.iter().map(Source::dealt_until).collect()
    }

    pub fn share_dealt(&self) -> f64 {
        self.offsets().iter().map(|offset| offset.0).sum::<u64>() as f64 / self.total_bytes.max(1) as f64
    }

    /// What lies before these offsets will not be dealt again.
    pub fn commit(&mut self, offsets: &[Offset]) {
        for (source, &offset) in self.sources.iter_mut().zip(offsets) {
            while source.dealt > 0 && source.kept.pop_front_if(|(_, after)| *after <= offset).is_some() {
                source.dealt -= 1;
            }
            source.committed = offset;
        }
    }

    pub fn rewind(&mut self) {
        self.sources.iter_mut().for_each(|source| source.dealt = 0);
    }
}
