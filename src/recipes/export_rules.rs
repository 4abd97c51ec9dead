//! The `[export]` table of a recipe or a manifest: what a prefix needs in order to run from any folder.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::names::relpath::RelPath;
use crate::names::serde_as_text;
use crate::recipes::variables::Variables;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ExportRules {
    /// Stand in for the paths that are compiled into programs.
    pub env: Variables,
    pub exclude: Vec<PathPattern>,
    /// Wins over every way to exclude.
    pub keep: Vec<PathPattern>,
    /// Text files with a syntax of their own for "the prefix", and that syntax.
    pub prefix_in: BTreeMap<PathPattern, String>,
}

/// A glob as `.gitignore` reads it: without a `/` it matches a name at any depth, and a folder
/// stands for all that is in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathPattern {
    glob: glob::Pattern,
    anchored: bool,
}

impl PathPattern {
    pub fn matches(&self, path: &RelPath) -> bool {
        let options = glob::MatchOptions { require_literal_separator: true, ..Default::default() };
        let matches = |text| self.glob.matches_with(text, options);
        if self.anchored {
            path.ancestors().chain([path.as_str()]).any(matches)
        } else {
            path.split('/').any(matches)
        }
    }
}

impl FromStr for PathPattern {
    type Err = anyhow::Error;

    fn from_str(written: &str) -> Result<Self> {
        let text = written.trim_end_matches('/');
        ensure!(!text.is_empty(), "`{written}` names no file");
        let glob = glob::Pattern::new(text.trim_start_matches("./").trim_start_matches('/'));
        let glob = glob.with_context(|| format!("`{written}` is not a pattern"))?;
        Ok(Self { glob, anchored: text.contains('/') })
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lead = if self.anchored && !self.glob.as_str().contains('/') { "/" } else { "" };
        write!(f, "{lead}{}", self.glob)
    }
}

serde_as_text!(PathPattern);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slash_ties_a_pattern_to_the_top() {
        let path = RelPath::new("lib/a/tests/x.py").unwrap();
        let matches = |text: &str| text.parse::<PathPattern>().unwrap().matches(&path);
        for text in ["tests", "tests/", "*.py", "/lib", "lib/*/tests", "**/tests/*.py"] {
            assert!(matches(text), "{text}");
        }
        for text in ["test", "/tests", "lib/*.py", "a/tests"] {
            assert!(!matches(text), "{text}");
        }
    }
}
