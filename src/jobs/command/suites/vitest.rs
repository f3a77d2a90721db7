//! Vitest, for JavaScript and TypeScript. Our reporter, `vitest_reporter.mjs`, selects the benchmarks and reports their times.
//!
//! It gives no CPU time, because Node's compiler and collector work beside a benchmark, in threads of their own.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::benchmark::{Benchmark, Listing};
use super::iteration::Iteration;
use super::plugin::{self, Entry};
use super::site::{Site, variable, words};
use crate::harness::{Finished, Invocation, Length};
use crate::support::error::{Error, Result};

const REPORTER: &str = "vitest_reporter.mjs";

#[derive(Serialize, Deserialize)]
pub struct Task(Entry);

impl Benchmark for Task {
    const IS_SLOW_TO_START: bool = true;

    fn find(site: &Site) -> Result<Listing<Self>> {
        site.write(REPORTER, include_str!("vitest_reporter.mjs"))?;
        site.write("vitest_setup.mjs", include_str!("vitest_setup.mjs"))?;
        plugin::list(site, vitest(site)?, Self)
    }

    fn name(&self) -> String {
        self.0.name.clone()
    }

    fn invocation(site: &Site, chosen: &[&Self]) -> Result<Invocation> {
        let entries = chosen.iter().map(|task| &task.0).collect_vec();
        let mut invocation = vitest(site)?;
        invocation.arguments.extend(entries.iter().map(|entry| entry.file.clone()).unique());
        plugin::request(site, invocation, &entries)
    }

    fn counted_run(&self, site: &Site, length: Length) -> Result<Invocation> {
        Ok(plugin::counted(Self::invocation(site, &[self])?, length))
    }

    fn count(&self, site: &Site, length: Length) -> Result<u64> {
        plugin::count(site, length)
    }

    fn read(site: &Site, chosen: &[&Self], _: &Finished) -> Result<Vec<Option<Iteration>>> {
        plugin::read(site, &chosen.iter().map(|task| &task.0).collect_vec())
    }
}

fn vitest(site: &Site) -> Result<Invocation> {
    let mut arguments = if site.command.is_empty() { usual_command(site)? } else { site.command.clone() };
    arguments.push(format!("--reporter={}", site.path(REPORTER)));
    arguments.extend(words("--run=true --cache=false --passWithNoTests=true"));
    let mut invocation = site.invocation(arguments);
    invocation.environment.push(variable("NO_COLOR", "1"));
    Ok(invocation)
}

/// `npx` is slow to start, and would look in the registry for what it does not find.
fn usual_command(site: &Site) -> Result<Vec<String>> {
    let folders = site.directory.ancestors().take_while(|folder| folder.starts_with(&site.root));
    let program = folders.map(|folder| folder.join("node_modules/.bin/vitest")).find(|program| program.exists());
    let program = program.ok_or_else(|| Error::invalid("vitest is not installed in node_modules"))?;
    Ok(vec![program.display().to_string(), "bench".to_owned()])
}
