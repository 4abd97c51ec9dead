//! Errors say what failed (the chain of causes) and what to do next (hints).

mod misspelling;

use std::fmt::{self, Write};
use std::io::{self, ErrorKind};

pub(crate) use self::misspelling::suggest_several;
pub use self::misspelling::{closest, suggest};

/// Attaches advice that is printed after the error, as `hint: ...`.
pub trait Hint {
    type Output;

    fn hint(self, advice: impl Into<String>) -> Self::Output;
}

impl Hint for anyhow::Error {
    type Output = Self;

    fn hint(self, advice: impl Into<String>) -> Self {
        Self::new(Hinted { error: self, advice: advice.into() })
    }
}

impl<T, E: Into<anyhow::Error>> Hint for Result<T, E> {
    type Output = anyhow::Result<T>;

    fn hint(self, advice: impl Into<String>) -> anyhow::Result<T> {
        self.map_err(|error| error.into().hint(advice))
    }
}

/// Stands in a chain of causes exactly where `error` would.
#[derive(Debug)]
struct Hinted {
    error: anyhow::Error,
    advice: String,
}

impl fmt::Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.error)
    }
}

impl std::error::Error for Hinted {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

/// A failure that comes of names that no channel or index has, and that may thus be misspelt.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct UnknownNames {
    pub message: String,
    pub names: Vec<String>,
}

impl UnknownNames {
    pub fn behind(error: &anyhow::Error) -> Option<&Self> {
        error.chain().find_map(|cause| match cause.downcast_ref::<Hinted>() {
            Some(hinted) => Self::behind(&hinted.error),
            None => cause.downcast_ref(),
        })
    }
}

/// The text that the user sees: the failure, its causes indented, then the hints.
pub fn render(error: &anyhow::Error) -> String {
    let mut text = String::new();
    let mut hints = Vec::<&str>::new();
    let mut is_full = false;
    for (depth, cause) in error.chain().enumerate() {
        for (number, line) in cause.to_string().lines().enumerate() {
            let lead = if depth + number == 0 { "error: " } else { "  " };
            let _ = writeln!(text, "{lead}{line}");
        }
        let mut hinted = cause.downcast_ref::<Hinted>();
        is_full |= is_lack_of_space(cause);
        while let Some(Hinted { error, advice }) = hinted {
            is_full |= lacks_space(error);
            hints.push(advice);
            hinted = error.chain().next().and_then(|inner| inner.downcast_ref());
        }
    }
    // Any write may meet it, and then the advice that the writer had in mind is beside the point.
    if is_full {
        hints = vec!["make room, as `mlpkg gc --older-than 30d` does in the store, and try again"];
    }
    for hint in hints.into_iter().rev() {
        let _ = writeln!(text, "hint: {hint}");
    }
    crate::report::printable(&text)
}

/// Whether a full disk or quota is behind `error`.
pub(crate) fn lacks_space(error: &anyhow::Error) -> bool {
    error.chain().any(is_lack_of_space)
}

fn is_lack_of_space(cause: &(dyn std::error::Error + 'static)) -> bool {
    let kind = cause.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_follow_the_causes_innermost_first() {
        let error = anyhow::anyhow!("disk full").hint("free space").hint("or run gc");
        let error = error.context("cannot unpack a").hint("try again");
        assert_eq!(
            render(&error),
            "error: cannot unpack a\n  disk full\nhint: free space\nhint: or run gc\nhint: try again\n"
        );
    }
}
