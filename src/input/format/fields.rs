//! The names by which the text and the time of a record are found.

/// The default names of the text field, in order of preference.
pub const TEXT_NAMES: &[&str] = &["text", "full_text", "body", "message", "title"];
pub const TIME_NAMES: &[&str] = &[
    "time",
    "timestamp",
    "ts",
    "created_at",
    "created_utc",
    "date",
    "datetime",
    "@timestamp",
    "timestamp_ms",
    "time_us",
];

/// Names match in any letter case, with or without spaces, hyphens and underscores.
pub fn same_name(a: &str, b: &str) -> bool {
    let letters = |name: &str| {
        name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-')).collect::<String>().to_lowercase()
    };
    letters(a) == letters(b)
}

/// The index in `names` of the field that was asked for or, if none was, of the first of `defaults` that is present.
pub fn find(names: &[impl AsRef<str>], asked: Option<&str>, defaults: &[&str]) -> Option<usize> {
    let place = |wanted: &&str| {
        let exact = names.iter().position(|name| name.as_ref() == *wanted);
        exact.or_else(|| names.iter().position(|name| same_name(name.as_ref(), wanted)))
    };
    match asked {
        Some(asked) => place(&asked),
        None => defaults.iter().find_map(place),
    }
}

pub fn listed(names: &[String]) -> String {
    let shown = names.iter().take(24).map(|name| crate::support::error::excerpt(name.as_bytes()));
    shown.chain((names.len() > 24).then(|| "…".to_owned())).collect::<Vec<_>>().join(", ")
}

/// The message for when no field for `role`, such as "time", is among `names`.
pub fn missing(role: &str, asked: Option<&str>, names: &[String]) -> String {
    let listed = listed(names);
    match asked {
        Some(asked) => format!("--{role}-field {asked:?} is not among the fields {listed}"),
        None => format!("no {role} field found among {listed}: name it with --{role}-field"),
    }
}
