//! The command line. Each command's file parses its arguments, calls the library and prints.

mod activate;
mod allow;
mod arguments;
mod build;
mod cache;
mod check;
mod completions;
mod copy;
mod deactivate;
mod diff;
mod doctor;
mod export;
mod gc;
mod generations;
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
mod tree;
mod update;
mod verify;
mod why;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::cluster::{image, slurm};
use crate::os::{parallel, sandbox};
use crate::remote;
use crate::report::{self, Verbosity};

/// A hermetic package manager for ML stacks that needs no root
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print only warnings and errors
    #[arg(short, long, global = true, help_heading = "Output")]
    quiet: bool,
    /// Also say what is fetched from where, and why each version is chosen
    #[arg(short, long, global = true, help_heading = "Output", conflicts_with = "quiet")]
    verbose: bool,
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
    completions::answer_if_asked(Cli::command);
    interrupt::install_handlers();
    let outcome = if word(1) == remote::copy::COMMAND {
        parallel::start_threads().and_then(|()| remote::copy::receive(&word(2)))
    } else if word(1) == image::KEEPER_COMMAND {
        image::keep_mounted(word(2).into())
    } else if word(1) == slurm::JOB_COMMAND {
        slurm::start_job(word(2).as_ref(), std::env::args_os().skip(3).collect()).map(drop)
    } else {
        Cli::parse().run()
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader of our output has seen enough, as `head` does.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|it| it.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::FAILURE
        }
        Err(error) => {
            if let Some(usage) = error.downcast_ref::<clap::Error>() {
                usage.exit();
            }
            if let Some(output::ChildStatus(status)) = error.downcast_ref() {
                return ExitCode::from(*status);
            }
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}

impl Cli {
    fn run(self) -> Result<()> {
        report::set_verbosity(match self {
            Self { quiet: true, .. } => Verbosity::Quiet,
            Self { verbose: true, .. } => Verbosity::Verbose,
            _ => Verbosity::Usual,
        });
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
        Command::Man(args) => args.run(Cli::command()),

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
