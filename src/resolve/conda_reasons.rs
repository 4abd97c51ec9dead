//! Works out why a solved closure does not have the next version of a conda package.
//!
//! rattler's solver does not say, so this holds that version against the packages that were chosen.

use std::slice::from_ref;

use anyhow::Result;
use rattler_conda_types::{MatchSpec, Matches, PackageRecord, RepoDataRecord};
use uv_pep440::{Version, VersionSpecifiers};

use super::conda::{CondaSolver, channel_of};
use super::reasons::{NO_FIT, PINNED, VersionReason, VersionReasons};
use super::shortlist::name_in;
use crate::lock::{CondaPackage, PackageId, PinnedClosure};
use crate::recipes::spec::parse_match_spec;

pub(super) fn note(
    reasons: &VersionReasons,
    solver: &CondaSolver,
    closure: &PinnedClosure,
) -> Result<()> {
    if closure.conda.is_empty() {
        return Ok(());
    }
    let names = closure.conda.iter().map(|package| package.name.parse());
    let names = names.collect::<Result<Vec<_>, _>>()?;
    let mut records = Vec::new();
    for channel in &solver.outline.channels {
        let builds = solver.fetcher.conda_builds(from_ref(channel), closure.platform, &names)?;
        let with_channel = |build| RepoDataRecord { channel: Some(channel.clone()), ..build };
        records.extend(builds.into_iter().map(with_channel));
    }
    let record_of = |package: &CondaPackage| {
        let is_pinned = |record: &&RepoDataRecord| {
            channel_of(record) == package.channel && record.identifier.to_string() == package.file
        };
        records.iter().filter(|record| name_of(record) == package.name).find(is_pinned)
    };
    let chosen: Vec<_> = closure.conda.iter().filter_map(record_of).collect();
    let solved = SolvedConda { solver, closure, chosen: &chosen };
    for own in &chosen {
        let version = &own.package_record.version;
        let newer = records.iter().filter(|record| {
            name_of(record) == name_of(own) && record.package_record.version > *version
        });
        let reason = match newer.clone().map(|record| &record.package_record.version).min() {
            None => VersionReason::Newest,
            Some(next) => {
                let builds = newer.filter(|record| record.package_record.version == *next);
                let cause = solved.cause(own, &builds.collect::<Vec<_>>());
                VersionReason::HeldBack {
                    next: next.to_string(),
                    cause: cause.unwrap_or(NO_FIT.into()),
                }
            }
        };
        reasons.note(closure, PackageId::conda(name_of(own)), &version.to_string(), reason);
    }
    Ok(())
}

struct SolvedConda<'a> {
    solver: &'a CondaSolver<'a>,
    closure: &'a PinnedClosure,
    /// The records of the closure's conda packages.
    chosen: &'a [&'a RepoDataRecord],
}

impl SolvedConda<'_> {
    /// Why `own` was taken rather than one of `builds`, which are those of the next version.
    fn cause(&self, own: &RepoDataRecord, builds: &[&RepoDataRecord]) -> Option<String> {
        let was_pinned = |old: &CondaPackage| old.file == own.identifier.to_string();
        self.limit_from_conda(name_of(own), builds)
            .or_else(|| self.limit_from_pypi(&builds[0].package_record))
            .or_else(|| self.out_of_reach(own, builds))
            .or_else(|| self.solver.preferred.iter().any(was_pinned).then(|| PINNED.into()))
            .or_else(|| self.unmet_need(builds))
    }

    fn limit_from_conda(&self, name: &str, builds: &[&RepoDataRecord]) -> Option<String> {
        let refuses = |spec: &MatchSpec| {
            spec.name.as_exact().is_some_and(|exact| exact.as_normalized() == name)
                && spec.condition.is_none()
                && !builds.iter().any(|build| spec.matches(&build.package_record))
        };
        let forbids = |text: &&String| {
            name_in(text) == name && parse_match_spec(text).is_ok_and(|spec| refuses(&spec))
        };
        if let Some(spec) = self.closure.request.conda.iter().find(forbids) {
            return Some(format!("the manifest asks for {spec}"));
        }
        if let Some(spec) = self.solver.constraints.iter().find(|spec| refuses(spec)) {
            return Some(format!("the target's driver allows only {spec}"));
        }
        self.chosen.iter().find_map(|dependent| {
            let PackageRecord { depends, constrains, .. } = &dependent.package_record;
            let spec = depends.iter().chain(constrains).find(forbids)?;
            Some(format!("{} needs {spec}", name_of(dependent)))
        })
    }

    fn limit_from_pypi(&self, next: &PackageRecord) -> Option<String> {
        let name = next.name.as_normalized();
        let package = self.closure.conda.iter().find(|package| package.name == name)?;
        let version: Version = next.version.to_string().parse().ok()?;
        self.closure.pinned_projects().find_map(|(dependent, _, needs)| {
            let mut needs = needs.iter().filter(|need| package.provides.contains_key(&need.name));
            let need = needs.find(|need| {
                need.versions
                    .parse()
                    .is_ok_and(|allowed: VersionSpecifiers| !allowed.contains(&version))
            })?;
            Some(format!("pypi:{dependent} needs {need}"))
        })
    }

    fn out_of_reach(&self, own: &RepoDataRecord, builds: &[&RepoDataRecord]) -> Option<String> {
        let is_too_new = |build: &&RepoDataRecord| {
            let published = build.package_record.timestamp.as_ref();
            let published = published.map(|time| time.timestamp_millis());
            let limit = self.closure.request.exclude_newer.map(|limit| limit.as_millisecond());
            published.zip(limit).is_some_and(|(published, limit)| published > limit)
        };
        if builds.iter().all(is_too_new) {
            return Some("that was published after `exclude-newer`".into());
        }
        let channels = &self.closure.request.channels;
        let rank = |record: &RepoDataRecord| {
            channels.iter().position(|channel| *channel == channel_of(record))
        };
        let is_bound = self.closure.rules.channels.contains_key(name_of(own));
        let yields = |build: &&RepoDataRecord| {
            rank(build) > rank(own) || is_bound && rank(build) != rank(own)
        };
        let others = channel_of(builds[0]);
        (builds.iter().all(yields))
            .then(|| format!("that is in {others}, and {} comes first", channel_of(own)))
    }

    /// A need that the target or the chosen packages do not meet, if every build has one.
    fn unmet_need(&self, builds: &[&RepoDataRecord]) -> Option<String> {
        let is_unmet = |text: &&String| {
            let Ok(spec) = parse_match_spec(text) else { return false };
            let name = name_in(text);
            match self.chosen.iter().find(|record| name_of(record) == name) {
                _ if spec.condition.is_some() => false,
                Some(record) => !spec.matches(&record.package_record),
                None => {
                    name.starts_with("__")
                        && !self.solver.target.iter().any(|fact| spec.matches(fact))
                }
            }
        };
        let unmet = builds.iter().map(|build| {
            build.package_record.depends.iter().filter(is_unmet).cloned().collect::<Vec<_>>()
        });
        let fewest = unmet.min_by_key(Vec::len).filter(|needs| !needs.is_empty())?;
        Some(format!("that needs {}", fewest.join(" and ")))
    }
}

fn name_of(record: &RepoDataRecord) -> &str {
    record.package_record.name.as_normalized()
}
