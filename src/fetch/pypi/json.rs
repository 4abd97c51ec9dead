//! A project's page in JSON (PEP 691).

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::api_version::check_api_version;
use super::checksum::Checksum;
use crate::fetch::ProjectFile;
use crate::names::digest::Sha256;

/// Read first and alone, since a newer version may change all the rest.
#[derive(Deserialize)]
struct PageHeader {
    #[serde(default)]
    meta: Value,
}

#[derive(Deserialize)]
struct Page {
    files: Vec<JsonFile>,
}

/// The optional keys are read loosely, so that one odd value does not hide a whole project.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct JsonFile {
    filename: String,
    url: Option<String>,
    hashes: Value,
    size: Value,
    requires_python: Value,
    upload_time: Value,
    /// A boolean, or the reason.
    yanked: Value,
    /// A boolean, or the hashes of the metadata file.
    core_metadata: Option<Value>,
    /// Its name before PEP 714.
    dist_info_metadata: Value,
}

pub fn parse(json: &str, page: &Url) -> Result<Vec<(ProjectFile, Option<Checksum>)>> {
    let PageHeader { meta } = serde_json::from_str(json)?;
    check_api_version(meta["api-version"].as_str().unwrap_or("1.0"))?;
    let Page { files } = serde_json::from_str(json)?;
    let row = |file: JsonFile| {
        let checksum = Checksum::among(|algorithm| file.hashes[algorithm].as_str());
        Some((file.resolve(page)?, checksum))
    };
    Ok(files.into_iter().filter_map(row).collect())
}

impl JsonFile {
    fn resolve(self, page: &Url) -> Option<ProjectFile> {
        let metadata = self.core_metadata.unwrap_or(self.dist_info_metadata);
        Some(ProjectFile {
            name: self.filename,
            url: page.join(&self.url?).ok()?,
            sha256: sha256(&self.hashes),
            size: self.size.as_u64(),
            requires_python: self
                .requires_python
                .as_str()
                .filter(|text| !text.is_empty())
                .map(String::from),
            yanked: match self.yanked {
                Value::Bool(true) => Some(String::new()),
                Value::String(reason) => Some(reason),
                _ => None,
            },
            uploaded: self.upload_time.as_str().and_then(|time| time.parse().ok()),
            has_metadata_file: metadata == true || metadata.is_object(),
            metadata_sha256: sha256(&metadata),
        })
    }
}

fn sha256(hashes: &Value) -> Option<Sha256> {
    hashes["sha256"].as_str()?.parse().ok()
}
