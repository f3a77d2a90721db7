//! Runs two sides once before any timing, and makes sure that each runs its own code.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use itertools::Itertools;

use super::outcome::crash;
use crate::harness::side::audit::{self, Audit, Footprint, Namesake};
use crate::harness::side::observer::{Observation, Observer};
use crate::harness::side::search_paths::{self, SearchPath, Unused};
use crate::harness::side::stale;
use crate::harness::{Comparison, Contender, Failure, Load, Member, Recipe, SIDES, Session, Side, Trial};
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::notice::Notify;

/// Makes the cases from the sides as they are placed at that moment.
type Compare<'a> = &'a dyn Fn([&Side; 2]) -> Result<Vec<Comparison>>;

/// Gives the comparisons of two sides that are set up, and that each run their own code. Else it is [`Error::Invalid`].
pub fn rehearse(
    sides: [&mut Side; 2],
    names: [&str; 2],
    recipe: &Recipe,
    compare: Compare<'_>,
    notify: &Notify,
) -> Result<Vec<Comparison>> {
    let changes = sides[0].tree.changes(&sides[1].tree);
    let mut rehearsal = Rehearsal { sides, names, recipe, compare, changes, namesakes: Default::default() };
    // A side may have been compared with another before.
    rehearsal.search_in(&[])?;
    if rehearsal.changes.is_empty() {
        notify("the two sides have the same files".to_owned());
    } else {
        rehearsal.check(notify)?;
    }
    for side in 0..2 {
        rehearsal.set_up(side)?;
    }
    rehearsal.check_servers_apart()?;
    let sides = rehearsal.sides();
    let guard =
        |[base, head]: [Box<dyn Contender>; 2]| [Guarded::boxed(base, sides[0]), Guarded::boxed(head, sides[1])];
    let guarded = |Comparison { case, repeatable, timed }| Comparison {
        case,
        repeatable: guard(repeatable),
        timed: guard(timed),
    };
    Ok(compare(sides)?.into_iter().map(guarded).collect())
}

