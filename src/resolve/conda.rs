//! Solves conda packages with rattler.

use anyhow::{Context, Result};
use rattler_conda_types::{
    GenericVirtualPackage, MatchSpec, Matches, PackageRecord, ParseStrictness, RepoDataRecord,
};
use rattler_solve::{ExcludeNewer, SolveError, SolverImpl, SolverTask, TimestampPolicy, resolvo};

use super::task::Task;
use crate::catalog::{ClosureOutline, SourceOutline};
use crate::fetch::Fetcher;
use crate::lock::{CondaPackage, channel_name};
use crate::recipes::source_recipe::SourceRecipe;

/// The kernel of CentOS 7, the oldest that mlpkg runs on.
const LINUX: &str = "3.10";

/// The packages, or the solver's account of why there are none.
pub type Outcome = Result<Vec<RepoDataRecord>, String>;

pub struct CondaSolver<'a> {
    pub fetcher: &'a Fetcher,
    pub outline: &'a ClosureOutline,
    /// Kept where possible.
    preferred: &'a [CondaPackage],
    constraints: Vec<MatchSpec>,
    target: Vec<GenericVirtualPackage>,
}

impl<'a> CondaSolver<'a> {
    pub(super) fn new(fetcher: &'a Fetcher, task: Task<'a>) -> Result<Self> {
        let outline = task.outline;
        let preferred = task.previous.map_or(&[][..], |previous| &previous.conda);
        let shared = task.consumer.into_iter().flat_map(|consumer| &consumer.conda);
        let constraints =
            shared.map(|package| parse_spec(&package.exact_spec())).collect::<Result<_>>()?;
        let fact = |name: &str, version: &str, build: &str| -> Result<_> {
            Ok(GenericVirtualPackage {
                name: name.parse()?,
                version: version.parse()?,
                build_string: build.parse()?,
            })
        };
        let mut target = vec![
            fact("__unix", "0", "0")?,
            fact("__linux", LINUX, "0")?,
            fact("__archspec", "1", outline.platform.arch())?,
            fact("__glibc", &outline.request.glibc.to_string(), "0")?,
        ];
        if let Some(cuda) = outline.request.cuda {
            target.push(fact("__cuda", &cuda.to_string(), "0")?);
        }
        Ok(Self { fetcher, outline, preferred, constraints, target })
    }

    pub fn solve(&self, specs: &[String]) -> Result<Outcome> {
        if specs.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let specs = specs.iter().map(|spec| parse_spec(spec)).collect::<Result<Vec<_>>>()?;
        if let Some(spec) = self.first_unmatched(&specs)? {
            return Ok(Err(format!("nothing provides {spec}")));
        }
        let mut available = self.records(&specs)?;
        // What a recipe builds is the only one of its name, for conda's packages too.
        let is_built = |record: &RepoDataRecord| {
            self.outline
                .sources
                .iter()
                .any(|source| *source.recipe.name == *record.package_record.name.as_normalized())
        };
        available.iter_mut().for_each(|records| records.retain(|record| !is_built(record)));
        available.push(self.outline.sources.iter().map(stand_in).collect::<Result<_>>()?);
        let is_preferred = |record: &&RepoDataRecord| {
            let same = |old: &CondaPackage| {
                old.name == record.package_record.name.as_normalized()
                    && old.file == record.identifier.to_string()
                    && record
                        .channel
                        .as_deref()
                        .is_some_and(|channel| channel_name(channel) == old.channel)
            };
            self.preferred.iter().any(same)
        };
        let task = SolverTask {
            locked_packages: available.iter().flatten().filter(is_preferred).collect(),
            virtual_packages: self.target.clone(),
            specs,
            constraints: self.constraints.clone(),
            // The oldest packages have no time stamp at all.
            exclude_newer: self.outline.request.exclude_newer.map(|limit| {
                ExcludeNewer::from(limit).with_timestamp_policy(TimestampPolicy::AllowMissing)
            }),
            ..available.iter().collect()
        };
        match resolvo::Solver.solve(task) {
            Ok(solution) => {
                Ok(Ok(solution.records.into_iter().filter(|record| !is_built(record)).collect()))
            }
            Err(SolveError::Unsolvable(reasons)) => Ok(Err(reasons.join("\n"))),
            Err(other) => Err(other.into()),
        }
    }

    /// A spec that no build matches. This reads their own records, where a solve reads far more.
    pub(super) fn first_unmatched<'s>(
        &self,
        specs: &'s [MatchSpec],
    ) -> Result<Option<&'s MatchSpec>> {
        let ClosureOutline { channels, platform, sources, .. } = self.outline;
        let in_channels = |spec: &'s MatchSpec| {
            let name = spec.name.as_exact().filter(|_| spec.condition.is_none())?;
            let is_built = sources.iter().any(|built| *built.recipe.name == *name.as_normalized());
            (!is_built && !name.as_normalized().starts_with("__")).then(|| (spec, name.clone()))
        };
        let (specs, names): (Vec<_>, Vec<_>) = specs.iter().filter_map(in_channels).unzip();
        let builds = self.fetcher.conda_builds(channels, *platform, &names)?;
        Ok(specs
            .into_iter()
            .find(|spec| !builds.iter().any(|build| spec.matches(&build.package_record))))
    }

    /// For each channel, the records of `specs`' packages and of all that they may need.
    pub fn records(&self, specs: &[MatchSpec]) -> Result<Vec<Vec<RepoDataRecord>>> {
        let names: Vec<_> = specs.iter().filter_map(|spec| spec.name.as_exact().cloned()).collect();
        self.fetcher.conda_records(&self.outline.channels, self.outline.platform, &names)
    }

    /// Sorted by name.
    pub fn pin(&self, records: &[RepoDataRecord]) -> Result<Vec<CondaPackage>> {
        let mut packages =
            records.iter().map(|record| self.pin_one(record)).collect::<Result<Vec<_>>>()?;
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(packages)
    }

    fn pin_one(&self, record: &RepoDataRecord) -> Result<CondaPackage> {
        let package = &record.package_record;
        let mut depends = package.depends.clone();
        depends.sort();
        Ok(CondaPackage {
            name: package.name.as_normalized().into(),
            version: package.version.to_string(),
            build: package.build.to_string(),
            channel: channel_name(record.channel.as_deref().unwrap_or_default()),
            subdir: package.subdir.clone(),
            file: record.identifier.to_string(),
            sha256: match package.sha256 {
                Some(listed) => <[u8; 32]>::from(listed).into(),
                None => self.fetcher.sha256_of(&record.url)?,
            },
            size: package.size,
            depends,
            provides: Default::default(),
        })
    }
}

fn stand_in(source: &SourceOutline) -> Result<RepoDataRecord> {
    let SourceRecipe { name, version, build_string, .. } = &source.recipe;
    let build = build_string.as_deref().unwrap_or("source");
    let file = format!("{name}-{version}-{build}.conda");
    let package_record = PackageRecord::new(name.parse()?, version.clone(), build.parse()?);
    let identifier =
        file.parse().ok().with_context(|| format!("{file} is not a package's name"))?;
    Ok(RepoDataRecord {
        package_record,
        identifier,
        url: format!("file:///{file}").parse()?,
        channel: None,
    })
}

pub fn parse_spec(text: &str) -> Result<MatchSpec> {
    MatchSpec::from_str(text, ParseStrictness::Lenient)
        .with_context(|| format!("cannot read the spec `{text}`"))
}
