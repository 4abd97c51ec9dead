use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::arguments::NetworkArgs;
use super::help::{Example, examples};
use super::output::FormatArgs;
use crate::catalog;
use crate::lock::ListedPackage;
use crate::manifest::ManifestFile;
use crate::profile::{Pick, Profile};
use crate::report;
use crate::store::Store;

const EXAMPLES: &[Example] = &[
    ("List what this project has installed", "mlpkg list"),
    ("List the packages that have a newer version", "mlpkg list --outdated"),
    ("List the profiles, like `conda env list`", "mlpkg list --profiles"),
];

/// List a profile's packages, or the profiles
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// List the installed profiles and the catalog's
    #[arg(long, conflicts_with_all = ["profile", "file"])]
    profiles: bool,
    /// List only the packages that have a newer version, whether or not the manifest allows it
    #[arg(long, conflicts_with = "profiles")]
    outdated: bool,
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    network: NetworkArgs,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Serialize)]
struct PackageRow<'a> {
    closure: &'a str,
    name: &'a str,
    version: &'a str,
    build: Option<&'a str>,
    origin: &'a str,
}

#[derive(Default, Serialize)]
struct ProfileRow {
    name: String,
    /// Absent for a profile of the catalog that is not installed.
    generation: Option<u32>,
    manifest: Option<PathBuf>,
    description: Option<String>,
    /// The shared store that has it, unless it is in the user's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    shared_from: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        match self {
            Self { profiles: true, .. } => self.list_profiles(&store),
            Self { outdated: true, .. } => self.list_outdated(&store),
            _ => self.list_packages(&store),
        }
    }

    fn list_outdated(&self, store: &Store) -> Result<()> {
        let profile = self.pick.installed(store)?;
        let rows = profile.outdated(&self.network.fetcher(store)?)?;
        if rows.is_empty() && !self.format.json {
            report::say("No package has a newer version");
            return Ok(());
        }
        self.format.table(&rows, ["CLOSURE", "NAME", "VERSION", "NEWEST", "ORIGIN"], |row| {
            [&row.closure, &row.name, &row.version, &row.newest, &row.origin].map(String::clone)
        })?;
        if !self.format.json {
            report::say("`mlpkg update --dry-run` shows how far the manifest lets them move");
        }
        Ok(())
    }

    fn list_packages(&self, store: &Store) -> Result<()> {
        let profile = self.pick.installed(store)?;
        profile.warn_of_surprises()?;
        let closures = profile.pinned_closures()?;
        let mut rows = Vec::new();
        for closure in &closures {
            for &ListedPackage { id, version, build, origin, .. } in closure.packages().iter() {
                rows.push(PackageRow {
                    closure: &closure.name,
                    name: id.name,
                    version,
                    build,
                    origin,
                });
            }
        }
        self.format.table(&rows, ["CLOSURE", "NAME", "VERSION", "BUILD", "ORIGIN"], |row| {
            let PackageRow { name, version, build, origin, .. } = *row;
            [row.closure, name, version, build.unwrap_or("-"), origin].map(String::from)
        })
    }

    fn list_profiles(&self, store: &Store) -> Result<()> {
        let mut rows = Vec::new();
        let mut names = store.profiles()?;
        for name in store.lenders().iter().flat_map(Store::profiles).flatten() {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        for name in names {
            match Profile::current(store, &name) {
                Ok(profile) => rows.push(ProfileRow {
                    shared_from: profile.lender(store).map(|lender| lender.home().into()),
                    name: name.to_string(),
                    generation: Some(profile.generation.number),
                    description: profile.manifest().ok().and_then(|manifest| manifest.description),
                    manifest: profile.record.manifest_path,
                }),
                Err(error) => report::warn(error),
            }
        }
        for name in catalog::profile_names() {
            if !rows.iter().any(|row| row.name == name) {
                let description =
                    ManifestFile::parse(catalog::profile(name)?.manifest)?.tables.description;
                rows.push(ProfileRow { name: name.into(), description, ..ProfileRow::default() });
            }
        }
        self.format.table(&rows, ["NAME", "GENERATION", "ABOUT"], |row| {
            let shared =
                row.shared_from.as_ref().map(|home| format!("shared from {}", home.display()));
            let about = shared.or(row.manifest.as_ref().map(|path| path.display().to_string()));
            [
                row.name.clone(),
                row.generation.map_or("not installed".into(), |number| number.to_string()),
                about.or_else(|| row.description.clone()).unwrap_or_default(),
            ]
        })
    }
}
