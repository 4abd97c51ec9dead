//! PyPI's files: the indexes and link pages that list them, their hashes and their metadata.

mod api_version;
mod checksum;
mod held;
mod html;
mod json;
mod links;
mod memory;
mod page;
mod wheel_metadata;

use anyhow::Result;
use url::Url;

pub(super) use self::memory::PypiMemory;
pub(crate) use self::page::IndexAnswer;
use super::Fetcher;
use crate::secret::without_login;

impl Fetcher {
    /// The index that the settings name, without its login.
    pub fn pypi_index(&self) -> Result<Url> {
        Ok(without_login(&self.settings.pypi_index))
    }
}
