//! Runs one command in new user, mount, PID, network, IPC and UTS namespaces, without root.
//!
//! A process with threads cannot enter a user namespace, so mlpkg starts itself again as a helper,
//! and sends it the [`Spec`] on its standard input. That pipe then stays open as a lifeline: when
//! mlpkg ends, however it ends, the helper sees the pipe close and takes the build down with it.

mod helper;
pub mod resources;
mod root;
mod spec;

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow};

pub use self::helper::run_helper;
pub use self::spec::{Root, Spec};
use crate::error::Hint;

/// The hidden subcommand that calls [`run_helper`].
pub const HELPER_COMMAND: &str = "internal-sandbox";

/// Fails where a build would, for want of namespaces or of the right to mount in them.
pub fn probe() -> Result<()> {
    // Nothing is written there: the new root is mounted over it, in the sandbox's own sight.
    let root = Root { mount_point: "/etc".into(), ..Root::default() };
    let status = run(&Spec { root: Some(root), ..Spec::default() }, std::io::sink())?;
    anyhow::ensure!(status == 0, "making the sandbox ended with status {status}");
    Ok(())
}

/// Returns the command's status as a shell gives it: 128 and more for a signal. Its output goes to `log`.
pub fn run(spec: &Spec, mut log: impl Write) -> Result<i32> {
    let mut helper = Command::new("/proc/self/exe")
        .arg0("mlpkg")
        .arg(HELPER_COMMAND)
        .env_clear()
        // Ctrl-C reaches mlpkg alone, so that the lifeline is the one way to end.
        .process_group(0)
        .stdin(Stdio::piped())
        // A pipe, because `> /dev/stderr` would empty a file.
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot start the sandbox")?;
    let (mut lifeline, mut output) =
        helper.stdin.take().zip(helper.stdout.take()).context("no pipes")?;
    writeln!(lifeline, "{}", serde_json::to_string(spec)?).context("cannot start the sandbox")?;
    let copied = std::io::copy(&mut output, &mut log);
    drop((lifeline, output));
    let Output { status, stderr, .. } = helper.wait_with_output()?;
    copied.context("cannot write the log")?;
    let complaint = String::from_utf8_lossy(&stderr);
    if !complaint.is_empty() && spec.root.is_some() {
        return Err(anyhow!("cannot make the sandbox: {}", complaint.trim())
            .hint(
                "builds need unprivileged user namespaces: ask the administrators to allow them, \
                 or build on another machine",
            )
            .hint(
                "or pass `--no-sandbox`: the build then sees this machine, and is marked impure",
            ));
    }
    anyhow::ensure!(complaint.is_empty(), "{}", complaint.trim());
    Ok(helper::shell_status(status))
}
