//! Lets an export's Python start with no wrapper, and keep using its bytecode.

use anyhow::Result;

use super::files::{self, Content, Files, Item};
use super::{host, sh};
use crate::names::relpath::RelPath;
use crate::realise::merge::{Python, SITE_PACKAGES, real_path};
use crate::realise::{IGNORE_USER_SITE, PREFER_SNAPSHOTS};
use crate::recipes::variables::{Value, Variables};
use crate::store::MODIFIED;

pub const INTERPRETER: &str = "bin/python";

/// Makes `bin/python` the program itself, so that `sys.executable` is the path that was asked for.
pub fn put_interpreter_first(files: &mut Files) -> Result<()> {
    let interpreter = RelPath::new(INTERPRETER)?;
    let real = real_path(&files::symlinks(files), &interpreter);
    let real = real.filter(|real| real.folder() == "bin" && *real != interpreter);
    if let Some(item) = real.and_then(|real| files.get_mut(&real)) {
        let program = item.clone();
        item.content = Content::Symlink(interpreter.file_name().into());
        files.insert(interpreter, program);
    }
    Ok(())
}

/// Adds the module that runs when Python starts. A tool's Python has no `variables` of its own to set.
pub fn add_startup(
    files: &mut Files,
    python: &Python,
    variables: Option<&Variables>,
) -> Result<()> {
    let path = |name: &str| RelPath::new(format!("{}/{SITE_PACKAGES}/{name}", python.stdlib));
    let module = path("_mlpkg_export.py")?;
    let literal = variables.map_or("[]".into(), literal);
    let call = format!(
        "main('{}', '{}', {literal}, {MODIFIED}, {})",
        module.route_to(""),
        sh::ROOT,
        host::python_patterns()
    );
    let source = format!(
        "{IGNORE_USER_SITE}\n{PREFER_SNAPSHOTS}\n{}\n\n{call}\n",
        include_str!("scripts/startup.py")
    );
    files.insert(module, Item::own(Content::text(source)));
    // Sorts first, so that it runs before other .pth files import anything.
    files.insert(path("0-mlpkg.pth")?, Item::own(Content::text("import _mlpkg_export\n")));
    Ok(())
}

/// `variables` as Python's `(name, kind, value)`, in bytes so that Python 2 and 3 read them alike.
fn literal(variables: &Variables) -> String {
    let rows = variables.iter().map(|(name, value)| {
        let (kind, text) = match value {
            Value::Text(text) => ("text", text.clone()),
            Value::Folders(folders) => ("folders", folders.join(":")),
            Value::Default { default } => ("default", default.clone()),
        };
        format!("    ('{name}', '{kind}', b'{}'),\n", text.as_bytes().escape_ascii())
    });
    format!("[\n{}]", rows.collect::<String>())
}
