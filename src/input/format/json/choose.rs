//! Chooses the text and the time of JSON events, from a sample of them.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::value::RawValue;

use super::events::{Found, Wrapping, objects};
use super::outline::all_paths;
use super::paths::JsonPaths;
use crate::input::format::dates::Calendar;
use crate::input::format::fields::{self, TEXT_NAMES, same_name};
use crate::input::format::head::Supply;
use crate::input::format::time_field;
use crate::input::{InputOptions, WHOLE_RECORD};
use crate::support::error::{Error, Result};

/// The sample is whole once this many of its events have a text.
const SAMPLE: usize = 50;
/// How many events are searched for those. Captured streams hold many events that have none.
const HEAD_EVENTS: usize = 1000;
/// Fields are looked for no deeper than this.
const MAX_DEPTH: usize = 16;
/// The parsers keep a bit for each path.
const MAX_PATHS: usize = 64;

/// A kind of event whose text would not be found by its name.
struct KnownEvent {
    /// Each of these starts one of the event's paths.
    marks: &'static [&'static str],
    texts: &'static [&'static str],
    time: &'static str,
    is_html: bool,
}

/// Jetstream, the systemd journal, Mastodon, and container logs that a shipper has passed on.
const KNOWN_EVENTS: [KnownEvent; 4] = [
    KnownEvent { marks: &["time_us", "commit."], texts: &["commit.record.text"], time: "time_us", is_html: false },
    KnownEvent { marks: &["__REALTIME_TIMESTAMP"], texts: &["MESSAGE"], time: "__REALTIME_TIMESTAMP", is_html: false },
    KnownEvent {
        marks: &["created_at", "content", "account."],
        texts: &["content", "reblog.content"],
        time: "created_at",
        is_html: true,
    },
    KnownEvent { marks: &["log", "stream", "time"], texts: &["log"], time: "time", is_html: false },
];

/// Where Twitter puts the whole of a text that it has cut short.
const FULL_TEXTS: [&str; 5] = [
    "retweeted_status.extended_tweet.full_text",
    "retweeted_status.full_text",
    "retweeted_status.text",
    "extended_tweet.full_text",
    "note_tweet.text",
];

/// Values stay raw, because a full parse rejects the lone surrogate that a truncated tweet can end with.
type Object<'a> = IndexMap<String, &'a RawValue>;

pub fn is_object(line: &[u8]) -> bool {
    serde_json::from_str::<Object<'_>>(&String::from_utf8_lossy(line)).is_ok()
}

struct SampledEvent {
    line: u64,
    json: String,
    /// The strings, numbers and lists of bytes, by their paths.
    leaves: IndexMap<String, String>,
    /// The lists at its top that start with an object, by their keys.
    lists: IndexMap<String, String>,
}

