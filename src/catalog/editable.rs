//! What counts about the folder of an editable project, whose other files may change freely.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::archive::Ignoring;
use crate::manifest::PYPROJECT;
use crate::names::digest::Blake3;
use crate::os::disk::if_present;
use crate::python::is_compiled_source;
use crate::text::{self, mistake::parse_toml};

/// The tables of pyproject.toml that a build backend reads.
const BACKEND_TABLES: [&str; 12] = [
    "build-system",
    "project",
    "tool.flit",
    "tool.hatch.build",
    "tool.hatch.metadata",
    "tool.hatch.version",
    "tool.maturin",
    "tool.pdm.build",
    "tool.poetry",
    "tool.scikit-build",
    "tool.setuptools",
    "tool.uv.build-backend",
];
/// The modules in which a `__version__` is usually kept, at most this deep in the folder.
const VERSION_MODULES: [&str; 4] = ["__about__.py", "__init__.py", "__version__.py", "version.py"];
const VERSION_DEPTH: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Editable {
    /// A hash of what its metadata is made from, which the lock pins.
    pub metadata: Blake3,
    /// A hash of its sources in compiled languages. A change builds it again, under the same lock.
    pub compiled: Blake3,
}

impl Editable {
    pub fn read(folder: &Path) -> Result<Self> {
        ensure!(
            !folder.is_file(),
            "{} is a file, and only a folder can be editable",
            folder.display()
        );
        ensure!(folder.is_dir(), "its folder {} is gone", folder.display());
        let pyproject = folder.join(PYPROJECT);
        let keys =
            if_present(fs_err::metadata(&pyproject))?.map(|_| parse_toml(&text::read(&pyproject)?));
        let keys =
            keys.transpose().with_context(|| format!("cannot read {}", pyproject.display()))?;
        let keys = toml::Value::Table(keys.unwrap_or_default());
        let at = |path: &str| path.split('.').try_fold(&keys, |table, key| table.get(key));
        let is_dynamic = |field: &str| {
            let dynamic = at("project.dynamic").and_then(toml::Value::as_array);
            at("project").is_none() || dynamic.is_some_and(|list| list.contains(&field.into()))
        };
        let has_dynamic_needs = is_dynamic("dependencies") || is_dynamic("optional-dependencies");

        let mut texts = BTreeMap::new();
        let mut compiled = BTreeMap::new();
        for entry in Ignoring::AsGit.walk(folder) {
            let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
            let path = entry.path().strip_prefix(folder)?.to_string_lossy().into_owned();
            let name = entry.file_name().to_string_lossy();
            let read = || {
                Ok::<_, std::io::Error>(
                    String::from_utf8_lossy(&fs_err::read(entry.path())?).into_owned(),
                )
            };
            let counts = ["setup.py", "setup.cfg"].contains(&&*path)
                || has_dynamic_needs && path.starts_with("requirements") && path.ends_with(".txt")
                || is_dynamic("version") && ["VERSION", "version.txt"].contains(&&*path);
            let may_have_version =
                entry.depth() <= VERSION_DEPTH && VERSION_MODULES.contains(&&*name);
            if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                continue;
            } else if counts {
                texts.insert(path, read()?.replace("\r\n", "\n"));
            } else if may_have_version && is_dynamic("version") {
                let line =
                    read()?.lines().find(|line| line.starts_with("__version__")).map(String::from);
                texts.extend(line.map(|line| (path, line)));
            } else if is_compiled_source(&path)
                || [".h", ".hpp", ".cuh", ".pxd", ".rs"].iter().any(|ending| path.ends_with(ending))
            {
                compiled.insert(path, Blake3::of(fs_err::read(entry.path())?));
            }
        }
        Ok(Self {
            metadata: Blake3::of(serde_json::to_vec(&(BACKEND_TABLES.map(at), texts))?),
            compiled: Blake3::of(serde_json::to_vec(&compiled)?),
        })
    }
}
