//! Tries conda specs against a manifest's channels, for the importer, which writes no lock.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rattler_conda_types::{Matches, PackageName, RepoDataRecord};

use super::conda::{CondaSolver, parse_all};
use super::goal::Goal;
use super::shortlist::{Shelves, name_in};
use crate::catalog::{Catalog, ClosureOutline, Outline};
use crate::fetch::Fetcher;
use crate::manifest::ManifestFile;
use crate::names::platform::{MajorMinor, Platform};
use crate::recipes::spec::{Constraint, PackageSpec, parse_match_spec};

/// A pin has this many forms: as written, without its build, its patch, its minor, and any version.
const FORMS: usize = 5;
const AS_WRITTEN: usize = 0;
const WITHOUT_BUILD: usize = 1;
const WITHOUT_PATCH: usize = 2;
const ANY: usize = 4;

pub(crate) struct Trial<'a> {
    fetcher: &'a Fetcher,
    outline: ClosureOutline,
    /// The packages that may be asked about. Their records are read once, on first use.
    names: Vec<PackageName>,
    shelves: OnceCell<Shelves>,
}

/// What becomes of a pin that was made for other channels.
pub(crate) enum Fit {
    /// The closest that the channels have. It may be the pin itself.
    Closest(Constraint),
    /// The channels have something closer, but not beside the other pins.
    GaveWay(Constraint),
    /// The channels have no package of that name.
    Absent,
    /// No version can be installed beside the other packages.
    Clashes,
}

impl<'a> Trial<'a> {
    /// It can try the packages of `manifest`, and those named in `further`.
    pub fn new(
        fetcher: &'a Fetcher,
        manifest: &ManifestFile,
        catalog: &Catalog,
        platform: Platform,
        further: &[&str],
    ) -> Result<Self> {
        let outline = Outline::of(manifest, catalog, platform)?.closures.swap_remove(0);
        let names = manifest.packages.keys().map(|name| &**name).chain(further.iter().copied());
        let names = names.map(str::parse).collect::<Result<_, _>>()?;
        Ok(Self { fetcher, outline, names, shelves: OnceCell::new() })
    }

    pub fn solve(&self, specs: &[PackageSpec]) -> Result<Option<Vec<RepoDataRecord>>> {
        let specs = parse_all(&Vec::from_iter(specs.iter().map(PackageSpec::match_spec)))?;
        let Some(records) = self.shelves()?.shortlist(&specs) else { return Ok(None) };
        Ok(self.solver()?.solve_among(specs, records)?.ok())
    }

    /// Whether the channels have a package of that name.
    pub fn has(&self, name: &str) -> Result<bool> {
        Ok(!self.shelves()?.named(name).is_empty())
    }

    /// Moves to the oldest glibc on which `specs` solve, if the target's own is too old for them.
    pub fn raise_glibc(&mut self, specs: &[PackageSpec]) -> Result<Option<MajorMinor>> {
        if self.solve(specs)?.is_some() {
            return Ok(None);
        }
        let target = self.outline.request.glibc;
        let needs = self.shelves()?.all().flat_map(|record| &record.package_record.depends);
        let bounds = needs.filter_map(|need| need.strip_prefix("__glibc >=")?.split(',').next());
        let bounds: BTreeSet<MajorMinor> = bounds.flat_map(str::parse).collect();
        let mut oldest = None;
        for glibc in bounds.into_iter().rev().filter(|glibc| *glibc > target) {
            self.outline.request.glibc = glibc;
            if self.solve(specs)?.is_none() {
                break;
            }
            oldest = Some(glibc);
        }
        self.outline.request.glibc = oldest.unwrap_or(target);
        Ok(oldest)
    }

    /// Loosens each of `pins` no further than it takes for all to solve together.
    pub fn fit(&self, pins: &[PackageSpec]) -> Result<Vec<Fit>> {
        let shelves = self.shelves()?;
        let ladders = pins.iter().map(|pin| Ladder::new(pin, shelves));
        let ladders = ladders.collect::<Result<Vec<_>>>()?;
        let mut search = Tightening {
            trial: self,
            ladders: &ladders,
            chosen: BTreeMap::new(),
            stuck: BTreeSet::new(),
            solution: Vec::new(),
        };
        let closest = |pin: usize| Some((pin, ladders[pin].closest()?));
        if !search.attempt(&Vec::from_iter((0..pins.len()).filter_map(closest)))? {
            search.tighten_in_rounds(pins)?;
        }
        let fit = |(pin, ladder): (usize, &Ladder)| {
            let chosen = search.chosen.get(&pin).and_then(|&form| ladder.forms[form].as_ref());
            let closest = ladder.forms.iter().flatten().next();
            match chosen {
                Some(spec) if chosen == closest => Fit::Closest(spec.version.clone()),
                Some(spec) => Fit::GaveWay(spec.version.clone()),
                None if closest.is_none() => Fit::Absent,
                None => Fit::Clashes,
            }
        };
        Ok(ladders.iter().enumerate().map(fit).collect())
    }

    fn shelves(&self) -> Result<&Shelves> {
        if let Some(shelves) = self.shelves.get() {
            return Ok(shelves);
        }
        let ClosureOutline { channels, platform, .. } = &self.outline;
        let records = self.fetcher.conda_records(channels, *platform, &self.names)?;
        Ok(self.shelves.get_or_init(|| Shelves::new(records)))
    }

