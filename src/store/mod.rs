//! The folders under `MLPKG_HOME`, which `store-layout.md` specifies.
//!
//! Everything is made under a temporary name, synced, and published by one `rename`. The folders are
//! the truth; the SQLite index only summarises them.

mod checked;
mod draft;
mod file_lock;
mod gc;
mod generations;
mod index;
mod lease;
pub(crate) mod listing;
pub(crate) mod pack;
mod packing;
mod scratch;
mod sealed;
mod shelve;
mod trust;
pub mod umask;
mod verify;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::checked::{copy_buffers, read_checked};
pub use self::draft::Draft;
pub use self::file_lock::FileLock;
pub use self::gc::Garbage;
pub use self::generations::Generation;
pub use self::lease::Lease;
pub use self::scratch::Scratch;
pub use self::sealed::MODIFIED;
pub use self::trust::TrustedCache;
pub use self::verify::{Damage, Fault};
use crate::error::Hint;
use crate::names::object_name::ObjectName;
use crate::os::disk::{self, Access, if_present, write_atomically};
use crate::plan::derivation::Derivation;
use crate::store::listing::{Header, Listing};

const FORMAT: u32 = 1;
const FOLDERS: [&str; 8] =
    ["cache", "derivations", "generations", "leases", "locks", "profiles", "roots", "store"];

pub struct Store {
    /// Absolute, free of symlinks, and text, because it is written into scripts.
    home: String,
    /// Keeps what this process uses from `gc`. Taken on first need.
    lease: Mutex<Option<Lease>>,
    /// Damaged objects, which this process replaces rather than uses.
    distrusted: Mutex<BTreeSet<ObjectName>>,
    claims: file_lock::Claims,
}

/// Which object a derivation gave.
#[derive(Serialize, Deserialize)]
pub struct Realisation {
    pub derivation: Derivation,
    pub object: ObjectName,
}

impl Store {
    /// Opens the store at `MLPKG_HOME`, or at its default.
    pub fn open_default() -> Result<Self> {
        Self::open(&Self::default_home()?)
    }

    /// The same, but it makes nothing.
    pub fn open_existing() -> Result<Option<Self>> {
        let home = Self::default_home()?;
        home.join("format").exists().then(|| Self::open(&home)).transpose()
    }

