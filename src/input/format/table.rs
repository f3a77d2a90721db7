//! Parses delimited rows with quoting: CSV, and TSV that has a header.

use csv_core::ReadRecordResult;

use super::boundary::{has_stray_quote, is_unclosed};
use super::columns::Columns;
use super::plain_rows::{self, PlainRows};
use super::quoting::{has_escaped_quote, with_doubled_quotes};
use super::timestamp::TimeReader;
use crate::input::Records;
use crate::support::simd::Isa;

/// A CSV row parser. It is reused, because building one takes far longer than reading a row.
pub struct RowReader {
    pub delimiter: u8,
    reader: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    cells: usize,
    /// The input ended before a line break ended the row.
    is_truncated: bool,
}

impl RowReader {
    pub fn new(delimiter: u8) -> Self {
        let reader = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { delimiter, reader, bytes: vec![0; 1024], ends: vec![0; 32], cells: 0, is_truncated: false }
    }

    pub fn reset(&mut self) {
        self.reader.reset();
        // `csv_core` drops a byte-order mark from the first bytes that it sees, which would make the result depend on
        // where chunks start. So it gets a blank line first.
        self.reader.read_record(b"\n", &mut [], &mut []);
    }

    /// Takes one row off the front of `input`, if there is one.
    pub fn next_row(&mut self, input: &mut &[u8]) -> bool {
        let mut written = 0;
        self.cells = 0;
        loop {
            self.is_truncated = input.is_empty();
            let (result, read, bytes, cells) =
                self.reader.read_record(input, &mut self.bytes[written..], &mut self.ends[self.cells..]);
            *input = &input[read..];
            written += bytes;
            self.cells += cells;
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::Record => return true,
                ReadRecordResult::End => return false,
            }
        }
    }

    pub fn cell(&self, column: usize) -> Option<&[u8]> {
        let end = *self.ends[..self.cells].get(column)?;
        Some(&self.bytes[column.checked_sub(1).map_or(0, |before| self.ends[before])..end])
    }

    fn is_blank_from(&self, column: usize) -> bool {
        (column..).map_while(|column| self.cell(column)).all(|cell| cell.trim_ascii().is_empty())
    }
}

/// Parses a chunk of a table. If `isa` is `None`, every row goes through the full parser.
pub fn parse(
    whole: &[u8],
    columns: &Columns,
    isa: Option<Isa>,
    rows: &mut RowReader,
    mut times: Option<&mut TimeReader>,
    records: &mut Records,
) {
    let mut input = whole;
    let mut starts = vec![0; columns.names.len() + 1];
    let isa = if plain_rows::supports(columns) { isa } else { None };
    records.fields = columns.fields.len();
    if isa.is_some() && records.fields > 0 {
        records.text.extend_from_slice(whole);
    }
    rows.reset();
    let mut escaped_rows = None;
    loop {
        skip_line_breaks(&mut input, records);
        // The first record takes the full parser, which notes how its time is spelled.
        if let Some(isa) = isa
            && !records.runs.is_empty()
        {
            let start = whole.len() - input.len();
            let times = times.as_deref_mut();
            let stopped_at = isa.run(PlainRows { input: whole, start, columns, times, starts: &mut starts, records });
            input = &whole[stopped_at..];
            skip_line_breaks(&mut input, records);
        }
        let row = input;
        let line_before = rows.reader.line();
        if !rows.next_row(&mut input) {
            return;
        }
        let row = &row[..row.len() - input.len()];
        let has_breaks = rows.reader.line() - line_before > u64::from(row.ends_with(b"\n"));
        if has_escaped_quote(row, columns.delimiter) {
            let reader = escaped_rows.get_or_insert_with(|| RowReader::new(columns.delimiter));
            push_escaped_row(reader, row, columns, times.as_deref_mut(), records);
        } else if rows.is_truncated && is_unclosed(row, columns.delimiter) {
            records.fail("a quote that opens here is never closed, and would swallow the rest of the input".to_owned());
        } else if has_breaks && has_stray_quote(row, columns.delimiter) {
            let advice = "quote the whole field, and double the quotes in it";
            records.fail(format!("a stray quote here would swallow the rows after it: {advice}"));
        } else if !rows.is_blank_from(0) {
            push_row(rows, row, columns, times.as_deref_mut(), records);
        }
        records.lines += rows.reader.line() - line_before;
    }
}

/// Line breaks are skipped here and not by `csv_core`, so that an error names the row's own line.
fn skip_line_breaks(input: &mut &[u8], records: &mut Records) {
    while let [byte @ (b'\r' | b'\n'), rest @ ..] = input {
        records.lines += u64::from(*byte == b'\n');
        *input = rest;
    }
}

