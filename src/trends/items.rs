//! Articles, comments and posts, and how they are read from any input.

use std::sync::Arc;

use super::topics::Current;
use crate::error::{Error, Result, excerpt};
use crate::input::{FAULTS_SHOWN, Fates, Input, InputOptions, Origin, Records, Sequencer, Timing, read_in_order};
use crate::notice::Notify;
use crate::simd::Isa;
use crate::text::{Splitter, Tokenizer};
use crate::time::Time;
use crate::word::Text;

const MAX_LIKES: f64 = 1e12;

pub struct Article {
    pub url: String,
    pub title: String,
    /// If it is empty, one that is already stored stays.
    pub description: String,
    /// With none, it is the time at which it was first seen.
    pub time: Option<Time>,
}

pub struct Comment {
    pub url: String,
    /// With none, it is known by its user, message and time.
    pub id: Option<String>,
    pub user: String,
    pub message: String,
    /// With none, those that are already stored stay.
    pub likes: Option<i64>,
    pub time: Option<Time>,
}

pub struct Post {
    pub id: Option<String>,
    pub user: String,
    pub text: String,
    pub time: Time,
    pub topics: Vec<Text>,
}

pub enum Item {
    Article(Article),
    Comment(Comment),
    Post(Post),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Articles,
    Comments,
    Posts,
}

impl Kind {
    /// For each thing that is read beside the text, the names that it may have. The first of them wins.
    fn fields(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Articles => &[&["url", "link"], &["description", "summary", "selftext"]],
            Self::Comments => &[
                &["url", "link"],
                &["from", "from.name", "user", "author"],
                &["like_count", "likes", "score"],
                &["id"],
            ],
            Self::Posts => &[
                &["id_str", "id", "commit.cid"],
                &["user", "user.screen_name", "screen_name", "author", "did"],
                &["retweeted_status.id", "in_reply_to_status_id", "commit.record.reply.parent.uri"],
            ],
        }
    }

    /// How many of those, from the first, a table must have.
    fn required(self) -> usize {
        match self {
            Self::Articles => 1,
            Self::Comments => 2,
            Self::Posts => 0,
        }
    }

    pub fn options(self, reading: InputOptions) -> InputOptions {
        let text_field = reading.text_field.or((self == Self::Articles).then(|| "title".to_owned()));
        InputOptions { text_field, fields: self.fields().concat().into_iter().map(str::to_owned).collect(), ..reading }
    }

    fn check(self, origin: &Origin, is_live: bool) -> Result<()> {
        let mut places = 0..;
        for names in &self.fields()[..self.required()] {
            if let Some(found) = places
                .by_ref()
                .take(names.len())
                .map(|place| origin.lacks(place))
                .collect::<Vec<_>>()
                .into_iter()
                .collect::<Option<Vec<_>>>()
            {
                return Err(Error::invalid(format!("{} has no field {} among {}", origin.name, names[0], found[0])));
            }
        }
        match origin.has_times() || is_live {
            true => Ok(()),
            false => Err(Error::invalid(format!("{} has no field time: name it with --time-field", origin.name))),
        }
    }
}

/// The reader has already repaired what was not UTF-8.
fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes.trim_ascii()).unwrap_or_default().to_owned()
}

/// Returns the items, and a message for each record that cannot be one. Posts that have no topic are left out.
fn decode(kind: Kind, origin: &Origin, records: &Records, topics: &Current) -> (Vec<Item>, Vec<String>) {
    let (mut items, mut faults, topics) = (Vec::new(), Vec::new(), topics.get());
    let (mut splitter, mut cells) = (Splitter::new(Tokenizer::Words, Isa::best(), None), Vec::new());
    for row in records.rows() {
        let (main, time) = (row.text().trim_ascii(), row.tick);
        let found = if kind == Kind::Posts { topics.among(main, &mut splitter) } else { Vec::new() };
        if kind == Kind::Posts && (found.is_empty() || main.starts_with(b"RT @") || main.starts_with(b"@")) {
            continue;
        }
        let mut all = (0..).map(|field| row.cell(field));
        let first_given = |names: &&[&str]| {
            all.by_ref()
                .take(names.len())
                .fold(&[][..], |found, cell| if found.is_empty() { cell.trim_ascii() } else { found })
        };
        cells.clear();
        cells.extend(kind.fields().iter().map(first_given));
        let id = |cell: &[u8]| (!cell.is_empty()).then(|| text(cell));
        let item = match (kind, &cells[..]) {
            (Kind::Articles | Kind::Comments, [b"", ..]) => Err("it has no url".to_owned()),
            _ if main.is_empty() => Err("it has no text".to_owned()),
            (Kind::Articles, [url, description]) => Ok(Item::Article(Article {
                url: text(url),
                title: text(main),
                description: text(description),
                time: Some(time),
            })),
            (Kind::Comments, [url, user, likes, given]) => {
                let is_count = |likes: &f64| likes.fract() == 0.0 && likes.abs() < MAX_LIKES;
                match fast_float2::parse(likes).ok().filter(is_count) {
                    None if !likes.is_empty() => {
                        Err(format!("its like_count, {}, is not a whole number", excerpt(likes)))
                    }
                    likes => Ok(Item::Comment(Comment {
                        url: text(url),
                        id: id(given),
                        user: text(user),
                        message: text(main),
                        likes: likes.map(|likes| likes as i64),
                        time: Some(time),
                    })),
                }
            }
            (Kind::Posts, [given, user, b""]) => {
                Ok(Item::Post(Post { id: id(given), user: text(user), text: text(main), time, topics: found }))
            }
            _ => continue,
        };
        match item {
            Ok(item) => items.push(item),
            Err(fault) => faults
                .push(Error::at_line(&origin.name, row.line(), format_args!("skipped a record: {fault}")).to_string()),
        }
    }
    (items, faults)
}

/// `take` is also called with no items while none come.
pub fn read(
    kind: Kind,
    input: &Input,
    topics: &Current,
    notify: &Notify,
    mut take: impl FnMut(Vec<Item>) -> Result<()>,
) -> Result<Fates> {
    let (sequencer, mut skipped) = (Sequencer::new(Timing::AS_GIVEN, Arc::clone(notify)), 0);
    let work = |_, origin: &Origin, records: &Records| {
        kind.check(origin, input.is_live()).map(|()| decode(kind, origin, records, topics))
    };
    read_in_order(&input.feed()?, &sequencer, crate::sys::cores(), None, work, |chunk, _, _| {
        let (items, faults) = chunk.unwrap_or_default();
        (skipped..FAULTS_SHOWN as u64).zip(&faults).for_each(|(_, fault)| notify(fault.clone()));
        skipped += faults.len() as u64;
        take(items)
    })?;
    let fates = sequencer.finish()?;
    match skipped > 0 && skipped == fates.counted {
        true => Err(Error::invalid("every record was skipped")),
        false => Ok(Fates { counted: fates.counted - skipped, malformed: fates.malformed + skipped, ..fates }),
    }
}
