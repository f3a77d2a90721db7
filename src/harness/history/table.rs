//! Makes a history of CSV files: a series for each column of figures and each value of the columns that name them.

use std::collections::HashMap;

use itertools::Itertools;

use super::dates::ReadDate;
use super::figures::{self, Cells};
use super::grouping::Grouping;
use super::headings::{VALUE, is_among, plain, unit_subject};
use super::roles::{self, Role, Roles};
use super::series::{History, Series, Setup};
use super::sheet::{CsvFile, Sheet};
use crate::harness;
use crate::support::error::{Error, Result};
use crate::support::number::{Notation, Quantity, Unit, is_blank};
use crate::support::units::require;

/// A column of figures.
struct Measured {
    column: usize,
    quantities: Vec<Option<Quantity>>,
}

/// Whether the column `units` gives the unit of the figures in `column`.
fn has_units_in(sheet: &Sheet, roles: &Roles, column: usize, units: usize) -> bool {
    let subject = unit_subject(&sheet.headings[units]).unwrap_or_default();
    let is_meant = |column: usize| match subject.as_str() {
        "" => is_among(&sheet.headings[column], VALUE),
        subject => plain(&sheet.headings[column]).contains(subject),
    };
    let measured = roles.columns(Role::Figures).collect_vec();
    if measured.iter().any(|&other| is_meant(other)) {
        return is_meant(column);
    }
    measured.iter().rfind(|&&other| other < units).or(measured.first()) == Some(&column)
}

fn measured(sheet: &Sheet, roles: &Roles, mut cells: Vec<Cells>) -> Result<Vec<Measured>> {
    let mut all = Vec::new();
    for column in roles.columns(Role::Figures) {
        let mut quantities = match std::mem::replace(&mut cells[column], Cells::Text) {
            Cells::Quantities(quantities) => quantities,
            Cells::Damaged(row) => {
                return Err(sheet.fault(row, column, "is not a number: correct it, or empty the cell"));
            }
            Cells::Text => continue,
        };
        let mut unit_columns = roles.columns(Role::Unit).chain(roles.columns(Role::UnitKey));
        if let Some(units) = unit_columns.find(|&units| has_units_in(sheet, roles, column, units)) {
            let mut known = HashMap::new();
            for (quantity, name) in quantities.iter_mut().zip(&sheet.columns[units]) {
                if let Some(quantity) = quantity.as_mut().filter(|quantity| quantity.unit == Unit::default()) {
                    quantity.unit = known.entry(name).or_insert_with(|| Unit::named(name)).clone();
                }
            }
        }
        all.push(Measured { column, quantities });
    }
    let name = &sheet.files[0].name;
    require(!all.is_empty(), format_args!("{name}: it has no column of numbers"))?;
    match all.iter().map(|measured| &sheet.headings[measured.column]).duplicates().next() {
        Some(heading) => Err(Error::invalid(format!("{name}: two columns are named {heading}"))),
        None => Ok(all),
    }
}

/// What a row's keys call its series, such as `parse size=10`.
fn benchmark_name(sheet: &Sheet, roles: &Roles, row: usize) -> String {
    let key = |column: usize| match sheet.columns[column][row].as_str() {
        cell if Quantity::read(cell).is_some() => format!("{}={cell}", sheet.headings[column]),
        cell => cell.to_owned(),
    };
    let unit = |column: usize| Unit::named(&sheet.columns[column][row]).base().to_owned();
    let parts = roles.columns(Role::Key).map(key).chain(roles.columns(Role::UnitKey).map(unit));
    parts.filter(|part| !part.is_empty()).join(" ")
}

/// Each row's places in the history's lists.
struct Places {
    commits: Vec<usize>,
    setups: Vec<usize>,
}

fn place_rows(sheet: &Sheet, roles: &Roles, history: &mut History) -> Places {
    let mut commits = vec![0; sheet.commits.len()];
    for &row in &roles.order {
        commits[row] = history.place_commit(&sheet.commits[row]);
    }
    let machine_column = roles.columns(Role::Machine).next();
    let machine = |row: usize| machine_column.map_or("", |column| &sheet.columns[column][row]);
    let machines = Grouping::by((0..commits.len()).map(machine));
    let setup = |rows: &Vec<usize>| Setup { machine: machine(rows[0]).to_owned(), ..Setup::default() };
    history.setups = machines.rows().iter().map(setup).collect();
    Places { commits, setups: machines.of_row }
}

