//! What a run used of the things that processes share, which tells whether two runs could get in each other's way.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Resource {
    /// A file, a folder, a device or a socket, by its real path.
    File(String),
    /// A file that has several names, by its device and its inode.
    LinkedFile(u64, u64),
    /// At any address, since many addresses lead to one server.
    Port(u16),
    AbstractSocket(String),
    SystemVKey(i32),
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "{path}"),
            Self::LinkedFile(..) => write!(f, "a file that has hard links"),
            Self::Port(port) => write!(f, "port {port}"),
            Self::AbstractSocket(name) => write!(f, "the socket @{name}"),
            Self::SystemVKey(key) => write!(f, "the System V key {key:#x}"),
        }
    }
}

impl Resource {
    /// A number in a file's name may be the time, which is the same for two runs only when they start together.
    fn without_numbers(&self) -> Self {
        let Self::File(path) = self else { return self.clone() };
        let (folder, name) = path.rsplit_once('/').unwrap_or_default();
        let name = name.split(|character: char| character.is_ascii_digit()).filter(|part| !part.is_empty()).join("0");
        Self::File(format!("{folder}/{name}"))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Resources {
    pub read: BTreeSet<Resource>,
    /// What it wrote, made, removed, locked, listened on or connected to, or tried to.
    pub changed: BTreeSet<Resource>,
}

impl Resources {
    pub fn extend(&mut self, other: Self) {
        self.read.extend(other.read);
        self.changed.extend(other.changed);
    }

    /// Something that one of the two changes, and that the other uses too.
    pub fn collision<'a>(&'a self, other: &'a Self) -> Option<&'a Resource> {
        let changed_by_other: HashSet<_> = other.changed.iter().map(Resource::without_numbers).collect();
        let by_both = self.changed.iter().find(|resource| changed_by_other.contains(&resource.without_numbers()));
        by_both.or(self.changed.intersection(&other.read).next()).or(other.changed.intersection(&self.read).next())
    }
}

#[test]
fn runs_collide_on_what_one_changes_and_the_other_uses() {
    let files = |paths: &str| paths.split_whitespace().map(|path| Resource::File(path.to_owned())).collect();
    let collision = |runs: [(&str, &str); 2]| {
        let [one, other] = runs.map(|(read, changed)| Resources { read: files(read), changed: files(changed) });
        assert_eq!(one.collision(&other).is_some(), other.collision(&one).is_some());
        one.collision(&other).map(Resource::to_string)
    };
    assert_eq!(collision([("/in", "/1/out /t/xKq"), ("/in", "/2/out /t/Zab")]), None);
    assert_eq!(collision([("", "/out"), ("", "/out")]).unwrap(), "/out");
    assert_eq!(collision([("/db", ""), ("", "/db")]).unwrap(), "/db");
    assert_eq!(collision([("", "/t/run-99.log"), ("", "/t/run-100.log")]).unwrap(), "/t/run-99.log");
}
