use anyhow::Result;

use super::arguments::{WorkArgs, usage};
use super::help::{Example, noted_examples};
use super::output;
use crate::profile::{Blueprint, Change, Pick, Picked, Profile, Purpose, link_for_editors};
use crate::report;
use crate::resolve::Loosening;
use crate::shell::ProjectFolder;
use crate::store::Store;

const SPECS: &str = "\
A SPEC is one of:
  python@3.12         A conda package or a recipe; `python=3.12` works too
  bioconda::samtools  A conda package from that channel
  pypi:numpy==2.1.3   A Python requirement, in any form that pip takes
  pypi:./dist/a.whl   A wheel, an sdist or a project's folder
  'pypi:NAME @ URL'   The same from a URL, or from `git+URL@REV`
  tool:git@2.17.1     A program kept apart, so that it conflicts with nothing
  tool:pypi:ruff      The same for a program from PyPI
  source:flex@2.6.4   A package that its recipe builds from source
  profile:pytorch     A whole profile of a shared store, or of the catalog";

const EXAMPLES: &[Example] = &[
    ("Install what mlpkg.toml and its lock say", "mlpkg install"),
    ("Add a conda package and one from PyPI", "mlpkg install python@3.12 pypi:transformers"),
    ("Add the code in this folder, so that edits count at once", "mlpkg install -e ."),
    ("Add to a named profile, which starts if it is new", "mlpkg install -p analysis pandas"),
];

/// Add packages, or install what the manifest lists
#[derive(clap::Args)]
#[command(after_help = noted_examples(SPECS, EXAMPLES))]
pub struct Args {
    /// A package to add, in one of the forms below
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    /// Add a Python project that is imported from its folder, so that edits need no install
    #[arg(short, long, value_name = "FOLDER")]
    editable: Vec<String>,
    #[command(flatten)]
    pick: Pick,
    /// Fail if the lock does not match the manifest
    #[arg(long)]
    locked: bool,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    work: WorkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let fetcher = self.work.network.fetcher(&store)?;
        let (profiles, specs): (Vec<_>, Vec<_>) =
            self.specs.iter().partition(|spec| spec.starts_with("profile:"));
        usage(profiles.len() < 2, "install one profile at a time")?;
        let shipped = profiles.first().and_then(|spec| spec.strip_prefix("profile:"));
        let selection = match shipped {
            Some(name) => {
                usage(
                    self.pick.choice.file.is_none(),
                    format_args!(
                        "to copy a profile into a file, use `mlpkg init --from profile:{name}`"
                    ),
                )?;
                let name = self.pick.choice.profile.clone().map_or_else(|| name.parse(), Ok)?;
                Picked { name, manifest: None, variant: None }
            }
            None => self.pick.select(&store, Purpose::Change)?,
        };
        let name = &selection.name;
        let _lock = store.lock_profile(name)?;
        let blueprint = match shipped {
            Some(shipped) => {
                let shared = Profile::shared(&store, &shipped.parse()?)?;
                let blueprint = match &shared {
                    Some(profile) => Blueprint::of_generation(profile),
                    None => Blueprint::from_catalog(shipped),
                };
                blueprint?.for_variant(self.pick.variant.clone())?
            }
            None if specs.is_empty() && self.editable.is_empty() => selection.blueprint(&store)?,
            None => selection.blueprint_or_new(&store)?,
        };

        let mut change = Change::of(self.work.installer(&store, &fetcher), name, blueprint);
        specs.into_iter().try_for_each(|spec| change.add(spec))?;
        self.editable.iter().try_for_each(|folder| change.add_editable(folder))?;
        let is_installed = change.is_installed();
        if !is_installed {
            if self.locked { change.keep_lock() } else { change.relock(&Loosening::Nothing) }?;
        }
        if self.dry_run {
            report::say(if change.difference().is_empty() {
                "No package would change"
            } else {
                "This is a dry run, so nothing changes"
            });
            return change.difference().lines().iter().try_for_each(output::marked);
        }
        if is_installed { change.keep_generation() } else { change.install() }?;
        if let Err(error) = store.set_last_installed(name) {
            report::warn(format_args!("{error:#}"));
        }
        follow_up(&store, &selection);
        Ok(())
    }
}

/// Does for a project's folder what an install calls for. That has happened, whatever becomes of this.
pub(super) fn follow_up(store: &Store, Picked { name, manifest, .. }: &Picked) {
    let Some(manifest) = manifest.clone() else { return };
    if !store.current_generation(name).is_ok_and(|generation| generation.is_some()) {
        return;
    }
    let linked = link_for_editors(store, name, &manifest);
    if let Err(error) = linked.and(ProjectFolder { name: name.clone(), manifest }.renew(store)) {
        report::warn(format_args!("{error:#}"));
    }
}
