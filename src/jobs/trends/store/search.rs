//! The full-text indexes of articles, comments and posts.
//!
//! An entry's row id is its item's minute, and then the item's id. FTS5 walks its entries by row id, so the newest
//! matches are found without sorting.

use std::collections::BTreeMap;

use itertools::Itertools;
use rusqlite::{Connection, Result};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::support::time::{END_OF_TIME, SECOND, Time};

const ID_BITS: u32 = 31;
pub const ID_MASK: i64 = (1 << ID_BITS) - 1;
/// A query is cut off after this many words.
const MAX_WORDS: usize = 16;

pub fn row_id(time: Time, id: i64) -> i64 {
    (time.clamp(0, END_OF_TIME) / (60 * SECOND)) << ID_BITS | id & ID_MASK
}

/// Thai, Lao, Burmese and Khmer have no spaces between words, and too few letters for each to be a word.
fn is_indexed_in_pairs(character: char) -> bool {
    matches!(character, '\u{e01}'..='\u{eff}' | '\u{1000}'..='\u{1049}' | '\u{1780}'..='\u{17d3}')
}

/// FTS5's `ascii` tokeniser leaves all other characters as they are, so they are folded and split here. Chinese and
/// Japanese have no spaces, so each of their characters is a word.
fn push_folded(folded: &mut String, text: &[char]) {
    for character in text.iter().filter(|&&character| !is_combining_mark(character)).flat_map(|c| c.to_lowercase()) {
        match character {
            '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' => folded.extend([' ', character, ' ']),
            'ς' => folded.push('σ'),
            _ => folded.push(if character.is_alphanumeric() { character } else { ' ' }),
        }
    }
}

/// Each two neighbours are a word. The marks stay, because they are vowels and tones. A dictionary would split better,
/// but an entry can be removed only with the very words that it was added with, in any later release.
fn push_pairs(folded: &mut String, run: &[char]) {
    for pair in run.windows(run.len().min(2)) {
        folded.push(' ');
        folded.extend(pair);
    }
    folded.push(' ');
}

fn folded(text: String) -> String {
    if text.is_ascii() {
        return text;
    }
    let mut folded = String::new();
    for run in text.nfkd().collect_vec().chunk_by(|a, b| is_indexed_in_pairs(*a) == is_indexed_in_pairs(*b)) {
        if is_indexed_in_pairs(run[0]) { push_pairs(&mut folded, run) } else { push_folded(&mut folded, run) }
    }
    folded
}

/// The FTS5 query for the items that have all these words. Quoting keeps them from being read as operators.
pub fn query(text: &str) -> String {
    let text = folded(text.to_owned());
    let words = text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    format!("\"{}\"", words.take(MAX_WORDS).join("\" \""))
}

/// A transaction's changes to one index. FTS5 writes a segment whenever a row id falls, so they are made in order.
pub struct SearchIndex {
    table: &'static str,
    removed: BTreeMap<i64, String>,
    added: BTreeMap<i64, String>,
}

impl SearchIndex {
    /// `table` holds the items.
    pub fn of(table: &'static str) -> Self {
        Self { table, removed: BTreeMap::new(), added: BTreeMap::new() }
    }

    pub fn add(&mut self, id: i64, time: Time, text: String) {
        self.added.insert(row_id(time, id), text);
    }

    /// The index keeps no copy of a text, so it must be given the same one again.
    pub fn remove(&mut self, id: i64, time: Time, text: String) {
        if self.added.remove(&row_id(time, id)).is_none() {
            self.removed.insert(row_id(time, id), text);
        }
    }

    pub fn write(self, database: &Connection) -> Result<()> {
        let sql = format!("INSERT INTO {0}_search ({0}_search, rowid, words) VALUES (?1, ?2, ?3)", self.table);
        let mut statement = database.prepare_cached(&sql)?;
        for (command, entries) in [(Some("delete"), self.removed), (None, self.added)] {
            for (row, text) in entries {
                statement.execute((command, row, folded(text)))?;
            }
        }
        Ok(())
    }
}

/// An article's text, in SQL.
pub const ARTICLE_TEXT: &str = "title || ' ' || description";

/// Indexes what a database of an earlier version holds.
pub fn index_all(database: &Connection) -> Result<()> {
    for (table, text) in [("articles", ARTICLE_TEXT), ("comments", "message"), ("posts", "text")] {
        let mut all = database.prepare(&format!("SELECT id, time, {text} FROM {table} WHERE {text} NOT NULL"))?;
        for batch in &all.query_map([], |row| row.try_into())?.chunks(100_000) {
            let mut index = SearchIndex::of(table);
            for item in batch {
                let (id, time, text) = item?;
                index.add(id, time, text);
            }
            index.write(database)?;
        }
    }
    Ok(())
}
