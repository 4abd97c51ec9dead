use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::arguments::{WorkArgs, usage};
use super::child_status::end_as;
use super::help::{Example, examples};
use super::output;
use crate::cluster::image::Staged;
use crate::error::{Hint, suggest};
use crate::manifest::{Task, Tasks};
use crate::profile::driver::Driver;
use crate::profile::{Base, Environ, OneOff, Pick, Profile, PythonScript};
use crate::report;
use crate::store::Store;

const EXAMPLES: &[Example] = &[
    ("Run a command of this project", "mlpkg run python train.py"),
    ("Run the manifest's task `test`, with more arguments", "mlpkg run test -k fast"),
    ("Try a package, and leave the manifest alone", "mlpkg run --with pypi:rich -- python -m rich"),
    ("Run from an image, on a node with no store", "mlpkg run --image env.sqfs -- python train.py"),
];

/// Run a command, a task or a script, or list the tasks
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
    /// Add a package for this run only, as `install` spells it; may be repeated
    #[arg(long, value_name = "SPEC")]
    with: Vec<String>,
    /// Run CMD as a Python script with packages of its own, even if it is executable
    #[arg(long)]
    script: bool,
    /// On a machine with no NVIDIA driver, let GPU frameworks load and compute on the CPU
    #[arg(long)]
    driver_stub: bool,
    /// Run from this file of `export --squashfs`, with no store
    #[arg(long, value_name = "FILE", requires = "command")]
    #[arg(conflicts_with_all = ["profile", "file", "variant", "with", "script", "driver_stub"])]
    image: Option<PathBuf>,
    /// Where the image is mounted or unpacked [default: $MLPKG_STAGE, or a local temporary folder]
    #[arg(long, value_name = "DIR", requires = "image")]
    stage: Option<PathBuf>,
    #[command(flatten)]
    work: WorkArgs,
    /// What to run, and its arguments. A task wins over a command of its name, except after `--`
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if let Some(image) = &self.image {
            return self.run_from(image);
        }
        let store = Store::open_default()?;
        let Some((program, args)) = self.command.split_first() else {
            return list(&self.pick.tasks(&store)?);
        };
        let script = self.own_script(program.as_ref())?;
        let is_script = script.is_some() || is_plain_python(program.as_ref());
        let (profile, project) = self.profiles(&store, script)?;
        profile.enter(&store)?;
        profile.check_local_projects()?;
        let driver = self.driver(&store, &profile)?;
        let driver = driver.as_deref();

        let project = project.as_ref().unwrap_or(&profile);
        let tasks = if self.follows_dashes() { Tasks::default() } else { project.tasks()? };
        let steps = tasks.leading_to(program.to_str().unwrap_or_default());
        if !steps.is_empty() {
            return run_tasks(&profile, project, &steps, args, driver);
        }
        let error = match is_script {
            true => {
                let commands = profile.staged_commands().unwrap_or(profile.root.join("bin"));
                profile.command(commands.join("python"), driver)?.args(&self.command).exec()
            }
            false => profile.command(program, driver)?.args(args).exec(),
        };
        let program = program.to_string_lossy();
        let name = &profile.name;
        Err(match error.kind() {
            ErrorKind::NotFound if is_script => {
                anyhow!("`{name}` has no Python to run {program} with")
                    .hint("run `mlpkg install python`")
            }
            ErrorKind::NotFound => {
                let place =
                    format!("the profile's commands are in {}/bin", profile.link(&store).display());
                anyhow!("there is no command `{program}` in `{name}` or on PATH")
                    .hint(suggest(&program, tasks.0.keys().map(String::as_str)).unwrap_or(place))
            }
            _ => anyhow!(error).context(format!("cannot run `{program}`")),
        })
    }

    fn run_from(&self, image: &Path) -> Result<()> {
        let staged = Staged::new(image, self.stage.as_deref())?;
        let mut environ = Environ::of_process();
        staged.enter(&mut environ)?;
        let program = &self.command[0];
        let error = match is_plain_python(program.as_ref()) {
            true => environ.command(staged.root.join("bin/python")).args(&self.command).exec(),
            false => environ.command(program).args(&self.command[1..]).exec(),
        };
        Err(match error.kind() {
            ErrorKind::NotFound => {
                anyhow!(
                    "there is no command `{}` in {} or on PATH",
                    program.display(),
                    image.display()
                )
            }
            _ => anyhow!(error).context(format!("cannot run `{}`", program.display())),
        })
    }

    /// The script at `path`, if it is to get a closure of its own.
    fn own_script(&self, path: &Path) -> Result<Option<PythonScript>> {
        if self.script {
            return PythonScript::read(path)?
                .map_or_else(|| PythonScript::plain(path), Ok)
                .map(Some);
        }
        if is_plain_file(path) { PythonScript::read(path) } else { Ok(None) }
    }

    /// The profile to run in, and the one that it extends, if any.
    fn profiles(
        &self,
        store: &Store,
        script: Option<PythonScript>,
    ) -> Result<(Profile, Option<Profile>)> {
        let base = match script {
            Some(script) => Base::Script(script),
            None if self.with.is_empty() => return Ok((self.pick.installed(store)?, None)),
            None if self.pick.has_nothing(store) => Base::Nothing,
            None => Base::Profile(self.pick.installed(store)?.into()),
        };
        let one_off = OneOff { base, specs: &self.with };
        let profile = match one_off.find(store)? {
            Some(profile) => profile,
            None => {
                one_off.install(self.work.installer(store, &self.work.network.fetcher(store)?))?
            }
        };
        Ok((profile, if let Base::Profile(project) = one_off.base { Some(*project) } else { None }))
    }

    fn driver(&self, store: &Store, profile: &Profile) -> Result<Option<PathBuf>> {
        let Some(driver) = Driver::find() else {
            return self.driver_stub.then(|| profile.required_stub()).transpose();
        };
        if self.driver_stub {
            report::say("This machine has an NVIDIA driver, so the stub is not used");
        }
        Ok(driver.folder_to_search(store))
    }

    /// clap does not tell whether a `--` came before the command.
    fn follows_dashes(&self) -> bool {
        std::env::args_os().rev().nth(self.command.len()).is_some_and(|word| word == "--")
    }
}

