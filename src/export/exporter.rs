//! Writes an export in the format that was asked for.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::assemble::{Assembler, Assembly, Needs};
use super::cache::{ExportCache, REVISION};
use super::compress::Codec;
use super::options::{Format, Options, Packing};
use super::squashfs::SquashfsImage;
use super::subject::Subject;
use super::{oci, python, tar, write, zip};
use crate::build::{BuildOptions, Builder};
use crate::fetch::Fetcher;
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::os::disk::temporary_beside;
use crate::plan::derivation::Derivation;
use crate::profile::{Blueprint, Profile};
use crate::realise::Supplier;
use crate::report;
use crate::store::Store;
use crate::store::listing::{Header, Kind};

pub struct Summary {
    pub size: u64,
    pub files: usize,
    /// With their compressed sizes, largest first. Of an image, these are the layers.
    pub packages: Vec<(String, u64)>,
    pub needs: Needs,
    pub has_python: bool,
}

#[derive(Clone, Copy)]
pub struct Exporter<'a> {
    pub store: &'a Store,
    pub fetcher: &'a Fetcher,
}

impl Exporter<'_> {
    /// `path` appears whole or not at all.
    pub fn export(
        &self,
        subject: &Subject,
        options: &Options,
        format: Format,
        path: &Path,
    ) -> Result<Summary> {
        self.pack(subject, options, Packing::Archive(format), path)
    }

    pub(crate) fn pack(
        &self,
        subject: &Subject,
        options: &Options,
        packing: Packing,
        path: &Path,
    ) -> Result<Summary> {
        let cache = ExportCache::open(self.store)?;
        let summary = self.write(subject, options, packing, path);
        cache.trim(Some(path))?;
        summary.with_context(|| format!("cannot export to {}", path.display()))
    }

    /// An archive of `profile` in the cache, which is made only if the profile has changed.
    pub fn cached(&self, profile: &Profile, format: Format) -> Result<PathBuf> {
        let subject = Subject::installed(self.store, profile)?;
        let snapshot = subject.blueprint.snapshot()?.map(|snapshot| snapshot.lock);
        let inputs = (REVISION, &profile.generation.object, snapshot);
        let key = Blake3::of(serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), inputs))?).short();
        let path = ExportCache::open(self.store)?.path(&format!("{key}.{}", format.extension()));
        if !path.exists() {
            report::say(format_args!("Exporting `{}`", profile.name));
            self.export(&subject, &Options::default(), format, &path)?;
        }
        Ok(path)
    }

    /// An object that holds `profile`, with its tools, as the squashfs image `file`. Unlike a file
    /// in the cache, an object can be kept for a job.
    pub(crate) fn image_object(&self, profile: &Profile, file: &str) -> Result<ObjectName> {
        let subject = Subject::of_generation(profile)?;
        // The generation itself changes with every log that a job writes into an editable project.
        let Blueprint { text, lock, catalog, .. } = &subject.blueprint;
        let recipes = (&lock.book, catalog.own_recipes());
        let contents = (&subject.environments, &profile.record.variables, text, recipes);
        let inputs = (env!("CARGO_PKG_VERSION"), REVISION, contents, file);
        let derivation =
            Derivation::of_own_files("image", Blake3::of(serde_json::to_vec(&inputs)?));
        self.store.realise(&derivation, |draft| {
            report::say(format_args!("Exporting `{}`", profile.name));
            let options = Options { with_tools: true, ..Options::default() };
            let file = RelPath::new(file)?;
            draft.add_file(file.clone(), false, std::io::empty())?;
            draft.edit(&file, |path| {
                self.pack(&subject, &options, Packing::Squashfs, path).map(drop)
            })?;
            Ok(Header::new(Kind::Package))
        })
    }

    fn write(
        &self,
        subject: &Subject,
        options: &Options,
        packing: Packing,
        path: &Path,
    ) -> Result<Summary> {
        let Self { store, fetcher } = *self;
        let path = std::path::absolute(path)?;
        let is_replaceable = fs_err::metadata(&path).ok().is_none_or(|found| found.is_file());
        ensure!(is_replaceable, "something other than a file is there");
        // Fails before the long work, not after it.
        temporary_beside(&path)?;

        let builder =
            Builder { supplier: Supplier { store, fetcher }, options: BuildOptions::default() };
        let frozen = subject.frozen(builder.supplier)?;
        let subject = frozen.as_ref().unwrap_or(subject);
        let place = (packing == Packing::Archive(Format::Oci)).then_some(oci::PREFIX);
        let is_zip = packing == Packing::Archive(Format::Zip);
        let assembler = Assembler { builder, subject, options, symlinks: !is_zip, place };
        let Assembly { mut files, needs, variables } = assembler.assemble()?;
        if is_zip {
            zip::leave_out_non_ascii(&mut files);
        }
        let count = files.len();
        let cache = ExportCache::open(store)?;
        let mut packages = match packing {
            Packing::Squashfs => write::write(&SquashfsImage, &files, &cache, &path)?,
            Packing::Archive(Format::Zip) => write::write(&zip::Zip, &files, &cache, &path)?,
            Packing::Archive(format @ (Format::TarGz | Format::TarZst)) => {
                let codec = if format == Format::TarGz { Codec::Deflate } else { Codec::Zstd };
                tar::add_folders(&mut files)?;
                write::write(&tar::Tar(codec), &files, &cache, &path)?
            }
            Packing::Archive(Format::Oci) => {
                let image = oci::Image { builder, subject, needs: &needs, variables: &variables };
                image.write(&files, &cache, &path)?
            }
        };
        packages.sort_by_key(|(_, size)| Reverse(*size));
        let size = fs_err::metadata(&path)?.len();
        let has_python = files.contains_key(python::INTERPRETER);
        Ok(Summary { size, files: count, packages, needs, has_python })
    }
}
