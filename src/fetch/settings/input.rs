//! Reads a config file, and an address that one gives, alike for mlpkg's, conda's and pip's.

use std::path::Path;

use anyhow::{Context, Result};
use url::Url;

use crate::fetch::urls::parse_location;
use crate::text;

pub fn location(text: &str, origin: &str) -> Result<Url> {
    parse_location(text).with_context(|| format!("cannot use {origin}"))
}

/// A file that is absent, or out of this user's reach, sets nothing.
pub fn read_config(path: &Path) -> Result<String> {
    if path.exists() { text::read(path) } else { Ok(String::new()) }
}
