//! What each CUDA release asks for. `pkgs/cuda-releases.toml` explains the fields.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::version::Version;
use crate::binary::fatbin::Card;
use crate::catalog;
use crate::names::platform::MajorMinor;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Table {
    pub runtime_packages: Vec<String>,
    pub nvcc_packages: Vec<String>,
    pub gcc_packages: Vec<String>,
    releases: Vec<Release>,
    ptx: BTreeMap<MajorMinor, Version>,
    cards: BTreeMap<String, Card>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub cuda: Version,
    pub driver: Version,
    cards: [Card; 2],
    pub gcc: u32,
}

impl Table {
    pub fn shipped() -> Result<Self> {
        toml::from_str(catalog::CUDA_TABLE).context("cannot read the table of CUDA releases")
    }

    pub fn release(&self, cuda: &Version) -> Option<&Release> {
        self.releases
            .iter()
            .rfind(|release| release.cuda.major() == cuda.major() && release.cuda <= *cuda)
    }

    pub fn newest_for_driver(&self, driver: &Version) -> Option<&Release> {
        self.releases.iter().rfind(|release| !driver.is_short_of(&release.driver))
    }

    /// The releases that can compile for `card`, oldest first.
    pub fn releases_for(&self, card: Card) -> impl DoubleEndedIterator<Item = &Release> {
        self.releases
            .iter()
            .filter(move |release| (release.cards[0]..=release.cards[1]).contains(&card))
    }

    /// No older driver compiles this version of PTX.
    pub fn driver_for_ptx(&self, version: MajorMinor) -> Option<&Version> {
        self.ptx.range(..=version).next_back().map(|(_, driver)| driver)
    }

    /// From a name such as `Tesla V100-SXM2-16GB`.
    pub fn card_called(&self, name: &str) -> Option<Card> {
        name.split([' ', '-']).find_map(|word| self.cards.get(word).copied())
    }
}
