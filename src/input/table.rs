//! Parses delimited rows with quoting: CSV, and TSV that has a header.

use csv_core::ReadRecordResult;

use super::Records;
use super::boundary::{Boundaries, has_stray_quote};
use super::header::{Cell, Columns};
use super::plain_rows::{self, PlainRows};
use super::timestamp::TimeReader;
use crate::simd::Isa;

/// Making one takes far longer than reading a row.
pub struct RowReader {
    pub delimiter: u8,
    reader: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    cells: usize,
    /// The input ended before a line break ended the row.
    is_cut: bool,
}

impl RowReader {
    pub fn new(delimiter: u8) -> Self {
        let reader = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { delimiter, reader, bytes: vec![0; 1024], ends: vec![0; 32], cells: 0, is_cut: false }
    }

    pub fn reset(&mut self) {
        self.reader.reset();
        // It would drop a byte-order mark from the first bytes that it sees, and so depend on where the reads fall.
        self.reader.read_record(b"\n", &mut [], &mut []);
    }

    /// Takes one row off the front of `input`, if there is one.
    pub fn next_row(&mut self, input: &mut &[u8]) -> bool {
        let mut written = 0;
        self.cells = 0;
        loop {
            self.is_cut = input.is_empty();
            let (result, read, bytes, cells) =
                self.reader.read_record(input, &mut self.bytes[written..], &mut self.ends[self.cells..]);
            (*input, written, self.cells) = (&input[read..], written + bytes, self.cells + cells);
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

/// Without an instruction set, every row goes through the full parser.
pub fn parse(
    whole: &[u8],
    columns: &Columns,
    isa: Option<Isa>,
    rows: &mut RowReader,
    mut times: Option<&mut TimeReader>,
    records: &mut Records,
) {
    let (mut input, mut starts) = (whole, vec![0; columns.names.len() + 1]);
    let isa = isa.filter(|_| plain_rows::suit(columns));
    records.fields = columns.fields.len();
    if isa.is_some() && records.fields > 0 {
        records.text.extend_from_slice(whole);
    }
    rows.reset();
    loop {
        skip_line_breaks(&mut input, records);
        if let Some((isa, times)) = isa.zip(times.as_deref_mut()) {
            let start = whole.len() - input.len();
            input = &whole[isa.run(PlainRows { input: whole, start, columns, times, starts: &mut starts, records })..];
            skip_line_breaks(&mut input, records);
        }
        let (row, line_before) = (input, rows.reader.line());
        if !rows.next_row(&mut input) {
            return;
        }
        let row = &row[..row.len() - input.len()];
        let has_breaks = rows.reader.line() - line_before > u64::from(row.ends_with(b"\n"));
        if rows.is_cut && is_unclosed(row, columns.delimiter) {
            records
                .refuse("a quote that opens here is never closed, and would swallow the rest of the input".to_owned());
        } else if has_breaks && has_stray_quote(row, columns.delimiter) {
            let advice = "quote the whole field, and double the quotes in it";
            records.refuse(format!("a stray quote here would swallow the rows after it: {advice}"));
        } else if !rows.is_blank_from(0) {
            push_row(rows, columns, times.as_deref_mut(), records);
        }
        records.lines += rows.reader.line() - line_before;
    }
}

/// They are stepped over here, so that a fault names the row's own line.
fn skip_line_breaks(input: &mut &[u8], records: &mut Records) {
    while let [byte @ (b'\r' | b'\n'), rest @ ..] = input {
        records.lines += u64::from(*byte == b'\n');
        *input = rest;
    }
}

fn is_unclosed(row: &[u8], delimiter: u8) -> bool {
    let mut boundaries = Boundaries::new(Some(delimiter));
    boundaries.scan(row);
    boundaries.is_in_quotes()
}

fn push_row(row: &RowReader, columns: &Columns, times: Option<&mut TimeReader>, records: &mut Records) {
    // In files that were joined, each header may still have its byte-order mark.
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
    let cell = |column| row.cell(column).ok_or(column);
    let time = columns.time.filter(|_| times.is_some()).map(cell).transpose();
    match (cell(columns.text), time) {
        (Err(column), _) | (_, Err(column)) => records.skip(|| format!("the row ends before {}", columns.name(column))),
        (Ok(text), Ok(time)) => {
            let Some(time) = records.read_time(times, time.unwrap_or_default()) else { return };
            if columns.fields.is_empty() {
                return records.push_copy(time, text);
            }
            records.push_row(time, text);
            for field in &columns.fields {
                match *field {
                    Cell::At(column) => records.push_cell(row.cell(column).unwrap_or_default()),
                    Cell::WholeRow => records.push_cell(as_object(row, columns).as_bytes()),
                    Cell::Absent => records.push_cell(b""),
                }
            }
        }
    }
}

/// Empty cells are left out, and a cell that is a number in JSON too is not quoted.
fn as_object(row: &RowReader, columns: &Columns) -> String {
    let member = |(column, name): (usize, &String)| {
        let cell = String::from_utf8_lossy(row.cell(column)?.trim_ascii());
        let value = if cell.parse::<serde_json::Number>().is_ok() {
            cell.to_string()
        } else {
            serde_json::Value::from(&*cell).to_string()
        };
        (!cell.is_empty()).then(|| format!("{}:{value}", serde_json::Value::from(name.as_str())))
    };
    format!("{{{}}}", columns.names.iter().enumerate().filter_map(member).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::super::Calendar;
    use super::*;

    /// Each record with its time, line and cells, and then the faults and the number of lines.
    fn parsed(table: &str, fields: &[Cell], isa: Option<Isa>) -> String {
        let names = ["text", "time", "more"].map(str::to_owned).to_vec();
        let columns = Columns { delimiter: b',', text: 0, time: Some(1), fields: fields.to_vec(), names };
        let (mut times, mut records) = (TimeReader::new(Calendar::default()), Records::default());
        parse(table.as_bytes(), &columns, isa, &mut RowReader::new(b','), Some(&mut times), &mut records);
        records.admit(0, 0..records.spans.len());
        let cells = |row: super::super::Row<'_>| {
            let cells = (0..fields.len()).map(|field| row.cell(field)).chain([row.text()]);
            (row.line(), cells.map(|cell| cell.escape_ascii().to_string()).collect::<Vec<_>>())
        };
        let runs: Vec<_> = records.runs.iter().map(|run| (run.time, run.first, run.line)).collect();
        let Records { faults, malformed, refusal, lines, .. } = &records;
        format!("{:?}", (records.rows().map(cells).collect::<Vec<_>>(), runs, faults, malformed, refusal, lines))
    }

    #[test]
    fn a_repeated_header_is_passed_over_with_its_byte_order_mark() {
        assert_eq!(parsed("a,1,b\n\u{feff}text,time,more\n", &[], None), parsed("a,1,b\n\n", &[], None));
    }

    #[test]
    fn the_quick_way_reads_what_the_full_parser_reads() {
        let long = "x".repeat(61);
        let odd = [",", "\"", "\r", "\n", "\r\n", " ", "\u{feff}", "text,time,more\n", "\"a,\nb\"", &long, "7"];
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..400 {
            let mut table = String::new();
            for row in 0..30 {
                for part in ["é", ",", &format!("17000000{:02}.5", row / 2), ",", "b", ["\n", "\r\n"][row % 2]] {
                    table += if random.random_ratio(1, 15) { odd.choose(&mut random).unwrap() } else { part };
                }
            }
            for fields in [&[][..], &[Cell::At(2), Cell::Absent, Cell::At(1)]] {
                let right = parsed(&table, fields, None);
                Isa::available().into_iter().for_each(|isa| assert_eq!(parsed(&table, fields, Some(isa)), right));
            }
        }
    }
}
