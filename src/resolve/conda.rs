//! Solves conda packages with rattler.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use pubgrub::Ranges;
use rattler_conda_types::{
    GenericVirtualPackage, MatchSpec, Matches, PackageRecord, RepoDataRecord,
};
use rattler_solve::{ExcludeNewer, SolveError, SolverImpl, SolverTask, TimestampPolicy, resolvo};
use uv_pep440::Version;

use super::cuda_builds::CudaBuilds;
use super::goal::Goal;
use crate::catalog::{ClosureOutline, Role, SourceOutline};
use crate::fetch::Fetcher;
use crate::lock::{CondaPackage, Request, SolverRules, channel_name};
use crate::manifest::ChannelPriority;
use crate::names::platform::{MajorMinor, Platform};
use crate::recipes::source_recipe::SourceRecipe;
use crate::recipes::spec::parse_match_spec;
use crate::report;

/// The kernel of CentOS 7, the oldest that mlpkg runs on.
const LINUX: &str = "3.10";

/// The packages, or the solver's account of why there are none.
pub type Outcome = Result<Vec<RepoDataRecord>, String>;

pub type Candidates<'a> = BTreeMap<&'a str, Vec<&'a PackageRecord>>;

#[derive(Clone)]
pub struct CondaSolver<'a> {
    pub fetcher: &'a Fetcher,
    pub outline: &'a ClosureOutline,
    /// Kept where possible.
    pub(super) preferred: &'a [CondaPackage],
    /// Whether `preferred` was chosen under another order or priority of channels.
    has_new_channels: bool,
    pub(super) constraints: Vec<MatchSpec>,
    pub(super) target: Vec<GenericVirtualPackage>,
    /// The versions that PyPI projects leave to each of these packages.
    limits: BTreeMap<String, Ranges<Version>>,
    /// For each channel, the records that the request may need. They are read once.
    reachable: Arc<OnceLock<Vec<Vec<RepoDataRecord>>>>,
}

impl<'a> CondaSolver<'a> {
    pub(super) fn new(fetcher: &'a Fetcher, goal: Goal<'a>) -> Result<Self> {
        let outline = goal.outline;
        let preferred = goal.previous.map_or(&[][..], |previous| &previous.conda);
        let shared = goal.consumer.into_iter().flat_map(|consumer| &consumer.conda);
        let constraints: Vec<_> =
            shared.map(CondaPackage::exact_spec).chain(toolkit_limits(outline)?).collect();
        let constraints = parse_all(&constraints)?;
        let target = virtual_packages(outline.platform, &outline.request, &outline.rules)?;
        Ok(Self {
            fetcher,
            outline,
            preferred,
            has_new_channels: goal.previous.is_some_and(|previous| {
                previous.request.channels != outline.request.channels
                    || previous.rules.channel_priority != outline.rules.channel_priority
            }),
            constraints,
            target,
            limits: BTreeMap::new(),
            reachable: Arc::default(),
        })
    }

    /// The same solver, which takes the package `name` only in one of `versions`.
    pub fn limited(&self, name: &str, versions: &Ranges<Version>) -> Self {
        let mut limited = self.clone();
        let limit = limited.limits.entry(name.into()).or_insert_with(Ranges::full);
        *limit = limit.intersection(versions);
        limited
    }

    pub fn solve(&self, specs: &[String]) -> Result<Outcome> {
        if specs.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let is_request = specs == self.outline.request.conda;
        let specs = parse_all(specs)?;
        if let Some(spec) = self.first_unmatched(&specs)? {
            return Ok(Err(format!("nothing provides {spec}")));
        }
        let records = if is_request { self.reachable()? } else { &self.records(&specs)? };
        self.solve_among(specs, records.iter().map(Vec::from_iter).collect())
    }

    /// `available` has the records of each channel, in their order.
    pub(super) fn solve_among(
        &self,
        specs: Vec<MatchSpec>,
        available: Vec<Vec<&RepoDataRecord>>,
    ) -> Result<Outcome> {
        // What a recipe builds is the only one of its name, for conda's packages too.
        let is_built = |record: &RepoDataRecord| {
            self.outline
                .sources
                .iter()
                .any(|source| *source.recipe.name == *record.package_record.name.as_normalized())
        };
        let stand_ins = self.outline.sources.iter().map(stand_in).collect::<Result<Vec<_>>>()?;
        let is_candidate = |record: &&RepoDataRecord| !is_built(record) && self.admits(record);
        let mut available: Vec<Vec<_>> = available
            .into_iter()
            .map(|records| records.into_iter().filter(is_candidate).collect())
            .collect();
        available.push(stand_ins.iter().collect());
        let problem = SolverTask {
            locked_packages: self.preferred_among(&available),
            virtual_packages: self.target.clone(),
            specs,
            constraints: self.constraints.clone(),
            channel_priority: match self.outline.rules.channel_priority {
                ChannelPriority::Strict => rattler_solve::ChannelPriority::Strict,
                ChannelPriority::Flexible => rattler_solve::ChannelPriority::Flexible,
            },
            // The oldest packages have no time stamp at all.
            exclude_newer: self.outline.request.exclude_newer.map(|limit| {
                ExcludeNewer::from(limit).with_timestamp_policy(TimestampPolicy::AllowMissing)
            }),
            ..available.iter().map(|records| records.iter().copied()).collect()
        };
        let _spinner = report::spinner("Choosing conda packages");
        match resolvo::Solver.solve(problem) {
            Ok(solution) => {
                Ok(Ok(solution.records.into_iter().filter(|record| !is_built(record)).collect()))
            }
            Err(SolveError::Unsolvable(reasons)) => Ok(Err(reasons.join("\n"))),
            Err(other) => Err(other.into()),
        }
    }

