//! The shell commands of a build.

use crate::recipes::source_recipe::{Build, System};
use crate::text::shell::quote;

/// A question for a project's build backend (PEP 517).
#[derive(Clone, Copy)]
pub enum Hook {
    /// One build requirement per line, beyond those of `pyproject.toml`.
    Requires,
    Metadata,
}

pub(super) fn for_recipe(build: &Build) -> String {
    commands(build, None, &build.script)
}

/// Builds the wheel of the project in `subdirectory`, or else only asks `hook`.
pub(super) fn for_project(build: &Build, subdirectory: Option<&str>, hook: Option<Hook>) -> String {
    let question = match hook {
        None => "wheel",
        Some(Hook::Requires) => "requires",
        Some(Hook::Metadata) => "metadata",
    };
    let ask = format!("\"$DEPS/bin/python\" \"$TMPDIR/../backend.py\" {question} \"$PREFIX\"");
    commands(build, subdirectory, &ask)
}

/// They run in a copy of the sources. The text is part of the build's key, so it holds no path of
/// a machine.
fn commands(build: &Build, subdirectory: Option<&str>, last: &str) -> String {
    let mut lines: Vec<_> = (0..build.patches.len())
        .map(|number| format!("patch -p1 --force -i ../patches/{number}"))
        .collect();
    lines.extend(subdirectory.map(|folder| format!("cd ./{}", quote(folder))));
    lines.push(build.before.clone());
    let args: String = build.args.iter().map(|arg| format!(" {}", argument(arg))).collect();
    lines.extend(build.system.map(|system| match system {
        // A libtool archive names the compiler's folders, and every package would claim `info/dir`.
        System::Autotools => format!(
            "./configure --prefix=\"$PREFIX\"{args}\nmake\nmake -j1 install\n\
             rm -f \"$PREFIX\"/lib/*.la \"$PREFIX/share/info/dir\""
        ),
        System::Cmake => format!(
            "cmake -S . -B ../cmake -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=\"$PREFIX\" \
             -DCMAKE_INSTALL_LIBDIR=lib{args}\ncmake --build ../cmake --target install"
        ),
    }));
    lines.push(last.into());
    lines.retain(|line| !line.is_empty());
    lines.join("\n") + "\n"
}

/// One word in which only `$PREFIX` and `$DEPS` expand.
fn argument(text: &str) -> String {
    let quoted = format!("'{}'", text.replace('\'', r"'\''"));
    quoted.replace("$PREFIX", r#"'"$PREFIX"'"#).replace("$DEPS", r#"'"$DEPS"'"#)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_argument_stays_one_word() {
        assert_eq!(super::argument("--with=$DEPS/a b $(c)"), r#"'--with='"$DEPS"'/a b $(c)'"#);
    }
}
