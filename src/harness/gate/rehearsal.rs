//! Runs each command and suite of two sides once before any timing, and makes sure that each runs its side's own code.
//!
//! Each process is audited by itself, so that one that runs the right code excuses no other. Only the question whether
//! the change is measured at all is asked of them together.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use itertools::Itertools;

use super::outcome::crash;
use crate::harness::contender::{by_process, run_together};
use crate::harness::side::audit::{self, Audit, Footprint, IF_SHARED, Namesake};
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

/// What one process of a side has used, together with the side's servers.
struct Run {
    /// The label of its first case. Without one, no case has run, and this is the footprint of the set-up.
    label: Option<String>,
    shares_program: bool,
    footprint: Footprint,
}

/// One watched run of all that the two sides measure.
#[derive(Default)]
struct Attempt {
    runs: [Vec<Run>; 2],
    /// What each side's servers have used, on which any of its runs may rely.
    of_servers: [Footprint; 2],
    /// Why a side could not be set up, or crashed.
    failure: Option<String>,
    /// The side lacks a case, which may be the one that runs the changed code.
    is_incomplete: [bool; 2],
}

impl Attempt {
    /// All that a side has used.
    fn footprint(&self, side: usize) -> Footprint {
        let mut all = Footprint::default();
        self.runs[side].iter().for_each(|run| all.add(&run.footprint));
        all
    }

    /// The footprint in this attempt of a run from another.
    fn footprint_of(&self, side: usize, run: &Run) -> Footprint {
        let same = self.runs[side].iter().find(|own| own.label == run.label);
        same.map_or_else(|| self.footprint(side), |same| same.footprint.clone())
    }

    fn count_runs(&self) -> usize {
        self.runs.iter().flatten().filter(|run| run.label.is_some()).count()
    }

    fn has_run(&self, side: usize) -> bool {
        self.runs[side].iter().any(|run| run.label.is_some())
    }
}

