//! Makes an object of a wheel. Every Python that accepts the wheel shares that object.

use std::collections::HashMap;
use std::io::{Read, Seek};

use anyhow::{Context, Result, bail, ensure};

use super::merge::{PYTHON_INCLUDE, SITE_PACKAGES};
use super::{bytecode, search_path};
use crate::archive;
use crate::binary::placeholder::{OWN_PREFIX, Placeholder};
use crate::binary::shebang::Script;
use crate::names::relpath::RelPath;
use crate::os::disk::map_file;
use crate::python::{self, EntryPoint};
use crate::store::Draft;
use crate::store::listing::{Header, Kind};

/// What each wheel's file of this name holds.
pub(super) const INSTALLER: &str = "mlpkg\n";

/// The name in the wheel of each file in a draft, for as long as the file is unchanged.
#[derive(Default)]
pub struct Extracted(HashMap<RelPath, RelPath>);

impl Extracted {
    pub fn from_file(wheel: impl Read + Seek, draft: &mut Draft) -> Result<Self> {
        let mut extracted = Self::default();
        archive::read_zip(wheel, &mut |name, entry| extracted.add(name, entry, draft))?;
        Ok(extracted)
    }

    /// `None`, with `draft` empty again, for the rare wheel that only [`Self::from_file`] can read.
    pub fn from_stream(wheel: impl Read, size: u64, draft: &mut Draft) -> Result<Option<Self>> {
        let mut extracted = Self::default();
        let visit: &mut archive::Visit = &mut |name, entry| extracted.add(name, entry, draft);
        let Some(executables) = archive::stream_zip(wheel, size, visit)? else {
            return draft.clear().map(|()| None);
        };
        for (path, _) in extracted.0.iter().filter(|(_, name)| executables.contains(*name)) {
            draft.make_executable(path)?;
        }
        Ok(Some(extracted))
    }

    fn add(
        &mut self,
        name: RelPath,
        entry: archive::ArchiveEntry,
        draft: &mut Draft,
    ) -> Result<()> {
        if matches!(entry, archive::ArchiveEntry::Folder) {
            return Ok(());
        }
        let path = destination(&name)?;
        if bytecode::is_cached(&path) {
            return Ok(());
        }
        // What is installed must be what the resolver has read.
        ensure!(
            !is_metadata(&path) || path.below(SITE_PACKAGES) == Some(&name),
            "it would replace the wheel's metadata"
        );
        self.0.insert(path.clone(), name);
        match entry {
            archive::ArchiveEntry::File { data, .. } if path.folder() == "bin" => {
                draft.add_file(path, true, data)
            }
            entry => draft.add(path, entry),
        }
    }
}

/// Fits the extracted files to a prefix, as an installer would.
///
/// `python` is the one version, such as `3.7`, that the wheel is for, if it is for only one.
/// `built_at` has the paths that stood for the prefix, if mlpkg built the wheel.
pub fn install(
    Extracted(mut names_in_wheel): Extracted,
    python: Option<&str>,
    built_at: &[&str],
    draft: &mut Draft,
) -> Result<Header> {
    bytecode::remove_beside_sources(draft)?;
    let libraries = python.map(|version| own_libraries(draft, version)).unwrap_or_default();
    for path in draft.file_paths() {
        // A program that `.data` moves to `bin` leaves behind the libraries that it was built beside.
        let left_behind = |library: &str| {
            libraries.get(library).filter(|_| path.below(SITE_PACKAGES).is_none()).cloned()
        };
        if search_path::make_relative(
            draft,
            &path,
            &place_in_prefix(&path)?,
            built_at,
            left_behind,
        )? | set_interpreter(draft, &path)?
        {
            names_in_wheel.remove(&path);
        }
    }
    let dist_info = dist_info(draft)?;
    let declared = RelPath::new(format!("{dist_info}/entry_points.txt"))?;
    if draft.entries().contains_key(&declared) {
        for entry_point in python::entry_points(&String::from_utf8_lossy(&draft.read(&declared)?))?
        {
            names_in_wheel.remove(&add_entry_point(draft, &entry_point)?);
        }
    }
    draft.add_file(RelPath::new(format!("{dist_info}/INSTALLER"))?, false, INSTALLER.as_bytes())?;
    rewrite_record(draft, RelPath::new(format!("{dist_info}/RECORD"))?, &names_in_wheel)?;
    Ok(Header::new(Kind::PythonPackage))
}

