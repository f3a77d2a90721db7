//! Runs two rivals at once on one core. The scheduler swaps them every few milliseconds, so whatever slows the machine
//! slows both alike, and the ratio of their CPU times is far steadier than that of two runs in turn.
//!
//! Two programs may also get in each other's way. So each is first traced, alone, and they run together only if neither
//! changes a file or uses an address that the other has any use for.

use std::cell::OnceCell;
use std::rc::Rc;

use indexmap::IndexMap;
use tempfile::TempDir;

use super::os::{Resources, launch};
use super::{Contender, Failure, Finished, Invocation, Launcher, TimedProcess, Trial, process_of};
use crate::support::error::Result;
use crate::support::files;
use crate::support::time::Micros;

/// A run on a shared core, or a traced one, may take this many times its usual timeout.
const SLOWDOWN: i64 = 3;

/// The reason for a refusal that the figures of ordinary pairs give.
pub const PARALLEL: &str = "the work uses several cores";

/// Whether some contenders may run on one core with their rivals.
#[derive(Clone, Default, PartialEq)]
pub enum Sharing {
    #[default]
    Untried,
    Safe,
    /// Why not. Any pairs that have run on one core must be forgotten.
    Refused(String),
}

impl Sharing {
    pub fn is_refused(&self) -> bool {
        matches!(self, Self::Refused(_))
    }
}

/// One sentence for each reason, given the label of each case that could not share a core, and why.
pub fn refusal_notices<'a>(refusals: impl Iterator<Item = (String, &'a str)>) -> Vec<String> {
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    for (label, reason) in refusals {
        by_reason.entry(reason).or_default().push(label);
    }
    let notice = |(reason, labels): (&str, Vec<String>)| {
        let others = if labels.len() > 1 { format!(" and {} more", labels.len() - 1) } else { String::new() };
        format!("{}{others}: judged only in turn, which is less precise than on a shared core: {reason}", labels[0])
    };
    by_reason.into_iter().map(notice).collect()
}

/// One side's process, and the members that are to be measured.
struct Rival {
    process: Rc<dyn TimedProcess>,
    places: Vec<usize>,
}

/// A launcher runs one command at a time, and the commands of `bench` all have the same one.
struct Lane {
    launcher: Launcher,
    folder: TempDir,
}

#[derive(Default)]
pub struct SharedCore {
    lanes: OnceCell<[Lane; 2]>,
}

impl Lane {
    fn new() -> Result<Self> {
        Ok(Self { launcher: Launcher::start()?, folder: files::temporary_folder()? })
    }
}

fn patient(invocation: Invocation) -> Invocation {
    Invocation { timeout: Micros(invocation.timeout.0.saturating_mul(SLOWDOWN)), skips_samples: true, ..invocation }
}

impl Rival {
    fn pair(contenders: [&[&dyn Contender]; 2]) -> Result<[Self; 2], String> {
        let rival = |side| process_of(side).map(|(process, places)| Self { process, places });
        let both = rival(contenders[0]).zip(rival(contenders[1]));
        both.map(Into::into).ok_or_else(|| "they are not single processes".to_owned())
    }

    /// What its preparation and its run use.
    fn trace(&self) -> Result<Resources, String> {
        let invocation = self.process.invocation(&self.places).map_err(|failure| failure.to_string())?;
        let session = self.process.session();
        let mut used = Resources::default();
        for (name, invocation) in
            self.process.preparation().into_iter().chain([(self.process.name(&self.places), invocation)])
        {
            let mut invocation = Invocation { is_traced: true, ..patient(invocation) };
            // Node then uses its files through system calls.
            invocation.environment.push(("UV_USE_IO_URING".to_owned(), Some("0".to_owned())));
            let finished =
                session.run(&name, &invocation).map_err(|failure| format!("when it was traced, {failure}"))?;
            let traced = finished.usage.resources.expect("it was traced");
            used.extend(traced.map_err(|why| format!("what {name} uses cannot be traced: {why}"))?);
        }
        Ok(used)
    }
}

/// Runs each of the rivals once, alone, to learn whether they can run together.
pub fn find_sharing(contenders: [&[&dyn Contender]; 2]) -> Sharing {
    Rival::pair(contenders).and_then(|rivals| check_apart(&rivals)).map_or_else(Sharing::Refused, |()| Sharing::Safe)
}

fn check_apart(rivals: &[Rival; 2]) -> Result<(), String> {
    if rivals.iter().any(|rival| rival.process.session().has_servers()) {
        return Err("a server does some of the work".to_owned());
    }
    match rivals[0].trace()?.collision(&rivals[1].trace()?) {
        Some(resource) => Err(format!("both use {resource}")),
        None => Ok(()),
    }
}

impl SharedCore {
    /// The trials of both sides, from their pair with this number. An error is the reason to share a core no more. It
    /// is no fault of either side, because they may have collided in a way that no trace shows.
    pub fn run(&self, contenders: [&[&dyn Contender]; 2], pair: usize) -> Result<[Vec<Trial>; 2], String> {
        let rivals = Rival::pair(contenders)?;
        self.run_rivals(&rivals, pair).map_err(|failure| format!("when they ran together, {failure}"))
    }

    fn lanes(&self) -> Result<&[Lane; 2]> {
        if let Some(lanes) = self.lanes.get() {
            return Ok(lanes);
        }
        let lanes = [Lane::new()?, Lane::new()?];
        Ok(self.lanes.get_or_init(|| lanes))
    }

    fn run_rivals(&self, rivals: &[Rival; 2], pair: usize) -> Result<[Vec<Trial>; 2], Failure> {
        let lanes = self.lanes()?;
        // The sides take turns to start first, and each core gets both orders.
        let order = [pair % 2, 1 - pair % 2];
        let core = launch::nth_core(pair / 2);
        // One seed for the pair removes half of Python's noise. A single seed for all pairs could favour a side.
        let seed = rand::random();
        let invocation_of = |side: usize| -> Result<Invocation, Failure> {
            let Rival { process, places } = &rivals[side];
            process.prepare()?;
            let folder = lanes[side].folder.path().to_owned();
            let invocation = Invocation { core, folder, ..patient(process.invocation(places)?) };
            Ok(invocation.with_fixed_seeds(seed))
        };
        let invocations = [invocation_of(0)?, invocation_of(1)?];
        for side in order {
            lanes[side].launcher.begin(&invocations[side])?;
        }
        // Both must have ended before a failure of either is acted on.
        let [base, head] = [0, 1].map(|side| lanes[side].launcher.finish(&invocations[side]));
        let trials_of = |Rival { process, places }: &Rival, finished: Finished| {
            process.trials(places, &finished.succeeded(&process.name(places))?)
        };
        Ok([trials_of(&rivals[0], base?)?, trials_of(&rivals[1], head?)?])
    }
}
