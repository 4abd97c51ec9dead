//! Joins what a project's indexes and link pages offer into one page, with one file for each name.

use std::collections::BTreeMap;

use url::Url;
use uv_normalize::PackageName;

use crate::fetch::ProjectFile;
use crate::lock::{Found, Pin, PinnedClosure};
use crate::names::digest::Sha256;
use crate::plan::{Lister, Listers};
use crate::realise::offers::Offer;

pub(super) struct ListedFile {
    pub file: ProjectFile,
    /// Absent where the configured index is the only place.
    pub found: Option<Found>,
    /// The indexes that answered 403, and might have come first with a login.
    pub passed_over: Vec<Url>,
}

/// The file of a project in the previous lock.
pub(super) struct LockedFile<'a> {
    name: &'a str,
    sha256: Sha256,
    found: &'a Option<Found>,
}

impl<'a> LockedFile<'a> {
    pub fn of(closure: &'a PinnedClosure, project: &PackageName) -> Option<Self> {
        if let Some(wheel) = closure.wheels.iter().find(|wheel| wheel.name == *project) {
            return Some(Self { name: &wheel.file, sha256: wheel.sha256, found: &wheel.found });
        }
        let sdist = closure.sdists.iter().find(|sdist| sdist.name == *project)?;
        let Pin::File { file, sha256 } = &sdist.pin else { return None };
        Some(Self { name: file, sha256: *sha256, found: &sdist.found })
    }
}

/// Among files of one name, the locked one wins, then one that is not yanked, then the earliest.
/// Those with a hash that is not `allowed` are left out first.
pub(super) fn join(
    listers: &Listers,
    offers: &[Offer],
    locked: Option<&LockedFile>,
    allowed: Option<&[Sha256]>,
) -> BTreeMap<String, ListedFile> {
    let rank = |file: &ProjectFile| {
        (locked.is_none_or(|locked| file.sha256 != Some(locked.sha256)), file.yanked.is_some())
    };
    let mut joined = BTreeMap::<String, ListedFile>::new();
    for (position, offer) in offers.iter().enumerate() {
        let found = listers.has_own_address().then(|| offer.lister.id());
        let rivals = match offer.lister {
            Lister::Links { .. } => offers,
            Lister::Index(_) | Lister::Configured => &offers[..position],
        };
        let forbidden = rivals.iter().filter(|rival| rival.is_forbidden);
        let passed_over: Vec<_> = forbidden.map(|rival| rival.address.clone()).collect();
        for mut file in offer.files.iter().cloned() {
            // The lock spares the download that would learn the hash again. A local file costs none.
            let same = locked.filter(|locked| locked.name == file.name && *locked.found == found);
            if file.sha256.is_none() && file.url.scheme() != "file" {
                file.sha256 = same.map(|locked| locked.sha256);
            }
            let is_allowed =
                file.sha256.zip(allowed).is_none_or(|(sha256, allowed)| allowed.contains(&sha256));
            if is_allowed && joined.get(&file.name).is_none_or(|old| rank(&file) < rank(&old.file))
            {
                let name = file.name.clone();
                let passed_over = passed_over.clone();
                joined.insert(name, ListedFile { file, found: found.clone(), passed_over });
            }
        }
    }
    joined
}
