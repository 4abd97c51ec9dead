//! Opens a store, and finds and reads the objects in it. The other files add what changes it.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use rayon::prelude::*;

use super::claims::Claims;
use super::listing::{self, Header, Listing};
use super::shared_sync::SharedSync;
use crate::error::Hint;
use crate::names::object_name::ObjectName;
use crate::os::disk::{self, write_atomically};

const FORMAT: u32 = 1;
pub(super) const FOLDERS: [&str; 8] =
    ["cache", "derivations", "generations", "leases", "locks", "profiles", "roots", "store"];

pub struct Store {
    /// The path is absolute, free of symlinks, and text, because it is written into scripts.
    home: String,
    /// The file of the lease that keeps what this process uses from `gc`. It is made on first need.
    pub(super) own_lease: Mutex<Option<PathBuf>>,
    /// Damaged objects, which this process replaces rather than uses.
    distrusted: Mutex<BTreeSet<ObjectName>>,
    pub(super) claims: Claims,
    pub(super) sync: SharedSync,
    /// The stores of `MLPKG_SHARED`, which are opened on first need.
    pub(super) lenders: OnceLock<Vec<Store>>,
}

impl Store {
    /// Opens the store at `MLPKG_HOME`, or at its default.
    pub fn open_default() -> Result<Self> {
        let mut store = Self::open(&Self::default_home()?)?;
        store.lenders = OnceLock::new();
        Ok(store)
    }

    /// Opens the default store if it exists, and makes nothing.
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
        Ok(Self {
            home,
            own_lease: Mutex::default(),
            distrusted: Mutex::default(),
            claims: Claims::default(),
            sync: SharedSync::default(),
            lenders: Vec::new().into(),
        })
    }

    pub fn home(&self) -> &Path {
        Path::new(&self.home)
    }

    /// The folder that holds the objects.
    pub fn objects_folder(&self) -> String {
        format!("{}/store", self.home)
    }

    /// The folder for whatever can be fetched or made again.
    pub fn cache_folder(&self) -> PathBuf {
        self.home().join("cache")
    }

    pub fn download_cache(&self) -> PathBuf {
        self.cache_folder().join("fetch")
    }

    pub(crate) fn export_cache(&self) -> PathBuf {
        self.cache_folder().join("export")
    }

    /// Where `object` can be read: in this store, or else in a shared one that has it.
    pub fn path(&self, object: &ObjectName) -> PathBuf {
        let own = self.own_path(object);
        if self.lenders().is_empty() || own.symlink_metadata().is_ok() {
            return own;
        }
        let mut shared = self.lenders().iter().map(|lender| lender.own_path(object));
        shared.find(|path| path.is_dir()).unwrap_or(own)
    }

    pub(super) fn own_path(&self, object: &ObjectName) -> PathBuf {
        self.home().join("store").join(object)
    }

    pub fn objects(&self) -> Result<Vec<ObjectName>> {
        disk::parsed_names(&self.home().join("store"))
    }

    /// All that can be reached below the object's folder.
    pub fn listing(&self, object: &ObjectName) -> Result<Listing> {
        let own = self.own_listing(object)?;
        match own.header.base() {
            Some(base) => self.own_listing(base).map(|base| own.laid_over(base)),
            None => Ok(own),
        }
    }

    /// The listing as it is stored, in which a folder that a layer shares is one symlink.
    pub(crate) fn own_listing(&self, object: &ObjectName) -> Result<Listing> {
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

    /// A disk that fails is an error, and does not pass for an object that is gone.
    pub(super) fn has(&self, object: &ObjectName) -> Result<bool> {
        Ok(disk::if_present(fs_err::metadata(self.own_path(object)))?
            .is_some_and(|found| found.is_dir()))
    }

    /// The damaged objects that have not been made again yet.
    pub(super) fn distrusted(&self) -> MutexGuard<'_, BTreeSet<ObjectName>> {
        self.distrusted.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Ok(Some(path)) = self.own_lease.get_mut() {
            // If this fails, the lease ends with the process.
            let _ = fs_err::remove_file(path);
        }
    }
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
