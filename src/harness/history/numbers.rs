//! Reads a column of numbers as a spreadsheet may have written them.

use std::sync::LazyLock;

use regex::Regex;

const MISSING: [&str; 8] = ["", "-", "–", "na", "n/a", "#n/a", "nan", "null"];

/// A way to write numbers: what they look like, the mark between thousands, and the decimal mark.
static NOTATIONS: LazyLock<[(Regex, &str, &str); 2]> = LazyLock::new(|| {
    [(",", "."), (".", ",")].map(|(thousands, decimal)| {
        let whole = format!("[0-9]*|[1-9][0-9]{{0,2}}(?:[{thousands} '’\u{a0}\u{202f}][0-9]{{3}})+");
        let pattern = format!("^[-+]?(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$");
        (Regex::new(&pattern).expect("the pattern is valid"), thousands, decimal)
    })
});

pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|missing| cell.eq_ignore_ascii_case(missing))
}

fn read(cell: &str, (pattern, thousands, decimal): &(Regex, &str, &str)) -> Option<f64> {
    let digits = cell.replace(thousands, "").replace([' ', '\'', '’', '\u{a0}', '\u{202f}'], "").replace(decimal, ".");
    digits.parse().ok().filter(|number: &f64| pattern.is_match(cell) && number.is_finite())
}

pub enum Column {
    Numbers(Vec<Option<f64>>),
    Text,
    /// The place of a cell in a column of numbers, and what is wrong with it.
    Fault(usize, &'static str),
}

/// A column is one of numbers if most of its cells are.
pub fn read_column(cells: &[&str]) -> Column {
    let filled = || cells.iter().enumerate().filter(|(_, cell)| !is_missing(cell));
    let [point, comma] =
        NOTATIONS.each_ref().map(|notation| cells.iter().map(|cell| read(cell, notation)).collect::<Vec<_>>());
    let [with_point, with_comma] = [&point, &comma].map(|numbers| numbers.iter().flatten().count());
    // 1,250 beside 980 is either. If every cell has its comma, both readings give the same changes.
    if let Some((place, _)) = filled().find(|(_, cell)| cell.contains(','))
        && with_point == with_comma
        && with_point == filled().count()
        && filled().any(|(_, cell)| !cell.contains(','))
    {
        return Column::Fault(place, "could have a decimal comma or a comma between thousands: write it without one");
    }
    let numbers = if with_comma > with_point { comma } else { point };
    match filled().find(|(place, _)| numbers[*place].is_none()) {
        _ if 2 * with_point.max(with_comma) <= filled().count() => Column::Text,
        Some((place, _)) => Column::Fault(place, "is not a number like the rest of its column"),
        None => Column::Numbers(numbers),
    }
}

#[test]
fn a_column_is_read_in_the_notation_that_fits_all_of_it() {
    let outcome = |cells: &[&str]| match read_column(cells) {
        Column::Numbers(numbers) => format!("{numbers:?}"),
        Column::Text => "text".to_owned(),
        Column::Fault(place, _) => format!("fault at {place}"),
    };
    for cells in [["1250.5", "N/A", "2e1"], ["1,250.5", "", "20"], ["1.250,5", "-", "20"], ["1 250,50", "", "20,0"]] {
        assert_eq!(outcome(&cells), "[Some(1250.5), None, Some(20.0)]");
    }
    assert_eq!(outcome(&["980", "1,250"]), "fault at 1");
    assert_eq!(outcome(&["1", "2", "3ms"]), "fault at 2");
    assert_eq!(outcome(&["2024-01-01", "main", "1"]), "text");
}