impl SampledEvent {
    fn new(line: u64, json: &str) -> Option<Self> {
        let mut leaves = IndexMap::new();
        let mut lists = IndexMap::new();
        let mut objects =
            std::collections::VecDeque::from([(0, String::new(), serde_json::from_str::<Object<'_>>(json).ok()?)]);
        while let Some((depth, parent, object)) = objects.pop_front() {
            for (key, value) in object {
                let path = format!("{parent}{key}");
                let value = value.get();
                match (value.as_bytes()[0], value[1..].trim_ascii_start().bytes().next()) {
                    (b'{', _) if depth < MAX_DEPTH => {
                        if let Ok(inner) = serde_json::from_str(value) {
                            objects.push_back((depth + 1, path + ".", inner));
                        }
                    }
                    (b'[', Some(b'{')) if depth == 0 => {
                        lists.insert(path, value.to_owned());
                    }
                    (b'"' | b'-' | b'0'..=b'9', _) | (b'[', Some(b'0'..=b'9')) => {
                        leaves.insert(path, value.trim_matches('"').chars().take(64).collect());
                    }
                    _ => {}
                }
            }
        }
        Some(Self { line, json: json.to_owned(), leaves, lists })
    }

    /// A boolean, a list, or a path through a list is a text only if it is asked for.
    fn add_unusual_texts(&mut self, asked: &str) {
        let is_asked = |path: &String| [asked].into_iter().chain(asked.split(',')).any(|name| same_name(name, path));
        let may_have_one = ["[", "true", "false"].iter().any(|mark| self.json.contains(mark));
        if may_have_one && !self.leaves.keys().any(is_asked) {
            let paths = all_paths(&self.json);
            let has_children = |path: &String| paths.iter().any(|other| other.starts_with(&format!("{path}.")));
            let texts = paths.iter().filter(|path| is_asked(path) && !has_children(path));
            self.leaves.extend(texts.map(|path| (path.clone(), String::new())));
        }
    }

    fn has_in_two_cases(&self, path: &str) -> bool {
        self.leaves.contains_key(path) && self.leaves.keys().any(|key| key != path && key.eq_ignore_ascii_case(path))
    }

    fn items<'a>(&'a self, list: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.lists.get(list).into_iter().flat_map(|list| objects(list)).filter_map(|(_, found)| match found {
            Found::Event(json) => Self::new(self.line, &json),
            _ => None,
        })
    }

    /// The paths that were asked for, or else those that end in one of the `usual` names, each with its rank.
    fn candidates<'a>(
        &'a self,
        asked: Option<&'a str>,
        usual: &'a [&str],
    ) -> impl Iterator<Item = (&'a str, [usize; 2])> {
        self.leaves.keys().filter_map(move |path| {
            let rank = match asked {
                Some(asked) => [
                    [asked].into_iter().chain(asked.split(',')).position(|name| same_name(name, path))?,
                    usize::from(asked != path),
                ],
                None => [path.matches('.').count(), usual.iter().position(|name| same_name(name, last_key(path)))?],
            };
            Some((path.as_str(), rank))
        })
    }

    fn has(&self, shape: &KnownEvent) -> bool {
        let is_at = |mark: &str, path: &str| if mark.ends_with('.') { path.starts_with(mark) } else { path == mark };
        shape.marks.iter().all(|mark| self.leaves.keys().any(|path| is_at(mark, path)))
    }
}

fn last_key(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// Of the paths that are not rare, the least deep and then the most usual, with the number of events that have it.
fn vote<'a>(events: &[&'a SampledEvent], asked: Option<&'a str>, usual: &'a [&str]) -> Option<(&'a str, usize)> {
    let counts = events.iter().flat_map(|event| event.candidates(asked, usual)).counts();
    let most = *counts.values().max()?;
    let common = counts.into_iter().filter(|(_, count)| 4 * count >= most && *count >= most.min(2));
    common.min_by_key(|&((path, rank), count)| (rank, usize::MAX - count, path)).map(|((path, _), count)| (path, count))
}

/// The key of the list that holds the events, if the objects are mostly pages of events and not events themselves.
fn list_of_events(objects: &[SampledEvent], asked: Option<&str>, asked_time: Option<&str>) -> Option<String> {
    let has_text = |event: &SampledEvent, asked| event.candidates(asked, TEXT_NAMES).next().is_some();
    let (direct, pages): (Vec<_>, Vec<_>) = objects.iter().partition(|object| has_text(object, asked));
    let has_time = |event: &SampledEvent, asked: Option<&str>| match asked {
        Some(_) => event.candidates(asked, &[]).next().is_some(),
        None => !usual_time(&[event], "", &Calendar::default()).is_empty(),
    };
    let holds_events = |page: &SampledEvent, list: &str| {
        page.items(list).next().is_some_and(|mut item| {
            if let Some(asked) = within(list, asked) {
                item.add_unusual_texts(asked);
            }
            // Items with no time of their own are parts of the event that has one.
            let is_part = || !has_time(&item, within(list, asked_time)) && has_time(page, asked_time);
            has_text(&item, within(list, asked)) && !(asked.is_some() && is_part())
        })
    };
    let lists = pages
        .iter()
        .flat_map(|page| page.lists.keys().filter(|list| *list != "errors" && holds_events(page, list)))
        .counts();
    let (list, count) = lists.into_iter().max_by_key(|&(list, count)| (count, list == "data", list))?;
    (count > direct.len()).then(|| list.clone())
}

/// A field of a page's events may be asked for with the list's key in front, or without.
fn within<'a>(list: &str, asked: Option<&'a str>) -> Option<&'a str> {
    asked.map(|asked| asked.strip_prefix(list).and_then(|rest| rest.strip_prefix('.')).unwrap_or(asked))
}

