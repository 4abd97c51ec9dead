//! Brings what builds read into the store: archives, single files, commits and local folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use url::Url;
use uv_normalize::PackageName;

use super::packages::spool;
use super::{Realiser, git};
use crate::archive::folder::{self, Select};
use crate::archive::{self, Entry};
use crate::catalog::ClosureOutline;
use crate::error::Hint;
use crate::fetch::{self, ProjectFile};
use crate::lock::Pin;
use crate::manifest::project::Location;
use crate::names::digest::Sha256;
use crate::names::name::Commit;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::plan::derivation::{Derivation, Step};
use crate::recipes::source_recipe::Origin;
use crate::store::listing::{self, Header, Kind};
use crate::store::{Draft, Scratch, Store};

pub const REVISION: u32 = 1;

/// The one file or folder that a source object holds.
const TOP: &str = "source";

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Recipe(&'a Origin),
    Project { closure: &'a ClosureOutline, name: &'a PackageName, pin: &'a Pin },
}

impl Input<'_> {
    pub fn derivation(&self) -> Derivation {
        derivation(match *self {
            Self::Recipe(&Origin::File { sha256, unpack, .. }) => Step::Source { sha256, unpack },
            Self::Project { pin: &Pin::File { sha256, .. }, .. } => {
                Step::Source { sha256, unpack: true }
            }
            Self::Recipe(Origin::Git { commit, .. })
            | Self::Project { pin: Pin::Commit { commit }, .. } => {
                Step::Checkout { commit: commit.clone() }
            }
            Self::Project { pin: &Pin::Folder { blake3 }, .. } => Step::Folder { blake3 },
        })
    }
}

fn derivation(step: Step) -> Derivation {
    Derivation { label: TOP.into(), revision: REVISION, step }
}

impl Realiser<'_> {
    /// The source's object, and the path in it of its one file or its top folder.
    pub fn source(&self, input: Input) -> Result<(ObjectName, PathBuf)> {
        let object = self.store.realise(&input.derivation(), |draft| {
            self.fill(input, draft)?;
            Ok(Header::new(Kind::Source))
        })?;
        let listing = self.store.listing(&object)?;
        let mut top = PathBuf::from(TOP);
        if matches!(input.derivation().step, Step::Source { .. }) {
            top.extend(wrapping_folder(&listing.entries));
        }
        Ok((object, top))
    }

    /// The commit that `rev` names at `url` now. Its files stay in the store.
    pub fn find_commit(&self, url: &str, rev: &str) -> Result<Commit> {
        let (scratch, commit) = self.checkout(url, rev)?;
        self.store.realise(&derivation(Step::Checkout { commit: commit.clone() }), |draft| {
            take_checkout(scratch.path(), draft)?;
            Ok(Header::new(Kind::Source))
        })?;
        Ok(commit)
    }

    /// A project's page on the first index that has one.
    pub fn project_page(
        &self,
        closure: &ClosureOutline,
        project: &PackageName,
    ) -> Result<Option<(Url, Vec<ProjectFile>)>> {
        for index in
            closure.manifest().indexes.iter().cloned().chain([self.fetcher.pypi_index()?])
        {
            if let Some(files) =
                self.fetcher.project_files(&index, project)?.filter(|files| !files.is_empty())
            {
                return Ok(Some((index, files)));
            }
        }
        Ok(None)
    }

    /// Where a project's locked `file` is, which the lock itself does not say.
    pub fn project_url(
        &self,
        closure: &ClosureOutline,
        project: &PackageName,
        file: &str,
    ) -> Result<Url> {
        match closure.settings(project).location {
            Some(Location::Url(url)) => return Ok(url),
            Some(Location::Path(path)) => {
                let place = std::path::absolute(self.catalog.place_of(&path))?;
                return Url::from_file_path(place)
                    .ok()
                    .with_context(|| format!("{path} is not a path"));
            }
            Some(Location::Git { .. }) | None => {}
        }
        let (index, files) = match self.project_page(closure, project)? {
            Some(page) => page,
            None => (self.fetcher.pypi_index()?, Vec::new()),
        };
        let found = files.into_iter().find(|listed| listed.name == file).map(|listed| listed.url);
        found
            .with_context(|| format!("{} does not list {file}", fetch::redacted(&index)))
            .hint("add the file to that index, or set MLPKG_PYPI_INDEX to one that has it")
    }

    fn fill(&self, input: Input, draft: &mut Draft) -> Result<()> {
        let (closure, name, pin) = match input {
            Input::Recipe(Origin::Git { url, commit }) => {
                return self.fill_from_git(url, commit, draft);
            }
            Input::Recipe(Origin::File { urls, manual, sha256, unpack }) => {
                return self.fill_from_upstream(urls, manual.as_deref(), *sha256, *unpack, draft);
            }
            Input::Project { closure, name, pin } => (closure, name, pin),
        };
        match (pin, closure.settings(name).location) {
            (Pin::File { file, sha256 }, _) => {
                let download = self.download_project(closure, name, file, *sha256)?;
                take_file(spool(download, file, self.store)?.path(), true, draft)
            }
            (Pin::Commit { commit }, Some(Location::Git { url, .. })) => {
                self.fill_from_git(&url, commit, draft)
            }
            (Pin::Folder { blake3 }, Some(Location::Path(path))) => {
                folder::read(
                    &self.catalog.place_of(&path),
                    Select::Sources,
                    &mut |path, entry| put(draft, path, entry),
                )?;
                ensure!(
                    folder::hash_sources(&draft.root().join(TOP))? == *blake3,
                    "{path} changed while it was read"
                );
                Ok(())
            }
            _ => Err(anyhow!("the lock's entry for `{name}` does not match the manifest")
                .hint("delete the lock")),
        }
    }

    fn fill_from_upstream(
        &self,
        urls: &[Url],
        manual: Option<&str>,
        sha256: Sha256,
        unpack: bool,
        draft: &mut Draft,
    ) -> Result<()> {
        if let Some(file) = added_source(self.store, sha256)? {
            return take_file(&file, unpack, draft);
        }
        let download =
            self.fetcher.download_source(urls, sha256).map_err(|error| match manual {
                Some(how) => anyhow!(
                    "it needs a file that you must fetch yourself, with SHA-256 {sha256}\n{}",
                    how.trim()
                )
                .hint("then run `mlpkg source add FILE`"),
                None => error.hint("or fetch it by other means, and run `mlpkg source add FILE`"),
            })?;
        take_file(spool(download, TOP, self.store)?.path(), unpack, draft)
    }

    fn fill_from_git(&self, url: &str, commit: &Commit, draft: &mut Draft) -> Result<()> {
        let (scratch, found) = self.checkout(url, commit)?;
        ensure!(found == *commit, "the repository gave {found} for the commit {commit}");
        take_checkout(scratch.path(), draft)
    }

    fn checkout(&self, url: &str, rev: &str) -> Result<(Scratch, Commit)> {
        let is_local = url.starts_with("file:") || !url.contains(':');
        ensure!(is_local || !self.fetcher.is_offline(), "a git repository cannot be read offline");
        let url = if url.contains(':') {
            url.into()
        } else {
            std::path::absolute(self.catalog.place_of(url))?
        };
        let scratch = self.store.scratch()?;
        let commit = git::checkout(&url.to_string_lossy(), rev, scratch.path())?;
        Ok((scratch, commit))
    }
}

