//! Names that are safe as a file name, in a shell and in a lock.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer};

use crate::names::serde_as_text;

macro_rules! validated_name {
    ($(#[$doc:meta])* $type:ident, $validate:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(String);

        impl FromStr for $type {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> Result<Self> {
                $validate(text).map(Self)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl Deref for $type {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $type {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        serde_as_text!($type);
    };
}

validated_name!(
    /// A conda package, a recipe or a tool. Case does not count, as in conda.
    Name,
    |text: &str| file_name(text.trim()).map(|name| name.to_ascii_lowercase())
);
validated_name!(
    /// A whole git commit id, since a branch or a tag can move.
    Commit,
    commit
);
validated_name!(ProfileName, |text: &str| file_name(text.strip_prefix("profile:").unwrap_or(text)));
validated_name!(VariableName, variable_name);

/// Whether a name that an index or a lock gives can be printed, and stays in its folder.
pub fn is_plain(text: &str) -> bool {
    text.len() <= 255
        && !matches!(text, "." | "..")
        && !text.contains(|c: char| c == '/' || c.is_control())
}

/// Deserialises a name that [`is_plain`].
pub(crate) fn plain<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    if !is_plain(&text) {
        return Err(serde::de::Error::custom(format_args!("{text:?} is not a plain name")));
    }
    Ok(text)
}

fn file_name(text: &str) -> Result<String> {
    ensure!(
        (1..=100).contains(&text.len())
            && !text.starts_with(['.', '-'])
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c)),
        "{text:?} is not a name: use up to 100 letters, digits, `-`, `_`, `.` and `+`, \
         and do not start with `.` or `-`"
    );
    Ok(text.into())
}

fn commit(text: &str) -> Result<String> {
    ensure!(
        [40, 64].contains(&text.len()) && text.chars().all(|c| c.is_ascii_hexdigit()),
        "{text:?} is not a whole commit id of 40 or 64 hexadecimal digits"
    );
    Ok(text.to_ascii_lowercase())
}

fn variable_name(text: &str) -> Result<String> {
    ensure!(
        text.starts_with(|c: char| !c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        "{text:?} is not a variable's name: use letters, digits and `_`, and do not start with a digit"
    );
    Ok(text.into())
}