    fn solver(&self) -> Result<CondaSolver<'_>> {
        let goal = Goal { outline: &self.outline, previous: None, consumer: None };
        CondaSolver::new(self.fetcher, goal)
    }
}

/// The forms of one pin that the channels have, the tightest first.
struct Ladder {
    forms: [Option<PackageSpec>; FORMS],
    /// The names of the packages that its closest build depends on.
    needs: Vec<String>,
}

impl Ladder {
    fn new(pin: &PackageSpec, shelves: &Shelves) -> Result<Self> {
        let written = pin.version.to_string();
        let version = written.split(' ').next().unwrap_or_default().trim_start_matches("==");
        let is_plain = !version.contains(['<', '>', '!', '~', ',', '|']);
        let numbers: Vec<_> = version.trim_end_matches(['*', '.']).split('.').collect();
        let first =
            |count: usize| (is_plain && numbers.len() >= count).then(|| numbers[..count].join("."));
        let texts =
            [Some(written.clone()), Some(version.into()), first(2), first(1), Some("*".into())];
        let mut ladder = Self { forms: Default::default(), needs: Vec::new() };
        for (form, text) in texts.into_iter().enumerate().rev() {
            let Some(version) = text.and_then(|text| text.parse().ok()) else { continue };
            let spec = PackageSpec { version, ..pin.clone() };
            let builds = shelves.named(&pin.name).iter().map(|(_, build)| build);
            if let Some(build) = find(&spec, builds)? {
                let needs = build.package_record.depends.iter();
                ladder.needs = needs.map(|need| name_in(need)).collect();
                ladder.forms[form] = Some(spec);
            }
        }
        Ok(ladder)
    }

    fn closest(&self) -> Option<usize> {
        self.forms.iter().position(Option::is_some)
    }
}

/// Holds forms that are known to solve together, and tightens them where they still do.
struct Tightening<'a> {
    trial: &'a Trial<'a>,
    ladders: &'a [Ladder],
    /// The form of each pin, by their positions.
    chosen: BTreeMap<usize, usize>,
    stuck: BTreeSet<usize>,
    solution: Vec<RepoDataRecord>,
}

impl Tightening<'_> {
    /// Every pin gets a place, then its version, then its build. Within a round, what others depend
    /// on comes last, since the user seldom chose it. Python's series comes before all.
    fn tighten_in_rounds(&mut self, pins: &[PackageSpec]) -> Result<()> {
        let ladders = self.ladders;
        if let Some(python) = pins.iter().position(|pin| &*pin.name == "python") {
            let series = (WITHOUT_PATCH..FORMS).find(|&form| ladders[python].forms[form].is_some());
            self.attempt(series.map(|form| (python, form)).as_slice())?;
        }
        let mut order: Vec<_> = (0..pins.len()).collect();
        order.sort_by_cached_key(|&pin| {
            let needs = ladders.iter().flat_map(|ladder| &ladder.needs);
            needs.filter(|name| **name == *pins[pin].name).count()
        });
        for round in [ANY, WITHOUT_BUILD, AS_WRITTEN] {
            let next = |&pin: &usize| {
                let now = self.chosen.get(&pin).copied().unwrap_or(FORMS);
                Some((pin, (round..now).find(|&form| ladders[pin].forms[form].is_some())?))
            };
            let free = order.iter().filter(|pin| !self.stuck.contains(pin));
            let moves: Vec<_> = free.filter_map(next).collect();
            self.tighten(&moves)?;
        }
        Ok(())
    }

    /// Makes as many of `moves` as it can. Halving finds the few that fail in few solves.
    fn tighten(&mut self, moves: &[(usize, usize)]) -> Result<()> {
        match *moves {
            _ if self.attempt(moves)? => {}
            [(pin, failed)] => {
                self.stuck.insert(pin);
                for form in failed + 1..self.chosen.get(&pin).copied().unwrap_or(FORMS) {
                    if self.ladders[pin].forms[form].is_some() && self.attempt(&[(pin, form)])? {
                        break;
                    }
                }
            }
            _ => {
                let (first, second) = moves.split_at(moves.len() / 2);
                self.tighten(first)?;
                self.tighten(second)?;
            }
        }
        Ok(())
    }

    /// Makes all of `moves`, or none.
    fn attempt(&mut self, moves: &[(usize, usize)]) -> Result<bool> {
        let mut tried = self.chosen.clone();
        tried.extend(moves.iter().copied());
        let specs = tried.iter().filter_map(|(&pin, &form)| self.ladders[pin].forms[form].clone());
        let specs: Vec<_> = specs.collect();
        if !specs.iter().all(|spec| matches!(find(spec, &self.solution), Ok(Some(_)))) {
            let Some(solution) = self.trial.solve(&specs)? else { return Ok(false) };
            self.solution = solution;
        }
        self.chosen = tried;
        Ok(true)
    }
}

fn find<'a>(
    spec: &PackageSpec,
    among: impl IntoIterator<Item = &'a RepoDataRecord>,
) -> Result<Option<&'a RepoDataRecord>> {
    let wanted = parse_match_spec(&spec.match_spec())?;
    Ok(among.into_iter().find(|record| wanted.matches(&record.package_record)))
}
