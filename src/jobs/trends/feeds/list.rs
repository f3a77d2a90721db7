//! A list of feeds: one URL a line, or OPML.

use std::path::Path;

use itertools::Itertools;
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

use crate::support::error::{Error, Result};

pub fn is_web_link(url: &str) -> bool {
    url.split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web)))
}

pub fn read_list(path: &Path) -> Result<Vec<String>> {
    let text = crate::support::files::read_text(path)?;
    let urls = if text.trim_start().starts_with('<') { outlines(&text) } else { Ok(lines(&text)) };
    let urls = urls.map_err(|(line, message)| Error::at_line(path.display(), line, message))?;
    match urls.iter().find(|(_, url)| !is_web_link(url) || url.parse::<ureq::http::Uri>().is_err()) {
        Some((line, url)) => {
            Err(Error::at_line(path.display(), *line, format_args!("{url:?} is not an http or https URL")))
        }
        None if urls.is_empty() => Err(Error::invalid(format!("{} lists no feed", path.display()))),
        None => Ok(urls.into_iter().map(|(_, url)| url).unique().collect()),
    }
}

/// Returns each URL with its line number. A `#` starts a comment only at the start of a word, because URLs contain it.
fn lines(text: &str) -> Vec<(u64, String)> {
    let url = |line: &str| line.split_whitespace().take_while(|word| !word.starts_with('#')).join(" ");
    (1..).zip(crate::support::files::lines(text).map(url)).filter(|(_, url)| !url.is_empty()).collect()
}

fn outlines(text: &str) -> Result<Vec<(u64, String)>, (u64, String)> {
    let (mut reader, mut urls, mut line, mut counted) = (Reader::from_str(text), Vec::new(), 1, 0);
    loop {
        let (event, position) = (reader.read_event(), (reader.buffer_position() as usize).clamp(counted, text.len()));
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..position]).count() as u64;
        counted = position;
        let broken = |error: quick_xml::Error| (line, format!("this is not OPML: {error}"));
        match event.map_err(broken)? {
            Event::Eof => return Ok(urls),
            Event::Start(tag) | Event::Empty(tag) => {
                let mut attributes = tag.attributes().flatten();
                if let Some(url) = attributes.find(|found| found.key.as_ref().eq_ignore_ascii_case("xmlUrl")) {
                    urls.push((line, url.normalized_value(XmlVersion::Implicit1_0).map_err(broken)?.trim().to_owned()));
                }
            }
            _ => {}
        }
    }
}
