//! A followed name, under which one file after another is written. This chooses the file to read next.

use std::cell::Cell;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use super::listing::Listing;
use super::owners::Owners;
use super::reporter::Reporter;
use super::rotation;
use super::segment::{Head, OpenSegment, Segment, read_from};
use crate::input::source::named::Raw;
use crate::input::source::opened::Opened;
use crate::input::source::position::{Bookmark, Finished};
use crate::input::{InputOptions, Origin};
use crate::support::error::{Context, Result};
use crate::support::files::Extent;

/// A file can begin to grow with no change to its folder.
const LIST_EVERY: Duration = Duration::from_secs(1);

pub struct FollowedLog {
    pub reporter: Reporter,
    pub listing: Listing,
    pub owners: Owners,
    /// A name that a pattern has found is given up once its files are gone.
    pub is_match: bool,
    pub options: InputOptions,
    /// The end of the last chunk that was sent.
    pub bookmark: Bookmark,
    /// The first lines of a new file may be too few or too odd to show its layout, so the last one's is kept.
    pub layout: Option<Arc<Origin>>,
    /// The file before, to which a process that has not reopened the log may still write.
    previous: Option<OpenSegment>,
    /// The texts of files that had only a header. Many may be alike, so none of them can mark a place in the log.
    bare_headers: Vec<Extent>,
}

impl FollowedLog {
    pub fn new(reporter: Reporter, owners: Owners, is_match: bool, options: InputOptions, bookmark: Bookmark) -> Self {
        let listing = Listing::new(&reporter.path);
        Self {
            reporter,
            listing,
            owners,
            is_match,
            options,
            bookmark,
            layout: None,
            previous: None,
            bare_headers: Vec::new(),
        }
    }

    pub fn name(&self) -> String {
        self.reporter.path.display().to_string()
    }

    pub fn opener(&self) -> impl FnOnce(Box<dyn Read>) -> Result<Opened> + use<> {
        let layout = self.layout.clone();
        let name = self.name();
        let options = self.options.clone();
        move |bytes| Opened::like(layout, name, Raw::new(bytes, None), &options, true, true)
    }

    pub fn should_list(&self) -> bool {
        self.listing.is_stale() || self.listing.age() > LIST_EVERY
    }

    fn segments(&mut self) -> io::Result<Vec<Segment>> {
        self.listing.segments(self.bookmark.inode)
    }

    pub fn after(&mut self, finished: &Finished) -> io::Result<Vec<Segment>> {
        let mut later = rotation::after(self.segments()?, finished);
        later.retain(|segment| segment.is_live() || !self.bare_headers.contains(&segment.identity().head));
        later.retain(|segment| !self.owners.is_anothers(segment, self.reporter.id));
        Ok(later)
    }

    /// The file that is being read, and those after it.
    pub fn unfinished(&mut self) -> io::Result<Vec<Segment>> {
        self.after(&self.bookmark.previous.unwrap_or_default())
    }

    /// The unfinished files before the one with this inode, if that is among them. A file that has been renamed may have
    /// been copied and truncated first.
    pub fn before_own(&mut self, inode: u64) -> io::Result<Option<Vec<Segment>>> {
        let mut unfinished = self.unfinished()?;
        let place = unfinished.iter().position(|segment| segment.inode == inode);
        unfinished.truncate(place.unwrap_or(0));
        Ok(place.map(|_| unfinished))
    }

    /// Finds the file of the bookmark again, if one had been begun and it is still there.
    pub fn resume(&mut self) -> io::Result<Option<OpenSegment>> {
        let known = self.bookmark.file();
        if self.bookmark.previous.is_none() {
            let segments = self.segments()?;
            let place = segments.iter().rposition(|segment| segment.head.starts_with(known.head));
            let rotations = segments.iter().filter(|segment| !segment.is_live()).count();
            self.bookmark.previous = Some(rotation::before(&segments, place.unwrap_or(rotations)));
        }
        self.find_olddir()?;
        self.reopen_previous()?;
        loop {
            let is_renamed = self.listing.live_inode() != Some(known.inode);
            let mut renamed = if is_renamed { self.listing.find(known) } else { None };
            if renamed.is_some() {
                let copies = self.before_own(known.inode)?.unwrap_or_default();
                renamed = copies.into_iter().find(|copy| copy.head.starts_with(known.head)).or(renamed);
            }
            // The live file may have been truncated and given the same header, so an older copy comes first.
            let mut unfinished = self.unfinished()?.into_iter();
            let has_head = |segment: &Segment| known.head.len > 0 && segment.head.starts_with(known.head);
            let Some(found) = renamed.or_else(|| unfinished.find(has_head)) else {
                if known.head.len > 0 && self.listing.find_folder(has_head) {
                    continue;
                }
                break;
            };
            if let Some(open) = found.open()? {
                self.owners.claim(&open.segment, self.reporter.id);
                return Ok(Some(open));
            }
        }
        if known.head.len > 0 {
            self.reporter.say("the file that was being read is gone, so any lines added to it since are left out");
        } else if !self.is_match && self.listing.live_inode().is_none() {
            self.reporter.say("waiting for this file to appear");
        }
        self.bookmark = self.bookmark.at_next_file();
        Ok(None)
    }

