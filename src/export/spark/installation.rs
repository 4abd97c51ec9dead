//! Finds the Spark that a job will be submitted to, and asks it about itself.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};

use crate::error::Hint;
use crate::names::platform::MajorMinor;
use crate::profile::Profile;

pub(super) const PROGRAM: &str = "spark-submit";
const DEFAULTS: &str = "spark-defaults.conf";

pub(super) struct Spark {
    pub program: PathBuf,
    /// Where `spark-defaults.conf` would be. It is `None` behind a wrapper that does not tell.
    pub defaults: Option<PathBuf>,
}

impl Spark {
    /// In SPARK_HOME, else on PATH, as both are in `profile`.
    pub fn find(profile: &Profile) -> Result<Self> {
        let inside = profile.variables()?.resolve(|name| std::env::var_os(name));
        let variable = |name: &str| {
            let value = inside.get(name).cloned().or_else(|| std::env::var_os(name));
            value.filter(|value| !value.is_empty()).map(PathBuf::from)
        };
        let home = variable("SPARK_HOME");
        let path = variable("PATH").unwrap_or_default();
        let folders = home.iter().map(|home| home.join("bin")).chain(std::env::split_paths(&path));
        let program =
            (folders.map(|folder| folder.join(PROGRAM)).find(|program| program.is_file()))
                .with_context(|| format!("there is no `{PROGRAM}` in SPARK_HOME or on PATH"))
                .hint("set SPARK_HOME to the cluster's Spark")?;
        let real = fs_err::canonicalize(&program)?;
        let own_folder = real.ancestors().nth(2).filter(|folder| is_sparks(folder));
        let settings = variable("SPARK_CONF_DIR")
            .or_else(|| Some(home.as_deref().or(own_folder)?.join("conf")));
        let mut spark = Self { program, defaults: settings.map(|folder| folder.join(DEFAULTS)) };
        if spark.defaults.is_none() {
            spark.defaults = settings_in_launch_command(&spark.banner(profile)?)
                .map(|folder| folder.join(DEFAULTS));
        }
        Ok(spark)
    }

    pub fn version(&self, profile: &Profile) -> Result<MajorMinor> {
        let banner = self.banner(profile)?;
        // It ends a line of the logo. Scala's and Java's versions follow on lines of text.
        let mut lines = banner.lines().filter_map(|line| line.split_once("  version "));
        let version = lines.find_map(|(_, version)| version.parse().ok());
        version.with_context(|| {
            format!("`{} --version` names no version\n{banner}", self.program.display())
        })
    }

    fn banner(&self, profile: &Profile) -> Result<String> {
        let mut command = profile.command(&self.program, None)?;
        let output = command
            .arg("--version")
            .env("SPARK_PRINT_LAUNCH_COMMAND", "1")
            .stdin(Stdio::null())
            .output();
        let output = output.with_context(|| format!("cannot run {}", self.program.display()))?;
        Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
    }
}

/// A distribution such as Bigtop has a wrapper in /usr/bin, far from Spark's own folder.
fn is_sparks(folder: &Path) -> bool {
    ["conf", "jars"].iter().any(|name| folder.join(name).is_dir())
}

/// Spark's class path has its folder of settings just before its jars.
fn settings_in_launch_command(banner: &str) -> Option<PathBuf> {
    let command = banner.lines().find_map(|line| line.strip_prefix("Spark Command: "))?;
    let class_path: Vec<_> = command.split_once(" -cp ")?.1.split(' ').next()?.split(':').collect();
    let has_defaults = class_path.iter().find(|folder| Path::new(folder).join(DEFAULTS).exists());
    let before_jars =
        || class_path.windows(2).find(|pair| pair[1].ends_with("/jars/*")).map(|pair| &pair[0]);
    has_defaults.or_else(before_jars).map(PathBuf::from)
}