impl Rehearsal<'_> {
    fn sides(&self) -> [&Side; 2] {
        self.sides.each_ref().map(|side| &**side)
    }

    fn refusal(&self, side: usize, fault: &str) -> Error {
        Error::invalid(format!("the {} ({}) {fault}", SIDES[side], self.names[side]))
    }

    /// It names the run's case if the side has several.
    fn refusal_of(&self, side: usize, run: &Run, attempt: &Attempt, fault: &str) -> Error {
        let Some(label) = run.label.as_ref().filter(|_| attempt.runs[side].len() > 1) else {
            return self.refusal(side, fault);
        };
        let for_one = if fault.ends_with(IF_SHARED) { ", or give that one command shared_program = true" } else { "" };
        self.refusal(side, &format!("in {label} {fault}{for_one}"))
    }

    fn audit<'a>(&'a self, side: usize, footprint: &'a Footprint) -> Audit<'a> {
        let tree = &self.sides[side].tree;
        let other = &self.sides[1 - side].tree;
        Audit { tree, other, changes: &self.changes, footprint }
    }

    fn shares_program(&self, run: &Run) -> bool {
        self.recipe.shares_program || run.shares_program
    }

    fn check(&mut self, notify: &Notify) -> Result<()> {
        let first = self.attempt()?;
        let mut attempt = self.try_search_paths(first, &[], notify)?;
        if attempt.failure.is_none() && self.check_foreign_files(&attempt).is_err() {
            // An editor or an indexer may have read the checkout just then. It will not read the same file again.
            self.sides.iter_mut().try_for_each(|side| side.stop_servers())?;
            let again = self.attempt()?;
            for (side, runs) in attempt.runs.iter_mut().enumerate() {
                for run in runs {
                    let repeated = again.footprint_of(side, run).foreign;
                    run.footprint.foreign.retain(|file| repeated.contains(file));
                }
            }
            attempt.failure = again.failure;
        }
        if let Some(failure) = attempt.failure {
            return Err(Error::invalid(failure));
        }
        self.check_foreign_files(&attempt)?;
        // The gate will say why a side has no case to run.
        if !attempt.has_run(0) || !attempt.has_run(1) {
            return Ok(());
        }
        let footprints = [attempt.footprint(0), attempt.footprint(1)];
        audit::check_any_use(&footprints).map_err(Error::invalid)?;
        for (side, footprint) in footprints.iter().enumerate() {
            self.check_own_code(side, footprint, &attempt)?;
        }
        Ok(())
    }

    /// `footprint` is that of all the side's runs.
    fn check_own_code(&self, side: usize, footprint: &Footprint, attempt: &Attempt) -> Result<()> {
        let has_build = self.recipe.build.is_some();
        let together = self.audit(side, footprint);
        together.check_modules().map_err(|fault| self.refusal(side, &fault))?;
        let own_runs = attempt.runs[side].iter().filter(|run| !self.shares_program(run)).collect_vec();
        let check_each = |check: &dyn Fn(&Audit<'_>) -> Result<(), String>| {
            own_runs.iter().try_for_each(|run| {
                check(&self.audit(side, &run.footprint)).map_err(|fault| self.refusal_of(side, run, attempt, &fault))
            })
        };
        check_each(&|audit| audit.check_any_own_code())?;
        let runs_all_cases = !self.recipe.is_partial && !attempt.is_incomplete[side];
        if runs_all_cases && !own_runs.is_empty() {
            together.check_changed_code(has_build).map_err(|fault| self.refusal(side, &fault))?;
        }
        check_each(&|audit| stale::check_output(audit, has_build))?;
        check_each(&|audit| stale::check_packages(audit, &self.sides[side].prepared_from))
    }

    fn clashes(&self) -> Vec<PathBuf> {
        self.sides[0].written_outside.clashes(&self.sides[1].written_outside)
    }

    fn check_foreign_files(&self, attempt: &Attempt) -> Result<()> {
        let read_by_base = attempt.footprint(0).foreign;
        if let Some(file) = self.clashes().iter().find(|file| read_by_base.contains(*file)) {
            let fault = format!("reads {}, which the other side writes too: use a relative path", file.display());
            return Err(self.refusal(0, &fault));
        }
        for side in 0..2 {
            for run in &attempt.runs[side] {
                let namesakes: &[_] = if self.shares_program(run) { &[] } else { &self.namesakes[side] };
                let checked = self.audit(side, &run.footprint).check_foreign_files(namesakes);
                checked.map_err(|fault| self.refusal_of(side, run, attempt, &fault))?;
            }
        }
        Ok(())
    }

    /// If a side has passed over a package or a library of its tree, tries again with that in its search path.
    /// The `known` paths were there in the first attempt already.
    fn try_search_paths(&mut self, first: Attempt, known: &[SearchPath], notify: &Notify) -> Result<Attempt> {
        let mut suspicions = Vec::new();
        for side in 0..2 {
            for run in &first.runs[side] {
                let unused = search_paths::unused(&self.audit(side, &run.footprint), first.failure.is_some());
                suspicions.push((side, run, unused));
            }
        }
        let tried = folders(known, suspicions.iter().flat_map(|(_, _, unused)| unused));
        if tried == known {
            return Ok(first);
        }
        self.search_in(&tried)?;
        let second = self.attempt()?;
        for (side, run, unused) in &mut suspicions {
            let opened = second.footprint_of(*side, run).own;
            unused.retain(|unused| unused.is_among(&opened));
        }
        let kept = folders(known, suspicions.iter().flat_map(|(_, _, unused)| unused));
        self.search_in(&kept)?;
        for SearchPath { variable, folder } in kept.iter().filter(|path| !known.contains(path)) {
            notify(format!("each side has its own ./{} first in {variable}", folder.display()));
        }
        if kept == known {
            return Ok(first);
        }
        let attempt = if kept == tried { second } else { self.attempt()? };
        // A failure ended the first attempt early, so the runs after it have yet to show what they pass over.
        let has_got_further = first.failure.is_some() && attempt.count_runs() > first.count_runs();
        if has_got_further { self.try_search_paths(attempt, &kept, notify) } else { Ok(attempt) }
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
        for (runs, of_servers) in attempt.runs.iter_mut().zip(&attempt.of_servers) {
            if runs.is_empty() {
                runs.push(Run { label: None, shares_program: false, footprint: Footprint::default() });
            }
            runs.iter_mut().for_each(|run| run.footprint.add(of_servers));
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
                let footprint = self.footprint_in(side, seen, attempt);
                attempt.of_servers[side].add(&footprint);
            }
            outcome?;
        }
        self.check_servers_apart()?;
        let comparisons = (self.compare)(self.sides())?;
        // A server may still be loading its code, and a new observer would miss some of that.
        let mut running = self.sides.iter().any(|side| side.session.has_servers()).then_some(observer);
        for side in 0..2 {
            let is_only_of_other =
                |Comparison { timed, .. }: &Comparison| timed[1 - side].exists() && !timed[side].exists();
            attempt.is_incomplete[side] = comparisons.iter().any(is_only_of_other);
            for group in by_process(&comparisons, |comparison| &*comparison.timed[side]) {
                // What ran before may have made folders, such as Python's for bytecode, that an old one does not watch.
                let mut observer = running.take().map_or_else(|| self.observer(), Ok)?;
                let has_run = self.run_process(side, &group);
                let footprint = self.footprint_in(side, observer.take()?, attempt);
                let case = &group[0].case;
                if !matches!(has_run, Ok(false)) {
                    let label = Some(case.label());
                    attempt.runs[side].push(Run { label, shares_program: case.shares_program, footprint });
                }
                // Under a load, all cases have one command, and each takes long.
                if has_run? && case.load.is_some() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Runs the cases of one process, and tells whether the side has them. Their answers are left for the gate to judge.
    fn run_process(&self, side: usize, group: &[&Comparison]) -> Result<bool> {
        let case = &group[0].case;
        let contenders = group.iter().map(|comparison| &*comparison.timed[side]).collect_vec();
        let outcome = run_together(&contenders, case.load.as_ref()).swap_remove(0);
        interrupt::check()?;
        match outcome {
            Err(Failure::Skipped(_)) => Ok(false),
            Err(Failure::Crashed(reason)) => {
                let reason = self.sides[side].explain(reason);
                Err(crash(side, self.names[side], &case.label(), "its first run", &reason))
            }
            Ok(_) | Err(Failure::Wrong(_)) => Ok(true),
        }
    }

    /// The side's share of what was seen while it ran. What the other side's servers opened is added to theirs.
    fn footprint_in(&self, side: usize, mut seen: Observation, attempt: &mut Attempt) -> Footprint {
        let other = &self.sides[1 - side];
        let in_other = std::mem::take(&mut seen.opened[1 - side]);
        let mut footprint = Footprint { own: std::mem::take(&mut seen.opened[side]), foreign: seen.foreign };
        if other.session.has_servers() {
            attempt.of_servers[1 - side].own.extend(in_other);
        } else {
            footprint.foreign.extend(in_other.iter().map(|path| other.tree.root.join(path)));
        }
        footprint
    }
}

/// Both sides get the same, so that they start alike.
fn folders<'a>(known: &'a [SearchPath], unused: impl Iterator<Item = &'a Unused>) -> Vec<SearchPath> {
    known.iter().chain(unused.map(|unused| &unused.search_path)).cloned().sorted().dedup().collect()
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
