//! What the readers of each kind of file add to, before any of it is written to a manifest.

use std::collections::BTreeSet;
use std::fmt::Display;

use anyhow::{Result, ensure};

use super::omissions::{left_out, without_login, without_token};
use super::projects::Projects;
use crate::fetch::Settings;
use crate::lock::channel_name;
use crate::names::name::VariableName;
use crate::names::platform::Platform;
use crate::recipes::spec::PackageSpec;

/// All that a file, and those that it includes, ask for.
pub struct Import<'a> {
    pub(super) settings: &'a Settings,
    pub(super) name: Option<String>,
    pub(super) platforms: Vec<Platform>,
    pub(super) channels: Vec<String>,
    /// The channels that were left out for having the name of another.
    namesakes: BTreeSet<String>,
    pub(super) indexes: Vec<String>,
    pub(super) packages: Vec<PackageSpec>,
    pub(super) projects: Projects,
    pub(super) variables: Vec<(VariableName, String)>,
    /// How many files `-r` and `-c` have brought in.
    pub(super) includes: usize,
}

impl<'a> Import<'a> {
    pub(super) fn empty(settings: &'a Settings) -> Self {
        Self {
            settings,
            name: None,
            platforms: Vec::new(),
            channels: Vec::new(),
            namesakes: BTreeSet::new(),
            indexes: Vec::new(),
            packages: Vec::new(),
            projects: Projects::default(),
            variables: Vec::new(),
            includes: 0,
        }
    }

    pub(super) fn add_package(&mut self, new: PackageSpec) -> Result<()> {
        let Some(old) = self.packages.iter_mut().find(|old| old.name == new.name) else {
            self.packages.push(new);
            return Ok(());
        };
        if old.version.is_any() {
            *old = new;
        } else {
            ensure!(
                new.version.is_any() || *old == new,
                "both `{old}` and `{new}` are listed; keep one"
            );
        }
        Ok(())
    }

    /// Adds a channel by its name where it has one, so that the manifest works through any mirror.
    pub(super) fn add_channel(&mut self, channel: &str, origin: &dyn Display) {
        let channel = without_login(channel, origin);
        // The mirror's own address may hold the token.
        let channel = without_token(&self.settings.shortest_channel(&channel), origin);
        let channel = self.settings.shortest_channel(&channel);
        match self.channels.iter().find(|other| channel_name(other) == channel_name(&channel)) {
            None => self.channels.push(channel),
            Some(other) if *other != channel && self.namesakes.insert(channel.clone()) => {
                let why = format!("a lock could not tell it from {other}");
                left_out(origin, format_args!("the channel {channel}"), &why);
            }
            Some(_) => {}
        }
    }
}
