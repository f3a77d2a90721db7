//! What a format gives the fast path.

use std::borrow::Cow;

use super::shape::Shape;
use super::tracer::Tracer;
use crate::input::format::records::Records;
use crate::input::format::timestamp::TimeReader;

/// A format's own parser, which defines what each line means.
pub trait FullParser<'a> {
    /// How many extra fields a record has. It is `None` if no shape could give what is read.
    fn fields(&self) -> Option<usize>;

    /// Adds the records of some whole lines, and counts the lines.
    fn parse(&mut self, lines: &'a str, records: &mut Records);

    /// The shape of a line, if this parser would find the same slots in every line of that shape.
    fn shape(&self, line: Tracer<'_>) -> Option<Shape>;

    fn times(&mut self) -> Option<&mut TimeReader>;

    /// What the value at this span of the chunk means, as an extra field or else as the text.
    fn decode(&self, field: Option<usize>, span: [u32; 2], records: &mut Records) -> Cow<'a, [u8]>;

    /// Whether the first of these lines belongs to the record before it.
    fn is_continuation(&self, _lines: &str) -> bool {
        false
    }

    /// Whether a record that lacks its text is counted as such.
    fn counts_textless(&self) -> bool {
        false
    }

    /// Tells of the last line that was read by its shape, before the lines that follow it are parsed.
    fn note_record(&mut self, _line: &'a str) {}
}
