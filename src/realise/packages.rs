//! Gets the objects of a lock's packages: from the store, else by unpacking or building them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use anyhow::{Context, Result};

use super::plan::{Method, Planned};
use super::unpack_wheel::{self, Extracted};
use super::{Realiser, unpack_conda};
use crate::archive;
use crate::binary::elf::{self, Elf};
use crate::catalog::ClosureOutline;
use crate::fetch::Download;
use crate::lock::{Closure, Wheel};
use crate::names::object_name::ObjectName;
use crate::os::parallel;
use crate::plan::derivation::{Derivation, Step};
use crate::python;
use crate::report;
use crate::store::listing::Header;
use crate::store::{Draft, Store};

/// A package of a closure, and its object.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub object: ObjectName,
    /// Whether mlpkg built it, rather than unpacked it.
    pub built: bool,
}

impl Realiser<'_> {
    /// The members of each closure, in the order in which they are merged.
    pub fn members(&self, closures: &[(&ClosureOutline, &Closure)]) -> Result<Vec<Vec<Member>>> {
        let plans = closures.iter().map(|(outline, closure)| self.plan(outline, closure));
        let plans = plans.collect::<Result<Vec<_>>>()?;
        let distinct: BTreeMap<_, _> =
            plans.iter().flatten().map(|it| (it.derivation.hash(), it)).collect();
        let mut objects = HashMap::new();
        let mut missing = Vec::new();
        for (hash, package) in distinct {
            match self.store.lookup(&package.derivation)? {
                Some(object) => drop(objects.insert(hash, object)),
                None => missing.push(package),
            }
        }
        let (builds, mut downloads): (Vec<_>, Vec<_>) =
            missing.into_iter().partition(|it| it.is_built());
        let realise = |package: &&Planned| Ok((package.derivation.hash(), self.realise(package)?));
        if !downloads.is_empty() {
            report::say(format_args!("Fetching {}", report::count(downloads.len(), "package")));
            downloads.sort_by_key(|package| Reverse(package.effort()));
            let bar = report::items_bar("Packages", downloads.len());
            objects.extend(parallel::map(&downloads, |package| {
                realise(package).inspect(|_| bar.inc(1))
            })?);
        }
        // One at a time, since each takes every core.
        objects.extend(builds.iter().map(realise).collect::<Result<Vec<_>>>()?);
        self.fetcher.report_substitutes();
        let member = |it: &Planned| Member {
            name: it.name.into(),
            object: objects[&it.derivation.hash()].clone(),
            built: it.is_built(),
        };
        Ok(plans.iter().map(|plan| plan.iter().map(member).collect()).collect())
    }

    /// A download is streamed into a draft, and its hash checked before the draft is committed.
    fn realise(&self, package: &Planned) -> Result<ObjectName> {
        let Planned { derivation, method, .. } = package;
        let label = &derivation.label;
        let object = match method {
            Method::Build(job) => return self.build(job),
            Method::Conda(outline, package) => self.unpack(derivation, |draft| {
                let download = self.download_conda(outline, package)?;
                consume(download, label, |input| unpack_conda::unpack(&package.file, input, draft))
            }),
            Method::Wheel(outline, wheel) => self.unpack(derivation, |draft| {
                let extracted = self.extract_wheel(outline, wheel, label, draft)?;
                unpack_wheel::install(
                    extracted,
                    python::only_python(&wheel.file).as_deref(),
                    &[],
                    draft,
                )
            }),
        };
        object.with_context(|| format!("cannot install {label}"))
    }

    fn extract_wheel(
        &self,
        outline: &ClosureOutline,
        wheel: &Wheel,
        label: &str,
        draft: &mut Draft,
    ) -> Result<Extracted> {
        let start = || self.download_project(outline, &wheel.name, &wheel.file, wheel.sha256);
        let mut download = start()?;
        if let Some(size) = download.size()
            && archive::may_stream_zip(download.peek())
        {
            let stream = |input: &mut (dyn Read + Send)| Extracted::from_stream(input, size, draft);
            if let Some(extracted) = consume(download, label, stream)? {
                return Ok(extracted);
            }
            download = start()?;
        }
        Extracted::from_file(spool(download, label, self.store)?.as_file(), draft)
    }

    fn unpack(
        &self,
        derivation: &Derivation,
        fill: impl FnOnce(&mut Draft) -> Result<Header>,
    ) -> Result<ObjectName> {
        self.obtain(derivation, |draft| {
            let header = fill(draft)?;
            if matches!(derivation.step, Step::ClearExecutableStack(_)) {
                clear_executable_stacks(draft)?;
            }
            Ok(header)
        })
    }
}

fn clear_executable_stacks(draft: &mut Draft) -> Result<()> {
    for path in draft.file_paths() {
        if Elf::read(&draft.root().join(&path))?
            .is_some_and(|it| it.executable_stack && !it.is_program)
        {
            draft.edit(&path, elf::clear_executable_stack)?;
        }
    }
    Ok(())
}

/// Lets `read` have the download, with a progress bar, and then checks its hash.
fn consume<T>(
    mut download: Download,
    label: &str,
    read: impl FnOnce(&mut (dyn Read + Send)) -> Result<T>,
) -> Result<T> {
    let bar = report::bytes_bar(label, download.size().unwrap_or_default());
    let outcome = read(&mut bar.wrap_read(&mut download));
    // A bad download explains a bad archive, so its error comes first.
    download.finish().and(outcome)
}

/// The whole download, checked, as a temporary file.
pub fn spool(download: Download, label: &str, store: &Store) -> Result<tempfile::NamedTempFile> {
    let mut file = store.scratch_file()?;
    consume(download, label, |input| Ok(std::io::copy(input, &mut file)?))?;
    Ok(file)
}

impl Planned<'_> {
    fn is_built(&self) -> bool {
        matches!(self.method, Method::Build(_))
    }

    /// A guess, so that the longest downloads start first. Many indexes do not say a wheel's size.
    fn effort(&self) -> u64 {
        match self.method {
            Method::Conda(_, package) => package.size.unwrap_or_default(),
            Method::Wheel(_, wheel) if !wheel.file.ends_with("-any.whl") => 50 << 20,
            _ => 0,
        }
    }
}
