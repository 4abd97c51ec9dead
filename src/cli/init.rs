use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::arguments::WorkArgs;
use super::help::{Example, examples};
use crate::error::Hint;
use crate::fetch::Settings;
use crate::import::{Import, Surroundings, write_drivers_target};
use crate::manifest::{ManifestEntry, Section};
use crate::names::name::ProfileName;
use crate::profile::{Blueprint, Change, Choice, Purpose};
use crate::realise::Supplier;
use crate::recipes::spec::{Constraint, PackageSpec};
use crate::report;
use crate::resolve::Loosening;
use crate::store::Store;
use crate::{doctor, manifest};

const EXAMPLES: &[Example] = &[
    ("Start from a conda file, and install it", "mlpkg init --from environment.yml\nmlpkg install"),
    ("Start with nothing but Python", "mlpkg init --python 3.12"),
    (
        "Make a named profile, like a named conda environment",
        "mlpkg init -p analysis --from environment.yml",
    ),
];

/// Start a project: empty, or from your conda or pip files
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// A file of conda, pip, uv, Poetry or pixi, or `profile:NAME`
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The Python to ask for, such as 3.7
    #[arg(long, value_name = "VERSION")]
    python: Option<Constraint>,
    /// Install it as a named profile, and write no file
    #[arg(short, long, value_name = "NAME", conflicts_with = "file")]
    profile: Option<ProfileName>,
    /// The manifest to write
    #[arg(short, long, value_name = "FILE", default_value = manifest::FILE_NAME)]
    file: PathBuf,
    #[command(flatten)]
    work: WorkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        if let Some(name) = &self.profile {
            return self.install(&store, name);
        }
        let choice = Choice { profile: None, file: Some(self.file.clone()) };
        let path = choice.select(&store, Purpose::Change)?.manifest.unwrap_or_default();
        let folder = path.parent().unwrap_or(&path);
        let name = folder.file_name().unwrap_or("project".as_ref()).to_string_lossy();
        self.blueprint(&store, &name, Some(folder))?.create(&path)?;
        let is_usual = self.file == Path::new(manifest::FILE_NAME);
        let options = if is_usual { String::new() } else { choice.as_options() };
        report::say(format_args!(
            "Wrote {}; `mlpkg install{options} [SPEC...]` installs it",
            path.display()
        ));
        Ok(())
    }

    fn install(&self, store: &Store, name: &ProfileName) -> Result<()> {
        let _lock = store.lock_profile(name)?;
        if store.current_generation(name)?.is_some() {
            return Err(anyhow!("there is a profile `{name}` already")
                .hint(format!("choose another name, or run `mlpkg remove profile:{name}`")));
        }
        let fetcher = self.work.network.fetcher(store)?;
        let installer = self.work.installer(store, &fetcher);
        let mut change = Change::of(installer, name, self.blueprint(store, name, None)?);
        change.relock(&Loosening::Nothing)?;
        change.install()?;
        store.set_last_installed(name)
    }

    fn blueprint(&self, store: &Store, name: &str, folder: Option<&Path>) -> Result<Blueprint> {
        let copied = self.from.as_deref().and_then(|from| from.to_str()?.strip_prefix("profile:"));
        let mut blueprint = match copied {
            Some(profile) => Blueprint::of_profile(store, &profile.parse()?)?,
            None => Blueprint::blank(name)?,
        };
        let python = "python".parse::<PackageSpec>()?;
        let python = self.python.clone().map(|version| PackageSpec { version, ..python });
        // A copy keeps its target, which its lock was made for.
        let driver = if copied.is_some() { None } else { doctor::cuda_of_driver()? };
        blueprint.edit(|editor| {
            editor.set("name", name);
            let Some(file) = self.from.as_deref().filter(|_| copied.is_none()) else {
                driver.map_or(Ok(()), |cuda| write_drivers_target(editor, cuda))?;
                let python = python.map(|python| ManifestEntry::conda(Section::Packages, &python));
                return python.map_or(Ok(()), |python| editor.add(python));
            };
            let fetcher = self.work.network.fetcher(store)?;
            let supplier = Some(Supplier { store, fetcher: &fetcher });
            let surroundings = Surroundings { project: folder, supplier, driver };
            Import::read(file, &Settings::load()?)?.write_in(editor, python, surroundings)
        })?;
        Ok(blueprint)
    }
}
