//! A umask such as 0177 would shut mlpkg out of the folders that it makes.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use nix::sys::stat::{Mode, umask};

/// Set only if it had to change.
static USERS: OnceLock<Mode> = OnceLock::new();

/// Drops the bits that concern the owner. It must be called before any thread starts.
pub fn spare_owner() {
    let users = umask(Mode::S_IRWXG | Mode::S_IRWXO);
    umask(users - Mode::S_IRWXU);
    if users.intersects(Mode::S_IRWXU) {
        USERS.get_or_init(|| users);
    }
}

/// Lets `command` have the umask that the user set.
pub fn restore_for(command: &mut Command) {
    if let Some(&users) = USERS.get() {
        let restore = move || {
            umask(users);
            Ok(())
        };
        // SAFETY: `umask` is async-signal-safe, and nothing else is called.
        unsafe { command.pre_exec(restore) };
    }
}
