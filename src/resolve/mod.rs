//! Turns a manifest into a lock, for the manifest's target rather than for this machine.

mod conda;
mod conflict;
pub mod pypi;
mod python;

use std::sync::Once;

use anyhow::{Context, Result};

use self::conda::CondaSolver;
use crate::catalog::{Catalog, ClosureOutline, Outline, Role};
use crate::fetch::Fetcher;
use crate::formats::lock::{Closure, Lock};
use crate::formats::manifest::Manifest;
use crate::formats::name::Name;
use crate::report;

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub fetcher: &'a Fetcher,
    pub catalog: &'a Catalog,
}

/// Which pins may move even though they still fit the manifest.
#[derive(Clone, Default)]
pub enum Update {
    #[default]
    Nothing,
    /// conda packages, PyPI projects, recipes or tools.
    Named(Vec<Name>),
    Everything,
}

impl Update {
    /// The pins of `previous` that stay preferred, or `None` if this update does not concern it.
    fn loosen(&self, outline: &ClosureOutline, previous: &Closure) -> Option<Closure> {
        let mut kept = Closure::empty(previous.platform, &previous.name, previous.request.clone());
        let names = match self {
            Self::Nothing => return None,
            Self::Everything => return Some(kept),
            Self::Named(names) => names,
        };
        if matches!(&outline.role, Role::Tool { name, .. } if names.contains(name)) {
            return Some(kept);
        }
        let wanted = outline.wanted.iter().filter(|wanted| names.contains(&wanted.spec.name));
        let names: Vec<_> =
            wanted.flat_map(|it| &it.packages).map(|it| &it.name).chain(names).collect();
        kept = previous.clone();
        kept.conda.retain(|package| !names.iter().any(|name| ***name == package.name));
        kept.wheels.retain(|wheel| {
            !names.iter().any(|name| name.parse().is_ok_and(|it| wheel.name == it))
        });
        (kept != *previous).then_some(kept)
    }
}

impl Resolver<'_> {
    /// Solves only the closures that `previous` is stale for, and moves only the pins that it must.
    pub fn lock(&self, manifest: &Manifest, previous: &Lock, update: &Update) -> Result<Lock> {
        let mut closures = Vec::new();
        for platform in manifest.platforms()? {
            let announce = Once::new();
            for outline in &Outline::new(manifest, self.catalog, platform)?.closures {
                let old = previous.closure(platform, &outline.name);
                let loosened = old.and_then(|old| update.loosen(outline, old));
                if let (Some(fresh), None) = (outline.fresh_in(previous), &loosened) {
                    closures.push(fresh.clone());
                    continue;
                }
                announce.call_once(|| report::say(format_args!("Resolving for {platform}")));
                let solved = self.solve(outline, loosened.as_ref().or(old));
                closures.push(
                    solved.with_context(|| {
                        format!("cannot resolve the closure `{}`", outline.name)
                    })?,
                );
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
