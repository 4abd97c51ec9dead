//! The user's own `ssh`, with all of their configuration that a plain pipe can live with.

use std::process::{Command, Stdio};
use std::str::FromStr;

use anyhow::{Context, Result};

use super::Host;

/// Settings that are meant for logging in by hand, each with the option that lifts it. An option is
/// passed only where it is needed, because an old ssh refuses those that it does not know.
const IN_THE_WAY: [(&str, &str); 4] = [
    ("remotecommand", "-oRemoteCommand=none"),
    ("localforward", "-oClearAllForwardings=yes"),
    ("remoteforward", "-oClearAllForwardings=yes"),
    ("dynamicforward", "-oClearAllForwardings=yes"),
];

#[derive(Clone)]
pub struct Ssh {
    program: String,
    options: Vec<String>,
}

impl FromStr for Ssh {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = shlex::split(text).context("a quote is not closed")?.into_iter();
        Ok(Self { program: words.next().context("it is empty")?, options: words.collect() })
    }
}

impl Ssh {
    /// Starts `sh` on `host`, to read a script from stdin. No login shell has to parse more than that.
    pub fn shell_on(&self, host: &Host) -> Command {
        let shown = self.command(&["-G"], host).stdin(Stdio::null()).output();
        let shown = shown.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
        let settings = shown.unwrap_or_default();
        let is_set = |key| settings.lines().any(|line| line.split(' ').next() == Some(key));
        // A terminal would garble the bytes.
        let mut options = vec!["-T"];
        options.extend(IN_THE_WAY.iter().filter(|(key, _)| is_set(key)).map(|(_, option)| option));
        let mut command = self.command(&options, host);
        command.arg("exec /bin/sh");
        command
    }

    fn command(&self, options: &[&str], host: &Host) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.options).args(options).arg("--").arg(host.to_string());
        command
    }
}
