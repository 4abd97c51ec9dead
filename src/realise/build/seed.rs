//! The shell, basic commands and glibc that every build gets in place of the host's.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::catalog::{Catalog, ClosureOutline, Outline, SEED};
use crate::error::Hint;
use crate::lock::{Closure, Lock};
use crate::manifest::Manifest;
use crate::names::platform::Platform;
use crate::text;

pub struct Seed {
    pub outline: Outline,
    pub lock: Lock,
}

impl Seed {
    /// The manifest that `MLPKG_SEED` names, and the lock beside it.
    pub fn chosen() -> Result<Option<(String, String)>> {
        let path = std::env::var_os("MLPKG_SEED").filter(|it| !it.is_empty()).map(PathBuf::from);
        path.map(|path| Ok((text::read(&path)?, text::read(&path.with_extension("lock"))?)))
            .transpose()
    }

    /// The one of `bootstrap/`, unless another is [`Self::chosen`].
    pub fn load(platform: Platform) -> Result<Self> {
        let (manifest, lock) =
            Self::chosen()?.unwrap_or_else(|| (SEED.manifest.into(), SEED.lock.into()));
        let outline = Outline::new(&Manifest::parse(&manifest)?, &Catalog::default(), platform)?;
        Ok(Self { outline, lock: Lock::parse(&lock)? })
    }

    pub fn closure(&self) -> Result<(&ClosureOutline, &Closure)> {
        let main = &self.outline.closures[0];
        let locked = main
            .fresh_in(&self.lock)
            .with_context(|| format!("the sandbox's seed is not locked for {}", main.platform))
            .hint("lock a copy of bootstrap/seed.toml for it, and set MLPKG_SEED to that copy")?;
        Ok((main, locked))
    }
}
