//! The first line of a script, and what to write where the kernel could not read it.

use crate::text::shell::quote;

/// Kernels before 5.1 cut a longer line.
const MAX_LENGTH: usize = 127;

pub struct Script<'a> {
    pub interpreter: &'a str,
    /// The kernel passes all that follows the interpreter as one argument.
    pub argument: &'a str,
    /// The script from its second line on.
    pub body: &'a [u8],
}

impl<'a> Script<'a> {
    pub fn parse(contents: &'a [u8]) -> Option<Self> {
        let rest = contents.strip_prefix(b"#!")?;
        let (line, body) = split_line(rest);
        let line = std::str::from_utf8(line).ok()?.trim();
        let (interpreter, argument) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        Some(Self { interpreter, argument: argument.trim(), body })
    }

    /// The interpreter's file name.
    pub fn program(&self) -> &'a str {
        self.interpreter.rsplit('/').next().unwrap_or_default()
    }

    /// The lines that make `interpreter` run this script's body, whatever its path.
    pub fn header(&self, interpreter: &str, argument: &str) -> String {
        let plain = format!("#!{interpreter} {argument}");
        let plain = plain.trim_end();
        if plain.len() <= MAX_LENGTH && !interpreter.contains([' ', '\t']) {
            return format!("{plain}\n");
        }
        self.header_through_sh(&quote(interpreter), argument)
    }

    /// The same, for an interpreter given as an sh expression.
    pub fn header_through_sh(&self, interpreter: &str, argument: &str) -> String {
        let program = self.program();
        if program.starts_with("python") {
            // To Python a form feed and `#` open a comment, so a docstring or a `__future__` import
            // stays first. To sh they are a command that fails.
            let argument = if argument.is_empty() { String::new() } else { quote(argument) + " " };
            let exec = format!(r#"exec {interpreter} {argument}"$0" "$@""#);
            format!("#!/bin/sh\n\x0c# 2>/dev/null; {exec} # coding: {}\n", self.python_encoding())
        } else if program.starts_with("perl") {
            format!("#!/bin/sh\nexec {interpreter} -x \"$0\" \"$@\"\n#!perl {argument}\n")
        } else if argument.is_empty() {
            format!("#!/usr/bin/env {program}\n")
        } else {
            format!("#!/usr/bin/env -S {program} {argument}\n")
        }
    }

    /// Python reads this from the first two lines only, and the header takes both.
    fn python_encoding(&self) -> &'a str {
        let declared = || {
            let line = std::str::from_utf8(split_line(self.body).0).ok()?;
            let (_, rest) = line.trim_start().strip_prefix('#')?.split_once("coding")?;
            let rest = rest.strip_prefix([':', '='])?.trim_start();
            rest.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next()
        };
        declared().filter(|name| !name.is_empty()).unwrap_or("utf-8")
    }
}

fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'\n', text).map_or((text, &[]), |end| (&text[..end], &text[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_space_in_the_path_takes_the_sh_form_and_keeps_the_encoding() {
        let script = Script::parse(b"#! /p/python -E\r\n# -*- coding: latin-1 -*-\n").unwrap();
        assert_eq!(script.header("/q/python", script.argument), "#!/q/python -E\n");
        assert_eq!(
            script.header("/a b/python", script.argument),
            "#!/bin/sh\n\x0c# 2>/dev/null; exec '/a b/python' -E \"$0\" \"$@\" # coding: latin-1\n"
        );
    }

    #[test]
    fn the_limit_is_127_bytes() {
        let script = Script::parse(b"#!/p/perl\n").unwrap();
        let path = |length: usize| format!("/{}/perl", "x".repeat(length - 8));
        assert_eq!(script.header(&path(127), "").len(), 128);
        assert!(script.header(&path(128), "").starts_with("#!/bin/sh\n"));
    }
}
