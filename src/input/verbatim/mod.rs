//! Reads a file's records as they are written, for sending them on, and says where the time stands in each.

mod fields;
mod layout;
mod spelling;

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::format::boundary::{Boundaries, Framing};
use super::format::layout::Origin;
use super::source::raw::{transcoded, unpacked};
use super::{Calendar, MAX_RECORD, NamedInput, Reading, TimeReader};
use crate::support::error::{Context, Error, Result, excerpt};
use crate::support::simd::Isa;
use crate::support::time::Time;
use crate::support::units::{Size, require};
pub use spelling::TimeSpelling;

/// One record with its line break, which is added if the file ends without one.
pub struct VerbatimRecord<'a> {
    pub bytes: &'a [u8],
    pub line: u64,
    origin: &'a Origin,
    times: &'a mut TimeReader,
}

impl VerbatimRecord<'_> {
    /// Where its time is written, and what that is worth. The error says why it has none.
    pub fn time(&mut self) -> Result<(Range<usize>, Time), String> {
        let span = fields::time_span(self.origin, self.bytes).ok_or("it has no time")?;
        let field = &self.bytes[span.clone()];
        match self.times.read(field) {
            Ok(time) => Ok((span, time)),
            Err(error) => Err(format!("the time {} {error}{}", excerpt(field), error.hint(field))),
        }
    }

    /// Those of the fields that were asked for, in their order. Percent signs in them stay as they are.
    pub fn fields(&self) -> Vec<Option<String>> {
        fields::extra_fields(self.origin, self.bytes)
    }
}

pub struct Verbatim {
    pub name: String,
    /// All that stands before the first record, such as a table's header.
    pub header: Vec<u8>,
    origin: Arc<Origin>,
    rest: BufReader<Box<dyn Read>>,
}

impl Verbatim {
    /// Unless it `needs_times` or `fields`, any file of lines will do.
    pub fn open(path: &Path, reading: &Reading, needs_times: bool, fields: &[&str]) -> Result<Self> {
        let Reading { text_field, regex, regex_field, markup, decimal_mark, .. } = reading;
        let is_plain = text_field.is_none() && regex.is_none() && regex_field.is_none();
        require(
            is_plain && markup.is_none() && decimal_mark.is_none(),
            "--replay sends whole records, so it has no use for --text-field, --regex, --markup or --decimal-mark",
        )?;
        let input = NamedInput::all(&[path.to_owned()])?.remove(0);
        let name = input.name();
        require(input.size().is_some(), format_args!("--replay needs a regular file, and {name} is none"))?;
        let options = reading.options()?;
        require(options.trace.is_none(), "--replay sends lines, and no binary trace")?;
        let open = || -> Result<_> {
            let (bytes, _) = unpacked(input.read_from(0).context(&name)?.bytes, true).context(&name)?;
            Ok(BufReader::new(transcoded(bytes, options.encoding).context(&name)?.0))
        };
        let (origin, records_start) = match layout::detect(&input, &options, fields) {
            found if needs_times || !fields.is_empty() => found?,
            Ok((origin, start)) if layout::is_certain(&origin, start) => (origin, start),
            _ => layout::of_unknown_fields(&name, &options, &mut open()?)?,
        };
        layout::check(&origin, needs_times)?;
        let mut rest = open()?;
        let mut header = Vec::new();
        rest.by_ref().take(records_start).read_to_end(&mut header).context(&name)?;
        Ok(Self { name, header, origin, rest })
    }

    pub fn calendar(&self) -> Calendar {
        self.origin.calendar.clone()
    }

    /// Blank lines are no records. An error of `take` is reported with the record's line.
    pub fn for_each(&mut self, mut take: impl FnMut(VerbatimRecord<'_>) -> Result<()>) -> Result<()> {
        let Self { name, header, origin, rest } = self;
        let mut times = TimeReader::new(origin.calendar.clone());
        let framing = if origin.is_table() { origin.framing() } else { Framing::Lines };
        let mut boundaries = Boundaries::new(framing, Isa::best());
        let mut lines = memchr::memchr_iter(b'\n', header).count() as u64;
        let mut record = Vec::new();
        let mut first_line = 0;
        let mut is_whole = true;
        let mut line = Vec::new();
        loop {
            line.clear();
            let has_ended = rest.by_ref().take(MAX_RECORD as u64).read_until(b'\n', &mut line).context(&name)? == 0;
            lines += 1;
            let is_blank = is_whole && layout::is_blank(origin, &line);
            if is_blank && !has_ended {
                continue;
            }
            let continues = !is_whole || origin.continues.is_some_and(|continues| continues(&line));
            if !record.is_empty() && (has_ended || !continues) {
                let whole = VerbatimRecord { bytes: &record, line: first_line, origin, times: &mut times };
                take(whole).map_err(|error| error.reworded(|why| format!("{name}:{first_line}: {why}")))?;
                record.clear();
            }
            if has_ended {
                return Ok(());
            }
            if record.is_empty() {
                first_line = lines;
            }
            if record.len() + line.len() >= MAX_RECORD {
                let limit = Size(MAX_RECORD as u64);
                return Err(Error::at_line(name, first_line, format!("the record is longer than {limit}")));
            }
            if !line.ends_with(b"\n") {
                line.push(b'\n');
            }
            is_whole = boundaries.scan(&line).is_some();
            record.extend_from_slice(&line);
        }
    }
}
