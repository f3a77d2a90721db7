//! A row of output as its fields, and the parts of it that are compared.

use std::collections::HashSet;
use std::fmt::Write;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::separator::Separator;

/// Stands between the keys of a path, so that `{"a.b":1}` is not `{"a":{"b":1}}`.
const STEP: char = '\u{1f}';
/// A float beyond this does not tell one whole number from the next.
const EXACT: f64 = (1u64 << 53) as f64;
/// No float needs more digits than this, so a number that has more was not printed from one.
const FLOAT_DIGITS: usize = 17;
/// What lies deeper is compared as it is written.
const MAX_DEPTH: usize = 64;

enum Scalar {
    Whole(i128),
    Fraction(f64),
    /// The nearest float, and all the digits of a number that a float does not hold.
    Precise(f64, String),
    Text(String),
    /// JSON's `true`, `false` and `null`, and an empty list or object.
    Literal(String),
}

impl Scalar {
    fn of_float(number: f64) -> Self {
        if number.fract() == 0.0 && number.abs() < EXACT { Self::Whole(number as i128) } else { Self::Fraction(number) }
    }

    fn of_json(text: &str) -> Self {
        if let Ok(text) = serde_json::from_str(text) {
            return Self::Text(text);
        }
        let Some(number) = text.parse().ok().filter(|number: &f64| number.is_finite()) else {
            return Self::Literal(text.split_whitespace().collect());
        };
        let mantissa = text.split(['e', 'E']).next().unwrap_or(text).replace(['-', '.'], "");
        match (text.trim_end_matches(".0").parse(), mantissa.trim_matches('0')) {
            (Ok(whole), _) => Self::Whole(whole),
            (_, digits) if digits.len() > FLOAT_DIGITS => Self::Precise(number, digits.to_owned()),
            _ => Self::of_float(number),
        }
    }

    /// A code such as `007` is no number.
    fn of_cell(cell: String) -> Self {
        match (cell.parse::<i128>(), cell.parse::<f64>()) {
            (Ok(whole), _) if whole.to_string() == cell => Self::Whole(whole),
            (Err(_), Ok(number)) if number.is_finite() => Self::of_float(number),
            _ => Self::Text(cell),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Whole(whole) => whole.to_string(),
            Self::Fraction(number) => number.to_string(),
            Self::Precise(number, digits) => format!("{number} ({digits})"),
            Self::Text(text) | Self::Literal(text) => text.clone(),
        }
    }
}

/// How a line that is no JSON is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Cells {
    WholeLine,
    Texts(Separator),
    Numbers(Separator),
}

/// Each field's path and value, in the order of the paths. A column's path is its number from 1.
pub struct Row(Vec<(String, Scalar)>);

fn flatten(path: String, value: &RawValue, depth: usize, fields: &mut Vec<(String, Scalar)>) {
    let text = value.get();
    let inner: Vec<(String, &RawValue)> = match text.as_bytes()[0] {
        _ if depth == MAX_DEPTH => Vec::new(),
        b'{' => serde_json::from_str::<IndexMap<_, _>>(text).into_iter().flatten().collect(),
        b'[' => {
            let items = serde_json::from_str::<Vec<_>>(text).into_iter().flatten();
            (1..).map(|place| format!("[{place}]")).zip(items).collect()
        }
        _ => Vec::new(),
    };
    if inner.is_empty() {
        return fields.push((path, Scalar::of_json(text)));
    }
    for (key, value) in inner {
        flatten(if depth == 0 { key } else { format!("{path}{STEP}{key}") }, value, depth + 1, fields);
    }
}

/// Whether a path is that of the field with this dotted name, or of something in it.
fn is_in(path: &str, name: &str) -> bool {
    let Some((start, rest)) = path.split_at_checked(name.len()) else { return false };
    let is_same = |(own, asked): (char, char)| own == asked || (own, asked) == (STEP, '.');
    (rest.is_empty() || rest.starts_with([STEP, '.'])) && start.chars().zip(name.chars()).all(is_same)
}

