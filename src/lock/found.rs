//! Where a PyPI file was found, in words that hold no address.

use serde::{Deserialize, Serialize};
use uv_normalize::PackageName;

use crate::names::digest::Sha256;
use crate::names::name::plain;

/// It only chooses among the places that the manifest leads to, so an edit cannot add another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Found {
    /// `default` for the configured index, else a hash of the manifest's index or link page.
    On(String),
    Through(Box<Referrer>),
}

/// The wheel whose metadata gives a project's address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Referrer {
    pub name: PackageName,
    #[serde(deserialize_with = "plain")]
    pub file: String,
    pub sha256: Sha256,
    /// A hash of the address, since the wheel may give one for each platform.
    pub address: String,
    /// Where the wheel itself was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
}
