//! Gets the objects of a plan's conda packages and wheels: from the store, else by unpacking them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use anyhow::{Context, Result, bail};

use super::downloads::{self, consume, spool};
use super::head_start::{HeadStart, is_python};
use super::supplier::Supplier;
use super::unpack_wheel::{self, Extracted};
use super::{glibc, unpack_conda};
use crate::binary::elf::{self, Elf};
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::os::parallel::{self, SMALL_REQUESTS, Slots};
use crate::plan::derivation::{Derivation, Step};
use crate::plan::{ClosurePlan, Method, PackagePlan, PypiFile, revisions};
use crate::store::Draft;
use crate::store::listing::Header;
use crate::{archive, python, report};

/// A package of a closure, and its object.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub object: ObjectName,
    /// Whether mlpkg built it, rather than unpacked it.
    pub built: bool,
}

/// A package from a binary cache, or one that has yet to be committed.
enum Gotten<'a> {
    Object(ObjectName),
    Draft(Box<Draft<'a>>, Box<Header>),
}

impl Supplier<'_> {
    /// The objects of those `packages` that need no build, by the hashes of their derivations.
    pub fn unpack_all<'p>(
        &self,
        packages: impl Iterator<Item = &'p PackagePlan>,
    ) -> Result<HashMap<Blake3, ObjectName>> {
        self.unpack_with(packages, &HeadStart::default())
    }

    /// The same for closures that will run here, whose bytecode is made meanwhile.
    pub fn unpack_and_compile(
        &self,
        closures: &[ClosurePlan],
    ) -> Result<HashMap<Blake3, ObjectName>> {
        let packages = closures.iter().flat_map(|closure| &closure.packages);
        self.unpack_with(packages, &HeadStart::new(closures))
    }

    fn unpack_with<'p>(
        &self,
        packages: impl Iterator<Item = &'p PackagePlan>,
        head_start: &HeadStart,
    ) -> Result<HashMap<Blake3, ObjectName>> {
        let unbuilt = packages.filter(|package| package.build().is_none());
        let distinct: BTreeMap<_, _> =
            unbuilt.map(|package| (package.derivation.hash(), package)).collect();
        let derivations = Vec::from_iter(distinct.values().map(|package| &package.derivation));
        let found = self.store.lookup_all(&derivations)?;
        let mut objects = HashMap::new();
        let mut missing = Vec::new();
        for ((hash, package), object) in distinct.into_iter().zip(found) {
            match object {
                Some(object) => drop(objects.insert(hash, object)),
                None => missing.push((hash, package)),
            }
        }
        if missing.is_empty() {
            return Ok(objects);
        }
        report::say(format_args!("Fetching {}", report::count(missing.len(), "package")));
        missing.sort_by_key(|(_, package)| (!is_python(package), Reverse(effort(package))));
        let bar = report::items_bar("Packages", missing.len());
        let large_jobs = Slots::new(vec![(); parallel::large_jobs()]);
        let unpack = |package: &PackagePlan| {
            (self.unpack(package, &large_jobs))
                .or_else(|error| self.unpacked_earlier(package, error))
                .with_context(|| format!("cannot install {}", package.derivation.label))
        };
        objects.extend(parallel::map_on(SMALL_REQUESTS, &missing, |&(hash, package)| {
            let object = unpack(package)?;
            head_start.compile(self, package, &object, unpack)?;
            bar.inc(1);
            Ok((hash, object))
        })?);
        Ok(objects)
    }

    /// A package that may be large takes one of `large_jobs`, but not while it waits for the sync.
    fn unpack(&self, package: &PackagePlan, large_jobs: &Slots<()>) -> Result<ObjectName> {
        let derivation = &package.derivation;
        let get = || {
            if let Some(object) = self.fetcher.substitute(derivation, self.store) {
                return Ok(Gotten::Object(object));
            }
            let mut draft = self.store.draft()?;
            let header = self.download_into(package, &mut draft)?;
            if matches!(derivation.step, Step::ClearExecutableStack(_)) {
                clear_executable_stacks(&mut draft)?;
            }
            anyhow::Ok(Gotten::Draft(draft.into(), header.into()))
        };
        self.store.realise_object(derivation, || {
            match if is_plain_wheel(package) { get() } else { large_jobs.with(|()| get()) }? {
                Gotten::Object(object) => Ok(object),
                Gotten::Draft(draft, header) => draft.commit(*header, &derivation.label),
            }
        })
    }

    /// What the first release made of a package that can no longer be had. It still works as it did.
    fn unpacked_earlier(&self, package: &PackagePlan, error: anyhow::Error) -> Result<ObjectName> {
        let earlier =
            Derivation { revision: revisions::FIRST_UNPACKING, ..package.derivation.clone() };
        if earlier == package.derivation {
            return Err(error);
        }
        let object = self.ready_made(&earlier).ok().flatten().ok_or(error)?;
        report::detail(format_args!("Keeping {} as an older mlpkg unpacked it", earlier.label));
        Ok(object)
    }

    /// A download is streamed into a draft, and its hash checked before the draft is committed.
    fn download_into(&self, package: &PackagePlan, draft: &mut Draft) -> Result<Header> {
        let label = &package.derivation.label;
        match &package.method {
            Method::Conda(file) => consume(downloads::conda(self.fetcher, file)?, label, |input| {
                unpack_conda::unpack(&file.package.file, input, draft)
            }),
            Method::Glibc(file) => consume(downloads::conda(self.fetcher, file)?, label, |input| {
                glibc::unpack(&file.package.file, input, self.store, draft)
            }),
            Method::Wheel(wheel) => {
                let extracted = self.extract_wheel(wheel, label, draft)?;
                let python = python::only_python(&wheel.file);
                unpack_wheel::install(extracted, python.as_deref(), &[], draft)
            }
            Method::Build(_) => bail!("it must be built"),
        }
    }

    fn extract_wheel(&self, wheel: &PypiFile, label: &str, draft: &mut Draft) -> Result<Extracted> {
        let start = || downloads::pypi(self.fetcher, wheel);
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
}

fn clear_executable_stacks(draft: &mut Draft) -> Result<()> {
    for path in draft.file_paths() {
        if Elf::read(&draft.root().join(&path))?
            .is_some_and(|elf| elf.executable_stack && !elf.is_program)
        {
            draft.edit(&path, elf::clear_executable_stack)?;
        }
    }
    Ok(())
}

/// It has no machine code, and so is seldom large.
fn is_plain_wheel(package: &PackagePlan) -> bool {
    matches!(&package.method, Method::Wheel(wheel) if wheel.file.ends_with("-any.whl"))
}

/// A guess, so that the longest jobs start first. Many indexes do not say a wheel's size.
fn effort(package: &PackagePlan) -> u64 {
    match &package.method {
        Method::Conda(file) | Method::Glibc(file) => file.package.size.unwrap_or_default(),
        // A wheel for one Python has modules to compile, which one that only holds libraries has not.
        Method::Wheel(wheel) if python::only_python(&wheel.file).is_some() => 100 << 20,
        Method::Wheel(_) if !is_plain_wheel(package) => 50 << 20,
        _ => 0,
    }
}
