//! The plan of the default engine, for people.

use itertools::Itertools;

use super::Query;
use super::expression::{Field, Slots, each_slot};
use super::plan::{Branch, branches};
use super::spelling::Spelling;

pub fn explain(query: &Query) -> String {
    let branches = branches(query);
    let mut lines = vec![format!("return {}", query.returns.iter().map(|(name, _)| name).join(", "))];
    lines.extend((branches.len() > 1).then(|| format!("union of {} joins", branches.len())));
    branches.iter().for_each(|branch| describe(query, branch, &mut lines));
    lines.join("\n") + "\n"
}

fn describe(query: &Query, branch: &Branch, lines: &mut Vec<String>) {
    let name = |slot: usize| query.slots[slot].name();
    let field = |field: Field| format!("{}.{}", name(field.slot), query.columns[field.column]);
    let (spelling, names) =
        (Spelling { field: &field, variable: Some(&name) }, |slots: Slots| each_slot(slots).map(name).join(", "));
    let scan = |slot: usize| {
        let filters: String = query
            .filters(slot)
            .enumerate()
            .map(|(place, filter)| {
                format!(" {} {}", if place == 0 { "where" } else { "and" }, spelling.condition(filter))
            })
            .collect();
        format!("{} {}{filters}", query.kinds[query.slots[slot].kind].name, name(slot))
    };
    let by_hash =
        |probe: Option<[Field; 2]>| probe.map(|[own, other]| format!("by hash on {} = {}", field(own), field(other)));
    let sharding =
        branch.partition().map_or("its last event".to_owned(), |class| class.iter().copied().map(field).join(" = "));
    lines.push(format!("join within {}, sharded by {sharding}", query.window));
    for last in each_slot(branch.slots).filter(|&slot| branch.later[slot] == 0) {
        lines.push(format!("  for each {}", scan(last)));
        let mut bound = 1 << last;
        for (slot, probe) in branch.join_order(last) {
            let ordered = [("after", branch.earlier[slot] & bound), ("before", branch.later[slot] & bound)];
            let times = ordered
                .into_iter()
                .filter(|(_, slots)| *slots != 0)
                .map(|(word, slots)| format!("{word} {}", names(slots)));
            let is_decided = |(slots, join): &&(Slots, super::expression::Condition)| {
                slots & !bound == 1 << slot
                    && !join
                        .as_equality()
                        .zip(probe)
                        .is_some_and(|(pair, probe)| probe.iter().all(|field| pair.contains(field)))
            };
            let tests =
                branch.joins.iter().filter(is_decided).map(|(_, join)| format!("if {}", spelling.condition(join)));
            lines.push(format!("    interval join {}", scan(slot)));
            lines.extend(by_hash(probe).into_iter().chain(times).chain(tests).map(|detail| format!("      {detail}")));
            for negation in branch.negations.iter().filter(|negation| negation.needs & !bound == 1 << slot) {
                lines.push(format!("    anti-join {}", scan(negation.slot)));
                let gap = format!("after {} and before {}", names(negation.left), names(negation.right));
                let tests = negation.conditions.iter().map(|condition| format!("if {}", spelling.condition(condition)));
                lines.extend(
                    by_hash(negation.key).into_iter().chain([gap]).chain(tests).map(|detail| format!("      {detail}")),
                );
            }
            bound |= 1 << slot;
        }
    }
}
