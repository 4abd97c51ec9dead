//! What was added, removed and changed between two locks.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::catalog::MAIN;
use crate::lock::{self, Closure, Lock};
use crate::names::platform::Platform;
use crate::report;

const MAX_LISTED_ADDITIONS: usize = 15;

/// By platform, then closure with the main one first, then name.
#[derive(Serialize)]
pub struct Difference(Vec<Moved>);

#[derive(Serialize)]
struct Moved {
    #[serde(flatten)]
    place: Place,
    before: Option<Pin>,
    after: Option<Pin>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Place {
    platform: Platform,
    closure: String,
    name: String,
}

#[derive(PartialEq, Serialize)]
struct Pin {
    version: String,
    /// For a PyPI project, the start of its hash or commit.
    build: Option<String>,
    origin: String,
}

impl Difference {
    pub fn between(before: &Lock, after: &Lock) -> Self {
        let (mut before, after) = (pins(before), pins(after));
        let mut moved = Vec::new();
        for (place, pin) in after {
            moved.push(Moved { before: before.remove(&place), after: Some(pin), place });
        }
        let removed = |(place, pin)| Moved { place, before: Some(pin), after: None };
        moved.extend(before.into_iter().map(removed));
        moved.retain(|it| it.before != it.after);
        moved.sort_by_key(|it| (it.place.platform, it.place.closure != MAIN, it.place.clone()));
        Self(moved)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Says what moved. Of a whole new stack, that is only its size.
    pub fn report(&self) {
        if self.0.len() > MAX_LISTED_ADDITIONS && self.0.iter().all(|it| it.before.is_none()) {
            report::say(format_args!("Added {}", report::count(self.0.len(), "package")));
        } else {
            self.lines().iter().for_each(report::say);
        }
    }

    /// A heading for each closure, and `+`, `-` or `~` for each package.
    pub fn lines(&self) -> Vec<String> {
        let host = Platform::host().ok();
        let all_for_host = self.0.iter().all(|it| Some(it.place.platform) == host);
        let heading = |Moved { place, .. }: &Moved| match all_for_host {
            true => place.closure.clone(),
            false => format!("{} on {}", place.closure, place.platform),
        };
        let mut lines = Vec::new();
        for closure in self.0.chunk_by(|a, b| heading(a) == heading(b)) {
            lines.push(heading(&closure[0]));
            lines.extend(closure.iter().map(Moved::line));
        }
        lines
    }
}

impl Moved {
    fn line(&self) -> String {
        let name = &self.place.name;
        match (&self.before, &self.after) {
            (Some(old), Some(new)) => {
                let shown = |pin: &Pin| match &pin.build {
                    _ if old.origin != new.origin => format!("{} ({})", pin.version, pin.origin),
                    Some(build) if old.version == new.version => format!("{} {build}", pin.version),
                    _ => pin.version.clone(),
                };
                format!("  ~ {name} {} -> {}", shown(old), shown(new))
            }
            (Some(old), None) => format!("  - {name} {}", old.version),
            (None, Some(new)) => format!("  + {name} {}", new.version),
            (None, None) => unreachable!("a place comes from one of the locks"),
        }
    }
}

fn pins(lock: &Lock) -> BTreeMap<Place, Pin> {
    let mut pins = BTreeMap::new();
    for closure in &lock.closures {
        for package in closure.packages() {
            let pin = Pin {
                version: package.version.into(),
                build: package.build.map(String::from).or_else(|| contents(closure, package.name)),
                origin: package.origin.into(),
            };
            let (platform, closure) = (closure.platform, closure.name.clone());
            pins.insert(Place { platform, closure, name: package.name.into() }, pin);
        }
    }
    pins
}

/// A folder, a branch or a local wheel can change while its version does not.
fn contents(closure: &Closure, project: &str) -> Option<String> {
    let wheel = closure.wheels.iter().find(|it| it.name.as_str() == project);
    let sdist = closure.sdists.iter().find(|it| it.name.as_str() == project);
    let hash = match sdist.map(|sdist| &sdist.pin) {
        Some(lock::Pin::File { sha256, .. }) => sha256.to_string(),
        Some(lock::Pin::Commit { commit }) => commit.to_string(),
        Some(lock::Pin::Folder { blake3 }) => blake3.to_string(),
        None => wheel?.sha256.to_string(),
    };
    Some(hash.chars().take(8).collect())
}