struct Rehearsal<'a> {
    sides: [&'a mut Side; 2],
    names: [&'a str; 2],
    recipe: &'a Recipe,
    compare: Compare<'a>,
    changes: BTreeSet<PathBuf>,
    namesakes: [Vec<Namesake>; 2],
}

/// One watched run of both sides.
#[derive(Default)]
struct Attempt {
    footprints: [Footprint; 2],
    /// Why a side could not be set up, or crashed.
    failure: Option<String>,
    /// A side has no case to run. The gate will say why.
    is_incomplete: bool,
}

impl Rehearsal<'_> {
    fn sides(&self) -> [&Side; 2] {
        self.sides.each_ref().map(|side| &**side)
    }

    fn refusal(&self, side: usize, fault: &str) -> Error {
        Error::invalid(format!("the {} ({}) {fault}", SIDES[side], self.names[side]))
    }

    fn audit<'a>(&'a self, side: usize, attempt: &'a Attempt) -> Audit<'a> {
        let tree = &self.sides[side].tree;
        let other = &self.sides[1 - side].tree;
        Audit { tree, other, changes: &self.changes, footprint: &attempt.footprints[side] }
    }

    fn check(&mut self, notify: &Notify) -> Result<()> {
        let first = self.attempt()?;
        let mut attempt = self.try_search_paths(first, notify)?;
        if attempt.failure.is_none() && self.check_foreign_files(&attempt).is_err() {
            // An editor or an indexer may have read the checkout just then. It will not read the same file again.
            self.sides.iter_mut().try_for_each(|side| side.stop_servers())?;
            let again = self.attempt()?;
            for (footprint, again) in attempt.footprints.iter_mut().zip(&again.footprints) {
                footprint.foreign.retain(|file| again.foreign.contains(file));
            }
            attempt.failure = again.failure;
        }
        if let Some(failure) = attempt.failure {
            return Err(Error::invalid(failure));
        }
        self.check_foreign_files(&attempt)?;
        if attempt.is_incomplete {
            return Ok(());
        }
        audit::check_any_use(&attempt.footprints).map_err(Error::invalid)?;
        for side in 0..2 {
            let audit = self.audit(side, &attempt);
            audit.check_modules().map_err(|fault| self.refusal(side, &fault))?;
            if !self.recipe.shares_program {
                let has_build = self.recipe.build.is_some();
                let refuse = |fault: String| self.refusal(side, &fault);
                audit.check_own_code(has_build).map_err(refuse)?;
                stale::check_output(&audit, has_build).map_err(refuse)?;
                stale::check_packages(&audit, &self.sides[side].prepared_from).map_err(refuse)?;
            }
        }
        Ok(())
    }

    fn clashes(&self) -> Vec<PathBuf> {
        self.sides[0].written_outside.clashes(&self.sides[1].written_outside)
    }

    fn check_foreign_files(&self, attempt: &Attempt) -> Result<()> {
        if let Some(file) = self.clashes().iter().find(|file| attempt.footprints[0].foreign.contains(*file)) {
            let fault = format!("reads {}, which the other side writes too: use a relative path", file.display());
            return Err(self.refusal(0, &fault));
        }
        for side in 0..2 {
            let namesakes: &[_] = if self.recipe.shares_program { &[] } else { &self.namesakes[side] };
            self.audit(side, attempt).check_foreign_files(namesakes).map_err(|fault| self.refusal(side, &fault))?;
        }
        Ok(())
    }

    /// If a side has passed over a package or a library of its tree, tries again with that in its search path.
    fn try_search_paths(&mut self, first: Attempt, notify: &Notify) -> Result<Attempt> {
        let unused_by = |side| search_paths::unused(&self.audit(side, &first), first.failure.is_some());
        let mut unused = [unused_by(0), unused_by(1)];
        if unused.iter().all(BTreeSet::is_empty) {
            return Ok(first);
        }
        let tried = folders(&unused);
        self.search_in(&tried)?;
        let second = self.attempt()?;
        for (unused, footprint) in unused.iter_mut().zip(&second.footprints) {
            unused.retain(|unused| unused.is_among(&footprint.own));
        }
        let kept = folders(&unused);
        self.search_in(&kept)?;
        for SearchPath { variable, folder } in &kept {
            notify(format!("each side has its own ./{} first in {variable}", folder.display()));
        }
        match kept.len() {
            0 => Ok(first),
            count if count == tried.len() => Ok(second),
            _ => self.attempt(),
        }
    }

    fn search_in(&mut self, search_paths: &[SearchPath]) -> Result<()> {
        self.sides.iter_mut().try_for_each(|side| side.search_in(search_paths))
    }

    fn set_up(&mut self, side: usize) -> Result<()> {
        self.sides[side].set_up(self.recipe).map_err(|error| match error {
            Error::Invalid(why) => self.refusal(side, &format!("cannot be set up: {}", self.sides[side].explain(why))),
            other => other,
        })
    }

    fn check_servers_apart(&self) -> Result<()> {
        self.sides[0].session.check_apart(&self.sides[1].session)
    }

    fn observer(&mut self) -> Result<Observer> {
        let [base, head] = self.sides().map(|side| &side.tree);
        let namesakes = [audit::namesakes(base, head), audit::namesakes(head, base)];
        let installed = namesakes.iter().flatten().map(|namesake| namesake.installed.clone());
        let outside = installed.chain(self.clashes()).collect_vec();
        let observer = Observer::start(&[base, head], &outside, &self.recipe.inputs);
        self.namesakes = namesakes;
        observer
    }

    fn attempt(&mut self) -> Result<Attempt> {
        let mut attempt = Attempt::default();
        match self.run_both(&mut attempt) {
            Err(Error::Invalid(failure)) => attempt.failure = Some(failure),
            other => other?,
        }
        Ok(attempt)
    }

    fn run_both(&mut self, attempt: &mut Attempt) -> Result<()> {
        let mut observer = self.observer()?;
        for side in 0..2 {
            let outcome = self.set_up(side);
            let seen = observer.take()?;
            self.sides[side].prepared_from.extend(seen.opened[side].iter().cloned());
            // A set-up that leaves no server is part of the build: what it opens is not what is timed.
            if outcome.is_err() || self.sides[side].session.has_servers() {
                self.record(side, seen, attempt);
            }
            outcome?;
        }
        self.check_servers_apart()?;
        let comparisons = (self.compare)(self.sides())?;
        if !self.sides.iter().any(|side| side.session.has_servers()) {
            // The set-up and the job may have made folders.
            drop(observer);
            observer = self.observer()?;
        }
        for side in 0..2 {
            let has_run = self.run_first_case(side, &comparisons);
            self.record(side, observer.take()?, attempt);
            if !has_run? {
                attempt.is_incomplete = true;
            }
        }
        Ok(())
    }

    /// Tells whether the side has any case. Its answer is left for the gate to judge.
    fn run_first_case(&self, side: usize, comparisons: &[Comparison]) -> Result<bool> {
        for Comparison { case, timed, .. } in comparisons {
            let outcome = timed[side].run(case.load.as_ref());
            interrupt::check()?;
            match outcome {
                Err(Failure::Skipped(_)) => {}
                Err(Failure::Crashed(reason)) => {
                    let reason = self.sides[side].explain(reason);
                    return Err(crash(side, self.names[side], &case.label(), "its first run", &reason));
                }
                Ok(_) | Err(Failure::Wrong(_)) => return Ok(true),
            }
        }
        Ok(false)
    }

    /// Adds what was seen while `side` ran.
    fn record(&self, side: usize, mut seen: Observation, attempt: &mut Attempt) {
        let other = &self.sides[1 - side];
        let in_other = std::mem::take(&mut seen.opened[1 - side]);
        if other.session.has_servers() {
            attempt.footprints[1 - side].own.extend(in_other);
        } else {
            attempt.footprints[side].foreign.extend(in_other.iter().map(|path| other.tree.root.join(path)));
        }
        attempt.footprints[side].own.append(&mut seen.opened[side]);
        attempt.footprints[side].foreign.append(&mut seen.foreign);
    }
}

/// Both sides get the same, so that they start alike.
fn folders(unused: &[BTreeSet<Unused>; 2]) -> Vec<SearchPath> {
    unused.iter().flatten().map(|unused| unused.search_path.clone()).sorted().dedup().collect()
}

/// A contender whose trials count only while the servers of its side's set-up live.
struct Guarded {
    contender: Box<dyn Contender>,
    session: Rc<Session>,
}

impl Guarded {
    fn boxed(contender: Box<dyn Contender>, side: &Side) -> Box<dyn Contender> {
        Box::new(Self { contender, session: side.session.clone() })
    }
}

impl Contender for Guarded {
    fn trial(&self) -> Result<Trial, Failure> {
        let outcome = self.contender.trial();
        self.session.check_servers().and(outcome)
    }

    fn paced(&self, load: &Load) -> Result<Trial, Failure> {
        let outcome = self.contender.paced(load);
        self.session.check_servers().and(outcome)
    }

    fn exists(&self) -> bool {
        self.contender.exists()
    }

    fn member(&self) -> Option<Member> {
        self.contender.member()
    }
}
