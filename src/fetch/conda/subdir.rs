//! One subdir's index: its shards where they work, else its flat `repodata.json`.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};
use rattler_conda_types::{PackageName, RepoDataRecord};
use url::Url;

use super::flat::FlatIndex;
use super::shards::{Shards, records_in};
use crate::fetch::cache::{CachedIndex, FetchCache};
use crate::fetch::failure::FailureKind;
use crate::fetch::index_form::Form;
use crate::fetch::redacted;
use crate::fetch::urls::{file_in, is_remote};
use crate::names::name::is_plain;
use crate::recipes::spec::is_shallow;
use crate::report;

/// The limit is several times the largest channel's index.
const FLAT: Form = Form { accept: "*/*", max_mib: 4096 };

/// Every subdir that was named so far, by its URL.
pub type Subdirs = Mutex<HashMap<Url, Arc<Subdir>>>;

/// Each part is loaded when first needed, and then kept.
pub struct Subdir {
    pub url: Url,
    name: String,
    shards: OnceLock<Option<Shards>>,
    flat: Mutex<Flat>,
    is_forbidden: AtomicBool,
    /// The same subdir of the other channels that one name stands for, such as `defaults`.
    pub(super) siblings: Mutex<BTreeSet<Url>>,
    records: Mutex<HashMap<PackageName, Vec<RepoDataRecord>>>,
}

enum Flat {
    NotLoaded,
    Loaded(Option<Arc<FlatIndex>>),
}

impl Subdir {
    pub fn new(url: Url, name: &str) -> Self {
        let shards = OnceLock::new();
        let flat = Mutex::new(Flat::NotLoaded);
        Self {
            url,
            name: name.to_owned(),
            shards,
            flat,
            is_forbidden: AtomicBool::new(false),
            siblings: Mutex::default(),
            records: Mutex::default(),
        }
    }

    /// Whether it counts as absent because its server answered 403, which may also ask for a login.
    pub(super) fn is_forbidden(&self) -> bool {
        self.is_forbidden.load(Ordering::Relaxed)
    }

    pub(super) fn exists(&self, cache: &FetchCache) -> Result<bool> {
        Ok(self.shards(cache).is_some() || self.flat(cache)?.is_some())
    }

    pub(super) fn names(&self, cache: &FetchCache) -> Result<Vec<String>> {
        if let Some(shards) = self.shards(cache) {
            return Ok(shards.names());
        }
        let flat = self.flat(cache)?;
        Ok(flat.map(|flat| flat.names()).unwrap_or_default())
    }

    pub(super) fn records(
        &self,
        cache: &FetchCache,
        name: &PackageName,
    ) -> Result<Vec<RepoDataRecord>> {
        let known = || self.records.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(records) = known().get(name) {
            return Ok(records.clone());
        }
        let mut records = self.load_records(cache, name).with_context(|| {
            format!("cannot list the versions of `{}` in {}", name.as_source(), redacted(&self.url))
        })?;
        records.retain(|record| {
            let Some(flaw) = self.flaw_of(record) else { return true };
            let name = name.as_source();
            let url = redacted(&self.url);
            report::warn(format_args!("ignoring a build of `{name}` in {url}: {flaw}"));
            false
        });
        known().insert(name.clone(), records.clone());
        Ok(records)
    }

    fn flaw_of(&self, record: &RepoDataRecord) -> Option<&'static str> {
        let package = &record.package_record;
        let build = package.build.to_string();
        let file = record.identifier.to_string();
        let names = [package.name.as_source(), &build, &package.subdir, &file];
        let extras = package.extra_depends.values().flatten();
        let mut specs = package.depends.iter().chain(&package.constrains).chain(extras);
        if !names.into_iter().all(is_plain) {
            Some("its name, build, subdir or file is not a plain name")
        } else if !specs.all(|spec| is_shallow(spec)) {
            Some("a dependency is too long or has too many brackets")
        } else if is_remote(&self.url) && !is_remote(&record.url) {
            Some("it links to a local file")
        } else {
            None
        }
    }

    fn load_records(&self, cache: &FetchCache, name: &PackageName) -> Result<Vec<RepoDataRecord>> {
        let shards = self.shards(cache).filter(|_| !self.fell_back());
        let without_flat = match shards.map(|shards| shards.records(cache, name)) {
            Some(Ok(records)) => return Ok(records),
            // A mirror may have copied the index of the shards but not the shards.
            Some(Err(error)) => Err(error),
            None => Ok(Vec::new()),
        };
        let Some(flat) = self.flat(cache)? else { return without_flat };
        let base = self.url.join(flat.base_url().unwrap_or_default());
        let base = base.context("the index has a malformed `base_url`")?;
        records_in(flat.shard(name.as_normalized())?, &self.name, &base)
    }

    /// After one shard has failed, the others are not worth their retries.
    fn fell_back(&self) -> bool {
        matches!(*self.flat.lock().unwrap_or_else(PoisonError::into_inner), Flat::Loaded(Some(_)))
    }

    /// Mirrors refuse shards in many ways besides 404, so every failure means "use the flat index".
    pub(super) fn shards(&self, cache: &FetchCache) -> Option<&Shards> {
        self.shards.get_or_init(|| Shards::load(cache, &self.url, &self.name).ok()).as_ref()
    }

    fn flat(&self, cache: &FetchCache) -> Result<Option<Arc<FlatIndex>>> {
        let mut flat = self.flat.lock().unwrap_or_else(PoisonError::into_inner);
        if let Flat::Loaded(loaded) = &*flat {
            return Ok(loaded.clone());
        }
        let open = |index: CachedIndex| index.parse(|path| FlatIndex::open(cache, &index, path));
        let loaded = self.flat_index(cache)?.map(open).transpose()?.map(Arc::new);
        *flat = Flat::Loaded(loaded.clone());
        Ok(loaded)
    }

    /// The cheapest form that the channel offers.
    fn flat_index(&self, cache: &FetchCache) -> Result<Option<CachedIndex>> {
        let mut files = ["repodata.json.zst", "repodata.json.bz2", "repodata.json"];
        if !is_remote(&self.url) {
            files.rotate_right(1);
        }
        let mut outcome = Ok(None);
        let mut is_forbidden = false;
        for file in files {
            let url = file_in(&self.url, file)?;
            match cache.index(&url, FLAT, cache.transport.retries()) {
                Ok(index) => return Ok(Some(index)),
                Err(failure) if failure.is_transient() => return Err(failure.into()),
                Err(failure) if failure.kind == FailureKind::Missing => {}
                // Buckets answer 403 for what they lack.
                Err(failure) if failure.kind == FailureKind::Forbidden => is_forbidden = true,
                // Another form may still be good.
                Err(failure) => outcome = Err(failure.into()),
            }
        }
        self.is_forbidden.store(is_forbidden, Ordering::Relaxed);
        outcome
    }
}
