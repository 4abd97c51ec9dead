//! Gets the objects of a lock's packages: from the store, else by downloading and unpacking them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;

use anyhow::{Context, Result};
use url::Url;

use super::{Realiser, parallel, unpack_conda, unpack_wheel};
use crate::catalog::ClosureOutline;
use crate::error::Hint;
use crate::formats::derivation::{Derivation, Step};
use crate::formats::digest::Sha256;
use crate::formats::listing::Header;
use crate::formats::lock::{Closure, CondaPackage, Wheel};
use crate::formats::object_name::ObjectName;
use crate::formats::wheel;
use crate::report;
use crate::store::Draft;

/// A package of a closure, and its object.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub object: ObjectName,
}

#[derive(Clone, Copy)]
enum Locked<'a> {
    /// With the manifest's channel for it.
    Conda(&'a CondaPackage, &'a str),
    Wheel(&'a Wheel),
}

impl Realiser<'_> {
    /// The members of each closure, in the order in which they are merged.
    pub fn members(&self, closures: &[(&ClosureOutline, &Closure)]) -> Result<Vec<Vec<Member>>> {
        let ordered: Vec<_> =
            closures.iter().map(|(outline, closure)| merge_order(outline, closure)).collect();
        let distinct: BTreeMap<_, _> =
            ordered.iter().flatten().map(|it| (it.sha256(), *it)).collect();
        let mut objects = HashMap::new();
        let mut missing = Vec::new();
        for (sha256, package) in distinct {
            match self.store.lookup(&package.derivation())? {
                Some(object) => drop(objects.insert(sha256, object)),
                None => missing.push(package),
            }
        }
        if !missing.is_empty() {
            report::say(format_args!("Fetching {}", report::count(missing.len(), "package")));
            missing.sort_by_key(|package| Reverse(package.effort()));
            let bar = report::items_bar("Packages", missing.len());
            objects.extend(parallel::map(&missing, |package| {
                let object =
                    self.store.realise(&package.derivation(), |draft| self.unpack(*package, draft));
                bar.inc(1);
                Ok((
                    package.sha256(),
                    object.with_context(|| format!("cannot install {}", package.label()))?,
                ))
            })?);
        }
        let member =
            |it: Locked| Member { name: it.name().into(), object: objects[&it.sha256()].clone() };
        Ok(ordered.into_iter().map(|packages| packages.into_iter().map(member).collect()).collect())
    }

    /// Streams the file into `draft`. The hash is checked before the caller can commit it.
    fn unpack(&self, package: Locked, draft: &mut Draft) -> Result<Header> {
        let mut download = self.fetcher.download(&self.url(package)?, package.sha256())?;
        let bar = report::bytes_bar(package.label(), download.size().unwrap_or_default());
        let input: &mut (dyn Read + Send) = &mut bar.wrap_read(&mut download);
        match package {
            Locked::Conda(package, _) => {
                let unpacked = unpack_conda::unpack(&package.file, input, draft);
                // A bad download explains a bad archive, so its error comes first.
                download.finish().and(unpacked)
            }
            Locked::Wheel(wheel) => {
                // A zip lists its files' modes at its end, so it cannot be unpacked as it arrives.
                let mut spool = tempfile::tempfile_in(draft.root())?;
                let copied = std::io::copy(input, &mut spool);
                download.finish()?;
                copied.with_context(|| format!("cannot write in {}", draft.root().display()))?;
                unpack_wheel::unpack(spool, wheel::only_python(&wheel.file).as_deref(), draft)
            }
        }
    }

    fn url(&self, package: Locked) -> Result<Url> {
        match package {
            Locked::Conda(it, channel) => self.fetcher.conda_url(channel, &it.subdir, &it.file),
            Locked::Wheel(wheel) => {
                let index = self.fetcher.pypi_index()?;
                let files = self.fetcher.project_files(&index, &wheel.name)?.unwrap_or_default();
                let file = files.into_iter().find(|file| file.name == wheel.file);
                let absent =
                    || format!("{} does not list {}", crate::fetch::redacted(&index), wheel.file);
                Ok(file
                    .with_context(absent)
                    .hint("add the file to that index, or set MLPKG_PYPI_INDEX to one that has it")?
                    .url)
            }
        }
    }
}

impl Locked<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Conda(package, _) => &package.name,
            Self::Wheel(wheel) => wheel.name.as_str(),
        }
    }

    fn label(&self) -> String {
        let (Self::Conda(CondaPackage { version, .. }, _) | Self::Wheel(Wheel { version, .. })) =
            self;
        format!("{}-{version}", self.name())
    }

    fn sha256(&self) -> Sha256 {
        let (Self::Conda(CondaPackage { sha256, .. }, _) | Self::Wheel(Wheel { sha256, .. })) =
            self;
        *sha256
    }

    fn derivation(&self) -> Derivation {
        let sha256 = self.sha256();
        let (revision, step) = match self {
            Self::Conda(..) => (unpack_conda::REVISION, Step::UnpackConda { sha256 }),
            Self::Wheel(it) => (
                unpack_wheel::REVISION,
                Step::UnpackWheel { sha256, python: wheel::only_python(&it.file) },
            ),
        };
        Derivation { label: self.label(), revision, step }
    }

    /// A guess, so that the longest jobs start first. Many indexes do not say how large a wheel is.
    fn effort(&self) -> u64 {
        match self {
            Self::Conda(package, _) => package.size.unwrap_or_default(),
            Self::Wheel(wheel) if wheel.file.ends_with("-any.whl") => 0,
            Self::Wheel(_) => 50 << 20,
        }
    }
}

/// conda packages after what they depend on, then wheels. So a package wins a path over its
/// dependencies, as in conda, and a wheel over conda, as with pip.
fn merge_order<'a>(outline: &'a ClosureOutline, closure: &'a Closure) -> Vec<Locked<'a>> {
    let mut unplaced: BTreeMap<_, _> =
        closure.conda.iter().map(|it| (it.name.as_str(), it)).collect();
    let mut order = Vec::new();
    for package in &closure.conda {
        place(&package.name, &mut unplaced, &mut order);
    }
    let conda =
        order.into_iter().map(|package| Locked::Conda(package, outline.channel_of(package)));
    conda.chain(closure.wheels.iter().map(Locked::Wheel)).collect()
}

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
