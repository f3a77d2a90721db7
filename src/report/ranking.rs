//! Which contender to choose, among those that ran at full speed on the same input.

use itertools::Itertools;

use super::names::{brief, listed};
use super::part::Part;
use crate::harness::Measurement;
use crate::harness::standard::{F1, MEMORY, PRECISION, RECALL, THROUGHPUT};
use crate::support::units::{rounded_size, score};

/// A difference in F1 that is not worth any speed.
const SAME_F1: f64 = 0.005;
/// More inputs than these are summed up, and not told one by one.
const MAX_INPUTS: usize = 4;

pub fn in_memory(result: &Measurement) -> String {
    let kind = if result.figure(MEMORY).is_some() { "state" } else { "resident" };
    result.memory().map_or(String::new(), |bytes| format!(" in {} of {kind} memory", rounded_size(bytes as u64)))
}

/// A result that can be ranked, with its rate.
type Ranked<'a> = (&'a Measurement, f64);

/// What was found on one input.
struct Choice {
    sentence: String,
    /// The contender, if the figures single one out.
    contender: Option<String>,
}

struct SameInput<'a> {
    part: &'a Part<'a>,
    /// The highest rate comes first.
    ranked: Vec<Ranked<'a>>,
}

impl SameInput<'_> {
    fn label(&self, result: &Measurement) -> String {
        let swept = self.part.sweep.settings.iter().map(|setting| setting.key.as_str());
        brief(&result.case.label_without(&swept.filter(|key| self.part.is_input(key)).collect_vec()))
    }

    fn cost(&self, (result, rate): Ranked<'_>) -> String {
        self.part.rate(rate) + &in_memory(result)
    }

    fn exact(&self) -> Option<Choice> {
        let exact = self.ranked.iter().filter(|(result, _)| result.case.is_exact).collect_vec();
        let (&&first, others) = exact.split_first()?;
        let label = self.label(first.0);
        let cost = self.cost(first);
        if let Some(question) = (self.part.metrics.wording.other_question)(&first.0.case.engine) {
            let sentence =
                format!("{label} answers another question, and is not ranked: it gives {question}, at {cost}.");
            return Some(Choice { sentence, contender: None });
        }
        let intervals: Option<Vec<_>> = exact.iter().map(|(result, _)| result.interval(THROUGHPUT)).collect();
        let (sentence, is_clear) = match intervals {
            _ if others.is_empty() => (format!("{label} gives the exact answer at {cost}."), false),
            None => (format!("{label} gives the exact answer at {cost}. There are too few trials to rank it."), false),
            Some(intervals) => {
                let overlapping = others.iter().zip(&intervals[1..]).filter(|(_, [_, high])| *high >= intervals[0][0]);
                match listed(overlapping.map(|((result, _), _)| self.label(result)), 3) {
                    none if none.is_empty() => (format!("The fastest exact answer is from {label}: {cost}."), true),
                    tied => (
                        format!("{label} gives the exact answer at {cost}. Its lead over {tied} is within the noise."),
                        false,
                    ),
                }
            }
        };
        Some(Choice { sentence, contender: is_clear.then(|| self.part.sweep.name(&first.0.case)) })
    }

    fn approximate(&self) -> Option<Choice> {
        let approximate = self.ranked.iter().filter(|(result, _)| !result.case.is_exact);
        let scored = approximate.filter_map(|&ranked| Some((ranked, ranked.0.figure(F1)?))).collect_vec();
        let highest = scored.iter().map(|(_, f1)| *f1).reduce(f64::max)?;
        let &(chosen, _) = scored.iter().find(|(_, f1)| *f1 >= highest - SAME_F1)?;
        let precision = score(chosen.0.figure(PRECISION)?);
        let recall = score(chosen.0.figure(RECALL)?);
        let label = self.label(chosen.0);
        let figures = format!("precision {precision} and recall {recall}, at {}", self.cost(chosen));
        let sentence = match scored.len() {
            1 => format!("{label} approximates the answer with {figures}."),
            _ => format!("The best approximation is from {label}: {figures}."),
        };
        Some(Choice { sentence, contender: (scored.len() > 1).then(|| self.part.sweep.name(&chosen.0.case)) })
    }
}

/// How often each contender was the choice, if any was.
fn wins(what: &str, findings: &[Choice]) -> Option<String> {
    let counts = findings.iter().filter_map(|finding| finding.contender.as_ref()).counts();
    let by_count = counts.iter().sorted_by_key(|(name, count)| (usize::MAX - **count, **name));
    let choices = listed(by_count.map(|(name, count)| format!("from {name} on {count}")), 6);
    let open = findings.len() - counts.values().sum::<usize>();
    let open = if open > 0 { format!(" On {open}, the figures single out none.") } else { String::new() };
    (!counts.is_empty()).then(|| format!("Of {} inputs, {what} is {choices}.{open}", findings.len()))
}

fn one_by_one(inputs: &[(String, SameInput<'_>)]) -> Vec<String> {
    let mut sentences = Vec::new();
    for (name, input) in inputs {
        let place = if name.is_empty() { String::new() } else { format!("At {}: ", brief(name)) };
        let choices = input.exact().into_iter().chain(input.approximate());
        sentences.extend(choices.map(|choice| place.clone() + &choice.sentence));
    }
    sentences
}

pub fn sentences(part: &Part<'_>) -> Vec<String> {
    let is_ranked =
        |result: &&Measurement| result.load.is_none() && !result.case.is_limit() && part.damage(result).is_empty();
    let input = |(name, results): (String, Vec<_>)| {
        let rated = results.into_iter().filter_map(|result: &Measurement| Some((result, result.figure(THROUGHPUT)?)));
        (name, SameInput { part, ranked: rated.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect() })
    };
    let question_of = |result: &Measurement| (part.metrics.wording.other_question)(&result.case.engine);
    let inputs_of = |results: Vec<_>| {
        let groups = part.sweep.groups(&results, |result: &&Measurement| &result.case, |key| part.is_input(key));
        groups.into_iter().map(input).collect_vec()
    };
    let (asked, others) =
        part.results.iter().copied().filter(is_ranked).partition(|result| question_of(result).is_none());
    let inputs = inputs_of(asked);
    let mut sentences = Vec::new();
    if inputs.len() > MAX_INPUTS {
        let exact = inputs.iter().filter_map(|(_, input)| input.exact()).collect_vec();
        let approximate = inputs.iter().filter_map(|(_, input)| input.approximate()).collect_vec();
        sentences.extend(
            wins("the fastest exact answer", &exact).into_iter().chain(wins("the best approximation", &approximate)),
        );
    }
    if sentences.is_empty() {
        sentences.extend(one_by_one(&inputs));
    }
    sentences.extend(one_by_one(&inputs_of(others)).into_iter().take(MAX_INPUTS));
    if inputs.iter().any(|(_, input)| input.approximate().is_some_and(|finding| finding.contender.is_some())) {
        sentences.push(format!("Best means the highest rate, of those within {SAME_F1} of the highest F1."));
    }
    sentences
}
