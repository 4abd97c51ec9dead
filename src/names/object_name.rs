//! The names of the store's folders.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::names::digest::Blake3;
use crate::names::serde_as_text;

const HASH_LENGTH: usize = 32;
const MAX_LABEL_LENGTH: usize = 120;

/// An object's name is `<32 base32 characters>-<label>`. The hash is the identity, and the label
/// is for people.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName(Arc<str>);

impl ObjectName {
    pub fn new(hash: Blake3, label: &str) -> Self {
        let label = label.chars().map(|c| if fits_label(c) { c } else { '_' });
        let label: String = label.take(MAX_LABEL_LENGTH).collect();
        Self(format!("{}-{label}", hash.short()).into())
    }

    /// The name that `text` starts with, as when it is the rest of a path into the store.
    pub fn at_start_of(text: &[u8]) -> Option<Self> {
        let length = text.iter().take_while(|&&byte| fits_label(byte.into())).count();
        std::str::from_utf8(&text[..length]).ok()?.parse().ok()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn hash(&self) -> &str {
        &self.0[..HASH_LENGTH]
    }

    pub fn label(&self) -> &str {
        &self.0[HASH_LENGTH + 1..]
    }
}

fn fits_label(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+-._".contains(c)
}

impl FromStr for ObjectName {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let valid = text.split_once('-').is_some_and(|(hash, label)| {
            hash.len() == HASH_LENGTH
                && hash.chars().all(|c| matches!(c, 'a'..='z' | '2'..='7'))
                && label.len() <= MAX_LABEL_LENGTH
                && label.chars().all(fits_label)
        });
        ensure!(valid, "{text:?} is not the name of a store object");
        Ok(Self(text.into()))
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl AsRef<Path> for ObjectName {
    fn as_ref(&self) -> &Path {
        Path::new(self.as_str())
    }
}

serde_as_text!(ObjectName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_label_gives_one_path_component() {
        let name = ObjectName::new(Blake3::of(""), "../x 1!2");
        assert_eq!(name.label(), ".._x_1_2");
        assert_eq!(name.as_str().parse::<ObjectName>().unwrap(), name);
        assert_eq!(ObjectName::at_start_of(format!("{name}/bin").as_bytes()), Some(name));
        assert!("../etc".parse::<ObjectName>().is_err());
    }
}
