//! Why each version was chosen, for `--verbose`.
//!
//! A closure may be solved many times before it stands, so reasons are kept until then.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use crate::lock::{PackageId, PinnedClosure};
use crate::mutex;
use crate::names::digest::short_hash;
use crate::report;

pub(super) const PINNED: &str = "it is pinned already, until `mlpkg update`";
/// A solver may learn this only after many steps, of which none alone is the cause.
pub(super) const NO_FIT: &str = "that did not fit with the other packages";

#[derive(Clone, Debug)]
pub(crate) enum VersionReason {
    Newest,
    /// `next` is the version after the chosen one, and `cause` what kept it out.
    HeldBack {
        next: String,
        cause: String,
    },
}

/// The latest reason for each choice, by a hash of the closure's request, the package and its version.
#[derive(Default)]
pub(super) struct VersionReasons(Mutex<BTreeMap<String, VersionReason>>);

impl VersionReasons {
    pub fn note(
        &self,
        closure: &PinnedClosure,
        package: PackageId,
        version: &str,
        reason: VersionReason,
    ) {
        let mut known = mutex::lock(&self.0);
        known.insert(key(closure, package, version), reason);
    }

    /// Prints a line for each package of `closure`, which `label` names.
    pub fn report(&self, label: &str, closure: &PinnedClosure) {
        let known = mutex::lock(&self.0);
        for package in closure.packages().iter() {
            let reason = match known.get(&key(closure, package.id, package.version)) {
                Some(reason) => reason.to_string(),
                None if package.origin == "source" => "as its recipe has it".into(),
                None => continue,
            };
            report::detail(format_args!("{label}: {} {}, {reason}", package.id, package.version));
        }
    }
}

fn key(closure: &PinnedClosure, package: PackageId, version: &str) -> String {
    let PinnedClosure { platform, name, request, rules, .. } = closure;
    short_hash(&(platform, name, request, rules, package.to_string(), version))
}

impl fmt::Display for VersionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Newest => f.write_str("the newest"),
            Self::HeldBack { next, cause } => write!(f, "not {next}, since {cause}"),
        }
    }
}
