//! The address in a requirement such as `x @ https://…`, where it needs no entry in the manifest.

use std::path::Path;

use url::Url;
use uv_pep508::Requirement;

use crate::manifest::project::Location;
use crate::manifest::{self, Origin};
use crate::python::written_url;

/// `wheel` is where the wheel with this requirement is. `None` if it gives no address that mlpkg
/// follows on a wheel's word alone.
pub(crate) fn referred_location(requirement: &Requirement, wheel: &Url) -> Option<Location> {
    let written = written_url(requirement)?;
    let url = Url::parse(written.strip_prefix("git+").unwrap_or(&written)).ok()?;
    // A plan needs the subdirectory before anything is fetched, and has only the manifest's.
    if url.fragment().is_some_and(|fragment| fragment.contains("subdirectory=")) {
        return None;
    }
    let is_git = written.starts_with("git+");
    let is_fair = match url.scheme() {
        "http" | "https" => true,
        "ssh" | "git" => is_git,
        // A server has no business pointing at this machine's files.
        "file" => {
            wheel.scheme() == "file" && (is_git || crate::python::is_distribution(url.path()))
        }
        _ => false,
    };
    if !is_fair || !is_git {
        return is_fair.then_some(Location::Url(url));
    }
    let line = format!("{} @ {written}", requirement.name);
    match manifest::Requirement::parse(&line, Path::new("/")).ok()?.origin {
        Origin::Git { url, rev, .. } => Some(Location::Git { url: url.into(), rev }),
        _ => None,
    }
}
