//! Rewrites the files that name their prefix, so that they work it out when they are used.

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use rayon::prelude::*;

use super::files::{Content, Files, Stored};
use super::{sh, shell_script};
use crate::binary::placeholder::{self, Mode, Placeholder};
use crate::binary::shebang::Script;
use crate::names::relpath::RelPath;
use crate::recipes::export_rules::ExportRules;
use crate::text::shell::quote;

/// `place` stands for the prefix where a file cannot work that out. It is the anchor, unless the
/// files will have a fixed folder, as in an image. Returns the files that have no room for it.
pub fn relocate(files: &mut Files, rules: &ExportRules, place: &str) -> Result<Vec<RelPath>> {
    let mut stuck = Vec::new();
    for (path, item) in files.iter_mut() {
        if let Content::Stored(stored) = &mut item.content {
            if stored
                .file
                .placeholder
                .as_ref()
                .is_none_or(|placeholder| placeholder.has_room_for(place))
            {
                stored.prefix = place.to_string().into();
            } else {
                stuck.push(path.clone());
            }
            stored.edits = relative_search_paths(path, stored)
                .with_context(|| format!("cannot relocate {path}"))?;
        }
    }
    let stored = files.par_iter().filter_map(|(path, item)| Some((path, item.stored()?)));
    let rewritten: Vec<_> = stored
        .filter_map(|(path, stored)| {
            let bytes = match &stored.file.placeholder {
                Some(it) if it.mode == Mode::Binary => Ok(None),
                None if path.folder() != "bin" || stored.elf.is_some() => Ok(None),
                _ => Text { path, stored, files, rules }.rewrite(),
            };
            let bytes = bytes.with_context(|| format!("cannot relocate {path}")).transpose()?;
            Some(bytes.map(|bytes| (path.clone(), bytes, stored.file.clone())))
        })
        .collect::<Result<_>>()?;

    for (path, mut bytes, file) in rewritten {
        if let Some(placeholder) = file.placeholder
            && memmem::find(&bytes, placeholder.prefix.as_bytes()).is_some()
        {
            placeholder.fill(&std::mem::take(&mut bytes), place, &mut bytes)?;
        }
        let content = Content::Made { bytes: bytes.into(), executable: file.executable };
        files.entry(path).and_modify(|item| item.content = content);
    }
    Ok(stuck)
}

/// The edits for an ELF file that looks for libraries by the prefix.
fn relative_search_paths(path: &RelPath, stored: &Stored) -> Result<Vec<(String, String)>> {
    let placeholder =
        stored.file.placeholder.as_ref().filter(|placeholder| placeholder.mode == Mode::Binary);
    let Some((Placeholder { prefix, .. }, elf)) = placeholder.zip(stored.elf.as_ref()) else {
        return Ok(Vec::new());
    };
    let search_paths = [&elf.rpath, &elf.runpath].into_iter().map(|folders| folders.join(":"));
    let edit = |old: String| {
        let new = old.replace(prefix, &format!("$ORIGIN/{}", path.route_to("")));
        ensure!(new.len() <= old.len(), "its search path has no room to grow");
        let padding = "\0".repeat(old.len() - new.len() + 1);
        Ok((old + "\0", new + &padding))
    };
    search_paths.filter(|search_path| search_path.contains(prefix)).map(edit).collect()
}

/// The program in the prefix that runs a script.
struct OwnInterpreter<'s> {
    path: String,
    /// The options and variables that `env` is given before it.
    before: Vec<&'s str>,
    argument: &'s str,
}

/// A text file with a placeholder, or a command that may be a script.
struct Text<'a> {
    path: &'a RelPath,
    stored: &'a Stored,
    files: &'a Files,
    rules: &'a ExportRules,
}

