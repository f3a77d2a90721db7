//! The most frequent words of the articles' titles, for each period.

use std::str::FromStr;
use std::sync::{Arc, Mutex};

use hashbrown::HashTable;
use rusqlite::Connection;
use serde::Serialize;

use crate::input::{Calendar, TimeReader};
use crate::sync::lock;
use crate::text::Splitter;
use crate::time::{self, END_OF_TIME, SECOND, Time};
use crate::word::{Text, Word};

const HOUR: Time = 3600 * SECOND;
/// Each with its name in the API, its length, and how many topics it has.
pub const PERIODS: [(&str, Time, i64); 3] =
    [("topics1h", HOUR, 10), ("topics12h", 12 * HOUR, 10), ("topicsalltime", END_OF_TIME, 100)];
const HISTORY: usize = 24;

/// What "now" is.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum AsOf {
    #[default]
    Clock,
    /// The newest article's time.
    Latest,
    Fixed(Time),
}

impl FromStr for AsOf {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("latest") {
            return Ok(Self::Latest);
        }
        TimeReader::new(Calendar::default())
            .read(text.as_bytes())
            .map(Self::Fixed)
            .map_err(|_| "give latest, or a time such as 2013-08-20T12:00Z".to_owned())
    }
}

impl AsOf {
    pub fn now(self, database: &Connection) -> rusqlite::Result<Time> {
        match self {
            Self::Clock => Ok(time::now()),
            Self::Latest => {
                database.query_row("SELECT coalesce(max(time), 0) FROM article_words WHERE in_title > 0", [], |row| {
                    row.get(0)
                })
            }
            Self::Fixed(time) => Ok(time),
        }
    }
}

#[derive(Serialize)]
pub struct Topic {
    pub word: String,
    count: i64,
    /// Its counts in the periods up to now, or in equal parts of all time. The oldest is first.
    history: [i64; HISTORY],
}

#[derive(Default)]
pub struct Topics {
    pub now: Time,
    pub by_period: [Vec<Topic>; 3],
    /// By their stable hashes, so that a word is looked up as it comes from the tokeniser.
    words: HashTable<Text>,
}

impl Topics {
    pub fn find(database: &Connection, as_of: AsOf) -> rusqlite::Result<Self> {
        let database = database.unchecked_transaction()?;
        let mut topics = Self { now: as_of.now(&database)?, ..Self::default() };
        let (now, first): (_, Option<Time>) = (
            topics.now,
            database.query_row("SELECT min(time) FROM article_words WHERE in_title > 0", [], |row| row.get(0))?,
        );
        let mut leading = database.prepare_cached(
            "SELECT word, sum(in_title) AS count FROM article_words INDEXED BY title_words_by_time
             WHERE in_title > 0 AND time > ?1 AND time <= ?2 GROUP BY word ORDER BY count DESC, word LIMIT ?3",
        )?;
        let mut steps = database.prepare_cached("SELECT (?2 - time) / ?3, sum(in_title) FROM article_words WHERE word = ?1 AND time <= ?2 AND time > ?2 - ?3 * ?4 GROUP BY 1")?;
        for (found, (_, length, most)) in topics.by_period.iter_mut().zip(PERIODS) {
            let step =
                if length < END_OF_TIME { length } else { (now - first.unwrap_or(now)).max(0) / HISTORY as Time + 1 };
            for row in
                leading.query_map((now - length, now, most), |row| Ok((row.get::<_, String>(0)?, row.get(1)?)))?
            {
                let ((word, count), mut history) = (row?, [0; HISTORY]);
                for row in steps
                    .query_map((&word, now, step, HISTORY as i64), |row| Ok((row.get::<_, i64>(0)?, row.get(1)?)))?
                {
                    row.map(|(age, count)| history[HISTORY - 1 - age as usize] = count)?;
                }
                let hash = |word: &str| Word::new(word.as_bytes()).stable_hash(0);
                topics
                    .words
                    .entry(hash(&word), |known| *known == word, |known| hash(known))
                    .or_insert(word.as_str().into());
                found.push(Topic { word, count, history });
            }
        }
        Ok(topics)
    }

    pub fn has(&self, word: &str) -> bool {
        self.get(Word::new(word.as_bytes())).is_some()
    }

    fn get(&self, word: Word<'_>) -> Option<&Text> {
        self.words.find(word.stable_hash(0), |known| Word::new(known.as_bytes()) == word)
    }

    /// The topics among a text's words, once each.
    pub fn among(&self, text: &[u8], splitter: &mut Splitter) -> Vec<Text> {
        let mut found = Vec::new();
        splitter.split(text, &[[0, text.len() as u32]], |words| {
            found.extend(words.iter().filter_map(|word| self.get(word)).cloned());
        });
        found.sort_unstable();
        found.dedup();
        found
    }
}

/// The topics as they were last found.
#[derive(Clone, Default)]
pub struct Current(Arc<Mutex<Arc<Topics>>>);

impl Current {
    pub fn get(&self) -> Arc<Topics> {
        lock(&self.0).clone()
    }

    pub fn set(&self, topics: impl Into<Arc<Topics>>) {
        *lock(&self.0) = topics.into();
    }
}