pub fn add_entry_point(draft: &mut Draft, entry_point: &EntryPoint) -> Result<RelPath> {
    let EntryPoint { command, module, function } = entry_point;
    let imported = function.split('.').next().unwrap_or_default();
    let script = format!(
        "#!{OWN_PREFIX}/bin/python\nimport sys\nfrom {module} import {imported}\n\n\
         if __name__ == \"__main__\":\n    sys.exit({function}())\n"
    );
    let path = RelPath::new(format!("bin/{command}"))?;
    draft.add_file(path.clone(), true, script.as_bytes())?;
    draft.mark(&path, Placeholder::own());
    Ok(path)
}

fn destination(name: &RelPath) -> Result<RelPath> {
    let path = match name.splitn(3, '/').collect::<Vec<_>>()[..] {
        [top, scheme, rest] if top.ends_with(".data") && top.contains('-') => match scheme {
            "purelib" | "platlib" => format!("{SITE_PACKAGES}/{rest}"),
            "scripts" => format!("bin/{rest}"),
            "headers" => {
                format!("{PYTHON_INCLUDE}/{}/{rest}", top.split('-').next().unwrap_or(top))
            }
            "data" => rest.into(),
            _ => bail!("{name} is in the unknown scheme `{scheme}`"),
        },
        _ => format!("{SITE_PACKAGES}/{name}"),
    };
    RelPath::new(path)
}

/// Where a file will be, as far as its depth goes: the Python version does not change that.
fn place_in_prefix(path: &RelPath) -> Result<RelPath> {
    match path.below(PYTHON_INCLUDE) {
        Some(header) => RelPath::new(format!("include/python/{header}")),
        None if path.below(SITE_PACKAGES).is_some() => RelPath::new(format!("lib/python/{path}")),
        None => Ok(path.clone()),
    }
}

/// The folder in the prefix of each library in `site-packages`, by the library's name.
fn own_libraries(draft: &Draft, python: &str) -> HashMap<String, String> {
    let paths = draft.entries().keys().filter(|path| path.below(SITE_PACKAGES).is_some());
    (paths.filter(|path| path.file_name().contains(".so")))
        .map(|path| (path.file_name().into(), format!("lib/python{python}/{}", path.folder())))
        .collect()
}

/// A wheel's scripts start with `#!python`. Returns whether it changed the file.
fn set_interpreter(draft: &mut Draft, path: &RelPath) -> Result<bool> {
    if path.folder() != "bin" {
        return Ok(false);
    }
    let contents = map_file(&draft.root().join(path))?;
    let Some(script) =
        Script::parse(&contents).filter(|script| script.interpreter.starts_with("python"))
    else {
        return Ok(false);
    };
    let header = script.header(&format!("{OWN_PREFIX}/bin/python"), script.argument);
    draft.add_file(path.clone(), true, header.as_bytes().chain(script.body))?;
    draft.mark(path, Placeholder::own());
    Ok(true)
}

pub fn is_metadata(path: &RelPath) -> bool {
    let folder =
        path.below(SITE_PACKAGES).and_then(|rest| rest.strip_suffix(".dist-info/METADATA"));
    folder.is_some_and(|folder| !folder.contains('/'))
}

fn dist_info(draft: &Draft) -> Result<String> {
    let mut found = draft.entries().keys().filter(|path| is_metadata(path));
    let metadata = found.next().context("it is not a wheel: it has no .dist-info/METADATA")?;
    ensure!(found.next().is_none(), "it has several .dist-info folders");
    Ok(metadata.folder().into())
}

/// Lists the files where they will be. Those that came through unchanged keep their hashes.
fn rewrite_record(
    draft: &mut Draft,
    record: RelPath,
    unchanged: &HashMap<RelPath, RelPath>,
) -> Result<()> {
    let is_file = draft.entries().get(&record).is_some_and(|entry| entry.as_file().is_some());
    let original = if is_file { draft.read(&record)? } else { Vec::new() };
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(&*original);
    let rows: HashMap<_, _> =
        reader.records().flatten().filter_map(|row| Some((row.get(0)?.to_string(), row))).collect();
    let in_site_packages = place_in_prefix(&RelPath::new(format!("{SITE_PACKAGES}/file"))?)?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    // The name of the headers' folder depends on the Python, so they cannot be listed.
    for path in draft.file_paths().iter().filter(|path| path.below(PYTHON_INCLUDE).is_none()) {
        let row = unchanged.get(path).and_then(|name| rows.get(name.as_str()));
        let field = |index| row.and_then(|row| row.get(index)).unwrap_or_default();
        writer.write_record([
            &in_site_packages.route_to(&place_in_prefix(path)?),
            field(1),
            field(2),
        ])?;
    }
    draft.add_file(record, false, writer.into_inner()?.as_slice())
}
