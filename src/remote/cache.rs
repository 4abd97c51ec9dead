//! Fills a binary cache, and says which ones a store trusts.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use fs_err::os::unix::fs::OpenOptionsExt;
use url::Url;

use crate::error::Hint;
use crate::fetch::{BinaryCache, Fetcher, redacted};
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::names::signing::{PublicKey, SecretKey};
use crate::os::parallel;
use crate::plan::derivation::Step;
use crate::profile::Profile;
use crate::report;
use crate::secret;
use crate::store::{Realisation, Store, TrustedCache};
use crate::text;

/// Writes a new secret key, for this user's eyes only.
pub fn generate_key(path: &Path) -> Result<PublicKey> {
    let text = SecretKey::generate()?;
    let mut file =
        match fs_err::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let hint = match read_key(path) {
                    Ok(key) => format!("its public key is {}", key.public()),
                    Err(_) => "name another file".into(),
                };
                return Err(anyhow!("{} exists, and was left as it is", path.display()).hint(hint));
            }
            outcome => outcome?,
        };
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    written.inspect_err(|_| drop(fs_err::remove_file(path)))?;
    Ok(text.parse::<SecretKey>()?.public())
}

pub fn read_key(path: &Path) -> Result<SecretKey> {
    text::read(path)?
        .parse::<SecretKey>()
        .with_context(|| format!("cannot sign with {}", path.display()))
        .hint("name the file that `mlpkg cache keygen` wrote")
}

/// Makes `store` ask the cache at `url`, and believe what `keys` have signed there.
pub fn add(store: &Store, fetcher: &Fetcher, url: Url, keys: Vec<PublicKey>) -> Result<()> {
    if secret::has_login(&url) {
        let error = anyhow!("the address holds a login, which other users of the store could read");
        return Err(error.hint("put the login in ~/.netrc"));
    }
    let cache = fetcher.binary_cache(&url);
    match cache.exists() {
        Ok(true) => {}
        Ok(false) => report::warn(format_args!("nothing has been pushed to {cache} yet")),
        Err(error) if cache.is_down() => report::warn(format_args!("{error:#}")),
        Err(error) => return Err(error.context(format!("cannot use the cache at {cache}"))),
    }
    store.edit_trusted_caches(|caches| {
        match caches.iter_mut().find(|known| is_at(known, &url)) {
            Some(known) => known.trust.extend(keys),
            None => caches.push(TrustedCache { url, trust: keys.into_iter().collect() }),
        }
        Ok(())
    })
}

pub fn remove(store: &Store, url: &Url) -> Result<()> {
    store.edit_trusted_caches(|caches| {
        let position = caches.iter().position(|known| is_at(known, url));
        let position = position.with_context(|| format!("{} was not added", redacted(url)));
        caches.remove(position.hint("see `mlpkg cache list`")?);
        Ok(())
    })
}

fn is_at(cache: &TrustedCache, url: &Url) -> bool {
    BinaryCache::locate(cache.url.as_str()).is_ok_and(|known| known == *url)
}

pub struct Push<'a> {
    pub store: &'a Store,
    pub cache: &'a BinaryCache,
    pub key: &'a SecretKey,
    /// Sends even what the cache has, which mends a damaged entry.
    pub force: bool,
}

#[derive(Default)]
pub struct Pushed {
    pub objects: usize,
    pub bytes: u64,
    pub already_there: usize,
}

impl Push<'_> {
    /// Sends the packages and the bytecode of every closure.
    pub fn profile(&self, profile: &Profile) -> Result<Pushed> {
        let objects: Vec<_> = self.shareable(profile)?.into_iter().collect();
        // Equal objects with other labels, such as empty packages, share a pack.
        let packs: Vec<_> = objects.chunk_by(|a, b| a.0.hash() == b.0.hash()).collect();
        self.cache.create()?;
        let bar = report::items_bar("Objects", packs.len());
        let sizes = parallel::map(&packs, |alike| {
            let sent = self.send(alike).inspect(|_| bar.inc(1));
            sent.with_context(|| format!("cannot send {}", alike[0].0.label()))
        })?;
        let count = sizes.iter().flatten().count();
        let bytes = sizes.iter().flatten().sum();
        Ok(Pushed { objects: count, bytes, already_there: sizes.len() - count })
    }

    /// Each object, with the derivations that gave it.
    fn shareable(&self, profile: &Profile) -> Result<BTreeMap<ObjectName, Vec<Blake3>>> {
        let store = self.store;
        store.hold(&profile.generation.object)?;
        let mut objects = BTreeMap::new();
        let mut impure = Vec::new();
        for environment in profile.record.environments.values() {
            for object in store.header(environment)?.packages() {
                if store.header(&object)?.impure {
                    impure.push(object);
                } else {
                    objects.insert(object, Vec::new());
                }
            }
        }
        for (_, Realisation { derivation, object }) in store.realisations()? {
            let is_tainted = matches!(&derivation.step, Step::Compile { python, source }
                if impure.contains(python) || impure.contains(source));
            if let Some(derivations) = objects.get_mut(&object).filter(|_| !is_tainted) {
                derivations.push(derivation.hash());
            }
        }
        for package in &profile.record.impure {
            report::warn(format_args!("not pushing {package}: it was built without the sandbox"));
        }
        objects.retain(|_, derivations| !derivations.is_empty());
        Ok(objects)
    }

    /// The pack goes first, so that no record leads to nothing. Returns its size, if it was sent.
    fn send(&self, alike: &[(ObjectName, Vec<Blake3>)]) -> Result<Option<u64>> {
        let Self { store, cache, key, force } = *self;
        let object = &alike[0].0;
        let mut size = None;
        if force || cache.open(object)?.is_none() {
            size = Some(cache.put_pack(object, |out| store.write_pack(object, out))?);
        }
        for (object, &derivation) in alike
            .iter()
            .flat_map(|(object, all)| all.iter().map(move |derivation| (object, derivation)))
        {
            if cache.find(derivation, &key.public()).ok().flatten().as_ref() != Some(object) {
                cache.put_record(derivation, object, key)?;
            }
        }
        Ok(size)
    }
}
