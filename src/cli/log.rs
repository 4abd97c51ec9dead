use anyhow::Result;

use super::help::{Example, examples};
use crate::build::logs;
use crate::recipes::spec::PackageSpec;
use crate::store::Store;

const EXAMPLES: &[Example] = &[
    ("Read the log of the last build", "mlpkg log"),
    ("Read that of one package", "mlpkg log flex"),
];

/// Print the log of a build
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// Such as `flex` or `source:flex@2.6.4` [default: the last build]
    #[arg(value_name = "PACKAGE")]
    package: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let spec = self
            .package
            .map(|text| text.trim_start_matches("pypi:").parse::<PackageSpec>())
            .transpose()?;
        let label = spec.map(|PackageSpec { name, version, .. }| match version.first_version() {
            Some(version) => format!("{name}-{version}"),
            None => name.to_string(),
        });
        let path = logs::find(&Store::open_default()?, label.as_deref())?;
        std::io::copy(&mut fs_err::File::open(path)?, &mut std::io::stdout())?;
        Ok(())
    }
}
