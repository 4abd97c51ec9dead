//! Compares every object with its listing, and every listing with its name.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use walkdir::WalkDir;

use super::{Store, sealed};
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::names::relpath::{RelPath, folders_above};
use crate::os::disk;
use crate::report;
use crate::store::listing::{self, Entry, Kind, Listing};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Damage {
    pub object: ObjectName,
    /// The path within the object. It is empty for the object itself.
    pub path: String,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    Missing,
    Extra,
    Changed,
    Mode,
    Unreadable,
    /// A generation whose environments hold the path that the store had before.
    Moved,
}

/// Hashes by device and inode, so that a file is read once for all the environments that link it.
#[derive(Default)]
struct Hashes(Mutex<HashMap<(u64, u64), Blake3>>);

impl Store {
    /// Returns how many objects were checked, and what is wrong with them.
    pub fn verify(&self) -> Result<(usize, Vec<Damage>)> {
        let objects = self.objects()?;
        let hashes = Hashes::default();
        let bar = report::items_bar("Verifying", objects.len());
        let mut damage: BTreeSet<_> = (objects.par_iter())
            .flat_map_iter(|object| {
                let found = self.verify_object(object, &hashes);
                bar.inc(1);
                // `gc` may have taken it meanwhile. A lost loan is reported by what needs it.
                if self.is_missing(object) { Vec::new() } else { found }
            })
            .collect();
        // An object comes before its root and goes after it, so the roots are read on both sides.
        let missing: BTreeSet<_> =
            self.roots()?.into_iter().filter(|root| self.is_missing(root)).collect();
        damage
            .extend(missing.intersection(&self.roots()?).filter_map(|root| self.if_missing(root)));
        Ok((objects.len(), damage.into_iter().collect()))
    }

    /// What is wrong with one object.
    pub fn damage_to(&self, object: &ObjectName) -> Vec<Damage> {
        self.verify_object(object, &Hashes::default())
    }

    fn is_missing(&self, object: &ObjectName) -> bool {
        matches!(disk::if_present(fs_err::metadata(self.own_path(object))), Ok(None))
    }

    fn if_missing(&self, object: &ObjectName) -> Option<Damage> {
        self.is_missing(object).then(|| Damage {
            object: object.clone(),
            path: String::new(),
            fault: Fault::Missing,
        })
    }

    fn verify_object(&self, object: &ObjectName, hashes: &Hashes) -> Vec<Damage> {
        let root = self.path(object);
        let damage = |(path, fault)| Damage { object: object.clone(), path, fault };
        match authentic_listing(&root, object) {
            Ok(listing) => {
                let absent = listing
                    .header
                    .references
                    .iter()
                    .filter_map(|reference| self.if_missing(reference));
                compare(self, &root, &listing, hashes)
                    .into_iter()
                    .map(damage)
                    .chain(absent)
                    .collect()
            }
            Err(fault) => vec![damage((listing::FILE_NAME.into(), fault))],
        }
    }
}

fn authentic_listing(root: &Path, object: &ObjectName) -> Result<Listing, Fault> {
    let bytes = fs_err::read(root.join(listing::FILE_NAME)).map_err(|_| Fault::Unreadable)?;
    let text = String::from_utf8(bytes).map_err(|_| Fault::Changed)?;
    let listing = Listing::parse(&text).map_err(|_| Fault::Changed)?;
    let authentic = Listing::name(&listing.header, &text, object.label()) == *object;
    if authentic { Ok(listing) } else { Err(Fault::Changed) }
}

fn compare(store: &Store, root: &Path, listing: &Listing, hashes: &Hashes) -> Vec<(String, Fault)> {
    let mut folders = folders_above(listing.entries.keys());
    folders.insert("");
    let mut unseen: BTreeSet<_> = listing.entries.keys().map(RelPath::as_str).collect();
    let mut faults = Vec::new();
    // An environment has such a symlink in place of a borrowed file.
    let leads_into_store = |link: &Path| {
        listing.header.kind == Kind::Environment
            && link.read_link().is_ok_and(|target| target.starts_with(store.objects_folder()))
    };
    let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).display().to_string();
    // With the slash, a borrowed object's symlink is followed.
    for found in WalkDir::new(root.join("")) {
        let found = match found.and_then(|found| Ok((found.metadata()?, found.into_path()))) {
            Ok(found) => found,
            Err(error) => {
                faults.push((relative(error.path().unwrap_or(root)), Fault::Unreadable));
                continue;
            }
        };
        let (metadata, place) = found;
        let path = relative(&place);
        unseen.remove(path.as_str());
        let fault = match listing.entries.get(path.as_str()) {
            Some(entry @ Entry::File(_)) if metadata.is_symlink() && leads_into_store(&place) => {
                place
                    .metadata()
                    .map_or(Some(Fault::Missing), |real| check(entry, &place, &real, hashes))
            }
            Some(entry) => check(entry, &place, &metadata, hashes),
            None if folders.contains(path.as_str()) => {
                check(&Entry::Folder, &place, &metadata, hashes)
            }
            None if path == listing::FILE_NAME => {
                (metadata.mode() & 0o7777 != sealed::mode(false)).then_some(Fault::Mode)
            }
            None => Some(Fault::Extra),
        };
        faults.extend(fault.map(|fault| (path, fault)));
    }
    faults.extend(unseen.into_iter().map(|path| (path.into(), Fault::Missing)));
    faults
}

fn check(entry: &Entry, place: &Path, metadata: &Metadata, hashes: &Hashes) -> Option<Fault> {
    let executable = match entry {
        Entry::Symlink(target) => {
            let same = fs_err::read_link(place).is_ok_and(|actual| actual.as_os_str() == &**target);
            return (!same).then_some(Fault::Changed);
        }
        Entry::Folder if metadata.is_dir() => true,
        Entry::File(file) if metadata.is_file() && metadata.len() == file.size => {
            match hashes.of(place, metadata) {
                Ok(hash) if hash == file.blake3 => file.executable,
                Ok(_) => return Some(Fault::Changed),
                Err(_) => return Some(Fault::Unreadable),
            }
        }
        _ => return Some(Fault::Changed),
    };
    (metadata.mode() & 0o7777 != sealed::mode(executable)).then_some(Fault::Mode)
}

impl Hashes {
    fn of(&self, place: &Path, metadata: &Metadata) -> Result<Blake3> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let inode = (metadata.dev(), metadata.ino());
        if let Some(&hash) = known().get(&inode) {
            return Ok(hash);
        }
        let hash =
            blake3::Hasher::new().update_reader(fs_err::File::open(place)?)?.finalize().into();
        known().insert(inode, hash);
        Ok(hash)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self.fault {
            Fault::Missing => "is missing",
            Fault::Extra => "does not belong there",
            Fault::Changed => "has changed",
            Fault::Mode => "has the wrong mode",
            Fault::Unreadable => "cannot be read",
            Fault::Moved => "was made when the store was at another path",
        };
        let separator = if self.path.is_empty() { "" } else { "/" };
        write!(f, "{}{separator}{} {fault}", self.object, self.path)
    }
}
