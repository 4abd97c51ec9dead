//! The `[build-system]` of a Python project (PEP 517 and 518).

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::os::disk::file_within;
use crate::text;

/// The defaults run a plain `setup.py`, as pip does.
#[derive(Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct BuildSystem {
    pub requires: Vec<String>,
    build_backend: String,
    backend_path: Vec<String>,
}

impl Default for BuildSystem {
    fn default() -> Self {
        Self {
            requires: vec!["setuptools>=40.8.0".into(), "wheel".into()],
            build_backend: "setuptools.build_meta:__legacy__".into(),
            backend_path: Vec::new(),
        }
    }
}

impl BuildSystem {
    /// `project` lies in the object at `source`.
    pub fn of(source: &Path, project: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct PyProject {
            #[serde(default, rename = "build-system")]
            system: BuildSystem,
        }
        let default = Self::default();
        let Some(path) = file_within(source, &project.join("pyproject.toml"))? else {
            anyhow::ensure!(
                project.join("setup.py").exists(),
                "it has neither a pyproject.toml nor a setup.py"
            );
            return Ok(default);
        };
        let PyProject { mut system } =
            toml::from_str(&text::read(&path)?).context("cannot read its pyproject.toml")?;
        if system.build_backend == default.build_backend {
            system.requires.extend(default.requires);
        }
        Ok(system)
    }
}
