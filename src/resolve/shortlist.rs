//! Picks the records that a set of pins may use. Loading all the others is most of a solve's time,
//! which counts where there are many solves.

use std::collections::{HashMap, HashSet};

use rattler_conda_types::{MatchSpec, Matches, PackageName, RepoDataRecord};

use crate::recipes::spec::parse_match_spec;

/// The records of several channels, by name.
pub(super) struct Shelves {
    channels: usize,
    /// Each record comes with the position of its channel.
    by_name: HashMap<String, Vec<(usize, RepoDataRecord)>>,
}

impl Shelves {
    pub fn new(channels: Vec<Vec<RepoDataRecord>>) -> Self {
        let mut shelves = Self { channels: channels.len(), by_name: HashMap::new() };
        for (channel, records) in channels.into_iter().enumerate() {
            for record in records {
                let name = record.package_record.name.as_normalized().to_owned();
                shelves.by_name.entry(name).or_default().push((channel, record));
            }
        }
        shelves
    }

    pub fn all(&self) -> impl Iterator<Item = &RepoDataRecord> {
        self.by_name.values().flatten().map(|(_, record)| record)
    }

    pub fn named(&self, name: &str) -> &[(usize, RepoDataRecord)] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// For each channel, what `pins` may lead to, less what needs a version that they rule out.
    /// It is `None` if that leaves nothing for one of them.
    pub fn shortlist(&self, pins: &[MatchSpec]) -> Option<Vec<Vec<&RepoDataRecord>>> {
        let mut pinned = HashMap::new();
        let mut waiting = Vec::new();
        for pin in pins {
            let name = pin.name.as_exact()?.as_normalized();
            let fits = |(_, record): &&(_, RepoDataRecord)| pin.matches(&record.package_record);
            pinned.insert(name, Vec::from_iter(self.named(name).iter().filter(fits)));
            waiting.push(name.to_owned());
        }
        let mut seen: HashSet<_> = waiting.iter().cloned().collect();
        let mut verdicts = HashMap::new();
        let mut lists = vec![Vec::new(); self.channels];
        while let Some(name) = waiting.pop() {
            let own = pinned.get(&*name).cloned();
            let mut is_lacking = own.is_some();
            for (channel, record) in own.unwrap_or_else(|| self.named(&name).iter().collect()) {
                let package = &record.package_record;
                let can_be_met = |need| {
                    let Some(allowed) = pinned.get(&*name_in(need)) else { return true };
                    let Ok(need) = parse_match_spec(need) else { return true };
                    let meets =
                        |(_, other): &&(_, RepoDataRecord)| need.matches(&other.package_record);
                    need.condition.is_some() || allowed.iter().any(meets)
                };
                let mut needs = package.depends.iter().map(String::as_str);
                if !needs.all(|need| *verdicts.entry(need).or_insert_with(|| can_be_met(need))) {
                    continue;
                }
                is_lacking = false;
                lists[*channel].push(record);
                let needs = package.depends.iter().chain(package.extra_depends.values().flatten());
                waiting.extend(
                    needs.map(|need| name_in(need)).filter(|name| seen.insert(name.clone())),
                );
            }
            if is_lacking {
                return None;
            }
        }
        Some(lists)
    }
}

pub(super) fn name_in(spec: &str) -> String {
    PackageName::normalized_name_from_matchspec_str(spec).into()
}
