//! What the two ends say to each other.
//!
//! The sender writes `start.sh` to the host's `sh`, then its own binary if asked. From
//! [`Reply::Ready`] on it writes frames, each a little-endian `u32` and that many bytes: together
//! they hold the [`Offer`] as a line of JSON, then the pack of each wanted object. The host writes
//! lines, of which those with the [`MARKER`] are replies. An empty frame or line is a sign of life.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::plan::revisions;
use crate::store::Realisation;

/// Goes up with any change to this file, or to the form of a pack or a lock.
const REVISION: u32 = 2;
/// Tells a reply from whatever the host's startup files print.
pub const MARKER: &str = "mlpkg-reply:";
pub const HEARTBEAT: Duration = Duration::from_millis(500);
pub const FRAME_SIZE: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub profile: ProfileName,
    pub manifest_path: Option<PathBuf>,
    pub manifest: String,
    pub lock: String,
    pub catalog: Catalog,
    /// Whether something in it was built without the sandbox.
    pub impure: bool,
    /// Whether the host verifies its store first, and takes damaged objects again.
    pub repair: bool,
    pub objects: Vec<ObjectName>,
    pub records: Vec<Realisation>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// With what `uname -sm` prints.
    OtherMachine(String),
    WantsMlpkg,
    CannotRunMlpkg,
    Ready,
    Wants(Vec<ObjectName>),
    Done {
        generation: u32,
        changed: bool,
    },
}

/// Two mlpkg with the same fingerprint turn a lock into the same derivations.
pub fn fingerprint() -> Result<String> {
    let version = env!("CARGO_PKG_VERSION");
    let all = (REVISION, version, revisions::ALL);
    Ok(format!("{version}-{}", &Blake3::of(serde_json::to_vec(&all)?).short()[..12]))
}
