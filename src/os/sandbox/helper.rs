//! The other side of [`super::run`]: a process with one thread, and the init that it forks.

use std::io::{BufRead, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail};
use nix::libc;
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::stat::{Mode, umask};
use nix::sys::wait::{WaitStatus, wait, waitpid};
use nix::unistd::{ForkResult, Pid, fork, getegid, geteuid, sethostname, setsid};

use super::{Root, Spec, root};

/// Ends the process with the command's status. It must be called before any thread starts.
pub fn run_helper() -> ! {
    let status = read_spec().and_then(|spec| match &spec.root {
        Some(root) => isolate(&spec, root),
        None => supervise(&spec),
    });
    std::process::exit(status.unwrap_or_else(|error| {
        let _ = write!(std::io::stderr(), "{error:#}");
        1
    }))
}

pub fn shell_status(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}

fn read_spec() -> Result<Spec> {
    let mut line = String::new();
    std::io::stdin().lock().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

fn isolate(spec: &Spec, root: &Root) -> Result<i32> {
    let user = geteuid();
    let group = getegid();
    let namespaces = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS;
    unshare(namespaces).context("the kernel refused new namespaces")?;
    fs_err::write("/proc/self/setgroups", "deny")?;
    fs_err::write("/proc/self/uid_map", format!("{} {user} 1", root::BUILDER_ID))?;
    fs_err::write("/proc/self/gid_map", format!("{} {group} 1", root::BUILDER_ID))?;
    // SAFETY: this process has one thread, or `unshare` would have failed, so no lock is held.
    match unsafe { fork() }? {
        ForkResult::Parent { child } => wait_for(child),
        // The new PID namespace's init. When it ends, the kernel kills all that is left inside.
        ForkResult::Child => {
            setsid()?;
            sethostname("localhost")?;
            raise_loopback().context("cannot bring up the loopback interface")?;
            root::enter(root)?;
            supervise(spec)
        }
    }
}

fn supervise(spec: &Spec) -> Result<i32> {
    close_inherited_files()?;
    // This keeps a daemon within reach, even without a PID namespace.
    set_child_subreaper(true)?;
    umask(Mode::from_bits_truncate(0o022));
    let Some((program, args)) = spec.command.split_first() else { return Ok(0) };
    let child = Command::new(program)
        .args(args)
        .envs(&spec.variables)
        .current_dir(&spec.folder)
        .process_group(0)
        .stdin(Stdio::null())
        .stderr(std::io::stdout().as_fd().try_clone_to_owned()?)
        .spawn()
        .with_context(|| format!("cannot start {program}"))?;
    let child = Pid::from_raw(child.id().try_into()?);
    // The lifeline.
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        let _ = killpg(child, Signal::SIGKILL);
    });
    let status = wait_for(child);
    end_descendants()?;
    status
}

/// A generation at a time, since the orphans of one become this process's children.
fn end_descendants() -> Result<()> {
    let parent = format!("\nPPid:\t{}\n", std::process::id());
    loop {
        let processes = fs_err::read_dir("/proc")?.flatten();
        let children: Vec<_> = processes
            .filter_map(|process| {
                let id = process.file_name().to_str()?.parse().ok()?;
                let status = fs_err::read(process.path().join("status")).ok()?;
                String::from_utf8_lossy(&status).contains(&parent).then_some(Pid::from_raw(id))
            })
            .collect();
        if children.is_empty() {
            return Ok(());
        }
        for child in children {
            kill(child, Signal::SIGKILL)?;
            waitpid(child, None)?;
        }
    }
}

/// Waits for `child`, and reaps orphans meanwhile, as an init must.
fn wait_for(child: Pid) -> Result<i32> {
    loop {
        match wait()? {
            WaitStatus::Exited(pid, status) if pid == child => return Ok(status),
            WaitStatus::Signaled(pid, signal, _) if pid == child => return Ok(128 + signal as i32),
            _ => {}
        }
    }
}

/// A file that mlpkg's caller left open would be a way out to the host.
fn close_inherited_files() -> Result<()> {
    let names = fs_err::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing here owns a descriptor above 2. The listing's own is closed already, and
        // closing it again only fails, since there is no other thread to have reused its number.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Test suites listen on loopback, and this one is the sandbox's own.
fn raise_loopback() -> Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    let mut name = [0; libc::IFNAMSIZ];
    name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let flags = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short };
    let request = libc::ifreq { ifr_name: name, ifr_ifru: flags };
    // SAFETY: SIOCSIFFLAGS reads the name and the flags of one `ifreq`, which outlives the call.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) } < 0 {
        bail!(std::io::Error::last_os_error());
    }
    Ok(())
}
