//! A lock as a file, in each of its formats. `docs/lock.md` specifies them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::book::{RecipeBook, Recorded};
use super::layout;
use super::pins::{PinnedClosure, Pins};
use crate::archive::LOCK_HEADING;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) enum Format {
    /// It has only pins, and means the recipes and the seed of the first release.
    One = 1,
    #[default]
    Two = 2,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct LockFile {
    pub format: Format,
    pub pins: Pins,
    /// One for each platform on which something is built.
    pub seeds: Vec<PinnedClosure>,
    pub book: RecipeBook,
}

/// The file's tables, in its order.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Tables {
    format: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    closure: Vec<PinnedClosure>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    seed: Vec<PinnedClosure>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    recipe: BTreeMap<String, Recorded>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    source_recipe: BTreeMap<String, Recorded>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    patch: BTreeMap<RelPath, Recorded>,
    end: Option<End>,
}

/// A lock without this last table was cut short.
#[derive(Serialize, Deserialize)]
struct End {
    /// The entries that no request would miss.
    holds: BTreeSet<String>,
}

impl Format {
    pub(super) fn of(number: u32) -> Result<Self> {
        match number {
            ..=1 => Ok(Self::One),
            2 => Ok(Self::Two),
            _ => bail!(
                "it has format {number}, and this mlpkg reads formats 1 and 2; use a newer mlpkg"
            ),
        }
    }
}

impl LockFile {
    /// Fails unless the file is whole. Whether its pins fit together, [`Self::check`] tells.
    pub fn parse(text: &str) -> Result<Self> {
        let (lock, end) = Self::parse_parts(text)?;
        if lock.format == Format::One {
            ensure!(end.is_none(), "it says that it has format 1, and it has the end of format 2");
            return Ok(lock);
        }
        let listed = end.context("it is cut short: it has no [end]")?;
        let found = lock.contents();
        if let Some(entry) = listed.difference(&found).next() {
            bail!("its {entry} is missing");
        }
        if let Some(entry) = found.difference(&listed).next() {
            bail!("its [end] does not list its {entry}");
        }
        lock.book.check()?;
        Ok(lock)
    }

    /// Also returns what `[end]` lists, if it is there.
    pub(super) fn parse_parts(text: &str) -> Result<(Self, Option<BTreeSet<String>>)> {
        #[derive(Deserialize)]
        struct Numbered {
            format: u32,
        }
        let tables: Tables = toml::from_str(text).or_else(|error| {
            // A newer format need not parse as this one, and is the better explanation.
            if let Ok(Numbered { format }) = toml::from_str(text) {
                Format::of(format)?;
            }
            Err(anyhow::Error::new(error))
        })?;
        let Tables { format, closure, seed, recipe, source_recipe, patch, end } = tables;
        let mut lock = Self {
            format: Format::of(format)?,
            pins: Pins { closures: closure },
            seeds: seed,
            book: RecipeBook { recipes: recipe, source_recipes: source_recipe, patches: patch },
        };
        if lock.format == Format::One {
            lock = Self::of_format_1(lock.pins);
        }
        Ok((lock, end.map(|end| end.holds)))
    }

    pub fn of_format_1(pins: Pins) -> Self {
        Self { format: Format::One, pins, ..Self::default() }
    }

    pub fn to_toml(&self) -> Result<String> {
        let failure = "cannot write the lock";
        if self.format == Format::One {
            let body = toml::to_string(&self.pins).context(failure)?;
            return Ok(format!("{LOCK_HEADING}format = 1\n\n{body}"));
        }
        let Self { format, pins, seeds, book } = self.clone();
        let tables = Tables {
            format: format as u32,
            closure: pins.closures,
            seed: seeds,
            recipe: book.recipes,
            source_recipe: book.source_recipes,
            patch: book.patches,
            end: Some(End { holds: self.contents() }),
        };
        let body = layout::for_merging(&toml::to_string(&tables).context(failure)?)?;
        Ok(format!("{LOCK_HEADING}{body}"))
    }

    /// Fails unless the pins meet their requests and each other's needs.
    pub fn check(&self) -> Result<()> {
        match self.format {
            Format::One => self.pins_as_format_2().check()?,
            Format::Two => self.pins.check()?,
        }
        self.seeds.iter().try_for_each(PinnedClosure::check).context("in the seed")
    }

    /// Format 1 does not say which gaps and surpluses are meant, so all that could be are.
    pub fn pins_as_format_2(&self) -> Pins {
        let mut pins = self.pins.clone();
        if self.format == Format::One {
            // Two recipes with the same companion each wrote its closure.
            pins.closures.dedup();
            pins.change_all(&|closure| {
                closure.sources.iter_mut().for_each(|source| source.build.closures.dedup());
                closure.sdists.iter_mut().for_each(|sdist| sdist.build.closures.dedup());
                closure.note_exceptions();
            });
        }
        pins
    }

    pub fn seed(&self, platform: Platform) -> Option<&PinnedClosure> {
        self.seeds.iter().find(|seed| seed.platform == platform)
    }

    fn contents(&self) -> BTreeSet<String> {
        let seeds = self.seeds.iter().map(|seed| format!("seed {}", seed.platform));
        self.book.entries().map(|(name, _)| name).chain(seeds).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_2: &str = include_str!("../../tests/fixtures/format-2/project/mlpkg.lock");

    #[test]
    fn the_first_lock_of_format_2_opens_whole() {
        let lock = LockFile::parse(FORMAT_2).unwrap();
        lock.check().unwrap();
        let closures = lock.pins.closures.iter();
        let variants: BTreeSet<_> = closures.map(|closure| closure.variant.as_deref()).collect();
        assert_eq!(variants, [None, Some("built"), Some("gpu")].into());
        assert_eq!(lock.seed("linux-64".parse().unwrap()).unwrap().conda[0].name, "seed");
        for name in ["app", "driver-stub", "python"] {
            assert!(lock.book.recipe(name).unwrap().is_some(), "{name}");
        }
        assert_eq!(&*lock.book.source_recipe("made-1").unwrap().name, "made");
        assert!(lock.book.patch(&"fix.patch".parse().unwrap()).unwrap().mentions("+patched"));
        // Whatever was not understood would be missing here.
        assert_eq!(lock.to_toml().unwrap(), FORMAT_2);
    }
}
