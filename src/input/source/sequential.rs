//! Reads inputs that must be read in order: pipes, and compressed or transcoded files.

use std::io::Read;
use std::sync::Arc;

use super::chunker::{Chunker, QUEUED_CHUNKS};
use super::named::{NamedInput, Raw};
use super::opened::Opened;
use super::unended::Unended;
use super::unpack_ahead::UnpackingAhead;
use crate::input::{Chunk, Feed, InputOptions, Place, Position, Tee};
use crate::support::error::{Context, Result};
use crate::support::sync::panic_to_error;

/// How far counting may fall behind a teed stream before chunks are shed. The stream itself is never slowed.
const TEE_QUEUE_BYTES: usize = 128 << 20;

fn start(
    queue: usize,
    options: InputOptions,
    number: u64,
    read_all: impl FnOnce(Chunker) + Send + 'static,
) -> Result<Feed> {
    let (chunker, feed) = Chunker::new(queue, &options, number);
    chunker.spawn(read_all)?;
    Ok(feed)
}

/// With `unended`, the last input's last record is held back if nothing ends it.
pub fn spawn(
    inputs: Vec<NamedInput>,
    options: InputOptions,
    live: bool,
    from: &Position,
    unended: Option<Unended>,
) -> Result<Feed> {
    let (first, mut offset) = from.file.unwrap_or_default();
    start(QUEUED_CHUNKS, options.clone(), from.chunk, move |mut chunker| {
        chunker.forward_errors(|chunker| {
            let mut ahead = UnpackingAhead::new(&inputs);
            inputs.iter().enumerate().skip(first).try_for_each(|(file, input)| {
                let raw = ahead.open(file).context(input.name())?;
                let mut opened = Opened::from_raw(input.name(), raw, &options, live, true)?;
                let seek = |offset| Ok(input.read_from(offset)?.bytes);
                let start = opened.skip_to(std::mem::take(&mut offset), seek).context(input.name())?;
                let place = |read| if live { Place::Unknown } else { Place::File(file, start + read) };
                let is_last = file + 1 == inputs.len();
                if is_last && let Some(unended) = &unended {
                    let framing = opened.origin.framing();
                    let rest = chunker.split_ended(opened, &place)?;
                    unended.note(framing, &rest);
                    return Ok(());
                }
                chunker.split(opened, &place)
            })
        });
    })
}

pub fn spawn_on(raw: Box<dyn Read + Send>, options: InputOptions) -> Result<Feed> {
    start(QUEUED_CHUNKS, options.clone(), 0, move |mut chunker| {
        let name = "the stream".to_owned();
        let raw = Raw::new(raw, None);
        chunker.forward_errors(|chunker| {
            chunker.split(Opened::from_raw(name, raw, &options, true, true)?, &|_| Place::Unknown)
        });
    })
}

/// Like `spawn`, but every byte also goes to `tee`, and chunks that find the queue full are shed.
pub fn spawn_teed(inputs: Vec<NamedInput>, options: InputOptions, tee: Arc<Tee>) -> Result<Feed> {
    start((TEE_QUEUE_BYTES / options.read_size).clamp(1, 1 << 16), options.clone(), 0, move |mut chunker| {
        let sender = chunker.sender.clone();
        let mut origin = None;
        chunker.shed = Some(0);
        let detect = |name, raw| {
            let opened = Opened::from_raw(name, raw, &options, true, false)?;
            origin = Some(opened.origin.clone());
            panic_to_error(|| chunker.split(opened, &|_| Place::Unknown))
        };
        // Another thread sends the error, because the queue may be full and the copy must not block.
        tee.copy(&inputs, detect, |error| drop(std::thread::spawn(move || sender.send(Err(error)).is_ok())));
        if let (Some(shed_before), Some(origin)) = (chunker.shed.take(), origin) {
            let _ = chunker.send(Chunk { shed_before, ..Chunk::default() }, &origin);
        }
    })
}
