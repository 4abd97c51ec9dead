//! The NVIDIA driver comes from the host. Where there is none, a stub lets frameworks load.

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::{DRIVER_STUB, Profile};
use crate::error::Hint;
use crate::report;

pub const LIBRARY: &str = "libcuda.so.1";

/// Whether the dynamic loader would find a driver.
pub fn is_on_host() -> bool {
    let listed = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let arch = std::env::consts::ARCH;
    let usual = ["/lib64".into(), "/usr/lib64".into(), format!("/usr/lib/{arch}-linux-gnu").into()];
    let mut folders = std::env::split_paths(&listed).chain(usual);
    let cache = || fs_err::read("/etc/ld.so.cache").unwrap_or_default();
    folders.any(|folder| !folder.ends_with(DRIVER_STUB) && folder.join(LIBRARY).exists())
        || memchr::memmem::find(&cache(), format!("/{LIBRARY}\0").as_bytes()).is_some()
}

impl Profile {
    /// The folder with the stub, if this profile has one.
    pub fn stub_folder(&self) -> Option<PathBuf> {
        Some(self.root.join(DRIVER_STUB)).filter(|folder| folder.is_dir())
    }

    /// The folder to search for `--driver-stub`: none where the stub would hide a real driver.
    pub fn stub_unless_driver(&self) -> Result<Option<PathBuf>> {
        if is_on_host() {
            report::say("This machine has an NVIDIA driver, so the stub is not used");
            return Ok(None);
        }
        self.stub_folder().map(Some).ok_or_else(|| {
            anyhow!("`{}` has no driver stub", self.name)
                .hint("set `cuda` under [target] in its manifest, and install it again")
        })
    }
}
