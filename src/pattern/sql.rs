//! The query that gives a pattern's matches from a table `events`, whose `time` is in Unix seconds.

use itertools::Itertools;

use super::Query;
use super::expression::{Field, Term, each_slot};
use super::plan::{Branch, branches};
use super::spelling::{Spelling, string};
use crate::input::WHOLE_RECORD;
use crate::time::unix_seconds;
use crate::units::choice;

choice! {
    Dialect { Duckdb = "duckdb", Flink = "flink" }
}

/// Tells two rows apart where time alone does not.
const ROW: &str = "wordstorm_row";

struct Writer<'a> {
    query: &'a Query,
    dialect: Dialect,
}

pub fn sql(query: &Query, dialect: Dialect) -> String {
    let (writer, branches) = (Writer { query, dialect }, branches(query));
    let union = branches.iter().map(|branch| writer.select(branch)).join("\nUNION ALL\n");
    if branches.iter().all(|branch| writer.unordered_twins(branch).is_empty()) {
        return union + ";\n";
    }
    let columns = ["time", "type"]
        .into_iter()
        .chain(query.columns.iter().map(String::as_str))
        .filter(|name| *name != WHOLE_RECORD);
    let order = columns.unique().map(|name| writer.quoted(name)).join(", ");
    format!("WITH numbered AS (SELECT *, ROW_NUMBER() OVER (ORDER BY {order}) AS {ROW} FROM events)\n{union};\n")
}

impl Writer<'_> {
    fn quoted(&self, name: &str) -> String {
        let quote = if self.dialect == Dialect::Flink { "`" } else { "\"" };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    /// By number, because SQL does not tell `v` from `V`.
    fn alias(&self, slot: usize) -> String {
        format!("e{}", slot + 1)
    }

    fn column(&self, slot: usize, name: &str) -> String {
        format!("{}.{}", self.alias(slot), self.quoted(name))
    }

    /// The pairs of slots that one event could otherwise fill together.
    fn unordered_twins(&self, branch: &Branch) -> Vec<(usize, usize)> {
        let are_twins = |&(a, b): &(usize, usize)| {
            self.query.slots[a].kind == self.query.slots[b].kind && branch.later[a] >> b & 1 == 0
        };
        each_slot(branch.slots)
            .flat_map(|a| each_slot(branch.slots).filter(move |&b| a < b).map(move |b| (a, b)))
            .filter(are_twins)
            .collect()
    }

    fn select(&self, branch: &Branch) -> String {
        let (query, first, twins) = (self.query, branch.slots.trailing_zeros() as usize, self.unordered_twins(branch));
        let field = |Field { slot, column }| {
            let is_bound = branch.slots >> slot & 1 == 1 || query.slots[slot].is_negated;
            let of = |slot| match query.columns[column].as_str() {
                WHOLE_RECORD if self.dialect == Dialect::Duckdb => {
                    format!("json_merge_patch(to_json({}), '{{\"{ROW}\":null}}')", self.alias(slot))
                }
                WHOLE_RECORD => self.column(slot, "time"),
                name => self.column(slot, name),
            };
            // A bare NULL has no type, which Flink's UNION needs.
            if is_bound { of(slot) } else { format!("NULLIF({0}, {0})", of(first)) }
        };
        let (spelling, time) = (Spelling { field: &field, variable: None }, |slot| self.column(slot, "time"));
        let scan = |slot: usize| {
            let kind = format!("{} = {}", self.column(slot, "type"), string(&query.kinds[query.slots[slot].kind].name));
            [kind].into_iter().chain(query.filters(slot).map(|filter| spelling.condition(filter))).join(" AND ")
        };
        let mut conditions: Vec<_> = each_slot(branch.slots).map(scan).collect();
        for (a, b) in
            each_slot(branch.slots).flat_map(|a| each_slot(branch.slots).map(move |b| (a, b))).filter(|(a, b)| a != b)
        {
            if branch.later[a] >> b & 1 == 1 && branch.later[a] & branch.earlier[b] == 0 {
                conditions.push(format!("{} < {}", time(a), time(b)));
            }
            // The window is stated for all pairs, so that no join in between grows beyond it.
            if branch.earlier[a] >> b & 1 == 0 {
                conditions.push(format!("{} < {} + {}", time(b), time(a), unix_seconds(branch.window)));
            }
        }
        conditions.extend(twins.iter().map(|&(a, b)| format!("{}.{ROW} <> {}.{ROW}", self.alias(a), self.alias(b))));
        conditions.extend(branch.joins.iter().map(|(_, join)| spelling.condition(join)));
        for negation in &branch.negations {
            let after = each_slot(negation.left).map(|slot| format!("{} < {}", time(slot), time(negation.slot)));
            let before = each_slot(negation.right).map(|slot| format!("{} < {}", time(negation.slot), time(slot)));
            let own = negation.conditions.iter().map(|condition| spelling.condition(condition));
            let all = [scan(negation.slot)].into_iter().chain(after).chain(before).chain(own).join("\n      AND ");
            conditions.push(format!(
                "NOT EXISTS (\n    SELECT 1 FROM events AS {}\n    WHERE {all})",
                self.alias(negation.slot)
            ));
        }
        let returned = |(name, term): &(String, Term)| format!("{} AS {}", spelling.term(term), self.quoted(name));
        let table = if twins.is_empty() { "events" } else { "numbered" };
        format!(
            "SELECT {}\nFROM {}\nWHERE {}",
            query.returns.iter().map(returned).join(", "),
            each_slot(branch.slots).map(|slot| format!("{table} AS {}", self.alias(slot))).join(", "),
            conditions.join("\n  AND ")
        )
    }
}
