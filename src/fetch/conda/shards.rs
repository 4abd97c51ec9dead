//! Sharded repodata (CEP 16): a small index that gives, for each package name, the hash of a file
//! with that name's records.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use rattler_conda_types::package::{CondaArchiveType, DistArchiveIdentifier};
use rattler_conda_types::{PackageName, RepoDataRecord, Shard, ShardedRepodata};
use url::Url;

use crate::fetch::Download;
use crate::fetch::cache::FetchCache;
use crate::fetch::index_form::Form;
use crate::fetch::metadata::read_metadata;
use crate::fetch::resume::Resumable;
use crate::fetch::urls::{file_in, is_remote};
use crate::names::digest::Sha256;
use crate::names::name::is_plain;

/// The index of the shards is read into memory.
const INDEX: Form = Form { accept: "*/*", max_mib: 256 };

pub struct Shards {
    index: ShardedRepodata,
    subdir: String,
    shards_base: Url,
    packages_base: Url,
}

impl Shards {
    pub fn load(cache: &FetchCache, subdir_url: &Url, subdir: &str) -> Result<Self> {
        let url = file_in(subdir_url, "repodata_shards.msgpack.zst")?;
        // The flat index is there to fall back on, so this one is not worth a long wait.
        let file = cache.index(&url, INDEX, cache.transport.retries().at_most(1))?;
        let index: ShardedRepodata =
            file.parse(|path| Ok(rmp_serde::from_slice(&fs_err::read(path)?)?))?;
        // Relative to the URL that was asked for: a redirect may end at a signed, one-off address.
        let base = |link: &str| {
            let base = subdir_url.join(link)?;
            ensure!(is_remote(&base) || !is_remote(subdir_url), "it links to local files");
            Ok(cache.transport.logins.take_from(&base))
        };
        let shards_base = base(&index.info.shards_base_url)?;
        let packages_base = base(&index.info.base_url)?;
        Ok(Self { index, subdir: subdir.to_owned(), shards_base, packages_base })
    }

    pub fn names(&self) -> Vec<String> {
        self.index.shards.keys().cloned().collect()
    }

    pub fn records(&self, cache: &FetchCache, name: &PackageName) -> Result<Vec<RepoDataRecord>> {
        let Some(hash) = self.index.shards.get(name.as_normalized()) else { return Ok(Vec::new()) };
        let hash = Sha256::from(<[u8; 32]>::from(*hash));
        let packed = cache.kept(&format!("shard {hash}"), || {
            let url = file_in(&self.shards_base, &format!("{hash}.msgpack.zst"))?;
            Download::new(Resumable::open(&cache.transport, &url)?, hash).into_bytes()
        })?;
        let shard: Shard = rmp_serde::from_slice(&read_metadata(zstd::Decoder::new(&*packed)?)?)?;
        records_in(shard, &self.subdir, &self.packages_base)
    }
}

/// Where a build comes in both formats, only the `.conda` is listed.
pub fn records_in(shard: Shard, subdir: &str, packages_base: &Url) -> Result<Vec<RepoDataRecord>> {
    let with_format = |format: CondaArchiveType| {
        move |(build, record)| (DistArchiveIdentifier::new(build, format), record)
    };
    let by_preference = (shard.v3.conda.into_iter().map(with_format(CondaArchiveType::Conda)))
        .chain(shard.conda_packages)
        .chain(shard.v3.tar_bz2.into_iter().map(with_format(CondaArchiveType::TarBz2)))
        .chain(shard.packages);
    let mut builds = HashSet::new();
    let mut records = Vec::new();
    for (identifier, mut package_record) in by_preference {
        if shard.removed.contains(&identifier) || !builds.insert(identifier.identifier.clone()) {
            continue;
        }
        if package_record.subdir.is_empty() {
            subdir.clone_into(&mut package_record.subdir);
        }
        // A build with an odd name gets no address, and is left out later with a warning.
        let file = identifier.to_file_name();
        let url =
            if is_plain(&file) { file_in(packages_base, &file)? } else { packages_base.clone() };
        records.push(RepoDataRecord { package_record, identifier, url, channel: None });
    }
    // The order in an index must not sway a solve.
    records.sort_by_cached_key(|record| record.identifier.identifier.to_string());
    Ok(records)
}
