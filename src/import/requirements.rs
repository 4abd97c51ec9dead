//! pip's requirements files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Import;
use super::lines::{read_text, without_comment};
use super::omissions::left_out;
use super::projects::Line;
use crate::error::{Hint, closest};
use crate::manifest::Origin;
use crate::names::digest::Sha256;

/// pip's options for these files, with their short forms and whether they take a value.
const OPTIONS: [(&str, Option<&str>, bool); 21] = [
    ("--requirement", Some("-r"), true),
    ("--constraint", Some("-c"), true),
    ("--editable", Some("-e"), true),
    ("--index-url", Some("-i"), true),
    ("--find-links", Some("-f"), true),
    ("--config-settings", Some("-C"), true),
    ("--extra-index-url", None, true),
    ("--hash", None, true),
    ("--no-binary", None, true),
    ("--only-binary", None, true),
    ("--trusted-host", None, true),
    ("--use-feature", None, true),
    ("--use-deprecated", None, true),
    ("--no-build-isolation", None, false),
    ("--global-option", None, true),
    ("--install-option", None, true),
    ("--no-index", None, false),
    ("--no-deps", None, false),
    ("--pre", None, false),
    ("--prefer-binary", None, false),
    ("--require-hashes", None, false),
];

/// Thirty files that each include the next twice would take days.
const MAX_INCLUDES: usize = 256;

/// One file in a chain of `-r` and `-c`.
struct RequirementsFile<'a> {
    path: &'a Path,
    constrains: bool,
    included_by: &'a [PathBuf],
}

impl Import<'_> {
    pub(super) fn read_requirements(&mut self, path: &Path, text: &str) -> Result<()> {
        self.read_pip_lines(path, logical_lines(text))
    }

    /// `lines` come with their numbers in the file at `path`.
    pub(super) fn read_pip_lines(
        &mut self,
        path: &Path,
        lines: Vec<(usize, String)>,
    ) -> Result<()> {
        self.indexes.takes_best = true;
        self.read_source(&RequirementsFile { path, constrains: false, included_by: &[] }, lines)
    }

    fn read_source(
        &mut self,
        source: &RequirementsFile,
        lines: Vec<(usize, String)>,
    ) -> Result<()> {
        lines.iter().try_for_each(|(number, line)| {
            self.read_line(source, line, &format!("{}:{number}", source.path.display()))
                .with_context(|| format!("line {number} is wrong"))
        })
    }

    fn read_line(&mut self, source: &RequirementsFile, line: &str, origin: &str) -> Result<()> {
        ensure!(
            !line.contains("${"),
            "a manifest cannot hold `${{VARIABLE}}`; write the value, and put logins in ~/.netrc"
        );
        let folder = std::path::absolute(source.path)?.with_file_name("");
        let (named, options) = split_options(line)?;
        let mut named = Some(named.to_owned()).filter(|text| !text.is_empty());
        let mut hashes = Vec::<Sha256>::new();
        for (option, value) in &options {
            match *option {
                "--requirement" | "--constraint" => {
                    self.include(source, value, *option == "--constraint")?
                }
                "--editable" => {
                    // Only a place can be editable, so a bare word is a folder.
                    let is_bare = !value.contains(['/', ':', '@']);
                    named = Some(if is_bare { format!("./{value}") } else { value.clone() });
                }
                "--index-url" => self.indexes.replace_default(self.index(value, &folder, &origin)?),
                "--extra-index-url" => self.indexes.add(self.index(value, &folder, &origin)?),
                "--no-index" => self.indexes.are_off = true,
                "--find-links" => self.indexes.add_links(value, &folder, &origin),
                "--pre" => self.indexes.has_pre_releases = true,
                "--no-binary" => self.projects.build_from_source(value)?,
                "--hash" => match value.to_ascii_lowercase().strip_prefix("sha256:") {
                    Some(hash) => hashes.push(hash.parse()?),
                    None => left_out(&origin, "a hash", "mlpkg checks SHA-256 only"),
                },
                _ => left_out(&origin, format_args!("`{option}`"), instead_of(option)),
            }
        }
        let Some(named) = named else {
            ensure!(hashes.is_empty(), "`--hash` has no requirement; the line above needs a `\\`");
            return Ok(());
        };
        if named.ends_with("==0.0.0") {
            left_out(
                &origin,
                format_args!("`{named}`"),
                "`pip freeze` gives that version to what no index has",
            );
            return Ok(());
        }
        let mut line = parse_line(&named, &folder, origin)?;
        line.is_editable = options.iter().any(|(option, _)| *option == "--editable");
        let requirement = &mut line.requirement;
        requirement.hashes.extend(hashes);
        // `pip freeze` in a conda environment names the folders where conda's packages were built.
        if matches!(&requirement.origin, Origin::Path(path) if !path.exists())
            && named.contains("file:///")
        {
            let what = format_args!("the path of `{}`", requirement.name);
            left_out(&origin, what, "it is not on this machine, so the index will be asked");
            (requirement.origin, requirement.hashes) = (Origin::Index(Vec::new()), Vec::new());
        }
        if source.constrains {
            self.projects.constrain(line);
        } else {
            self.projects.require(line);
        }
        Ok(())
    }

    fn include(&mut self, from: &RequirementsFile, file: &str, constrains: bool) -> Result<()> {
        if file.contains("://") {
            return Err(anyhow!("it includes a URL").hint("download the file, and name its path"));
        }
        self.includes += 1;
        ensure!(self.includes <= MAX_INCLUDES, "over {MAX_INCLUDES} files are included");
        let path = from.path.with_file_name(file.strip_prefix("file:").unwrap_or(file));
        let included_by = [from.included_by, &[fs_err::canonicalize(from.path)?]].concat();
        let lines = logical_lines(&read_text(&path)?);
        ensure!(!included_by.contains(&fs_err::canonicalize(&path)?), "{file} includes itself");
        self.read_source(
            &RequirementsFile { path: &path, constrains, included_by: &included_by },
            lines,
        )
        .with_context(|| format!("in {}", path.display()))
    }
}

