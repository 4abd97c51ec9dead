//! A processor's microarchitecture, by the name that conda's `__archspec` gives it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use archspec::cpu::Microarchitecture;

use super::platform::Platform;
use super::serde_as_text;
use crate::error::{Hint, suggest};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cpu(&'static Microarchitecture);

impl Cpu {
    /// Whether the machines of `platform` may have it.
    pub fn is_of(self, platform: Platform) -> bool {
        self.0.family().name() == platform.arch()
    }
}

impl FromStr for Cpu {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = Microarchitecture::known_targets();
        // gcc and glibc write `x86-64-v3`.
        let name = text.trim().to_ascii_lowercase().replace('-', "_");
        known.get(&name).map(|found| Self(found)).ok_or_else(|| {
            let error = anyhow!("`{text}` is not a processor such as `x86_64_v3` or `zen2`");
            suggest(&name, known.keys().map(String::as_str)).into_iter().fold(error, Hint::hint)
        })
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

serde_as_text!(Cpu);
