use std::ffi::OsString;

use anyhow::{Result, anyhow};

use super::arguments::WorkArgs;
use super::child_status::end_as;
use super::help::{Example, noted_examples};
use crate::cluster::reservation;
use crate::cluster::slurm::{self, BatchScript, IMAGE_FILE, SbatchArguments, Submission};
use crate::error::Hint;
use crate::export::Exporter;
use crate::profile::{Pick, Profile};
use crate::store::Store;
use crate::{doctor, report};

const NOTE: &str = "The job also keeps the editable code as it is now.";
const EXAMPLES: &[Example] = &[
    ("Submit a batch script", "mlpkg sbatch train.sh"),
    (
        "Give sbatch options, and run from each node's own disk",
        "mlpkg sbatch --stage -- --nodes 4 train.sh",
    ),
];

/// Submit a Slurm job that keeps the profile as it is now
#[derive(clap::Args)]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
    /// Run from an image on each node's own disk, which spares the shared file system
    #[arg(long)]
    stage: bool,
    /// Submit even if `doctor` finds that the job would fail on the manifest's target
    #[arg(long)]
    no_doctor: bool,
    #[command(flatten)]
    work: WorkArgs,
    /// The arguments for sbatch; put `--` before them if the first is an option
    #[arg(value_name = "ARGS", trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let arguments = SbatchArguments::parse(self.arguments.clone());
        if arguments.asks_about_sbatch() {
            return end_as(slurm::sbatch(&self.arguments)?);
        }
        let store = Store::open_default()?;
        let profile = self.pick.installed(&store).map_err(|error| {
            match &self.pick.choice.profile {
            Some(name) => error.hint(format!(
                "if `{name}` is a partition, it goes after `--`: `mlpkg sbatch -- -p {name} ...`"
            )),
            None => error,
        }
        })?;
        let script = BatchScript::read(&arguments)?;
        if !self.no_doctor {
            require_health(&store, &profile)?;
        }
        reservation::end_finished(&store, &[])?;
        let fetcher = self.work.network.fetcher(&store)?;
        let spinner = report::spinner("Freezing the profile");
        let frozen = self.work.installer(&store, &fetcher).freeze(profile)?;
        let exporter = Exporter { store: &store, fetcher: &fetcher };
        let image =
            self.stage.then(|| exporter.image_object(&frozen.profile, IMAGE_FILE)).transpose()?;
        drop(spinner);
        end_as(Submission { store: &store, arguments, script, frozen, image }.submit()?)
    }
}

fn require_health(store: &Store, profile: &Profile) -> Result<()> {
    let _spinner = report::spinner("Examining the profile");
    let failures = doctor::failures_on_target(store, profile)?;
    if failures.is_empty() {
        return Ok(());
    }
    let lines: Vec<_> = failures.iter().map(ToString::to_string).collect();
    let problems = report::count(failures.len(), "problem");
    Err(anyhow!(
        "{problems} would make the job fail on the manifest's target\n{}",
        lines.join("\n")
    )
    .hint("pass `--no-doctor` to submit it all the same"))
}
