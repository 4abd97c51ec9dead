//! The command line. Each command's file parses its arguments, calls the library and prints.

mod check;
mod gc;
mod generations;
mod install;
mod list;
mod lock;
mod output;
mod path;
mod rollback;
mod run;
mod verify;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::fetch::{Fetcher, Settings};
use crate::store::Store;

/// A hermetic package manager for ML stacks that needs no root
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Install(install::Args),
    Lock(lock::Args),

    Run(run::Args),
    Path(path::Args),

    List(list::Args),
    Generations(generations::Args),
    Rollback(rollback::Args),

    Check(check::Args),

    Verify(verify::Args),
    Gc(gc::Args),
}

/// For the commands that may download.
#[derive(clap::Args)]
struct NetworkArgs {
    /// Use only the store, cached indexes and `file:` mirrors
    #[arg(long)]
    offline: bool,
}

impl NetworkArgs {
    fn fetcher(&self, store: &Store) -> Result<Fetcher> {
        Ok(Fetcher::new(Settings::load()?, store.cache_folder(), self.offline))
    }
}

pub fn main() -> ExitCode {
    match dispatch(Cli::parse().command) {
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
            let _ = write!(std::io::stderr(), "{}", crate::error::render(&error));
            ExitCode::FAILURE
        }
    }
}

fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Install(args) => args.run(),
        Command::Lock(args) => args.run(),

        Command::Run(args) => args.run(),
        Command::Path(args) => args.run(),

        Command::List(args) => args.run(),
        Command::Generations(args) => args.run(),
        Command::Rollback(args) => args.run(),

        Command::Check(args) => args.run(),

        Command::Verify(args) => args.run(),
        Command::Gc(args) => args.run(),
    }
}
