//! Settles the notation of each extra field's numbers.
//!
//! The first number that can be read in only one way decides. The head of the input is searched for it beforehand, and
//! the rest in input order, so that the outcome does not depend on where chunks end.

use wide::u8x16;

use super::options::{InputOptions, WHOLE_RECORD};
use super::records::{Clue, Records};
use crate::support::error::excerpt;
use crate::support::number::{Doubt, Evidence, Notation, Numeral, Quantity};

const REMEDY: &str = "say which mark starts a fraction, with --decimal-mark point or --decimal-mark comma";

struct Column {
    name: String,
    /// Whether the job needs its values as numbers.
    is_numeric: bool,
    /// What the user has said, or the head has proved.
    notation: Option<Notation>,
    /// The head has both notations, so no later number can decide.
    is_mixed: bool,
    /// Whether `1.250` has a decimal point until some number says otherwise.
    assumes_point: bool,
}

#[derive(Default)]
pub struct Notations(Vec<Column>);

/// Whether the cell is like `1.250`. Prices and times often all are, and this spares them the reader.
#[inline]
pub fn has_doubtful_point(cell: &[u8]) -> bool {
    matches!(cell, [b'1'..=b'9', .., b'.', _, _, b'0'..=b'9'] if cell.len() <= 7)
}

/// A loop over a cell's bytes would mispredict its length.
#[inline(always)]
fn has_mark(bytes: u8x16) -> bool {
    (bytes.simd_eq(u8x16::splat(b'.')) | bytes.simd_eq(u8x16::splat(b','))).to_bitmask() != 0
}

impl Notations {
    /// `head` holds the input's first records, and `delimiter` is a table's.
    pub fn new(head: &Records, delimiter: Option<u8>, options: &InputOptions) -> Self {
        let evidence_of = |(field, name): (usize, &String)| {
            let cells = head.column(field).filter(|_| name != WHOLE_RECORD);
            cells.filter_map(Quantity::in_cell).map(|quantity| quantity.numeral).collect()
        };
        let all: Vec<Evidence> = options.fields.iter().enumerate().map(evidence_of).collect();
        let is_proven_somewhere = |notation| all.iter().any(|evidence| evidence.proven() == Some(notation));
        let column = |(field, evidence): (usize, &Evidence)| {
            let is_mixed = matches!(evidence.settle(), Err(Doubt::Mixed(_)));
            // Spreadsheets separate cells with semicolons where the comma is the decimal mark.
            let may_be_thousands = match delimiter {
                None | Some(b',') => false,
                Some(_) if is_proven_somewhere(Notation::Comma) => true,
                Some(_) if is_proven_somewhere(Notation::Point) => false,
                Some(delimiter) => delimiter == b';' || evidence.suggests_comma(),
            };
            Column {
                name: options.fields[field].clone(),
                is_numeric: options.numeric_fields.contains(&field),
                notation: options.decimal_mark.or(evidence.proven()),
                is_mixed,
                assumes_point: !is_mixed && !may_be_thousands,
            }
        };
        Self(all.iter().enumerate().map(column).collect())
    }

    /// Finds the few numbers of a chunk that bear on the columns which are not settled.
    pub fn find_clues(&self, records: &mut Records) {
        let mut clues = Vec::new();
        for (field, column) in self.0.iter().enumerate() {
            if column.is_numeric && column.notation.is_none() {
                column.find_clues(field, records, &mut clues);
            }
        }
        clues.sort_by_key(|clue| clue.record);
        records.clues = clues;
    }

    /// Adds a chunk's clues to what the chunks before it have shown, and gives its columns their notations. Returns the
    /// line that must end the run, if there is one.
    pub fn settle(&self, records: &mut Records, seen: &mut Vec<Evidence>) -> Option<(u64, String)> {
        records.notations.clear();
        if self.0.is_empty() {
            return None;
        }
        seen.resize(self.0.len(), Evidence::default());
        for &Clue { record, field, numeral } in &records.clues {
            if let Some(fault) = self.0[field].judge(numeral, &mut seen[field]) {
                let cell = excerpt(records.column(field).nth(record).unwrap_or_default());
                return Some((records.line_of(record), format!("{} is {cell}, {fault}: {REMEDY}", self.0[field].name)));
            }
        }
        let notation = |(column, evidence): (&Column, &Evidence)| match column.notation.or(evidence.proven()) {
            Some(Notation::Comma) => Some(Notation::Comma),
            _ => column.is_numeric.then_some(Notation::Point),
        };
        records.notations.extend(self.0.iter().zip(seen.iter()).map(notation));
        let is_by_comma = |(field, _): &&(usize, u64)| records.notations.get(*field) == Some(&Some(Notation::Comma));
        let &(field, line) = records.certain_points.iter().find(is_by_comma)?;
        Some((line, format!("{} is a JSON number with a point here, but has a decimal comma too", self.0[field].name)))
    }
}

impl Column {
    fn find_clues(&self, field: usize, records: &Records, clues: &mut Vec<Clue>) {
        let mut has_assumed = false;
        for record in 0..records.spans.len() {
            if records.short_cell(record, field).is_some_and(|short| !has_mark(bytemuck::cast(short))) {
                continue;
            }
            let cell = records.cell(record, field);
            let is_marked = cell.iter().any(|byte| matches!(byte, b'.' | b','));
            if !is_marked || (has_assumed && has_doubtful_point(cell)) {
                continue;
            }
            let Some(Quantity { numeral, .. }) = Quantity::in_cell(cell) else { continue };
            let is_proof = numeral.proves().is_some() && !self.is_mixed;
            if numeral.certain().is_some() && !is_proof {
                continue;
            }
            let is_assumed = !is_proof && self.assumes(numeral);
            if !(is_assumed && has_assumed) {
                clues.push(Clue { record, field, numeral });
            }
            if !is_assumed {
                return;
            }
            has_assumed = true;
        }
    }

    fn assumes(&self, doubtful: Numeral) -> bool {
        self.assumes_point && doubtful.alone().is_some()
    }

    /// Notes a clue, and says why the column cannot be read, if it cannot.
    fn judge(&self, numeral: Numeral, evidence: &mut Evidence) -> Option<&'static str> {
        if evidence.proven().is_some() {
            return None;
        }
        let has_assumed = evidence.has_ambiguous();
        evidence.note(numeral);
        match numeral.proves() {
            Some(Notation::Comma) if has_assumed => Some("but an earlier number was read with a decimal point"),
            None if !self.assumes(numeral) => Some("which may have a fraction or be in the thousands"),
            _ => None,
        }
    }
}
