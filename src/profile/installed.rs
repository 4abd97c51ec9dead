//! One generation of a profile, as it lies in the store.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::record::{LOCK, MANIFEST, RECORD, Record};
use crate::error::{Hint, suggest};
use crate::lock::{LockFile, PinnedClosure};
use crate::manifest::{Manifest, ManifestFile};
use crate::names::closure_id::MAIN;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::recipes::variables::{Value, Variables};
use crate::store::{Generation, Store};

/// Names the profile that a shell or a command is in.
pub const ACTIVE_VARIABLE: &str = "MLPKG_PROFILE";

/// Names the generation's folder, so that a job's Python keeps to it.
const GENERATION_VARIABLE: &str = "MLPKG_GENERATION";

/// One generation of a profile.
pub struct Profile {
    pub name: ProfileName,
    pub generation: Generation,
    /// The generation's own folder, which a later install does not change.
    pub root: PathBuf,
    pub record: Record,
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
        Ok(ManifestFile::parse(&fs_err::read_to_string(self.root.join(MANIFEST))?)?.tables)
    }

    /// The closures that are installed, with the main one first.
    pub(crate) fn pinned_closures(&self) -> Result<Vec<PinnedClosure>> {
        let lock = LockFile::parse(&fs_err::read_to_string(self.root.join(LOCK))?)?;
        let mut closures: Vec<_> = lock.pins.on(self.record.platform).cloned().collect();
        closures.sort_by_key(|closure| closure.name != MAIN);
        Ok(closures)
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
        variables.extend(&self.record.variables.at_home(), str::to_string);
        variables.set(GENERATION_VARIABLE.parse()?, Value::Text(self.root.display().to_string()));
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
}
