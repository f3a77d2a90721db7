//! What `--explain` found, as it is stored.

use serde::{Deserialize, Serialize};

/// Where one contender's change in one metric comes from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    pub contender: String,
    /// The name of the check.
    pub metric: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<ProfileSummary>,
    /// The largest difference comes first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<FunctionChange>,
    /// Why no function is listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CostUnit {
    Instructions,
    Seconds,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProfileSummary {
    pub profiler: String,
    pub unit: CostUnit,
    /// Costs are those of one iteration of a benchmark, and not of a whole run.
    pub is_per_iteration: bool,
    pub pairs: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionChange {
    pub name: String,
    /// A path in the tree, or the name of a library. It is empty for a builtin.
    pub file: String,
    /// Its own cost, without that of its callees.
    pub base: f64,
    pub head: f64,
    /// Its part of the whole change. That of a function that got cheaper is negative.
    pub share: f64,
    /// How often the base and the head call it, if the profiler counts calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<[f64; 2]>,
    /// The nearest of the project's functions under which most of the difference arises.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
}
