//! Decodes the input layer's records into events.

use std::sync::Arc;

use super::block::{Block, Filters, OTHER};
use super::event::Event;
use super::place::{COORDINATES, coordinate};
use super::query::{Query, Use};
use super::schema_stats::SchemaStats;
use super::typing::{TypedInput, Typing};
use crate::input::expression::{Misfit, Value};
use crate::input::names::nearest;
use crate::input::{InputOptions, Origin, Records, Row};
use crate::support::error::{Error, Result, excerpt};
use crate::support::simd::set_bits;
use crate::support::time::Micros;

/// Types that the query does not name are collected, for a warning, from only this many rows of each chunk.
const ROWS_FOR_OTHERS: usize = 63;

/// Other names of the coordinates, and then those of a field that holds both as a point.
const STAND_INS: &[(&str, &[&str])] = &[
    ("lat", &["latitude", "point", "geometry", "geom", "wkt", "location", "position", "coordinates", "place"]),
    ("lon", &["longitude", "lng", "point", "geometry", "geom", "wkt", "location", "position", "coordinates", "place"]),
];

/// The input options for a query: an event's type is read as the record's text, and its columns as extra fields.
pub fn options(query: &Query, reading: InputOptions) -> InputOptions {
    let uses = query.kinds.iter().flat_map(|kind| &kind.uses);
    let numeric = uses.filter(|used| used.expected.is_numeric()).map(|used| used.column);
    InputOptions {
        text_field: reading.text_field.or(Some("type".to_owned())),
        text_role: "type",
        fields: query.columns.clone(),
        numeric_fields: numeric.filter(|&column| !query.columns[column].eq_ignore_ascii_case("time")).collect(),
        stand_ins: STAND_INS,
        ..reading
    }
}

fn coordinate_in(query: &Query, column: usize) -> Option<usize> {
    COORDINATES.iter().position(|name| name.eq_ignore_ascii_case(&query.columns[column]))
}

/// One type of event, with a bit for each column that the query reads, and for each that should be a number.
#[derive(Clone, Copy)]
struct KindColumns<'a> {
    name: &'a [u8],
    used: u64,
    numeric: u64,
    /// Those of the numeric columns that should have a unit.
    with_unit: u64,
}

/// What a row is read as.
#[derive(Clone, Copy)]
struct Role<'a> {
    /// It is `None` for a type that the query does not name.
    kind: Option<usize>,
    name: &'a [u8],
    /// The cell that stands for the column `value`, if that is not its own.
    value_cell: Option<usize>,
}

/// Decodes the rows of one chunk.
pub struct EventDecoder<'a> {
    query: &'a Query,
    origin: &'a Origin,
    kinds: Vec<KindColumns<'a>>,
    /// The events that each row gives, if the input's rows have no type of their own.
    roles: Vec<Role<'a>>,
    time_column: Option<usize>,
    type_column: Option<usize>,
    value_column: Option<usize>,
    /// A bit for each column that the query reads of events whose type it does not name.
    keys: u64,
    schema_stats: SchemaStats,
}

impl<'a> EventDecoder<'a> {
    pub fn new(query: &'a Query, origin: &'a Origin, typing: &'a Typing) -> Result<Self> {
        let column_named = |name: &str| query.columns.iter().position(|column| column.eq_ignore_ascii_case(name));
        if !origin.has_times() {
            return Err(Error::invalid(format!("{} has no field time: name it with --time-field", origin.name)));
        }
        let bits = |uses: &mut dyn Iterator<Item = &Use>| uses.fold(0, |bits, used| bits | 1 << used.column);
        let has_unit = |used: &&Use| !used.expected.units.is_empty();
        let is_coordinate = |used: &Use| coordinate_in(query, used.column).is_some();
        let kinds = query.kinds.iter().map(|kind| KindColumns {
            name: kind.name.as_bytes(),
            used: bits(&mut kind.uses.iter()),
            numeric: bits(&mut kind.uses.iter().filter(|used| used.expected.is_checked() || is_coordinate(used))),
            with_unit: bits(&mut kind.uses.iter().filter(has_unit)),
        });
        let mut roles = Vec::new();
        let value_columns = typing.value_columns();
        for TypedInput { kind, value, .. } in typing.0.iter().filter(|typed| typed.input == origin.name) {
            let value_cell = value_columns
                .iter()
                .position(|name| Some(*name) == value.as_ref())
                .map(|place| query.columns.len() + place);
            if let Some(value) = value
                && let Some(names) = value_cell.and_then(|cell| origin.lacks(cell))
            {
                return Err(Error::invalid(format!("unknown field {value:?}: {} has {names}", origin.name)));
            }
            roles.push(Role {
                kind: query.kinds.iter().position(|known| known.name == *kind),
                name: kind.as_bytes(),
                value_cell,
            });
        }
        let keys = query.keys.iter().fold(0, |bits, key| bits | 1 << key);
        let schema_stats = SchemaStats::new(query, origin.is_table());
        Ok(Self {
            query,
            origin,
            kinds: kinds.collect(),
            roles,
            time_column: column_named("time"),
            type_column: column_named("type"),
            value_column: column_named("value"),
            keys,
            schema_stats,
        })
    }

