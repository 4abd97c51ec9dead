//! Writes a generation's variables as a modulefile, in Lua for Lmod and in Tcl for Environment Modules.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use walkdir::WalkDir;

use super::reservation::{Reason, Reservation};
use crate::error::Hint;
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;
use crate::os::disk::{is_absent, write_atomically};
use crate::profile::Profile;
use crate::recipes::variables::{HOME_WORD, Value, Variables};
use crate::store::Store;

/// The folder in the store that modules go into, unless the user names another.
pub(crate) const DEFAULT_FOLDER: &str = "modules";
/// Tells mlpkg's files from those of a site, which are never replaced.
const SIGNATURE: &str = "Written by `mlpkg modulefile`.";
/// Starts the name of a variable that records a default which the module has set.
const SET_BY_MODULE: &str = "MLPKG_MODULE_SET_";

/// Writes the module `NAME/GENERATION` in `folder`, makes it the default, and returns that name.
/// The generation stays in the store for as long as the file does.
pub(crate) fn write(store: &Store, profile: &Profile, folder: &Path) -> Result<String> {
    profile.enter(store)?;
    let object = &profile.generation.object;
    if let Some(lender) = profile.lender(store) {
        store.borrow_from(lender, object)?;
    }
    let manifest = profile.manifest()?;
    // A project's profile has a hash in its name.
    let own_name = manifest.name.filter(|_| profile.record.manifest_path.is_some());
    let own_name = own_name.and_then(|name| name.parse::<ProfileName>().ok());
    let name = match (own_name, profile.variant()?) {
        (Some(name), Some(variant)) => format!("{name}-{variant}"),
        (name, _) => name.unwrap_or(profile.name.clone()).to_string(),
    };
    let about = manifest.description.unwrap_or_else(|| format!("The mlpkg profile {name}"));
    let mut variables = profile.variables_for_anyone()?;
    // mlpkg itself then finds the profile that MLPKG_PROFILE names.
    variables.set(
        "MLPKG_SHARED".parse()?,
        Value::Folders(vec![profile.record.home.display().to_string()]),
    );

    let number = profile.generation.number;
    let folder = std::path::absolute(folder)?.join(&name);
    let files = [
        (number.to_string(), tcl(&about, &variables)),
        (format!("{number}.lua"), lua(&about, &variables)),
        (".version".into(), format!("#%Module1.0\n# {SIGNATURE}\nset ModulesVersion {number}\n")),
    ];
    for path in files.iter().map(|(file, _)| folder.join(file)) {
        ensure!(
            is_absent(&path) || is_signed(&path),
            "{} is in the way, and mlpkg did not write it",
            path.display()
        );
    }
    let path = folder.join(number.to_string());
    if !is_absent(&path) && !fs_err::read_to_string(&path)?.contains(&object.to_string()) {
        let error = anyhow!("the module {name}/{number} exists already, with other packages");
        return Err(error.hint(format!(
            "name another folder, or delete {} if nobody loads it any more",
            path.display()
        )));
    }
    fs_err::create_dir_all(&folder)?;
    files
        .iter()
        .try_for_each(|(file, text)| write_atomically(&folder.join(file), text.as_bytes()))?;
    let id = format!("module-{}", Blake3::of(path.as_os_str().as_bytes()).short());
    Reservation::new(store, id, &Reason::Modulefile(path), &[object])?;
    Ok(format!("{name}/{number}"))
}

/// Removes the modules that mlpkg wrote in `folder`, and leaves a site's own.
pub(crate) fn remove_all(folder: &Path) -> Result<()> {
    for entry in WalkDir::new(folder).max_depth(2).contents_first(true).into_iter().flatten() {
        if entry.file_type().is_dir() {
            // This fails for one that still holds something, as it should.
            let _ = fs_err::remove_dir(entry.path());
        } else if is_signed(entry.path()) {
            fs_err::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn is_signed(path: &Path) -> bool {
    path.is_file() && fs_err::read_to_string(path).is_ok_and(|text| text.contains(SIGNATURE))
}

/// `pushenv` restores the earlier value on unloading, and `family` keeps two profiles from mixing.
/// Environment Modules has had both since 5.1.
fn tcl(about: &str, variables: &Variables) -> String {
    let escape = |text: &str| -> String {
        let escaped = text.chars().map(|character| match character {
            '\n' => "\\n".into(),
            '"' | '$' | '[' | ']' | '\\' | '{' | '}' => format!("\\{character}"),
            other => other.to_string(),
        });
        escaped.collect()
    };
    let word = |text: &str| format!("\"{}\"", escape(text).replace(HOME_WORD, "$env(HOME)"));
    let mut script = format!(
        "#%Module1.0\n# {SIGNATURE}\nmodule-whatis {}\n\
         if {{[info commands family] ne \"\"}} {{ family mlpkg }}\n\
         set assign [expr {{[info commands pushenv] ne \"\" ? \"pushenv\" : \"setenv\"}}]\n",
        word(about)
    );
    for (name, value) in variables.iter() {
        let _ = match value {
            Value::Text(text) => writeln!(script, "$assign {name} {}", word(text)),
            Value::Folders(folders) => (folders.iter().rev())
                .try_for_each(|folder| writeln!(script, "prepend-path {name} {}", word(folder))),
            Value::Default { default } => writeln!(
                script,
                "if {{![info exists env({name})] || [info exists env({SET_BY_MODULE}{name})]}} \
                 {{ setenv {name} {}; setenv {SET_BY_MODULE}{name} 1 }}",
                word(default)
            ),
        };
    }
    script
}

fn lua(about: &str, variables: &Variables) -> String {
    let word = |text: &str| {
        let escaped = text
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
            .replace('\r', "\\r");
        format!("\"{}\"", escaped.replace(HOME_WORD, "\" .. (os.getenv(\"HOME\") or \"\") .. \""))
    };
    let mut script = format!("-- {SIGNATURE}\nwhatis({})\nfamily(\"mlpkg\")\n", word(about));
    for (name, value) in variables.iter() {
        let _ = match value {
            Value::Text(text) => writeln!(script, "pushenv(\"{name}\", {})", word(text)),
            Value::Folders(folders) => (folders.iter().rev()).try_for_each(|folder| {
                writeln!(script, "prepend_path(\"{name}\", {})", word(folder))
            }),
            Value::Default { default } => writeln!(
                script,
                "if not os.getenv(\"{name}\") or os.getenv(\"{SET_BY_MODULE}{name}\") then \
                 setenv(\"{name}\", {}); setenv(\"{SET_BY_MODULE}{name}\", \"1\") end",
                word(default)
            ),
        };
    }
    script
}
