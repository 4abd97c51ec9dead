//! Makes an object of a conda package.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use rattler_conda_types::NoArchType;
use rattler_conda_types::package::{FileMode, HasPrefix, PackageFile, PathsJson};
use serde::Deserialize;

use super::{bytecode, unpack_wheel};
use crate::archive::{self, ArchiveEntry};
use crate::binary::placeholder::{Mode, Placeholder};
use crate::names::relpath::RelPath;
use crate::python::EntryPoint;
use crate::store::Draft;
use crate::store::listing::{Header, Kind};

const INFO_FILES: [&str; 4] = ["index.json", "paths.json", "has_prefix", "link.json"];
/// Where a prefix has a folder of licence texts for each conda package.
const LICENCES: &str = ".mlpkg/licenses";
const MAX_INFO_MIB: u64 = 256;

/// The files of `info/` that say how to install the rest.
#[derive(Default)]
struct Info(HashMap<String, String>);

pub fn unpack(file_name: &str, input: &mut (dyn Read + Send), draft: &mut Draft) -> Result<Header> {
    let package = file_name.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
    let mut info = Info::default();
    archive::read_conda_package(file_name, input, &mut |path, entry| match (
        path.below("info"),
        entry,
    ) {
        (Some(name), ArchiveEntry::File { data, .. }) if INFO_FILES.contains(&name) => {
            let text = std::io::read_to_string(data.take((MAX_INFO_MIB << 20) + 1))?;
            ensure!(
                text.len() as u64 <= MAX_INFO_MIB << 20,
                "it is larger than {MAX_INFO_MIB} MiB"
            );
            info.0.insert(name.into(), text);
            Ok(())
        }
        (Some(name), ArchiveEntry::File { data, .. }) if let Some(file) = licence_file(name) => {
            draft.add_file(RelPath::new(format!("{LICENCES}/{package}/{file}"))?, false, data)
        }
        (Some(_), _) => Ok(()),
        (None, _) if path.as_str() == "info" || bytecode::is_cached(&path) => Ok(()),
        (None, entry) => draft.add(path, entry),
    })?;
    for (path, placeholder) in info.placeholders()? {
        draft.mark(&path, placeholder);
    }
    bytecode::remove_beside_sources(draft)?;
    if !info.is_noarch_python()? {
        return Ok(Header::new(Kind::Package));
    }
    for path in draft.entries().keys().cloned().collect::<Vec<_>>() {
        if let Some(script) = path.below("python-scripts") {
            draft.rename(&path, RelPath::new(format!("bin/{script}"))?)?;
        }
    }
    for entry_point in info.entry_points()? {
        unpack_wheel::add_entry_point(draft, &entry_point)?;
    }
    Ok(Header::new(Kind::PythonPackage))
}

/// `name` is a path in `info/`. Older packages have their one text at its top.
fn licence_file(name: &str) -> Option<&str> {
    name.strip_prefix("licenses/").or(name.starts_with("LICENSE").then_some(name))
}

impl Info {
    fn placeholders(&self) -> Result<Vec<(RelPath, Placeholder)>> {
        let listed: Vec<_> = if let Some(text) = self.0.get("paths.json") {
            let paths = PathsJson::from_str(text).context("info/paths.json is damaged")?.paths;
            (paths.into_iter())
                .filter_map(|entry| {
                    entry
                        .prefix_placeholder
                        .map(|p| (entry.relative_path, p.placeholder, p.file_mode))
                })
                .collect()
        } else if let Some(text) = self.0.get("has_prefix") {
            let files = HasPrefix::from_str(text).context("info/has_prefix is damaged")?.files;
            files
                .into_iter()
                .map(|file| (file.relative_path, file.prefix.into(), file.file_mode))
                .collect()
        } else {
            Vec::new()
        };
        (listed.into_iter())
            .map(|(path, prefix, mode)| {
                let mode = if mode == FileMode::Binary { Mode::Binary } else { Mode::Text };
                Ok((RelPath::new(path.to_string_lossy())?, Placeholder { prefix, mode }))
            })
            .collect()
    }

    fn is_noarch_python(&self) -> Result<bool> {
        #[derive(Deserialize)]
        struct Index {
            #[serde(default)]
            noarch: NoArchType,
        }
        let text = self.0.get("index.json").context("it has no info/index.json")?;
        Ok(serde_json::from_str::<Index>(text)
            .context("info/index.json is damaged")?
            .noarch
            .is_python())
    }

    fn entry_points(&self) -> Result<Vec<EntryPoint>> {
        let Some(text) = self.0.get("link.json") else { return Ok(Vec::new()) };
        let link: serde_json::Value =
            serde_json::from_str(text).context("info/link.json is damaged")?;
        let lines = link["noarch"]["entry_points"].as_array().into_iter().flatten();
        EntryPoint::parse_all(&lines.filter_map(|line| line.as_str()).collect::<Vec<_>>())
    }
}
