//! The guide, followed from top to bottom, and the links between the manual's pages.

use std::path::Path;

use regex::Regex;

use crate::command::Scratch;

/// Timings differ, so the output of a measurement is only checked for the first word of each line that is shown.
#[test]
#[ignore = "it takes half a minute"]
fn the_guide_can_be_followed() {
    let scratch = Scratch::new();
    let blocks = Regex::new("(?s)```(\\w+) ?(\\S*)\n(.*?)```").unwrap();
    let mut commands = 0;
    for (_, [kind, file, body]) in
        blocks.captures_iter(include_str!("../../docs/guide.md")).map(|block| block.extract())
    {
        if kind != "console" {
            scratch.write(file, body);
            continue;
        }
        for step in format!("\n{body}").split("\n$ ").skip(1) {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let done = scratch.shell(&format!("set +e; {line}"));
            let done = done.ok();
            let is_exact = line.contains("watch");
            for row in shown.lines().filter(|row| !row.is_empty() && *row != "…") {
                let wanted = if is_exact || row.starts_with("exit") { row } else { row.split(' ').next().unwrap() };
                assert!(done.out.lines().any(|given| given.starts_with(wanted)), "{line}: {wanted}: {done:?}");
            }
            commands += 1;
        }
    }
    assert!(commands >= 9);
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let pages =
        crate::files_under("docs").into_iter().chain(["README.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    for page in pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let anchor = |heading: &str| {
                heading
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', ',', ':', '.', '\''], "")
            };
            let has_heading = |wanted: regex::Match<'_>| {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            assert!(target.exists() && found.get(2).is_none_or(has_heading), "{}: {}", page.display(), &found[0]);
        }
    }
}
