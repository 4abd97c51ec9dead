//! The shell commands of a build.

use super::job::{Hook, Job, Product};
use crate::recipes::source_recipe::System;
use crate::text::shell::quote;

/// Lets the main closure's packages set their variables, as conda would, and names a command that fails.
pub const PRELUDE: &str = r#"
for mlpkg_script in "$DEPS"/etc/conda/activate.d/*.sh; do
    if [ -f "$mlpkg_script" ]; then CONDA_PREFIX=$DEPS . "$mlpkg_script" || true; fi
done
set -e -o pipefail
trap 'echo "--- failed: $BASH_COMMAND" >&2' ERR
"#;

/// Run in a copy of the sources. The text is part of the derivation, so it holds no path of a machine.
pub fn commands(job: &Job) -> String {
    let build = &job.build;
    let mut lines: Vec<_> = (0..build.patches.len())
        .map(|number| format!("patch -p1 --force -i ../patches/{number}"))
        .collect();
    lines.extend(job.subdirectory.iter().map(|folder| format!("cd ./{}", quote(folder))));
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
    lines.push(match job.product {
        Product::Prefix(_) => build.script.clone(),
        Product::Wheel => ask_backend("wheel"),
        Product::Answer(Hook::Requires) => ask_backend("requires"),
        Product::Answer(Hook::Metadata) => ask_backend("metadata"),
    });
    lines.retain(|line| !line.is_empty());
    lines.join("\n") + "\n"
}

fn ask_backend(question: &str) -> String {
    format!("\"$DEPS/bin/python\" \"$TMPDIR/../backend.py\" {question} \"$PREFIX\"")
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
