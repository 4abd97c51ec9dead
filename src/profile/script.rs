//! A Python script that names its own dependencies in a comment, as PEP 723 has it.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::blueprint::Blueprint;
use super::written::Written;
use crate::catalog::Catalog;
use crate::lock::LockFile;

/// The block is near the top, and what follows may be any amount of data.
const MAX_BYTES_READ: u64 = 1 << 20;
const OPENING: &str = "# /// script";
const CLOSING: &str = "# ///";

pub(crate) struct PythonScript {
    path: PathBuf,
    /// The block as a pyproject.toml, with each key on the line that it has in the script.
    pyproject: String,
}

impl PythonScript {
    /// `None` if the file has no block.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let mut bytes = Vec::new();
        fs_err::File::open(path)?.take(MAX_BYTES_READ).read_to_end(&mut bytes)?;
        let text =
            String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let pyproject =
            block_in(&text).with_context(|| format!("cannot read {}", path.display()))?;
        let path = fs_err::canonicalize(path)?;
        Ok(pyproject.map(|pyproject| Self { path, pyproject }))
    }

    /// A script that needs only Python.
    pub fn plain(path: &Path) -> Result<Self> {
        Ok(Self { path: fs_err::canonicalize(path)?, pyproject: "[project]".into() })
    }

    /// All that its closure depends on.
    pub(super) fn identity(&self) -> (&str, Option<&Path>) {
        (self.pyproject.trim(), self.path.parent())
    }

    pub(super) fn blueprint(&self) -> Result<Blueprint> {
        let written = Written::parse(self.pyproject.clone(), Some(&self.path));
        let written = written.with_context(|| format!("cannot read {}", self.path.display()))?;
        let text = written.translation.map(|translation| translation.text).unwrap_or_default();
        let catalog = Catalog::for_project(self.path.parent().unwrap_or(&self.path))?;
        Blueprint::new(text, LockFile::default(), catalog)
    }
}

fn block_in(text: &str) -> Result<Option<String>> {
    let lines: Vec<_> = text.split(['\n', '\r']).map(str::trim_end).collect();
    let mut openings = (0..lines.len()).filter(|&at| lines[at] == OPENING);
    let Some(start) = openings.next() else { return Ok(None) };
    let comment: Vec<_> = lines[start + 1..]
        .iter()
        .take_while(|line| line.starts_with('#') || line.is_empty())
        .collect();
    let Some(length) = comment.iter().position(|line| **line == CLOSING) else {
        bail!("line {}: the block has no `{CLOSING}` at its end", start + 1);
    };
    if let Some(second) = openings.next() {
        bail!("line {}: a script has only one `{OPENING}` block", second + 1);
    }
    let keys = comment[..length].iter().map(|line| {
        line.strip_prefix('#').map_or("", |rest| rest.strip_prefix(' ').unwrap_or(rest))
    });
    Ok(Some(format!("{}[project]\n{}\n", "\n".repeat(start), keys.collect::<Vec<_>>().join("\n"))))
}
