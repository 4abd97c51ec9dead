//! Packs a profile into an archive that runs from any folder, with no step after unpacking.
//!
//! An export is planned from objects, which hold no prefix, so the same lock gives the same bytes in
//! every store. The plan is audited, then compressed one package at a time.

mod audit;
mod cache;
mod commands;
mod compress;
mod deflate;
mod files;
mod gather;
mod layout;
mod links;
mod oci;
mod plan;
mod prefix;
mod python;
mod relocate;
mod sh;
mod shell_script;
pub mod spark;
mod tar;
mod write;
mod zip;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

pub use self::cache::Cache;
use self::compress::Codec;
pub use self::plan::Needs;
use self::plan::{Plan, Planner};
use crate::error::Hint;
use crate::fetch::Fetcher;
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::os::disk::temporary_beside;
use crate::profile::{Choice, Definition, Profile, Purpose};
use crate::recipes::export_rules::PathPattern;
use crate::report;
use crate::store::Store;

/// Goes up whenever the same objects would give another archive, as with a new compressor.
const REVISION: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Zip,
    TarGz,
    TarZst,
    Oci,
}

/// What goes in.
#[derive(Default, clap::Args)]
pub struct Options {
    /// Also pack the closures of [tools]
    #[arg(long)]
    pub with_tools: bool,
    /// Leave out the paths that match, as in .gitignore; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<PathPattern>,
    /// Leave out headers, static libraries, tests and manuals
    #[arg(long)]
    pub slim: bool,
}

/// A profile on one platform.
pub struct Subject {
    definition: Definition,
    platform: Platform,
    /// The installed closures by name, which have bytecode. Another platform has none.
    environments: BTreeMap<String, ObjectName>,
}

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

impl Format {
    /// The kind of tar that `path` is named as.
    pub fn of_tar(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy();
        let known = [(".tar.gz", Self::TarGz), (".tgz", Self::TarGz), (".tar.zst", Self::TarZst)];
        let found = known.into_iter().find(|(ending, _)| name.ends_with(ending));
        let unknown = || anyhow!("cannot tell how to compress {name}");
        found.map(|(_, format)| format).ok_or_else(unknown).hint("end it with .tar.gz or .tar.zst")
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Zip => "zip",
            Self::TarGz => "tar.gz",
            Self::TarZst => "tar.zst",
            Self::Oci => "tar",
        }
    }
}

impl Subject {
    /// The profile as it is installed, or as it is locked for another `platform`.
    pub fn choose(store: &Store, choice: &Choice, platform: Option<Platform>) -> Result<Self> {
        let Some(platform) = platform.filter(|&it| Platform::host().ok() != Some(it)) else {
            return Self::installed(store, &choice.installed(store)?);
        };
        let definition = choice.select(store, Purpose::Read)?.definition_or_shipped(store)?;
        report::say(format_args!("Code for {platform} is not run here, so there is no bytecode"));
        Ok(Self { definition, platform, environments: BTreeMap::new() })
    }

    pub fn installed(store: &Store, profile: &Profile) -> Result<Self> {
        profile.enter(store)?;
        profile.warn_of_surprises()?;
        Ok(Self {
            definition: Definition::of_generation(profile)?,
            platform: profile.record.platform,
            environments: profile.record.environments.clone(),
        })
    }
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
        let cache = Cache::open(self.store)?;
        let summary = self.write(subject, options, format, path);
        cache.trim(Some(path))?;
        summary.with_context(|| format!("cannot export to {}", path.display()))
    }

    /// An archive of `profile` in the cache, which is made only if the profile has changed.
    pub fn cached(&self, profile: &Profile, format: Format) -> Result<PathBuf> {
        let subject = Subject::installed(self.store, profile)?;
        let inputs = (REVISION, &profile.generation.object, subject.definition.catalog.texts());
        let key = Blake3::of(serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), inputs))?).short();
        let path = Cache::open(self.store)?.path(&format!("{key}.{}", format.extension()));
        if !path.exists() {
            report::say(format_args!("Exporting `{}`", profile.name));
            self.export(&subject, &Options::default(), format, &path)?;
        }
        Ok(path)
    }

    fn write(
        &self,
        subject: &Subject,
        options: &Options,
        format: Format,
        path: &Path,
    ) -> Result<Summary> {
        let Self { store, fetcher } = *self;
        let path = std::path::absolute(path)?;
        let is_replaceable = fs_err::metadata(&path).ok().is_none_or(|it| it.is_file());
        ensure!(is_replaceable, "something other than a file is there");
        // Fails before the long work, not after it.
        temporary_beside(&path)?;

        let realiser = subject.definition.realiser(store, fetcher);
        let place = (format == Format::Oci).then_some(oci::PREFIX);
        let planner =
            Planner { realiser, subject, options, symlinks: format != Format::Zip, place };
        let Plan { mut files, needs, variables } = planner.plan()?;
        if format == Format::Zip {
            zip::leave_out_non_ascii(&mut files);
        }
        let count = files.len();
        let cache = Cache::open(store)?;
        let mut packages = match format {
            Format::Zip => write::write(&zip::Zip, &files, &cache, &path)?,
            Format::TarGz | Format::TarZst => {
                let codec = if format == Format::TarGz { Codec::Deflate } else { Codec::Zstd };
                tar::add_folders(&mut files)?;
                write::write(&tar::Tar(codec), &files, &cache, &path)?
            }
            Format::Oci => {
                let image = oci::Image { realiser, subject, needs: &needs, variables: &variables };
                image.write(&files, &cache, &path)?
            }
        };
        packages.sort_by_key(|(_, size)| Reverse(*size));
        let (size, has_python) =
            (fs_err::metadata(&path)?.len(), files.contains_key(python::INTERPRETER));
        Ok(Summary { size, files: count, packages, needs, has_python })
    }
}
