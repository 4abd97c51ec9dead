//! The conda packages that a file asks for. A manifest has one entry for each.

use anyhow::{Context, Result, bail, ensure};

use super::omissions::left_out;
use crate::recipes::spec::{Constraint, PackageSpec};

/// The vendor's channels, which conda knows by an alias and which have terms of their own.
pub(super) const VENDORS: &str = "defaults";
pub(super) const OTHER_BUILDS: &str = "conda-forge has other builds than `defaults`";
/// An export of Python alone lists about this many packages.
const MANY: usize = 20;

#[derive(Default)]
pub(super) struct CondaPackages {
    pub packages: Vec<Package>,
    /// Whether the file leaves to conda's solver what it does not say, such as the machine.
    pub is_for_conda: bool,
    /// Whether the file's tool installs pip wherever it installs Python.
    pub adds_pip: bool,
    pub transfer: Option<Transfer>,
}

pub(super) struct Package {
    pub spec: PackageSpec,
    /// The channel that it must come from.
    pub channel: Option<String>,
    pub origin: String,
}

/// The pins were made for other channels, or another system, than the manifest will have.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    /// An export also lists what nobody asked for, so a package of it may be dropped.
    pub is_export: bool,
    /// Why the build strings will not be found, if that is certain.
    pub foreign_builds: Option<&'static str>,
}

impl CondaPackages {
    pub fn add(&mut self, new: Package) -> Result<()> {
        let Some(old) = self.packages.iter_mut().find(|old| old.spec.name == new.spec.name) else {
            self.packages.push(new);
            return Ok(());
        };
        let Some(version) = both(&old.spec.version, &new.spec.version) else {
            bail!("both `{}` and `{}` are listed; keep one", old.spec, new.spec);
        };
        old.spec.version = version;
        old.channel = new.channel.or(old.channel.take());
        Ok(())
    }

    pub fn add_python(&mut self, version: Constraint, origin: String) -> Result<()> {
        let spec = PackageSpec { version, .."python".parse()? };
        self.add(Package { spec, channel: None, origin })
    }

    pub fn named(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| &*package.spec.name == name)
    }

    pub fn remove(&mut self, name: &str) {
        self.packages.retain(|package| &*package.spec.name != name);
    }

    pub fn specs(&self) -> Vec<PackageSpec> {
        self.packages.iter().map(|package| package.spec.clone()).collect()
    }

    /// Nobody writes by hand a build for most packages, a channel's plumbing, or so many pins.
    pub fn looks_exported(&self) -> bool {
        let has_build = |package: &&Package| without_build(&package.spec.version).is_some();
        let is_pinned = |package: &Package| !package.spec.version.is_any();
        let is_plumbing = |package: &Package| package.spec.name.ends_with("_mutex");
        self.packages.iter().filter(has_build).count() * 2 > self.packages.len()
            || self.packages.iter().any(is_plumbing)
            || (self.packages.len() >= MANY && self.packages.iter().all(is_pinned))
    }

    pub fn forget_builds(&mut self, file: &str, why: &str) {
        let mut has_changed = false;
        for Package { spec, .. } in &mut self.packages {
            if let Some(version) = without_build(&spec.version) {
                spec.version = version;
                has_changed = true;
            }
        }
        if has_changed {
            left_out(&file, "the build strings", why);
        }
    }
}

/// The version alone, if `pin` has one exact build. A pattern may fit any channel's builds.
pub(super) fn without_build(pin: &Constraint) -> Option<Constraint> {
    let text = pin.to_string();
    let (version, build) = text.split_once(' ')?;
    version.trim_start_matches("==").parse().ok().filter(|_| !build.contains('*'))
}

/// What meets both, unless they are different versions or different builds.
pub(super) fn both(a: &Constraint, b: &Constraint) -> Option<Constraint> {
    let texts = [a, b].map(Constraint::to_string);
    let [(a, a_build), (b, b_build)] =
        texts.each_ref().map(|text| text.split_once(' ').unwrap_or((text, "")));
    let build = if a_build.is_empty() { b_build } else { a_build };
    if !b_build.is_empty() && b_build != build {
        return None;
    }
    let is_range = |text: &str| text.starts_with(['<', '>', '!', '~']) || text.contains('|');
    let lies_in = |pin: &str, other: &str| {
        let version = pin.parse::<Constraint>().ok().and_then(|pin| pin.first_version());
        let is_finer = is_range(other) || pin.matches('.').count() >= other.matches('.').count();
        let allows =
            |version| other.parse::<Constraint>().is_ok_and(|other| other.allows(&version));
        !is_range(pin) && is_finer && version.is_some_and(allows)
    };
    let term = |text: &str| match text {
        _ if text.contains('|') => format!("({text})"),
        _ if is_range(text) || text.starts_with('=') || text.ends_with('*') => text.into(),
        _ => format!("{text}.*"),
    };
    let version = match (a, b) {
        ("*", only) | (only, "*") => only.into(),
        _ if a == b || lies_in(a, b) => a.into(),
        _ if lies_in(b, a) => b.into(),
        _ if is_range(a) || is_range(b) => format!("{},{}", term(a), term(b)),
        _ => return None,
    };
    format!("{version} {build}").parse().ok()
}

/// A spec in any of conda's spellings, with the channel that it names in brackets.
pub(super) fn parse_conda_spec(text: &str) -> Result<(PackageSpec, Option<String>)> {
    let (head, brackets) = text.split_once('[').unwrap_or((text, "]"));
    let mut spec: PackageSpec = head.parse()?;
    ensure!(!spec.source, "`{text}` is not one of conda's specs");
    let written = without_loose_spaces(&spec.version.to_string());
    let (mut version, mut build) = written.split_once(' ').unwrap_or((&written, ""));
    let mut channel = None;
    let mut rest = brackets.trim().strip_suffix(']').context("a `[` is not closed")?;
    while let Some((key, after)) = rest.split_once('=') {
        let after = after.trim_start();
        let (value, after) = match after.strip_prefix(['"', '\'']) {
            Some(quoted) => quoted.split_once(['"', '\'']).context("a quote is not closed")?,
            None => after.split_once([',', ' ']).unwrap_or((after, "")),
        };
        match key.trim_matches([',', ' ']) {
            "version" => version = value,
            "build" => build = value,
            "channel" => channel = Some(value.into()),
            other => bail!("a manifest has no `{other}`; write `NAME=VERSION=BUILD`"),
        }
        rest = after;
    }
    ensure!(rest.trim().is_empty(), "conda has no extras; put `{text}` in a `pip:` list");
    spec.version = format!("{} {build}", without_loose_spaces(version)).parse()?;
    Ok((spec, channel))
}

/// Takes out the spaces within a range, since in a manifest a space comes before the build.
pub(super) fn without_loose_spaces(text: &str) -> String {
    let mut joined = String::new();
    for word in text.split_whitespace() {
        let goes_on =
            joined.ends_with(['<', '>', '=', ',', '|', '(']) || word.starts_with([',', '|', ')']);
        if !joined.is_empty() && !goes_on {
            joined.push(if word.starts_with(['<', '>', '!']) { ',' } else { ' ' });
        }
        joined.push_str(word);
    }
    joined
}
