//! Names as they stand in sentences and titles, where a long one would hide the rest.

use std::cmp::Reverse;

use itertools::Itertools;

/// At most `most` characters, with an ellipsis in place of the middle.
pub fn shortened(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.to_owned();
    }
    let start = most / 2;
    let end = most.saturating_sub(1) / 2;
    text.chars().take(start).chain(['…']).chain(text.chars().skip(length - end)).collect()
}

pub fn brief(name: &str) -> String {
    shortened(name, 240)
}

/// Each name in at most `most` characters, so that names which differ still do. A long one first loses what all have in
/// common. Those that are then still alike are numbered.
pub fn told_apart(names: &[String], most: usize) -> Vec<String> {
    fn pieces(name: &str) -> Vec<&str> {
        name.split_inclusive(|character: char| !character.is_alphanumeric()).collect()
    }
    let uses = names.iter().flat_map(|name| pieces(name).into_iter().unique()).counts();
    let is_common = |piece: &str| names.len() > 1 && uses[piece] == names.len();
    let shorten = |name: &String| {
        let pieces = pieces(name);
        let runs = pieces.chunk_by(|a, b| is_common(a) == is_common(b));
        let mut runs = runs.map(|run| (is_common(run[0]), run.concat())).collect_vec();
        let mut excess = name.chars().count().saturating_sub(most);
        for (_, run) in runs.iter_mut().filter(|(is_common, _)| *is_common).sorted_by_key(|(_, run)| Reverse(run.len()))
        {
            let length = run.chars().count();
            let kept = length.saturating_sub(excess).max(1);
            *run = shortened(run, kept);
            excess -= length - kept;
        }
        shortened(&runs.into_iter().map(|(_, run)| run).join(""), most)
    };
    let short = names.iter().map(shorten).collect_vec();
    let clashes = short.iter().counts();
    let numbered = |(number, name): (usize, &String)| match clashes[name] {
        1 => name.clone(),
        _ => format!("{} #{number}", shortened(name, most.saturating_sub(4).max(1))),
    };
    (1..).zip(&short).map(numbered).collect()
}

/// `a, b and c`, or past `most` names `a, b and 5 more`.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> String {
    let mut names = names.into_iter().map(|name| brief(name.as_ref())).collect_vec();
    if names.len() > most {
        let others = names.split_off(most - 1);
        names.push(format!("{} more", others.len()));
    }
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// A symbol such as `p99` keeps its case.
pub fn capitalised(text: &str) -> String {
    if text.chars().nth(1).is_some_and(|second| second.is_ascii_digit()) {
        return text.to_owned();
    }
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

#[test]
fn names_that_differ_in_the_middle_stay_different() {
    let command = |level: &str| {
        format!("./compress --input /data/archive/large.tar --level {level} --output /data/archive/large.gz")
    };
    let short = told_apart(&[command("fast"), command("best")], 40);
    assert!(short[0].contains(" fast ") && short[1].contains(" best "), "{short:?}");
    assert!(short.iter().all(|name| name.chars().count() <= 40), "{short:?}");
    let unbroken = ["a", "b"].map(|middle| format!("{0}{middle}{0}", "x".repeat(50)));
    assert_eq!(told_apart(&unbroken, 11), ["xxx…xxx #1", "xxx…xxx #2"]);
}
