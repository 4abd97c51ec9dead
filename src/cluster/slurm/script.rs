//! The batch script that the user means: a file, the text of `--wrap`, or the standard input.

use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::arguments::SbatchArguments;
use crate::binary::shebang::Script;
use crate::error::Hint;
use crate::report;

/// This is the most that Slurm can be configured to take.
const MAX_SIZE_MIB: u64 = 512;

pub(crate) struct BatchScript {
    /// Slurm names the job after it.
    pub(super) name: OsString,
    pub(super) text: Vec<u8>,
}

impl BatchScript {
    pub fn read(arguments: &SbatchArguments) -> Result<Self> {
        if let Some(command) = arguments.wrap() {
            ensure!(
                arguments.rest.is_empty(),
                "`--wrap` takes the place of a script, so give only one"
            );
            let text = [b"#!/bin/sh\n", command.as_bytes(), b"\n"].concat();
            return Self::new("wrap".as_ref(), &*text).context("cannot use the text of `--wrap`");
        }
        let Some(named) = arguments.rest.first().map(Path::new) else {
            // A misspelt option takes the script's name for its value, and mlpkg would seem to hang.
            if std::io::stdin().is_terminal() {
                report::say("No script is named, so it is read from the terminal until Ctrl-D");
            }
            return Self::new("sbatch".as_ref(), std::io::stdin())
                .context("cannot use the standard input as the batch script")
                .hint("if you named a script, write each option before it as `--name=value`");
        };
        let read = || {
            Self::new(
                named.file_name().unwrap_or_default(),
                fs_err::File::open(find(named, arguments))?,
            )
        };
        read().with_context(|| format!("cannot use {} as the batch script", named.display()))
    }

    /// sbatch sees only the wrapper, so what it would refuse is refused here.
    fn new(name: &OsStr, input: impl Read) -> Result<Self> {
        let mut text = Vec::new();
        input.take((MAX_SIZE_MIB << 20) + 1).read_to_end(&mut text)?;
        ensure!(text.len() as u64 <= MAX_SIZE_MIB << 20, "it is larger than {MAX_SIZE_MIB} MiB");
        ensure!(!text.trim_ascii().is_empty(), "it is empty");
        ensure!(!text.starts_with("\u{feff}".as_bytes()), "it starts with a byte order mark");
        ensure!(!text.contains(&0), "it has a NUL character, as a program or a UTF-16 file does");
        if memchr::memmem::find(&text, b"\r\n").is_some() {
            return Err(anyhow!("it has DOS line breaks").hint("convert it with `dos2unix`"));
        }
        let script =
            Script::parse(&text).context("its first line is not one such as `#!/bin/bash`")?;
        if script.argument.split(' ').any(|word| word == "--login" || word.starts_with("-l")) {
            report::warn(
                "the script starts a login shell, whose startup files may reset PATH; \
                 `mlpkg run` in the script gets the frozen profile in any case",
            );
        }
        if let Some(command) = activation_in(&String::from_utf8_lossy(&text)) {
            report::warn(format_args!(
                "`{command}` in the script would put another environment before the frozen \
                 profile, in which the job starts; take that command out"
            ));
        }
        Ok(Self { name: name.into(), text })
    }

    /// The comments before the first command, among which Slurm looks for `#SBATCH` lines.
    pub(super) fn directives(&self) -> Vec<u8> {
        let lines = self.text.split(|&byte| byte == b'\n').skip(1);
        let comments =
            lines.take_while(|line| line.trim_ascii().first().is_none_or(|&byte| byte == b'#'));
        comments.flat_map(|line| [line, b"\n"]).flatten().copied().collect()
    }

    /// The options that its `#SBATCH` lines give.
    pub(super) fn options(&self) -> SbatchArguments {
        let directives = self.directives();
        let directives = String::from_utf8_lossy(&directives);
        let lines = directives.lines().filter_map(|line| line.strip_prefix("#SBATCH"));
        let words = lines.filter_map(shlex::split).flatten();
        SbatchArguments::parse(words.map(OsString::from).collect())
    }
}

/// The first command that activates a conda environment or a venv.
fn activation_in(script: &str) -> Option<&str> {
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut commands = lines.flat_map(|line| line.split([';', '&'])).map(str::trim);
    commands.find(|command| match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["conda" | "mamba" | "micromamba", "activate", ..] => true,
        ["source" | ".", file, ..] => file.trim_end_matches(['"', '\'']).ends_with("activate"),
        _ => false,
    })
}

/// sbatch also looks in the job's folder and on PATH.
fn find(named: &Path, arguments: &SbatchArguments) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [Some("".as_ref()), arguments.value(&["chdir", "D"])].into_iter().flatten();
    let mut places = folders
        .map(PathBuf::from)
        .chain(std::env::split_paths(&path))
        .map(|folder| folder.join(named));
    places.find(|place| place.exists()).unwrap_or(named.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_activates_another_environment_is_found() {
        for command in ["conda activate old", "source activate old", ". \"$V/bin/activate\""] {
            assert_eq!(activation_in(&format!("cd x && {command}; ls")), Some(command));
            assert_eq!(activation_in(&format!("# cd x; {command}\necho {command}")), None);
        }
    }
}
