//! What changed in the cases that several files have.

use indexmap::IndexMap;
use itertools::Itertools;

use super::change_row::{ChangeRow, Direction};
use super::figure::name_of;
use super::finding::{Finding, Weight};
use super::names::{brief, listed};
use super::part::Part;
use super::table::Table;
use super::version::{Figures, Version};
use crate::harness::{Case, Results};
use crate::support::units::{counted, signed_percent};

/// A sentence spells out this many of a case's changes, and names the others.
const MAX_CLAUSES: usize = 2;

pub struct Changes<'a> {
    /// The versions of each case, oldest first.
    cases: Vec<Vec<Version<'a>>>,
    files: Vec<&'a str>,
    /// What matters most comes first.
    pub rows: Vec<ChangeRow<'a>>,
}

/// The last step of a case, and the changes since its first version that this step alone does not show.
fn rows_of<'a>(versions: &[Version<'a>]) -> Vec<ChangeRow<'a>> {
    let Some(&last_step) = versions.last_chunk() else { return Vec::new() };
    let mut rows = ChangeRow::all_between(last_step);
    if let [first, _, .., last] = *versions {
        for overall in ChangeRow::all_between([first, last]) {
            let direction = overall.direction();
            let is_told = rows.iter().any(|row| row.metric.key == overall.metric.key && row.direction() == direction);
            if direction.weight() < Weight::Unchanged && !is_told {
                rows.push(overall);
            }
        }
    }
    rows
}

impl<'a> Changes<'a> {
    /// A gate stands for its head, and a capacity search for what it found and not for its steps.
    pub fn between(parts: &'a [(&'a str, Part<'a>)]) -> Self {
        let mut cases = IndexMap::<_, Vec<Version<'a>>>::new();
        for (file_name, part) in parts {
            let searches = &part.file.capacity;
            let is_compared = |case: &Case| searches.is_empty() && !case.is_base() && !case.is_limit();
            let results = part.results.iter().filter(|result| is_compared(&result.case));
            for record in results.map(|result| Figures::Result(result)).chain(searches.iter().map(Figures::Search)) {
                let version = Version { file_name, part, record };
                let versions = cases.entry((&part.metrics.item, searches.is_empty(), version.label())).or_default();
                if versions.last().is_none_or(|last| !last.is_of(part.file)) {
                    versions.push(version);
                }
            }
        }
        let cases = cases.into_values().collect_vec();
        let mut rows = cases.iter().flat_map(|versions| rows_of(versions)).collect_vec();
        rows.sort_by(|a, b| {
            let weights = [a, b].map(|row| row.direction().weight());
            let is_unchanged = weights[0] == Weight::Unchanged;
            let by_size = if is_unchanged { std::cmp::Ordering::Equal } else { b.factor().total_cmp(&a.factor()) };
            weights[0].cmp(&weights[1]).then(by_size)
        });
        let files = parts.iter().unique_by(|(_, part)| std::ptr::from_ref(part.file)).map(|(name, _)| *name).collect();
        Self { cases, files, rows }
    }

    /// Each case's last step.
    fn pairs(&self) -> impl Iterator<Item = [Version<'a>; 2]> {
        self.cases.iter().filter_map(|versions| versions.last_chunk().copied())
    }

    pub fn has_common_cases(&self) -> bool {
        self.pairs().next().is_some()
    }

