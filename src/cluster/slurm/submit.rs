//! Reserves all that a job needs, and hands it to sbatch.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result};

use super::arguments::SbatchArguments;
use super::job::{FrozenJob, JOB_COMMAND, JOB_FILE, JobImage};
use super::queue::Queue;
use super::script::BatchScript;
use crate::archive::squashfs::Squashfs;
use crate::cluster::reservation::{Reason, Reservation};
use crate::error::Hint;
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::os::disk::{self, process};
use crate::plan::derivation::Derivation;
use crate::profile::{Environ, Frozen};
use crate::store::Store;
use crate::store::listing::{Header, Kind};
use crate::text::shell::quote;

/// The name of the image in its object.
pub(crate) const IMAGE_FILE: &str = "profile.sqfs";
const PROGRAM_FILE: &str = "mlpkg";

pub(crate) struct Submission<'a> {
    pub store: &'a Store,
    pub arguments: SbatchArguments,
    pub script: BatchScript,
    pub frozen: Frozen,
    /// The object with [`IMAGE_FILE`], if the job is to run from that.
    pub image: Option<ObjectName>,
}

impl Submission<'_> {
    /// Returns sbatch's own status. What that prints goes straight to the user.
    pub fn submit(self) -> Result<ExitStatus> {
        let Self { store, arguments, script, frozen, image } = &self;
        let Frozen { profile, modules } = frozen;
        let program = own_program(store)?;
        let commands =
            image.as_ref().map(|image| staging_commands(store, &program, image)).transpose()?;
        let objects =
            [Some(&profile.generation.object), Some(&program), image.as_ref(), commands.as_ref()];
        let objects: Vec<_> = objects.into_iter().flatten().collect();

        let submitter = process::own_id()?;
        let id = format!("job-{:016x}", RandomState::new().hash_one(&submitter));
        let reason = Reason::Job { queue: self.queue(), submitter };
        let reservation = Reservation::new(store, id, &reason, &objects)?;
        let job = FrozenJob {
            home: store.home().into(),
            profile: profile.name.clone(),
            number: profile.generation.number,
            object: profile.generation.object.clone(),
            modules: modules.clone(),
            tasks: profile.tasks()?,
            image: image.as_ref().zip(commands.as_ref()).map(|(image, commands)| JobImage {
                file: store.path(image).join(IMAGE_FILE),
                commands: store.path(commands).join("bin"),
            }),
        };
        let program = store.path(&program).join(PROGRAM_FILE);
        let wrapper = write_files(&reservation.folder(), &job, script, &program)?;

        let mut words = arguments.options.clone();
        words.push(wrapper.into());
        words.extend(arguments.rest.iter().skip(1).cloned());
        // A failure may come after the job was queued, so only the queue can end the reservation.
        sbatch(&words).inspect_err(|_| drop(reservation.end()))
    }

    /// The command line wins over the variable, and that over the script.
    fn queue(&self) -> Queue {
        const NAMES: [&str; 3] = ["clusters", "cluster", "M"];
        let clusters = (self.arguments.value(&NAMES).map(OsString::from))
            .or_else(|| std::env::var_os("SBATCH_CLUSTERS").or(std::env::var_os("SLURM_CLUSTERS")))
            .or_else(|| self.script.options().value(&NAMES).map(OsString::from));
        Queue::new(clusters.map(|names| names.to_string_lossy().into()))
    }
}

/// Runs the site's own sbatch, outside any profile that is active.
pub(crate) fn sbatch(words: &[OsString]) -> Result<ExitStatus> {
    let mut environ = Environ::of_process();
    environ.undo();
    let status = environ.command("sbatch").args(words).status();
    status
        .context("cannot run sbatch")
        .hint("run this on a login node, with Slurm's commands on PATH")
}

/// Returns the path of the wrapper, which has the script's name so that the job gets that too.
fn write_files(
    folder: &Path,
    job: &FrozenJob,
    script: &BatchScript,
    program: &Path,
) -> Result<PathBuf> {
    let copy = folder.join(&script.name);
    disk::write_file(folder.join(JOB_FILE), serde_json::to_vec(job)?)?;
    disk::write_file(&copy, &script.text)?;
    disk::set_mode(&copy, 0o700)?;

    // dash would drop the functions that bash exports, such as `module`.
    let shell = if Path::new("/bin/bash").exists() { "#!/bin/bash\n" } else { "#!/bin/sh\n" };
    let word = |path: &Path| shlex::bytes::try_quote(path.as_os_str().as_bytes()).map(Vec::from);
    let command =
        [b"exec".into(), word(program)?, JOB_COMMAND.into(), word(&copy)?, b"\"$@\"\n".into()];
    let wrapper = folder.join(".wrapper").join(&script.name);
    fs_err::create_dir(folder.join(".wrapper"))?;
    disk::write_file(&wrapper, [shell.into(), script.directives(), command.join(&b' ')].concat())?;
    Ok(wrapper)
}

/// A copy of this mlpkg, since the nodes may not see the user's, and that may be replaced.
fn own_program(store: &Store) -> Result<ObjectName> {
    let open = || fs_err::File::open("/proc/self/exe");
    let hash = Blake3::from(blake3::Hasher::new().update_reader(open()?)?.finalize());
    store.realise(&Derivation::of_own_files(PROGRAM_FILE, hash), |draft| {
        draft.add_file(RelPath::new(PROGRAM_FILE)?, true, open()?)?;
        Ok(Header::new(Kind::Package))
    })
}

/// An object with a name in `bin` for each of the image's commands, all for one script.
fn staging_commands(store: &Store, program: &ObjectName, image: &ObjectName) -> Result<ObjectName> {
    let image = store.path(image).join(IMAGE_FILE);
    let script = format!(
        "#!/bin/sh\nexec {} run --quiet --image {} -- \"${{0##*/}}\" \"$@\"\n",
        quote(&store.path(program).join(PROGRAM_FILE).to_string_lossy()),
        quote(&image.to_string_lossy())
    );
    store.realise(&Derivation::of_own_files("commands", Blake3::of(&script)), |draft| {
        draft.add_file(RelPath::new("start")?, true, script.as_bytes())?;
        for path in Squashfs::open(&image)?.programs()? {
            if path.folder() == "bin" && !path.file_name().starts_with('.') {
                draft.add_symlink(path, "../start".into())?;
            }
        }
        Ok(Header::new(Kind::Package))
    })
}
