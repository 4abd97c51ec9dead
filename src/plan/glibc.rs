//! Adds a private glibc to a plan.

use anyhow::{Context, Result};

use super::derivation::{Derivation, Step};
use super::parts::{ClosurePlan, Method, PackagePlan, Plan};
use super::revisions;
use crate::binary::launcher::PRIVATE_GLIBC;
use crate::names::closure_id::ClosureId;
use crate::names::platform::Platform;

/// The conda package that holds a whole glibc.
pub(crate) fn sysroot_name(platform: Platform) -> String {
    format!("sysroot_{platform}")
}

impl PackagePlan {
    /// The private glibc of `source`, which is the lock's closure for it or the seed.
    pub fn glibc_in(source: &ClosurePlan, platform: Platform) -> Result<Self> {
        anyhow::ensure!(platform == Platform::Linux64, "there is no private glibc for {platform}");
        let name = sysroot_name(platform);
        let sysroot = source.packages.iter().find_map(|package| match &package.method {
            Method::Conda(file) if package.name == name => Some(file.clone()),
            _ => None,
        });
        let sysroot =
            sysroot.filter(|file| file.package.version.parse().ok() == Some(PRIVATE_GLIBC));
        let sysroot = sysroot.with_context(|| format!("{name} {PRIVATE_GLIBC} is not pinned"))?;
        let derivation = Derivation {
            label: format!("private-glibc-{PRIVATE_GLIBC}"),
            revision: revisions::GLIBC,
            step: Step::UnpackConda { sha256: sysroot.package.sha256 },
        };
        Ok(Self::new("private-glibc", derivation, Method::Glibc(sysroot)))
    }
}

impl Plan {
    pub fn has_glibc(&self) -> bool {
        self.main().packages.iter().any(|package| matches!(package.method, Method::Glibc(_)))
    }

    /// It comes last in every closure that has programs, so no other package's position changes.
    pub fn add_glibc(&mut self, glibc: &PackagePlan) {
        for closure in
            self.closures.iter_mut().filter(|closure| closure.id != ClosureId::DriverStub)
        {
            closure.packages.push(glibc.clone());
        }
    }
}
