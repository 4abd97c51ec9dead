//! Lets mlpkg end with the status of a program that it has run.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::Result;

/// The status of a program that has failed, and has said why itself. mlpkg ends with the same.
#[derive(Debug, thiserror::Error)]
#[error("a program ended with status {0}")]
pub struct ChildStatus(pub u8);

pub fn end_as(status: ExitStatus) -> Result<()> {
    match status.code().unwrap_or(128 + status.signal().unwrap_or_default()) {
        0 => Ok(()),
        code => Err(ChildStatus(code as u8).into()),
    }
}
