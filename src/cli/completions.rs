use anyhow::Result;
use clap::{Arg, Command};
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};

use super::help::{Example, examples};
use super::output;
use crate::shell::Shell;
use crate::store::Store;

/// The shell sets this when it runs mlpkg to ask for candidates.
const VARIABLE: &str = "MLPKG_COMPLETE";

const EXAMPLES: &[Example] = &[("In ~/.bashrc", "eval \"$(mlpkg completions bash)\"")];

/// Print a shell's completions, for use without the hook
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// The shell to print it for
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<()> {
        output::line(script(self.shell)?)
    }
}

pub fn script(shell: Shell) -> Result<String> {
    let (completer, before, after): (&dyn EnvCompleter, _, _) = match shell {
        Shell::Bash => (&Bash, "", ""),
        // Scripts have no `compdef`, nor has a shell that does not use `compinit`.
        Shell::Zsh => (&Zsh, "if (( $+functions[compdef] )); then\n", "fi\n"),
        Shell::Fish => (&Fish, "", ""),
    };
    let mut code = Vec::new();
    completer.write_registration(VARIABLE, "mlpkg", "mlpkg", "mlpkg", &mut code)?;
    Ok(format!("{before}{}{after}", String::from_utf8(code)?))
}

/// If a shell is asking for candidates, prints them and exits.
pub fn answer_if_asked(command_line: fn() -> Command) {
    CompleteEnv::with_factory(|| with_candidates(command_line())).var(VARIABLE).complete();
}

fn with_candidates(command: Command) -> Command {
    let offer = |arg: Arg| match arg.get_id().as_str() {
        "profile" | "activated" | "entered" => arg.add(ArgValueCandidates::new(installed_profiles)),
        _ => arg,
    };
    command.mut_args(offer).mut_subcommands(with_candidates)
}

fn installed_profiles() -> Vec<CompletionCandidate> {
    let names = Store::open_default().and_then(|store| store.profiles()).unwrap_or_default();
    names.iter().map(|name| CompletionCandidate::new(&**name)).collect()
}