/// pip starts a path from the current folder, and people write it from the file's.
fn parse_line(text: &str, folder: &Path, origin: &str) -> Result<Line> {
    let exists =
        |line: &Line| !matches!(&line.requirement.origin, Origin::Path(path) if !path.exists());
    let from_file = Line::parse(text, folder, &origin);
    if from_file.as_ref().is_ok_and(exists) {
        return from_file;
    }
    let here = std::env::current_dir().unwrap_or_default();
    Line::parse(text, &here, &origin).ok().filter(exists).map_or(from_file, Ok)
}

fn instead_of(option: &str) -> &'static str {
    match option {
        "--no-deps" => "to drop what a project asks for, put `NAME = false` under [overrides]",
        "--only-binary" | "--prefer-binary" => "a version that has no wheel will be built",
        "--require-hashes" => "the lock pins every file by its hash",
        "--trusted-host" => "certificates are always checked; SSL_CERT_FILE names your own",
        _ => "a manifest has no such setting",
    }
}

/// With comments gone and continuations joined, each with the number of its first line.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    let mut continued = false;
    for (line, number) in text.lines().zip(1..) {
        let piece = line.trim_end().strip_suffix('\\').filter(|_| !line.trim().starts_with('#'));
        match lines.last_mut().filter(|_| continued) {
            Some((_, joined)) => joined.push_str(piece.unwrap_or(line)),
            None => lines.push((number, piece.unwrap_or(line).into())),
        }
        continued = piece.is_some();
    }
    let lines = lines.iter().map(|(number, line)| (*number, without_comment(line).to_owned()));
    lines.filter(|(_, line)| !line.is_empty()).collect()
}

/// The requirement, if there is one, and then each option by its long name.
fn split_options(line: &str) -> Result<(&str, Vec<(&'static str, String)>)> {
    let mut dashes = line.match_indices('-').map(|(at, _)| at);
    let start = dashes.find(|&at| at == 0 || line[..at].ends_with(char::is_whitespace));
    let (named, rest) = line.split_at(start.unwrap_or(line.len()));
    let mut words = shlex::split(rest).context("a quote is not closed")?.into_iter();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let (name, attached) = match word.split_at_checked(2) {
            Some(("--", _)) => word.split_once('=').unwrap_or((&word, "")),
            short => short.unwrap_or((&word, "")),
        };
        let Some(&(long, _, takes_value)) =
            OPTIONS.iter().find(|(long, short, _)| name == *long || Some(name) == *short)
        else {
            let error = anyhow!("`{name}` is not an option for a requirements file");
            return Err(match closest(name, OPTIONS.map(|option| option.0)) {
                Some(near) => error.hint(format!("did you mean `{near}`?")),
                None => error,
            });
        };
        let value = match attached {
            "" if takes_value => words.next(),
            _ => Some(attached.into()),
        };
        let Some(value) = value else { bail!("`{name}` needs a value") };
        options.push((long, value));
    }
    Ok((named.trim(), options))
}
