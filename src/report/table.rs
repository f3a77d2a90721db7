//! A table of plain text cells, which every format can show.

use itertools::Itertools;

/// Longer names wrap, so they count as this wide.
pub const NAME_WIDTH: usize = 32;

#[derive(Clone)]
pub struct Table {
    pub title: String,
    pub caption: String,
    pub headings: Vec<String>,
    /// How many columns, from the left, hold words and not numbers.
    pub text_columns: usize,
    /// How many columns, from the left, say what a row is about.
    pub key_columns: usize,
    pub rows: Vec<Vec<String>>,
    /// The places, in rising order, of the rows that did not pass.
    pub failing: Vec<usize>,
    /// The same for the rows that could go either way.
    pub undecided: Vec<usize>,
}

impl Table {
    pub fn new(title: &str, headings: &[&str], text_columns: usize, rows: Vec<Vec<String>>) -> Self {
        Self {
            title: title.to_owned(),
            caption: String::new(),
            headings: headings.iter().map(|&heading| heading.to_owned()).collect(),
            text_columns,
            key_columns: text_columns,
            rows,
            failing: Vec::new(),
            undecided: Vec::new(),
        }
    }

    pub fn is_failing(&self, row: usize) -> bool {
        self.failing.binary_search(&row).is_ok()
    }

    pub fn is_undecided(&self, row: usize) -> bool {
        self.undecided.binary_search(&row).is_ok()
    }

    fn column_width(&self, column: usize, heading_width: fn(&str) -> usize) -> usize {
        let cells = self.rows.iter().map(|row| row[column].chars().count());
        cells.chain([heading_width(&self.headings[column])]).max().unwrap_or(0).min(NAME_WIDTH) + 2
    }

    /// In characters. `heading_width` gives the room that a heading needs.
    pub fn width(&self, heading_width: fn(&str) -> usize) -> usize {
        (0..self.headings.len()).map(|column| self.column_width(column, heading_width)).sum()
    }

    fn with_columns(&self, columns: &[usize]) -> Self {
        let picked = |cells: &Vec<String>| columns.iter().map(|&column| cells[column].clone()).collect();
        let among_first = |count: usize| columns.partition_point(|&column| column < count);
        Self {
            title: self.title.clone(),
            caption: self.caption.clone(),
            headings: picked(&self.headings),
            text_columns: among_first(self.text_columns),
            key_columns: among_first(self.key_columns),
            rows: self.rows.iter().map(picked).collect(),
            failing: self.failing.clone(),
            undecided: self.undecided.clone(),
        }
    }

    pub fn without_empty_columns(self) -> Self {
        let is_filled = |column: &usize| self.rows.iter().any(|row| !row[*column].is_empty());
        self.with_columns(&(0..self.headings.len()).filter(is_filled).collect_vec())
    }

    /// The groups of columns, beside the key columns, that fit in `width`. An interval stays with its figure.
    fn groups(&self, width: usize, heading_width: fn(&str) -> usize) -> Vec<Vec<usize>> {
        let width_of = |column| self.column_width(column, heading_width);
        let room = width.saturating_sub((0..self.key_columns).map(width_of).sum()).max(width / 3);
        let others = (self.key_columns..self.headings.len()).collect_vec();
        let mut groups = Vec::<Vec<usize>>::new();
        let mut used = 0;
        for columns in others.chunk_by(|_, next| self.headings[*next].ends_with('%')) {
            let needed: usize = columns.iter().copied().map(width_of).sum();
            match groups.last_mut() {
                Some(group) if used + needed <= room => group.extend(columns),
                _ => {
                    groups.push(columns.into());
                    used = 0;
                }
            }
            used += needed;
        }
        groups
    }

    /// Tables of about `width` characters, which all repeat the key columns and share out the others. To save room,
    /// what all rows have in common is then said once, in the sentence that comes with them.
    /// `heading_width` gives the room that a heading needs.
    pub fn split(&self, width: usize, heading_width: fn(&str) -> usize) -> (Vec<Self>, Option<String>) {
        if self.groups(width, heading_width).len() <= 1 {
            return (vec![self.clone()], None);
        }
        let is_common = |column: &usize| {
            (1..self.key_columns).contains(column) && self.rows.iter().map(|row| &row[*column]).all_equal()
        };
        let (common, kept): (Vec<_>, Vec<_>) = (0..self.headings.len()).partition(is_common);
        let said = match self.rows.first() {
            Some(row) => common.iter().map(|&column| format!("{} {}", self.headings[column], row[column])).join(", "),
            None => String::new(),
        };
        let table = self.with_columns(&kept);
        let part = |group: Vec<usize>| table.with_columns(&(0..table.key_columns).chain(group).collect_vec());
        (
            table.groups(width, heading_width).into_iter().map(part).collect(),
            (!said.is_empty()).then(|| format!("In every row: {said}.")),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_table_keeps_every_column_and_repeats_the_names() {
        let row = ["name", "2", "1111", "2222", "3333"].map(str::to_owned).into();
        let table = Table::new("", &["case", "n", "a", "b", "95%"], 2, vec![row]);
        let rows = |width| table.split(width, str::len).0.iter().map(|part| part.rows[0].join(" ")).collect_vec();
        assert_eq!(rows(27), ["name 2 1111 2222 3333"]);
        assert_eq!(rows(24), ["name 1111 2222 3333"]);
        assert_eq!(rows(23), ["name 1111", "name 2222 3333"]);
        assert_eq!(table.split(23, str::len).1.as_deref(), Some("In every row: n 2."));
    }
}
