//! pytest-benchmark, for Python. Our plugin, `wordstorm_pytest.py`, selects the tests and reports their times.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::benchmark::{Benchmark, Listing};
use super::iteration::Iteration;
use super::plugin::{self, Entry};
use super::site::{Site, variable, words};
use crate::harness::{Finished, Invocation, Length};
use crate::support::error::Result;

const NO_TESTS_COLLECTED: i32 = 5;

#[derive(Serialize, Deserialize)]
pub struct Test(Entry);

impl Benchmark for Test {
    const IS_SLOW_TO_START: bool = true;

    fn find(site: &Site) -> Result<Listing<Self>> {
        site.write("wordstorm_pytest.py", include_str!("wordstorm_pytest.py"))?;
        plugin::list(site, pytest(site), Self)
    }

    fn name(&self) -> String {
        self.0.name.clone()
    }

    fn invocation(site: &Site, chosen: &[&Self]) -> Result<Invocation> {
        plugin::request(site, pytest(site), &chosen.iter().map(|test| &test.0).collect_vec())
    }

    fn counted_run(&self, site: &Site, length: Length) -> Result<Invocation> {
        Ok(plugin::counted(Self::invocation(site, &[self])?, length))
    }

    fn count(&self, site: &Site, length: Length) -> Result<u64> {
        plugin::count(site, length)
    }

    fn read(site: &Site, chosen: &[&Self], _: &Finished) -> Result<Vec<Option<Iteration>>> {
        plugin::read(site, &chosen.iter().map(|test| &test.0).collect_vec())
    }
}

fn pytest(site: &Site) -> Invocation {
    let mut arguments = site.command_or("python3 -m pytest");
    arguments.extend(words("-p wordstorm_pytest -o"));
    arguments.push(format!("cache_dir={}", site.path("cache")));
    let mut invocation = site.invocation(arguments);
    let inherited = site.variable("PYTHONPATH").filter(|folders| !folders.is_empty());
    let folders = inherited.into_iter().chain([site.folder.display().to_string()]).join(":");
    invocation.environment.push(variable("PYTHONPATH", folders));
    // Bytecode would otherwise be written to the user's checkout, or be compiled again in every run.
    invocation.environment.push(variable("PYTHONPYCACHEPREFIX", site.path("bytecode")));
    invocation.environment.push(("PYTHONDONTWRITEBYTECODE".to_owned(), None));
    invocation.accepted_statuses.push(NO_TESTS_COLLECTED);
    invocation
}
