//! How a copy reaches its hosts.

use std::num::NonZeroUsize;

use super::ssh::Ssh;

#[derive(clap::Args)]
pub struct Options {
    /// The hosts' store [default: their MLPKG_HOME, or its default]
    #[arg(long, value_name = "DIR")]
    pub(super) home: Option<String>,
    /// Verify each host's store, and send what is damaged again
    #[arg(long)]
    pub(super) repair: bool,
    /// How many hosts to copy to at once
    #[arg(long, value_name = "N", default_value = "8")]
    pub(super) parallel: NonZeroUsize,
    /// Give up on a host that stays silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    pub(super) timeout: u32,
    /// The command that reaches a host, with any options
    #[arg(long, env = "MLPKG_SSH", value_name = "COMMAND", default_value = "ssh")]
    pub(super) ssh: Ssh,
}