/// The spelling that the events have of a path that was asked for.
fn spelled(asked: &str, seen: &[String]) -> Option<String> {
    fields::find(seen, Some(asked), &[]).map(|place| seen[place].clone())
}

/// What the first of the events that have this path hold there.
fn first_values<'a>(events: impl Iterator<Item = &'a SampledEvent>, path: &str) -> Vec<String> {
    events.filter_map(|event| event.leaves.get(path).cloned()).take(SAMPLE).collect()
}

fn usual_time(events: &[&SampledEvent], text: &str, calendar: &Calendar) -> Vec<String> {
    let counts = events.iter().flat_map(|event| event.leaves.keys()).counts();
    let paths = events.iter().flat_map(|event| event.leaves.keys()).unique();
    let common = paths.filter(|path| 4 * counts[path] >= events.len()).take(HEAD_EVENTS).collect_vec();
    let values = |place: usize| first_values(events.iter().copied(), common[place]);
    let parts = time_field::choose(&common, values, common.iter().position(|path| *path == text), calendar);
    parts.into_iter().map(|place| common[place].clone()).collect()
}

/// See [`JsonPaths::known`].
fn known_paths(events: &[SampledEvent], seen: &[String], options: &InputOptions) -> Vec<String> {
    let is_found = |field: &String| field == WHOLE_RECORD || seen.contains(field);
    if options.keeps_lists || options.fields.iter().all(is_found) {
        return seen.to_vec();
    }
    let others = events.iter().flat_map(|event| all_paths(&event.json));
    seen.iter().cloned().chain(others).unique().take(2 * HEAD_EVENTS).collect()
}

/// The paths of an extra field, as the events spell them. Only a text, as in `a,b`, has more than one.
fn paths_of(field: &str, list: Option<&str>, known: &[String], options: &InputOptions) -> Vec<String> {
    let find = |name: &str| {
        let in_page = list.and_then(|list| within(list, Some(name)));
        options.names_of(name).into_iter().chain(in_page).find_map(|name| spelled(name, known))
    };
    match find(field) {
        Some(path) => vec![path],
        None if options.other_texts.iter().any(|text| text == field) => {
            field.split(',').map(|name| find(name).unwrap_or_else(|| name.trim().to_owned())).collect()
        }
        None => vec![field.to_owned()],
    }
}

/// A tweet's text, after the places where its full text may be.
fn with_full_texts(text: &str, time: &[String]) -> Vec<String> {
    let (parent, name) = text.split_at(text.len() - last_key(text).len());
    let is_tweet = ["text", "full_text"].contains(&name)
        && time.iter().any(|time| ["created_at", "timestamp_ms"].contains(&last_key(time)));
    let others = FULL_TEXTS.into_iter().chain(["text", "full_text"]).map(|path| format!("{parent}{path}"));
    if is_tweet { others.collect() } else { vec![text.to_owned()] }
}

