//! A list of feeds: one URL a line, or OPML.

use std::path::Path;

use itertools::Itertools;
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

use crate::error::{Error, Result};

pub fn is_web_link(url: &str) -> bool {
    url.split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web)))
}

pub fn read_list(path: &Path) -> Result<Vec<String>> {
    let text = crate::files::read_text(path)?;
    let urls = if text.trim_start().starts_with('<') { outlines(&text) } else { Ok(lines(&text)) };
    let urls = urls.map_err(|(line, fault)| Error::at_line(path.display(), line, fault))?;
    match urls.iter().find(|(_, url)| !is_web_link(url) || url.parse::<ureq::http::Uri>().is_err()) {
        Some((line, url)) => {
            Err(Error::at_line(path.display(), *line, format_args!("{url:?} is not an http or https URL")))
        }
        None if urls.is_empty() => Err(Error::invalid(format!("{} lists no feed", path.display()))),
        None => Ok(urls.into_iter().map(|(_, url)| url).unique().collect()),
    }
}

/// A `#` inside a URL is part of it.
fn lines(text: &str) -> Vec<(u64, String)> {
    let url = |line: &str| line.split_whitespace().take_while(|word| !word.starts_with('#')).join(" ");
    (1..).zip(crate::files::lines(text).map(url)).filter(|(_, url)| !url.is_empty()).collect()
}

fn outlines(text: &str) -> Result<Vec<(u64, String)>, (u64, String)> {
    let (mut reader, mut urls, mut line, mut counted) = (Reader::from_str(text), Vec::new(), 1, 0);
    loop {
        let (event, place) = (reader.read_event(), (reader.buffer_position() as usize).clamp(counted, text.len()));
        line +=
            memchr::memchr_iter(b'\n', &text.as_bytes()[std::mem::replace(&mut counted, place)..place]).count() as u64;
        let broken = |error: quick_xml::Error| (line, format!("this is not OPML: {error}"));
        match event.map_err(broken)? {
            Event::Eof => return Ok(urls),
            Event::Start(tag) | Event::Empty(tag) => {
                if let Some(url) =
                    tag.attributes().flatten().find(|attribute| attribute.key.as_ref().eq_ignore_ascii_case("xmlUrl"))
                {
                    urls.push((line, url.normalized_value(XmlVersion::Implicit1_0).map_err(broken)?.trim().to_owned()));
                }
            }
            _ => {}
        }
    }
}
