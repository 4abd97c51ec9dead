//! Which code runs on which card.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde::{Serialize, Serializer};

use crate::names::platform::MajorMinor;
use crate::names::serde_as_text;

/// A compute capability. `sm_86`, `86` and `8.6` are the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Card(MajorMinor);

/// What code was compiled for, such as `sm_80` or `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Architecture {
    pub(super) card: Card,
    pub(super) reach: Reach,
}

/// Code may use features that later cards lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Onward,
    Family,
    OneCard,
}

impl Card {
    pub(super) fn numbered(number: u32) -> Self {
        Self(MajorMinor(number / 10, number % 10))
    }

    fn family(self) -> u32 {
        self.0.0
    }
}

impl Architecture {
    /// Whether `card` runs machine code for this architecture.
    pub(super) fn runs_on(self, card: Card) -> bool {
        self.card.family() == card.family() && self.compiles_for(card)
    }

    /// Whether PTX for this architecture can be compiled for `card`.
    pub(super) fn compiles_for(self, card: Card) -> bool {
        match self.reach {
            Reach::Onward => self.card <= card,
            Reach::Family => self.card <= card && self.card.family() == card.family(),
            Reach::OneCard => self.card == card,
        }
    }
}

impl FromStr for Card {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.strip_prefix("sm_").unwrap_or(text);
        let card = match number.parse() {
            Ok(number) => Some(Self::numbered(number)),
            Err(_) => number.parse().ok().map(Self),
        };
        card.filter(|Self(MajorMinor(major, minor))| (1..100).contains(major) && *minor < 10)
            .with_context(|| {
                format!("`{text}` is not a compute capability such as `sm_80` or `8.0`")
            })
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MajorMinor(major, minor) = self.0;
        write!(f, "sm_{major}{minor}")
    }
}

serde_as_text!(Card);

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.reach {
            Reach::Onward => "",
            Reach::Family => "f",
            Reach::OneCard => "a",
        };
        write!(f, "{}{suffix}", self.card)
    }
}

impl Serialize for Architecture {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
