//! Parses the head of an input, to see what its extra fields hold.

use super::head::{Supply, whole_lines};
use super::layout::{Layout, Origin};
use super::notations::Notations;
use super::options::InputOptions;
use super::records::Records;
use super::shapes::Shapes;
use super::table::RowReader;
use super::{json, logs, table};

/// `head` starts with the first record.
pub fn notations(origin: &Origin, head: &[u8], supply: Supply, options: &InputOptions) -> Notations {
    if options.fields.is_empty() || origin.is_only_text() {
        return Notations::default();
    }
    let is_json = matches!(origin.layout, Layout::Json(_));
    // A JSON object that is cut short gives no record, but a row does.
    let head = String::from_utf8_lossy(if is_json { head } else { whole_lines(head, supply) });
    let mut records = Records::default();
    let mut shapes = Shapes::new(options.isa);
    let mut delimiter = None;
    match &origin.layout {
        Layout::Table(columns) => {
            delimiter = Some(columns.delimiter);
            table::parse(head.as_bytes(), columns, None, &mut RowReader::new(columns.delimiter), None, &mut records);
        }
        Layout::Json(paths) => json::parse(&head, paths, &mut shapes, None, &mut records),
        Layout::Log(log) => {
            logs::parse(&head, &log.splitter, &log.columns, &mut shapes, None, &String::new, &mut records)
        }
        Layout::Text => head.lines().for_each(|line| records.push_copy(0, line.as_bytes())),
        Layout::Native => {
            let texts = head.lines().filter_map(|line| line.split_once('\t'));
            texts.for_each(|(_, text)| records.push_copy(0, text.as_bytes()));
        }
    }
    if let Some(search) = &origin.search {
        search.apply(&search.regex, None, &mut records, &mut Records::default());
    }
    Notations::new(&records, delimiter, options)
}
