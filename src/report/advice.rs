//! Which configuration to choose: the smallest that is accurate enough.

use indexmap::IndexMap;
use itertools::Itertools;

use super::table::score;
use crate::harness::{Measurement, show_setting};
use crate::units::{Size, rounded_size};

/// Settings in which contenders may differ and still answer the same question about the same stream.
const CHOICES: [&str; 7] = ["memory", "epsilon", "confidence", "sample", "shards", "isa", "read_size"];

/// A sentence for each stream and question.
pub fn advise(results: &[Measurement], min_f1: f64) -> Vec<String> {
    let mut groups = IndexMap::<String, Vec<&Measurement>>::new();
    for result in results.iter().filter(|result| result.f1.is_some() && result.memory_bytes.is_some()) {
        let question = result.entrant.params.iter().filter(|(key, _)| !CHOICES.contains(&key.as_str()));
        groups.entry(question.map(show_setting).join(" ")).or_default().push(result);
    }
    let sentence = |(question, results): (String, Vec<&Measurement>)| match question.as_str() {
        "" => format!("Advice: {}", choose(&results, min_f1)),
        _ => format!("Advice for {question}: {}", choose(&results, min_f1)),
    };
    groups.into_iter().map(sentence).collect()
}

/// As it would be typed.
fn flags(result: &Measurement) -> String {
    let entrant = &result.entrant;
    let memory = entrant.budget_bytes.map(|bytes| format!("memory={}", Size(bytes)));
    let others = entrant.params.iter().filter(|(key, _)| CHOICES[1..].contains(&key.as_str())).map(show_setting);
    let all = [format!("algo={}", entrant.algo)].into_iter().chain(memory).chain(others);
    all.map(|setting| format!("--{}", setting.replacen('=', " ", 1).replace('_', "-"))).join(" ")
}

fn choose(results: &[&Measurement], min_f1: f64) -> String {
    let (bytes, f1) =
        (|result: &Measurement| result.memory_bytes.unwrap_or(0), |result: &Measurement| result.f1.unwrap_or(0.0));
    if results.iter().all(|result| result.episodes == Some(0.0)) {
        return "no word is ever hot, so there is nothing to compare: lower --threshold.".to_owned();
    }
    let describe = |result: &Measurement| {
        let low = result.intervals.get("f1").filter(|_| !result.entrant.is_exact);
        let low = low.map_or(String::new(), |[low, _]| format!(", and at least {} with 95% confidence", score(*low)));
        let accuracy =
            if result.entrant.is_exact { String::new() } else { format!(", with F1 {}{low}", score(f1(result))) };
        format!("{} takes {}{accuracy}", flags(result), rounded_size(bytes(result)))
    };
    let of_kind = |is_exact| results.iter().copied().filter(move |result| result.entrant.is_exact == is_exact);
    let exact = of_kind(true).min_by_key(|result| bytes(result));
    // Sketches fill the same budget to within a few bytes, and then the more accurate is the better.
    let good_enough = of_kind(false).filter(|result| f1(result) >= min_f1).sorted_by(|a, b| f1(b).total_cmp(&f1(a)));
    let sketch = good_enough.min_by_key(|result| result.entrant.budget_bytes.unwrap_or(bytes(result)));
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
