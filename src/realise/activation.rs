//! Learns the variables that packages set on activation, so that their scripts never run in a
//! user's shell.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow};

use crate::error::Hint;
use crate::names::name::VariableName;
use crate::os::disk::is_absent;
use crate::recipes::variables::{HOME_WORD, Value, Variables};
use crate::report;

const HOST_PATH: [&str; 2] = ["/usr/bin", "/bin"];

/// Prints the variables before and after, with an empty one between. What a script prints goes to
/// stderr, after a NUL and its name, and is shown only if it ends the shell.
const SOURCE_ALL: &str = r#"
/usr/bin/env -0; printf '\0'
source_one() { mlpkg_script=$1; shift; . "$mlpkg_script"; }
for mlpkg_script; do printf '\0%s\n' "${mlpkg_script##*/}"; source_one "$mlpkg_script"; done >&2
/usr/bin/env -0; printf '\0'
"#;

/// The variables of `env_vars.d`, then those of `activate.d`, in the environment at `prefix`.
pub fn variables(prefix: &Path) -> Result<Variables> {
    Ok(for_anyone(prefix)?.at_home())
}

/// Like [`variables`], with [`HOME_WORD`] for the user's home.
pub(crate) fn for_anyone(prefix: &Path) -> Result<Variables> {
    let mut found = BTreeMap::new();
    for file in files(&prefix.join("etc/conda/env_vars.d"), "json")? {
        let listed: BTreeMap<String, String> = serde_json::from_slice(&fs_err::read(&file)?)
            .with_context(|| format!("cannot read {}", file.display()))?;
        found.extend(listed);
    }
    let scripts = files(&prefix.join("etc/conda/activate.d"), "sh")?;
    if !scripts.is_empty() {
        let changed = source(prefix, &scripts, &found)
            .context("cannot read the packages' activation scripts")?;
        found.extend(changed);
    }
    let mut variables = Variables::default();
    for (name, mut value) in found {
        if name == "LD_LIBRARY_PATH" {
            report::warn(
                "ignoring the LD_LIBRARY_PATH that a package sets: it breaks the host's programs",
            );
            continue;
        }
        if name == "PATH" {
            let own_bin = prefix.join("bin");
            let added = |folder: &&str| !HOST_PATH.contains(folder) && Path::new(folder) != own_bin;
            value = value.split(':').filter(added).collect::<Vec<_>>().join(":");
        }
        // Backups serve conda's deactivation scripts, which never run.
        let is_backup = name.contains("CONDA") && name.contains("BACKUP");
        if let (Ok(name), false) = (name.parse::<VariableName>(), is_backup) {
            variables.set(name, Value::Text(value));
        }
    }
    Ok(variables)
}

fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if !is_absent(folder) && !folder.is_file() {
        for entry in fs_err::read_dir(folder)? {
            files.push(entry?.path());
        }
    }
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

/// The variables that `scripts` change.
fn source(
    prefix: &Path,
    scripts: &[PathBuf],
    preset: &BTreeMap<String, String>,
) -> Result<Vec<(String, String)>> {
    let folders = [prefix.join("bin"), HOST_PATH[0].into(), HOST_PATH[1].into()];
    let bash = folders.iter().map(|folder| folder.join("bash")).find(|bash| bash.exists());
    let output = Command::new(bash.unwrap_or("/bin/sh".into()))
        .args(["-c", SOURCE_ALL, "activate"])
        .args(scripts)
        .current_dir(prefix)
        .env_clear()
        .envs(preset)
        .env("PATH", std::env::join_paths(folders)?)
        .env("CONDA_PREFIX", prefix)
        .env("HOME", HOME_WORD)
        .stdin(Stdio::null())
        .output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let lists: Vec<Vec<_>> =
        printed.split_terminator("\0\0").map(|list| list.split('\0').collect()).collect();
    let [before, after] = &lists[..] else {
        let log = String::from_utf8_lossy(&output.stderr);
        let last = log.rsplit('\0').next().unwrap_or_default();
        let (script, said) = last.split_once('\n').unwrap_or((last, ""));
        return Err(anyhow!("{script} ended the shell\n{said}")
            .hint("move its package to [tools], whose activation scripts are not read"));
    };
    let changed =
        after.iter().filter(|line| !before.contains(line)).filter_map(|line| line.split_once('='));
    let of_the_shell = ["_", "OLDPWD", "PWD", "SHLVL"];
    Ok(changed
        .filter(|(name, _)| !of_the_shell.contains(name))
        .map(|(n, v)| (n.into(), v.into()))
        .collect())
}
