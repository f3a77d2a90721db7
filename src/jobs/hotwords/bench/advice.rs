//! Which configuration to choose: the smallest that is accurate enough.

use indexmap::IndexMap;
use itertools::Itertools;

use super::cases::is_choice;
use super::metrics::{EPISODES, NONE_REACHES};
use crate::harness::standard::{CLAIMED_MEMORY, F1, MEMORY, RESIDENT};
use crate::harness::{Case, Measurement};
use crate::settings::{flag_of, show_setting, show_value};
use crate::support::units::{Size, rounded_size, score};

/// A sketch saves nothing if its process takes more than this share of what exact counting's does.
const WORTHWHILE: f64 = 0.9;

/// Measures the most memory that a case takes as a process of its own, if that can be done.
pub type Weigh<'a> = &'a dyn Fn(&Case) -> Option<f64>;

/// A sentence for each stream and query.
pub fn advise(results: &[Measurement], min_f1: f64, weigh: Weigh<'_>) -> Vec<String> {
    let mut groups = IndexMap::<String, Vec<&Measurement>>::new();
    for result in results.iter().filter(|result| result.figure(EPISODES).is_some() && result.memory().is_some()) {
        let query = result.case.params.iter().filter(|(key, _)| !is_choice(key));
        groups.entry(query.map(show_setting).join(" ")).or_default().push(result);
    }
    let sentence = |(query, results): (String, Vec<&Measurement>)| match query.as_str() {
        "" => format!("Advice: {}", explain(&results, min_f1, weigh)),
        _ => format!("Advice for {query}: {}", explain(&results, min_f1, weigh)),
    };
    groups.into_iter().map(sentence).collect()
}

/// The case's configuration, as it would be typed.
fn flags(case: &Case) -> String {
    let name = if case.is_command() { format!("the command {:?}", case.algo) } else { format!("--algo {}", case.algo) };
    let mut flags = vec![name];
    flags.extend(case.budget_bytes.map(|bytes| format!("--memory {}", Size(bytes))));
    for (key, value) in case.params.iter().filter(|(key, _)| is_choice(key) && *key != "memory") {
        flags.push(format!("{} {}", flag_of(key), show_value(value)));
    }
    flags.join(" ")
}

fn bytes(result: &Measurement) -> u64 {
    result.memory().unwrap_or(0.0) as u64
}

fn f1(result: &Measurement) -> f64 {
    result.figure(F1).unwrap_or(0.0)
}

/// The mean of several scores of 0.99 may be rounded to just below that.
pub fn reaches(f1: f64, min_f1: f64) -> bool {
    f1 >= min_f1 - 1e-9
}

/// The low end of its interval, if it has one.
fn least_f1(result: &Measurement) -> f64 {
    result.interval(F1).map_or(f1(result), |[low, _]| low)
}

/// What it takes, where that figure is from, and how accurate it is.
fn cost(result: &Measurement) -> String {
    let source = match (result.figure(CLAIMED_MEMORY), result.figure(MEMORY)) {
        (Some(_), _) => " by its own claim",
        (None, None) => " of resident memory",
        (None, Some(_)) => "",
    };
    let low = result.interval(F1).map(|[low, _]| format!(", and at least {} with 95% confidence", score(low)));
    let accuracy = if result.case.is_exact {
        String::new()
    } else {
        format!(", with F1 {}{}", score(f1(result)), low.unwrap_or_default())
    };
    format!("{}{source}{accuracy}", rounded_size(bytes(result)))
}

fn of_kind<'a>(results: &[&'a Measurement], is_exact: bool) -> impl Iterator<Item = &'a Measurement> {
    results.iter().copied().filter(move |result| result.case.is_exact == is_exact && result.memory().is_some())
}

fn smallest_exact<'a>(results: &[&'a Measurement]) -> Option<&'a Measurement> {
    of_kind(results, true).min_by_key(|result| bytes(result))
}

