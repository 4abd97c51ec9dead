//! A flat `repodata.json`, which may have a gigabyte. It is scanned once for where each package's
//! records are, and after that only those of the packages that a solve asks for are read.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use fs_err::os::unix::fs::FileExt;
use memmap2::{Mmap, UncheckedAdvice};
use rattler_conda_types::Shard;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::fetch::cache::{CachedIndex, FetchCache};

/// A smaller index is scanned in less time than it takes to keep its contents.
const MIN_SIZE_TO_KEEP: u64 = 4 << 20;
/// The pages that have been scanned are let go of in steps of this size.
const RELEASE_STEP: usize = 32 << 20;

pub struct FlatIndex {
    file: fs_err::File,
    contents: Contents,
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    /// Where the packages are, if not beside the index (CEP 15).
    base_url: Option<String>,
    by_name: BTreeMap<String, Vec<Run>>,
}

/// Neighbouring entries of one package, as a range of the file's bytes.
#[derive(Serialize, Deserialize)]
struct Run {
    section: Section,
    start: u64,
    end: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Section {
    TarBz2,
    Conda,
    V3TarBz2,
    V3Conda,
    Removed,
}

impl FlatIndex {
    pub fn open(cache: &FetchCache, index: &CachedIndex, path: &Path) -> Result<Self> {
        let file = fs_err::File::open(path)?;
        let edition = index
            .edition(&file)?
            .filter(|_| file.metadata().is_ok_and(|found| found.len() >= MIN_SIZE_TO_KEEP));
        let contents = match edition {
            Some(edition) => {
                let key = format!("contents of {}", path.display());
                let scanned = || Ok(rmp_serde::to_vec(&scan(&file)?)?);
                rmp_serde::from_slice(&cache.kept_for(&key, &edition, scanned)?)?
            }
            None => scan(&file)?,
        };
        Ok(Self { file, contents })
    }

    pub fn base_url(&self) -> Option<&str> {
        self.contents.base_url.as_deref()
    }

    pub fn names(&self) -> Vec<String> {
        let is_listed = |runs: &[Run]| runs.iter().any(|run| run.section != Section::Removed);
        let listed = self.contents.by_name.iter().filter(|(_, runs)| is_listed(runs));
        listed.map(|(name, _)| name.clone()).collect()
    }

    /// The part of the index that is about one package.
    pub fn shard(&self, name: &str) -> Result<Shard> {
        let Some(runs) = self.contents.by_name.get(name) else { return Ok(Shard::default()) };
        let mut text = Vec::new();
        for (section, before) in [
            (Section::TarBz2, r#"{"packages":{"#),
            (Section::Conda, r#"},"packages.conda":{"#),
            (Section::V3TarBz2, r#"},"v3":{"tar.bz2":{"#),
            (Section::V3Conda, r#"},"conda":{"#),
            (Section::Removed, r#"}},"removed":["#),
        ] {
            text.extend(before.as_bytes());
            for (count, run) in runs.iter().filter(|run| run.section == section).enumerate() {
                text.extend((count > 0).then_some(b','));
                let place = text.len();
                text.resize(place + usize::try_from(run.end - run.start)?, 0);
                self.file.read_exact_at(&mut text[place..], run.start)?;
            }
        }
        text.extend(b"]}");
        Ok(serde_json::from_slice(&text)?)
    }
}

fn scan(file: &fs_err::File) -> Result<Contents> {
    // SAFETY: the cache replaces an index by a rename, so this file stays as it is.
    let map = unsafe { Mmap::map(file.file()) }?;
    let mut scan = Scan { map: &map, released: 0, contents: Contents::default() };
    let mut json = serde_json::Deserializer::from_slice(&map);
    Part { scan: &mut scan, place: Place::Top }.deserialize(&mut json)?;
    json.end()?;
    Ok(scan.contents)
}

struct Scan<'a> {
    map: &'a Mmap,
    /// The pages before this offset no longer count as this process's memory.
    released: usize,
    contents: Contents,
}

impl Scan<'_> {
    /// Notes an entry that goes from the start of `file` to the end of `last`. If the entry before
    /// it was about the same package, which `previous` says, the two are one run.
    fn note<'t>(
        &mut self,
        section: Section,
        file: &'t RawValue,
        last: &RawValue,
        previous: &mut &'t str,
    ) -> Result<()> {
        let offset = |text: &str| text.as_ptr().addr() - self.map.as_ptr().addr();
        let start = offset(file.get()) as u64;
        let end = offset(last.get()) + last.get().len();
        let name =
            package_of(file).with_context(|| format!("{file} is not a package's file name"))?;
        match self.contents.by_name.get_mut(name).and_then(|runs| runs.last_mut()) {
            Some(run) if name == *previous => run.end = end as u64,
            _ => {
                let runs = self.contents.by_name.entry(name.into()).or_default();
                runs.push(Run { section, start, end: end as u64 });
            }
        }
        *previous = name;
        if end - self.released > RELEASE_STEP {
            // SAFETY: the map is of a file and never written, so a page that is read again is the same.
            unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, 0, end) }?;
            self.released = end;
        }
        Ok(())
    }
}

fn package_of(file: &RawValue) -> Option<&str> {
    file.get().trim_matches('"').rsplitn(3, '-').nth(2)
}

/// A value in the index that holds entries, or holds what does.
struct Part<'s, 'a> {
    scan: &'s mut Scan<'a>,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Top,
    V3,
    In(Section),
}

#[derive(Deserialize)]
struct Info {
    base_url: Option<String>,
}

impl<'de> DeserializeSeed<'de> for Part<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Part<'_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a part of a channel's index")
    }

    /// Some indexers write `null` for a section that is empty.
    fn visit_unit<E: serde::de::Error>(self) -> Result<(), E> {
        match self.place {
            Place::Top => Err(E::invalid_type(serde::de::Unexpected::Unit, &self)),
            _ => Ok(()),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut files: A) -> Result<(), A::Error> {
        if !matches!(self.place, Place::In(Section::Removed)) {
            return Err(serde::de::Error::invalid_type(serde::de::Unexpected::Seq, &self));
        }
        let mut previous = "";
        while let Some(file) = files.next_element::<&RawValue>()? {
            // What names no package removes none.
            if package_of(file).is_none() {
                previous = "";
                continue;
            }
            let noted = self.scan.note(Section::Removed, file, file, &mut previous);
            noted.map_err(serde::de::Error::custom)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        if let Place::In(section) = self.place {
            let mut previous = "";
            while let Some((file, record)) = entries.next_entry()? {
                let noted = self.scan.note(section, file, record, &mut previous);
                noted.map_err(serde::de::Error::custom)?;
            }
            return Ok(());
        }
        while let Some(key) = entries.next_key::<String>()? {
            let place = match (self.place, key.as_str()) {
                (Place::Top, "packages") => Place::In(Section::TarBz2),
                (Place::Top, "packages.conda") => Place::In(Section::Conda),
                (Place::Top, "removed") => Place::In(Section::Removed),
                (Place::Top, "v3") => Place::V3,
                (Place::V3, "tar.bz2") => Place::In(Section::V3TarBz2),
                (Place::V3, "conda") => Place::In(Section::V3Conda),
                (Place::Top, "info") => {
                    let info = entries.next_value::<Option<Info>>()?;
                    self.scan.contents.base_url = info.and_then(|info| info.base_url);
                    continue;
                }
                _ => {
                    entries.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            entries.next_value_seed(Part { scan: self.scan, place })?;
        }
        Ok(())
    }
}
