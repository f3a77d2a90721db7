//! What is measured of the hot-word job, beside the standard metrics.

use super::cases::choices;
use crate::harness::TableKind::{Costs, Errors, Overview, Phases};
use crate::harness::{Aggregate, Better, Metric, Metrics, Unit, Wording, standard};
use crate::settings::{Keys, show_value};

/// In a sample, how many words the tweets held.
pub const WORDS: &str = "words";
/// Of a run over processes: the bytes that they sent for each tweet, and the most that any one host used.
pub const SENT: &str = "sent_bytes_per_tweet";
pub const HOST_CPU: &str = "host_cpu_seconds";
pub const HOST_RESIDENT: &str = "host_resident_bytes";
/// With the words given one by one, how many the counters took in a second of their own time.
pub const ITEMS: &str = "items_per_second";
pub const EPISODES: &str = "episodes";

/// How the advice starts when it is bad news, by which a report knows to lead with it.
pub const NONE_REACHES: &str = "no sketch reaches";

const WORDING: Wording = Wording {
    title: Some("Hot words"),
    algo: Some("algo"),
    settings: &[
        ("zipf", "Zipf exponent"),
        ("fresh", "share of new words"),
        ("sample", "sampled share"),
        ("isa", "instruction set"),
        ("memory", "memory budget"),
    ],
    subject,
    facts: &[" hot (tick, word) pairs", " is accurate enough in ", " is not accurate enough even in "],
    shortfalls: &[NONE_REACHES],
    ..Wording::PLAIN
};

fn subject(workload: &Keys) -> Vec<String> {
    let setting = |key: &str| workload.get(key).filter(|value| !value.is_array()).map(show_value);
    let top = setting("top").map(|count| format!("The {count} most frequent words"));
    let over_threshold = setting("threshold").map(|count| format!("The words whose count reaches {count}"));
    let span = match (setting("window_records"), setting("window")) {
        (Some(records), _) => format!(" in the last {records} records"),
        (None, Some(window)) if window == "all" => " in the whole input".to_owned(),
        (None, Some(window)) => format!(" in a window of {window}"),
        (None, None) => String::new(),
    };
    Vec::from_iter(top.or(over_threshold).map(|words| format!("{words}{span}.")))
}

pub fn metrics() -> Metrics {
    let words = Metric::new("words_per_second", "words/s", Unit::Count).aggregate(Aggregate::PerSecond(WORDS.into()));
    let items = Metric::new(ITEMS, "items/s", Unit::Count).better(Better::Higher);
    let quality = [standard::scores(), errors(), counters(), standard::of_faults()].concat();
    let mut metrics = standard::metrics("tweet", vec![words.top_level(), items], quality);
    // Without a load, a chunk's latency ends before its words are counted, so it says nothing of the algorithm.
    for latency in metrics.declared.iter_mut().filter(|metric| matches!(metric.aggregate, Aggregate::Latency(_))) {
        latency.heading.insert_str(0, "tokenise ");
    }
    let sizes = ["memory", "epsilon", "width"].map(str::to_owned).into();
    Metrics { choices: choices(), sizes, wording: WORDING, ..metrics }
}

/// These are the fields of [`Accuracy`](super::score::Accuracy).
fn errors() -> Vec<Metric> {
    let error =
        |key, heading, unit| Metric::new(key, heading, unit).aggregate(Aggregate::Mean).tables(&[Errors]).top_level();
    let caption =
        "The mean relative error of truly hot words' counts, in which a miss is 100%. Down and to the left is better.";
    let relative = error("relative_error", "count error", Unit::Percent).chart("Error against memory", caption);
    vec![
        error(EPISODES, "episodes", Unit::Count),
        error("missed_episodes", "missed", Unit::Count),
        error("false_episodes", "false", Unit::Count),
        relative.tables(&[Overview, Errors]),
        error("absolute_error", "absolute", Unit::Count),
        error("bound_breaches", "breaches", Unit::Count),
        error("burst_delay_seconds", "burst delay s", Unit::Seconds),
        error("missed_bursts", "bursts missed", Unit::Count),
    ]
}

/// These are what our own engine says of itself.
fn counters() -> Vec<Metric> {
    let whole = |key| Metric::detail(key, Unit::Whole);
    let sampled = "{detected_hot_keys} hot keys detected, with estimates from {estimated_counts_min} to \
                   {estimated_counts_max} and a mean of {estimated_counts_mean}";
    let trees = "at the peak, {words_with_trees} of {words_held} words held trees";
    vec![
        standard::claimed_memory(),
        whole("rows"),
        whole("detected_hot_keys"),
        Metric::detail("sample", Unit::Percent).note(sampled),
        Metric::new("engine_bytes", "engine buffers", Unit::Bytes).tables(&[Costs]),
        Metric::new(SENT, "bytes sent a tweet", Unit::Count).tables(&[Costs]),
        Metric::new(HOST_CPU, "busiest host's CPU s", Unit::Seconds).tables(&[Costs]),
        Metric::new(HOST_RESIDENT, "fullest host", Unit::Bytes).tables(&[Costs]),
        Metric::detail("words_held", Unit::Count),
        Metric { unpaced_only: true, ..Metric::detail("words_with_trees", Unit::Count).note(trees) },
        whole("candidate_overflows"),
        whole("error_bound"),
        Metric::new("serial_share", "serial", Unit::Percent).tables(&[Phases]),
        Metric::new("shard_imbalance", "imbalance", Unit::Ratio).tables(&[Phases]),
        whole("estimated_counts_min"),
        whole("estimated_counts_mean"),
        whole("estimated_counts_max"),
        whole("threshold"),
    ]
}
