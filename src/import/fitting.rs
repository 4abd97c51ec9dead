//! Makes a conda file's packages fit the manifest's channels, by asking those.

use anyhow::Result;

use super::omissions::left_out;
use super::packages::{CondaPackages, Package, Transfer, without_build};
use crate::names::platform::MajorMinor;
use crate::recipes::spec::PackageSpec;
use crate::report;
use crate::resolve::{Fit, Trial};

/// Where a Python comes from that the user named on the command line.
pub(super) const GIVEN: &str = "--python";
pub(super) const PIP: &str = "pip";

impl CondaPackages {
    /// Returns the glibc that the pins need, if the target's is too old.
    pub fn fit(&mut self, trial: &mut Trial, file: &str) -> Result<Option<MajorMinor>> {
        let specs = self.specs();
        let found = specs.iter().map(|spec| trial.has(&spec.name));
        // Such a channel is not the one that was meant, and tells nothing about the pins.
        if !found.collect::<Result<Vec<_>>>()?.contains(&true) {
            self.leave_unchecked(file, "the channels have none of the packages");
            return Ok(None);
        }
        let glibc = trial.raise_glibc(&specs)?;
        if let Some(transfer) = self.transfer {
            report::say("Looking for the closest packages that the channels have");
            self.loosen(trial.fit(&specs)?, transfer, file);
        }
        Ok(glibc)
    }

    /// Does what can be done without the channels.
    pub fn leave_unchecked(&mut self, file: &str, why: &str) {
        let Some(transfer) = self.transfer else { return };
        if let Some(why) = transfer.foreign_builds {
            self.forget_builds(file, why);
        }
        report::warn(format_args!(
            "{file}: did not check that the channels have these versions: {why}\n  \
             if locking fails, import the file again where they can be read"
        ));
    }

    fn loosen(&mut self, fits: Vec<Fit>, transfer: Transfer, file: &str) {
        let mut rebuilt = Vec::new();
        for (mut package, fit) in std::mem::take(&mut self.packages).into_iter().zip(fits) {
            let Package { spec, origin, .. } = &mut package;
            let (version, why) = match fit {
                _ if origin == GIVEN => (Some(spec.version.clone()), ""),
                Fit::Closest(version) => (Some(version), "the channels have nothing closer"),
                Fit::GaveWay(version) => (Some(version), "nothing closer fits the other packages"),
                Fit::Absent => (None, "the channels have no such package"),
                Fit::Clashes => (None, "no version of it fits the other packages"),
            };
            match version {
                Some(version) if version == spec.version => {}
                Some(version) if without_build(&spec.version).as_ref() == Some(&version) => {
                    rebuilt.push(spec.name.to_string());
                    spec.version = version;
                }
                Some(version) => {
                    report::warn(format_args!("{origin}: loosened `{spec}` to `{version}`: {why}"));
                    spec.version = version;
                }
                None if transfer.is_export => {
                    left_out(origin, format_args!("`{spec}`"), why);
                    continue;
                }
                // Somebody asked for it, or misspelt it, so it must not vanish.
                None => report::warn(format_args!("{origin}: `{spec}` will not lock: {why}")),
            }
            self.packages.push(package);
        }
        if !rebuilt.is_empty() {
            let what = format_args!("the build strings of {}", rebuilt.join(", "));
            left_out(&file, what, "other builds of these versions will be used");
        }
    }

    /// Adds pip where conda would. That brings setuptools too, on the Pythons that had it.
    ///
    /// Without a `trial`, only the file tells whether there will be a Python.
    pub fn add_pip(&mut self, trial: Option<&Trial>, has_projects: bool) -> Result<()> {
        if !self.adds_pip || self.named(PIP).is_some() {
            return Ok(());
        }
        let pip: PackageSpec = PIP.parse()?;
        let mut is_due = has_projects || self.named("python").is_some();
        if let Some(trial) = trial {
            let mut specs = self.specs();
            let solution = trial.solve(&specs)?;
            let mut records = solution.iter().flatten();
            is_due |= records.any(|record| record.package_record.name.as_normalized() == "python");
            specs.push(pip.clone());
            let is_possible = trial.has(PIP)?
                && (!is_due || solution.is_none() || trial.solve(&specs)?.is_some());
            if is_due && !is_possible {
                report::say("conda would add pip, but the channels have none for this Python");
                return Ok(());
            }
        }
        if is_due {
            report::say("Adding pip, which conda installs with every Python");
            self.add(Package { spec: pip, channel: None, origin: String::new() })?;
        }
        Ok(())
    }
}
