//! What a copy reports.

use serde::Serialize;

/// How it went with one host.
#[derive(Serialize)]
pub struct Outcome {
    pub host: String,
    pub status: Status,
    /// The host's own number for it.
    pub generation: Option<u32>,
    /// Those that were sent whole.
    pub objects: usize,
    pub bytes: u64,
    /// Whether mlpkg itself is among the bytes.
    pub brought_mlpkg: bool,
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Installed,
    UpToDate,
    Failed,
}
