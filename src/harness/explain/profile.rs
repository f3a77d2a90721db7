//! The cost of each function in one run, in a form that is the same for every profiler and every tree.

use std::collections::BTreeMap;

/// It has no line, address or path of a tree, so it is the same on both sides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    pub name: String,
    pub file: String,
    /// It is the project's, and not a library's or the runtime's.
    pub is_own: bool,
}

impl Function {
    /// The name of all the code in one file that has no symbols.
    pub const UNNAMED: &str = "(no symbol)";

    pub fn is_stripped(&self) -> bool {
        self.is_own && self.name == Self::UNNAMED
    }
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// Each function's cost without that of its callees.
    pub costs: BTreeMap<Function, f64>,
    pub calls: BTreeMap<Function, f64>,
    /// The whole cost of a callee under one caller. The caller comes first.
    pub edges: BTreeMap<[Function; 2], f64>,
}

pub fn add<K: Ord>(sums: &mut BTreeMap<K, f64>, key: K, amount: f64) {
    *sums.entry(key).or_default() += amount;
}

impl Profile {
    pub fn total(&self) -> f64 {
        self.costs.values().sum()
    }

    /// Adds `weight` times another profile, with each of its functions taken for the one that `identify` gives.
    pub fn add_as(&mut self, other: &Self, weight: f64, identify: impl Fn(&Function) -> Function) {
        for (function, cost) in &other.costs {
            add(&mut self.costs, identify(function), weight * cost);
        }
        for (function, calls) in &other.calls {
            add(&mut self.calls, identify(function), weight * calls);
        }
        for (ends, cost) in &other.edges {
            add(&mut self.edges, ends.each_ref().map(&identify), weight * cost);
        }
    }

    pub fn add(&mut self, other: &Self, weight: f64) {
        self.add_as(other, weight, Function::clone);
    }
}
