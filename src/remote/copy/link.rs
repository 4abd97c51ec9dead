//! One connection, on which nothing waits for longer than the timeout.
//!
//! Each pipe has a thread that is never joined: a proxy or a shared connection may hold a pipe open
//! after `ssh` itself has been stopped.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::protocol::{FRAME_SIZE, HEARTBEAT, MARKER, Reply};
use crate::error::Hint;

/// Room for a reply that wants every object of a huge profile.
const MAX_LINE: u64 = 16 << 20;
/// How long a connection that has ended gets for its last words.
const GRACE: Duration = Duration::from_secs(2);
const KEPT_MESSAGES: usize = 12;

pub struct Link {
    ssh: Child,
    outgoing: Option<Sender<Outgoing>>,
    events: Receiver<LinkEvent>,
    timeout: Duration,
    replies: VecDeque<Reply>,
    /// The last lines of stderr.
    messages: VecDeque<String>,
    has_more_messages: bool,
    pub warnings: Vec<String>,
    pub sent: u64,
}

enum Outgoing {
    Raw(Vec<u8>),
    Frame(Vec<u8>),
}

/// `None` is the end of that stream.
enum LinkEvent {
    Stdout(Option<String>),
    Stderr(Option<String>),
    Written(usize),
}

impl Link {
    pub fn open(mut command: Command, timeout: Duration) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut ssh = (command.spawn())
            .with_context(|| format!("cannot start {}", command.get_program().display()))
            .hint("put ssh on PATH, or name it with `--ssh`")?;
        let pipes = ssh.stdin.take().zip(ssh.stdout.take()).zip(ssh.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("ssh has no pipes")?;
        let (outgoing, to_write) = channel();
        let (tell, events) = channel();
        let of_stdout = tell.clone();
        let of_stderr = tell.clone();
        std::thread::spawn(move || read_lines(stdout, LinkEvent::Stdout, &of_stdout));
        std::thread::spawn(move || read_lines(stderr, LinkEvent::Stderr, &of_stderr));
        std::thread::spawn(move || write_all(stdin, &to_write, &tell));
        let outgoing = Some(outgoing);
        let has_more_messages = true;
        Ok(Self {
            ssh,
            outgoing,
            events,
            timeout,
            replies: Default::default(),
            messages: Default::default(),
            has_more_messages,
            warnings: Default::default(),
            sent: 0,
        })
    }

    /// For the host's `sh` and its commands.
    pub fn send_raw(&mut self, data: impl Read) -> Result<()> {
        self.send(data, Outgoing::Raw)
    }

    /// For the host's mlpkg, which from then on gets signs of life.
    pub fn send_frames(&mut self, data: impl Read) -> Result<()> {
        self.send(data, Outgoing::Frame)
    }

    pub fn reply(&mut self) -> Result<Reply> {
        loop {
            match self.replies.pop_front() {
                Some(reply) => return Ok(reply),
                None => self.await_event()?,
            }
        }
    }

    /// Ends the connection, and returns the last of what the host and `ssh` had to say.
    pub fn close(&mut self) -> String {
        self.outgoing = None;
        let deadline = Instant::now() + GRACE;
        let left = || deadline.checked_duration_since(Instant::now());
        while self.has_more_messages
            && let Some(event) = left().and_then(|left| self.events.recv_timeout(left).ok())
        {
            if let LinkEvent::Stderr(line) = event {
                self.keep_message(line);
            }
        }
        self.has_more_messages = false;
        self.messages.make_contiguous().join("\n")
    }

    fn send(&mut self, mut data: impl Read, wrap: fn(Vec<u8>) -> Outgoing) -> Result<()> {
        loop {
            let mut bytes = Vec::with_capacity(FRAME_SIZE);
            if data.by_ref().take(FRAME_SIZE as u64).read_to_end(&mut bytes)? == 0 {
                return Ok(());
            }
            // If the writer has gone, the other pipes will tell why.
            let _ = self.outgoing.as_ref().map(|outgoing| outgoing.send(wrap(bytes)));
            let before = self.sent;
            while self.sent == before {
                if let Err(error) = self.await_event() {
                    // The host may answer and hang up before the writer has reported.
                    return if self.replies.is_empty() { Err(error) } else { Ok(()) };
                }
            }
        }
    }

    fn await_event(&mut self) -> Result<()> {
        match self.events.recv_timeout(self.timeout) {
            Ok(LinkEvent::Written(count)) => self.sent += count as u64,
            Ok(LinkEvent::Stderr(line)) => self.keep_message(line),
            Ok(LinkEvent::Stdout(Some(line))) => {
                let Some((_, json)) = line.split_once(MARKER) else { return Ok(()) };
                self.replies.push_back(serde_json::from_str(json).context("its reply is garbled")?);
            }
            Ok(LinkEvent::Stdout(None)) | Err(RecvTimeoutError::Disconnected) => {
                let messages = self.close();
                // The host's mlpkg has said why, if it is what failed.
                return Err(match format!("\n{messages}").rsplit_once("\nerror: ") {
                    Some((_, error)) => anyhow!("{error}"),
                    None => anyhow!("the connection ended\n{messages}"),
                });
            }
            Err(RecvTimeoutError::Timeout) => {
                let _ = self.ssh.kill();
                let seconds = self.timeout.as_secs();
                let error = anyhow!("it was silent for {seconds} seconds\n{}", self.close());
                return Err(error.hint("if it is only slow, raise `--timeout`"));
            }
        }
        Ok(())
    }

    fn keep_message(&mut self, line: Option<String>) {
        self.has_more_messages = line.is_some();
        let Some(line) = line.filter(|line| !line.is_empty()) else { return };
        self.warnings.extend(line.strip_prefix("warning: ").map(String::from));
        if self.messages.len() == KEPT_MESSAGES {
            self.messages.pop_front();
        }
        self.messages.push_back(line);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.ssh.kill();
        let _ = self.ssh.wait();
    }
}

fn read_lines(pipe: impl Read, event: fn(Option<String>) -> LinkEvent, tell: &Sender<LinkEvent>) {
    let mut pipe = BufReader::new(pipe);
    let mut bytes = Vec::new();
    while let Ok(1..) = pipe.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes) {
        let line = String::from_utf8_lossy(&bytes).replace(char::is_control, "");
        if tell.send(event(Some(line))).is_err() {
            return;
        }
        bytes.clear();
    }
    let _ = tell.send(event(None));
}

fn write_all(
    mut pipe: ChildStdin,
    to_write: &Receiver<Outgoing>,
    tell: &Sender<LinkEvent>,
) -> Option<()> {
    let mut is_framed = false;
    loop {
        let bytes = match to_write.recv_timeout(HEARTBEAT) {
            Ok(Outgoing::Raw(bytes)) => bytes,
            Ok(Outgoing::Frame(bytes)) => {
                is_framed = true;
                [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat()
            }
            Err(RecvTimeoutError::Timeout) => {
                pipe.write_all(if is_framed { &[0; 4] } else { &[] }).ok()?;
                continue;
            }
            Err(RecvTimeoutError::Disconnected) => return Some(()),
        };
        pipe.write_all(&bytes).ok()?;
        tell.send(LinkEvent::Written(bytes.len())).ok()?;
    }
}
