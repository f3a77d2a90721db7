//! Reads callgrind's dumps, as `valgrind::profile` has them written: with no compression of names or positions.
//!
//! The format is at <https://valgrind.org/docs/manual/cl-format.html>.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::profile::{Function, Profile, add};
use super::project::Project;

const UNKNOWN: &str = "???";
/// Callgrind does not see the kernel's work. A system call takes about as long as this many instructions, or longer.
const SYSTEM_CALL: f64 = 1000.0;
/// Only under valgrind does it take a system call to read the clock.
const CLOCK_READING: f64 = 100.0;
const CLOCKS: [&str; 4] = ["clock_gettime", "gettimeofday", "runtime.nanotime", "time.now"];

/// What differs between two builds of one function.
static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        // Rust's hashes, in the legacy mangling and in v0.
        r"::h[0-9a-f]{16}\b",
        r"\[[0-9a-f]{8,16}\]",
        // The copies and parts that GCC and LLVM make.
        r" \[clone [^\]]*\]",
        r"(\.(llvm|isra|constprop|part|cold|lto_priv)(\.\d+)*)+$",
        r"(\.cold)?\.\d+$",
        // A symbol's version, and callgrind's depth of recursion.
        r"@.*$",
        r"'\d+$",
    ];
    Regex::new(&parts.join("|")).expect("the pattern is valid")
});

/// The standard libraries of Rust, C++ and Go, which are linked into the project's executable. A C++ template's name
/// may come after the type that it returns.
static RUNTIME: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"<?&?(core|alloc|std|hashbrown|criterion|__rustc)::",
        r"<&?(mut )?([iuf]\d+|[iu]size|str|char|bool|[A-Z]|\[\w+\])(>| as (core|alloc|std)::)",
        r"([\w:*& ]+ )?(std|__gnu_cxx)::",
        r"(bufio|bytes|compress|crypto|encoding|fmt|hash|internal|io|maps|math|net|os|reflect|regexp|runtime)[./]",
        r"(slices|sort|strconv|strings|sync|syscall|testing|time|unicode)[./]",
        r"__|_start$|\(below main\)",
    ];
    Regex::new(&format!("^({})", parts.join("|"))).expect("the pattern is valid")
});

/// Cargo ends the name of a benchmark's executable so.
static FILE_HASH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"-[0-9a-f]{16}\b").expect("the pattern is valid"));

/// A function as a dump names it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Symbol<'a> {
    object: &'a str,
    name: &'a str,
}

/// What a dump says, before its functions are identified.
#[derive(Default)]
struct Dump<'a> {
    sources: HashMap<Symbol<'a>, Vec<&'a str>>,
    costs: HashMap<Symbol<'a>, f64>,
    calls: HashMap<Symbol<'a>, f64>,
    edges: HashMap<[Symbol<'a>; 2], f64>,
    weighs_system_calls: bool,
}

impl<'a> Dump<'a> {
    fn read(&mut self, text: &'a str) {
        let mut current = Symbol::default();
        let mut source = UNKNOWN;
        let mut callee_object = None;
        let mut callee = Symbol::default();
        let mut is_call = false;
        for line in text.lines() {
            if line.starts_with(|first: char| first.is_ascii_digit()) {
                // The line's number comes first. Counts of 0 at the end are left out.
                let mut counts = line.split(' ').skip(1).map(|count| count.parse().unwrap_or(0.0));
                let instructions = counts.next().unwrap_or(0.0);
                let system_calls = counts.next().unwrap_or(0.0);
                if std::mem::take(&mut is_call) {
                    let cost = instructions + self.weight(callee, system_calls);
                    *self.edges.entry([current, callee]).or_default() += cost;
                } else {
                    let cost = instructions + self.weight(current, system_calls);
                    *self.costs.entry(current).or_default() += cost;
                }
                continue;
            }
            match line.split_once('=') {
                Some(("ob", object)) => current.object = object,
                Some(("fl", file)) => source = file,
                Some(("fn", name)) => {
                    current.name = name;
                    self.sources.entry(current).or_default().push(source);
                }
                Some(("cob", object)) => callee_object = Some(object),
                Some(("cfn", name)) => callee = Symbol { object: callee_object.take().unwrap_or(current.object), name },
                Some(("calls", call)) => {
                    let count = call.split(' ').next().and_then(|count| count.parse().ok());
                    *self.calls.entry(callee).or_default() += count.unwrap_or(0.0);
                    is_call = true;
                }
                _ => {}
            }
        }
    }

