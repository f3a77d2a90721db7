//! Reads the start of an input, until its layout is known.

use std::fs::File;
use std::io::{self, Read};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};

use super::dating::{FileStart, date_by_file};
use super::named::{NamedInput, Raw};
use super::raw::{read_some, transcoded, unpacked};
use crate::input::format::detect::detect;
use crate::input::format::head::Supply;
use crate::input::{InputOptions, MAX_RECORD, Origin};
use crate::support::error::{Context, Result};

const HEAD_STEP: usize = 64 << 10;
/// Past this size, a sample is not made larger only to be surer.
const AMPLE_HEAD: usize = 1 << 20;
/// A pipe that starts with more NULs than these is refused as binary data, because it may have no end.
const MAX_PIPED_NULS: u64 = 1 << 30;
/// How long the last record from a pipe waits for lines that continue it.
const LINGER: Duration = Duration::from_millis(5);

/// An input whose first lines have been read, to learn its layout.
pub struct Opened {
    pub origin: Arc<Origin>,
    /// The offset of the first record.
    pub records_start: u64,
    /// What has been read already from `records_start` on.
    pub head: Vec<u8>,
    pub rest: Box<dyn Read>,
    /// Whether a read of `rest` would return at once.
    pub is_ready: Box<dyn Fn() -> bool>,
    /// The input is neither compressed nor transcoded, so its offsets are offsets in the file.
    pub is_plain: bool,
    pub live: bool,
}

/// Waits until there is something to read, and returns false if the deadline comes first.
fn comes_before(deadline: Instant, descriptor: Option<&File>) -> bool {
    let Some(descriptor) = descriptor else { return false };
    let Some(left) = deadline.checked_duration_since(Instant::now()) else { return false };
    let Ok(left) = Timespec::try_from(left) else { return false };
    poll(&mut [PollFd::new(descriptor, PollFlags::IN)], Some(&left)) == Ok(1)
}

impl Opened {
    pub fn new(input: &NamedInput, options: &InputOptions, live: bool) -> Result<Self> {
        Self::from_raw(input.name(), input.read_from(0).context(input.name())?, options, live, true)
    }

    pub fn from_raw(name: String, raw: Raw, options: &InputOptions, live: bool, may_unpack: bool) -> Result<Self> {
        Self::like(None, name, raw, options, live, may_unpack)
    }

    /// Takes the input to be laid out as `known` is, if that is given.
    pub fn like(
        known: Option<Arc<Origin>>,
        name: String,
        raw: Raw,
        options: &InputOptions,
        live: bool,
        may_unpack: bool,
    ) -> Result<Self> {
        let status = raw.descriptor.as_ref().and_then(|descriptor| fstat(descriptor).ok());
        let is_file = status.is_some_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::RegularFile);
        let descriptor = raw.descriptor.map(|descriptor| Rc::new(File::from(descriptor)));
        let polled = descriptor.clone();
        let is_ready = Box::new(move || is_file || !live || comes_before(Instant::now() + LINGER, polled.as_deref()));
        let (bytes, is_packed) =
            if raw.is_unpacked { (raw.bytes, true) } else { unpacked(raw.bytes, may_unpack).context(&name)? };
        let (mut rest, is_transcoded) = match &options.trace {
            Some(trace) => (trace.lines_of(bytes), true),
            None => transcoded(bytes, options.encoding).context(&name)?,
        };
        let is_plain = !is_packed && !is_transcoded;
        let mut head = Vec::new();
        let mut step = vec![0; HEAD_STEP];
        let mut nuls = 0;
        let mut deadline = None;
        let mut supply = Supply::Flowing;
        loop {
            let may_wait = |deadline| is_file || comes_before(deadline, descriptor.as_deref());
            if supply == Supply::Flowing && (head.len() > AMPLE_HEAD || !deadline.is_none_or(may_wait)) {
                supply = Supply::Paused;
            } else {
                let got = read_some(&mut rest, &mut step, live).context(&name)?;
                // A log that was truncated while its writer held it open starts with NULs.
                let skips_nuls = head.is_empty() && (is_file || nuls < MAX_PIPED_NULS);
                let skipped = step[..got].iter().take_while(|&&byte| skips_nuls && byte == 0).count();
                nuls += skipped as u64;
                head.extend_from_slice(&step[skipped..got]);
                if got == 0 || head.len() > MAX_RECORD {
                    supply = Supply::Ended;
                } else if memchr::memchr2(b'\n', b'}', &step[..got]).is_none() {
                    continue;
                }
                if deadline.is_none() {
                    deadline = Some(Instant::now() + options.sample_timeout);
                }
            }
            if let Some(origin) = known {
                return Ok(Self { origin, records_start: nuls, head, rest, is_ready, is_plain, live });
            }
            if let Some((origin, start)) = detect(&name, &head, supply, options)? {
                let origin = Arc::new(origin);
                let records_start = nuls + start as u64;
                let mut opened =
                    Self { origin, records_start, head: head.split_off(start), rest, is_ready, is_plain, live };
                if is_file && let Some(file) = descriptor {
                    opened.date_by(&file, false, options)?;
                }
                return Ok(opened);
            }
        }
    }

    /// Takes account of the regular file that is being read. See [`date_by_file`].
    pub fn date_by(&mut self, file: &File, is_followed: bool, options: &InputOptions) -> Result<()> {
        // A rotation shares its origin with the file before it, whose dates it carries on.
        let Some(origin) = Arc::get_mut(&mut self.origin) else { return Ok(()) };
        let head_end = self.is_plain.then(|| self.records_start + self.head.len() as u64);
        date_by_file(origin, &FileStart { file, head: &self.head, head_end, is_followed }, options)
    }

    /// Skips the records before `offset`, and returns where the next one starts.
    /// `seek` reads the same input from an offset.
    pub fn skip_to(&mut self, offset: u64, seek: impl FnOnce(u64) -> io::Result<Box<dyn Read>>) -> io::Result<u64> {
        let skipped = offset.saturating_sub(self.records_start);
        let in_head = self.head.len() as u64;
        self.head.drain(..skipped.min(in_head) as usize);
        if skipped > in_head && self.is_plain {
            self.rest = seek(offset)?;
        } else if skipped > in_head {
            io::copy(&mut self.rest.by_ref().take(skipped - in_head), &mut io::sink())?;
        }
        Ok(offset.max(self.records_start))
    }
}
