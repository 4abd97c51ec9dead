//! Asks Slurm which jobs it still has.

use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::store::Store;

/// Where a job was sent. Several clusters may share one home, and so one store.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::cluster) struct Queue {
    /// One name, or what the user gave `--clusters`.
    pub cluster: String,
}

impl Queue {
    /// The cluster of this machine, unless the user has chosen `clusters`.
    pub(super) fn new(clusters: Option<String>) -> Self {
        Self { cluster: clusters.unwrap_or_else(own_cluster) }
    }

    /// The paths of the scripts of the jobs that the store's owner has waiting or running.
    pub fn scripts(&self, store: &Store) -> Result<String> {
        let mut squeue = command("squeue");
        squeue.args(["--noheader", "--all", "--format=%o"]);
        squeue.arg(format!("--user={}", fs_err::metadata(store.home())?.uid()));
        if self.cluster != own_cluster() {
            squeue.arg(format!("--clusters={}", self.cluster));
        }
        output_of(squeue)
    }
}

fn own_cluster() -> String {
    let mut scontrol = command("scontrol");
    scontrol.args(["show", "config"]);
    let settings = output_of(scontrol).unwrap_or_default();
    let mut settings = settings.lines().filter_map(|line| line.split_once('='));
    let name = settings.find(|(key, _)| key.trim() == "ClusterName");
    name.map_or("slurm", |(_, name)| name.trim()).into()
}

/// The user's own filters would hide jobs, whose objects would then be removed.
fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"SQUEUE_") || name == "SLURM_CLUSTERS" {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null());
    command
}

fn output_of(mut command: Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        complaint.lines().last().unwrap_or_default()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
