//! Jobs that get their profile as it was when they were submitted.
//!
//! Slurm is given a wrapper with the directives of the user's script. On the node, that starts a
//! frozen copy of mlpkg, which enters the frozen generation and replaces itself with the script.

mod arguments;
mod job;
pub(super) mod queue;
mod script;
mod submit;

pub(crate) use self::arguments::SbatchArguments;
pub(crate) use self::job::{JOB_COMMAND, start_job};
pub(crate) use self::script::BatchScript;
pub(crate) use self::submit::{IMAGE_FILE, Submission, sbatch};
