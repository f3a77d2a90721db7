//! An alert as the line of JSON that an action gets.

use std::io::{self, Write};

use itertools::Itertools;
use rapidhash::v3::rapidhash_v3;

use crate::engine::alert::{Alert, RowFormat, State};
use crate::support::escape::for_terminal;
use crate::support::time::unix_seconds;

/// A chat message shows this many characters of a word or an example.
const SHOWN: usize = 300;

/// Text from the stream as a code span, which Slack and Mattermost neither format nor take as a mention.
fn as_code(text: &str) -> String {
    let shown: String = for_terminal(text).chars().take(SHOWN).collect();
    let escaped = shown.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // The zero-width space disarms a mention even in a client that ignores the code span.
    format!("`{}`", escaped.replace('`', "'").replace('@', "@\u{200b}"))
}

fn chat_text(row: &Alert, format: &RowFormat) -> String {
    let (group, word) = format.parts_of(row);
    let rule = format.name.as_deref().map(|name| format!("Rule {}:", as_code(name)));
    let group = group.filter(|group| !group.is_empty()).map(|group| format!("in {}", as_code(&group)));
    let change = if row.state == State::Hot { "is hot" } else { "has cooled" };
    let count = row.count;
    let window = format.shown_window();
    let time = format.shown_time(format.time_of(row));
    let news = format!("{change}, with a count of {count} in {window} at {time}");
    let headline = [rule, Some(as_code(word)), group, Some(news)].into_iter().flatten().join(" ");
    let examples = format.examples_of(row).unwrap_or_default();
    [headline].into_iter().chain(examples.iter().rev().take(3).rev().map(|example| as_code(example))).join("\n")
}

pub struct Message {
    /// It leaves out the count, which for an early row may differ when the same input is read again.
    pub id: u64,
    /// A hash of the rule and the word.
    pub word: u64,
    pub line: Vec<u8>,
}

impl Message {
    pub fn new(row: &Alert, format: &RowFormat) -> io::Result<Self> {
        let time = unix_seconds(format.time_of(row));
        let id = rapidhash_v3(&serde_json::to_vec(&(&format.name, &time, row.state, row.word.as_str()))?);
        let word = rapidhash_v3(&serde_json::to_vec(&(&format.name, row.word.as_str()))?);
        let text = serde_json::Value::from(chat_text(row, format));
        let mut line = Vec::new();
        format.push_json(row, &time, &mut line)?;
        writeln!(line, r#","id":"{id:016x}","text":{text}}}"#)?;
        Ok(Self { id, word, line })
    }
}
