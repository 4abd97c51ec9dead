//! What `conda list` writes: a URL a line with `--explicit`, a spec a line with `--export`.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;

use super::Import;
use super::lines::without_comment;
use super::omissions::left_out;
use crate::error::Hint;
use crate::lock::DEFAULT_CHANNEL;
use crate::manifest::Requirement;
use crate::recipes::spec::PackageSpec;

const EXPLICIT: &str = "@EXPLICIT";
const ARCHIVES: [&str; 2] = [".conda", ".tar.bz2"];

/// A single `=` is conda's alone, but one such line among pip's is more likely a slip.
pub fn is_one(text: &str) -> bool {
    let mut lines = text.lines().map(without_comment).filter(|line| !line.is_empty());
    let is_condas = |line: &str| {
        let name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        line.split_once('=').is_some_and(|(before, after)| {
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
        for (line, number) in text.lines().map(without_comment).zip(1..) {
            let origin = format!("{file}:{number}");
            let (location, hash) = line.split_once('#').unwrap_or((line, ""));
            has_hashes |= !hash.is_empty();
            let outcome = match line {
                _ if line.is_empty() || line.eq_ignore_ascii_case(EXPLICIT) => Ok(()),
                _ if line.contains('/') && !line.contains("::") => {
                    self.add_archive(location, &origin)
                }
                _ => self.add_conda_spec(line, &origin),
            };
            outcome.with_context(|| format!("line {number} is wrong"))?;
        }
        if has_hashes {
            left_out(&file, "the hashes", "the lock will pin each build by its channel's SHA-256");
        }
        // A package comes from the first channel that has its name, and conda-forge has most names.
        self.channels.sort_by_key(|channel| channel == DEFAULT_CHANNEL);
        Ok(())
    }

    /// `[channel::]name[=version[=build]]`, or conda's other spellings of that.
    pub(super) fn add_conda_spec(&mut self, text: &str, origin: &dyn Display) -> Result<()> {
        // This is how conda lists what pip installed.
        if let Some(project) = text.strip_suffix("=pypi_0") {
            let requirement = Requirement::parse(&project.replacen('=', "==", 1), Path::new(""))?;
            self.projects.require(requirement, origin);
            return Ok(());
        }
        let (channel, spec) =
            text.rsplit_once("::").map_or((None, text), |(channel, spec)| (Some(channel), spec));
        let spec: PackageSpec = spec.parse()?;
        if let Some(channel) = channel {
            let subdir = channel
                .rsplit_once('/')
                .filter(|(_, name)| *name == "noarch" || name.starts_with("linux-"));
            self.add_channel(subdir.map_or(channel, |(channel, _)| channel).trim(), origin);
            if self.channels.len() > 1 {
                let what = format_args!("the channel of `{}`", spec.name);
                left_out(origin, what, "it will come from the first of `channels` that has it");
            }
        }
        self.add_package(spec)
    }

    fn add_archive(&mut self, location: &str, origin: &dyn Display) -> Result<()> {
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
        self.add_channel(channel, origin);
        self.add_package(percent_decode_str(&spec).decode_utf8_lossy().parse()?)
    }
}
