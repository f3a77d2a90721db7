//! Which configuration to choose: the smallest that is accurate enough.

use indexmap::IndexMap;
use itertools::Itertools;

use super::metrics::EPISODES;
use crate::engine::{Counting, Execution};
use crate::harness::standard::{F1, MEMORY};
use crate::harness::{Measurement, Schema, show_setting};
use crate::support::units::{Size, rounded_size, score};

/// Whether cases may differ in this setting, and still answer the same query on the same stream.
fn is_choice(key: &str) -> bool {
    Schema::of::<Counting>().has(key) || Schema::of::<Execution>().has(key)
}

/// A sentence for each stream and query.
pub fn advise(results: &[Measurement], min_f1: f64) -> Vec<String> {
    let mut groups = IndexMap::<String, Vec<&Measurement>>::new();
    for result in results.iter().filter(|result| result.figure(EPISODES).is_some() && result.figure(MEMORY).is_some()) {
        let query = result.case.params.iter().filter(|(key, _)| !is_choice(key));
        groups.entry(query.map(show_setting).join(" ")).or_default().push(result);
    }
    let sentence = |(query, results): (String, Vec<&Measurement>)| match query.as_str() {
        "" => format!("Advice: {}", choose(&results, min_f1)),
        _ => format!("Advice for {query}: {}", choose(&results, min_f1)),
    };
    groups.into_iter().map(sentence).collect()
}

/// The case's configuration, as it would be typed.
fn flags(result: &Measurement) -> String {
    let case = &result.case;
    let memory = case.budget_bytes.map(|bytes| format!("memory={}", Size(bytes)));
    let others = case.params.iter().filter(|(key, _)| is_choice(key) && *key != "memory").map(show_setting);
    let all = [format!("algo={}", case.algo)].into_iter().chain(memory).chain(others);
    all.map(|setting| format!("--{}", setting.replacen('=', " ", 1).replace('_', "-"))).join(" ")
}

fn choose(results: &[&Measurement], min_f1: f64) -> String {
    let bytes = |result: &Measurement| result.figure(MEMORY).unwrap_or(0.0) as u64;
    let f1 = |result: &Measurement| result.figure(F1).unwrap_or(0.0);
    if results.iter().all(|result| result.figure(EPISODES) == Some(0.0)) {
        return "no word is ever hot, so there is nothing to compare: lower --threshold.".to_owned();
    }
    let describe = |result: &Measurement| {
        let low = result.interval(F1).filter(|_| !result.case.is_exact);
        let low = low.map_or(String::new(), |[low, _]| format!(", and at least {} with 95% confidence", score(low)));
        let accuracy =
            if result.case.is_exact { String::new() } else { format!(", with F1 {}{low}", score(f1(result))) };
        format!("{} takes {}{accuracy}", flags(result), rounded_size(bytes(result)))
    };
    let of_kind = |is_exact| results.iter().copied().filter(move |result| result.case.is_exact == is_exact);
    let exact = of_kind(true).min_by_key(|result| bytes(result));
    // Sketches fill the same budget to within a few bytes, and then the more accurate is the better.
    let good_enough = of_kind(false).filter(|result| f1(result) >= min_f1).sorted_by(|a, b| f1(b).total_cmp(&f1(a)));
    let sketch = good_enough.min_by_key(|result| result.case.budget_bytes.unwrap_or(bytes(result)));
    match (sketch, exact) {
        (Some(sketch), Some(exact)) if bytes(exact) <= bytes(sketch) => {
            format!("exact counting is cheaper here. {}; {}.", describe(exact), describe(sketch))
        }
        (Some(sketch), _) => {
            let exact =
                exact.map_or(String::new(), |exact| format!(" Exact counting takes {}.", rounded_size(bytes(exact))));
            format!(
                "the smallest configuration that reaches F1 {min_f1} is {}.{exact}",
                describe(sketch).replacen(" takes ", ". It takes ", 1)
            )
        }
        (None, _) => {
            let is_cheaper = exact.is_some_and(|exact| of_kind(false).any(|sketch| bytes(exact) <= bytes(sketch)));
            let remedy =
                if is_cheaper { "and exact counting is cheaper here" } else { "so count exactly or try more --memory" };
            let best = of_kind(false).max_by(|a, b| f1(a).total_cmp(&f1(b)));
            let details = exact.into_iter().chain(best).map(describe).join("; the best sketch, ");
            format!("no sketch reaches F1 {min_f1}, {remedy}. {details}.")
        }
    }
}
