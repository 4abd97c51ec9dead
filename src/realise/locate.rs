//! Finds the address of a locked PyPI file, which the lock itself does not say.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use url::Url;
use uv_normalize::PackageName;

use super::offers::{LOG_IN, addresses, offer};
use crate::error::Hint;
use crate::fetch::{Fetcher, ProjectFile, redacted};
use crate::lock::Found;
use crate::manifest::project::Location;
use crate::names::digest::Sha256;
use crate::plan::{Lister, Listers, Place, PypiFile, Referral, referred_location};
use crate::python::Metadata;

/// With `sha256`, another file of the same name is passed over.
pub(crate) fn project_url(
    fetcher: &Fetcher,
    place: &Place,
    project: &PackageName,
    file: &str,
    sha256: Option<Sha256>,
) -> Result<Url> {
    match place {
        Place::Listed { listers, found } => {
            Wanted { project, file, sha256 }.among(fetcher, listers, found.as_ref())
        }
        Place::Url(url) => Ok(url.clone()),
        Place::Path(path) => file_url(path),
        Place::Referred(referral) => match follow(fetcher, referral)? {
            Location::Url(url) => Ok(url),
            Location::Path(_) | Location::Git { .. } => Err(referral.broken()),
        },
    }
}

/// The location that the referring wheel's metadata gives.
pub(super) fn follow(fetcher: &Fetcher, referral: &Referral) -> Result<Location> {
    let PypiFile { project, file, sha256, place } = &referral.wheel;
    let url = project_url(fetcher, place, project, file, Some(*sha256))?;
    let metadata = Metadata::parse(&fetcher.pinned_wheel_metadata(file, &url, *sha256)?)?;
    (metadata.requires_dist.iter())
        .filter(|requirement| requirement.name == referral.project)
        .filter_map(|requirement| referred_location(requirement, &url))
        .find(|location| location.hash() == referral.address)
        .ok_or_else(|| referral.broken())
}

struct Wanted<'a> {
    project: &'a PackageName,
    file: &'a str,
    sha256: Option<Sha256>,
}

impl Wanted<'_> {
    /// The hash pins the file, so any of the project's places may serve it, whatever the strategy.
    fn among(&self, fetcher: &Fetcher, listers: &Listers, found: Option<&Found>) -> Result<Url> {
        let is_remembered = |lister: &Lister| found == Some(&lister.id());
        let mut in_order: Vec<_> = listers.all.iter().collect();
        in_order.sort_by_key(|lister| !is_remembered(lister));
        let mut failure = None;
        let mut namesake = None;
        let mut lines = Vec::new();
        let mut was_forbidden = false;
        for lister in in_order {
            let addresses = addresses(fetcher, lister)?;
            let is_expected =
                addresses.len() == 1 && (is_remembered(lister) || listers.all.len() == 1);
            for address in addresses {
                let shown = redacted(&address);
                let offer = match offer(fetcher, lister, address, self.project) {
                    Ok(offer) => offer,
                    Err(error) => {
                        failure.get_or_insert(error);
                        continue;
                    }
                };
                for listed in offer.files.into_iter().filter(|listed| listed.name == self.file) {
                    if self.is(fetcher, &listed, is_expected) {
                        return Ok(listed.url);
                    }
                    namesake.get_or_insert(listed.url);
                }
                was_forbidden |= offer.is_forbidden;
                lines.push(match offer.is_forbidden {
                    true => format!("{shown} answered 403 Forbidden for {}", self.file),
                    false => format!("{shown} does not list {}", self.file),
                });
            }
        }
        match (failure, namesake) {
            (Some(error), _) => Err(error),
            (None, _) if was_forbidden => Err(anyhow!(lines.join("\n")).hint(LOG_IN)),
            // Its download tells how it differs, or shows that only the page was wrong.
            (None, Some(url)) => Ok(url),
            (None, None) if lines.is_empty() => {
                let error = anyhow!("the manifest names no place that could have {}", self.file);
                Err(error.hint("add `indexes` or `find-links`, or remove `default-index`"))
            }
            (None, None) => {
                let advice = if listers.all.contains(&Lister::Configured) {
                    "add the file to that index, or set MLPKG_PYPI_INDEX to one that has it"
                } else {
                    "put the file back, or choose another with `mlpkg update`"
                };
                Err(anyhow!(lines.join("\n")).hint(advice))
            }
        }
    }

    /// A file that has no hash is downloaded to tell, unless it `is_expected` where it is.
    fn is(&self, fetcher: &Fetcher, listed: &ProjectFile, is_expected: bool) -> bool {
        match (self.sha256, listed.sha256) {
            (None, _) => true,
            (Some(wanted), Some(stated)) => stated == wanted,
            (Some(wanted), None) => {
                is_expected || fetcher.learn_sha256(&listed.url).is_ok_and(|own| own == wanted)
            }
        }
    }
}

fn file_url(path: &Path) -> Result<Url> {
    let url = Url::from_file_path(std::path::absolute(path)?).ok();
    url.with_context(|| format!("{} is not a path", path.display()))
}
