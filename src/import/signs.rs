//! Tells from a file's packages which machines it is for. `pkgs/target-signs.toml` has the names.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use glob::Pattern;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use super::packages::Package;
use super::projects::Line;
use crate::manifest::Origin;
use crate::names::cpu::Cpu;
use crate::names::platform::MajorMinor;
use crate::recipes::spec::Constraint;

/// Any other number after `cu` is something else, such as a project's own version.
const CUDA_MAJORS: std::ops::RangeInclusive<u32> = 7..=19;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Rules {
    toolkits: Vec<String>,
    last_releases: Vec<MajorMinor>,
    version_prefixes: Vec<String>,
    gpu_packages: Vec<String>,
    gpu_builds: Vec<String>,
    cpu_builds: Vec<String>,
    gpu_extras: Vec<String>,
    usual_cuda: MajorMinor,
    cpu_only: Vec<String>,
    levels: BTreeMap<String, String>,
}

/// What has been seen so far. Each text says where, and what.
pub(super) struct Signs {
    rules: Rules,
    /// The newest that is named.
    pub cuda: Option<(MajorMinor, String)>,
    pub gpu: Option<String>,
    pub is_cpu_only: bool,
    pub cpu: Option<(Cpu, String)>,
}

impl Signs {
    pub fn new() -> Result<Self> {
        let rules = toml::from_str(include_str!("../../pkgs/target-signs.toml"))
            .context("cannot read the table of targets' signs")?;
        Ok(Self { rules, cuda: None, gpu: None, is_cpu_only: false, cpu: None })
    }

    pub fn usual_cuda(&self) -> MajorMinor {
        self.rules.usual_cuda
    }

    pub fn see_package(&mut self, Package { spec, origin, .. }: &Package) {
        let source = format!("`{spec}` at {origin}");
        let written = spec.version.to_string();
        let build = written.split_once(' ').map_or("", |(_, build)| build);
        self.see_toolkit(&spec.name, Some(&spec.version), &source);
        self.see_text(&spec.name, &source);
        self.see_text(&written, &source);
        let is_for_gpu = any_matches(&self.rules.gpu_packages, &spec.name)
            || (any_matches(&self.rules.gpu_builds, build)
                && !any_matches(&self.rules.cpu_builds, build));
        if is_for_gpu {
            self.gpu.get_or_insert(source.clone());
        }
        self.is_cpu_only |= any_matches(&self.rules.cpu_only, &spec.name);
        let mut levels = self.rules.levels.iter();
        let template =
            levels.find(|(pattern, _)| matches(pattern, &spec.name)).map(|(_, template)| template);
        if template.is_some() || &*spec.name == "__archspec" {
            // One exact build needs the very processor that it is named after, as in `2_zen3`.
            let of_build =
                build.trim_start_matches(|c: char| c.is_ascii_digit() || "*_".contains(c));
            let of_level = || {
                template?
                    .replace("{level}", &spec.version.first_version()?.to_string())
                    .parse()
                    .ok()
            };
            if let Some(cpu) = of_build.parse().ok().or_else(of_level) {
                self.cpu = Some((cpu, source));
            }
        }
    }

    pub fn see_project(&mut self, Line { requirement, index, origin, .. }: &Line) {
        let name = requirement.name.as_str();
        let source = format!("`{name}` at {origin}");
        self.see_text(name, &source);
        for extra in &requirement.extras {
            self.see_text(extra.as_str(), &source);
            if any_matches(&self.rules.gpu_extras, extra.as_str()) {
                self.gpu.get_or_insert(source.clone());
            }
        }
        match &requirement.origin {
            Origin::Index(versions) => {
                let least = versions.iter().find(|text| text.starts_with(['=', '>', '~']));
                self.see_toolkit(name, least.and_then(|text| text.parse().ok()).as_ref(), &source);
                for (_, local) in versions.iter().filter_map(|text| text.split_once('+')) {
                    self.see_text(local, &source);
                    self.is_cpu_only |= any_matches(&self.rules.cpu_only, local);
                }
            }
            Origin::Url { url, .. } => self.see_address(url, &source),
            Origin::Path(path) => {
                self.see_file(&path.file_name().unwrap_or_default().to_string_lossy(), &source)
            }
            Origin::Git { .. } => {}
        }
        if let Some(index) = index {
            self.see_address(index, &source);
        }
    }

    pub fn see_address(&mut self, url: &Url, source: &str) {
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        // Folders further up are not the publisher's choice, on this machine's disk above all.
        for folder in path.split('/').filter(|folder| !folder.is_empty()).rev().take(4) {
            self.see_file(folder, source);
            self.is_cpu_only |= any_matches(&self.rules.cpu_only, folder);
        }
    }

    fn see_file(&mut self, name: &str, source: &str) {
        self.see_text(name, source);
        let local = name.split_once('+').map(|(_, local)| local);
        self.is_cpu_only |= local.is_some_and(|local| any_matches(&self.rules.cpu_only, local));
    }

    /// Looks for such words as `cu121` and `cuda11.8`.
    pub fn see_text(&mut self, text: &str, source: &str) {
        let places =
            self.rules.version_prefixes.iter().flat_map(|prefix| text.match_indices(prefix));
        let words = places.filter(|(at, _)| !text[..*at].ends_with(char::is_alphabetic));
        let newest =
            words.filter_map(|(at, prefix)| version_at_start(&text[at + prefix.len()..])).max();
        self.see_version(newest, source);
    }

    fn see_toolkit(&mut self, name: &str, version: Option<&Constraint>, source: &str) {
        if any_matches(&self.rules.toolkits, name) {
            self.see_version(version.and_then(|version| self.cuda_of(version)), source);
            self.gpu.get_or_insert(source.into());
        }
    }

    /// The CUDA that `pin` names, unless it is a whole major version or leaves the named one out.
    fn cuda_of(&self, pin: &Constraint) -> Option<MajorMinor> {
        let first = pin.first_version()?;
        let named: MajorMinor = first.to_string().parse().ok()?;
        let allows = |text: String| text.parse().is_ok_and(|version| pin.allows(&version));
        let is_series =
            !first.to_string().contains('.') && !allows(format!("{}.0", u64::from(named.0) + 1));
        let last = self.rules.last_releases.iter().find(|last| last.0 == named.0);
        let last =
            last.filter(|last| (is_series || !pin.allows(&first)) && allows(format!("{last}.0")));
        Some(*last.unwrap_or(&named))
    }

    pub fn see_version(&mut self, version: Option<MajorMinor>, source: &str) {
        if let Some(version) = version.filter(|version| CUDA_MAJORS.contains(&version.0))
            && self.cuda.as_ref().is_none_or(|(seen, _)| *seen < version)
        {
            self.cuda = Some((version, source.into()));
        }
    }
}

/// Reads `12`, `12.1`, `121` and `92`.
fn version_at_start(text: &str) -> Option<MajorMinor> {
    let (digits, rest) = split_digits(text);
    let number: u32 = digits.parse().ok()?;
    let minor = rest.strip_prefix('.').and_then(|rest| split_digits(rest).0.parse().ok());
    match minor {
        _ if CUDA_MAJORS.contains(&number) => Some(MajorMinor(number, minor.unwrap_or(0))),
        _ if number >= 70 => Some(MajorMinor(number / 10, number % 10)),
        _ => None,
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, text))
}

fn matches(pattern: &str, text: &str) -> bool {
    Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(text))
}
