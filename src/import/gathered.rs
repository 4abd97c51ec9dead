//! What the readers of each kind of file add to, before any of it is written to a manifest.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result};
use url::Url;

use super::indexes::{DeclaredIndex, Indexes};
use super::omissions::{drop_login, left_out, without_login, without_token};
use super::packages::{CondaPackages, VENDORS};
use super::projects::PypiLines;
use crate::fetch::Settings;
use crate::lock::channel_name;
use crate::names::cpu::Cpu;
use crate::names::name::VariableName;
use crate::names::platform::{MajorMinor, Platform};

/// The folders that make up `defaults`, at the top of the vendor's server.
const VENDORS_FOLDERS: [&str; 5] = ["pkgs/main", "pkgs/r", "pkgs/free", "pkgs/pro", "pkgs/msys2"];

/// All that a file, and those that it includes, ask for.
pub struct Import<'a> {
    pub(super) settings: &'a Settings,
    /// The file's path, for messages.
    pub(super) file: String,
    pub(super) name: Option<String>,
    pub(super) platforms: Vec<Platform>,
    pub(super) channels: Vec<String>,
    /// The channels that were left out for having the name of another.
    namesakes: BTreeSet<String>,
    pub(super) has_strict_priority: bool,
    pub(super) indexes: Indexes,
    pub(super) conda: CondaPackages,
    pub(super) projects: PypiLines,
    /// Whether pip runs after conda, and so has the last word.
    pub(super) prefers_pypi: bool,
    pub(super) exclude_newer: Option<String>,
    pub(super) machines: Machines,
    pub(super) variables: Vec<(VariableName, String)>,
    /// How many files `-r` and `-c` have brought in.
    pub(super) includes: usize,
}

/// What a file says about its machines, other than by its packages.
#[derive(Default)]
pub(super) struct Machines {
    pub cuda: Option<MajorMinor>,
    /// The oldest CUDA that the packages of a lock run on.
    pub least_cuda: Option<MajorMinor>,
    /// Whether something needs a driver, of whichever version.
    pub has_gpu: bool,
    pub cpu: Option<Cpu>,
    pub glibc: Option<MajorMinor>,
    /// The oldest glibc that the files of a lock run on.
    pub least_glibc: Option<MajorMinor>,
}

impl<'a> Import<'a> {
    pub(super) fn empty(path: &Path, settings: &'a Settings) -> Self {
        Self {
            settings,
            file: path.display().to_string(),
            name: None,
            platforms: Vec::new(),
            channels: Vec::new(),
            namesakes: BTreeSet::new(),
            has_strict_priority: false,
            indexes: Indexes::default(),
            conda: CondaPackages::default(),
            projects: PypiLines::default(),
            prefers_pypi: false,
            exclude_newer: None,
            machines: Machines::default(),
            variables: Vec::new(),
            includes: 0,
        }
    }

    pub(super) fn add_platform(&mut self, name: &str, origin: &dyn Display) {
        match name.parse() {
            Ok(platform) if self.platforms.contains(&platform) => {}
            Ok(platform) => self.platforms.push(platform),
            Err(_) => left_out(origin, format_args!("`{name}`"), "mlpkg is for Linux"),
        }
    }

    /// The platform that decides where the file's differ: this machine's, if it is among them.
    pub(super) fn platform(&self) -> Result<Platform> {
        let host = Platform::host();
        let is_listed = host.as_ref().is_ok_and(|host| self.platforms.contains(host));
        self.platforms.first().copied().filter(|_| !is_listed).map_or(host, Ok)
    }

    pub(super) fn keep_one_platform(&mut self, origin: &dyn Display) -> Result<()> {
        let kept = self.platform()?;
        for other in self.platforms.extract_if(.., |platform| *platform != kept) {
            let why = format!("its packages are not those of {kept}; import the file there too");
            left_out(origin, format_args!("the platform {other}"), &why);
        }
        Ok(())
    }

    /// A channel by its name where it has one, so that the manifest works through any mirror.
    pub(super) fn shorten_channel(&self, channel: &str, origin: &dyn Display) -> String {
        let channel = without_login(channel, origin);
        // The mirror's own address may hold the token.
        let channel = without_token(&self.settings.shortest_channel(&channel), origin);
        let channel = self.settings.shortest_channel(&channel);
        let path = Url::parse(&channel).map(|url| url.path().trim_matches('/').to_owned());
        if VENDORS_FOLDERS.contains(&path.as_deref().unwrap_or(&channel)) {
            VENDORS.into()
        } else {
            channel
        }
    }

    pub(super) fn add_channel(&mut self, channel: &str, origin: &dyn Display) {
        let channel = self.shorten_channel(channel, origin);
        match self.channels.iter().find(|other| channel_name(other) == channel_name(&channel)) {
            None => self.channels.push(channel),
            Some(other) if *other != channel && self.namesakes.insert(channel.clone()) => {
                let why = format!("a lock could not tell it from {other}");
                left_out(origin, format_args!("the channel {channel}"), &why);
            }
            Some(_) => {}
        }
    }

    /// Lists the channels that only packages name, after those that the file lists.
    pub(super) fn list_bound_channels(&mut self) {
        let mut packages = std::mem::take(&mut self.conda.packages);
        for package in &mut packages {
            let Some(channel) = package.channel.take().filter(|name| name != VENDORS) else {
                continue;
            };
            self.add_channel(&channel, &package.origin);
            let mut listed = self.channels.iter();
            package.channel =
                listed.find(|other| channel_name(other) == channel_name(&channel)).cloned();
        }
        self.conda.packages = packages;
    }

    /// `address` is a URL, or a path that starts from `folder`.
    pub(super) fn index(
        &self,
        address: &str,
        folder: &Path,
        origin: &dyn Display,
    ) -> Result<DeclaredIndex> {
        if self.settings.is_usual_index(address) {
            return Ok(DeclaredIndex::Usual);
        }
        let in_folder =
            || Url::from_file_path(fs_err::canonicalize(folder.join(address)).ok()?).ok();
        let url = Url::parse(address).ok().or_else(in_folder);
        let mut url = url.context("the index is neither a URL nor a folder")?;
        drop_login(&mut url, origin);
        Ok(DeclaredIndex::At(url))
    }
}
