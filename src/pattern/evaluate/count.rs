//! `count`: whether n qualifying events exist. For each key it keeps one event from each of the last n times.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;

use super::store::ByValue;
use super::{Arrival, Evaluator};
use crate::error::{Error, Result};
use crate::pattern::event::{Event, Match};
use crate::pattern::expression::{Comparison, Condition, Field, Term};
use crate::pattern::plan::Branch;
use crate::pattern::{Query, Value};
use crate::time::Time;

pub struct Count {
    branch: Arc<Branch>,
    latest: ByValue<VecDeque<Arc<Event>>>,
    next_sweep: Time,
}

impl Count {
    pub fn new(query: &Query, branch: Arc<Branch>) -> Result<Self> {
        let as_if_first = |slot| {
            let mut filters: Vec<_> = query.filters(slot).cloned().collect();
            filters.iter_mut().for_each(|filter| filter.each_field(&mut |field| field.slot = 0));
            // `v[i].id = v[1].id` says this of the first event, and a missing key is passed over anyway.
            let own_key = branch.partition_column(slot).map(|column| Term::Field(Field { slot: 0, column }));
            filters.retain(|filter| {
                own_key.clone().is_none_or(|key| *filter != Condition::Compare(Comparison::Equal, [key.clone(), key]))
            });
            (query.slots[slot].kind, filters, branch.partition_column(slot))
        };
        let is_in_key = |fields: [_; 2]| {
            branch.partition().is_some_and(|class| class.len() == branch.width() && class.contains(&fields[0]))
        };
        let is_one_sequence =
            (0..branch.width()).all(|slot| branch.slots >> slot & 1 == 1 && branch.earlier[slot] == (1 << slot) - 1);
        if !is_one_sequence
            || !(0..branch.width()).map(as_if_first).all_equal()
            || !branch.joins.iter().all(|(_, join)| join.as_equality().is_some_and(is_in_key))
        {
            return Err(Error::invalid(
                "count takes only one iteration, such as V v[3], with the same filter on each event and at most one key that they share",
            ));
        }
        Ok(Self { branch, latest: ByValue::default(), next_sweep: 0 })
    }
}

impl Evaluator for Count {
    fn take(&mut self, Arrival { event, is_mine, .. }: Arrival<'_>, found: &mut Vec<Match>) -> Result<()> {
        let (key, needed) = (self.branch.partition_column(0).map(|column| &event.values[column]), self.branch.width());
        if key == Some(&Value::Missing) {
            return Ok(());
        }
        let latest = self.latest.entry(key.cloned().unwrap_or_default()).or_default();
        latest.pop_back_if(|last| last.time == event.time);
        latest.push_back(event.clone());
        if latest.len() > needed {
            latest.pop_front();
        }
        if is_mine && latest.len() == needed && event.time - latest[0].time < self.branch.window {
            found.push(Match::new(&latest.iter().map(Some).collect::<Vec<_>>()));
        }
        Ok(())
    }

    fn advance(&mut self, time: Time, _: &mut Vec<Match>) -> Result<Time> {
        if time >= self.next_sweep {
            self.latest.retain(|_, latest| latest.back().is_some_and(|last| time - last.time < self.branch.window));
            self.next_sweep = time + self.branch.window;
        }
        Ok(time)
    }

    fn held(&self) -> usize {
        self.latest.values().map(VecDeque::len).sum()
    }
}