    pub fn histories(&self) -> impl Iterator<Item = &Vec<Version<'a>>> {
        self.cases.iter().filter(|versions| versions.len() > 1)
    }

    /// Whether later files have all of this file's cases.
    pub fn supersede(&self, file: &Results) -> bool {
        self.cases.iter().flatten().any(|version| version.is_of(file))
            && !self.cases.iter().filter_map(|versions| versions.last()).any(|version| version.is_of(file))
    }

    /// With two files, every change is since the first.
    pub fn since(&self, row: &ChangeRow<'_>) -> String {
        if self.files.len() > 2 { format!(" since {}", brief(row.before.file_name)) } else { String::new() }
    }

    /// The cases that have stopped or started to work.
    fn states(&self) -> Vec<Finding> {
        let finding = |[before, after]: [Version<'_>; 2]| {
            let (old, _) = before.state();
            let (new, weight) = after.state();
            (old != new).then(|| weight.of(format!("{} went from '{old}' to '{new}'.", brief(&after.label()))))
        };
        self.pairs().filter_map(finding).collect()
    }

    /// A sentence for each case and each way in which it changed.
    fn of_cases(&self) -> Vec<Finding> {
        let mut alike = IndexMap::<_, Vec<&ChangeRow<'_>>>::new();
        for row in self.rows.iter().filter(|row| row.direction().weight() < Weight::Unchanged) {
            alike.entry((row.after.label(), row.direction(), self.since(row))).or_default().push(row);
        }
        let finding = |((label, direction, since), mut rows): ((String, Direction, String), Vec<&ChangeRow<'_>>)| {
            rows.sort_by_key(|row| !row.is_main);
            let (spelt, others) = rows.split_at(rows.len().min(MAX_CLAUSES));
            let mut clauses = spelt.iter().map(|row| row.clause()).join("; ");
            if !others.is_empty() {
                clauses += &format!("; also {}", listed(others.iter().map(|row| name_of(&row.metric)), usize::MAX));
            }
            let verb = if matches!(direction, Direction::Worse | Direction::Better) { "is " } else { "" };
            direction.weight().of(format!("{} {verb}{}{since}: {clauses}.", brief(&label), direction.name()))
        };
        alike.into_iter().map(finding).collect()
    }

    fn span(&self) -> String {
        match &self.files[..] {
            [before, after] => format!("From {} to {}", brief(before), brief(after)),
            [first, .., last] => format!("Over {} files, from {} to {}", self.files.len(), brief(first), brief(last)),
            _ => String::new(),
        }
    }

    /// How many cases changed in each way.
    fn tally(&self) -> Option<Finding> {
        let counts = [Direction::Worse, Direction::MaybeWorse, Direction::Better].map(|direction| {
            let rows = self.rows.iter().filter(|row| row.direction() == direction).collect_vec();
            (direction, rows.iter().map(|row| row.after.label()).unique().count(), rows.len())
        });
        let counts = counts.iter().filter(|(_, cases, _)| *cases > 0).collect_vec();
        let (worst, ..) = counts.first()?;
        let clause = |(direction, cases, figures): &&(Direction, usize, usize)| {
            let verb = if *direction == Direction::MaybeWorse { "" } else { "got " };
            let cases = format!("{cases} of {}", counted(self.pairs().count(), "case"));
            format!("{} {verb}{} in {cases}", counted(*figures, "figure"), direction.name())
        };
        let mut text = format!("{}, {}.", self.span(), counts.iter().map(clause).join("; "));
        if counts.iter().any(|(direction, ..)| *direction == Direction::MaybeWorse) {
            text += " 'May be' means that too few trials ran to tell it from noise.";
        }
        if !self.warnings().is_empty() {
            text += " The runs differ in other ways too: see the caveats.";
        }
        Some(worst.weight().of(text))
    }

    /// The cases in which nothing changed.
    fn unchanged(&self) -> Option<Finding> {
        let by_case = self.rows.iter().into_group_map_by(|row| row.after.label());
        let is_unchanged = |rows: &&Vec<&ChangeRow<'_>>| {
            let has_same_state = rows.iter().all(|row| row.before.state() == row.after.state());
            has_same_state && rows.iter().all(|row| row.direction().weight() == Weight::Unchanged)
        };
        let count = by_case.values().filter(is_unchanged).count();
        let what = listed(self.rows.iter().map(|row| name_of(&row.metric)).unique(), 5);
        let text = match count {
            0 => return None,
            _ if count == self.pairs().count() => {
                format!("{}, no change shows in {}, in {what}.", self.span(), counted(count, "case"))
            }
            _ => format!("No change shows in {}.", counted(count, "other case")),
        };
        Some(Weight::Unchanged.of(text))
    }

    fn nothing_in_common(&self) -> Finding {
        let of_file = |name: &&str| {
            let labels = self.cases.iter().flatten().filter(|version| version.file_name == *name).map(Version::label);
            Some(listed(labels, 3))
                .filter(|labels| !labels.is_empty())
                .map(|labels| format!(" {} has {labels}.", brief(name)))
        };
        let contents = self.files.iter().take(3).filter_map(of_file).join("");
        Weight::Undecided.of(format!("These files have no case in common, so nothing is compared.{contents}"))
    }

    /// `steps` are the changes that the files show as a history. They come first among their like.
    pub fn findings(&self, steps: Vec<Finding>) -> Vec<Finding> {
        if self.files.len() < 2 {
            return Vec::new();
        }
        if !self.has_common_cases() {
            return vec![self.nothing_in_common()];
        }
        // A step that a later one has undone is still a change.
        let unchanged = self.unchanged().filter(|_| steps.is_empty());
        steps
            .into_iter()
            .chain(self.tally())
            .chain(self.states())
            .chain(self.of_cases())
            .chain(self.dropped())
            .chain(unchanged)
            .collect()
    }

    /// The cases that the newest file lacks, though it has others to compare.
    fn dropped(&self) -> Option<Finding> {
        let newest = self.files.last()?;
        let last_versions = self.cases.iter().filter_map(|versions| versions.last());
        let labels = listed(last_versions.filter(|version| version.file_name != *newest).map(Version::label), 4);
        (!labels.is_empty()).then(|| {
            Weight::Undecided.of(format!("{} does not have {labels}, so that is not compared.", brief(newest)))
        })
    }

    /// Why a change may not be the contender's own doing.
    pub fn warnings(&self) -> Vec<String> {
        let steps = self.cases.iter().flat_map(|versions| versions.iter().tuple_windows());
        let mut warnings = Vec::new();
        for (before, after) in
            steps.unique_by(|(before, after)| [before.part.file, after.part.file].map(std::ptr::from_ref))
        {
            let files = format!("{} and {}", brief(before.file_name), brief(after.file_name));
            let [old, new] = [before, after].map(|version| version.part.file.kind_of_machine());
            if old != new {
                warnings.push(format!(
                    "{files} are from different machines, so a change may be the machine's: {old}, and then {new}."
                ));
            }
            let [old, new] = [before, after].map(|version| version.part.file.experiment);
            if old != new {
                warnings
                    .push(format!("{files} are from `{old}` and `{new}`, which do not run a case in the same way."));
            }
            let settings = after.part.file.changed_settings(before.part.file).join(", ");
            if !settings.is_empty() {
                warnings.push(format!("{files} did different work: their workloads differ in {settings}."));
            }
        }
        warnings
    }

    pub fn table(&self) -> Option<Table> {
        let cells = |row: &ChangeRow<'_>| {
            let since = if self.files.len() > 2 { row.before.file_name } else { "" };
            let [before, after] = row.figures();
            let size = row.change.size().map_or("–".into(), signed_percent);
            let interval = row.interval().unwrap_or("–".into());
            let finding = row.direction().name().to_owned();
            vec![
                row.after.label(),
                row.metric.heading.clone(),
                since.to_owned(),
                finding,
                before,
                after,
                size,
                interval,
            ]
        };
        let headings = ["case", "metric", "since", "finding", "before", "after", "change", "95%"];
        let places = |direction| self.rows.iter().positions(|row| row.direction() == direction).collect();
        let table = Table {
            caption: "The intervals hold the noise within each run, and not the machine's drift between them. \
                      A gate cancels that too."
                .to_owned(),
            key_columns: 3,
            failing: places(Direction::Worse),
            undecided: places(Direction::MaybeWorse),
            ..Table::new("Before and after", &headings, 4, self.rows.iter().map(cells).collect())
        };
        (!self.rows.is_empty()).then(|| table.without_empty_columns())
    }
}