impl Row {
    pub fn read(line: &str, cells: Cells) -> Self {
        let mut fields = Vec::new();
        let json = line.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(line).ok()).flatten();
        match (json, cells) {
            (Some(json), _) => flatten(String::new(), json, 0, &mut fields),
            (None, Cells::WholeLine) => fields.push((String::new(), Scalar::Text(line.to_owned()))),
            (None, Cells::Texts(separator) | Cells::Numbers(separator)) => {
                let scalar = if cells == Cells::Numbers(separator) { Scalar::of_cell } else { Scalar::Text };
                let columns = (1..).map(|column: usize| column.to_string());
                fields.extend(columns.zip(separator.cells(line).into_iter().map(scalar)));
            }
        }
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        Self(fields)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(path, _)| is_in(path, name))
    }

    /// A field's value. That of a list or an object is those of all its fields.
    pub fn text_of(&self, name: &str) -> Option<String> {
        let values = self.0.iter().filter(|(path, _)| is_in(path, name)).map(|(_, value)| value.text());
        values.reduce(|all, value| format!("{all}{STEP}{value}"))
    }

    pub fn paths_of_fractions(&self) -> impl Iterator<Item = &String> {
        self.0
            .iter()
            .filter(|(_, value)| matches!(value, Scalar::Fraction(_) | Scalar::Precise(..)))
            .map(|(path, _)| path)
    }

    /// A text that equal rows share, and the numbers at the `tolerant` paths, which it leaves out.
    pub fn compared(&self, ignored: &[String], tolerant: &HashSet<String>) -> (String, Vec<f64>) {
        let mut key = String::new();
        let mut numbers = Vec::new();
        for (path, value) in self.0.iter().filter(|(path, _)| !ignored.iter().any(|name| is_in(path, name))) {
            let written = match value {
                Scalar::Whole(whole) if tolerant.contains(path) => {
                    numbers.push(*whole as f64);
                    write!(key, "{path:?}~")
                }
                Scalar::Fraction(number) | Scalar::Precise(number, _) if tolerant.contains(path) => {
                    numbers.push(*number);
                    write!(key, "{path:?}~")
                }
                Scalar::Text(text) => write!(key, "{path:?}:{text:?}"),
                other => write!(key, "{path:?}={}", other.text()),
            };
            written.expect("a string takes any text");
        }
        (key, numbers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(line: &str, ignored: &[&str]) -> String {
        let ignored: Vec<_> = ignored.iter().map(|&name| name.to_owned()).collect();
        Row::read(line, Cells::Texts(Separator::of(&[line.to_owned()]))).compared(&ignored, &HashSet::new()).0
    }

    #[test]
    fn json_is_compared_by_value() {
        assert_eq!(key(r#"{"a":1,"b":{"c":"é"}}"#, &[]), key(r#" { "b": {"c": "\u00e9"}, "a": 10e-1 }"#, &[]));
        let others = [r#"{"a":1}"#, r#"{"a":"1"}"#, r#"{"a":[1]}"#, r#"{"a":1,"b":null}"#, r#"{"a":{"b":1}}"#];
        let others =
            others.into_iter().chain([r#"{"a.b":1}"#, r#"{"a":9007199254740993}"#, r#"{"a":9007199254740992}"#]);
        assert_eq!(others.map(|line| key(line, &[])).collect::<HashSet<_>>().len(), 8);
    }

    #[test]
    fn a_number_is_not_rounded_to_a_float() {
        assert_ne!(key("[89014103211118510721]", &[]), key("[89014103211118510000]", &[]));
        assert_ne!(key("[12345678901234567.01]", &[]), key("[12345678901234567.02]", &[]));
        assert_eq!(key("[0.1, 100, { }]", &[]), key("[0.10000000000000001, 1e2, {}]", &[]));
    }

    #[test]
    fn only_the_named_field_is_ignored() {
        assert_eq!(key(r#"{"at":{"s":1},"n":2}"#, &["at"]), key(r#"{"n":2}"#, &["at"]));
        assert_ne!(key(r#"{"atom":1}"#, &["at"]), key(r#"{"atom":2}"#, &["at"]));
        assert_eq!(key(r#""a,b",7,x"#, &["2"]), key(r#""a,b",8,x"#, &["2"]));
        assert_ne!(key("1,2,3,4,5,6,7,8,9,10", &["1"]), key("1,2,3,4,5,6,7,8,9,11", &["1"]));
    }
}
