use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::DecimalBytes;
use url::Url;

use super::arguments::NetworkArgs;
use super::help::{Example, examples};
use super::output::{self, FormatArgs};
use crate::error::Hint;
use crate::fetch::{BinaryCache, redacted};
use crate::profile::Pick;
use crate::remote::cache::{self, Push, Pushed};
use crate::report;
use crate::store::Store;

const EXAMPLES: &[Example] = &[
    (
        "Make a key once, and then fill the cache",
        "mlpkg cache keygen team.key\nmlpkg cache push /shared/cache --key team.key",
    ),
    (
        "Everyone else trusts the public key that `keygen` printed",
        "mlpkg cache add /shared/cache --trust KEY",
    ),
];

/// Share packages and builds through a signed binary cache
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

// Addresses and keys are parsed after clap, whose errors would quote a password or a secret key.
#[derive(clap::Subcommand)]
enum Action {
    /// Write a new secret key to a file, and print its public key
    Keygen {
        /// Where the secret key goes
        file: PathBuf,
    },
    /// Sign a profile's objects, and send them to a folder or by HTTP PUT
    Push {
        /// The cache's folder or address
        url: String,
        /// The secret key's file
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        /// Send even what the cache has, to mend it
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        pick: Pick,
    },
    /// Take objects from a folder or a web server, when a trusted key has signed them
    Add {
        /// The cache's folder or address
        url: String,
        /// A public key, as `keygen` printed it
        #[arg(long, value_name = "KEY", required = true)]
        trust: Vec<String>,
    },
    /// Stop taking objects from a cache
    Remove {
        /// The cache, as `cache list` shows it
        url: String,
    },
    /// List the caches, in the order in which they are asked
    List(FormatArgs),
}

impl Args {
    pub fn run(self) -> Result<()> {
        let network = NetworkArgs { offline: false };
        match self.action {
            Action::Keygen { file } => output::line(cache::generate_key(&file)?),
            Action::Push { url, key, force, pick } => {
                let url = locate(&url)?;
                let key = cache::read_key(&key)?;
                let store = Store::open_default()?;
                let cache = network.fetcher(&store)?.binary_cache(&url);
                let profile = pick.installed(&store)?;
                let Pushed { objects, bytes, already_there } =
                    (Push { store: &store, cache: &cache, key: &key, force }.profile(&profile))
                        .with_context(|| format!("cannot push to {cache}"))?;
                report::say(format_args!(
                    "Pushed {} ({}) to {cache}, which had {already_there} already\n\
                     Signed for `mlpkg cache add URL --trust {}`",
                    report::count(objects, "object"),
                    DecimalBytes(bytes),
                    key.public()
                ));
                Ok(())
            }
            Action::Add { url, trust } => {
                let keys = trust.iter().map(|key| key.parse()).collect::<Result<_>>();
                let keys = keys.hint("give `--trust` what `mlpkg cache keygen` printed")?;
                let store = Store::open_default()?;
                cache::add(&store, &network.fetcher(&store)?, locate(&url)?, keys)
            }
            Action::Remove { url } => cache::remove(&Store::open_default()?, &locate(&url)?),
            Action::List(format) => {
                format.table(&Store::open_default()?.trusted_caches()?, ["URL", "TRUSTS"], |row| {
                    let keys: Vec<_> = row.trust.iter().map(ToString::to_string).collect();
                    [redacted(&row.url).to_string(), keys.join(" ")]
                })
            }
        }
    }
}

fn locate(text: &str) -> Result<Url> {
    BinaryCache::locate(text).context("cannot use the cache's address")
}
