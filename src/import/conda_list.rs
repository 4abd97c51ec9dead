//! What `conda list` writes: a URL a line with `--explicit`, a spec a line with `--export`.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;

use super::Import;
use super::lines::without_comment;
use super::omissions::left_out;
use super::packages::{OTHER_BUILDS, Package, Transfer, VENDORS, parse_conda_spec};
use super::projects::Line;
use crate::error::Hint;
use crate::lock::{DEFAULT_CHANNEL, channel_name};
use crate::manifest::{Requirement, split_channel};

const EXPLICIT: &str = "@EXPLICIT";
const ARCHIVES: [&str; 2] = [".conda", ".tar.bz2"];

/// A single `=` is conda's alone, but one such line among pip's is more likely a slip.
pub fn is_one(text: &str) -> bool {
    let mut lines = text.lines().map(without_comment).filter(|line| !line.is_empty());
    let is_condas = |line: &str| {
        let name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        split_channel(line).1.split_once('=').is_some_and(|(before, after)| {
            before.trim().chars().all(name)
                && after.trim().starts_with(|c: char| c.is_ascii_digit())
        })
    };
    lines.clone().any(|line| line.eq_ignore_ascii_case(EXPLICIT))
        || (lines.clone().any(is_condas)
            && lines.all(|line| is_condas(line) || !line.contains("==")))
}

impl Import<'_> {
    pub(super) fn read_conda_list(&mut self, path: &Path, text: &str) -> Result<()> {
        let file = path.display();
        let mut has_hashes = false;
        self.conda.is_for_conda = true;
        self.conda.adds_pip = true;
        for (written, number) in text.lines().zip(1..) {
            let origin = format!("{file}:{number}");
            let line = without_comment(written);
            let (location, hash) = line.split_once('#').unwrap_or((line, ""));
            has_hashes |= !hash.is_empty();
            // conda-lock keeps pip's projects in such comments.
            let project = written.trim().strip_prefix("# pip ").filter(|rest| rest.contains(" @ "));
            let outcome = match project {
                Some(project) => self.add_pip_comment(project, &origin),
                None if line.is_empty() || line.eq_ignore_ascii_case(EXPLICIT) => Ok(()),
                None if is_archive(location) => {
                    self.conda.adds_pip = false;
                    self.add_archive(location, &[], &origin)
                }
                None => self.add_conda_spec(line, &origin),
            };
            outcome.with_context(|| format!("line {number} is wrong"))?;
        }
        if has_hashes {
            left_out(&file, "the hashes", "the lock will pin each build by its channel's SHA-256");
        }
        if self.conda.adds_pip {
            self.add_channel(DEFAULT_CHANNEL, &file);
            // `conda list --export` names no channel, so its builds may be those of `defaults`.
            if self.conda.looks_exported() {
                self.conda.transfer = Some(Transfer { is_export: true, foreign_builds: None });
            }
        }
        self.settle_lock_channels(&file);
        Ok(())
    }

    /// `[channel::]name[=version[=build]]`, or conda's other spellings of that.
    pub(super) fn add_conda_spec(&mut self, text: &str, origin: &dyn Display) -> Result<()> {
        // This is how conda lists what pip installed.
        if let Some(project) = text.strip_suffix("=pypi_0") {
            let requirement = Requirement::parse(&project.replacen('=', "==", 1), Path::new(""))?;
            self.projects.require(Line::new(requirement, origin)?);
            return Ok(());
        }
        if is_archive(text) {
            return self.add_archive(text.split('#').next().unwrap_or(text), &[], origin);
        }
        let (channel, spec) = split_channel(text);
        let (spec, in_brackets) = parse_conda_spec(spec)?;
        let channel = in_brackets.as_deref().or(channel);
        let channel = channel.map(|channel| self.shorten_channel(channel, origin));
        self.conda.add(Package { spec, channel, origin: origin.to_string() })
    }

    fn add_pip_comment(&mut self, text: &str, origin: &dyn Display) -> Result<()> {
        let requirement = Requirement::parse(text, Path::new(""))?;
        self.prefers_pypi = true;
        self.require_locked(Line::new(requirement, origin)?);
        Ok(())
    }

    /// `named` are channels that the file knows by name, whichever mirror `location` is on.
    pub(super) fn add_archive(
        &mut self,
        location: &str,
        named: &[&str],
        origin: &dyn Display,
    ) -> Result<()> {
        let parts = || {
            let (folder, file) = location.rsplit_once('/')?;
            let (channel, subdir) = folder.rsplit_once('/')?;
            let (rest, build) =
                ARCHIVES.iter().find_map(|suffix| file.strip_suffix(suffix))?.rsplit_once('-')?;
            let (name, version) = rest.rsplit_once('-')?;
            Some((channel, subdir, format!("{name}=={version} {build}")))
        };
        let (channel, subdir, spec) =
            parts().context("expected CHANNEL/PLATFORM/NAME-VERSION-BUILD.conda, or .tar.bz2")?;
        if subdir != "noarch" {
            let platform =
                subdir.parse().hint("make the list on Linux, or import environment.yml")?;
            self.platforms = vec![platform];
        }
        let name = channel_name(channel);
        let channel = if named.contains(&&*name) { &name } else { channel };
        let channel = Some(self.shorten_channel(channel, origin));
        let spec = percent_decode_str(&spec).decode_utf8_lossy().parse()?;
        self.conda.add(Package { spec, channel, origin: origin.to_string() })
    }

    /// Lists the channels that the packages name. One that has them all needs no more said.
    pub(super) fn settle_lock_channels(&mut self, file: &dyn Display) {
        let names = |name| {
            self.conda.packages.iter().any(|package| package.channel.as_deref() == Some(name))
        };
        let has_vendors = names(VENDORS);
        if has_vendors || names(DEFAULT_CHANNEL) {
            self.add_channel(DEFAULT_CHANNEL, file);
        }
        if has_vendors {
            left_out(file, "the channel `defaults`", "conda-forge takes its place");
            let foreign_builds = Some(OTHER_BUILDS);
            self.conda.transfer = Some(Transfer { is_export: true, foreign_builds });
        }
        self.list_bound_channels();
        for package in &mut self.conda.packages {
            package.channel.take_if(|channel| self.channels.first() == Some(channel));
        }
    }
}

fn is_archive(text: &str) -> bool {
    text.contains('/') && !text.contains("::") && !text.contains('[')
}
