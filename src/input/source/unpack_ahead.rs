//! Unpacks the next few gzip files on spare cores, while the one before them is read.
//!
//! Files are counted in their order, so what is unpacked early must wait. It does so in a temporary file that has no name.
//! When a file's turn comes, its reader takes what is there, and then goes on unpacking from where the thread stopped.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::named::{CheckedAtEnd, NamedInput, Raw};
use super::raw::{Members, read_some};
use crate::input::format::archives::GZIP;
use crate::support::machine;
use crate::support::os::lower_this_thread;

const MAX_FILES_AHEAD: usize = 8;
const MAX_WAITING_BYTES: u64 = 256 << 20;
/// All files together take no more than this part of the free disk, nor of the memory, in which that disk may be.
const ROOM_PER_BYTE: u64 = 16;
const STEP_BYTES: usize = 128 << 10;

/// How far a thread has come with its file.
struct Unpacked {
    waiting: File,
    waiting_bytes: u64,
    /// The last step, if the disk had no room for it.
    unwritten: Vec<u8>,
    /// It is `None` if the file is damaged.
    rest: Option<Members<CheckedAtEnd>>,
}

struct Unpacking {
    descriptor: File,
    thread: JoinHandle<Unpacked>,
    /// The thread goes on only while this is held.
    is_wanted: Arc<()>,
}

pub struct UnpackingAhead<'a> {
    inputs: &'a [NamedInput],
    files_ahead: usize,
    /// The inputs before this one have been looked at.
    next: usize,
    under_way: BTreeMap<usize, Unpacking>,
}

impl<'a> UnpackingAhead<'a> {
    pub fn new(inputs: &'a [NamedInput]) -> Self {
        let files_ahead = if inputs.len() > 1 { (machine::cores() - 1).min(MAX_FILES_AHEAD) } else { 0 };
        Self { inputs, files_ahead, next: 0, under_way: BTreeMap::new() }
    }

    /// Opens the input with this index, which must rise from call to call, and starts on those after it.
    pub fn open(&mut self, index: usize) -> io::Result<Raw> {
        let unpacking = self.under_way.remove(&index);
        let end = self.inputs.len().min(index + 1 + self.files_ahead);
        for later in self.next.max(index + 1)..end {
            // Whatever is wrong with a file is reported in its turn, when it is opened in the usual way.
            if let Ok(Some(started)) = Unpacking::start(&self.inputs[later], self.files_ahead) {
                self.under_way.insert(later, started);
            }
        }
        self.next = end;
        match unpacking {
            Some(unpacking) => unpacking.take_over(&self.inputs[index]),
            None => self.inputs[index].read_from(0),
        }
    }
}

impl Unpacking {
    /// Gives `None` unless the input is a regular file in gzip.
    fn start(input: &NamedInput, files_ahead: usize) -> io::Result<Option<Self>> {
        if input.size().is_none() {
            return Ok(None);
        }
        let file = input.open()?;
        let mut magic = [0; GZIP.len()];
        file.read_exact_at(&mut magic, 0)?;
        if magic != GZIP {
            return Ok(None);
        }
        let waiting = tempfile::tempfile()?;
        let disk = rustix::fs::fstatvfs(&waiting)?;
        let memory = machine::memory_limit().map_or(u64::MAX, |(bytes, _)| bytes);
        let room = disk.f_bavail.saturating_mul(disk.f_frsize).min(memory) / ROOM_PER_BYTE;
        let most_bytes = MAX_WAITING_BYTES.min(room / files_ahead as u64);

        let descriptor = file.try_clone()?;
        let packed = Members::new(input.checked_at_end(file));
        let is_wanted = Arc::new(());
        let wanted = Arc::downgrade(&is_wanted);
        let goes_on = move |bytes| bytes < most_bytes && wanted.strong_count() > 0;
        let thread = std::thread::Builder::new().name("unpacker".into()).spawn(|| unpack(packed, waiting, goes_on))?;
        Ok(Some(Self { descriptor, thread, is_wanted }))
    }

    fn take_over(self, input: &NamedInput) -> io::Result<Raw> {
        drop(self.is_wanted);
        let unpacked = self.thread.join().map_err(|_| io::Error::other("unpacking it failed"))?;
        let Unpacked { mut waiting, waiting_bytes, unwritten, rest } = unpacked;
        // Damage is met again in the usual way, so that the records before it count as they otherwise would.
        let Some(rest) = rest else { return input.read_from(0) };
        waiting.rewind()?;
        let bytes = waiting.take(waiting_bytes).chain(Cursor::new(unwritten)).chain(rest);
        Ok(Raw { bytes: Box::new(bytes), descriptor: Some(self.descriptor.into()), is_unpacked: true })
    }
}

/// `goes_on` is given how many bytes are waiting.
fn unpack(mut packed: Members<CheckedAtEnd>, mut waiting: File, goes_on: impl Fn(u64) -> bool) -> Unpacked {
    // The way through a file costs more, so it should get only the time that the others leave.
    lower_this_thread();
    let mut step = vec![0; STEP_BYTES];
    let mut waiting_bytes = 0;
    let mut unwritten = Vec::new();
    while goes_on(waiting_bytes) && unwritten.is_empty() {
        let got = match read_some(&mut packed, &mut step, false) {
            Ok(0) => break,
            Ok(got) => got,
            Err(_) => return Unpacked { waiting, waiting_bytes, unwritten, rest: None },
        };
        match waiting.write_all(&step[..got]) {
            Ok(()) => waiting_bytes += got as u64,
            Err(_) => unwritten = step[..got].to_vec(),
        }
    }
    Unpacked { waiting, waiting_bytes, unwritten, rest: Some(packed) }
}
