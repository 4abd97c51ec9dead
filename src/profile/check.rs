//! Proves that a profile works: its libraries are all there, and its manifest's checks pass.

use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result};

use super::driver::Driver;
use super::installed::Profile;
use crate::binary::launcher;
use crate::realise::linkage::{self, Linkage};
use crate::report;
use crate::report::colour::Palette;
use crate::store::Store;

/// Writes a line for each check to `out`, and returns the names of those that failed.
pub fn check(store: &Store, profile: &Profile, out: &mut dyn Write) -> Result<Vec<String>> {
    check_in(Palette::PLAIN, store, profile, out)
}

/// Like [`check`], with the verdicts in `palette`'s colours.
pub(crate) fn check_in(
    palette: Palette,
    store: &Store,
    profile: &Profile,
    out: &mut dyn Write,
) -> Result<Vec<String>> {
    profile.enter(store)?;
    let mut failed = Vec::new();
    let mut verdict = |name: &str, passed: bool, details: Vec<String>| {
        if !passed {
            failed.push(name.to_string());
        }
        let line = format!("{:6} {name}", if passed { "ok" } else { "FAILED" });
        writeln!(out, "{}", palette.highlight(&line))?;
        details.iter().try_for_each(|line| writeln!(out, "         {line}"))
    };

    let spinner = report::spinner("Checking the libraries");
    let linkage = profile.linkage(store)?;
    drop(spinner);
    let source = if profile.has_private_glibc(store) { "private" } else { "host" };
    let glibc = (linkage.glibc.iter())
        .map(|(version, file)| format!("{source}: glibc {version}, needed by {file}"));
    let lines = |kind: &'static str, needs| {
        linkage::describe(needs).map(move |line| format!("{kind}: {line}"))
    };
    let details = glibc
        .chain(lines("driver", &linkage.driver))
        .chain(lines("optional", &linkage.optional))
        .chain(lines("missing", &linkage.missing));
    verdict("libraries", linkage.missing.is_empty(), details.collect())?;

    let driver = match Driver::find() {
        Some(driver) => driver.folder_to_search(store),
        None => profile.stub_folder().inspect(|_| {
            report::say("This machine has no NVIDIA driver, so the checks use the stub and no GPU");
        }),
    };
    for (name, script) in profile.manifest()?.checks {
        let mut command = profile.command("/bin/sh", driver.as_deref())?;
        if let Some(project) =
            profile.record.manifest_path.as_deref().and_then(|path| path.parent())
        {
            command.current_dir(project);
        }
        let spinner = report::spinner(format_args!("Running the check `{name}`"));
        let output =
            command.args(["-ec", &format!("exec 2>&1\n{script}")]).stdin(Stdio::null()).output();
        drop(spinner);
        let output = output.with_context(|| format!("cannot start the check `{name}`"))?;
        let mut details = Vec::new();
        if !output.status.success() {
            details.extend(String::from_utf8_lossy(&output.stdout).lines().map(String::from));
            details.push(output.status.to_string());
        }
        verdict(&name, output.status.success(), details)?;
    }
    Ok(failed)
}

impl Profile {
    pub(crate) fn has_private_glibc(&self, store: &Store) -> bool {
        self.main_environment().is_ok_and(|main| store.path(main).join(launcher::LOADER).exists())
    }

    /// What the main closure needs from the host.
    pub fn linkage(&self, store: &Store) -> Result<Linkage> {
        let environment = self.main_environment()?;
        let entries = store.listing(environment)?.entries;
        let files = linkage::elf_files(&store.path(environment), &entries, self.record.platform)?;
        Linkage::of_prefix(
            &store.path(environment),
            &files,
            &entries,
            &self.record.optional_libraries,
        )
    }
}
