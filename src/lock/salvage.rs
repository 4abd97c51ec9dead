//! Saves what it can of a damaged lock, so that mending it moves as few pins as possible.

use super::book::Recorded;
use super::entries::SdistMetadata;
use super::file::{Format, LockFile};
use super::pins::PinnedClosure;
use crate::archive::LOCK_HEADING;

/// Each try parses the text again, and drops at least one entry.
const MAX_TRIES: usize = 16;

/// The two sides of git's conflicts.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Ours,
    Theirs,
}

impl LockFile {
    /// The entries that can still be read. It is `None` for a newer format or for another
    /// program's file, neither of which may be written over.
    pub fn salvage(text: &str) -> Option<Self> {
        let formats = text.lines().filter_map(format_number).map(Format::of);
        let formats = formats.collect::<Result<Vec<_>, _>>().ok()?;
        let is_ours =
            text.contains(LOCK_HEADING.trim_end()) || LOCK_HEADING.starts_with(text.trim());
        if formats.is_empty() && !is_ours {
            return None;
        }
        let mut lock = readable_part(side_of(text, Side::Ours));
        lock.add_missing(readable_part(side_of(text, Side::Theirs)));
        Some(lock)
    }

    /// Leaves the pins as mere preferences, so that every closure is solved again.
    pub fn distrust(&mut self) {
        self.pins.change_all(&|closure| {
            closure.request.channels.clear();
            closure.conda.iter_mut().for_each(|package| package.provides.clear());
            closure.sdists.iter_mut().for_each(|sdist| sdist.metadata = SdistMetadata::default());
        });
        self.book.retain(Recorded::is_whole);
        // The recipes come after the seeds, so without one the last seed may have been cut.
        if self.book.entries().next().is_none() {
            self.seeds.pop();
        }
        self.seeds.retain(|seed| seed.check().is_ok());
    }

    fn add_missing(&mut self, other: Self) {
        for theirs in other.pins.closures {
            match self.pins.closures.iter_mut().find(|ours| ours.key() == theirs.key()) {
                Some(ours) => ours.add_missing(theirs),
                None => self.pins.closures.push(theirs),
            }
        }
        for theirs in other.seeds {
            if self.seed(theirs.platform).is_none() {
                self.seeds.push(theirs);
            }
        }
        self.book.add_missing(other.book);
    }
}

impl PinnedClosure {
    fn add_missing(&mut self, mut other: Self) {
        other.conda.retain(|theirs| self.conda.iter().all(|ours| ours.name != theirs.name));
        other.sources.retain(|theirs| self.sources.iter().all(|ours| ours.name != theirs.name));
        other.wheels.retain(|theirs| self.wheels.iter().all(|ours| ours.name != theirs.name));
        other.sdists.retain(|theirs| self.sdists.iter().all(|ours| ours.name != theirs.name));
        self.conda.extend(other.conda);
        self.sources.extend(other.sources);
        self.wheels.extend(other.wheels);
        self.sdists.extend(other.sdists);
    }
}

/// The number in a line such as `format = 2`, however it is spaced.
fn format_number(line: &str) -> Option<u32> {
    let (_, value) = line.split_once('=').filter(|(key, _)| key.trim() == "format")?;
    value.split('#').next()?.trim().parse().ok()
}

/// The text with each of git's conflicts settled in favour of `wanted`.
fn side_of(text: &str, wanted: Side) -> String {
    let mut kept = String::new();
    let mut is_keeping = true;
    for line in text.lines() {
        match line.get(..7) {
            Some("<<<<<<<") => is_keeping = wanted == Side::Ours,
            Some("|||||||") => is_keeping = false,
            Some("=======") => is_keeping = wanted == Side::Theirs,
            Some(">>>>>>>") => is_keeping = true,
            _ if is_keeping => kept.extend([line, "\n"]),
            _ => {}
        }
    }
    kept
}

/// The entries that are not damaged. Of a text with much damage, only those before it.
fn readable_part(mut text: String) -> LockFile {
    for attempt in 0..MAX_TRIES {
        let error = match LockFile::parse_parts(&text) {
            Ok((lock, _)) => return lock,
            Err(error) => error,
        };
        let span = error.downcast_ref().and_then(toml::de::Error::span);
        let line_end = |start| Some(start + text.get(start..)?.find('\n')?);
        let damage = span.and_then(|span| line_end(span.start)).unwrap_or(text.len());
        let start = text[..damage].rfind("\n[").map_or(0, |before| before + 1);
        if attempt < MAX_TRIES / 2 {
            text.drain(start..start + entry_length(&text[start..]));
        } else {
            text.truncate(start);
        }
    }
    LockFile::default()
}

/// The length of the table that `text` starts with, and of the tables in that one.
fn entry_length(text: &str) -> usize {
    let heading = text.lines().next().unwrap_or_default();
    let inside = format!("{}.", heading.trim_matches(['[', ']']));
    let mut starts = text.match_indices("\n[").map(|(before, _)| before + 1);
    let next = starts.find(|&start| !text[start..].trim_start_matches('[').starts_with(&inside));
    next.unwrap_or(text.len())
}
