//! Says, before a job is queued, why it would fail and what to change. Nothing of the profile is run.

mod extensions;
mod finding;
mod host;
mod kernels;
mod libraries;
mod machine;
mod table;
mod toolkit;
mod variables;
mod version;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

pub use self::finding::{Finding, Status};
use self::libraries::Prefix;
pub use self::machine::{Described, Machine};
use self::table::Table;
use self::toolkit::Toolkit;
use crate::binary::fatbin::Kernels;
use crate::binary::launcher::PRIVATE_GLIBC;
use crate::names::closure_id::{DRIVER_STUB, MAIN};
use crate::names::name::ProfileName;
use crate::names::platform::MajorMinor;
use crate::names::relpath::RelPath;
use crate::profile::driver::Driver;
use crate::profile::{Blueprint, Profile};
use crate::store::Store;

#[derive(Serialize)]
pub struct Report {
    pub profile: Option<ProfileName>,
    pub machine: Machine,
    /// Of each file in the main closure that has any.
    pub kernels: BTreeMap<RelPath, Kernels>,
    pub findings: Vec<Finding>,
}

/// The newest CUDA that this machine's driver runs, if it has one.
pub(crate) fn cuda_of_driver() -> Result<Option<MajorMinor>> {
    let Some(driver) = Driver::find().as_ref().and_then(machine::version_of) else {
        return Ok(None);
    };
    let table = Table::shipped()?;
    table.newest_for_driver(&driver).map(|release| release.cuda.to_string().parse()).transpose()
}

/// Judges `profile` on the machine that is `described`, which is this one where nothing is said.
pub fn examine(store: &Store, profile: Option<&Profile>, described: Described) -> Result<Report> {
    let table = Table::shipped()?;
    examine_on(store, profile, Machine::new(described, &table), &table)
}

/// What would make a job of `profile` fail on the machines of its manifest's target, if it has one.
pub(crate) fn failures_on_target(store: &Store, profile: &Profile) -> Result<Vec<Finding>> {
    let manifest = Blueprint::of_generation(profile)?.manifest;
    let target = &manifest.target;
    if target.glibc.is_none() && target.cuda.is_none() && manifest.choices.conda.cpu.is_none() {
        return Ok(Vec::new());
    }
    let table = Table::shipped()?;
    let cuda = target.cuda.map(|cuda| cuda.to_string().parse()).transpose()?;
    let driver = cuda.and_then(|cuda| Some(table.release(&cuda)?.driver.clone()));
    let mut findings =
        examine_on(store, Some(profile), Machine::distant(target.glibc, driver), &table)?.findings;
    findings.retain(|finding| finding.status == Status::Failed);
    Ok(findings)
}

fn examine_on(
    store: &Store,
    profile: Option<&Profile>,
    machine: Machine,
    table: &Table,
) -> Result<Report> {
    let mut findings = machine.findings();
    findings.extend([host::namespaces(), host::file_system(store)?]);
    let Some(profile) = profile else {
        findings.extend(variables::check(None));
        return Ok(Report { profile: None, machine, kernels: BTreeMap::new(), findings });
    };

    profile.enter(store)?;
    let main = Prefix::read(store, profile, profile.main_environment()?)?;
    findings.extend(variables::check(Some((profile, &main))));
    let glibc = machine.glibc.max(profile.has_private_glibc(store).then_some(PRIVATE_GLIBC));
    if glibc != machine.glibc {
        findings.push(Finding::ok("glibc", format!("the profile brings its own, {PRIVATE_GLIBC}")));
    }
    findings.extend(libraries::check(&main, glibc));
    findings.extend(extensions::check(store, profile, &main)?);
    for (closure, environment) in &profile.record.environments {
        if closure != MAIN && closure != DRIVER_STUB {
            let tool = Prefix::read(store, profile, environment)?;
            findings.extend(libraries::check_tool(closure, &tool, glibc));
        }
    }
    let platform = profile.record.platform;
    let blueprint = Blueprint::of_generation(profile)?;
    let mut closures: Vec<_> =
        blueprint.complete_lock(platform)?.pins.on(platform).cloned().collect();
    closures.sort_by_key(|closure| closure.name != MAIN);
    findings.extend(Toolkit::find(&closures, &main, table).check(&machine, table));
    let (kernels, unreadable) = kernels::read(&main)?;
    findings.extend(unreadable);
    findings.extend(kernels::check(&kernels, &machine, table));
    Ok(Report { profile: Some(profile.name.clone()), machine, kernels, findings })
}
