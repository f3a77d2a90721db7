//! Byte-level access to an input: decompressing and transcoding it, and reading from it.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::Encoding;
use flate2::bufread::GzDecoder;

use crate::input::format::archives::{GZIP, Magic, UNPACKED, XZ};

const PACKED_BUFFER: usize = 128 << 10;
const FIRST_READ: usize = 32 << 10;
/// The window of `zstd --long=31`, with which Reddit's dumps are packed.
const ZSTD_WINDOW_BITS: u32 = 31;

const BYTE_ORDER_MARKS: [Magic; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];

/// The one of `marks` that the input starts with, and the whole input. It waits for no more bytes than it needs.
fn starting_mark(mut input: Box<dyn Read>, marks: &[Magic]) -> io::Result<(Option<Magic>, Box<dyn Read>)> {
    let mut start = vec![0; FIRST_READ];
    let mut filled = 0;
    while marks.iter().any(|mark| mark.len() > filled && mark.starts_with(&start[..filled])) {
        match read_some(&mut input, &mut start[filled..], true)? {
            0 => break,
            got => filled += got,
        }
    }
    start.truncate(filled);
    // A terminal would be asked for more after its end.
    let rest = if filled == 0 { Box::new(io::empty()) } else { input };
    Ok((marks.iter().copied().find(|mark| start.starts_with(mark)), Box::new(Cursor::new(start).chain(rest))))
}

/// Reads one gzip member after another. Like `gzip -d`, it passes over the zeros with which tapes and disks pad them.
pub struct Members<R>(Option<GzDecoder<BufReader<R>>>);

impl<R: Read> Members<R> {
    pub fn new(packed: R) -> Self {
        Self(Some(GzDecoder::new(BufReader::with_capacity(PACKED_BUFFER, packed))))
    }
}

impl<R: Read> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let got = member.read(buffer)?;
            if got > 0 || buffer.is_empty() {
                return Ok(got);
            }
            let rest = member.get_mut().fill_buf()?;
            match rest.iter().take_while(|&&byte| byte == 0).count() {
                _ if rest.is_empty() => self.0 = None,
                0 => self.0 = self.0.take().map(|member| GzDecoder::new(member.into_inner())),
                zeros => member.get_mut().consume(zeros),
            }
        }
        Ok(0)
    }
}

/// Decompresses the input. The flag is true if that was needed.
pub fn unpacked(raw: Box<dyn Read>, may_unpack: bool) -> io::Result<(Box<dyn Read>, bool)> {
    let (packing, raw) = starting_mark(raw, &UNPACKED)?;
    if packing.is_some() && !may_unpack {
        return Err(io::Error::other("it is compressed, and unpacking it would slow the stream: do that before --tee"));
    }
    let unpacked: Box<dyn Read> = match packing {
        None => raw,
        Some(GZIP) => Box::new(Members::new(raw)),
        Some(XZ) => Box::new(lzma_rust2::XzReader::new(BufReader::with_capacity(PACKED_BUFFER, raw), true)),
        Some(_) => {
            let mut decoder = zstd::Decoder::new(raw)?;
            decoder.window_log_max(ZSTD_WINDOW_BITS)?;
            Box::new(decoder)
        }
    };
    Ok((unpacked, packing.is_some()))
}

/// Transcodes the input to UTF-8. The flag is true if that was needed.
pub fn transcoded(input: Box<dyn Read>, encoding: Option<&'static Encoding>) -> io::Result<(Box<dyn Read>, bool)> {
    let (mark, input) = starting_mark(input, &BYTE_ORDER_MARKS)?;
    if encoding.is_none() && mark.is_none() {
        return Ok((input, false));
    }
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
    Ok((Box::new(decoder.build(input)), true))
}

/// Fills `buffer`, except that a live input returns as soon as it has any bytes. Returns 0 at the end.
pub fn read_some(from: &mut dyn Read, buffer: &mut [u8], live: bool) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() && !(live && filled > 0) {
        match from.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(got) => filled += got,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
