//! How builds run, whatever they build.

/// The heading of these options in a command's help.
const HEADING: &str = "Building from source";

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct BuildOptions {
    /// Build without user namespaces. The build sees this machine, so its result is marked impure
    #[arg(long, env = "MLPKG_NO_SANDBOX", value_parser = clap::builder::FalseyValueParser::new())]
    #[arg(help_heading = HEADING, hide_env_values = true)]
    pub no_sandbox: bool,
    /// Keep the folder of a build that fails
    #[arg(long, help_heading = HEADING)]
    pub keep_failed: bool,
    /// How many compilers to run at once [default: by cores and free memory]
    #[arg(long, env = "MLPKG_JOBS", value_name = "N", help_heading = HEADING, hide_env_values = true)]
    pub jobs: Option<std::num::NonZeroUsize>,
}