    /// Fails if the input has had an event of some type, and cannot have a field that the query reads of that type.
    fn finish(self) -> Result<SchemaStats> {
        let Self { query, origin, .. } = self;
        for (place, kind) in
            query.kinds.iter().enumerate().filter(|(place, _)| self.schema_stats.columns[*place].is_some())
        {
            let is_mapped = self.roles.iter().any(|role| role.kind == Some(place) && role.value_cell.is_some());
            let own = [self.time_column, self.type_column, self.value_column.filter(|_| is_mapped)];
            let mut read = kind.uses.iter().filter(|used| !own.contains(&Some(used.column)));
            if let Some((used, names)) = read.find_map(|used| Some((used, origin.lacks(used.column)?))) {
                let name = &query.columns[used.column];
                let hint =
                    origin.similar_field(name, &[]).map_or(String::new(), |meant| format!("; did you mean {meant:?}?"));
                let message = format!("unknown field {name:?}: {} has {names}{hint}", origin.name);
                return Err(query.source.error_at(used.at, message));
            }
        }
        Ok(self.schema_stats)
    }

    /// Looks for a type that is nearly the same as one which has not occurred. `unseen` has a bit for each of those.
    fn find_similar_types(&mut self, records: &Records, unseen: u64) {
        let is_lacking = |&kind: &usize| unseen >> kind & 1 == 1 && self.schema_stats.columns[kind].is_none();
        let lacking: Vec<_> = (0..self.kinds.len()).filter(is_lacking).collect();
        if lacking.is_empty() {
            return;
        }
        let types: foldhash::HashSet<_> = match &self.roles[..] {
            [] => records.rows().map(|row| row.text().trim_ascii()).collect(),
            roles => roles.iter().map(|role| role.name).collect(),
        };
        let others = types.into_iter().filter(|name| self.kinds.iter().all(|kind| kind.name != *name));
        let others: Vec<_> = others.filter_map(|name| str::from_utf8(name).ok()).collect();
        for kind in lacking {
            if let Some(similar) = nearest(&self.query.kinds[kind].name, others.iter().copied()) {
                self.schema_stats.similar_types.insert(kind, similar.to_owned());
            }
        }
    }

