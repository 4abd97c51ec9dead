//! The start of a frozen job, on its first node.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::cluster::image::Staged;
use crate::error::Hint;
use crate::manifest::Tasks;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::profile::{
    ACTIVE_VARIABLE, Environ, JOB_COMMANDS_VARIABLE, JOB_TASKS_VARIABLE, JOB_VARIABLE, Profile,
    VARIANT_VARIABLE,
};
use crate::recipes::variables::Value;
use crate::store::{Generation, Store};

/// The hidden subcommand that calls [`start_job`].
pub(crate) const JOB_COMMAND: &str = "internal-job";
/// The file that holds a [`FrozenJob`], beside its script.
pub(super) const JOB_FILE: &str = ".job.json";
/// Names the modules that Python takes from the snapshots, even in a project's own folder.
const MODULES_VARIABLE: &str = "MLPKG_JOB_MODULES";
const OWN_VARIABLES: [&str; 6] = [
    "MLPKG_HOME",
    ACTIVE_VARIABLE,
    JOB_VARIABLE,
    JOB_COMMANDS_VARIABLE,
    JOB_TASKS_VARIABLE,
    MODULES_VARIABLE,
];

#[derive(Serialize, Deserialize)]
pub(super) struct FrozenJob {
    pub home: PathBuf,
    pub profile: ProfileName,
    pub number: u32,
    pub object: ObjectName,
    pub modules: BTreeSet<String>,
    pub tasks: Tasks,
    pub image: Option<JobImage>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct JobImage {
    pub file: PathBuf,
    /// Holds a script for each command, which stages the image on whichever node it is run.
    pub commands: PathBuf,
}

/// Replaces this process with `script`.
pub(crate) fn start_job(script: &Path, arguments: Vec<OsString>) -> Result<Infallible> {
    let job = fs_err::read(script.with_file_name(JOB_FILE)).context("cannot find the frozen job");
    let job = job.hint("MLPKG_HOME must be on a file system that the nodes share")?;
    let job: FrozenJob = serde_json::from_slice(&job)?;
    let mut environ = Environ::of_process();
    let before = Environ::of_process();
    let mut names = job.enter(&mut environ)?;
    names.extend(
        environ.changes_from(&before).iter().map(|(name, _)| name.to_string_lossy().into()),
    );
    pass_to_steps(&mut environ, names);
    let error = environ.command(script).args(arguments).exec();
    Err(error)
        .context("cannot start the batch script")
        .hint("check the interpreter in its first line")
}

impl FrozenJob {
    /// Returns the names of the variables that the job needs, some of which were set already.
    fn enter(&self, environ: &mut Environ) -> Result<BTreeSet<String>> {
        let Self { home, profile, number, object, modules, tasks, image } = self;
        let mut names = BTreeSet::from(OWN_VARIABLES.map(String::from));
        if let Some(JobImage { file, commands }) = image {
            names.extend(Staged::new(file, None)?.enter(environ)?);
            // The other nodes have no copy yet, so `srun` must not be given this node's paths.
            let first = Value::Folders(vec![commands.display().to_string()]);
            environ.set("PATH", Some(first.over(environ.get("PATH"))));
        } else {
            let store = Store::open(home)?;
            let generation = Generation {
                number: *number,
                object: object.clone(),
                created: jiff::Timestamp::now(),
            };
            let profile = Profile::at(&store, profile, generation)?;
            profile.require_usable(&store)?;
            let variables = profile.variables_with_driver(&store)?;
            environ.apply(&profile, &variables)?;
            names.extend(variables.iter().map(|(name, _)| name.to_string()));
        }
        environ.set("MLPKG_HOME", Some(home.into()));
        // The active profile's name holds the variant, and that of the submitter's shell must not win.
        environ.set(ACTIVE_VARIABLE, Some(profile.to_string().into()));
        environ.set(VARIANT_VARIABLE, None);
        environ
            .set(JOB_COMMANDS_VARIABLE, image.as_ref().map(|image| image.commands.clone().into()));
        environ.set(JOB_VARIABLE, Some(format!("{profile}/{number}/{object}").into()));
        environ.encode(JOB_TASKS_VARIABLE, tasks)?;
        // A job that another one submits has that one's snapshots, and inherits their names.
        if !modules.is_empty() {
            environ.set(
                MODULES_VARIABLE,
                Some(Vec::from_iter(modules.iter().cloned()).join(":").into()),
            );
        }
        Ok(names)
    }
}

/// After `--export=NONE` or a list, `srun` passes on only the variables that it is told to.
fn pass_to_steps(environ: &mut Environ, names: BTreeSet<String>) {
    const VARIABLE: &str = "SLURM_EXPORT_ENV";
    let Some(exported) = environ.get(VARIABLE) else { return };
    let exported = exported.to_string_lossy();
    if exported.split(',').any(|word| word.eq_ignore_ascii_case("ALL")) {
        return;
    }
    let is_empty = ["NONE", "NIL"].iter().any(|word| exported.eq_ignore_ascii_case(word));
    let mut words: Vec<_> = names.into_iter().filter(|name| environ.get(name).is_some()).collect();
    words.extend((!is_empty).then(|| exported.to_string()));
    environ.set(VARIABLE, Some(words.join(",").into()));
}
