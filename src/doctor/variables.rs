//! The user's variables that reach into a profile. Schedulers pass them on to jobs.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::Finding;
use super::libraries::Prefix;
use crate::profile::{Environ, Profile, driver};

const TOPIC: &str = "variables";

pub fn check(subject: Option<(&Profile, &Prefix)>) -> Vec<Finding> {
    let mut environ = Environ::of_process();
    environ.undo();
    let main = subject.map(|(_, main)| main);
    let has_python = main.map(|prefix| prefix.entries.contains_key("bin/python"));
    let is_replaced = |name: &str| {
        subject.is_some_and(|(profile, _)| {
            profile.record.variables.iter().any(|(set, _)| &**set == name)
        })
    };
    let value = |name| environ.get(name).filter(|text| !text.is_empty());
    let mut findings = Vec::new();

    if let Some(home) = value("PYTHONHOME").filter(|_| !is_replaced("PYTHONHOME")) {
        let finding = if has_python == Some(true) { Finding::failed } else { Finding::warning };
        let summary = format!("PYTHONHOME makes Python take its library from {}", home.display());
        findings.push(finding(TOPIC, summary).hint("run `unset PYTHONHOME`"));
    }
    if let Some(path) = value("PYTHONPATH").filter(|_| has_python != Some(false)) {
        let summary = format!("PYTHONPATH puts {} before a profile's modules", path.display());
        findings.push(
            Finding::warning(TOPIC, summary).hint("unless that is meant, run `unset PYTHONPATH`"),
        );
    }
    if let Some(libraries) = value("LD_PRELOAD") {
        let summary = format!("LD_PRELOAD loads {} into every program", libraries.display());
        findings.push(
            Finding::warning(TOPIC, summary).hint("unless that is meant, run `unset LD_PRELOAD`"),
        );
    }
    if let Some(path) = value("LD_LIBRARY_PATH") {
        findings.extend(library_path(&path, main));
    }
    if environ
        .get("CUDA_VISIBLE_DEVICES")
        .is_some_and(|devices| devices.is_empty() || devices == "-1")
    {
        let finding = Finding::warning(TOPIC, "CUDA_VISIBLE_DEVICES hides every GPU");
        findings.push(finding.hint("run `unset CUDA_VISIBLE_DEVICES`"));
    }
    if findings.is_empty() {
        findings.push(Finding::ok(TOPIC, "none gets in a profile's way"));
    }
    findings
}

fn library_path(list: &OsStr, main: Option<&Prefix>) -> impl Iterator<Item = Finding> {
    const HINT: &str = "take those folders out of it, or unload the module that adds them";
    let folders: Vec<_> = std::env::split_paths(list).collect();
    let first =
        |name: &str| folders.iter().map(|folder| folder.join(name)).find(|path| path.exists());

    let stub = first(driver::LIBRARY).filter(|path| driver::is_stub(path));
    let stub = Finding::failed(TOPIC, "LD_LIBRARY_PATH hides the driver behind a stub")
        .about(stub.iter().map(|path| path.display()));
    let rivals: Vec<_> = match main {
        Some(main) => {
            // The path may lead on through a layer's symlink, out of the prefix.
            let is_own = |path: &PathBuf| {
                let mut real = path.ancestors().filter_map(|part| fs_err::canonicalize(part).ok());
                real.any(|real| real.starts_with(&main.root))
            };
            main.providers().into_keys().filter_map(first).filter(|path| !is_own(path)).collect()
        }
        None => folders.clone(),
    };
    let rivals = Finding::warning(TOPIC, "LD_LIBRARY_PATH may replace a profile's libraries")
        .about(rivals.iter().map(|path| path.display()));
    stub.into_iter().chain(rivals).map(|finding| finding.hint(HINT))
}
