//! A mirrored subdir's `repodata.json`, which lists only the packages that were saved.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::fetch::Fetcher;
use crate::lock::CondaPackage;
use crate::names::digest::Sha256;
use crate::names::platform::Platform;
use crate::os::disk::{if_present, write_atomically};
use crate::report;

const FILE_NAME: &str = "repodata.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Repodata {
    packages: Map<String, Value>,
    #[serde(rename = "packages.conda")]
    conda_packages: Map<String, Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Repodata {
    fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE_NAME);
        let parsed = if_present(fs_err::read(&path))?.map(|json| serde_json::from_slice(&json));
        parsed.transpose().with_context(|| format!("cannot read {}", path.display()))
    }

    fn table(&mut self, file: &str) -> &mut Map<String, Value> {
        if file.ends_with(".conda") { &mut self.conda_packages } else { &mut self.packages }
    }

    fn has(&mut self, file: &str, sha256: Sha256) -> bool {
        self.table(file).get(file).is_some_and(|record| record["sha256"] == sha256.to_string())
    }
}

pub fn has(folder: &Path, file: &str, sha256: Sha256) -> Result<bool> {
    Ok(Repodata::read(folder)?.is_some_and(|mut repodata| repodata.has(file, sha256)))
}

/// Adds `packages` to the index in `folder`.
pub fn add(folder: &Path, packages: &[(Platform, &CondaPackage)], fetcher: &Fetcher) -> Result<()> {
    let found = Repodata::read(folder)?;
    let exists = found.is_some();
    let mut repodata = found.unwrap_or_default();
    let new: Vec<_> = packages
        .iter()
        .filter(|(_, package)| !repodata.has(&package.file, package.sha256))
        .collect();
    if exists && new.is_empty() {
        return Ok(());
    }
    let names =
        new.iter().map(|(_, package)| package.name.parse()).collect::<Result<Vec<_>, _>>()?;
    // A lock has no build numbers and no constraints, which solving against the mirror needs.
    let published = new.first().map_or(Ok(Vec::new()), |(platform, package)| {
        fetcher.conda_builds(std::slice::from_ref(&package.channel), *platform, &names)
    });
    let published = published.unwrap_or_else(|error| {
        report::warn(format_args!("listing packages by what the lock says of them: {error:#}"));
        Vec::new()
    });
    let published: HashMap<_, _> = published
        .into_iter()
        .map(|record| (record.identifier.to_string(), record.package_record))
        .collect();
    for (_, package) in new {
        let CondaPackage { name, version, build, subdir, file, sha256, depends, .. } = package;
        let mut record = match published.get(file) {
            Some(record) => serde_json::to_value(record)?,
            None => json!({
                "name": name, "version": version, "build": build, "build_number": 0,
                "subdir": subdir, "depends": depends,
            }),
        };
        record["sha256"] = json!(sha256);
        record["size"] = json!(fs_err::metadata(folder.join(file))?.len());
        repodata.table(file).insert(file.clone(), record);
    }
    let subdir = folder.file_name().unwrap_or_default().to_string_lossy();
    repodata.rest.entry("info").or_insert(json!({ "subdir": subdir }));
    fs_err::create_dir_all(folder)?;
    write_atomically(&folder.join(FILE_NAME), &serde_json::to_vec(&repodata)?)
}
