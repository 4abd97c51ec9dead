//! Answers a command or an option that mlpkg lacks, above all those of conda, pip, uv and pixi.
//!
//! None is an alias, because each would mean something slightly different here.

use anyhow::anyhow;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::error::{Hint, suggest};

const NEW_PROJECT: &str = "`mlpkg init` starts a project in this folder, and `mlpkg init -p NAME` \
    a named profile; both take `--from environment.yml`";

/// The first words of other tools' commands, the longer ones first, and mlpkg's way.
const COMMANDS: &[(&[&str], &str)] = &[
    (&["env list", "info --envs", "info -e", "envs"], "`mlpkg list --profiles` lists the profiles"),
    (&["env create", "create", "new", "venv", "import"], NEW_PROJECT),
    (&["env remove"], "`mlpkg remove profile:NAME` removes a profile"),
    (&["env update"], "edit mlpkg.toml, and then run `mlpkg install`"),
    (
        &["env export", "pip freeze", "freeze"],
        "mlpkg.lock has every exact version; `mlpkg list` prints them",
    ),
    (
        &["env"],
        "environments are called profiles here: `mlpkg list --profiles` lists them, \
         `mlpkg init` starts one, and `mlpkg shell` enters one",
    ),
    (
        &["add"],
        "`mlpkg install NAME` adds a conda package, and `mlpkg install pypi:NAME` one from PyPI",
    ),
    (
        &["sync", "pip sync"],
        "`mlpkg install` installs what the manifest lists; add `--locked` to refuse a stale lock",
    ),
    (&["pip list", "ls", "show"], "`mlpkg list` lists the packages"),
    (&["pip uninstall", "rm", "delete"], "`mlpkg remove NAME` takes a package out"),
    (&["pip"], "`mlpkg install pypi:NAME` adds a package from PyPI"),
    (&["upgrade"], "`mlpkg update` moves to the newest versions that the manifest allows"),
    (&["outdated"], "`mlpkg list --outdated` lists the packages that have a newer version"),
    (&["clean", "prune"], "`mlpkg gc` frees the space of what nothing uses"),
    (&["info"], "`mlpkg doctor` describes this machine, and `mlpkg list --profiles` the profiles"),
    (&["pack"], "`mlpkg export --tar env.tar.gz` packs a profile"),
    (&["exec"], "`mlpkg run --with SPEC -- CMD` runs a command with more packages"),
    (&["tool", "global"], "`mlpkg install tool:NAME` adds a program that conflicts with nothing"),
    (&["task"], "`mlpkg run` lists the manifest's [tasks], and `mlpkg run TASK` runs one"),
    (&["shell-hook"], "`mlpkg hook --help` shows how to set up your shell"),
    (&["config"], "mlpkg reads your .condarc and pip.conf; a project's settings are in mlpkg.toml"),
    (&["version"], "run `mlpkg --version`"),
];

/// Other tools' options, the command that they are tried on, and mlpkg's way. `None` is any with `-p`.
const OPTIONS: &[(&[&str], Option<&str>, &str)] = &[
    (&["-n", "--name"], None, "`-p NAME` picks a profile by its name"),
    (
        &["--environment", "--feature", "--group"],
        Some("install"),
        "`--variant NAME` picks a variant",
    ),
    (&["-y", "--yes"], None, "leave it out: mlpkg asks no questions"),
    (
        &["-c", "--channel"],
        Some("install"),
        "write `CHANNEL::NAME`, or list the channel in the manifest's `channels`",
    ),
    (
        &["-r", "--requirement"],
        Some("install"),
        "`mlpkg init --from requirements.txt` makes a manifest of such a file",
    ),
    (
        &["-i", "--index-url", "--extra-index-url", "--index"],
        Some("install"),
        "list the index in the manifest's `indexes`",
    ),
    (
        &["-U", "--upgrade"],
        Some("install"),
        "`mlpkg update NAME` moves a package to a newer version",
    ),
    (&["--frozen"], Some("install"), "`--locked` installs the lock as it is"),
    (&["--pypi"], Some("install"), "write `pypi:NAME`"),
    (&["--all"], Some("update"), "with no name, `mlpkg update` moves every package"),
    (&["--all"], Some("remove"), "`mlpkg remove profile:NAME` removes a whole profile"),
];

/// These hand their arguments to the program of their name.
const WRAPPERS: [&str; 2] = ["sbatch", "spark-submit"];

/// A better error than clap's, if there is one. `words` start with the command as it was typed.
pub fn explain(
    refusal: &clap::Error,
    words: &[String],
    mlpkg: &clap::Command,
) -> Option<anyhow::Error> {
    let command = words.first()?;
    let is_known = command == "help" || mlpkg.find_subcommand(command).is_some();
    match (refusal.kind(), refusal.get(ContextKind::InvalidArg)) {
        (ErrorKind::InvalidSubcommand, _) if !is_known => {
            Some(anyhow!("there is no command `{command}`").hint(advise_on_command(words, mlpkg)))
        }
        (ErrorKind::UnknownArgument, Some(ContextValue::String(word)))
            if WRAPPERS.contains(&command.as_str()) =>
        {
            Some(anyhow!("`mlpkg {command}` does not take `{word}` itself").hint(format!(
                "what is meant for {command} goes after `--`: `mlpkg {command} -- {word} ...`"
            )))
        }
        (ErrorKind::UnknownArgument, Some(ContextValue::String(option))) if is_known => {
            let advice = advise_on_option(option, mlpkg.find_subcommand(command)?)?;
            Some(anyhow!("`mlpkg {command}` has no option `{option}`").hint(advice))
        }
        _ => None,
    }
}

fn advise_on_command(words: &[String], mlpkg: &clap::Command) -> String {
    let was_typed =
        |phrase: &&str| phrase.split(' ').eq(words.iter().take(phrase.split(' ').count()));
    if let Some((_, advice)) = COMMANDS.iter().find(|(phrases, _)| phrases.iter().any(was_typed)) {
        return (*advice).into();
    }
    let typed = words[0].to_lowercase();
    let names = || mlpkg.get_subcommands().map(clap::Command::get_name);
    let longer: Vec<_> = names().filter(|name| name.starts_with(&typed)).collect();
    match longer[..] {
        [only] => format!("did you mean `{only}`?"),
        _ => suggest(&typed, names()).unwrap_or_else(|| {
            "`mlpkg --help` lists the commands, and `mlpkg run NAME` runs a program or a task"
                .into()
        }),
    }
}

fn advise_on_option(option: &str, command: &clap::Command) -> Option<&'static str> {
    let picks_profile = command.get_arguments().any(|argument| argument.get_id() == "profile");
    let (_, _, advice) = OPTIONS.iter().find(|(options, only_on, _)| {
        options.contains(&option)
            && only_on.map_or(picks_profile, |name| name == command.get_name())
    })?;
    Some(advice)
}
