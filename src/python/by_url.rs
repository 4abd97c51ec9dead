//! Requirements that give an address, such as `x @ https://…`.

use uv_pep508::{Requirement, VersionOrUrl};

use super::metadata::parse_requirement;

/// Stands for an address in a lock, which holds no host.
const WITHHELD: &str = "file:///withheld";

/// The address as it is written. The parsed one has the user's variables filled in, and those are
/// not a package's to read.
pub(crate) fn written_url(requirement: &Requirement) -> Option<String> {
    let Some(VersionOrUrl::Url(url)) = &requirement.version_or_url else { return None };
    Some(url.given().map_or_else(|| url.to_string(), String::from))
}

/// The requirement in `text`, if it gives an address.
pub(crate) fn url_requirement(text: &str) -> Option<Requirement> {
    let requirement = parse_requirement(Some(text).filter(|text| text.contains('@'))?).ok()?;
    written_url(&requirement).map(|_| requirement)
}

/// The same for a line of [`super::resolving_fields`].
pub(crate) fn url_requirement_in(line: &str) -> Option<Requirement> {
    let (key, value) = line.split_once(':')?;
    url_requirement(Some(value).filter(|_| key.eq_ignore_ascii_case("requires-dist"))?)
}

/// The requirement of any version of the same project.
pub(crate) fn without_url(requirement: Requirement) -> String {
    Requirement { version_or_url: None, ..requirement }.to_string()
}

/// A line of [`super::resolving_fields`] that shows that there was an address, but not which.
pub(crate) fn withhold_url(line: &str) -> String {
    let Some(requirement) = url_requirement_in(line) else { return line.into() };
    let bare = without_url(requirement);
    let (project, marker) = bare.split_at(bare.find(" ;").unwrap_or(bare.len()));
    format!("Requires-Dist: {project} @ {WITHHELD}{marker}")
}

pub(crate) fn is_withheld(requirement: &Requirement) -> bool {
    written_url(requirement).is_some_and(|url| url == WITHHELD)
}
