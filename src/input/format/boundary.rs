//! Finds where records end, without parsing them. In a table, a line break inside quotes does not end a record.

#[derive(Clone, Copy, PartialEq)]
enum State {
    Outside,
    Quoted,
    /// Just after a quote that closes the field, unless another follows.
    Closing,
}

pub struct Boundaries {
    delimiter: Option<u8>,
    state: State,
    previous: u8,
}

impl Boundaries {
    /// Without a delimiter there is no quoting, and every line is a record.
    pub fn new(delimiter: Option<u8>) -> Self {
        Self { delimiter, state: State::Outside, previous: b'\n' }
    }

    pub fn is_in_quotes(&self) -> bool {
        self.state == State::Quoted
    }

    /// Scans the next bytes of the input, and returns the end offsets of the first and last records that end in them.
    pub fn scan(&mut self, bytes: &[u8]) -> Option<[usize; 2]> {
        let has_quoting = |_: &u8| self.is_in_quotes() || memchr::memchr(b'"', bytes).is_some();
        let Some(delimiter) = self.delimiter.filter(has_quoting) else {
            self.previous = bytes.last().copied().unwrap_or(self.previous);
            return Some([memchr::memchr(b'\n', bytes)? + 1, memchr::memrchr(b'\n', bytes)? + 1]);
        };
        let mut ends = None;
        for place in memchr::memchr2_iter(b'"', b'\n', bytes) {
            let before = if place == 0 { self.previous } else { bytes[place - 1] };
            self.state = match (self.state, bytes[place]) {
                (State::Quoted, b'"') => State::Closing,
                (State::Quoted, _) => State::Quoted,
                (_, b'\n') => {
                    ends.get_or_insert([place + 1; 2])[1] = place + 1;
                    State::Outside
                }
                (State::Closing, _) if before == b'"' => State::Quoted,
                // A quote in the middle of a field, as in `5" disk`, is only a character.
                _ if before == delimiter || before == b'\n' || before == b'\r' => State::Quoted,
                _ => State::Outside,
            };
        }
        self.previous = bytes.last().copied().unwrap_or(self.previous);
        ends
    }
}

/// Whether a quoted field of this row holds a line break and continues after its closing quote. If so, the opening
/// quote was a literal character, as in a title that starts with one, and the following lines are separate rows.
pub fn has_stray_quote(row: &[u8], delimiter: u8) -> bool {
    let (mut boundaries, mut start, mut has_break) = (Boundaries::new(Some(delimiter)), 0, false);
    memchr::memchr2_iter(b'"', b'\n', row).any(|place| {
        boundaries.scan(&row[std::mem::replace(&mut start, place + 1)..=place]);
        has_break |= row[place] == b'\n' && boundaries.is_in_quotes();
        let closes = boundaries.state == State::Closing && row.get(start) != Some(&b'"');
        let next = row[start..].iter().find(|&&byte| byte != b' ');
        closes && std::mem::take(&mut has_break) && next.is_some_and(|next| ![delimiter, b'\r', b'\n'].contains(next))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_quote_is_told_from_a_quoted_line_break() {
        for row in ["1,\"a\n2,say \"b\" c\n", "1,\"a\n2,5\" disk", "\"x\",\"a\n2,\"b\"\n"] {
            assert!(has_stray_quote(row.as_bytes(), b','), "{row}");
        }
        for row in ["1,\"a\nb\"", "\"a\n\"\"b\"\" c\" ,d\r", "\"a\nb\",\"c\" d\n", "\"a\n\"\"\",5\" disk\n"] {
            assert!(!has_stray_quote(row.as_bytes(), b','), "{row}");
        }
    }

    #[test]
    fn quotes_hide_line_breaks_wherever_the_reads_fall() {
        let table = b"a,\"x\ny\"\"\n\"\n5\" disk,b\n\"\",c\n\"open\n";
        for size in 1..6 {
            let mut boundaries = Boundaries::new(Some(b','));
            let ends = table
                .chunks(size)
                .enumerate()
                .filter_map(|(index, piece)| Some(index * size + boundaries.scan(piece)?[1]));
            assert_eq!(ends.collect::<Vec<_>>(), [11, 21, 26], "reads of {size}");
            assert!(boundaries.is_in_quotes());
        }
    }
}
