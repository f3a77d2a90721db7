//! Evaluates the rules' filters on a block of records at a time, with a bit for each record.
//!
//! A filter is broken into its tests. A test that several rules have is made once for a record, and the outcome for a
//! short cell is remembered, since fields such as a status or a level have few values.

use std::cell::{Cell, OnceCell};

use super::filter::WRITTEN;
use super::record::Block;
use crate::input::expression::{Condition, Field, LIST_MARK, Term, Value};
use crate::support::number::Notation;
use crate::support::simd::set_bits;

/// Each rule takes this many records in a row, so that its filter stays in the cache however many rules there are.
pub const BLOCK_RECORDS: usize = u64::BITS as usize;

const MEMO_BITS: u32 = 11;
/// How many more misses than hits a test may have in the memo before it mostly does without.
const MAX_CREDIT: i32 = 2048;

/// A filter whose tests are indexes among those of all rules.
pub enum Filter {
    Test(usize),
    Not(Box<Filter>),
    All(Vec<Filter>),
    Any(Vec<Filter>),
}

/// The records for which a condition holds, and those for which it fails. For the others it is unknown.
#[derive(Clone, Copy, Default)]
struct Truths {
    holds: u64,
    fails: u64,
}

impl Truths {
    fn negated(self) -> Self {
        Self { holds: self.fails, fails: self.holds }
    }

    #[inline(always)]
    fn set(&mut self, place: usize, truth: Option<bool>) {
        self.holds |= u64::from(truth == Some(true)) << place;
        self.fails |= u64::from(truth == Some(false)) << place;
    }
}

struct Test {
    condition: Condition,
    /// The field that it reads, if it reads only one.
    only_field: Option<usize>,
    /// The records of the current block that it has been made on, and what came of it.
    made: u64,
    truths: Truths,
    credit: i32,
}

/// The outcome of a test for a cell. All zeros is no entry.
#[derive(Clone, Copy, Default)]
struct MemoEntry {
    cell: [u64; 2],
    /// The test's index plus 1.
    test: u32,
    truth: Option<bool>,
}

/// The values of the current block that some test has asked for.
struct BlockValues {
    /// Two for each field of a record: as it is parsed, and as it is written.
    values: Vec<OnceCell<Value>>,
    width: usize,
    /// The records that have any.
    filled: Cell<u64>,
    /// For each field, the records whose values are misfits, and those of them that have not been reported.
    misfits: Vec<Cell<u64>>,
    unreported: Vec<Cell<u64>>,
}

impl BlockValues {
    #[inline]
    fn truth(&self, condition: &Condition, block: &Block<'_>, place: usize) -> Option<bool> {
        // A regex needs only the cell's text, and making a value of that would take as long as the search.
        if let Condition::Matches(Term::Field(Field { slot: WRITTEN, column, .. }), regex) = condition
            && let cell @ [first, ..] = block.record(place).cell(*column)
            && *first != LIST_MARK
            && let Ok(text) = str::from_utf8(cell)
        {
            return Some(regex.0.is_match(text));
        }
        self.filled.set(self.filled.get() | 1 << place);
        let values = &self.values[place * self.width..];
        let read = |field: Field| {
            values[2 * field.column + field.slot].get_or_init(|| {
                let (value, is_misfit) = block.record(place).value(field);
                if is_misfit {
                    self.misfits[field.column].update(|records| records | 1 << place);
                    self.unreported[field.column].update(|records| records | 1 << place);
                }
                value
            })
        };
        condition.truth(&read)
    }
}

pub struct Filters {
    tests: Vec<Test>,
    values: BlockValues,
    memo: Vec<MemoEntry>,
    /// The notations by which the cells in the memo were read.
    notations: Vec<Option<Notation>>,
}

impl Filters {
    pub fn new(fields: usize) -> Self {
        let values = BlockValues {
            values: vec![OnceCell::new(); BLOCK_RECORDS * 2 * fields],
            width: 2 * fields,
            filled: Cell::new(0),
            misfits: vec![Cell::new(0); fields],
            unreported: vec![Cell::new(0); fields],
        };
        Self { tests: Vec::new(), values, memo: Vec::new(), notations: Vec::new() }
    }

    pub fn add(&mut self, condition: &Condition) -> Filter {
        match condition {
            Condition::Not(inner) => Filter::Not(Box::new(self.add(inner))),
            Condition::All(parts) => Filter::All(parts.iter().map(|part| self.add(part)).collect()),
            Condition::Any(parts) => Filter::Any(parts.iter().map(|part| self.add(part)).collect()),
            test => {
                let known = self.tests.iter().position(|known| known.condition == *test);
                Filter::Test(known.unwrap_or_else(|| self.add_test(test.clone())))
            }
        }
    }

