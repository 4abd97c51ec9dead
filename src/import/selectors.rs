//! The `# [linux and not aarch64]` that conda's tools allow after a line of YAML.

use std::iter::Peekable;
use std::str::SplitWhitespace;

use crate::names::platform::Platform;

/// No real selector is longer, and reading one recurses at each bracket.
const MAX_LENGTH: usize = 200;

/// Empties the lines that are for other platforms, with those indented below them.
pub(super) fn apply(text: &str, platform: Platform) -> String {
    let mut kept = String::new();
    let mut skips_below = None;
    for line in text.lines() {
        let indent = line.len() - line.trim_start().len();
        let is_blank = line.trim().is_empty() || line.trim_start().starts_with('#');
        if !is_blank && skips_below.is_none_or(|parent| indent <= parent) {
            skips_below = (selects(line, platform) == Some(false)).then_some(indent);
        }
        if is_blank || skips_below.is_none() {
            kept.push_str(line);
        }
        kept.push('\n');
    }
    kept
}

/// It is `None` where the line has no comment, or one that is no selector of platforms.
fn selects(line: &str, platform: Platform) -> Option<bool> {
    let mut comments = line.split('#').skip(1);
    let (selector, _) =
        comments.find_map(|comment| comment.trim().strip_prefix('[')?.split_once(']'))?;
    if selector.len() > MAX_LENGTH {
        return None;
    }
    let spaced = selector.replace('(', " ( ").replace(')', " ) ");
    let mut reader = Reader { words: spaced.split_whitespace().peekable(), platform };
    reader.any().filter(|_| reader.words.next().is_none())
}

struct Reader<'a> {
    words: Peekable<SplitWhitespace<'a>>,
    platform: Platform,
}

impl Reader<'_> {
    fn any(&mut self) -> Option<bool> {
        let mut holds = self.all()?;
        while self.words.next_if_eq(&"or").is_some() {
            holds |= self.all()?;
        }
        Some(holds)
    }

    fn all(&mut self) -> Option<bool> {
        let mut holds = self.one()?;
        while self.words.next_if_eq(&"and").is_some() {
            holds &= self.one()?;
        }
        Some(holds)
    }

    fn one(&mut self) -> Option<bool> {
        match self.words.next()? {
            "not" => self.one().map(|holds| !holds),
            "(" => self.any().filter(|_| self.words.next() == Some(")")),
            "linux" | "unix" => Some(true),
            "linux64" | "x86" | "x86_64" => Some(self.platform == Platform::Linux64),
            "aarch64" => Some(self.platform == Platform::LinuxAarch64),
            "ppc64le" => Some(self.platform == Platform::LinuxPpc64le),
            "osx" | "osx64" | "arm64" | "win" | "win32" | "win64" | "linux32" | "s390x" => {
                Some(false)
            }
            _ => None,
        }
    }
}