    /// `available` is by channel. The solver keeps these even against the channels' priority.
    fn preferred_among<'r>(
        &self,
        available: &[Vec<&'r RepoDataRecord>],
    ) -> Vec<&'r RepoDataRecord> {
        let is_preferred = |record: &RepoDataRecord| {
            self.preferred.iter().any(|old| {
                old.name == record.package_record.name.as_normalized()
                    && old.file == record.identifier.to_string()
                    && old.channel == channel_of(record)
            })
        };
        let is_strict = self.outline.rules.channel_priority == ChannelPriority::Strict;
        let mut claimed = HashSet::new();
        let mut preferred = Vec::new();
        for records in available {
            let open =
                records.iter().filter(|record| !claimed.contains(&record.package_record.name));
            preferred.extend(open.filter(|record| is_preferred(record)));
            if is_strict && self.has_new_channels {
                claimed.extend(records.iter().map(|record| &record.package_record.name));
            }
        }
        preferred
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
        let _spinner = report::spinner("Reading the channels");
        self.fetcher.conda_records(&self.outline.channels, self.outline.platform, &names)
    }

    /// The records of one package, from the channels that may serve it.
    pub fn builds(&self, name: &str) -> Result<Vec<RepoDataRecord>> {
        let ClosureOutline { channels, platform, rules, .. } = self.outline;
        let serving = channels.iter().filter(|channel| rules.allow(name, &channel_name(channel)));
        self.fetcher.conda_builds(
            &serving.cloned().collect::<Vec<_>>(),
            *platform,
            &[name.parse()?],
        )
    }

    /// By name, the records that the request may need and that this solver could take.
    pub fn candidates(&self) -> Result<Candidates<'_>> {
        let mut candidates = Candidates::new();
        for record in self.reachable()?.iter().flatten().filter(|record| self.admits(record)) {
            let package = &record.package_record;
            candidates.entry(package.name.as_normalized()).or_default().push(package);
        }
        Ok(candidates)
    }

    fn reachable(&self) -> Result<&Vec<Vec<RepoDataRecord>>> {
        if let Some(known) = self.reachable.get() {
            return Ok(known);
        }
        let specs = parse_all(&self.outline.request.conda)?;
        let records = if specs.is_empty() { Vec::new() } else { self.records(&specs)? };
        Ok(self.reachable.get_or_init(|| records))
    }

    fn admits(&self, record: &RepoDataRecord) -> bool {
        let PackageRecord { name, version, .. } = &record.package_record;
        let name = name.as_normalized();
        let is_within = |limit: &Ranges<Version>| {
            version.to_string().parse::<Version>().is_ok_and(|version| limit.contains(&version))
        };
        let is_of = |bound: &String| *bound == channel_of(record);
        self.outline.rules.channels.get(name).is_none_or(is_of)
            && self.limits.get(name).is_none_or(is_within)
    }

    /// They come sorted by name.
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
            channel: channel_of(record),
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

/// Not every toolkit says which driver it needs. One that the manifest names is the user's choice.
fn toolkit_limits(outline: &ClosureOutline) -> Result<Vec<String>> {
    let Some(MajorMinor(major, _)) = outline.drivers_cuda().filter(|_| outline.role == Role::Main)
    else {
        return Ok(Vec::new());
    };
    let toolkits = CudaBuilds::shipped()?.conda_toolkits;
    if toolkits.iter().any(|name| outline.names(name)) {
        return Ok(Vec::new());
    }
    Ok(toolkits.iter().map(|name| format!("{name} <{}.0a0", u64::from(major) + 1)).collect())
}

/// The name that a lock has for the channel of `record`.
pub(super) fn channel_of(record: &RepoDataRecord) -> String {
    channel_name(record.channel.as_deref().unwrap_or_default())
}

pub(super) fn parse_all(specs: &[String]) -> Result<Vec<MatchSpec>> {
    specs.iter().map(|spec| parse_match_spec(spec)).collect()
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

/// What conda's packages may ask of the target's machines.
pub(super) fn virtual_packages(
    platform: Platform,
    request: &Request,
    rules: &SolverRules,
) -> Result<Vec<GenericVirtualPackage>> {
    let fact = |name: &str, version: &str, build: &str| -> Result<_> {
        Ok(GenericVirtualPackage {
            name: name.parse()?,
            version: version.parse()?,
            build_string: build.parse()?,
        })
    };
    let cpu = rules.cpu.map_or(platform.arch().into(), |cpu| cpu.to_string());
    let mut facts = vec![
        fact("__unix", "0", "0")?,
        fact("__linux", LINUX, "0")?,
        fact("__archspec", "1", &cpu)?,
        fact("__glibc", &request.glibc.to_string(), "0")?,
    ];
    if let Some(cuda) = request.cuda {
        facts.push(fact("__cuda", &cuda.to_string(), "0")?);
    }
    Ok(facts)
}
