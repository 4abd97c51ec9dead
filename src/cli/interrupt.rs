//! Ctrl-C, `kill` and a lost terminal stop mlpkg at once and leave nothing behind.
//!
//! The handler replaces the process with a new mlpkg. That ends every thread wherever it is, frees
//! the locks and cuts the sandbox's lifeline, yet keeps the process id, which owns the scratch
//! folders and files. The new program removes them, and then dies of the same signal.

use std::ffi::CStr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{ForkResult, fork};

use crate::os::disk;
use crate::store::Store;

/// The hidden subcommand that calls [`clean_up`].
pub const COMMAND: &CStr = c"internal-interrupted";
/// For the children to end, and again for the clearing up, which then goes on in the background.
const PATIENCE: Duration = Duration::from_millis(300);
const REMOVAL_TRIES: u32 = 10;

pub fn install_handlers() {
    // Not blocked while handled, because the new program would inherit the block.
    let action = SigAction::new(SigHandler::Handler(handle), SaFlags::SA_NODEFER, SigSet::empty());
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM] {
        // SAFETY: `handle` calls only async-signal-safe functions, and `old` was in place before.
        unsafe {
            // `nohup` and a script's `&` ask for a signal to be ignored.
            if let Ok(old) = sigaction(signal, &action)
                && matches!(old.handler(), SigHandler::SigIgn)
            {
                let _ = sigaction(signal, &old);
            }
        }
    }
}

extern "C" fn handle(signal: libc::c_int) {
    let number = [b'0' + (signal / 10) as u8, b'0' + (signal % 10) as u8, 0];
    let arguments = [c"mlpkg".as_ptr(), COMMAND.as_ptr(), number.as_ptr().cast(), std::ptr::null()];
    // SAFETY: the strings end in NUL, the list ends in null, and both calls are async-signal-safe.
    unsafe {
        libc::execv(c"/proc/self/exe".as_ptr(), arguments.as_ptr());
        libc::_exit(128 + signal);
    }
}

pub fn clean_up(signal: &str) -> ExitCode {
    wait_for_children();
    // What stays after this, the next command removes.
    let _ = disk::abandon_files();
    if let Ok(Some(store)) = Store::open_existing() {
        start_removing(&store.abandon_work().unwrap_or_default());
        wait_for_children();
    }
    if let Some(signal) = signal.parse().ok().and_then(|number: i32| Signal::try_from(number).ok())
    {
        let _ = raise(signal);
    }
    ExitCode::FAILURE
}

/// In a process of its own, because a half-made environment can take seconds to delete.
fn start_removing(debris: &[PathBuf]) {
    // SAFETY: this program has started no thread.
    if let Ok(ForkResult::Child) = unsafe { fork() } {
        for path in debris {
            // A dying build may still be writing there.
            for _ in (0..REMOVAL_TRIES).take_while(|_| disk::remove_tree(path).is_err()) {
                std::thread::sleep(PATIENCE);
            }
        }
        std::process::exit(0);
    }
}

/// Not for long: a child such as git may not have had the signal.
fn wait_for_children() {
    let start = Instant::now();
    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(10));
    }
}
