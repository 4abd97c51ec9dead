//! Installed profiles: making a generation, choosing a profile, and running things in it.

mod change;
mod check;
mod definition;
mod difference;
pub mod driver;
mod edit;
mod entry;
mod graph;
mod history;
mod init;
mod install;
mod overlay;
mod recipe_build;
mod repair;
mod requirement;
mod search;
mod select;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

pub use self::change::Change;
pub use self::check::check;
pub use self::definition::Definition;
pub use self::difference::Difference;
pub use self::edit::Editor;
pub use self::entry::{Entry, Section};
pub use self::graph::{Graph, Node};
pub use self::history::{generation, remove, rollback};
pub use self::install::Installer;
pub use self::overlay::{Environ, Overlay};
pub use self::recipe_build::RecipeBuild;
pub use self::repair::verify;
pub use self::requirement::{Origin, Requirement};
pub use self::search::Search;
pub use self::select::{Choice, Purpose, Selection, nearest_manifest};
use crate::catalog::MAIN;
use crate::error::{Hint, suggest};
use crate::lock::Closure;
use crate::manifest::Manifest;
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::recipes::variables::{Value, Variables};
pub use crate::released::paths::profile::*;
use crate::report;
use crate::store::{Generation, Store};

/// Names the profile that a shell or a command is in.
pub const ACTIVE_VARIABLE: &str = "MLPKG_PROFILE";

/// mlpkg's own files in a profile's folder.
const RECORD: &str = ".mlpkg/profile.json";
const MANIFEST: &str = ".mlpkg/mlpkg.toml";
const LOCK: &str = ".mlpkg/mlpkg.lock";
const RECIPES: &str = ".mlpkg/recipes.json";
const DRIVER_STUB: &str = ".mlpkg/driver-stub";

/// One generation of a profile.
pub struct Profile {
    pub name: ProfileName,
    pub generation: Generation,
    /// The generation's own folder, which a later install does not change.
    pub root: PathBuf,
    pub record: Record,
}

/// All that `run` needs, so that it reads one small file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Record {
    /// Covers all that the generation was made from.
    pub inputs: Blake3,
    pub platform: Platform,
    /// The store's path, which the environments have written into them.
    pub home: PathBuf,
    /// Set for a project's profile.
    pub manifest_path: Option<PathBuf>,
    /// By the names of their closures.
    pub environments: BTreeMap<String, ObjectName>,
    pub variables: Variables,
    pub optional_libraries: BTreeSet<String>,
    /// The packages that were built without the sandbox.
    #[serde(default)]
    pub impure: BTreeSet<String>,
}

impl Profile {
    /// The current generation of `name`, if it has one.
    pub fn find(store: &Store, name: &ProfileName) -> Result<Option<Self>> {
        store
            .current_generation(name)?
            .map(|generation| Self::at(store, name, generation))
            .transpose()
    }

    pub fn current(store: &Store, name: &ProfileName) -> Result<Self> {
        if let Some(profile) = Self::find(store, name)? {
            return Ok(profile);
        }
        let installed = store.profiles()?;
        let installed: Vec<_> = installed.iter().map(|name| &**name).collect();
        let hint = match suggest(name, installed.iter().copied()) {
            _ if crate::catalog::profile(name).is_ok() => {
                format!("run `mlpkg install profile:{name}`")
            }
            Some(suggestion) => suggestion,
            None if installed.is_empty() => {
                "start one with `mlpkg init`, or pick one from `mlpkg list --profiles`".into()
            }
            None => format!("choose with `-p` among {}", installed.join(", ")),
        };
        Err(anyhow!("there is no profile `{name}`").hint(hint))
    }