    /// What a function's system calls count as, in instructions.
    fn weight(&self, symbol: Symbol<'a>, system_calls: f64) -> f64 {
        if !self.weighs_system_calls || system_calls == 0.0 {
            return 0.0;
        }
        let is_clock = CLOCKS.iter().any(|clock| symbol.name.contains(clock));
        system_calls * if is_clock { CLOCK_READING } else { SYSTEM_CALL }
    }

    fn function(&self, symbol: Symbol<'a>, project: &Project) -> Function {
        let is_unnamed = symbol.name.starts_with("0x") || symbol.name == UNKNOWN;
        let name = if is_unnamed { Function::UNNAMED.into() } else { DECORATION.replace_all(symbol.name, "") };
        let name = name.into_owned();
        let sources = self.sources.get(&symbol).map_or(&[][..], Vec::as_slice);
        if let Some(file) = sources.iter().filter_map(|source| project.own_path(source)).min() {
            return Function { is_own: !RUNTIME.is_match(&name), name, file };
        }
        let is_from_elsewhere = sources.iter().any(|source| source.starts_with('/'));
        let is_own = project.has_built(symbol.object) && !is_from_elsewhere && !RUNTIME.is_match(&name);
        let object = symbol.object.rsplit('/').next().unwrap_or_default();
        Function { name, file: FILE_HASH.replace(object, "").into_owned(), is_own }
    }
}

/// The instructions in all the dumps together.
pub fn read(dumps: &[String], project: &Project, weighs_system_calls: bool) -> Profile {
    let mut dump = Dump { weighs_system_calls, ..Dump::default() };
    dumps.iter().for_each(|text| dump.read(text));
    let symbols = dump.costs.keys().chain(dump.edges.keys().flatten());
    let mut functions = HashMap::new();
    for &symbol in symbols {
        functions.entry(symbol).or_insert_with(|| dump.function(symbol, project));
    }

    let mut profile = Profile::default();
    for (symbol, function) in &functions {
        add(&mut profile.costs, function.clone(), dump.costs.get(symbol).copied().unwrap_or(0.0));
        add(&mut profile.calls, function.clone(), dump.calls.get(symbol).copied().unwrap_or(0.0));
    }
    for (ends, cost) in &dump.edges {
        add(&mut profile.edges, ends.map(|symbol| functions[&symbol].clone()), *cost);
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile_of(dump: &str) -> Profile {
        read(&[dump.to_owned()], &Project { root: "/side/tree".into(), scratch: "/side".into() }, true)
    }

    #[test]
    fn the_cost_of_a_call_is_not_the_caller_s_own_and_system_calls_count() {
        let profile = profile_of(
            "events: Ir sysCount\nsummary: 57 2\nob=/side/tree/a\nfl=/side/tree/src/a.c\nfn=copy\n3 5\n\
             cob=/lib/libc.so.6\ncfi=m.S\ncfn=write\ncalls=4 9\n3 50 2\n4 2\n\nob=/lib/libc.so.6\nfl=m.S\nfn=write\n9 50 2\n",
        );
        let copy = Function { name: "copy".into(), file: "src/a.c".into(), is_own: true };
        let write = Function { name: "write".into(), file: "libc.so.6".into(), is_own: false };
        assert_eq!([profile.costs[&copy], profile.costs[&write], profile.calls[&write]], [7.0, 2050.0, 4.0]);
        assert_eq!(profile.edges[&[copy, write]], 2050.0);
    }

    #[test]
    fn what_differs_between_builds_is_no_part_of_a_name() {
        for (symbol, name, is_own) in [
            ("app::parse::h0123456789abcdef.llvm.42", "app::parse", true),
            ("app[9f3c01d2e4b5a678]::parse", "app::parse", true),
            ("parse.isra.0.cold", "parse", true),
            ("Parser::next(int) [clone .part.0]", "Parser::next(int)", true),
            ("parse'2", "parse", true),
            ("0x0000000000001139", Function::UNNAMED, true),
            (
                "<alloc::vec::Vec<T> as core::clone::Clone>::clone",
                "<alloc::vec::Vec<T> as core::clone::Clone>::clone",
                false,
            ),
            ("void std::sort<int*>(int*, int*)", "void std::sort<int*>(int*, int*)", false),
            ("<u64 as core::fmt::Display>::fmt", "<u64 as core::fmt::Display>::fmt", false),
            ("<u64 as app::Parse>::parse", "<u64 as app::Parse>::parse", true),
            ("runtime.mallocgc", "runtime.mallocgc", false),
        ] {
            let profile = profile_of(&format!("ob=/side/tree/app-0123456789abcdef\nfl=???\nfn={symbol}\n0 1\n"));
            let expected = Function { name: name.into(), file: "app".into(), is_own };
            assert_eq!(Vec::from_iter(profile.costs.keys()), [&expected]);
        }
    }
}