fn smallest_sketch<'a>(results: &[&'a Measurement], min_f1: f64) -> Option<&'a Measurement> {
    // Our sketches fill the same budget to within a few bytes, and then the more accurate is the better.
    let good_enough = of_kind(results, false).filter(|result| reaches(least_f1(result), min_f1));
    good_enough
        .sorted_by(|a, b| f1(b).total_cmp(&f1(a)))
        .min_by_key(|result| bytes(result).max(result.case.budget_bytes.unwrap_or(0)))
}

/// The smallest of the results for one stream and query that is exact, or accurate enough.
pub fn choose<'a>(results: &[&'a Measurement], min_f1: f64) -> Option<&'a Measurement> {
    smallest_exact(results).into_iter().chain(smallest_sketch(results, min_f1)).min_by_key(|result| bytes(result))
}

/// The counters may be a small part of the process that holds them.
fn whole_processes(sketch: &Measurement, exact: Option<&Measurement>, weigh: Weigh<'_>) -> Option<String> {
    let resident = |result: &Measurement| result.figure(RESIDENT).or_else(|| weigh(&result.case));
    let own = resident(sketch)?;
    let of_exact = exact.and_then(resident).map(|exact| {
        let verdict = if own > WORTHWHILE * exact {
            ", so the sketch saves next to nothing here, and you may as well count exactly"
        } else {
            ""
        };
        format!(", and exact counting {}{verdict}", rounded_size(exact as u64))
    });
    Some(format!(" As a whole process, the sketch takes {}{}.", rounded_size(own as u64), of_exact.unwrap_or_default()))
}

fn explain(results: &[&Measurement], min_f1: f64, weigh: Weigh<'_>) -> String {
    if results.iter().all(|result| result.figure(EPISODES) == Some(0.0)) {
        return "no word is ever hot, so there is nothing to compare: lower --threshold.".to_owned();
    }
    let describe = |result: &Measurement| format!("{} takes {}", flags(&result.case), cost(result));
    let exact = smallest_exact(results);
    match (smallest_sketch(results, min_f1), exact) {
        (Some(sketch), Some(exact)) if bytes(exact) <= bytes(sketch) => {
            format!("exact counting is cheaper here. {}; {}.", describe(exact), describe(sketch))
        }
        (Some(sketch), _) => {
            let whole = whole_processes(sketch, exact, weigh).unwrap_or_default();
            let exact = exact.map_or(String::new(), |exact| format!(" Exact counting takes {}.", cost(exact)));
            let flags = flags(&sketch.case);
            let cost = cost(sketch);
            format!("the smallest configuration that reaches F1 {min_f1} is {flags}. It takes {cost}.{exact}{whole}")
        }
        (None, _) if of_kind(results, false).next().is_none() => {
            format!("no sketch has run, so count exactly. {}.", exact.map(describe).unwrap_or_default())
        }
        (None, _) => {
            let is_cheaper =
                exact.is_some_and(|exact| of_kind(results, false).any(|sketch| bytes(exact) <= bytes(sketch)));
            let remedy =
                if is_cheaper { "and exact counting is cheaper here" } else { "so count exactly or try more --memory" };
            let best = of_kind(results, false).max_by(|a, b| f1(a).total_cmp(&f1(b)));
            let details = exact.into_iter().chain(best).map(describe).join("; the best sketch, ");
            let surely = if best.is_some_and(|best| f1(best) >= min_f1) { " with 95% confidence" } else { "" };
            format!("{NONE_REACHES} F1 {min_f1}{surely}, {remedy}. {details}.")
        }
    }
}

#[test]
fn a_value_keeps_its_underscores_in_the_advised_flags() {
    let mut case = Case { algo: "cms".to_owned(), ..Case::default() };
    case.params.insert("hosts".to_owned(), "my_hosts".into());
    case.params.insert("process_threads".to_owned(), 2.into());
    assert_eq!(flags(&case), "--algo cms --hosts my_hosts --process-threads 2");
}
