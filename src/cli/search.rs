use anyhow::Result;

use super::arguments::NetworkArgs;
use super::help::{Example, examples};
use super::output::FormatArgs;
use crate::lock::DEFAULT_CHANNEL;
use crate::names::platform::Platform;
use crate::profile::{self, Blueprint};
use crate::resolve::search::Search;
use crate::store::Store;

const MAX_VERSIONS: usize = 5;

const EXAMPLES: &[Example] = &[
    ("Find conda packages by a part of their name", "mlpkg search torch"),
    (
        "List the versions of a conda package, and of one on PyPI",
        "mlpkg search python@3.12\nmlpkg search pypi:transformers",
    ),
];

/// Find packages, recipes and profiles by name
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// Part of a name, a spec such as `python@3.7`, or `pypi:NAME`
    query: String,
    /// A channel to search [default: those of this folder's manifest, or conda-forge]
    #[arg(short, long)]
    channel: Vec<String>,
    /// Search for another kind of machine, such as linux-aarch64
    #[arg(long)]
    platform: Option<Platform>,
    #[command(flatten)]
    network: NetworkArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fetcher = self.network.fetcher(&Store::open_default()?)?;
        let project = profile::nearest_manifest(&std::env::current_dir()?);
        let project = project.as_deref().map(Blueprint::from_file).transpose()?;
        let (manifest, catalog) =
            project.map(|project| (project.manifest, project.catalog)).unwrap_or_default();
        let channels =
            [self.channel, manifest.channels.clone()].into_iter().find(|list| !list.is_empty());
        let channels = channels.unwrap_or_else(|| vec![DEFAULT_CHANNEL.into()]);
        let platform = self.platform.map_or_else(Platform::host, Ok)?;
        let search = Search { fetcher: &fetcher, catalog: &catalog, channels: &channels, platform };
        let found = search.find_for(&self.query, &manifest)?;
        let limit = if found.len() == 1 { usize::MAX } else { MAX_VERSIONS };
        self.format.table(&found, ["SPEC", "VERSIONS", "DESCRIPTION"], |row| {
            let mut versions: Vec<_> =
                row.versions.iter().take(limit).map(String::as_str).collect();
            versions.extend((row.versions.len() > limit).then_some("..."));
            [row.spec.clone(), versions.join(" "), row.description.clone().unwrap_or_default()]
        })
    }
}
