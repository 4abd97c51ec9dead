//! The command line. Each command's file parses its arguments, calls the library and prints.

mod activate;
mod allow;
mod arguments;
mod build;
mod cache;
mod check;
mod child_status;
mod completions;
mod copy;
mod deactivate;
mod diff;
mod doctor;
mod export;
mod foreign;
mod gc;
mod generations;
mod global;
mod help;
mod hints;
mod hook;
mod init;
mod install;
mod interrupt;
mod list;
mod lock;
mod log;
mod man;
mod mirror;
mod modulefile;
mod output;
mod path;
mod remove;
mod remove_store;
mod rollback;
mod run;
mod sbatch;
mod search;
mod shell;
mod source;
mod spark_submit;
mod table;
mod tree;
mod update;
mod verify;
mod why;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::global::GlobalArgs;
use crate::cluster::{image, slurm};
use crate::error::render;
use crate::os::{parallel, sandbox};
use crate::remote;
use crate::report;

/// The exit status for a wrong command line, as clap has it.
const WRONG_USAGE: u8 = 2;

/// A hermetic package manager for ML stacks that needs no root
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Install(install::Args),
    #[command(alias = "uninstall")]
    Remove(remove::Args),
    Update(update::Args),
    Lock(lock::Args),

    Run(run::Args),
    Path(path::Args),

    Shell(shell::Args),
    Activate(activate::Args),
    Deactivate(deactivate::Args),
    Allow(allow::Args),
    Hook(hook::Args),
    Completions(completions::Args),
    Man(man::Args),

    Search(search::Args),
    List(list::Args),
    Tree(tree::Args),
    Why(why::Args),
    Diff(diff::Args),
    Generations(generations::Args),
    Rollback(rollback::Args),

    Build(build::Args),
    Log(log::Args),
    Source(source::Args),
    Export(export::Args),
    SparkSubmit(spark_submit::Args),
    Sbatch(sbatch::Args),
    Modulefile(modulefile::Args),
    Copy(copy::Args),
    Mirror(mirror::Args),

    Cache(cache::Args),

    Check(check::Args),
    Doctor(doctor::Args),

    Verify(verify::Args),
    Gc(gc::Args),
    RemoveStore(remove_store::Args),
}

pub fn main() -> ExitCode {
    // mlpkg starts itself with some words that are no part of the command line, so clap never sees them.
    let word = |number| std::env::args_os().nth(number).unwrap_or_default();
    if word(1) == sandbox::HELPER_COMMAND {
        sandbox::run_helper();
    } else if word(1).as_encoded_bytes() == interrupt::COMMAND.to_bytes() {
        return interrupt::clean_up(&word(2).to_string_lossy());
    }
    crate::store::umask::spare_owner();
    completions::answer_if_asked(command_line);
    interrupt::install_handlers();
    let outcome = if word(1) == remote::copy::COMMAND {
        parallel::start_threads().and_then(|()| remote::copy::receive(&word(2)))
    } else if word(1) == image::KEEPER_COMMAND {
        image::keep_mounted(word(2).into())
    } else if word(1) == slurm::JOB_COMMAND {
        slurm::start_job(word(2).as_ref(), std::env::args_os().skip(3).collect()).map(drop)
    } else {
        return obey_command_line();
    };
    outcome.map_or_else(|error| fail(&error, render), |()| ExitCode::SUCCESS)
}

fn obey_command_line() -> ExitCode {
    let matches = match command_line().try_get_matches() {
        Ok(matches) => matches,
        Err(refusal) => return refuse(&refusal),
    };
    let outcome = Cli::from_arg_matches(&matches).map_err(Into::into).and_then(Cli::run);
    let describe = |error: &_| hints::with_users_options(&render(error), &command_line(), &matches);
    outcome.map_or_else(|error| fail(&error, describe), |()| ExitCode::SUCCESS)
}

fn command_line() -> clap::Command {
    help::arranged(Cli::command())
}

/// Ends a run whose command line is wrong, or asks only for help or the version.
fn refuse(refusal: &clap::Error) -> ExitCode {
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    global::apply_colour_among(&words);
    match foreign::explain(refusal, global::from_command_on(&words), &command_line()) {
        Some(error) => output::error(&error),
        None => refusal.exit(),
    }
    ExitCode::from(WRONG_USAGE)
}

fn fail(error: &anyhow::Error, describe: impl Fn(&anyhow::Error) -> String) -> ExitCode {
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        report::insist(usage.to_string().trim_end());
        return ExitCode::from(WRONG_USAGE);
    }
    if let Some(child_status::ChildStatus(status)) = error.downcast_ref() {
        return ExitCode::from(*status);
    }
    // A broken pipe means that the reader of our output has seen enough, as `head` does.
    if error.downcast_ref().map(std::io::Error::kind) != Some(ErrorKind::BrokenPipe) {
        report::insist(describe(error).trim_end());
    }
    ExitCode::FAILURE
}

impl Cli {
    fn run(self) -> Result<()> {
        self.global.apply();
        // These must start fast, in every rank of a job or at every prompt, and compute nothing.
        let only_enters = matches!(
            self.command,
            Command::Run(_)
                | Command::Shell(_)
                | Command::Activate(_)
                | Command::Deactivate(_)
                | Command::Hook(_)
        );
        if !only_enters {
            parallel::start_threads()?;
        }
        dispatch(self.command)
    }
}

fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Init(args) => args.run(),
        Command::Install(args) => args.run(),
        Command::Remove(args) => args.run(),
        Command::Update(args) => args.run(),
        Command::Lock(args) => args.run(),

        Command::Run(args) => args.run(),
        Command::Path(args) => args.run(),

        Command::Shell(args) => args.run(),
        Command::Activate(args) => args.run(),
        Command::Deactivate(args) => args.run(),
        Command::Allow(args) => args.run(),
        Command::Hook(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(command_line()),

        Command::Search(args) => args.run(),
        Command::List(args) => args.run(),
        Command::Tree(args) => args.run(),
        Command::Why(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Generations(args) => args.run(),
        Command::Rollback(args) => args.run(),

        Command::Build(args) => args.run(),
        Command::Log(args) => args.run(),
        Command::Source(args) => args.run(),
        Command::Export(args) => args.run(),
        Command::SparkSubmit(args) => args.run(),
        Command::Sbatch(args) => args.run(),
        Command::Modulefile(args) => args.run(),
        Command::Copy(args) => args.run(),
        Command::Mirror(args) => args.run(),

        Command::Cache(args) => args.run(),

        Command::Check(args) => args.run(),
        Command::Doctor(args) => args.run(),

        Command::Verify(args) => args.run(),
        Command::Gc(args) => args.run(),
        Command::RemoveStore(args) => args.run(),
    }
}