    /// If no rotation is in sight, looks for the file before, or for a later one that starts as the bookmark's does.
    fn find_olddir(&mut self) -> io::Result<()> {
        let head = self.bookmark.head;
        let previous = self.bookmark.previous.unwrap_or_default();
        let is_known = |segment: &Segment| {
            let is_previous = !segment.head.is_empty() && segment.identity().head == previous.file.head;
            is_previous || (segment.modified > previous.modified && segment.head.starts_with(head))
        };
        if self.segments()?.iter().all(Segment::is_live) {
            self.listing.find_folder(is_known);
        }
        Ok(())
    }

    fn reopen_previous(&mut self) -> io::Result<()> {
        let Some(Finished { file, offset: Some(offset), .. }) = self.bookmark.previous else { return Ok(()) };
        if let Some(segment) = self.listing.find(file).filter(|segment| !segment.is_compressed) {
            self.previous = Segment { size: offset.min(segment.size), ..segment }.open()?;
        }
        Ok(())
    }

    /// Waits for the oldest file that has not been read. Returns `None` if the name is given up.
    pub fn open_next(&mut self) -> Result<Option<OpenSegment>> {
        loop {
            let Some(next) = self.unfinished().context(self.name())?.into_iter().next() else {
                if self.is_match && self.listing.live_inode().is_none() && self.previous.is_none() {
                    return Ok(None);
                }
                self.wait_for_a_file()?;
                continue;
            };
            if let Some(fault) = &next.fault {
                self.say_unreadable(&next, fault);
                self.bookmark.previous = Some(next.finished(None));
                self.previous = None;
            } else if self.owners.claim(&next, self.reporter.id)
                && let Some(open) = next.open().context(self.name())?
            {
                return Ok(Some(open));
            }
        }
    }

    fn wait_for_a_file(&mut self) -> Result<()> {
        loop {
            self.read_late_lines()?;
            self.reporter.wait_for_growth()?;
            if self.should_list() {
                return Ok(());
            }
        }
    }

    pub fn say_unreadable(&self, segment: &Segment, fault: &str) {
        let path = segment.path.display();
        self.reporter.say(format_args!("any unread lines in {path} are left out: {fault}"));
    }

    /// Notes that a file has been read to its end, which is the bookmark's offset.
    pub fn finish(&mut self, done: OpenSegment, has_records: bool) -> io::Result<()> {
        if done.segment.head.is_empty() {
            return Ok(());
        }
        if !has_records && done.segment.head.is_short() {
            self.bare_headers.push(done.segment.identity().head);
            return Ok(());
        }
        let finished = done.segment.finished(Some(self.bookmark.offset));
        let segments = self.segments()?;
        let has_its_lines = |other: &Segment| {
            if other.head.is_empty() {
                other.modified == finished.modified
            } else {
                other.head.agrees_with(&done.segment.head)
            }
        };
        let is_kept = segments.iter().any(has_its_lines) || self.listing.find(finished.file).is_some();
        if !is_kept && let Some(next) = rotation::after(segments, &finished).first().filter(|next| !next.is_live()) {
            let next = next.path.display();
            self.reporter.say(format_args!("rotation has overtaken reading, so any files before {next} are left out"));
        }
        self.bookmark.previous = Some(finished);
        self.previous = if done.segment.is_compressed { None } else { Some(done) };
        Ok(())
    }

    /// Sends the records that have been added to the file before.
    pub fn read_late_lines(&mut self) -> Result<()> {
        let Some(mut previous) = self.previous.take() else { return Ok(()) };
        let size_before = previous.segment.size;
        let is_removed = previous.is_removed().context(self.name())?;
        previous.refresh().context(self.name())?;
        if previous.segment.size > size_before {
            // A rotation by hand may write the next copy over it.
            if !previous.segment.head.is_still_in(&previous.file) {
                return Ok(());
            }
            previous.segment.head = Head::of_plain(&previous.file).context(self.name())?;
            self.send_rest_of(&previous)?;
        }
        // Holding a removed file would keep its space on the disk.
        if !is_removed {
            self.previous = Some(previous);
        }
        Ok(())
    }

    fn send_rest_of(&mut self, previous: &OpenSegment) -> Result<()> {
        let seek = |offset| Ok(Box::new(read_from(&previous.file, offset)?) as Box<dyn Read>);
        let mut opened = self.opener()(seek(0).context(self.name())?)?;
        let offset = self.bookmark.previous.and_then(|finished| finished.offset).unwrap_or(0);
        let first = opened.skip_to(offset, seek).context(self.name())?;
        self.reporter.note_growth();
        let bookmark = Cell::new(self.bookmark);
        let place = |read| {
            bookmark.set(Bookmark { previous: Some(previous.segment.finished(Some(first + read))), ..self.bookmark });
            self.reporter.place(Some(bookmark.get()))
        };
        self.reporter.chunker.clone().split_ended(opened, &place)?;
        self.bookmark = bookmark.get();
        Ok(())
    }
}
