//! What was added, removed and changed between two locks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::entries::Pin;
use super::packages::Ecosystem;
use super::pins::{PinnedClosure, Pins};
use crate::names::closure_id::MAIN;
use crate::names::platform::Platform;
use crate::report;

const MAX_LISTED_ADDITIONS: usize = 15;

/// It is sorted by platform, then closure with the main one first, then name.
#[derive(Serialize)]
pub struct Difference(Vec<Moved>);

#[derive(Serialize)]
struct Moved {
    #[serde(flatten)]
    slot: PackageSlot,
    before: Option<PinnedRelease>,
    after: Option<PinnedRelease>,
}

/// Where a package is, and what it is called.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct PackageSlot {
    platform: Platform,
    closure: String,
    name: String,
    /// Set for a project that has a conda package of its name beside it. Otherwise the two share a
    /// slot, so that one taking over from the other shows as one change.
    #[serde(skip)]
    is_namesake: bool,
}

#[derive(PartialEq, Serialize)]
struct PinnedRelease {
    version: String,
    /// For a PyPI project, the start of its hash or commit.
    build: Option<String>,
    origin: String,
    #[serde(skip)]
    ecosystem: Ecosystem,
}

impl Difference {
    pub(crate) fn of(before: &Pins, after: &Pins) -> Self {
        let sides = [releases(before), releases(after)];
        let shared_names: BTreeSet<_> = sides.iter().flat_map(|side| shared_names(side)).collect();
        let [mut before, after] = sides.map(|side| by_slot(side, &shared_names));
        let mut moved = Vec::new();
        for (slot, release) in after {
            moved.push(Moved { before: before.remove(&slot), after: Some(release), slot });
        }
        let removed = |(slot, release)| Moved { slot, before: Some(release), after: None };
        moved.extend(before.into_iter().map(removed));
        moved.retain(|package| package.before != package.after);
        moved.sort_by_key(|Moved { slot, .. }| (slot.platform, slot.closure != MAIN, slot.clone()));
        Self(moved)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Says what moved. Of a whole new stack, that is only its size.
    pub fn report(&self) {
        let only_adds = self.0.iter().all(|package| package.before.is_none());
        if self.0.len() > MAX_LISTED_ADDITIONS && only_adds {
            report::say(format_args!("Added {}", report::count(self.0.len(), "package")));
        } else {
            self.lines().iter().for_each(report::say);
        }
    }

    /// A heading for each closure, and `+`, `-` or `~` for each package.
    pub fn lines(&self) -> Vec<String> {
        let host = Platform::host().ok();
        let all_for_host = self.0.iter().all(|package| Some(package.slot.platform) == host);
        let heading = |Moved { slot, .. }: &Moved| match all_for_host {
            true => slot.closure.clone(),
            false => format!("{} on {}", slot.closure, slot.platform),
        };
        let mut lines = Vec::new();
        for closure in self.0.chunk_by(|left, right| heading(left) == heading(right)) {
            lines.push(heading(&closure[0]));
            lines.extend(closure.iter().map(Moved::line));
        }
        lines
    }
}

impl Moved {
    fn line(&self) -> String {
        let PackageSlot { name, is_namesake, .. } = &self.slot;
        let name = if *is_namesake { &format!("pypi:{name}") } else { name };
        match (&self.before, &self.after) {
            (Some(old), Some(new)) => {
                let shown =
                    |PinnedRelease { version, build, origin, .. }: &PinnedRelease| match build {
                        _ if old.origin != new.origin => format!("{version} ({origin})"),
                        Some(build) if old.version == new.version => format!("{version} {build}"),
                        _ => version.clone(),
                    };
                format!("  ~ {name} {} -> {}", shown(old), shown(new))
            }
            (Some(old), None) => format!("  - {name} {}", old.version),
            (None, Some(new)) => format!("  + {name} {}", new.version),
            (None, None) => unreachable!("a slot comes from one of the locks"),
        }
    }
}

fn releases(pins: &Pins) -> Vec<(PackageSlot, PinnedRelease)> {
    let mut releases = Vec::new();
    for closure in &pins.closures {
        for package in closure.packages().iter() {
            let name = package.id.name;
            let build = match package.id.ecosystem {
                Ecosystem::Conda => package.build.map(String::from),
                Ecosystem::Pypi => contents(closure, name),
            };
            let release = PinnedRelease {
                version: package.version.into(),
                build,
                origin: package.origin.into(),
                ecosystem: package.id.ecosystem,
            };
            let PinnedClosure { platform, name: closure, variant, .. } = closure;
            let slot = PackageSlot {
                platform: *platform,
                closure: variant.as_ref().map_or(closure.clone(), |variant| {
                    format!("{closure} of the variant {variant}")
                }),
                name: name.into(),
                is_namesake: false,
            };
            releases.push((slot, release));
        }
    }
    releases
}

/// The slots that a conda package and a project both claim.
fn shared_names(releases: &[(PackageSlot, PinnedRelease)]) -> Vec<PackageSlot> {
    let mut seen = BTreeSet::new();
    releases.iter().map(|(slot, _)| slot).filter(|slot| !seen.insert(*slot)).cloned().collect()
}

fn by_slot(
    releases: Vec<(PackageSlot, PinnedRelease)>,
    shared: &BTreeSet<PackageSlot>,
) -> BTreeMap<PackageSlot, PinnedRelease> {
    let place = |(slot, release): (PackageSlot, PinnedRelease)| {
        let is_namesake = release.ecosystem == Ecosystem::Pypi && shared.contains(&slot);
        (PackageSlot { is_namesake, ..slot }, release)
    };
    releases.into_iter().map(place).collect()
}

/// A folder, a branch or a local wheel can change while its version does not.
fn contents(closure: &PinnedClosure, project: &str) -> Option<String> {
    let wheel = closure.wheels.iter().find(|wheel| wheel.name.as_str() == project);
    let sdist = closure.sdists.iter().find(|sdist| sdist.name.as_str() == project);
    let hash = match sdist.map(|sdist| &sdist.pin) {
        Some(Pin::File { sha256, .. }) => sha256.to_string(),
        Some(Pin::Commit { commit }) => commit.to_string(),
        Some(Pin::Folder { blake3 }) => blake3.to_string(),
        None => wheel?.sha256.to_string(),
    };
    Some(hash.chars().take(8).collect())
}
