//! Facts about this machine.

use std::process::Command;
use std::sync::LazyLock;

use crate::names::platform::MajorMinor;

pub fn glibc() -> Option<MajorMinor> {
    static VERSION: LazyLock<Option<MajorMinor>> = LazyLock::new(|| {
        let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
        std::str::from_utf8(&output.stdout).ok()?.strip_prefix("glibc ")?.parse().ok()
    });
    *VERSION
}
