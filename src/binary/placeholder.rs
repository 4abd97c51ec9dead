//! Writes a real prefix where a package has the stand-in that it was built with.

use std::io::{BufRead, Read, Write};

use anyhow::{Result, ensure};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::binary::shebang;

/// The stand-in in the text files that mlpkg itself writes into objects.
pub const OWN_PREFIX: &str = "/mlpkg-prefix-placeholder";

/// A package chooses its stand-in, and one of a single letter would multiply a file.
const MAX_GROWTH_MIB: usize = 256;
const PIECE_SIZE: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placeholder {
    pub prefix: String,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// The file may change its length.
    Text,
    /// The prefix is in C strings, and no offset may move.
    Binary,
}

impl Placeholder {
    pub fn own() -> Self {
        Self { prefix: OWN_PREFIX.into(), mode: Mode::Text }
    }

    pub fn has_room_for(&self, prefix: &str) -> bool {
        self.mode == Mode::Text || prefix.len() <= self.prefix.len()
    }

    /// Hands `input` to `take` in pieces that can be filled one by one, so that a library of any size
    /// takes little memory.
    pub fn in_pieces(
        &self,
        mut input: impl BufRead,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let size = if self.mode == Mode::Binary { PIECE_SIZE } else { u64::MAX };
        let mut piece = Vec::new();
        while input.by_ref().take(size).read_to_end(&mut piece)? > 0 {
            input.read_until(0, &mut piece)?;
            take(&piece)?;
            piece.clear();
        }
        Ok(())
    }

    /// Copies `contents` to `out` with `prefix` in place of the stand-in.
    pub fn fill(&self, contents: &[u8], prefix: &str, out: &mut impl Write) -> Result<()> {
        ensure!(!self.prefix.is_empty(), "its placeholder is empty");
        ensure!(self.has_room_for(prefix), "its placeholder is shorter than {prefix}");
        let old = self.prefix.as_bytes();
        let new = prefix.as_bytes();
        let mut rest = contents;
        match self.mode {
            Mode::Text => {
                let growth =
                    memmem::find_iter(contents, old).count() * new.len().saturating_sub(old.len());
                ensure!(
                    growth <= MAX_GROWTH_MIB << 20,
                    "the prefix would make it over {MAX_GROWTH_MIB} MiB larger"
                );
                if let Some(script) = shebang::Script::parse(contents)
                    && script.interpreter.starts_with(&self.prefix)
                {
                    let interpreter = script.interpreter.replace(&self.prefix, prefix);
                    let argument = script.argument.replace(&self.prefix, prefix);
                    out.write_all(script.header(&interpreter, &argument).as_bytes())?;
                    rest = script.body;
                }
                out.write_all(&replace(rest, old, new))?;
            }
            Mode::Binary => {
                let finder = memmem::Finder::new(old);
                while let Some(start) = finder.find(rest) {
                    let after = start + old.len();
                    let end = memchr::memchr(0, &rest[after..]).map_or(rest.len(), |n| after + n);
                    let mut string = replace(&rest[start..end], old, new);
                    string.resize(end - start, 0);
                    out.write_all(&rest[..start])?;
                    out.write_all(&string)?;
                    rest = &rest[end..];
                }
                out.write_all(rest)?;
            }
        }
        Ok(())
    }
}

/// Does for bytes what `str::replace` does for text.
pub fn replace(contents: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut result = Vec::with_capacity(contents.len());
    let mut copied = 0;
    for start in memmem::find_iter(contents, old) {
        result.extend_from_slice(&contents[copied..start]);
        result.extend_from_slice(new);
        copied = start + old.len();
    }
    result.extend_from_slice(&contents[copied..]);
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(mode: Mode, contents: &str, prefix: &str) -> Result<String> {
        let mut out = Vec::new();
        Placeholder { prefix: "/stand-in".into(), mode }.fill(
            contents.as_bytes(),
            prefix,
            &mut out,
        )?;
        Ok(String::from_utf8(out)?)
    }

    #[test]
    fn text_may_grow() {
        let filled = fill(Mode::Text, "#!/stand-in/bin/x -a\n/stand-in/b", "/a/longer/one");
        assert_eq!(filled.unwrap(), "#!/a/longer/one/bin/x -a\n/a/longer/one/b");
    }

    #[test]
    fn a_c_string_is_padded_at_its_end_however_often_it_holds_the_prefix() {
        let filled = fill(Mode::Binary, "a\0-L/stand-in/a:/stand-in/b\0z", "/pref");
        assert_eq!(filled.unwrap(), "a\0-L/pref/a:/pref/b\0\0\0\0\0\0\0\0\0z");
    }

    #[test]
    fn pieces_never_cut_a_c_string() {
        let placeholder = Placeholder { prefix: "/stand-in".into(), mode: Mode::Binary };
        for before in 0..16 {
            let contents = "\0".repeat(PIECE_SIZE as usize - before) + "/stand-in/lib\0/stand-in\0";
            let mut out = Vec::new();
            let fill_piece = |piece: &[u8]| placeholder.fill(piece, "/a", &mut out);
            placeholder.in_pieces(contents.as_bytes(), fill_piece).unwrap();
            assert!(out == fill(Mode::Binary, &contents, "/a").unwrap().as_bytes(), "{before}");
        }
    }

    #[test]
    fn a_c_string_cannot_grow() {
        assert!(fill(Mode::Binary, "/stand-in\0", "/far/too/long").is_err());
    }
}
