//! Submits a job so that its driver and executors run a profile's Python.

mod arguments;
mod installation;

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};

use self::arguments::Arguments;
use self::installation::{PROGRAM, Spark};
use super::exporter::Exporter;
use super::options::Format;
use super::python::INTERPRETER;
use crate::error::Hint;
use crate::names::platform::MajorMinor;
use crate::os::disk::write_atomically;
use crate::profile::Profile;
use crate::report;
use crate::text::shell::quote;

/// The folder that executors see an archive as.
const ALIAS: &str = "Python";
/// Spark's own default master.
const LOCAL: &str = "local[*]";
const EXECUTOR_PYTHON: &str = "spark.pyspark.python";
const UPLOAD_PATH: &str = "spark.kubernetes.file.upload.path";
const DRIVER_PYTHON: &str = "spark.pyspark.driver.python";

/// The `spark-submit` command to run for the user's `words`. It exports `profile` if need be.
pub fn submit(exporter: Exporter, profile: &Profile, words: Vec<OsString>) -> Result<Command> {
    profile.enter(exporter.store)?;
    let here = profile.root.join(INTERPRETER);
    ensure!(here.exists(), "`{}` has no Python", profile.name);
    let spark = Spark::find(profile)?;
    let mut arguments = Arguments::parse(words, spark.defaults.as_deref())?;
    let setting = |option, key, variable| {
        let given = arguments.option(option).or(arguments.property(key));
        given.map(String::from).or_else(|| std::env::var(variable).ok())
    };
    let mode = setting("--deploy-mode", "spark.submit.deployMode", "DEPLOY_MODE");
    let master = match setting("--master", "spark.master", "MASTER") {
        Some(master) => master,
        None if spark.defaults.is_none() || mode.as_deref() == Some("cluster") => {
            let error = anyhow!("cannot tell where {} will run the job", spark.program.display());
            return Err(error.hint(
                "pass `--master`, or set SPARK_CONF_DIR to the folder of spark-defaults.conf",
            ));
        }
        None => {
            report::say("No master is set, so the job runs here; for a cluster, pass `--master`");
            // A site's script could still name one, and that cluster would get no archive.
            arguments.set_option("--master", LOCAL.into());
            LOCAL.into()
        }
    };
    if spark.defaults.is_none() {
        report::warn(
            "cannot find spark-defaults.conf, so a deploy mode or archives in it are not known; set SPARK_CONF_DIR",
        );
    }
    let driver_is_remote = mode.as_deref() == Some("cluster") || master == "yarn-cluster";
    if master.starts_with("k8s://") && driver_is_remote && arguments.property(UPLOAD_PATH).is_none()
    {
        return Err(anyhow!("a driver on Kubernetes cannot read the archive from this machine")
            .hint(format!("pass `--conf {UPLOAD_PATH}=URL`, with a bucket or an HDFS folder that both can reach")));
    }
    let here = here.display().to_string();
    let there = if master == "local" || master.starts_with("local[") {
        here.clone()
    } else {
        let on_yarn = master.starts_with("yarn");
        let format =
            if on_yarn { Format::Zip } else { format_outside_yarn(spark.version(profile)?)? };
        let alias = add_archive(&mut arguments, &exporter.cached(profile, format)?, on_yarn);
        format!("./{alias}/{INTERPRETER}")
    };
    let driver = if driver_is_remote { &there } else { &here };
    for (key, python) in [(EXECUTOR_PYTHON, &there), (DRIVER_PYTHON, driver)] {
        if let Some(other) = arguments.property(key) {
            report::warn(format_args!("using the profile's Python, not {key}={other}"));
        }
        arguments.set_property(key, python);
    }
    let mut command = profile.command(&spark.program, None)?;
    command.args(arguments.into_words());
    Ok(command)
}

fn format_outside_yarn(version: MajorMinor) -> Result<Format> {
    if version < MajorMinor(3, 1) {
        let error = anyhow!("Spark {version} ignores `--archives` except on YARN");
        return Err(error.hint(
            "use Spark 3.1 or YARN, or unpack `mlpkg export` on each host and set PYSPARK_PYTHON",
        ));
    }
    // Spark 3 drops the modes of a zip's files.
    Ok(if version < MajorMinor(4, 0) { Format::TarGz } else { Format::Zip })
}

/// Adds `archive` to the user's own, and returns an alias for it that none of those has.
fn add_archive(arguments: &mut Arguments, archive: &Path, on_yarn: bool) -> String {
    // The option hides both properties, so it must take their values over.
    let of_yarn = arguments.property("spark.yarn.dist.archives").filter(|_| on_yarn);
    let lists = match arguments.option("--archives") {
        Some(list) => [Some(list), None],
        None => [arguments.property("spark.archives"), of_yarn],
    };
    let archives = lists.into_iter().flatten().flat_map(|list| list.split(','));
    let mut archives: Vec<_> =
        archives.filter(|archive| !archive.is_empty()).map(String::from).collect();
    let mut alias = ALIAS.to_string();
    while archives.iter().any(|other| other.rsplit(['#', '/']).next() == Some(&alias)) {
        alias.push('_');
    }
    archives.push(format!("file:{}#{alias}", escape(archive)));
    arguments.set_option("--archives", archives.join(","));
    alias
}

/// Spark reads a list of URIs, with commas between them.
fn escape(path: &Path) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED).to_string()
}

/// Writes, beside `zip`, the script that starts its Python where the unpacker drops modes.
pub fn write_launcher(zip: &Path) -> Result<PathBuf> {
    const SCRIPT: &str = include_str!("../scripts/launcher.sh");
    let path = zip.with_file_name(format!("{}.sh", alias_of(zip)));
    let is_ours = |text: Vec<u8>| {
        SCRIPT
            .lines()
            .nth(1)
            .is_some_and(|line| memchr::memmem::find(&text, line.as_bytes()).is_some())
    };
    ensure!(fs_err::read(&path).ok().is_none_or(is_ours), "{} is in the way", path.display());
    write_atomically(&path, SCRIPT.as_bytes())?;
    let mode = fs_err::metadata(&path)?.permissions().mode();
    fs_err::set_permissions(&path, PermissionsExt::from_mode(mode | ((mode & 0o444) >> 2)))?;
    Ok(path)
}

/// The line that submits a job to YARN with `archive`.
pub fn line_to_paste(archive: &Path) -> String {
    let alias = alias_of(archive);
    let archives = quote(&format!("{}#{alias}", escape(archive)));
    format!(
        "{PROGRAM} --master yarn --deploy-mode cluster --archives {archives} \
         --conf {EXECUTOR_PYTHON}=./{alias}/{INTERPRETER} JOB.py"
    )
}

/// `Python` for `Python.zip`, as far as that is safe in a URI and unlike the file's own name.
fn alias_of(archive: &Path) -> &str {
    let name = archive.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let stem = [".zip", ".tar.gz", ".tgz"].iter().find_map(|ending| name.strip_suffix(ending));
    stem.filter(|stem| !stem.is_empty() && escape(Path::new(stem)) == *stem).unwrap_or(ALIAS)
}
