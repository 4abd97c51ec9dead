//! A listing says what an object holds, so that it can be named, checked and merged without being
//! read. It is JSON lines: a header, then one sorted line per entry. See `store-layout.md`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::binary::placeholder::Placeholder;
use crate::names::digest::{Blake3, json_line};
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;

/// Where an object keeps its own listing.
pub const FILE_NAME: &str = ".mlpkg-listing";
/// No package has this label, since theirs end in a version.
pub(super) const ENVIRONMENT_LABEL: &str = "env";

#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub header: Header,
    pub entries: BTreeMap<RelPath, Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub kind: Kind,
    /// The objects that must stay for as long as this one does.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub references: BTreeSet<ObjectName>,
    /// The object was built without the sandbox, so it may depend on the machine that built it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub impure: bool,
    /// Only environments have this. They are named by it rather than by their contents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge: Option<MergeSpec>,
}

/// An object refers only to kinds that come earlier here, but for a layer, which refers to its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Files at their places in a prefix.
    Package,
    /// A package in which `site-packages/` and `python-include/` stand for those of its Python.
    PythonPackage,
    /// What a build reads, at `source`.
    Source,
    Bytecode,
    Environment,
    Profile,
}

/// All that decides an environment's contents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct MergeSpec {
    pub revision: u32,
    /// Where two members claim one path, the later one wins.
    pub members: Vec<ObjectName>,
    pub location: PrefixPlace,
    /// There is no bytecode for another platform's closure, whose Python cannot run here.
    pub bytecode: bool,
}

/// The path at which programs will see an environment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PrefixPlace {
    /// The environment lies under its own name in this folder.
    Within(String),
    /// The environment lies at exactly this path.
    At(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entry {
    File(File),
    Symlink(String),
    /// A folder is listed only when empty: all other folders are implied.
    Folder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub blake3: Blake3,
    pub size: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<Placeholder>,
}

impl Header {
    pub fn new(kind: Kind) -> Self {
        Self { kind, references: BTreeSet::new(), impure: false, merge: None }
    }

    pub fn parse(line: &str) -> Result<Self> {
        serde_json::from_str(line).context("its header is damaged")
    }
}

impl MergeSpec {
    pub fn name(&self) -> ObjectName {
        ObjectName::new(Blake3::of(json_line(self)), ENVIRONMENT_LABEL)
    }

    /// The text that replaces the members' placeholders.
    pub fn prefix(&self) -> String {
        match &self.location {
            PrefixPlace::Within(folder) => format!("{folder}/{}", self.name()),
            PrefixPlace::At(path) => path.clone(),
        }
    }
}

impl Listing {
    pub fn parse(text: &str) -> Result<Self> {
        let mut lines = text.lines();
        let header = Header::parse(lines.next().unwrap_or_default())?;
        let entries = lines.map(serde_json::from_str).collect::<Result<_, _>>();
        Ok(Self { header, entries: entries.context("an entry is damaged")? })
    }

    pub fn to_text(&self) -> String {
        let mut text = json_line(&self.header);
        text.extend(self.entries.iter().map(|entry| json_line(&entry)));
        text
    }

    /// The name of the object whose listing is `text`.
    pub fn name(header: &Header, text: &str, label: &str) -> ObjectName {
        match &header.merge {
            Some(merge) => merge.name(),
            None => ObjectName::new(Blake3::of(text), label),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = (&RelPath, &File)> {
        self.entries.iter().filter_map(|(path, entry)| Some((path, entry.as_file()?)))
    }
}

impl Entry {
    pub fn as_file(&self) -> Option<&File> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Object names are hashes of this text, so it must never change.
    const TEXT: &str = r#"{"kind":"package"}
["bin/a",{"file":{"blake3":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262","size":0,"executable":true,"placeholder":{"prefix":"/p","mode":"text"}}}]
["bin/b",{"symlink":"a"}]
["var","folder"]
"#;

    #[test]
    fn the_text_is_canonical() {
        assert_eq!(Listing::parse(TEXT).unwrap().to_text(), TEXT);
    }

    #[test]
    fn a_path_that_leaves_the_object_is_damage() {
        assert!(Listing::parse(&TEXT.replace("bin/b", "../b")).is_err());
    }
}