    fn add_test(&mut self, mut condition: Condition) -> usize {
        let mut fields = Vec::new();
        condition.each_field(&mut |field| fields.push(field.column));
        fields.dedup();
        let only_field = if let [field] = fields[..] { Some(field) } else { None };
        self.tests.push(Test { condition, only_field, made: 0, truths: Truths::default(), credit: MAX_CREDIT });
        self.memo.resize(1 << MEMO_BITS, MemoEntry::default());
        self.tests.len() - 1
    }

    /// Must be called before each chunk's blocks.
    pub fn start_chunk(&mut self, notations: &[Option<Notation>]) {
        if self.notations != notations {
            notations.clone_into(&mut self.notations);
            self.memo.fill(MemoEntry::default());
        }
    }

    /// Must be called after each block.
    pub fn end_block(&mut self) {
        for test in &mut self.tests {
            test.made = 0;
            test.truths = Truths::default();
        }
        let BlockValues { values, width, filled, misfits, .. } = &mut self.values;
        for place in set_bits(filled.take()) {
            values[place * *width..][..*width].iter_mut().for_each(|value| _ = value.take());
        }
        misfits.fill(Cell::new(0));
    }

    /// The records of the block that pass the filter.
    pub fn passing(&mut self, filter: &Filter, block: &Block<'_>) -> u64 {
        self.truths(filter, block, block.all()).holds
    }

    /// The records in which a filter has met a value that it can do nothing with. Each must then be reported.
    pub fn with_new_misfits(&self) -> u64 {
        self.values.unreported.iter().fold(0, |all, records| all | records.get())
    }

    #[cold]
    pub fn report_misfits(&mut self, block: &Block<'_>, place: usize) {
        for (field, records) in self.values.unreported.iter_mut().map(Cell::get_mut).enumerate() {
            if *records & 1 << place != 0 {
                *records ^= 1 << place;
                block.record(place).report_misfit(field);
            }
        }
    }

    /// Looks only at the `asked` records. A value that cannot change the outcome is not read, and so is no misfit.
    fn truths(&mut self, filter: &Filter, block: &Block<'_>, asked: u64) -> Truths {
        match filter {
            Filter::Test(test) => self.truths_of_test(*test, block, asked),
            Filter::Not(inner) => self.truths(inner, block, asked).negated(),
            Filter::All(parts) => parts.iter().fold(Truths { holds: asked, fails: 0 }, |all, part| {
                let part = self.truths(part, block, asked & !all.fails);
                Truths { holds: all.holds & part.holds, fails: all.fails | part.fails }
            }),
            Filter::Any(parts) => parts.iter().fold(Truths { holds: 0, fails: asked }, |any, part| {
                let part = self.truths(part, block, asked & !any.holds);
                Truths { holds: any.holds | part.holds, fails: any.fails & part.fails }
            }),
        }
    }

    fn truths_of_test(&mut self, index: usize, block: &Block<'_>, asked: u64) -> Truths {
        let Self { tests, values, memo, .. } = self;
        let test = &mut tests[index];
        let new = asked & !test.made;
        let mut truths = test.truths;
        if let Some(field) = test.only_field.filter(|_| test.credit >= 0) {
            let tag = index as u32 + 1;
            let mut misses = 0;
            for place in set_bits(new) {
                let Some(cell) = block.short_cell(place, field) else {
                    misses += 1;
                    truths.set(place, values.truth(&test.condition, block, place));
                    continue;
                };
                let entry = &mut memo[memo_slot(cell, tag)];
                if entry.cell == cell && entry.test == tag {
                    truths.set(place, entry.truth);
                    continue;
                }
                misses += 1;
                let truth = values.truth(&test.condition, block, place);
                truths.set(place, truth);
                // A misfit is counted each time, so it must be read each time.
                if values.misfits[field].get() & 1 << place == 0 {
                    *entry = MemoEntry { cell, test: tag, truth };
                }
            }
            test.credit = MAX_CREDIT.min(test.credit + new.count_ones() as i32 - 2 * misses);
        } else {
            set_bits(new).for_each(|place| truths.set(place, values.truth(&test.condition, block, place)));
            test.credit = MAX_CREDIT.min(test.credit + 1);
        }
        test.made |= new;
        test.truths = truths;
        Truths { holds: truths.holds & asked, fails: truths.fails & asked }
    }
}

/// Cells that collide are only tested again, so the hash needs no key.
#[inline(always)]
fn memo_slot([low, high]: [u64; 2], test: u32) -> usize {
    let mixed = low ^ high.rotate_left(29) ^ u64::from(test) << 40;
    (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - MEMO_BITS)) as usize
}