impl Text<'_> {
    fn prefix(&self) -> Option<&str> {
        self.stored.file.placeholder.as_ref().map(|placeholder| placeholder.prefix.as_str())
    }

    fn rewrite(&self) -> Result<Option<Vec<u8>>> {
        if self.prefix().is_none() && !self.stored.is_script()? {
            return Ok(None);
        }
        let contents = self.stored.read()?;
        let Some(script) = Script::parse(&contents) else {
            return Ok(self.prefix().map(|prefix| self.body(&contents, prefix, "")));
        };
        let script = python_behind_sh(&script).unwrap_or(script);
        let (language, header) = match self.own_interpreter(&script) {
            Some(OwnInterpreter { path: interpreter, before, argument }) => {
                let language = interpreter.rsplit('/').next().unwrap_or_default().to_string();
                let route = quote(&self.path.route_to(&interpreter));
                let mut program =
                    format!(r#""$(self={}; printf %s "${{self%/*}}")"/{route}"#, sh::SELF);
                let mut argument = argument;
                // `env -S` cuts its argument into words much as sh does, where the kernel passes one.
                if script.program() == "env" && !(before.is_empty() && argument.is_empty()) {
                    let words = |text: &str| {
                        shlex::split(text)
                            .unwrap_or_default()
                            .iter()
                            .map(|word| quote(word))
                            .collect::<Vec<_>>()
                            .join(" ")
                    };
                    program = format!(
                        "/usr/bin/env {} {program} {}",
                        words(&before.join(" ")),
                        words(argument)
                    );
                    argument = "";
                }
                let script = Script { interpreter: &interpreter, argument, body: script.body };
                (language, script.header_through_sh(&program, argument).into_bytes())
            }
            None if self.prefix().is_none() => return Ok(None),
            None => (
                sh::language(&script).into(),
                contents[..contents.len() - script.body.len()].to_vec(),
            ),
        };
        let body = self.prefix().map(|prefix| self.body(script.body, prefix, &language));
        Ok(Some([&header, body.as_deref().unwrap_or(script.body)].concat()))
    }

    fn own_interpreter<'s>(&self, script: &Script<'s>) -> Option<OwnInterpreter<'s>> {
        // In a profile `env` finds the prefix's program first, and an export may not be on PATH.
        if script.program() == "env" {
            let (program, before, argument) = sh::through_env(script);
            let path = format!("bin/{program}");
            return self.files.contains_key(path.as_str()).then_some(OwnInterpreter {
                path,
                before,
                argument,
            });
        }
        let path = script.interpreter.strip_prefix(self.prefix()?)?.trim_start_matches('/').into();
        Some(OwnInterpreter { path, before: Vec::new(), argument: script.argument })
    }

    /// `language` is the name of a script's interpreter.
    fn body(&self, body: &[u8], prefix: &str, language: &str) -> Vec<u8> {
        let path = self.path;
        let top = self.path.route_to("");
        let with = |text: &str| placeholder::replace(body, prefix.as_bytes(), text.as_bytes());
        let rule = self.rules.prefix_in.iter().find(|(pattern, _)| pattern.matches(path));
        if memmem::find(body, prefix.as_bytes()).is_none() {
            body.into()
        } else if let Some((_, text)) = rule {
            with(text)
        } else if language.starts_with("python") || path.ends_with(".py") {
            python(body, prefix, &top)
        } else if sh::SHELLS.contains(&language) {
            [sh::find_root(path).into_bytes(), shell_script::with_root(body, prefix)].concat()
        } else if path.ends_with(".pc") {
            with(&format!("${{pcfiledir}}/{top}"))
        } else if path.ends_with(".cmake") {
            with(&format!("${{CMAKE_CURRENT_LIST_DIR}}/{top}"))
        } else {
            body.into()
        }
    }
}

/// The Python script in the sh and Python polyglot that pip writes for a long prefix.
fn python_behind_sh<'a>(script: &Script<'a>) -> Option<Script<'a>> {
    const END: &[u8] = b"\n' '''\n";
    let rest = script.body.strip_prefix(b"'''exec' ")?;
    let (command, body) = rest.split_at(memmem::find(rest, END)?);
    let interpreter = std::str::from_utf8(command).ok()?.strip_suffix(r#" "$0" "$@""#)?;
    let interpreter =
        Some(interpreter.trim_matches('"')).filter(|path| !path.contains([' ', '$']))?;
    Some(Script { interpreter, argument: "", body: &body[END.len()..] })
}

/// A module that writes the prefix into its own source, then runs that.
fn python(source: &[u8], prefix: &str, top: &str) -> Vec<u8> {
    let source = placeholder::replace(source, prefix.as_bytes(), sh::ROOT.as_bytes());
    let lines: Vec<_> =
        source.split(|&byte| byte == b'\n').map(|line| line.escape_ascii().to_string()).collect();
    let function = include_str!("scripts/refill.py");
    let root = sh::ROOT;
    let source = lines.join("\n");
    format!("{function}\n\nexec(_mlpkg_refill('{top}', b'{root}', b'''{source}'''))\n").into()
}
