//! One generation of a profile, as it lies in the store.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::record::{LOCK, MANIFEST, Origins, RECIPES, RECORD, Record, WHOLE, Whole};
use crate::error::{Hint, suggest};
use crate::lock::{LockFile, PinnedClosure};
use crate::manifest::{Manifest, ManifestFile};
use crate::names::closure_id::MAIN;
use crate::names::name::{Name, ProfileName};
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::os::disk::if_present;
use crate::recipes::variables::{Value, Variables};
use crate::store::{Generation, Lease, Store};

/// Names the profile that a shell or a command is in.
pub const ACTIVE_VARIABLE: &str = "MLPKG_PROFILE";

/// Names the generation's folder, so that a job's Python keeps to it.
const GENERATION_VARIABLE: &str = "MLPKG_GENERATION";

/// In a frozen job it holds `PROFILE/NUMBER/OBJECT`, the generation that the profile's name means there.
pub(crate) const JOB_VARIABLE: &str = "MLPKG_JOB";
/// In a staged job it names the folder of the commands that run from the image.
pub(crate) const JOB_COMMANDS_VARIABLE: &str = "MLPKG_JOB_COMMANDS";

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

    /// The current generation of `name` in the first shared store that has one.
    pub(crate) fn shared(store: &Store, name: &ProfileName) -> Result<Option<Self>> {
        store.lenders().iter().find_map(|lender| Self::find(lender, name).transpose()).transpose()
    }

    /// The generation that was frozen, if this process is part of a job that has `name`.
    pub(crate) fn of_job(store: &Store, name: &ProfileName) -> Result<Option<Self>> {
        let generation =
            generation_of_job(name).filter(|frozen| store.path(&frozen.object).exists());
        generation.map(|generation| Self::at(store, name, generation)).transpose()
    }

    /// The folder whose commands run from an image, if this is the profile of a staged job.
    pub(crate) fn staged_commands(&self) -> Option<PathBuf> {
        std::env::var_os(JOB_COMMANDS_VARIABLE).filter(|_| self.is_of_job()).map(PathBuf::from)
    }

    /// The store's own profile of that name, or else a shared store's.
    pub fn current(store: &Store, name: &ProfileName) -> Result<Self> {
        if let Some(profile) = Self::find(store, name)? {
            return Ok(profile);
        }
        if let Some(profile) = Self::shared(store, name)? {
            return Ok(profile);
        }
        let mut installed = store.profiles()?;
        installed.extend(store.lenders().iter().flat_map(Store::profiles).flatten());
        let installed: Vec<_> = installed.iter().map(|name| &**name).collect();
        let hint = match suggest(name, installed.iter().copied()) {
            _ if store.backup(name, None).is_some() => {
                format!("its links are gone; run `mlpkg install -p {name}`")
            }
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
            .hint("run `mlpkg verify --repair`")?;
        Ok(Self { name: name.clone(), generation, root, record })
    }

    pub fn manifest(&self) -> Result<Manifest> {
        Ok(ManifestFile::parse(&fs_err::read_to_string(self.root.join(MANIFEST))?)?.tables)
    }

    pub(super) fn whole(&self) -> Result<Option<Whole>> {
        let bytes = if_present(fs_err::read(self.root.join(WHOLE)))?;
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }

    pub(crate) fn variant(&self) -> Result<Option<Name>> {
        Ok(self.whole()?.and_then(|whole| whole.variant))
    }

    pub(super) fn origins(&self) -> Result<Origins> {
        let read = |file| fs_err::read_to_string(self.root.join(file));
        Ok(Origins {
            manifest_path: self.record.manifest_path.clone(),
            manifest: read(MANIFEST)?,
            lock: read(LOCK)?,
            recipes: read(RECIPES)?,
            whole: self.whole()?,
        })
    }

    /// A store that is full or someone else's takes no backup, and can still be used.
    pub(super) fn refresh_backup(&self, store: &Store) {
        let contents = || Ok(serde_json::to_vec(&self.origins()?)?);
        let project = self.record.manifest_path.as_deref();
        let _ = store.refresh_backup(&self.name, &self.generation.object, project, contents);
    }

    /// The path that follows the profile from generation to generation, in whichever store has it.
    pub(crate) fn link(&self, store: &Store) -> PathBuf {
        self.lender(store).unwrap_or(store).profile_path(&self.name)
    }

    /// The shared store that this generation belongs to, unless it is `store`'s own.
    pub(crate) fn lender<'s>(&self, store: &'s Store) -> Option<&'s Store> {
        if self.record.home == store.home() {
            return None;
        }
        store.lenders().iter().find(|lender| lender.home() == self.record.home)
    }

    /// Whether this is the generation of the frozen job that this process is part of.
    pub(crate) fn is_of_job(&self) -> bool {
        generation_of_job(&self.name).is_some_and(|frozen| frozen.object == self.generation.object)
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
        self.require_usable(store)?;
        // A job has its root, and a lease of its node would outlast the job.
        if self.is_of_job() {
            return Ok(());
        }
        if let Some(lender) = self.lender(store) {
            lender.hold_as_guest(std::process::id(), &self.generation.object);
            return Ok(());
        }
        // Someone else's store, or a full one, takes no lease. It can still be used.
        if let Ok(false) = store.hold(&self.generation.object) {
            let Self { name, generation, .. } = self;
            let error =
                anyhow!("generation {} of `{name}` has just been deleted", generation.number);
            return Err(error.hint("run the command again"));
        }
        self.refresh_backup(store);
        Ok(())
    }

    /// Keeps this generation from `gc` while the process `pid` lives too, as far as that can be done.
    pub(crate) fn hold_for(&self, store: &Store, pid: u32) {
        let object = &self.generation.object;
        match self.lender(store) {
            Some(lender) => lender.hold_as_guest(pid, object),
            None if self.is_of_job() => {}
            None => drop(Lease::for_process(store, pid).and_then(|lease| lease.add(store, object))),
        }
    }

    pub(crate) fn require_usable(&self, store: &Store) -> Result<()> {
        let Self { name, record, .. } = self;
        let is_in_place =
            || self.root.canonicalize().is_ok_and(|real| real.starts_with(&record.home));
        if record.home != store.home() && !is_in_place() {
            let error =
                anyhow!("`{name}` was installed when the store was at {}", record.home.display());
            return Err(error.hint("run `mlpkg verify --repair`, which relinks every profile"));
        }
        if record.platform != Platform::host()? {
            let error = anyhow!("`{name}` was installed for {}", record.platform);
            return Err(error.hint("give each kind of machine its own MLPKG_HOME"));
        }
        let lost = store.lost_loans(&self.generation.object)?;
        let Some(first) = lost.first() else { return Ok(()) };
        let count = crate::report::count(lost.len(), "object");
        Err(anyhow!(
            "`{name}` borrows {count} that a shared store no longer has, such as {}",
            first.display()
        )
        .hint(format!("run `mlpkg install -p {name}`, which gets them into your own store")))
    }

    /// The recorded variables, with the profile's commands first on PATH.
    pub fn variables(&self) -> Result<Variables> {
        Ok(self.variables_for_anyone()?.at_home())
    }

    /// The same, with a word in place of the user's home.
    pub(crate) fn variables_for_anyone(&self) -> Result<Variables> {
        let mut variables = Variables::default();
        variables.set(
            "PATH".parse()?,
            Value::Folders(vec![self.root.join("bin").display().to_string()]),
        );
        variables.extend(&self.record.variables, str::to_string);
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

fn generation_of_job(name: &ProfileName) -> Option<Generation> {
    let text = std::env::var(JOB_VARIABLE).ok()?;
    let (number, object) = text.strip_prefix(&**name)?.strip_prefix('/')?.split_once('/')?;
    // With no edit after this date, nothing seems to have changed since.
    let created = jiff::Timestamp::MAX;
    Some(Generation { number: number.parse().ok()?, object: object.parse().ok()?, created })
}
