//! Stops the real binary before each of its file system calls, and lets a test say what happens.
//!
//! It rests on seccomp's user notification (Linux 5.8), so mlpkg needs no fail points of its own.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::mpsc;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::run::{Output, Run};
use super::step::{self, Call, Step};

const PATIENCE_MS: i32 = 300_000;
/// `SECCOMP_IOCTL_NOTIF_SET_FLAGS` and its one flag, which the `libc` crate lacks.
const SET_FLAGS: u32 = 0x4008_2104;
const SYNC_WAKE_UP: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Proceed,
    /// The call returns this, and does nothing.
    Fail(Errno),
    /// The process gets this, and the call never runs.
    Send(Signal),
}

impl Run {
    /// The command waits while `judge` thinks. Its children run freely. Syncs are only pretended,
    /// since a real one would wait for whatever else the machine has written.
    pub fn supervise(self, judge: impl FnMut(&Step) -> Verdict) -> Output {
        self.watch(&Vec::from_iter(step::numbers().flat_map(|(_, calls)| calls)), judge)
    }

    /// Runs it without waiting for the disk.
    pub fn unsynced(self) -> Output {
        self.watch(&[], |_| Verdict::Proceed)
    }

    /// Like [`Self::supervise`], but faster, since `judge` need see no steps other than `calls`.
    pub fn watch(mut self, calls: &[Call], mut judge: impl FnMut(&Step) -> Verdict) -> Output {
        let program = filter(calls);
        let (send, receive) = mpsc::channel();
        // A filter binds one thread and what it starts, so the test's other threads stay free.
        let runner = std::thread::spawn(move || {
            send.send(bind_this_thread(program)).unwrap();
            self.output()
        });
        let listener =
            receive.recv().unwrap().expect("these tests need seccomp's user notification");
        let mut processes = HashMap::new();
        let mut is_dying = false;
        while let Some(request) = next_request(&listener) {
            let thread = request.pid;
            let process = *processes.entry(thread).or_insert_with(|| command_of(thread));
            let step =
                process.and_then(|process| Some((process, Step::decode(thread, &request.data)?)));
            let outcome = match step {
                None => None,
                Some(_) if is_dying => Some(-libc::EINTR),
                Some((process, step)) => match judge(&step) {
                    Verdict::Proceed => {
                        [Call::Sync, Call::SyncAll].contains(&step.call).then_some(0)
                    }
                    Verdict::Fail(errno) => Some(-(errno as i32)),
                    Verdict::Send(signal) => {
                        is_dying = signal == Signal::SIGKILL;
                        kill(process, signal).unwrap();
                        continue;
                    }
                },
            };
            answer(&listener, request.id, outcome);
        }
        runner.join().unwrap()
    }

    /// Every step that the command takes. It must succeed.
    #[track_caller]
    pub fn trace(self) -> Vec<Step> {
        let mut steps = Vec::new();
        let output = self.supervise(|step| {
            steps.push(step.clone());
            Verdict::Proceed
        });
        output.succeeded();
        steps
    }
}

/// The process of `thread`, if it is one that a test has started itself.
fn command_of(thread: u32) -> Option<Pid> {
    let status = fs_err::read_to_string(format!("/proc/{thread}/status")).ok()?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    let process = field("Tgid:").filter(|_| field("PPid:") == Some(std::process::id() as i32));
    process.map(Pid::from_raw)
}

fn filter(watched: &[Call]) -> Vec<libc::sock_filter> {
    let instruction = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    // Loads the call's number, and compares it with each of ours.
    let mut program = vec![instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for (number, calls) in step::numbers() {
        let action = match calls {
            _ if calls.iter().any(|call| watched.contains(call)) => libc::SECCOMP_RET_USER_NOTIF,
            // With an errno of 0.
            [Call::Sync | Call::SyncAll, _] => libc::SECCOMP_RET_ERRNO,
            _ => continue,
        };
        program.push(instruction(libc::BPF_JMP | libc::BPF_JEQ, number as u32, 1));
        program.push(instruction(libc::BPF_RET, action, 0));
    }
    program.push(instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    program
}

fn bind_this_thread(mut program: Vec<libc::sock_filter>) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs()?;
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: the instructions outlive the call, the ioctl takes a number,
    // and the descriptor that it returns has no other owner.
    unsafe {
        let listener = Errno::result(libc::syscall(libc::SYS_seccomp, mode, flags, &program))?;
        // Newer kernels can hand the core straight over, which matters on a busy machine.
        libc::ioctl(listener as i32, SET_FLAGS as _, SYNC_WAKE_UP);
        Ok(OwnedFd::from_raw_fd(listener as i32))
    }
}

/// `None` once the command and all that it started have ended.
fn next_request(listener: &OwnedFd) -> Option<libc::seccomp_notif> {
    loop {
        let mut waiting =
            libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: it is given one `pollfd`, and told so.
        let ready = unsafe { libc::poll(&mut waiting, 1, PATIENCE_MS) };
        assert_ne!(ready, 0, "the command hangs");
        if waiting.revents & libc::POLLHUP != 0 {
            return None;
        }
        // SAFETY: zeroes are a valid `seccomp_notif`, which is what this ioctl fills in.
        unsafe {
            let mut request: libc::seccomp_notif = std::mem::zeroed();
            // It fails if the caller has been killed meanwhile.
            if waiting.revents & libc::POLLIN != 0
                && libc::ioctl(waiting.fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) == 0
            {
                return Some(request);
            }
        }
    }
}

/// `outcome` is what the call returns. With none, it really runs.
fn answer(listener: &OwnedFd, id: u64, outcome: Option<i32>) {
    let flags = if outcome.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
    let mut response = libc::seccomp_notif_resp { id, val: 0, error: outcome.unwrap_or(0), flags };
    // SAFETY: this ioctl reads one `seccomp_notif_resp`. It fails only if the caller is gone.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
}
