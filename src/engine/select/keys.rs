//! The key that is counted for a word in a group: the group, a NUL, and the word.
//!
//! The bytes 0 and 1 in a group are escaped, so that keys sort by their group and then by their word.

use std::borrow::Cow;

use itertools::Itertools;

/// Writes the start of a key, to which the word is then added.
pub fn start(group: &[u8], key: &mut Vec<u8>) {
    key.clear();
    for &byte in group {
        match byte {
            0 | 1 => key.extend([1, byte + 1]),
            _ => key.push(byte),
        }
    }
    key.push(0);
}

pub fn of(group: &str, word: &str) -> String {
    let mut key = Vec::new();
    start(group.as_bytes(), &mut key);
    String::from_utf8_lossy(&key).into_owned() + word
}

/// One group from the values of several fields, written as a row of CSV so that no two run together.
pub fn joined<'a>(values: impl Iterator<Item = &'a String>) -> String {
    let cell = |value: &'a String| -> Cow<'a, str> {
        if value.contains([',', '"']) { format!("\"{}\"", value.replace('"', "\"\"")).into() } else { value.into() }
    };
    values.map(cell).join(",")
}

/// The group and the word.
pub fn split(key: &str) -> (Cow<'_, str>, &str) {
    let (group, word) = key.split_once('\0').unwrap_or(("", key));
    if !group.contains('\u{1}') {
        return (group.into(), word);
    }
    let unescaped = group.replace("\u{1}\u{1}", "\0").replace("\u{1}\u{2}", "\u{1}");
    (unescaped.into(), word)
}

#[test]
fn keys_split_again_and_sort_as_their_parts_do() {
    let groups = ["", "\0", "\0\u{2}", "\u{1}", "\u{1}\u{1}", "\u{1}\u{2}", "a", "a\0", "a b"];
    let pairs: Vec<_> = itertools::iproduct!(groups, ["\0", "z"]).collect();
    let keys: Vec<_> = pairs.iter().map(|(group, word)| of(group, word)).collect();
    assert!(pairs.is_sorted() && keys.is_sorted());
    assert!(keys.iter().zip(pairs).all(|(key, (group, word))| split(key) == (group.into(), word)));
}