    fn default_home() -> Result<PathBuf> {
        let set =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let data =
            || set("XDG_DATA_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/share")));
        let home = set("MLPKG_HOME").or_else(|| Some(data()?.join("mlpkg")));
        home.context("there is no home folder").hint("set MLPKG_HOME")
    }

    /// Opens the store at `home`, making it if need be.
    pub fn open(home: &Path) -> Result<Self> {
        Self::try_open(home).with_context(|| format!("cannot use {} as the store", home.display()))
    }

    fn try_open(home: &Path) -> Result<Self> {
        let marker = home.join("format");
        match disk::if_present(fs_err::read_to_string(&marker))?.as_deref().map(str::trim) {
            Some(text) => match text.parse::<u32>() {
                Ok(format) if format <= FORMAT => {}
                Ok(format) => {
                    let error =
                        anyhow!("it has format {format}, and this mlpkg reads format {FORMAT}");
                    return Err(error.hint("use a newer mlpkg, or another MLPKG_HOME"));
                }
                Err(_) => bail!("{} does not hold a format number", marker.display()),
            },
            None => {
                usable_in_scripts(&real_path_to_be(&std::path::absolute(home)?))?;
                for folder in FOLDERS {
                    fs_err::create_dir_all(home.join(folder))
                        .hint("set MLPKG_HOME to a folder that you can write to")?;
                }
                disk::sync_folder(home)?;
                write_atomically(&marker, format!("{FORMAT}\n").as_bytes())?;
            }
        }
        let home = usable_in_scripts(&fs_err::canonicalize(home)?)?;
        let (lease, distrusted, claims) = Default::default();
        Ok(Self { home, lease, distrusted, claims })
    }

    pub fn home(&self) -> &Path {
        Path::new(&self.home)
    }

    /// The folder that holds the objects.
    pub fn objects_folder(&self) -> String {
        format!("{}/store", self.home)
    }

    /// For whatever can be fetched or made again.
    pub fn cache_folder(&self) -> PathBuf {
        self.home().join("cache")
    }

    pub fn download_cache(&self) -> PathBuf {
        self.cache_folder().join("fetch")
    }

    pub fn path(&self, object: &ObjectName) -> PathBuf {
        self.home().join("store").join(object)
    }

    pub fn objects(&self) -> Result<Vec<ObjectName>> {
        disk::parsed_names(&self.home().join("store"))
    }

    pub fn listing(&self, object: &ObjectName) -> Result<Listing> {
        let text = fs_err::read_to_string(self.path(object).join(listing::FILE_NAME));
        unreadable(object, text.map_err(Into::into).and_then(|text| Listing::parse(&text)))
    }

    pub fn listings(&self, objects: &[ObjectName]) -> Result<Vec<(ObjectName, Listing)>> {
        objects.par_iter().map(|object| Ok((object.clone(), self.listing(object)?))).collect()
    }

    /// The first line of a listing, without reading the rest.
    pub fn header(&self, object: &ObjectName) -> Result<Header> {
        let read = || {
            let file = fs_err::File::open(self.path(object).join(listing::FILE_NAME))?;
            let mut line = String::new();
            BufReader::new(file).read_line(&mut line)?;
            Header::parse(&line)
        };
        unreadable(object, read())
    }

    /// Whether `object` is here. If so, it stays until this process ends.
    pub fn hold(&self, object: &ObjectName) -> Result<bool> {
        self.with_lease(|lease| lease.add(self, object))?;
        Ok(!self.distrusted().contains(object) && self.has(object)?)
    }

    /// A disk that fails is an error, and does not pass for an object that is gone.
    fn has(&self, object: &ObjectName) -> Result<bool> {
        Ok(disk::if_present(fs_err::metadata(self.path(object)))?.is_some_and(|it| it.is_dir()))
    }

    /// The object that `derivation` gave earlier, if it is still here.
    pub fn lookup(&self, derivation: &Derivation) -> Result<Option<ObjectName>> {
        match read_realisation(&self.realisation_path(derivation))? {
            Some(Realisation { object, .. }) if self.hold(&object)? => Ok(Some(object)),
            _ => Ok(None),
        }
    }

    /// The object of `derivation`. `make` runs only if no process has made it or is making it.
    pub fn realise(
        &self,
        derivation: &Derivation,
        make: impl FnOnce(&mut Draft) -> Result<Header>,
    ) -> Result<ObjectName> {
        self.realise_object(derivation, || self.make(&derivation.label, make))
    }

    /// The same, where `make` commits the object itself, and may still refuse it afterwards.
    pub fn realise_object(
        &self,
        derivation: &Derivation,
        make: impl FnOnce() -> Result<ObjectName>,
    ) -> Result<ObjectName> {
        if let Some(object) = self.lookup(derivation)? {
            return Ok(object);
        }
        let _lock = self.lock(&derivation.hash().short(), &derivation.label)?;
        if let Some(object) = self.lookup(derivation)? {
            return Ok(object);
        }
        let record = Realisation { derivation: derivation.clone(), object: make()? };
        // Not synced: a record that is lost or cut short only costs doing the work again.
        fs_err::write(self.realisation_path(derivation), serde_json::to_vec(&record)?)?;
        Ok(record.object)
    }

    /// Keeps `object`, which this process holds, until the root `name` is replaced or removed.
    pub fn add_root(&self, name: &str, object: &ObjectName) -> Result<()> {
        disk::sync_file_system(self.home())?;
        let _lock = self.gc_lock(Access::Shared)?;
        self.replace_symlink(
            &self.home().join("roots").join(name),
            &Path::new("../store").join(object),
        )
    }

    /// Every record that parses, with the file that holds it.
    pub fn realisations(&self) -> Result<Vec<(PathBuf, Realisation)>> {
        let folder = self.home().join("derivations");
        let mut all = Vec::new();
        for path in disk::parsed_names::<PathBuf>(&folder)?.iter().map(|name| folder.join(name)) {
            all.extend(read_realisation(&path)?.map(|record| (path, record)));
        }
        Ok(all)
    }

    fn realisation_path(&self, derivation: &Derivation) -> PathBuf {
        self.home().join("derivations").join(derivation.hash().short() + ".json")
    }
}

fn read_realisation(path: &Path) -> Result<Option<Realisation>> {
    Ok(if_present(fs_err::read(path))?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}

fn unreadable<T>(object: &ObjectName, result: Result<T>) -> Result<T> {
    result
        .with_context(|| format!("cannot read the listing of {object}"))
        .hint("run `mlpkg verify --repair`")
}

/// Where `path` will lead once its missing folders are made.
fn real_path_to_be(path: &Path) -> PathBuf {
    let resolve =
        |start| Some(fs_err::canonicalize(start).ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.into())
}

/// Packages put the prefix in string literals and search paths, where nothing escapes it.
fn usable_in_scripts(home: &Path) -> Result<String> {
    let text =
        home.to_str().context("its path is not UTF-8").hint("set MLPKG_HOME to another folder")?;
    match text.chars().find(|&c| c.is_control() || "\"'`$\\:;&|<>()".contains(c)) {
        Some(c) => Err(anyhow!("its path contains {c:?}, which packages' scripts cannot hold")
            .hint("set MLPKG_HOME to another folder")),
        None => Ok(text.into()),
    }
}
