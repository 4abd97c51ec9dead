//! A file may have a line of one project for each Python or platform, and a manifest has one entry.
//!
//! The lines of one Python stay, and the manifest is limited to the Pythons that they are right for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::omissions::left_out;
use super::projects::Line;
use super::pythons::{NEWEST, OLDEST, Python, Supply, retain_unless_none};
use crate::manifest::Origin;
use crate::names::platform::Platform;

pub(super) struct Settled {
    /// One for each project and role, with whether it applies to any of the manifest's machines.
    pub lines: Vec<(Line, bool)>,
    /// The range that Python must stay in, in conda's terms, unless any that was allowed will do.
    pub python_range: Option<String>,
    /// Whether the lines are right for the other platforms too.
    pub serves_all_platforms: bool,
}

/// The lines of one project in one role.
struct RivalLines(Vec<Line>);

/// `pythons` are those allowed on `platform`, the oldest first, and `others` are the other platforms.
pub(super) fn settle(
    lines: Vec<Line>,
    pythons: &[Python],
    platform: Platform,
    others: &[Platform],
    supply: Option<&Supply>,
) -> Result<Settled> {
    let elsewhere =
        others.iter().flat_map(|&other| pythons.iter().map(move |python| python.on(other)));
    let elsewhere = elsewhere.collect::<Result<Vec<_>>>()?;
    let groups = group(lines)?;
    let forks: Vec<_> = groups.iter().filter(|group| group.forks(pythons)).collect();

    // Lines that leave out both ends list the Pythons that the file is for. Others are backports.
    let ends = [Python::last_of(OLDEST, platform)?, Python::last_of(NEWEST, platform)?];
    let mut meant: Vec<_> = pythons.iter().collect();
    for fork in forks.iter().filter(|fork| ends.iter().all(|end| fork.taken_by(end).is_empty())) {
        retain_unless_none(&mut meant, |python| !fork.taken_by(python).is_empty());
    }
    let mut best = meant.clone();
    if let Some(supply) = supply.filter(|_| !forks.is_empty()) {
        supply.narrow(&mut best, &Vec::from_iter(groups.iter().flat_map(|group| &group.0)));
    }

    let mut kept = Vec::new();
    for group in &groups {
        let by_preference =
            best.iter().copied().rev().chain(pythons.iter().rev()).chain(&elsewhere);
        let mut taken = by_preference.map(|python| group.taken_by(python));
        kept.push(taken.find(|taken| !taken.is_empty()).unwrap_or_default());
    }
    let is_served = |python: &Python| {
        groups.iter().zip(&kept).all(|(group, kept)| {
            let taken = group.taken_by(python);
            taken.is_empty() || taken == *kept
        })
    };
    let fits = |python: &Python| {
        is_served(python) && meant.iter().any(|other| other.series == python.series)
    };
    let chosen = best.last().map_or(NEWEST, |python| python.series);
    let unfit = || pythons.iter().filter(|python| !fits(python)).map(|python| python.series);
    let below = unfit().rfind(|series| *series < chosen);
    let lowest = below.and_then(|below| pythons.iter().find(|python| python.series > below));
    let above = unfit().find(|series| *series > chosen);
    let bounds = [
        lowest.map(|python| format!(">={}", python.series)),
        above.map(|series| format!("<{series}")),
    ];
    let python_range = bounds.into_iter().flatten().reduce(|low, high| format!("{low},{high}"));
    let serves_all_platforms =
        elsewhere.iter().filter(|python| python.series == chosen).all(is_served);

    let lines =
        groups.into_iter().zip(kept).filter_map(|(group, kept)| group.merge(&kept).transpose());
    Ok(Settled { lines: lines.collect::<Result<_>>()?, python_range, serves_all_platforms })
}

/// In the file's order. Lines that ask for the same become one, which applies wherever either did.
fn group(lines: Vec<Line>) -> Result<Vec<RivalLines>> {
    let mut groups = Vec::new();
    let mut positions = BTreeMap::new();
    for line in lines {
        let position =
            *positions.entry((line.role, line.requirement.name.clone())).or_insert(groups.len());
        if position == groups.len() {
            groups.push(RivalLines(Vec::new()));
        }
        let RivalLines(earlier) = &mut groups[position];
        let Some(same) = earlier.iter_mut().find(|other| other.asks_the_same(&line)) else {
            earlier.push(line);
            continue;
        };
        match (&same.requirement.marker, &line.requirement.marker) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                same.set_marker(format!("{ours} or {theirs}"))?
            }
            (Some(_), None) => *same = line,
            _ => {}
        }
    }
    Ok(groups)
}

impl RivalLines {
    /// The positions of the lines that apply.
    fn taken_by(&self, python: &Python) -> Vec<usize> {
        (0..self.0.len()).filter(|&at| python.takes(&self.0[at])).collect()
    }

    fn forks(&self, pythons: &[Python]) -> bool {
        let taken = pythons.iter().map(|python| self.taken_by(python));
        taken.filter(|taken| !taken.is_empty()).collect::<BTreeSet<_>>().len() > 1
    }

    /// Where no line applies, the first stays with its marker, and so does nothing.
    fn merge(self, kept: &[usize]) -> Result<Option<(Line, bool)>> {
        let mut merged: Option<Line> = None;
        for (at, line) in self.0.into_iter().enumerate() {
            // A path for another machine need not exist on this one.
            let is_path = matches!(line.requirement.origin, Origin::Path(_));
            if !kept.contains(&at) && (at > 0 || is_path || !kept.is_empty()) {
                let marker = line.requirement.marker.unwrap_or_default();
                let what = format_args!("`{}` for `{marker}`", line.requirement.name);
                let why = "a project has one entry, and this one is for another Python or platform";
                left_out(&line.origin, what, why);
                continue;
            }
            match &mut merged {
                Some(earlier) => earlier.absorb(line)?,
                None => merged = Some(line),
            }
        }
        Ok(merged.map(|line| (line, !kept.is_empty())))
    }
}
