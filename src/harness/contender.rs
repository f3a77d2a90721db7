//! What the harness measures, and how several contenders share one run.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;

use super::{Failure, Load, Member, TimedProcess, Trial};

/// An implementation of a job, with the settings of one case.
pub trait Contender {
    /// Runs once from a fresh state, and checks the answer outside the timing.
    fn trial(&self) -> Result<Trial, Failure> {
        Err(Failure::Skipped("it needs a --load".to_owned()))
    }

    /// Does the same, but takes its input from a [`Pacer`](super::Pacer).
    fn paced(&self, _load: &Load) -> Result<Trial, Failure> {
        Err(Failure::Skipped("it reads a file at its own pace, so it cannot be given a --load".to_owned()))
    }

    /// A side of a gate may lack a benchmark that the other has.
    fn exists(&self) -> bool {
        true
    }

    /// The process that it is measured by, if a trial is no more than one run of that.
    fn member(&self) -> Option<Member> {
        None
    }
}

impl dyn Contender + '_ {
    /// A paced trial if there is a load.
    pub fn run(&self, load: Option<&Load>) -> Result<Trial, Failure> {
        load.map_or_else(|| self.trial(), |load| self.paced(load))
    }
}

impl Contender for Member {
    fn trial(&self) -> Result<Trial, Failure> {
        Ok(self.process.run(&[self.place])?.remove(0))
    }

    fn member(&self) -> Option<Member> {
        Some(self.clone())
    }
}

/// The process that all these contenders are members of, with their places.
pub fn process_of(contenders: &[&dyn Contender]) -> Option<(Rc<dyn TimedProcess>, Vec<usize>)> {
    let members: Vec<_> = contenders.iter().map(|contender| contender.member()).collect::<Option<_>>()?;
    let process = members.first()?.process.clone();
    let is_shared = members.iter().all(|member| Rc::ptr_eq(&member.process, &process));
    is_shared.then(|| (process, members.iter().map(|member| member.place).collect()))
}

/// Sorts `items` into groups whose contenders one process measures. The groups are in the order of their first items.
pub fn by_process<'a, T>(
    items: impl IntoIterator<Item = T>,
    contender_of: impl Fn(&T) -> &'a dyn Contender,
) -> Vec<Vec<T>> {
    let mut groups = Vec::<Vec<T>>::new();
    for item in items {
        let runs_with = |group: &&mut Vec<T>| process_of(&[contender_of(&group[0]), contender_of(&item)]).is_some();
        match groups.iter_mut().find(runs_with) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// An ordinary trial of each contender. Those that one process measures come from a single run.
pub fn run_together(contenders: &[&dyn Contender], load: Option<&Load>) -> Vec<Result<Trial, Failure>> {
    let mut outcomes = BTreeMap::new();
    for group in by_process(0..contenders.len(), |&place| contenders[place]) {
        let members = group.iter().map(|&place| contenders[place]).collect_vec();
        outcomes.extend(group.into_iter().zip(run_group(&members, load)));
    }
    outcomes.into_values().collect()
}

fn run_group(contenders: &[&dyn Contender], load: Option<&Load>) -> Vec<Result<Trial, Failure>> {
    let Some((process, places)) = process_of(contenders).filter(|_| contenders.len() > 1) else {
        return contenders.iter().map(|contender| contender.run(load)).collect();
    };
    match process.run(&places) {
        Ok(trials) => trials.into_iter().map(Ok).collect(),
        Err(failure) => vec![Err(failure); contenders.len()],
    }
}
