//! How each shell spells things.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// A fact about files that the shell can test by itself.
pub enum Watch {
    /// The path leads to this folder, or to nothing.
    Leads(PathBuf, Option<PathBuf>),
    Exists(PathBuf),
}

impl Shell {
    /// The dialect of the shell at `program`, if it has a hook.
    pub fn of_program(program: &Path) -> Option<Self> {
        Self::from_str(program.file_name()?.to_str()?, false).ok()
    }

    /// Says which line goes in which file.
    pub fn setup_advice(self) -> &'static str {
        match self {
            Self::Bash => r#"add `eval "$(mlpkg hook bash)"` to ~/.bashrc"#,
            Self::Zsh => r#"add `eval "$(mlpkg hook zsh)"` to ~/.zshrc"#,
            Self::Fish => "add `mlpkg hook fish | source` to ~/.config/fish/config.fish",
        }
    }

    /// The hook's functions. They name this program by its path, so PATH may change.
    pub fn hook(self) -> Result<String> {
        let program = std::env::current_exe().context("cannot find mlpkg's own path")?;
        let functions = match self {
            Self::Bash => concat!(include_str!("hook.sh"), include_str!("hook.bash")),
            Self::Zsh => concat!(include_str!("hook.sh"), include_str!("hook.zsh")),
            Self::Fish => include_str!("hook.fish"),
        };
        Ok(format!("{}\n{functions}", self.assign("_mlpkg_program", program)))
    }

    /// One word for exactly these bytes. It is ASCII, so that no locale can read it otherwise.
    pub fn quote(self, text: impl AsRef<OsStr>) -> String {
        let escape = if self == Self::Fish { r"\X" } else { r"\x" };
        let spell = |&byte: &u8| match byte {
            _ if byte.is_ascii_alphanumeric() || b"+,-./:=_".contains(&byte) => {
                char::from(byte).to_string()
            }
            _ => format!("{escape}{byte:02x}"),
        };
        let word: String = text.as_ref().as_bytes().iter().map(spell).collect();
        match self {
            Self::Fish => format!("''{word}"),
            Self::Bash | Self::Zsh => format!("$'{word}'"),
        }
    }

    /// Sets one of the hook's own variables.
    pub(super) fn assign(self, name: &str, value: impl AsRef<OsStr>) -> String {
        match self {
            Self::Fish => format!("set -g {name} {}", self.quote(value)),
            Self::Bash | Self::Zsh => format!("{name}={}", self.quote(value)),
        }
    }

    /// Defines the function that succeeds while all of `watches` hold.
    pub(super) fn watch(self, watches: &[Watch]) -> String {
        let test = |watch: &Watch| match watch {
            Watch::Leads(path, Some(folder)) => {
                format!(" && _mlpkg_same {} {}", self.quote(path), self.quote(folder))
            }
            Watch::Leads(path, None) => format!(" && test ! -e {}", self.quote(path)),
            Watch::Exists(path) => format!(" && test -e {}", self.quote(path)),
        };
        let tests: String = watches.iter().map(test).collect();
        match self {
            Self::Fish => format!("function _mlpkg_unchanged; true{tests}; end"),
            Self::Bash | Self::Zsh => format!("_mlpkg_unchanged() {{ true{tests}; }}"),
        }
    }
}
