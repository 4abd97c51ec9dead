//! Gets commits with the user's own `git`, so that their keys, proxies and rewrites apply.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::error::Hint;
use crate::names::name::Commit;
use crate::report;

/// Checks `rev` of `url` out into the empty `folder`, with its submodules, and returns its commit.
pub fn checkout(url: &str, rev: &str, folder: &Path) -> Result<Commit> {
    let shown =
        url::Url::parse(url).map_or(url.into(), |url| crate::fetch::redacted(&url).to_string());
    let attempt = || {
        ensure!(!rev.starts_with('-'), "that is not a revision");
        git(folder, &["init", "--quiet"])?;
        git(folder, &["remote", "add", "--", "origin", url])?;
        let commit = fetch(rev, folder)?;
        git(folder, &["checkout", "--quiet", commit.trim()])?;
        git(folder, &["submodule", "--quiet", "update", "--init", "--recursive"])?;
        commit.trim().parse()
    };
    attempt().with_context(|| format!("cannot get `{rev}` from {shown}"))
}

/// Brings the tags and all earlier commits into a [`checkout`].
pub fn fetch_history(folder: &Path) -> Result<()> {
    let deepen = folder.join(".git/shallow").exists().then_some("--unshallow");
    let args = ["fetch", "--quiet", "--tags"].into_iter().chain(deepen).chain(["origin"]);
    git(folder, &args.collect::<Vec<_>>()).map(drop)
}

/// The nearest tag that has a digit, the number of commits since, and the commit.
pub fn describe(folder: &Path) -> Result<String> {
    let ask = |args: &[&str]| anyhow::Ok(git(folder, args)?.trim().to_owned());
    let commit = ask(&["rev-parse", "HEAD"])?;
    ask(&["describe", "--tags", "--long", "--abbrev=40", "--match=*[0-9]*"])
        .or_else(|_| Ok(format!("0.0-{}-g{commit}", ask(&["rev-list", "--count", "HEAD"])?)))
}

/// Fetches as little as the server allows, and returns the commit that `rev` names.
fn fetch(rev: &str, folder: &Path) -> Result<String> {
    let commit_of =
        |name: &str| git(folder, &["rev-parse", "--verify", &format!("{name}^{{commit}}")]);
    // A server that only hands out files, as with the dumb HTTP protocol, cannot cut the history.
    let alone = git(folder, &["fetch", "--quiet", "--depth=1", "origin", rev])
        .or_else(|_| git(folder, &["fetch", "--quiet", "origin", rev]));
    if alone.is_ok() {
        return commit_of("FETCH_HEAD");
    }
    // Not every server gives out one commit by its id, and none by a shortened id.
    git(folder, &["fetch", "--quiet", "--tags", "origin"])?;
    commit_of(rev)
        .or_else(|_| commit_of(&format!("origin/{rev}")))
        .map_err(|_| anyhow!("that is no branch or tag there, and names no single commit"))
        .hint("`git ls-remote` lists a repository's branches and tags")
}

fn git(folder: &Path, args: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    git
        // The files must not depend on the user's settings, and nothing of theirs need run.
        .args(["-c", "core.autocrlf=false", "-c", "core.eol=lf", "-c", "core.hooksPath=/dev/null"])
        .args(["-c", "core.attributesFile=/dev/null", "-c", "core.symlinks=true"])
        .args(args)
        .current_dir(folder)
        .env_remove("GIT_DIR")
        .env_remove("GIT_INDEX_FILE")
        .env_remove("GIT_WORK_TREE")
        .stdin(Stdio::null());
    // It may ask for a password on the terminal.
    let output = report::hiding_bars(|| git.output())
        .context("cannot start git")
        .hint("put one on PATH, for example with `mlpkg install tool:git`")?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8(output.stdout)?)
}
