//! Compiles each package as soon as it is unpacked, while the others still download.
//!
//! No environment exists yet, so Python runs from its own package. Where it cannot, as when it needs
//! a private glibc, the environment compiles what is missing.

use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::Result;

use super::bytecode;
use super::compiled::Compiling;
use super::compilers::Compilers;
use super::merge::Python;
use super::supplier::Supplier;
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::plan::{ClosurePlan, Method, PackagePlan};
use crate::report;

/// The conda package that holds a closure's interpreter.
const PYTHON: &str = "python";

#[derive(Default)]
pub(super) struct HeadStart<'p> {
    pythons: Vec<EarlyPython<'p>>,
    /// For the hash of a package's derivation, the position of its closure's Python.
    python_of: HashMap<Blake3, usize>,
}

struct EarlyPython<'p> {
    package: &'p PackagePlan,
    started: OnceLock<Option<(ObjectName, Compilers)>>,
}

impl<'p> HeadStart<'p> {
    pub fn new(closures: &'p [ClosurePlan]) -> Self {
        let mut head_start = Self::default();
        let is_glibc = |package: &PackagePlan| matches!(package.method, Method::Glibc(_));
        for closure in closures.iter().filter(|closure| !closure.packages.iter().any(is_glibc)) {
            let Some(package) = closure.packages.iter().find(|package| is_python(package)) else {
                continue;
            };
            let pythons = &mut head_start.pythons;
            let is_same = |early: &EarlyPython| early.package.derivation == package.derivation;
            let position = pythons.iter().position(is_same).unwrap_or_else(|| {
                pythons.push(EarlyPython { package, started: OnceLock::new() });
                pythons.len() - 1
            });
            for member in &closure.packages {
                head_start.python_of.entry(member.derivation.hash()).or_insert(position);
            }
        }
        head_start
    }

    /// Compiles `object`, which was made of `package`. `unpack` gives the object of its Python.
    pub fn compile(
        &self,
        supplier: &Supplier,
        package: &PackagePlan,
        object: &ObjectName,
        unpack: impl FnOnce(&PackagePlan) -> Result<ObjectName>,
    ) -> Result<()> {
        let Some(&position) = self.python_of.get(&package.derivation.hash()) else { return Ok(()) };
        let listing = supplier.store.listing(object)?;
        if bytecode::sources(&listing).is_empty() {
            return Ok(());
        }
        let early = &self.pythons[position];
        let start = || {
            let python = unpack(early.package)?;
            let has_library = Python::find(&python, &supplier.store.listing(&python)?).is_some();
            anyhow::ensure!(has_library, "{} has no standard library", python.label());
            let compilers = Compilers::started(supplier.store.path(&python).join("bin/python"))?;
            Ok((python, compilers))
        };
        // A failure that matters comes up again, where it can be told better.
        let put_off = |error| report::detail(format_args!("Leaving bytecode for later: {error:#}"));
        let started = early.started.get_or_init(|| start().map_err(put_off).ok());
        if let Some((python, compilers)) = started
            && let Err(error) =
                supplier.compile_member(Compiling { python, compilers }, object, &listing)
        {
            put_off(error);
        }
        Ok(())
    }
}

pub(super) fn is_python(package: &PackagePlan) -> bool {
    package.name == PYTHON && matches!(package.method, Method::Conda(_))
}
