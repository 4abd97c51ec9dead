//! The version of the index API, which a page of either form may state.

use anyhow::{Result, ensure};

/// PEP 629: a new minor version only adds to the format, and a new major one breaks it.
pub fn check_api_version(version: &str) -> Result<()> {
    let major = version.trim().split('.').next().and_then(|major| major.parse::<u32>().ok());
    ensure!(
        major <= Some(1),
        "it uses version {version} of the index API, and mlpkg knows version 1"
    );
    Ok(())
}
