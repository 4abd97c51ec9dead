//! The versions of drivers, toolkits and compilers.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};

use crate::names::serde_as_text;

/// Numbers between dots. It prints as it was written, because drivers have names like 450.80.02.
#[derive(Clone, Debug)]
pub struct Version {
    text: String,
    /// Without zeros at the end, so that 11 equals 11.0.
    numbers: Vec<u32>,
}

impl Version {
    pub fn major(&self) -> u32 {
        self.numbers.first().copied().unwrap_or_default()
    }

    /// Whether `least` is surely newer. Someone who says 450 may mean any driver of that branch.
    pub fn is_short_of(&self, least: &Self) -> bool {
        let written = self.text.split('.').count();
        self.numbers.iter().lt(least.numbers.iter().take(written))
    }
}

impl FromStr for Version {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<_>>>();
        let mut numbers =
            numbers.with_context(|| format!("`{text}` is not a version such as `450.80.02`"))?;
        while numbers.pop_if(|last| *last == 0).is_some() {}
        Ok(Self { text: text.into(), numbers })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

serde_as_text!(Version);

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.numbers.cmp(&other.numbers)
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.numbers == other.numbers
    }
}

impl Eq for Version {}
