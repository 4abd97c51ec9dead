//! Turns a locked closure into derivations. Nothing is fetched or built here.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use uv_normalize::PackageName;

use super::{Job, Realiser, unpack_conda, unpack_wheel};
use crate::catalog::ClosureOutline;
use crate::lock::{Closure, CondaPackage, Wheel};
use crate::names::digest::Sha256;
use crate::plan::derivation::{Derivation, Step};
use crate::python;

/// One package, and how its object is made.
pub struct Planned<'a> {
    pub name: &'a str,
    pub derivation: Derivation,
    pub method: Method<'a>,
}

pub enum Method<'a> {
    Conda(&'a ClosureOutline, &'a CondaPackage),
    Wheel(&'a ClosureOutline, &'a Wheel),
    Build(Box<Job<'a>>),
}

impl Realiser<'_> {
    /// In the order of merging: conda packages after what they depend on, then source packages, then
    /// PyPI projects. So a package wins a path over its dependencies, as in conda, and a project over
    /// conda, as with pip.
    pub fn plan<'a>(
        &self,
        outline: &'a ClosureOutline,
        closure: &'a Closure,
    ) -> Result<Vec<Planned<'a>>> {
        let mut plan = Vec::new();
        for package in dependencies_first(&closure.conda) {
            let CondaPackage { name, version, sha256, .. } = package;
            let step = self.amended(name, Step::UnpackConda { sha256: *sha256 })?;
            let derivation = Derivation {
                label: format!("{name}-{version}"),
                revision: unpack_conda::REVISION,
                step,
            };
            plan.push(Planned { name, derivation, method: Method::Conda(outline, package) });
        }
        let built = |name, job: Job<'a>| {
            anyhow::Ok(Planned {
                name,
                derivation: self.derivation(&job)?,
                method: Method::Build(job.into()),
            })
        };
        for (source, pinned) in outline.sources.iter().zip(&closure.sources) {
            plan.push(built(&pinned.name, Job::of_recipe(source, &pinned.build))?);
        }
        for wheel in &closure.wheels {
            let Wheel { name, version, sha256, file, .. } = wheel;
            let derivation = self.wheel_derivation(name, version, file, *sha256)?;
            let method = Method::Wheel(outline, wheel);
            plan.push(Planned { name: name.as_str(), derivation, method });
        }
        for sdist in &closure.sdists {
            plan.push(built(sdist.name.as_str(), Job::of_sdist(outline, sdist, None)?)?);
        }
        Ok(plan)
    }

    pub(super) fn wheel_derivation(
        &self,
        project: &PackageName,
        version: &str,
        file: &str,
        sha256: Sha256,
    ) -> Result<Derivation> {
        let step = Step::UnpackWheel { sha256, python: python::only_python(file) };
        Ok(Derivation {
            label: format!("{project}-{version}"),
            revision: unpack_wheel::REVISION,
            step: self.amended(project.as_str(), step)?,
        })
    }

    /// `unpack`, and what the package's recipe changes afterwards.
    fn amended(&self, package: &str, unpack: Step) -> Result<Step> {
        let clear = self.catalog.recipe(package)?.is_some_and(|it| it.clear_executable_stack);
        Ok(if clear { Step::ClearExecutableStack(unpack.into()) } else { unpack })
    }
}

fn dependencies_first(packages: &[CondaPackage]) -> Vec<&CondaPackage> {
    fn place<'a>(
        name: &str,
        unplaced: &mut BTreeMap<&str, &'a CondaPackage>,
        order: &mut Vec<&'a CondaPackage>,
    ) {
        if let Some(package) = unplaced.remove(name) {
            for dependency in package.dependency_names().collect::<BTreeSet<_>>() {
                place(dependency, unplaced, order);
            }
            order.push(package);
        }
    }
    let mut unplaced = packages.iter().map(|package| (package.name.as_str(), package)).collect();
    let mut order = Vec::new();
    for package in packages {
        place(&package.name, &mut unplaced, &mut order);
    }
    order
}
