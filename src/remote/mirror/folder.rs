//! Downloads what a mirror lacks, and lists it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use url::Url;

use super::needs::{CONDA, File, Needs, PYPI, SOURCES};
use super::{channel, page};
use crate::error::Hint;
use crate::names::digest::Sha256;
use crate::names::relpath::RelPath;
use crate::os::disk::{self, Access, if_present, persist, temporary_beside};
use crate::os::parallel;
use crate::profile::Blueprint;
use crate::realise::{Supplier, added_source, downloads};
use crate::report;

pub struct Mirror<'a> {
    folder: PathBuf,
    supplier: Supplier<'a>,
    _lock: fs_err::File,
}

pub struct Summary {
    pub files: usize,
    /// The sizes of those that the folder lacked.
    pub added: Vec<u64>,
    /// The packages that come from git, which no mirror variable covers.
    pub from_git: BTreeSet<String>,
}

impl<'a> Mirror<'a> {
    /// Makes the folder if need be, and waits for whoever else is adding to it.
    pub(crate) fn at(folder: &Path, supplier: Supplier<'a>) -> Result<Self> {
        for part in [CONDA, PYPI, SOURCES] {
            fs_err::create_dir_all(folder.join(part))?;
        }
        let folder = fs_err::canonicalize(folder)?;
        let lock =
            fs_err::OpenOptions::new().append(true).create(true).open(folder.join(".lock"))?;
        disk::lock(&lock, Access::Exclusive, Some(&folder.to_string_lossy()))
            .hint("make the mirror on a file system with locks, and copy it from there")?;
        Ok(Self { folder, supplier, _lock: lock })
    }

    /// What a machine must set to read the folder at its present path.
    pub fn variables(&self) -> Result<Vec<(&'static str, Url)>> {
        let url = |part| Url::from_file_path(self.folder.join(part)).ok().context("it has no URL");
        Ok(vec![
            ("MLPKG_CONDA_MIRROR", url(CONDA)?),
            ("MLPKG_PYPI_INDEX", url(PYPI)?),
            ("MLPKG_SOURCE_MIRROR", url(SOURCES)?),
        ])
    }

    /// The seed comes along if anything is built, or `with_seed`.
    pub(crate) fn fill(&self, blueprint: &Blueprint, with_seed: bool) -> Result<Summary> {
        let Needs { files, channels, from_git } = Needs::of(blueprint, with_seed)?;
        let files: Vec<_> = files.into_iter().collect();
        let bar = report::items_bar("Files", files.len());
        let added = parallel::map(&files, |(path, file)| {
            let saved = self.save(path, file).with_context(|| format!("cannot save {path}"));
            saved.inspect(|_| bar.inc(1))
        })?;
        drop(bar);

        // Solvers take a channel without `noarch` for no channel at all.
        let noarch = channels.iter().map(|name| RelPath::new(format!("{CONDA}/{name}/noarch")));
        let mut subdirs: BTreeMap<_, Vec<_>> =
            noarch.map(|subdir| Ok((subdir?.to_string(), Vec::new()))).collect::<Result<_>>()?;
        let mut projects = Vec::new();
        for (path, file) in files.iter().filter(|(path, _)| path.folder() != SOURCES) {
            match file {
                File::Conda(platform, conda) => {
                    subdirs
                        .entry(path.folder().into())
                        .or_default()
                        .push((*platform, &conda.package));
                }
                File::Project(project) => projects.push((path.folder(), project)),
                File::Tarball(_) => {}
            }
        }
        for (subdir, packages) in subdirs {
            channel::add(&self.folder.join(subdir), &packages, self.supplier.fetcher)?;
        }
        // One at a time, since several files may share a page.
        for (folder, project) in projects {
            page::add(&self.folder.join(folder), project, self.supplier.fetcher)?;
        }
        Ok(Summary { files: files.len(), added: added.into_iter().flatten().collect(), from_git })
    }

    /// Returns its size, unless it was there already.
    fn save(&self, path: &RelPath, file: &File) -> Result<Option<u64>> {
        let target = self.folder.join(path);
        let folder = self.folder.join(path.folder());
        if if_present(fs_err::metadata(&target))?.is_some() {
            let present = Sha256::of_file(&target)?;
            if present == file.sha256() {
                return Ok(None);
            }
            // What its index vouches for is not damage, and another lock may need it.
            if channel::has(&folder, path.file_name(), present)? || page::has(&folder, present)? {
                let error = anyhow!("the folder has another file of that name");
                return Err(error.hint("give this lock a folder of its own"));
            }
            report::warn(format_args!("replacing {path}, which is damaged"));
        }
        // At the top, so that a failure leaves no empty folder.
        let mut temporary = temporary_beside(&self.folder.join(path.file_name()))?;
        let size = self.fetch(file, path.file_name(), &mut temporary)?;
        fs_err::create_dir_all(folder)?;
        persist(temporary, &target)?;
        Ok(Some(size))
    }

    fn fetch(&self, file: &File, label: &str, out: &mut tempfile::NamedTempFile) -> Result<u64> {
        let Supplier { store, fetcher } = self.supplier;
        let mut download = match file {
            File::Conda(_, conda) => downloads::conda(fetcher, conda)?,
            File::Project(pypi) => downloads::pypi(fetcher, pypi)?,
            File::Tarball(source) => match added_source(store, source.sha256)? {
                Some(added) => {
                    let size = std::io::copy(&mut fs_err::File::open(&added)?, out)?;
                    let is_sound = Sha256::of_file(out.path())? == source.sha256;
                    ensure!(is_sound, "{} is damaged", added.display());
                    return Ok(size);
                }
                None => fetcher
                    .download_source(&source.urls, source.sha256)
                    .with_context(|| format!("it is a source of {}", source.recipe))
                    .hint("or fetch it by other means, and run `mlpkg source add FILE`")?,
            },
        };
        let bar = report::bytes_bar(label, download.size().unwrap_or_default());
        let size = std::io::copy(&mut bar.wrap_read(download.by_ref()), out);
        download.finish()?;
        Ok(size?)
    }
}
