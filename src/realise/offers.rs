//! Asks a project's indexes and link pages which files they have.

use anyhow::{Context, Result, anyhow};
use url::Url;
use uv_normalize::PackageName;

use crate::error::Hint;
use crate::fetch::{Fetcher, IndexAnswer, ProjectFile, redacted};
use crate::manifest::IndexStrategy;
use crate::plan::{Lister, Listers};

pub(crate) const LOG_IN: &str = "if an index needs a login, give one in ~/.netrc";

/// What one index or link page has of a project.
pub(crate) struct Offer {
    pub lister: Lister,
    pub address: Url,
    pub files: Vec<ProjectFile>,
    /// Whether it answered 403, which may mean "no such project" as well as "log in".
    pub is_forbidden: bool,
}

/// The answers that count under the manifest's strategy, in the order of `listers`.
pub(crate) fn offers(
    fetcher: &Fetcher,
    listers: &Listers,
    project: &PackageName,
) -> Result<Vec<Offer>> {
    let mut all = Vec::new();
    for lister in &listers.all {
        let mut has_files = false;
        for address in addresses(fetcher, lister)? {
            let offer = offer(fetcher, lister, address, project)?;
            has_files |= !offer.files.is_empty();
            all.push(offer);
        }
        // Link pages stand beside the indexes, and hide none.
        let is_index = !matches!(lister, Lister::Links { .. });
        if has_files && is_index && listers.strategy == IndexStrategy::First {
            break;
        }
    }
    Ok(all)
}

/// The first place that has the project, and the files of all that count.
pub(crate) fn project_page(
    fetcher: &Fetcher,
    listers: &Listers,
    project: &PackageName,
) -> Result<Option<(Url, Vec<ProjectFile>)>> {
    let all = offers(fetcher, listers, project)?;
    if let Some(first) = all.iter().find(|offer| !offer.files.is_empty()) {
        let address = first.address.clone();
        return Ok(Some((address, all.into_iter().flat_map(|offer| offer.files).collect())));
    }
    match all.iter().find(|offer| offer.is_forbidden) {
        Some(Offer { address, .. }) => {
            let address = redacted(address);
            let error = anyhow!("no index has `{project}`, and {address} answered 403 Forbidden");
            Err(error.hint(LOG_IN))
        }
        None => Ok(None),
    }
}

/// pip's extra indexes count as part of the configured one, so the best version of them all wins.
pub(super) fn addresses(fetcher: &Fetcher, lister: &Lister) -> Result<Vec<Url>> {
    Ok(match lister {
        Lister::Links { written, folder } => vec![in_links(Fetcher::links_url(written, folder))?],
        Lister::Index(index) => vec![index.clone()],
        Lister::Configured => [fetcher.extra_pypi_indexes(), vec![fetcher.pypi_index()?]].concat(),
    })
}

/// `address` is one of the lister's [`addresses`].
pub(super) fn offer(
    fetcher: &Fetcher,
    lister: &Lister,
    address: Url,
    project: &PackageName,
) -> Result<Offer> {
    let answer = match lister {
        Lister::Links { .. } => {
            IndexAnswer::Files(in_links(fetcher.linked_files(&address, project))?)
        }
        Lister::Index(_) | Lister::Configured => fetcher.ask_index(&address, project)?,
    };
    let (files, is_forbidden) = match answer {
        IndexAnswer::Files(files) => (files, false),
        IndexAnswer::Forbidden => (Vec::new(), true),
    };
    Ok(Offer { lister: lister.clone(), address, files, is_forbidden })
}

/// Going on without the page could swap a GPU build for the index's plain one.
fn in_links<T>(outcome: Result<T>) -> Result<T> {
    outcome
        .context("cannot read an entry of `find-links`")
        .hint("correct it in the manifest, or remove it")
}
