//! The binary caches that a store takes objects from, and the keys that it trusts for each.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Store;
use crate::error::Hint;
use crate::names::signing::PublicKey;
use crate::os::disk::{is_absent, write_atomically};
use crate::text;
use crate::text::mistake::line_of_error;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustedCache {
    pub url: Url,
    pub trust: BTreeSet<PublicKey>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Caches {
    #[serde(default)]
    cache: Vec<TrustedCache>,
}

impl Store {
    /// Lists the caches in the order in which they are asked.
    pub fn trusted_caches(&self) -> Result<Vec<TrustedCache>> {
        let path = self.caches_file();
        if is_absent(&path) {
            return Ok(Vec::new());
        }
        let text = text::read(&path)?;
        // The library's message may quote the line, where someone may have put a secret.
        let caches = toml::from_str::<Caches>(&text).map_err(|error| {
            let line = line_of_error(&error, &text);
            anyhow!("cannot read {}, line {line}", path.display())
                .hint("each [[cache]] has a `url` such as \"file:///shared/cache\", and a list of public keys to `trust`")
        })?;
        Ok(caches.cache)
    }

    pub fn edit_trusted_caches(
        &self,
        edit: impl FnOnce(&mut Vec<TrustedCache>) -> Result<()>,
    ) -> Result<()> {
        let _lock = self.lock("caches", "the list of caches")?;
        let mut cache = self.trusted_caches()?;
        edit(&mut cache)?;
        write_atomically(&self.caches_file(), toml::to_string(&Caches { cache })?.as_bytes())
    }

    fn caches_file(&self) -> PathBuf {
        self.home().join("caches.toml")
    }
}
