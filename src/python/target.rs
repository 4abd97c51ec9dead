//! The interpreter that a resolution is for. Nothing here looks at this machine.

use anyhow::{Context, Result, ensure};
use uv_pep440::Version;
use uv_pep508::{MarkerEnvironment, MarkerEnvironmentBuilder};

use super::tags::{CompatibleTags, usual_abi};
use crate::names::platform::{MajorMinor, Platform};

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub platform: Platform,
    pub glibc: MajorMinor,
    pub python: Version,
    /// The ABI tag, such as `cp27mu` or `cp313t`. Without one, the usual one for `python` applies.
    pub abi: Option<String>,
}

impl Target {
    pub(crate) fn tags(&self) -> Result<CompatibleTags> {
        let python = self.python_series()?;
        let abi = self.abi.clone().unwrap_or_else(|| usual_abi(python));
        ensure!(
            abi.starts_with("cp"),
            "PyPI packages need CPython, but this Python's ABI is {abi}"
        );
        Ok(CompatibleTags::new(python, &abi, self.platform, self.glibc))
    }

    pub fn markers(&self) -> Result<MarkerEnvironment> {
        let full_version = self.python.to_string();
        Ok(MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: &full_version,
            os_name: "posix",
            platform_machine: self.platform.arch(),
            platform_python_implementation: "CPython",
            // A lock serves every kernel.
            platform_release: "",
            platform_system: "Linux",
            platform_version: "",
            python_full_version: &full_version,
            python_version: &self.python_series()?.to_string(),
            sys_platform: if self.python_series()?.0 == 2 { "linux2" } else { "linux" },
        })?)
    }

    fn python_series(&self) -> Result<MajorMinor> {
        let series = self.python.only_release().to_string().parse();
        series.with_context(|| format!("{} is not a version of Python", self.python))
    }
}
