//! The NVIDIA driver comes from the host. Where there is none, a stub lets frameworks load.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::installed::Profile;
use super::overlay::Environ;
use super::record::DRIVER_STUB;
use crate::error::Hint;
use crate::names::digest::Blake3;
use crate::realise::linkage;
use crate::recipes::variables::Variables;
use crate::report;
use crate::store::Store;

pub const LIBRARY: &str = "libcuda.so.1";
/// Names folders to look in before all others.
pub const PATH_VARIABLE: &str = "MLPKG_DRIVER_PATH";

/// Where distributions, container run times and cluster managers put a driver.
pub(crate) const UNUSUAL_FOLDERS: [&str; 9] = [
    "/usr/lib64/nvidia",
    "/usr/lib/nvidia*",
    "/usr/lib/*-linux-gnu/nvidia/current",
    "/usr/local/nvidia/lib64",
    "/usr/local/nvidia/lib",
    "/usr/lib/wsl/lib",
    "/run/opengl-driver/lib",
    "/.singularity.d/libs",
    "/cm/local/apps/cuda/libs/current/lib64",
];

pub struct Driver {
    /// The path of its `libcuda.so.1`.
    pub library: PathBuf,
    /// Whether the dynamic loader finds it unaided.
    pub is_on_loader_path: bool,
}

impl Driver {
    pub fn find() -> Option<Self> {
        let listed = |list: Option<OsString>| {
            let list = list.unwrap_or_default();
            let folders =
                std::env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty());
            folders.filter_map(|folder| std::path::absolute(folder).ok()).collect::<Vec<_>>()
        };
        let arch = std::env::consts::ARCH;
        let usual = ["/lib64".into(), "/usr/lib64".into(), format!("/usr/lib/{arch}-linux-gnu")];
        let unusual = UNUSUAL_FOLDERS.into_iter().flat_map(glob::glob).flatten().flatten();
        // What an outer `run` has added is taken back before a command starts.
        let mut environ = Environ::of_process();
        environ.undo();
        Self::among(listed(environ.get(PATH_VARIABLE)), false)
            .or_else(|| Self::among(listed(environ.get("LD_LIBRARY_PATH")), true))
            .or_else(|| Self::among(cached_folders(), true))
            .or_else(|| Self::among(usual.map(PathBuf::from), true))
            .or_else(|| Self::among(unusual, false))
    }

    fn among(folders: impl IntoIterator<Item = PathBuf>, is_on_loader_path: bool) -> Option<Self> {
        let mut libraries = folders.into_iter().map(|folder| folder.join(LIBRARY));
        let library =
            libraries.find(|path| path.is_file() && !is_stub(path) && !is_32_bit(path))?;
        Some(Self { library, is_on_loader_path })
    }

    /// The folder for `LD_LIBRARY_PATH`, if the loader needs one. It holds only the driver's
    /// libraries, since their neighbours could hide a profile's or the host's.
    pub fn folder_to_search(&self, store: &Store) -> Option<PathBuf> {
        self.offered_in(&store.home().join("drivers"))
    }

    /// The same, made within `drivers`.
    pub(crate) fn offered_in(&self, drivers: &Path) -> Option<PathBuf> {
        if self.is_on_loader_path {
            return None;
        }
        // Someone else's store, or a full one, can still run what needs no GPU.
        let library = self.library.display();
        let warn =
            |error| report::warn(format_args!("cannot offer the driver {library}: {error:#}"));
        self.link_into(drivers).map_err(warn).ok()
    }

    /// Hosts that share a store may differ, so the folder is named by what it holds.
    fn link_into(&self, drivers: &Path) -> Result<PathBuf> {
        let source = self.library.parent().context("it is in no folder")?;
        let mut names = Vec::new();
        for entry in fs_err::read_dir(source)? {
            let name = entry?.file_name().into_string().ok();
            names.extend(name.filter(|name| linkage::is_driver(name) || name == "libcuda.so"));
        }
        names.sort();
        let key = [source.as_os_str().as_bytes(), names.join("/").as_bytes()].join(&0);
        let folder = drivers.join(Blake3::of(key).short());
        fs_err::create_dir_all(&folder)?;
        for name in names {
            let link = folder.join(&name);
            // An earlier run has usually made it, and a parallel one may be making it now.
            if let Err(error) = fs_err::os::unix::fs::symlink(source.join(name), &link)
                && !link.is_symlink()
            {
                return Err(error.into());
            }
        }
        Ok(folder)
    }
}

/// Whether `library` leads to one of NVIDIA's stand-ins, which are for linking only.
pub fn is_stub(library: &Path) -> bool {
    fs_err::canonicalize(library).is_ok_and(|real| real.iter().any(|folder| folder == "stubs"))
}

/// Drivers come with a 32-bit copy, which the loader passes over.
fn is_32_bit(library: &Path) -> bool {
    let mut start = [0; 5];
    let read = fs_err::File::open(library).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && &start == b"\x7fELF\x01"
}

/// The folders in which the loader's cache lists a driver.
fn cached_folders() -> Vec<PathBuf> {
    let cache = fs_err::read("/etc/ld.so.cache").unwrap_or_default();
    let ending = format!("/{LIBRARY}\0");
    let folder = |end| {
        let start = memchr::memrchr(0, &cache[..end]).map_or(0, |nul| nul + 1);
        OsStr::from_bytes(&cache[start..end]).into()
    };
    memchr::memmem::find_iter(&cache, &ending).map(folder).collect()
}

impl Profile {
    /// Its variables on this machine, and the folder that offers the driver if the loader needs one.
    pub(crate) fn variables_with_driver(&self, store: &Store) -> Result<Variables> {
        let driver = Driver::find().and_then(|driver| driver.folder_to_search(store));
        self.variables_offering(driver.as_deref())
    }

    /// The folder with the stub, if this profile has one.
    pub fn stub_folder(&self) -> Option<PathBuf> {
        Some(self.root.join(DRIVER_STUB)).filter(|folder| folder.is_dir())
    }

    pub fn required_stub(&self) -> Result<PathBuf> {
        self.stub_folder().ok_or_else(|| {
            anyhow!("`{}` has no driver stub", self.name)
                .hint("set `cuda` under [target] in its manifest, and install it again")
        })
    }
}