    /// Calls `take` for each event, with its place among those of the chunk.
    #[inline(always)]
    fn each_event<'r>(&mut self, records: &'r Records, mut take: impl FnMut(&mut Self, &Row<'r>, Role<'_>, usize)) {
        if self.roles.is_empty() {
            let mut place = 0;
            // Plain loops, because the closure is too large to be inlined into an iterator's.
            for (at, members) in &records.groups {
                for index in members.clone() {
                    let row = records.row(*at, index);
                    let name = row.text().trim_ascii();
                    let kind = self.kind_of(name, place);
                    take(self, &row, Role { kind, name, value_cell: None }, place);
                    place += 1;
                }
            }
            return;
        }
        let roles = self.roles.clone();
        roles.iter().filter(|role| role.kind.is_none()).for_each(|role| self.schema_stats.note_other(role.name));
        for (index, row) in records.rows().enumerate() {
            (index * roles.len()..).zip(&roles).for_each(|(place, role)| take(self, &row, *role, place));
        }
    }

    pub fn all(mut self, records: &Records) -> Result<(Block, SchemaStats)> {
        let mut block = Block::default();
        let width = self.query.columns.len();
        self.each_event(records, |decoder, row, role, place| {
            block.times.push(row.at.tick);
            block.kinds.push(role.kind.map_or(OTHER, |kind| kind as u8));
            block.values.resize((place + 1) * width, Value::Missing);
            let columns = role.kind.map_or(decoder.keys, |kind| decoder.kinds[kind].used);
            decoder.read(row, role, columns, &mut block.values[place * width..]);
        });
        self.find_similar_types(records, u64::MAX);
        Ok((block, self.finish()?))
    }

    /// The events that fit some slot. Most fit none, so a column is parsed only when it is needed.
    pub fn selected(
        mut self,
        records: &Records,
        filters: &Filters,
        first_id: u64,
        unseen_kinds: u64,
    ) -> Result<(Vec<Arc<Event>>, SchemaStats)> {
        let mut events = Vec::new();
        let width = self.query.columns.len();
        let mut values = vec![vec![Value::Missing; width]; self.kinds.len() + 1];
        self.each_event(
            records,
            #[inline(always)]
            |decoder, row, role, place| {
                let mut slots = 0;
                let mut unread = decoder.keys;
                let values = &mut values[role.kind.unwrap_or(decoder.kinds.len())];
                if let Some(kind) = role.kind {
                    let KindColumns { used, numeric, .. } = decoder.kinds[kind];
                    // The schema statistics must see every malformed number, and at least one value of each column.
                    let early =
                        filters.columns(kind) | numeric | (used & !decoder.schema_stats.columns[kind].unwrap_or(0));
                    decoder.read(row, role, early, values);
                    slots = filters.slots(kind, values);
                    unread = used & !early;
                }
                if slots != 0 || filters.keeps_all {
                    decoder.read(row, role, unread, values);
                    let id = first_id + place as u64;
                    events.push(Arc::new(Event { time: row.at.tick, id, slots, values: values[..].into() }));
                }
            },
        );
        self.find_similar_types(records, unseen_kinds);
        Ok((events, self.finish()?))
    }

    #[inline(always)]
    fn kind_of(&mut self, name: &[u8], place: usize) -> Option<usize> {
        // Names are a few bytes long, so a call to `memcmp` would cost more than the comparison.
        let is_it =
            |kind: &KindColumns<'_>| kind.name.len() == name.len() && kind.name.iter().zip(name).all(|(a, b)| a == b);
        let kind = self.kinds.iter().position(is_it);
        if kind.is_none() && place < ROWS_FOR_OTHERS {
            self.schema_stats.note_other(name);
        }
        kind
    }

    #[inline(always)]
    fn read(&mut self, row: &Row<'_>, role: Role<'_>, columns: u64, values: &mut [Value]) {
        let mut seen = 0;
        let numeric = role.kind.map_or(0, |kind| self.kinds[kind].numeric);
        let with_unit = role.kind.map_or(0, |kind| self.kinds[kind].with_unit);
        for column in set_bits(columns) {
            let cell = match role.value_cell {
                Some(cell) if Some(column) == self.value_column => cell,
                _ => column,
            };
            let mut value = match Some(column) {
                own if own == self.time_column => Value::Number(Micros(row.at.tick).as_seconds()),
                own if own == self.type_column && row.cell(cell).is_empty() => Value::read(role.name),
                _ => row.value(cell),
            };
            seen |= u64::from(!matches!(value, Value::Missing)) << column;
            let may_not_fit = if matches!(value, Value::Text(_) | Value::List(_)) { numeric } else { with_unit };
            if may_not_fit >> column & 1 == 1 {
                self.check_fit(&mut value, row, role, column);
            }
            values[column] = value;
        }
        if let Some(kind) = role.kind {
            let columns_seen = &mut self.schema_stats.columns[kind];
            *columns_seen = Some(columns_seen.unwrap_or(0) | seen);
        }
    }

    #[cold]
    fn check_fit(&mut self, value: &mut Value, row: &Row<'_>, role: Role<'_>, column: usize) {
        if let Value::Text(point) = value
            && let Some(number) = coordinate_in(self.query, column).and_then(|index| coordinate(point, index))
        {
            *value = Value::of(number);
        }
        let mut uses = role.kind.iter().flat_map(|&kind| &self.query.kinds[kind].uses);
        if let Some(Misfit { cause, consequence, is_unread_amount }) =
            uses.find(|used| used.column == column).and_then(|used| used.expected.misfit(value))
        {
            let name = &self.origin.name;
            let field = &self.query.columns[column];
            self.schema_stats.unread_amounts += u64::from(is_unread_amount);
            self.schema_stats.note_non_numeric(|| {
                let shown = excerpt(value.to_string().as_bytes());
                format!("{name}:{}: {field} is {shown}, {cause}: {consequence}", row.line())
            });
        }
    }
}
