//! Reads a config file, and an address that one gives, alike for mlpkg's, conda's and pip's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use url::Url;

use crate::fetch::urls::parse_location;
use crate::fetch::vars::Vars;
use crate::text;

/// A value from another tool's config. It is not `Debug`, since it may hold a password.
#[derive(Clone, PartialEq)]
pub struct Setting {
    pub text: String,
    /// The variable, or the key and its file, as a message names them.
    pub origin: String,
}

impl Setting {
    pub fn location(&self) -> Result<Url> {
        location(&self.text, &self.origin)
    }

    /// The value as a path, in which `~/` is the home.
    pub fn path(&self, vars: Vars) -> PathBuf {
        let in_home = self.text.strip_prefix("~/").and_then(|rest| vars.in_home(rest));
        in_home.unwrap_or_else(|| self.text.clone().into())
    }
}

pub fn location(text: &str, origin: &str) -> Result<Url> {
    parse_location(text).with_context(|| format!("cannot use {origin}"))
}

/// A file that is absent, or out of this user's reach, sets nothing.
pub fn read_config(path: &Path) -> Result<String> {
    if path.exists() { text::read(path) } else { Ok(String::new()) }
}
