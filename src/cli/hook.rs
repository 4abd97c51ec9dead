use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::help::{Example, noted_examples};
use super::{completions, output};
use crate::error::Hint;
use crate::shell::{Event, Session, Shell};
use crate::store::Store;

const NOTE: &str = "The code includes the completions.";
const EXAMPLES: &[Example] = &[
    ("In ~/.bashrc", "eval \"$(mlpkg hook bash)\""),
    ("In ~/.zshrc", "eval \"$(mlpkg hook zsh)\""),
    ("In ~/.config/fish/config.fish", "mlpkg hook fish | source"),
];

/// Print the shell code for `activate` and the prompt mark
#[derive(clap::Args)]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
pub struct Args {
    /// The shell to print it for
    shell: Shell,
    #[arg(long, hide = true)]
    event: Option<Event>,
    #[command(flatten)]
    caller: Caller,
}

/// The hook passes these, to say that it will evaluate the output.
#[derive(clap::Args)]
pub struct Caller {
    #[arg(long, hide = true)]
    from: Option<Shell>,
    #[arg(long, hide = true)]
    pid: Option<u32>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let Some(event) = self.event else {
            return output::line(self.shell.hook()? + &completions::script(self.shell)?);
        };
        self.caller.answer(|_, session| {
            session.handle(event);
            Ok(())
        })
    }
}

impl Caller {
    /// Prints the code that makes `change` in the calling shell.
    pub fn answer(self, change: impl FnOnce(&Store, &mut Session) -> Result<()>) -> Result<()> {
        let Some((shell, pid)) = self.from.zip(self.pid) else {
            let shell = Shell::of_program(&user_shell()).unwrap_or(Shell::Bash);
            return Err(anyhow!("this shell has not loaded mlpkg's hook")
                .hint(format!("{}, or to your script", shell.setup_advice()))
                .hint("`mlpkg shell` and `mlpkg run` need no hook"));
        };
        let store = Store::open_default()?;
        let mut session = Session::resume(&store, pid)?;
        change(&store, &mut session)?;
        output::line(session.script(shell)?)
    }
}

pub fn user_shell() -> PathBuf {
    std::env::var_os("SHELL").filter(|path| !path.is_empty()).unwrap_or("bash".into()).into()
}