/// The figures that some rows have in one column, if they have any.
fn series_of(
    sheet: &Sheet,
    places: &Places,
    measured: &Measured,
    notation: Notation,
    rows: &[usize],
) -> Result<Option<Series>> {
    let filled = || rows.iter().filter_map(|&row| Some((row, measured.quantities[row].as_ref()?)));
    // A 0 is the same in every unit, and is often written without one.
    let has_a_say = |quantity: &Quantity| quantity.numeral.certain() != Some(0.0) || !quantity.unit.base().is_empty();
    let deciding = filled().find(|(_, quantity)| has_a_say(quantity)).or_else(|| filled().next());
    let Some((_, Quantity { unit, .. })) = deciding else { return Ok(None) };
    let mut series = Series::new(harness::Unit::Count, None, 0.0).in_base_unit(unit.base());
    for (row, quantity) in filled() {
        if has_a_say(quantity) && !quantity.unit.converts_to(unit) {
            let [own, usual] = [&quantity.unit, unit].map(Unit::phrase);
            let fault = format!("is not a number like those before it: it is {own}, and they are {usual}");
            return Err(sheet.fault(row, measured.column, fault));
        }
        let figure = quantity.value(notation).ok_or_else(|| sheet.fault(row, measured.column, "is too large"))?;
        series.add(places.setups[row], places.commits[row], figure);
    }
    Ok(Some(series))
}

fn notes(sheet: &Sheet, roles: &Roles, places: &Places) -> Vec<String> {
    let varies = |&column: &usize| !sheet.columns[column].iter().filter(|cell| !is_blank(cell)).all_equal();
    let unused = roles.columns(Role::Unused).filter(varies);
    let mut notes = unused.map(|column| format!("{} is text, and is not used.", sheet.headings[column])).collect_vec();
    for column in roles.columns(Role::Numbering).filter(|&column| !sheet.headings[column].is_empty()) {
        notes.push(format!("{} numbers the rows, and is not used.", sheet.headings[column]));
    }
    if sheet.files.len() == 1 {
        return notes;
    }
    let figure = |row: usize| (places.commits[row], places.setups[row], roles.series.of_row[row]);
    let in_each = sheet.files.iter().flat_map(|file| file.rows.clone().unique_by(|&row| figure(row)));
    if let Some(row) = in_each.duplicates_by(|&row| figure(row)).next() {
        notes.push(format!("Several files have rows for {}, which are taken together.", sheet.commits[row]));
    }
    if roles.columns(Role::Date).next().is_none() {
        notes.push("Without dates, the files are taken in the order in which they were named.".to_owned());
    }
    notes
}

/// The rows of all the files are put in the order of their dates, if there is a column of them.
pub fn of_tables(files: Vec<CsvFile>, read_date: ReadDate<'_>) -> Result<History> {
    let sheet = Sheet::read(files)?;
    let cells = sheet.columns.iter().map(|column| Cells::read(column)).collect_vec();
    let roles = roles::find(&sheet, &cells, read_date)?;
    let measured = measured(&sheet, &roles, cells)?;
    let of_all = figures::evidence(measured.iter().flat_map(|measured| &measured.quantities)).proven();
    let notation = |measured: &Measured| figures::notation(&sheet, measured.column, &measured.quantities, of_all);
    let notations: Vec<_> = measured.iter().map(notation).try_collect()?;

    let mut history = History::default();
    let places = place_rows(&sheet, &roles, &mut history);
    history.notes = notes(&sheet, &roles, &places);
    for rows in roles.series.rows() {
        let benchmark = benchmark_name(&sheet, &roles, rows[0]);
        for (measured, &notation) in measured.iter().zip(&notations) {
            let Some(series) = series_of(&sheet, &places, measured, notation, &rows)? else { continue };
            let heading = &sheet.headings[measured.column];
            let mut name = if benchmark.is_empty() { heading.clone() } else { format!("{benchmark}: {heading}") };
            // The keys `a b` and `c` give the same name as `a` and `b c`.
            while history.series.contains_key(&name) {
                name.push('\'');
            }
            history.series.insert(name, series);
        }
    }
    Ok(history)
}