fn is_plain_file(path: &Path) -> bool {
    fs_err::metadata(path)
        .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 == 0)
}

fn is_plain_python(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("py")) && is_plain_file(path)
}

/// Only the last of `steps` gets `args`. The first to fail ends mlpkg with its status.
fn run_tasks(
    profile: &Profile,
    project: &Profile,
    steps: &[(&str, &Task)],
    args: &[OsString],
    driver: Option<&Path>,
) -> Result<()> {
    let Some((&(name, task), before)) = steps.split_last() else { return Ok(()) };
    usage(
        args.is_empty() || !task.run.is_empty(),
        format_args!("the task `{name}` has no command to take arguments"),
    )?;
    let folder = project.record.manifest_path.as_deref().and_then(Path::parent);
    for (name, task) in before {
        report::say(format_args!("Running the task `{name}`"));
        let status = profile.task_command(name, task, folder, &[], driver)?.status();
        let status = status.with_context(|| format!("cannot start the task `{name}`"))?;
        if !status.success() {
            output::error(&anyhow!("the task `{name}` ended with {status}"));
            return end_as(status);
        }
    }
    let error = profile.task_command(name, task, folder, args, driver)?.exec();
    Err(error).with_context(|| format!("cannot start the task `{name}`"))
}

fn list(Tasks(tasks): &Tasks) -> Result<()> {
    usage(!tasks.is_empty(), "give a command to run; there are no tasks to list")?;
    let width = tasks.keys().map(|name| name.chars().count()).max().unwrap_or_default();
    tasks.iter().try_for_each(|(name, Task { run, after, description })| {
        let about = match (&**description, run.lines().next()) {
            ("", Some(command)) => command.into(),
            ("", None) => after.join(", "),
            _ => description.clone(),
        };
        output::line(report::printable(&format!("{name:width$}  {about}")))
    })
}
