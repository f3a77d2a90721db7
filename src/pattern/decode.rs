//! From the input layer's records to events.

use std::sync::Arc;

use super::block::{Block, Filters, OTHER};
use super::census::Census;
use super::event::Event;
use super::{Query, Value};
use crate::error::{Error, Result, excerpt};
use crate::input::{InputOptions, Origin, Records, Row};
use crate::simd::set_bits;
use crate::time::Span;

/// Types that the query does not name are looked for only in so many rows of a chunk.
const ROWS_FOR_OTHERS: usize = 63;
/// How people write that a number is not known.
const BLANKS: [&str; 7] = ["na", "n/a", "#n/a", "nan", "null", "none", "-"];

/// The type is read as a record's text, and the columns beside it.
pub fn options(query: &Query, reading: InputOptions) -> InputOptions {
    InputOptions {
        text_field: reading.text_field.or(Some("type".to_owned())),
        text_role: "type",
        fields: query.columns.clone(),
        ..reading
    }
}

/// One type of event, with a bit for each column that the query reads, and for each that should be a number.
#[derive(Clone, Copy)]
struct Kind<'a> {
    name: &'a [u8],
    used: u64,
    numeric: u64,
}

/// For the rows of one chunk.
pub struct Decoder<'a> {
    query: &'a Query,
    origin: &'a Origin,
    kinds: Vec<Kind<'a>>,
    time_column: Option<usize>,
    type_column: Option<usize>,
    census: Census,
}

impl<'a> Decoder<'a> {
    pub fn new(query: &'a Query, origin: &'a Origin) -> Result<Self> {
        let [time_column, type_column] =
            ["time", "type"].map(|name| query.columns.iter().position(|column| column.eq_ignore_ascii_case(name)));
        if !origin.has_times() {
            return Err(Error::invalid(format!("{} has no field time: name it with --time-field", origin.name)));
        }
        let mut kinds = Vec::new();
        for kind in &query.kinds {
            let (mut all, mut numeric) = (0, 0);
            for used in &kind.uses {
                let is_own = [time_column, type_column].contains(&Some(used.column));
                if let Some(names) = origin.lacks(used.column).filter(|_| !is_own) {
                    let fault = format!("unknown field {:?}: {} has {names}", query.columns[used.column], origin.name);
                    return Err(query.source.fault(used.at, fault));
                }
                (all, numeric) = (all | 1 << used.column, numeric | u64::from(used.is_numeric) << used.column);
            }
            kinds.push(Kind { name: kind.name.as_bytes(), used: all, numeric });
        }
        Ok(Self { query, origin, kinds, time_column, type_column, census: Census::new(query, origin.is_table()) })
    }

    pub fn all(mut self, records: &Records) -> (Block, Census) {
        let (mut block, width) = (Block::default(), self.query.columns.len());
        for (place, row) in records.rows().enumerate() {
            let kind = self.kind_of(&row, place);
            block.times.push(row.tick);
            block.kinds.push(kind.map_or(OTHER, |kind| kind as u8));
            block.values.resize((place + 1) * width, Value::Missing);
            if let Some(kind) = kind {
                self.read(&row, kind, self.kinds[kind].used, &mut block.values[place * width..]);
            }
        }
        (block, self.census)
    }

    /// The events that fit some slot. Most fit none, so a column is not read before something needs it.
    pub fn selected(mut self, records: &Records, filters: &Filters, first_id: u64) -> (Vec<Arc<Event>>, Census) {
        let (mut events, width) = (Vec::new(), self.query.columns.len());
        let mut values = vec![vec![Value::Missing; width]; self.kinds.len()];
        records.rows().enumerate().for_each(|(place, row)| {
            let Some(kind) = self.kind_of(&row, place) else { return };
            let (Kind { used, numeric, .. }, values) = (self.kinds[kind], &mut values[kind]);
            // The census must hear of every bad number, and of one value in each column.
            let early = filters.columns(kind) | numeric | (used & !self.census.columns[kind].unwrap_or(0));
            self.read(&row, kind, early, values);
            let slots = filters.slots(kind, values);
            if slots != 0 {
                self.read(&row, kind, used & !early, values);
                let id = first_id + place as u64;
                events.push(Arc::new(Event { time: row.tick, id, slots, values: values[..].into() }));
            }
        });
        (events, self.census)
    }

    #[inline(always)]
    fn kind_of(&mut self, row: &Row<'_>, place: usize) -> Option<usize> {
        let name = row.text().trim_ascii();
        // Names are a few bytes long, and calling out to compare them would cost more than the rest.
        let is_it = |kind: &Kind<'_>| kind.name.len() == name.len() && kind.name.iter().zip(name).all(|(a, b)| a == b);
        let kind = self.kinds.iter().position(is_it);
        if kind.is_none() && place < ROWS_FOR_OTHERS {
            self.census.note_other(name);
        }
        kind
    }

    #[inline(always)]
    fn read(&mut self, row: &Row<'_>, kind: usize, columns: u64, values: &mut [Value]) {
        let mut seen = 0;
        for column in set_bits(columns) {
            let cell = if Some(column) == self.type_column { row.text() } else { row.cell(column) };
            let value = match Some(column) == self.time_column {
                true => Value::Number(Span(row.tick).as_seconds()),
                false => Value::read(cell),
            };
            seen |= u64::from(!matches!(value, Value::Missing)) << column;
            if matches!(value, Value::Text(_)) && self.kinds[kind].numeric >> column & 1 == 1 {
                self.check_text_for_number(&value, row, column);
            }
            values[column] = value;
        }
        *self.census.columns[kind].get_or_insert(0) |= seen;
    }

    #[cold]
    fn check_text_for_number(&mut self, value: &Value, row: &Row<'_>, column: usize) {
        let Value::Text(text) = value else { return };
        if value.number().is_none() && !BLANKS.iter().any(|blank| text.eq_ignore_ascii_case(blank)) {
            let (name, field) = (&self.origin.name, &self.query.columns[column]);
            let is_grouped = text.contains(',') && text.replace(',', "").parse::<f64>().is_ok();
            let cause = if is_grouped { "whose comma may mark thousands" } else { "which is not a number" };
            self.census
                .note_unreadable(|| format!("{name}:{}: {field} is {}, {cause}", row.line(), excerpt(text.as_bytes())));
        }
    }
}
