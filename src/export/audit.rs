//! Refuses a prefix that would need more from its host than glibc and the NVIDIA driver.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};

use super::files::{Content, Files};
use crate::error::Hint;
use crate::names::platform::{MajorMinor, Platform};
use crate::names::relpath::RelPath;
use crate::realise::linkage::{self, Linkage};
use crate::store::listing::Entry;

/// The machines that an export is for.
pub struct Hosts {
    pub platform: Platform,
    /// Only if the manifest states it.
    pub glibc: Option<MajorMinor>,
    /// Patterns for the libraries that they may lack.
    pub optional_libraries: BTreeSet<String>,
}

pub fn audit(files: &Files, hosts: &Hosts) -> Result<Linkage> {
    let mut entries = BTreeMap::new();
    let mut loadable = Vec::new();
    for (path, item) in files {
        let entry = match &item.content {
            Content::Stored(stored) => Entry::File(stored.file.clone()),
            Content::Symlink(target) => Entry::Symlink(target.clone()),
            Content::Made { .. } | Content::Folder => continue,
        };
        entries.insert(path.clone(), entry);
        let elf = item.elf().filter(|elf| elf.platform == Some(hosts.platform));
        if let Some(elf) = elf.filter(|_| !linkage::is_link_time_only(path)) {
            loadable.push((path.clone(), elf.clone()));
        }
    }
    let read = |path: &RelPath| files.get(path)?.content.read().ok();
    let linkage = Linkage::new(&loadable, &entries, &hosts.optional_libraries);
    let linkage = linkage.excusing_plug_ins(&loadable, files.keys(), &read)?;
    if !linkage.missing.is_empty() {
        let lines: Vec<_> = linkage::describe(&linkage.missing).collect();
        return Err(anyhow!("these libraries would be missing:\n{}", lines.join("\n"))
            .hint("add the packages that have them, or leave their users out with `--exclude`")
            .hint("name those that the hosts have, or can do without, in `optional-libraries`"));
    }
    if let (Some((needed, file)), Some(target)) = (&linkage.glibc, hosts.glibc)
        && *needed > target
    {
        let package = &files[file].package;
        let error = anyhow!(
            "{file} of {package} needs glibc {needed}, and the manifest's target is {target}"
        );
        return Err(error.hint(
            "choose an older version of it, raise `glibc` under [target], or pass `--with-glibc`",
        ));
    }
    Ok(linkage)
}
