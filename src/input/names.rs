//! When two names are the same, and when one looks like a misspelling of the other.

fn is_significant(character: &char) -> bool {
    !character.is_whitespace() && !matches!(character, '_' | '-')
}

fn letters(name: &str) -> String {
    name.chars().filter(is_significant).collect::<String>().to_lowercase()
}

fn ascii_letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(is_significant).map(|letter| letter.to_ascii_lowercase())
}

/// Names match in any letter case, with or without spaces, hyphens and underscores.
pub fn same_name(a: &str, b: &str) -> bool {
    // Finding a file's fields compares thousands of names, and this spares them two allocations each.
    if a.is_ascii() && b.is_ascii() {
        return ascii_letters(a).eq(ascii_letters(b));
    }
    letters(a) == letters(b)
}

/// How many edits apart the names are, if that is few enough for a slip. `PM1` and `PM10` differ on purpose, and so do
/// `code` and `mode`.
fn slips(wanted: &str, other: &str) -> Option<usize> {
    let [wanted, other] = [wanted, other].map(letters);
    if other.strip_suffix(&wanted).is_some_and(|parents| parents.is_empty() || parents.ends_with('.')) {
        return Some(usize::from(wanted != other));
    }
    let lengths = [&wanted, &other].map(|name| name.chars().count());
    let has_same_start = wanted.chars().next() == other.chars().next();
    let allowed = match lengths[0].max(lengths[1]) {
        ..4 => 0,
        9.. if has_same_start => 2,
        _ => usize::from(has_same_start || lengths[0] != lengths[1]),
    };
    let has_same_digits = wanted.matches(char::is_numeric).eq(other.matches(char::is_numeric));
    if !has_same_digits || lengths[0].abs_diff(lengths[1]) > allowed {
        return None;
    }
    Some(strsim::damerau_levenshtein(&wanted, &other)).filter(|&edits| edits <= allowed)
}

/// The name that was most likely meant, if any is nearly the same as `wanted`.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    names.into_iter().filter_map(|name| Some((slips(wanted, name)?, name))).min().map(|(_, name)| name)
}

/// Whether `text` starts with a name in backquotes that does not need them. That says that it is no misspelling.
pub fn is_insisted_on(text: &str) -> bool {
    let quoted = text.strip_prefix('`').and_then(|rest| rest.split_once('`'));
    quoted.is_some_and(|(name, _)| name.chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter)))
}

/// The end of the error for a name that has not occurred.
pub fn suggestion(wanted: &str, meant: &str) -> String {
    format!("did you mean {meant:?}? If not, write it in backquotes, as `{wanted}`")
}

#[test]
fn a_slip_is_told_from_another_name() {
    for (wanted, meant) in [("stauts", "status"), ("Payment", "payment"), ("usr", "user"), ("status", "http.status")] {
        assert_eq!(nearest(wanted, ["time", meant]), Some(meant));
    }
    for (wanted, other) in [("A", "B"), ("PM1", "PM10"), ("code", "mode"), ("Subscribe", "Unsubscribe"), ("id", "uid")]
    {
        assert_eq!(nearest(wanted, [other]), None, "{wanted}");
    }
}
