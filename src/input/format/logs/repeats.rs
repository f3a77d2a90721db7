//! syslog's notes that a message came several times.

use super::split::{self, Cells};
use crate::input::format::columns::Columns;
use crate::input::{MAX_RECORD, Records};

/// What every such note holds.
pub const NOTE: &str = "message repeated ";
/// The place of a syslog record's message among its cells.
pub const MESSAGE: usize = 4;
/// Repeated messages may make a chunk this large, which keeps its offsets within 32 bits.
const MAX_EXPANDED: usize = 1 << 30;

#[inline]
pub fn may_be_repetition(message: &[u8]) -> bool {
    message.starts_with(b"--- ") || message.starts_with(b"last ") || message.starts_with(NOTE.as_bytes())
}

/// How often syslog says that a message came again, and that message if it gives it.
#[inline]
pub fn repetition(message: &str) -> Option<(usize, Option<&str>)> {
    if !may_be_repetition(message.as_bytes()) {
        return None;
    }
    let said = message.trim_start_matches("--- ").trim_start_matches("last ").strip_prefix(NOTE)?;
    let (count, rest) = said.split_once(" time")?;
    let quoted = rest.split_once(": [").map(|(_, quoted)| quoted.strip_suffix(']').unwrap_or(quoted).trim_ascii());
    Some((count.parse().ok()?, quoted))
}

/// Whether `count` more records of this size may be added. If not, the fault is recorded.
pub fn has_room(count: usize, size: usize, records: &mut Records) -> bool {
    let size = count.saturating_mul(size);
    if size > 4 * MAX_RECORD {
        records.skip(|| "its repeats would take more than 64 MiB".to_owned());
    } else if records.text.len() + size > MAX_EXPANDED {
        records.fail("the repeated messages here would take more than 1 GiB: lower --read-size".to_owned());
    } else {
        return true;
    }
    false
}

fn cells_of(line: &str) -> Option<Cells<'_>> {
    let mut cells = Cells::new();
    split::syslog(line, &Columns::default(), &mut cells)?;
    Some(cells)
}

/// If `line` is such a note, gives its count and the line that syslog would have written each time. That is `None` if
/// it repeats the line before, and there is none.
pub fn repeated_line(line: &str, line_before: impl FnOnce() -> String) -> Option<(usize, Option<String>)> {
    let cells = cells_of(line)?;
    let (count, quoted) = repetition(&cells[MESSAGE])?;
    let repeated = match quoted {
        Some(message) => line.strip_suffix(&*cells[MESSAGE]).map(|start| format!("{start}{message}")),
        None => {
            let before = line_before();
            cells_of(&before).map(|earlier| before.replacen(&*earlier[0], &cells[0], 1))
        }
    };
    Some((count, repeated))
}
