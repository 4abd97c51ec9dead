//! What an export does for itself on each host: it finds the driver, and a place for caches.

use anyhow::Result;

use super::files::{Content, Files, Item};
use crate::names::relpath::RelPath;
use crate::profile::driver::{LIBRARY, PATH_VARIABLE, UNUSUAL_FOLDERS};
use crate::realise::linkage;

const SCRIPT: &str = ".mlpkg/host.sh";

pub(super) fn add_script(files: &mut Files) -> Result<()> {
    let libraries = linkage::DRIVER.map(|start| start.trim_end_matches('.')).join(" ");
    let lists =
        format!("driver_folders='{}'\ndriver_libraries='{libraries}'\n", UNUSUAL_FOLDERS.join(" "));
    let script = Content::text(lists + include_str!("scripts/host.sh"));
    files.insert(RelPath::new(SCRIPT)?, Item::own(script));
    Ok(())
}

/// The lines of sh that apply the script's answer. Most hosts need nothing, and then it is not run.
pub(super) fn sh_lines() -> String {
    let drivers = UNUSUAL_FOLDERS.map(|folder| format!("{folder}/{LIBRARY}")).join(" ");
    format!(
        r#"mlpkg_adapt() {{
    if [ -n "${{ZSH_VERSION-}}" ]; then emulate -L sh; fi
    mlpkg_asks=${{{PATH_VARIABLE}-}}
    [ -w "${{HOME-}}" ] || [ -n "${{XDG_CACHE_HOME-}}" ] || mlpkg_asks=yes
    for mlpkg_line in {drivers}; do
        [ ! -e "$mlpkg_line" ] || mlpkg_asks=yes
    done
    [ -z "$mlpkg_asks" ] || while IFS= read -r mlpkg_line; do
        [ -z "$mlpkg_line" ] || export "$mlpkg_line"
    done <<END
$(/bin/sh "$mlpkg_root/{SCRIPT}")
END
    unset mlpkg_asks mlpkg_line
}}
mlpkg_adapt
unset -f mlpkg_adapt
"#
    )
}

/// The same patterns for Python, as a list.
pub(super) fn python_patterns() -> String {
    format!("{UNUSUAL_FOLDERS:?}")
}
