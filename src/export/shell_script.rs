//! Reads enough of sh's quoting to put a variable where a script names its prefix.

use crate::binary::placeholder;

const EXPANSION: &[u8] = b"${mlpkg_root}";

/// `script` with `$mlpkg_root` for `prefix`. The prefix stays where no variable can be used: in a
/// quoted here-document, and everywhere if the script's quotes do not add up.
pub fn with_root(script: &[u8], prefix: &str) -> Vec<u8> {
    let mut rewriter = Rewriter::new(script, prefix.as_bytes());
    match rewriter.rewrite(Context::Script) {
        Some(()) => rewriter.out,
        None => script.into(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Context {
    Script,
    Parentheses,
    Arithmetic,
    Backquotes,
    DoubleQuotes,
    SingleQuotes,
    /// `$'...'`
    EscapeQuotes,
    Document,
}

impl Context {
    fn end(self) -> Option<u8> {
        match self {
            Self::Script | Self::Document => None,
            Self::Parentheses | Self::Arithmetic => Some(b')'),
            Self::Backquotes => Some(b'`'),
            Self::DoubleQuotes => Some(b'"'),
            Self::SingleQuotes | Self::EscapeQuotes => Some(b'\''),
        }
    }

    fn is_commands(self) -> bool {
        matches!(self, Self::Script | Self::Parentheses | Self::Backquotes)
    }

    /// The context that `text` opens inside this one, and the length of what opens it.
    fn opened_by(self, text: &[u8]) -> Option<(Self, usize)> {
        match text {
            _ if self.end() == Some(b'\'') => None,
            [b'(', ..] if self == Self::Arithmetic => Some((Self::Arithmetic, 1)),
            [b'$', b'(', b'(', ..] => Some((Self::Arithmetic, 2)),
            [b'$', b'(', ..] => Some((Self::Parentheses, 2)),
            [b'`', ..] => Some((Self::Backquotes, 1)),
            _ if !self.is_commands() => None,
            [b'(', b'(', ..] => Some((Self::Arithmetic, 1)),
            [b'(', ..] => Some((Self::Parentheses, 1)),
            [b'"', ..] => Some((Self::DoubleQuotes, 1)),
            [b'$', b'\'', ..] => Some((Self::EscapeQuotes, 2)),
            [b'\'', ..] => Some((Self::SingleQuotes, 1)),
            _ => None,
        }
    }

    fn root(self) -> &'static [u8] {
        match self {
            Self::SingleQuotes => br#"'"$mlpkg_root"'"#,
            Self::EscapeQuotes => br#"'"$mlpkg_root"$'"#,
            _ => EXPANSION,
        }
    }
}

/// A here-document whose `<<` has been read, and whose text starts on the next line.
struct Document {
    delimiter: Vec<u8>,
    is_quoted: bool,
}

struct Rewriter<'a> {
    rest: &'a [u8],
    prefix: &'a [u8],
    out: Vec<u8>,
}

impl<'a> Rewriter<'a> {
    fn new(rest: &'a [u8], prefix: &'a [u8]) -> Self {
        Self { rest, prefix, out: Vec::new() }
    }

    /// `None` if something is still open at the end.
    fn rewrite(&mut self, outermost: Context) -> Option<()> {
        let mut open = Vec::new();
        let mut documents = Vec::new();
        while let Some(&byte) = self.rest.first() {
            let context = open.last().copied().unwrap_or(outermost);
            if let Some(after) = self.rest.strip_prefix(self.prefix) {
                self.out.extend(context.root());
                self.rest = after;
            } else if context.end() == Some(byte) {
                open.pop();
                self.copy(1);
            } else if let Some((inner, length)) = context.opened_by(self.rest) {
                open.push(inner);
                self.copy(length);
            } else if byte == b'\\' && context != Context::SingleQuotes {
                self.copy(2);
            } else if !context.is_commands() {
                self.copy(1);
            } else if byte == b'#' && self.out.last().is_none_or(|last| b" \t\n;".contains(last)) {
                let comment =
                    self.take(self.rest.iter().take_while(|byte| **byte != b'\n').count());
                self.out.extend(placeholder::replace(comment, self.prefix, EXPANSION));
            } else if self.rest.starts_with(b"<<<") {
                self.copy(3);
            } else if self.rest.starts_with(b"<<") {
                documents.push(self.document_start());
            } else if self.copy(1) == b"\n" {
                documents.drain(..).try_for_each(|document| self.document_text(&document))?;
            }
        }
        open.is_empty().then_some(())
    }

    fn document_start(&mut self) -> Document {
        self.copy(if self.rest.starts_with(b"<<-") { 3 } else { 2 });
        self.copy(self.rest.iter().take_while(|byte| b" \t".contains(byte)).count());
        let word =
            self.copy(self.rest.iter().take_while(|byte| !b" \t\n;&|<>)`".contains(byte)).count());
        let delimiter: Vec<_> =
            word.iter().copied().filter(|byte| !br#"'"\"#.contains(byte)).collect();
        Document { is_quoted: delimiter != word, delimiter }
    }

    fn document_text(&mut self, document: &Document) -> Option<()> {
        let lines = self.rest.split_inclusive(|byte| *byte == b'\n');
        let lines = lines.take_while(|line| line.trim_ascii() != document.delimiter);
        let text = self.take(lines.map(<[u8]>::len).sum());
        if document.is_quoted {
            self.out.extend(text);
        } else {
            let mut inner = Self::new(text, self.prefix);
            inner.rewrite(Context::Document)?;
            self.out.extend(inner.out);
        }
        (!self.rest.is_empty()).then_some(())
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(length.min(self.rest.len()));
        taken
    }

    fn copy(&mut self, length: usize) -> &'a [u8] {
        let taken = self.take(length);
        self.out.extend(taken);
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_gets_the_folder_in_every_kind_of_quotes() {
        for (script, expected) in [
            ("# it's\na=/p/a b=\"it's /p\" c='\"/p/$c'\necho \"$a|$b|$c\"", "@/a|it's @|\"@/$c\n"),
            ("echo 'a\n/p' \"b\n'/p'\"", "a\n@ b\n'@'\n"),
            (r#"echo "$(echo '/p') `echo '/p'`" \\'/p' $# $'\'/p\''"#, "@ @ \\@ 0 '@'\n"),
            (
                "cat <<-A; cat <<'B'\n\tit's /p $(echo '/p')\n\tA\n\"\nB\necho '/p'",
                "it's @ @\n\"\n@\n",
            ),
            ("echo $((1 << (2)))\ncat <<< '/p'\ncase a in a) echo '/p';; esac", "4\n@\n@\n"),
        ] {
            let script = String::from_utf8(with_root(script.as_bytes(), "/p")).unwrap();
            let mut bash = std::process::Command::new("bash");
            let output = bash.args(["-c", &script]).env("mlpkg_root", "/$(x) y").output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), expected.replace('@', "/$(x) y"));
        }
    }

    #[test]
    fn the_prefix_stays_where_a_variable_would_not_be_expanded() {
        for script in ["cat <<'A'\n/p\nA", "cat << \\A\n/p\nA\n", "cat <<A\n/p", "echo /p '"] {
            assert_eq!(with_root(script.as_bytes(), "/p"), script.as_bytes());
        }
    }
}