/// Chooses the paths of the text and the time. Returns `None` if more input than `head` is needed.
/// `head` starts on the line with the number `first_line`.
pub fn find_paths(
    name: &str,
    first_line: u64,
    head: &[u8],
    wrapping: Wrapping,
    supply: Supply,
    options: &InputOptions,
) -> Result<Option<JsonPaths>> {
    let mut asked_text = options.text_field.as_deref();
    let mut asked_time = options.time_field.as_deref();
    let head = String::from_utf8_lossy(head);
    let mut read = 0;
    let mut events = Vec::new();
    for (line, found) in wrapping.pieces(&head).take(HEAD_EVENTS) {
        read += 1;
        if let Found::Event(json) = found {
            events.extend(SampledEvent::new(first_line + line, &json));
        }
    }
    let other_text = options.other_texts.first().filter(|_| options.is_text_unused);
    let list = list_of_events(&events, asked_text.or(other_text.map(String::as_str)), asked_time);
    if let Some(list) = &list {
        events = events.iter().flat_map(|page| page.items(list)).take(HEAD_EVENTS).collect();
        asked_text = within(list, asked_text);
        asked_time = within(list, asked_time);
    }
    if let Some(asked) = asked_text {
        events.iter_mut().for_each(|event| event.add_unusual_texts(asked));
    }
    let all = events.iter().collect_vec();
    let is_last_try = supply == Supply::Ended || read == HEAD_EVENTS;
    let seen = events.iter().flat_map(|event| event.leaves.keys()).unique().take(HEAD_EVENTS).cloned().collect_vec();
    let refuse = |role: &str, asked| match events.first() {
        _ if !is_last_try => Ok(None),
        Some(first) => Err(Error::at_line(name, first.line, fields::missing(role, asked, &seen))),
        None => {
            Err(Error::at_line(name, first_line, "it holds no whole JSON object of up to 16 MiB: is --format right?"))
        }
    };

    let shape =
        KNOWN_EVENTS.iter().find(|shape| 2 * events.iter().filter(|event| event.has(shape)).count() > events.len());
    let (text, count) = match (shape.filter(|_| asked_text.is_none()), vote(&all, asked_text, options.text_names)) {
        (Some(shape), found) if found.is_none_or(|(path, _)| path.contains('.') || shape.is_html) => {
            (shape.texts[0], SAMPLE)
        }
        (_, Some(found)) => found,
        _ if options.is_text_unused && !events.is_empty() => ("", events.len()),
        _ => return refuse(options.text_role, asked_text),
    };
    // A lone title deep inside an event is more likely a link's than the event's own.
    let is_doubtful = count == 1 && asked_text.is_none() && text.matches('.').count() > 1 && !text.ends_with("text");
    let wants_more_events = count < SAMPLE && (supply == Supply::Flowing || is_doubtful);
    if wants_more_events && !is_last_try {
        return Ok(None);
    }
    let time = match (asked_time, shape) {
        (Some(asked), _) => match fields::find_each(asked, |name| spelled(name, &seen)) {
            Some(parts) => parts,
            None => return refuse("time", asked_time),
        },
        (None, Some(shape)) => vec![shape.time.to_owned()],
        (None, None) => {
            let is_used = |event: &&SampledEvent| options.is_text_unused || event.leaves.contains_key(text);
            usual_time(&events.iter().filter(is_used).collect_vec(), text, &options.calendar)
        }
    };
    let html_paths = shape.filter(|shape| shape.is_html).map_or(&[][..], |shape| shape.texts);
    let shape = shape.filter(|shape| shape.texts.contains(&text));
    let texts = match (asked_text, shape) {
        _ if options.is_text_unused => Vec::new(),
        (Some(asked), _) if !same_name(asked, text) => {
            asked.split(',').map(|name| spelled(name, &seen).unwrap_or(name.trim().to_owned())).collect()
        }
        (Some(_), _) => vec![text.to_owned()],
        (None, Some(shape)) => shape.texts.iter().map(|&text| text.to_owned()).collect(),
        (None, None) => with_full_texts(text, &time),
    };
    let known = known_paths(&events, &seen, options);
    let of_fields = options.fields.iter().map(|name| paths_of(name, list.as_deref(), &known, options)).collect_vec();
    let mut all = [texts.clone(), time.clone(), of_fields.iter().map(|paths| paths[0].clone()).collect()].concat();
    let mut alternatives = Vec::new();
    for (field, paths) in of_fields.iter().enumerate() {
        all.extend_from_slice(&paths[1..]);
        alternatives.extend(std::iter::repeat_n(field, paths.len() - 1));
    }
    if all.len() > MAX_PATHS {
        return Err(Error::invalid(format!(
            "{name}: at most {MAX_PATHS} fields of an event can be read, with those of the text and the time"
        )));
    }
    let is_case_sensitive = |path: &String| events.iter().any(|event| event.has_in_two_cases(path));
    let case_sensitive = all.iter().positions(is_case_sensitive).fold(0, |bits, path| bits | 1 << path);
    let time_parts: Vec<_> = time.iter().map(|path| first_values(events.iter(), path)).collect();
    Ok(Some(JsonPaths {
        wrapping,
        list,
        all,
        texts: texts.len(),
        times: time.len(),
        alternatives,
        other_texts: options.fields.iter().positions(|name| options.other_texts.contains(name)).collect(),
        first_times: fields::joined_times(&time_parts),
        is_html: html_paths.contains(&text),
        html_paths,
        keeps_lists: options.keeps_lists,
        seen,
        known,
        case_sensitive,
    }))
}