/// Takes in a file that the user fetched by hand, and keeps it from `gc`.
pub fn add_source(store: &Store, file: &Path) -> Result<Sha256> {
    let sha256 = Sha256::of_file(file)?;
    let object = store.realise(&derivation(Step::Source { sha256, unpack: false }), |draft| {
        take_file(file, false, draft)?;
        ensure!(
            Sha256::of_file(&draft.root().join(TOP))? == sha256,
            "{} is still changing",
            file.display()
        );
        Ok(Header::new(Kind::Source))
    })?;
    store.add_root(&format!("source-{sha256}"), &object)?;
    Ok(sha256)
}

/// The store's own copy of a file, such as one from [`add_source`].
pub fn added_source(store: &Store, sha256: Sha256) -> Result<Option<PathBuf>> {
    let object = store.lookup(&derivation(Step::Source { sha256, unpack: false }))?;
    Ok(object.map(|object| store.path(&object).join(TOP)))
}

fn take_file(file: &Path, unpack: bool, draft: &mut Draft) -> Result<()> {
    if !(unpack && archive::read_source(file, &mut |path, entry| put(draft, path, entry))?) {
        draft.add_file(RelPath::new(TOP)?, false, fs_err::File::open(file)?)?;
    }
    Ok(())
}

fn take_checkout(folder: &Path, draft: &mut Draft) -> Result<()> {
    folder::read(folder, Select::Everything, &mut |path, entry| {
        if path.split('/').any(|part| part == ".git") { Ok(()) } else { put(draft, path, entry) }
    })
}

fn put(draft: &mut Draft, path: RelPath, entry: Entry) -> Result<()> {
    let in_top = |path| RelPath::new(format!("{TOP}/{path}"));
    match entry {
        Entry::HardLink { original } => {
            draft.add(in_top(path)?, Entry::HardLink { original: in_top(original)? })
        }
        other => draft.add(in_top(path)?, other),
    }
}

/// The `flex-2.6.4` that a tarball wraps everything in. The `usr` of a .deb or an .rpm is content.
fn wrapping_folder(entries: &std::collections::BTreeMap<RelPath, listing::Entry>) -> Option<&str> {
    let mut tops = entries.keys().map(|path| path.below(TOP)?.split_once('/').map(|(top, _)| top));
    let first = tops.next()??;
    (tops.all(|top| top == Some(first)) && !["opt", "usr"].contains(&first)).then_some(first)
}