/// Where rows end is found without regard to backslashes, so such a row is read only if it still comes out whole.
fn push_escaped_row(
    reader: &mut RowReader,
    written: &[u8],
    columns: &Columns,
    times: Option<&mut TimeReader>,
    records: &mut Records,
) {
    let row = with_doubled_quotes(written);
    let mut rest = &row[..];
    reader.reset();
    let is_one_row = reader.next_row(&mut rest) && rest.trim_ascii().is_empty();
    if is_one_row && !is_unclosed(&row, columns.delimiter) {
        push_row(reader, written, columns, times, records);
    } else {
        records.fail(r#"backslash escapes hide where this row ends: write each \" as """#.to_owned());
    }
}

fn push_row(row: &RowReader, written: &[u8], columns: &Columns, times: Option<&mut TimeReader>, records: &mut Records) {
    // Concatenated files repeat the header, and each repeat may still have its byte-order mark.
    let repeats = |(column, name): (usize, &String)| {
        let cell = row.cell(column).map(|cell| cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell));
        cell.is_some_and(|cell| cell.trim_ascii() == name.as_bytes())
    };
    if columns.names.len() > 1 && columns.names.iter().enumerate().all(repeats) {
        return;
    }
    if !columns.names.is_empty() && !row.is_blank_from(columns.names.len()) {
        let expected = columns.names.len();
        return records.skip(|| format!("{} fields where the header has {expected}: is a quote missing?", row.cells));
    }
    let mut needed = [&columns.text].into_iter().chain(columns.time.iter().filter(|_| times.is_some()));
    if let Some(&column) = needed.find(|column| row.cell(**column).is_none()) {
        return records.skip(|| format!("the row ends before {}", columns.name(column)));
    }
    let cell = |column| row.cell(column).unwrap_or_default();
    if let Some(time) = columns.read_time(cell, times, records) {
        columns.push(time, written, cell, records);
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::input::Calendar;
    use crate::input::format::columns::Cell;

    /// Each record with its time, line and cells, and then the errors and the number of lines.
    fn parsed(table: &str, fields: &[Cell], has_times: bool, isa: Option<Isa>) -> String {
        let names = ["text", "time", "more"].map(str::to_owned).to_vec();
        let columns =
            Columns { delimiter: b',', text: 0, time: vec![1], fields: fields.to_vec(), names, ..Columns::default() };
        let mut times = TimeReader::new(Calendar::default());
        let mut records = Records::default();
        parse(
            table.as_bytes(),
            &columns,
            isa,
            &mut RowReader::new(b','),
            has_times.then_some(&mut times),
            &mut records,
        );
        records.admit(crate::input::CountedAt::on_time(0), 0..records.spans.len());
        let cells = |row: crate::input::Row<'_>| {
            let cells = (0..fields.len()).map(|field| row.cell(field)).chain([row.text()]);
            (row.line(), cells.map(|cell| cell.escape_ascii().to_string()).collect::<Vec<_>>())
        };
        let runs: Vec<_> = records.runs.iter().map(|run| (run.time, run.first, run.line)).collect();
        let Records { errors, malformed, fatal_error, lines, .. } = &records;
        format!("{:?}", (records.rows().map(cells).collect::<Vec<_>>(), runs, errors, malformed, fatal_error, lines))
    }

    #[test]
    fn a_repeated_header_is_passed_over_with_its_byte_order_mark() {
        assert_eq!(parsed("a,1,b\n\u{feff}text,time,more\n", &[], true, None), parsed("a,1,b\n\n", &[], true, None));
    }

    #[test]
    fn the_fast_path_reads_what_the_full_parser_reads() {
        let long = "x".repeat(61);
        let odd = [",", "\"", "\r", "\n", "\r\n", " ", "\u{feff}", "text,time,more\n", ",,\n", "", &long, "7"];
        let cells = ["é", "b", "\"a,\nb\"", "\"\"", "\"\"\"\"\"a\"\"\r\n\"", "5\"\" c", &format!("\"{long}\"")];
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..600 {
            let mut table = String::new();
            for row in 0..30 {
                let [text, more] = [(); 2].map(|()| *cells.choose(&mut random).unwrap());
                let time = format!("{0}17000000{1:02}.5{0}", ["", "", "\""][row % 3], row / 2);
                for part in [text, ",", &time, ",", more, ["\n", "\r\n"][row % 2]] {
                    table += if random.random_ratio(1, 25) { odd.choose(&mut random).unwrap() } else { part };
                }
            }
            for fields in [&[][..], &[Cell::At(2), Cell::Absent, Cell::At(1)]] {
                for has_times in [true, false] {
                    let expected = parsed(&table, fields, has_times, None);
                    for isa in Isa::available() {
                        assert_eq!(parsed(&table, fields, has_times, Some(isa)), expected, "{table:?}");
                    }
                }
            }
        }
    }
}
