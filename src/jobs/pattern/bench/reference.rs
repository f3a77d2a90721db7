//! The reference matcher: nested loops over the pattern as it is written. It uses no plan and no evaluator.

use std::sync::Arc;

use crate::jobs::pattern::block::Block;
use crate::jobs::pattern::event::{Binding, Event, Match, read};
use crate::jobs::pattern::expression::each_slot;
use crate::jobs::pattern::query::{Query, Shape};
use crate::support::error::{Error, Result};
use crate::support::time::Time;

const MAX_PARTIAL: usize = 20_000_000;

#[derive(Clone)]
struct Partial<'a> {
    binding: Vec<Option<&'a Arc<Event>>>,
    first: Time,
    last: Time,
    /// A negated slot, and the open interval that it covers.
    gaps: Vec<(usize, Time, Time)>,
}

struct Search<'a> {
    query: &'a Query,
    /// For each slot, the events that pass its filters, in time order.
    fitting: Vec<Vec<&'a Arc<Event>>>,
}

pub fn matches(query: &Query, block: &Block) -> Result<Vec<Match>> {
    let width = query.columns.len();
    let event = |place: usize| {
        let values = &block.values[place * width..][..width];
        let fits = |&slot: &usize| {
            query.slots[slot].kind == usize::from(block.kinds[place])
                && query.filters(slot).all(|filter| filter.holds(&|field| &values[field.column]))
        };
        let slots = (0..query.slots.len()).filter(fits).map(|slot| 1 << slot).sum();
        (slots != 0)
            .then(|| Arc::new(Event { time: block.times[place], id: place as u64, slots, values: values.into() }))
    };
    let mut events: Vec<_> = (0..block.times.len()).filter_map(event).collect();
    events.sort_by_key(|event| event.time);
    let fitting = (0..query.slots.len())
        .map(|slot| events.iter().filter(|event| event.slots >> slot & 1 == 1).collect())
        .collect();
    let search = Search { query, fitting };
    let mut candidates = search.partials(&query.shape)?;
    candidates.retain(|whole| !search.is_forbidden(whole));
    let mut found: Vec<_> = candidates.iter().map(|whole| Match::new(&whole.binding)).collect();
    found.sort_by(Match::order);
    Ok(found)
}

impl<'a> Search<'a> {
    /// Whether each conjunct whose variables are all bound is true.
    fn holds(&self, binding: &Binding<'_>) -> bool {
        self.query.conjuncts.iter().all(|conjunct| {
            let is_bound = each_slot(conjunct.slots).all(|slot| binding[slot].is_some());
            !is_bound || conjunct.condition.holds(&|field| read(binding, field))
        })
    }

    fn is_forbidden(&self, whole: &Partial<'a>) -> bool {
        whole.gaps.iter().any(|&(slot, after, before)| {
            let (mut binding, events) = (whole.binding.clone(), &self.fitting[slot]);
            let later = &events[events.partition_point(|event| event.time <= after)..];
            later.iter().take_while(|event| event.time < before).any(|event| {
                binding[slot] = Some(event);
                self.holds(&binding)
            })
        })
    }

    fn partials(&self, shape: &Shape) -> Result<Vec<Partial<'a>>> {
        let alone = |slot: usize, event: &'a Arc<Event>| {
            let binding = (0..self.fitting.len()).map(|other| (other == slot).then_some(event)).collect();
            Partial { binding, first: event.time, last: event.time, gaps: Vec::new() }
        };
        match shape {
            Shape::Event(slot) | Shape::Not(slot) => {
                Ok(self.fitting[*slot].iter().map(|event| alone(*slot, event)).collect())
            }
            Shape::Or(parts) => Ok(parts.iter().map(|part| self.partials(part)).collect::<Result<Vec<_>>>()?.concat()),
            Shape::Seq(parts) | Shape::And(parts) => {
                let (mut so_far, mut negated) = (self.partials(&parts[0])?, Vec::new());
                for part in &parts[1..] {
                    if let Shape::Not(slot) = part {
                        negated.push(*slot);
                    } else {
                        so_far = self.pairs(&so_far, self.partials(part)?, matches!(shape, Shape::Seq(_)), &negated)?;
                        negated.clear();
                    }
                }
                Ok(so_far)
            }
        }
    }

    fn pairs(
        &self,
        lefts: &[Partial<'a>],
        mut rights: Vec<Partial<'a>>,
        in_sequence: bool,
        negated: &[usize],
    ) -> Result<Vec<Partial<'a>>> {
        let (window, mut pairs, mut binding) = (self.query.window.0, Vec::new(), Vec::new());
        rights.sort_by_key(|right| right.first);
        for left in lefts {
            crate::support::interrupt::check()?;
            let after = if in_sequence { left.last } else { left.last - window };
            let later = &rights[rights.partition_point(|right| right.first <= after)..];
            for right in later.iter().take_while(|right| right.first - left.first < window) {
                binding.clear();
                binding.extend(left.binding.iter().zip(&right.binding).map(|(a, b)| a.or(*b)));
                let (first, last) = (left.first.min(right.first), left.last.max(right.last));
                let shares_an_event =
                    || left.binding.iter().flatten().any(|a| right.binding.iter().flatten().any(|b| a.id == b.id));
                if last - first < window && self.holds(&binding) && !shares_an_event() {
                    let new_gaps = negated.iter().map(|&slot| (slot, left.last, right.first));
                    let gaps = left.gaps.iter().chain(&right.gaps).copied().chain(new_gaps).collect();
                    pairs.push(Partial { binding: binding.clone(), first, last, gaps });
                }
            }
            if pairs.len() > MAX_PARTIAL {
                return Err(Error::invalid(format!(
                    "the pattern has over {MAX_PARTIAL} partial matches, too many to check: lower --selectivity"
                )));
            }
        }
        Ok(pairs)
    }
}
