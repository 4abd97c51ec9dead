//! A manifest may give a channel by its address, and a lock has only its name.

use anyhow::{Context, Result};

use crate::manifest::ManifestFile;

pub const DEFAULT_CHANNEL: &str = "conda-forge";

/// Whether a manifest's channel is a URL or a path, rather than a name.
pub fn is_address(channel: &str) -> bool {
    channel.starts_with('/') || channel.contains(':')
}

/// What a lock calls a manifest's channel. Of an address, that is the last folder, with its label.
pub fn channel_name(channel: &str) -> String {
    let channel = channel.split(['?', '#']).next().unwrap_or_default();
    let path = match channel.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        None if is_address(channel) => channel,
        None => return channel.into(),
    };
    let folders: Vec<_> = path.split('/').filter(|folder| !folder.is_empty()).collect();
    match folders[..] {
        [.., name, "label", label] => format!("{name}/label/{label}"),
        [.., name] => name.into(),
        [] => "unnamed".into(),
    }
}

/// The manifest's channels in their order, then those that only single packages name.
pub(crate) fn channels_of(manifest: &ManifestFile) -> Vec<String> {
    let mut channels = manifest.channels.clone();
    if channels.is_empty() {
        channels.push(DEFAULT_CHANNEL.into());
    }
    for bound in manifest.choices.conda.channels.values() {
        if !channels.iter().any(|channel| channel == bound || channel_name(channel) == *bound) {
            channels.push(bound.clone());
        }
    }
    channels
}

/// The one of `channels` that a lock calls `name`, where it pins `package`.
///
/// No other will do, or an edited lock could send requests, and logins, to a host of its choice.
pub(crate) fn channel_called<'a>(
    channels: &'a [String],
    name: &str,
    package: &str,
) -> Result<&'a str> {
    let found = channels.iter().find(|channel| channel_name(channel) == name);
    found.map(String::as_str).with_context(|| {
        format!("the lock takes `{package}` from `{name}`, which the manifest does not name")
    })
}
