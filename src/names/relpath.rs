//! Paths that cannot leave the folder that they are relative to.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::names::serde_as_text;

/// A non-empty UTF-8 path with no NUL, no leading `/`, and no empty, `.` or `..` component.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelPath(Arc<str>);

impl RelPath {
    /// Drops `.` and empty components, which archives often have, and refuses all other oddities.
    pub fn new(text: impl AsRef<str>) -> Result<Self> {
        let text = text.as_ref();
        ensure!(!text.starts_with('/'), "the path {text:?} is absolute");
        ensure!(!text.contains('\0'), "the path {text:?} contains a NUL");
        let is_odd = |part: &[u8]| matches!(part, b"" | b"." | b"..");
        if !text.as_bytes().split(|&byte| byte == b'/').any(is_odd) {
            return Ok(Self(text.into()));
        }
        let parts: Vec<_> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        ensure!(!parts.contains(&".."), "the path {text:?} contains `..`");
        ensure!(!parts.is_empty(), "the path {text:?} names no file");
        Ok(Self(parts.join("/").into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The folder that holds this path; empty at the top.
    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// Every folder above this path, outermost first.
    pub fn ancestors(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.match_indices('/').map(|(end, _)| &self.0[..end])
    }

    /// What follows `folder/`, if this path lies below it.
    pub fn below(&self, folder: &str) -> Option<&str> {
        self.0.strip_prefix(folder)?.strip_prefix('/')
    }

    /// Where a symlink at this path leads, by text alone. `None` if that is not below the root.
    pub fn follow(&self, target: &str) -> Option<Self> {
        if target.starts_with('/') {
            return None;
        }
        let mut parts: Vec<_> = self.0.split('/').collect();
        parts.pop();
        for part in target.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()?),
                _ => parts.push(part),
            }
        }
        Self::new(parts.join("/")).ok()
    }

    /// The relative path from this file's folder to `target`, which is relative to the same root.
    pub fn route_to(&self, target: &str) -> String {
        let from: Vec<_> = self.folder().split('/').filter(|part| !part.is_empty()).collect();
        let to: Vec<_> = target.split('/').filter(|part| !part.is_empty()).collect();
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let mut route = vec![".."; from.len() - shared];
        route.extend(&to[shared..]);
        if route.is_empty() { ".".into() } else { route.join("/") }
    }
}

/// Every folder that is above one of `paths`.
pub fn folders_above<'a>(paths: impl IntoIterator<Item = &'a RelPath>) -> HashSet<&'a str> {
    let mut folders = HashSet::new();
    for path in paths {
        for folder in path.ancestors().rev() {
            if !folders.insert(folder) {
                break;
            }
        }
    }
    folders
}

impl FromStr for RelPath {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Deref for RelPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for RelPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<Path> for RelPath {
    fn as_ref(&self) -> &Path {
        Path::new(self.as_str())
    }
}

serde_as_text!(RelPath);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_tidied_or_refused() {
        assert_eq!(RelPath::new("./lib//a/").unwrap().as_str(), "lib/a");
        for bad in ["", ".", "/etc", "a/../b", "a\0"] {
            assert!(RelPath::new(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn links_are_followed_only_inside_the_root() {
        let link = RelPath::new("lib/a/link").unwrap();
        assert_eq!(link.follow("../../bin/x").unwrap().as_str(), "bin/x");
        assert_eq!(link.follow("../../../x"), None);
        assert_eq!(link.follow("/x"), None);
    }

    #[test]
    fn routes_are_shortest() {
        let file = RelPath::new("lib/a/file").unwrap();
        assert_eq!(file.route_to("lib"), "..");
        assert_eq!(file.route_to("lib/a"), ".");
        assert_eq!(file.route_to("bin/x"), "../../bin/x");
        assert_eq!(file.route_to(""), "../..");
    }
}
