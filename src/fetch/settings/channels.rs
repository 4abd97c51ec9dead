//! Where a channel's name leads, beyond what the released `Settings` can say.
//!
//! A manifest says which channels are used. conda's config only says where each of them lies.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use url::Url;

use super::condarc::Condarc;
use super::defaults;
use super::input::Setting;
use crate::lock::{channel_name, is_address};

/// conda takes a channel's URL with one of these at its end as well.
const SUBDIRS: [&str; 4] = ["/noarch", "/linux-64", "/linux-aarch64", "/linux-ppc64le"];

/// An address is checked only when it is used, since conda has kinds that mlpkg lacks.
#[derive(Default)]
pub struct ChannelPlaces {
    /// The addresses in `channels`.
    listed: Vec<Setting>,
    mirrored: BTreeMap<String, Vec<Setting>>,
    multichannels: BTreeMap<String, Vec<Setting>>,
    has_alias: bool,
}

impl ChannelPlaces {
    pub fn of(condarc: Condarc) -> Self {
        let tidy = |settings: Vec<Setting>| settings.into_iter().map(without_subdir).collect();
        let tidy_all = |lists: BTreeMap<String, Vec<Setting>>| {
            let filled = lists.into_iter().filter(|(_, list)| !list.is_empty());
            filled.map(|(name, list)| (name, tidy(list))).collect()
        };
        Self {
            listed: tidy(condarc.channels),
            mirrored: tidy_all(condarc.mirrored_channels),
            multichannels: tidy_all(condarc.multichannels),
            has_alias: condarc.channel_alias.is_some(),
        }
    }

    pub fn is_multichannel(&self, name: &str) -> bool {
        self.multichannels.contains_key(name)
    }

    /// The channels that `name` stands for: most often just itself, and never none.
    pub fn members<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        match self.multichannels.get(name) {
            Some(members) => members.iter().map(|member| &*member.text).collect(),
            None => vec![name],
        }
    }

    /// The addresses of the channel `name`, to be tried in order. There may be none.
    pub fn mirrors(&self, name: &str) -> Result<Vec<Url>> {
        let public = format!("{}/{name}", defaults::conda_mirror().as_str().trim_end_matches('/'));
        let mirrored = self.mirrored.get(name).map(Vec::as_slice).unwrap_or_default();
        let serves = |setting: &&Setting| {
            let is_named = channel_name(&setting.text) == name
                || (name.contains('/') && setting.text.ends_with(&format!("/{name}")));
            is_address(&setting.text) && is_named && setting.text != public
        };
        // Miniforge ships a list that starts with the public address. It hides no choice of the user.
        let is_stock = mirrored.first().is_some_and(|first| first.text == public);
        let by_preference: [Vec<_>; 4] = [
            self.listed.iter().filter(serves).collect(),
            mirrored.iter().filter(|_| !is_stock).collect(),
            self.multichannels.values().flatten().filter(serves).collect(),
            mirrored.iter().filter(|_| !self.has_alias).collect(),
        ];
        let chosen = by_preference.into_iter().find(|list| !list.is_empty()).unwrap_or_default();
        let mut urls = chosen.into_iter().map(Setting::location).collect::<Result<Vec<_>>>()?;
        let is_absent = |url: &Url| url.to_file_path().is_ok_and(|folder| !folder.exists());
        while urls.len() > 1 && urls[0].scheme() == "file" && is_absent(&urls[0]) {
            urls.remove(0);
        }
        Ok(urls)
    }

    /// Every address that can be used.
    pub fn urls(&self) -> impl Iterator<Item = Url> {
        let lists = self.mirrored.values().chain(self.multichannels.values());
        self.listed.iter().chain(lists.flatten()).filter_map(|setting| setting.location().ok())
    }

    /// The names under which a manifest can ask for the channels that have an address here.
    pub fn names(&self) -> BTreeSet<String> {
        let addresses = self.listed.iter().filter(|setting| is_address(&setting.text));
        let names = addresses.map(|setting| channel_name(&setting.text));
        names.chain(self.multichannels.keys().cloned()).collect()
    }
}

fn without_subdir(setting: Setting) -> Setting {
    let text = setting.text.trim_end_matches('/');
    let text = SUBDIRS.iter().find_map(|subdir| text.strip_suffix(subdir)).unwrap_or(text);
    Setting { text: text.into(), origin: setting.origin }
}
