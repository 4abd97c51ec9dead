//! Writes what conda and pip leave in a prefix about its packages, since other tools look for that.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::merge::{Python, SITE_PACKAGES};
use super::packages::Member;
use super::unpack_wheel::INSTALLER;
use crate::lock::CondaPackage;
use crate::names::digest::{Blake3, json_line};
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::plan::{ClosurePlan, Method};
use crate::store::Store;
use crate::store::listing::Entry;

/// No package has this label, since theirs end in a version.
pub(crate) const RECORDS: &str = "records";

/// The files' texts, by the paths that they would have in a Python package.
pub(super) struct Records(BTreeMap<String, String>);

impl Records {
    /// `members` has the objects of the closure's packages.
    pub fn of(store: &Store, closure: &ClosurePlan, members: &[Member]) -> Result<Self> {
        let mut files = BTreeMap::from([("conda-meta/history".into(), String::new())]);
        for (package, member) in closure.packages.iter().zip(members) {
            if let Method::Conda(file) = &package.method {
                let CondaPackage { name, version, build, .. } = &file.package;
                files.insert(
                    format!("conda-meta/{name}-{version}-{build}.json"),
                    conda_record(&file.package)?,
                );
            }
            let Some(direct_url) = &package.direct_url else { continue };
            let entries = store.listing(&member.object)?.entries;
            let is_metadata = |folder: &&str| {
                folder
                    .strip_prefix(SITE_PACKAGES)
                    .is_some_and(|rest| rest.matches('/').count() == 1)
                    && folder.ends_with(".dist-info")
            };
            if let Some(folder) = entries.keys().map(RelPath::folder).find(is_metadata) {
                files.insert(format!("{folder}/direct_url.json"), direct_url.to_string());
            }
        }
        Ok(Self(files))
    }

    /// It stands last among an environment's members, whose name thus covers the files. No object has it.
    pub fn name(&self) -> ObjectName {
        ObjectName::new(Blake3::of(json_line(&self.0)), RECORDS)
    }

    /// Each file's text, by its place in a prefix that has this Python.
    pub fn placed(&self, python: Option<&Python>) -> Result<BTreeMap<RelPath, &str>> {
        let placed = self.0.iter().map(|(path, text)| {
            let python = python.filter(|_| path.starts_with(SITE_PACKAGES));
            let path = python.map_or(path.clone(), |python| format!("{}/{path}", python.stdlib));
            Ok((RelPath::new(path)?, text.as_str()))
        });
        placed.collect()
    }
}

/// Whether the file at `path` of an environment is a record, rather than a package's own.
pub(super) fn is_record(path: &RelPath, entries: &BTreeMap<RelPath, Entry>) -> bool {
    let is_of_wheel = || {
        let installer = entries.get(format!("{}/INSTALLER", path.folder()).as_str());
        installer.and_then(Entry::as_file).is_some_and(|file| file.blake3 == Blake3::of(INSTALLER))
    };
    (path.starts_with("conda-meta/") && path.ends_with(".json"))
        || (path.ends_with(".dist-info/direct_url.json") && is_of_wheel())
}

/// It lists no files, so that conda has nothing to remove.
fn conda_record(package: &CondaPackage) -> Result<String> {
    let CondaPackage { name, version, build, channel, subdir, file, sha256, size, depends, .. } =
        package;
    let number = build.rsplit('_').find_map(|part| part.parse::<u32>().ok());
    Ok(serde_json::to_string_pretty(&json!({
        "name": name,
        "version": version,
        "build": build,
        "build_number": number.unwrap_or_default(),
        "channel": channel,
        "subdir": subdir,
        "fn": file,
        "sha256": sha256,
        "size": size.unwrap_or_default(),
        "depends": depends,
        "files": [],
    }))?)
}
