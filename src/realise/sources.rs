//! Brings what builds read into the store: archives, single files, commits and local folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use url::Url;

use super::downloads::{self, spool};
use super::supplier::Supplier;
use super::{git, locate};
use crate::archive::folder::{self, Select};
use crate::archive::{self, ArchiveEntry, Ignoring};
use crate::error::Hint;
use crate::manifest::project::Location;
use crate::names::digest::Sha256;
use crate::names::name::Commit;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::plan::SourcePlan;
use crate::plan::derivation::{Derivation, Step};
use crate::store::listing::{self, Header, Kind};
use crate::store::{Draft, Scratch, Store};

/// The one file or folder that a source object holds.
const TOP: &str = "source";

impl Supplier<'_> {
    /// The source's object, and the path in it of its one file or its top folder.
    pub fn source(&self, source: &SourcePlan) -> Result<(ObjectName, PathBuf)> {
        let derivation = source.derivation();
        let object = self.store.realise(&derivation, |draft| {
            self.fill(source, draft)?;
            Ok(Header::new(Kind::Source))
        })?;
        let mut top = PathBuf::from(TOP);
        if matches!(derivation.step, Step::Source { .. }) {
            top.extend(wrapping_folder(&self.store.listing(&object)?.entries));
        }
        Ok((object, top))
    }

    /// The commit that `rev` names in `repository` now. Its files stay in the store.
    pub fn find_commit(&self, repository: &Path, rev: &str) -> Result<Commit> {
        let (scratch, commit) = self.checkout(repository, rev)?;
        let derivation = Derivation::of_source(Step::Checkout { commit: commit.clone() });
        self.store.realise(&derivation, |draft| {
            take_checkout(scratch.path(), draft)?;
            Ok(Header::new(Kind::Source))
        })?;
        Ok(commit)
    }

    fn fill(&self, source: &SourcePlan, draft: &mut Draft) -> Result<()> {
        match source {
            SourcePlan::Upstream { urls, manual, sha256, unpack } => {
                self.fill_from_upstream(urls, manual.as_deref(), *sha256, *unpack, draft)
            }
            SourcePlan::Sdist(sdist) => {
                let download = downloads::pypi(self.fetcher, sdist)?;
                take_file(spool(download, &sdist.file, self.store)?.path(), true, draft)
            }
            SourcePlan::Commit { repository, commit } => {
                let (scratch, found) = self.checkout(repository, commit)?;
                ensure!(found == *commit, "the repository gave {found} for the commit {commit}");
                take_checkout(scratch.path(), draft)
            }
            SourcePlan::ReferredCommit { referral, commit } => {
                let Location::Git { url, .. } = locate::follow(self.fetcher, referral)? else {
                    return Err(referral.broken());
                };
                self.fill(
                    &SourcePlan::Commit { repository: url.into(), commit: commit.clone() },
                    draft,
                )
            }
            SourcePlan::Folder { path, blake3 } => {
                let changed = || format!("{} has changed since it was locked", path.display());
                let ignoring = folder::rule_giving(path, *blake3)?.with_context(changed)?;
                folder::read_ignoring(path, ignoring, &mut |path, entry| put(draft, path, entry))?;
                ensure!(
                    folder::hash_ignoring(&draft.root().join(TOP), Ignoring::Nothing)? == *blake3,
                    changed()
                );
                Ok(())
            }
            SourcePlan::Editable { path, .. } => {
                bail!("{} is editable, so it stays where it is", path.display())
            }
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

    /// What `git describe` says of a source, if it is a commit or a folder in a repository.
    pub fn describe(&self, source: &SourcePlan) -> Result<Option<String>> {
        match source {
            SourcePlan::Commit { repository, commit } => {
                let (scratch, _) = self.checkout(repository, commit)?;
                git::fetch_history(scratch.path())?;
                git::describe(scratch.path()).map(Some)
            }
            // Outside a repository, the project's own tool says what is missing.
            SourcePlan::Folder { path, .. } => Ok(git::describe(path).ok()),
            _ => Ok(None),
        }
    }

    fn checkout(&self, repository: &Path, rev: &str) -> Result<(Scratch, Commit)> {
        let text = repository.to_string_lossy();
        let is_path = repository.is_absolute() || !text.contains(':');
        let is_local = is_path || text.starts_with("file:");
        ensure!(is_local || !self.fetcher.is_offline(), "a git repository cannot be read offline");
        let url = if is_path { std::path::absolute(repository)? } else { repository.into() };
        let scratch = self.store.scratch()?;
        let commit = git::checkout(&url.to_string_lossy(), rev, scratch.path())?;
        Ok((scratch, commit))
    }
}

/// Takes in a file that the user fetched by hand, and keeps it from `gc`.
pub fn add_source(store: &Store, file: &Path) -> Result<Sha256> {
    let sha256 = Sha256::of_file(file)?;
    let object = store.realise(&as_it_is(sha256), |draft| {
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
    let object = store.lookup(&as_it_is(sha256))?;
    Ok(object.map(|object| store.path(&object).join(TOP)))
}

/// The derivation of a file that is kept without being unpacked.
fn as_it_is(sha256: Sha256) -> Derivation {
    Derivation::of_source(Step::Source { sha256, unpack: false })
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

fn put(draft: &mut Draft, path: RelPath, entry: ArchiveEntry) -> Result<()> {
    let in_top = |path| RelPath::new(format!("{TOP}/{path}"));
    match entry {
        ArchiveEntry::HardLink { original } => {
            draft.add(in_top(path)?, ArchiveEntry::HardLink { original: in_top(original)? })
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
