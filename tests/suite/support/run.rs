//! Runs a command, and makes claims about how it went.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigHandler, Signal, signal};

#[must_use = "nothing has run yet"]
pub struct Run(Command);

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub(super) fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // The tests themselves may have been started with SIGINT ignored.
        // SAFETY: `signal` is async-signal-safe, and no handler is installed.
        unsafe { command.pre_exec(|| Ok(signal(Signal::SIGINT, SigHandler::SigDfl).map(drop)?)) };
        Self(command)
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    /// In the background, with pipes for all three streams.
    pub fn spawn(mut self) -> Child {
        self.0.stdin(Stdio::piped()).spawn().unwrap()
    }

    pub fn output(&mut self) -> Output {
        self.0.output().unwrap().into()
    }

    #[track_caller]
    pub fn succeeds(self) -> Output {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self) -> Output {
        self.exits(1)
    }

    #[track_caller]
    pub fn exits(mut self, expected: i32) -> Output {
        let output = self.output();
        let Output { status, stdout, stderr } = &output;
        let args: Vec<_> = self.0.get_args().collect();
        assert!(
            *status == Some(expected),
            "{args:?} ended with {status:?}, not {expected}\n--- stdout\n{stdout}--- stderr\n{stderr}"
        );
        output
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Output {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn failed(self) -> Self {
        assert_eq!(self.status, Some(1), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr holds `part`.
    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert!(self.stderr.contains(part), "no `{part}` in stderr:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn never_says(self, part: &str) -> Self {
        assert!(!self.stderr.contains(part), "`{part}` in stderr:\n{}", self.stderr);
        self
    }

    /// Asserts that stdout holds `part`.
    #[track_caller]
    pub fn prints(self, part: &str) -> Self {
        assert!(self.stdout.contains(part), "no `{part}` in stdout:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
