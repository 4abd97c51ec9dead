//! Turns a manifest into a lock, for the manifest's target rather than for this machine.

mod conda;
mod conflict;
pub mod pypi;
mod python;

use anyhow::{Context, Result};

use self::conda::CondaSolver;
use crate::catalog::{Catalog, ClosureOutline, Outline, Role};
use crate::fetch::Fetcher;
use crate::formats::lock::{Closure, Lock};
use crate::formats::manifest::Manifest;
use crate::report;

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub fetcher: &'a Fetcher,
    pub catalog: &'a Catalog,
}

impl Resolver<'_> {
    /// Solves only the closures that `previous` is stale for, and moves only the pins that it must.
    pub fn lock(&self, manifest: &Manifest, previous: &Lock) -> Result<Lock> {
        let mut closures = Vec::new();
        for platform in manifest.platforms()? {
            let outline = Outline::new(manifest, self.catalog, platform)?;
            let stale = outline.stale_in(previous).count();
            if stale > 0 {
                report::say(format_args!(
                    "Resolving {} for {platform}",
                    report::count(stale, "closure")
                ));
            }
            for closure in &outline.closures {
                closures.push(match closure.fresh_in(previous) {
                    Some(fresh) => fresh.clone(),
                    None => self
                        .solve(closure, previous.closure(platform, &closure.name))
                        .with_context(|| {
                            format!("cannot resolve the closure `{}` for {platform}", closure.name)
                        })?,
                });
            }
        }
        closures.sort_by(|a, b| (a.platform, &a.name).cmp(&(b.platform, &b.name)));
        Ok(Lock { closures })
    }

    fn solve(&self, outline: &ClosureOutline, previous: Option<&Closure>) -> Result<Closure> {
        let mut closure = Closure::empty(outline.platform, &outline.name, outline.request.clone());
        let solver = CondaSolver::new(self.fetcher, outline, previous.map_or(&[], |it| &it.conda))?;
        match solver.solve(&outline.request.conda)? {
            Ok(records) => closure.conda = solver.pin(&records)?,
            // Nobody asked for it, and a machine with a GPU does not need it.
            Err(_) if outline.role == Role::DriverStub => {
                report::warn(format_args!(
                    "the channels have no driver stub for {}",
                    outline.platform
                ));
            }
            Err(reasons) => return Err(conflict::explain(&solver, &reasons)?),
        }
        if !outline.request.pypi.is_empty() {
            python::add_projects(self.fetcher, outline, previous, &mut closure)?;
        }
        Ok(closure)
    }
}