    pub fn at(store: &Store, name: &ProfileName, generation: Generation) -> Result<Self> {
        let root = store.path(&generation.object);
        let read = || anyhow::Ok(serde_json::from_slice(&fs_err::read(root.join(RECORD))?)?);
        let record = read()
            .with_context(|| format!("generation {} of `{name}` is damaged", generation.number))
            .hint(format!("run `mlpkg verify --repair`, or `mlpkg rollback -p {name}`"))?;
        Ok(Self { name: name.clone(), generation, root, record })
    }

    pub fn manifest(&self) -> Result<Manifest> {
        Manifest::parse(&fs_err::read_to_string(self.root.join(MANIFEST))?)
    }

    /// Those that are installed, with the main one first.
    pub fn closures(&self) -> Result<Vec<Closure>> {
        let mut closures = Definition::of_generation(self)?.lock.closures;
        closures.retain(|closure| closure.platform == self.record.platform);
        closures.sort_by_key(|closure| closure.name != MAIN);
        Ok(closures)
    }

    /// Says what makes this generation differ from what its user may take it for.
    pub fn warn_of_surprises(&self) -> Result<()> {
        for package in &self.record.impure {
            report::warn(format_args!("{package} is impure: it was built without the sandbox"));
        }
        if let Some(path) = &self.record.manifest_path
            && let Ok(now) = Definition::from_file(path)
            && now.catalog != Definition::of_generation(self)?.catalog
        {
            report::warn(
                "a recipe, a patch or a local project has changed since the install; run `mlpkg install`",
            );
        }
        Ok(())
    }

    pub fn main_environment(&self) -> Result<&ObjectName> {
        self.record.environments.get(MAIN).context("the profile has no main closure")
    }

    /// Keeps this generation from `gc` while the process lives, and refuses one that cannot run here.
    pub fn enter(&self, store: &Store) -> Result<()> {
        let Self { name, record, .. } = self;
        if record.home != store.home() {
            let error =
                anyhow!("`{name}` was installed when the store was at {}", record.home.display());
            return Err(error.hint("run `mlpkg verify --repair`, which relinks every profile"));
        }
        if record.platform != Platform::host()? {
            let error = anyhow!("`{name}` was installed for {}", record.platform);
            return Err(error.hint("give each kind of machine its own MLPKG_HOME"));
        }
        // Someone else's store, or a full one, takes no lease. It can still be used.
        if let Ok(false) = store.hold(&self.generation.object) {
            let error =
                anyhow!("generation {} of `{name}` has just been deleted", self.generation.number);
            return Err(error.hint("run the command again"));
        }
        Ok(())
    }

    /// The recorded variables, with the profile's commands first on PATH.
    pub fn variables(&self) -> Result<Variables> {
        let mut variables = Variables::default();
        variables.set(
            "PATH".parse()?,
            Value::Folders(vec![self.root.join("bin").display().to_string()]),
        );
        variables.extend(&self.record.variables, str::to_string);
        variables.set(ACTIVE_VARIABLE.parse()?, Value::Text(self.name.to_string()));
        Ok(variables)
    }

    /// `variables`, and those that this user needs on this machine.
    pub fn variables_here(&self) -> Result<Variables> {
        let mut variables = self.variables()?;
        // Root ignores modes, and `python -O` would write bytecode before any startup hook runs.
        if nix::unistd::geteuid().is_root() {
            variables.set("PYTHONDONTWRITEBYTECODE".parse()?, Value::Text("1".into()));
        }
        Ok(variables)
    }

    /// A command that will run in this profile, and no longer in one that is active.
    /// `driver` is a folder that holds only driver libraries.
    pub fn command(&self, program: impl AsRef<OsStr>, driver: Option<&Path>) -> Result<Command> {
        let mut variables = self.variables_here()?;
        if let Some(folder) = driver {
            variables.set(
                "LD_LIBRARY_PATH".parse()?,
                Value::Folders(vec![folder.display().to_string()]),
            );
        }
        let mut environ = Environ::of_process();
        environ.apply(self, &variables)?;
        Ok(environ.command(program))
    }
}
