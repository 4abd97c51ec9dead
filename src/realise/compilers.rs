//! Python processes that compile sources to bytecode. Each is started once and serves many packages.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Error, Result, anyhow};

use crate::error::Hint;
use crate::names::relpath::RelPath;
use crate::os::parallel::{self, Slots};
use crate::store::{Draft, MODIFIED};

/// What a process compiled before changes the bytes of what it compiles next, so batches are fixed.
const BATCH_SIZE: usize = 200;

/// At most one process for each core. They end when this is dropped.
pub(super) struct Compilers {
    interpreter: PathBuf,
    processes: Slots<Option<Process>>,
}

/// A running `compile.py`.
struct Process {
    child: Child,
    /// The child ends once these are closed.
    pipes: Option<(BufWriter<ChildStdin>, BufReader<ChildStdout>)>,
    /// Such as `cpython-312`. Python 2 has none.
    cache_tag: String,
}

impl Compilers {
    /// Starts a process only when there is work for it.
    pub fn new(interpreter: PathBuf) -> Self {
        let unstarted = (0..rayon::current_num_threads()).map(|_| None);
        Self { interpreter, processes: Slots::new(unstarted) }
    }

    /// Starts one at once, and so tells whether this Python runs.
    pub fn started(interpreter: PathBuf) -> Result<Self> {
        let compilers = Self::new(interpreter);
        compilers.with_process(|_| Ok(()))?;
        Ok(compilers)
    }

    /// Adds to `draft` the bytecode of `sources`, which are sorted and which `read` gives.
    pub fn compile(
        &self,
        sources: &[RelPath],
        read: impl Fn(&RelPath) -> Result<Vec<u8>> + Sync,
        draft: &mut Draft,
    ) -> Result<()> {
        let draft = Mutex::new(draft);
        let batches = Vec::from_iter(sources.chunks(BATCH_SIZE));
        let compile_batch = |batch: &&[RelPath]| {
            let texts = batch.iter().map(&read).collect::<Result<Vec<_>>>()?;
            let (cache_tag, codes) = self.with_process(|process| {
                Ok((process.cache_tag.clone(), process.compile(batch, &texts)?))
            })?;
            let mut draft = draft.lock().unwrap_or_else(PoisonError::into_inner);
            for (source, code) in batch.iter().zip(codes).filter(|(_, code)| !code.is_empty()) {
                draft.add_file(compiled_path(source, &cache_tag)?, false, &*code)?;
            }
            Ok(())
        };
        // One more than the processes, so that none is idle while files are read and written.
        parallel::map_on(rayon::current_num_threads() + 1, &batches, compile_batch).map(drop)
    }

    /// A process that has failed is not used again.
    fn with_process<T>(&self, work: impl FnOnce(&mut Process) -> io::Result<T>) -> Result<T> {
        self.processes.with(|slot| {
            let mut process = slot.take().map_or_else(|| Process::start(&self.interpreter), Ok)?;
            let outcome = work(&mut process).map_err(|error| process.explain(error))?;
            *slot = Some(process);
            Ok(outcome)
        })
    }
}

impl Process {
    fn start(interpreter: &Path) -> Result<Self> {
        let mut child = Command::new(interpreter)
            .args(["-B", "-S", "-c", include_str!("compile.py"), &MODIFIED.to_string()])
            .current_dir("/")
            .env_clear()
            .envs([("PYTHONHASHSEED", "0"), ("PYTHONUTF8", "1"), ("LC_ALL", "C")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start the closure's Python")
            .hint("if MLPKG_HOME is on a file system mounted `noexec`, set it to another")?;
        let pipes =
            child.stdin.take().map(BufWriter::new).zip(child.stdout.take().map(BufReader::new));
        let mut process = Self { child, pipes, cache_tag: String::new() };
        let cache_tag = process.receive().map_err(|error| process.explain(error))?;
        process.cache_tag = String::from_utf8(cache_tag)?;
        Ok(process)
    }

    fn compile(&mut self, paths: &[RelPath], texts: &[Vec<u8>]) -> io::Result<Vec<Vec<u8>>> {
        let (requests, _) = self.pipes.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        let frames = paths.iter().zip(texts).flat_map(|(path, text)| [path.as_bytes(), text]);
        for frame in frames.chain([&[][..]]) {
            writeln!(requests, "{}", frame.len())?;
            requests.write_all(frame)?;
        }
        requests.flush()?;
        paths.iter().map(|_| self.receive()).collect()
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let (_, answers) = self.pipes.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        let mut line = String::new();
        answers.read_line(&mut line)?;
        let length = line.trim_end().parse().map_err(|_| io::ErrorKind::InvalidData)?;
        let mut frame = Vec::new();
        if (answers.take(length).read_to_end(&mut frame)? as u64) < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(frame)
    }

    /// Ends the process, since what it said on its way out tells more than a broken pipe does.
    fn explain(&mut self, error: io::Error) -> Error {
        self.pipes = None;
        let complaint = self.child.stderr.take().and_then(|stderr| io::read_to_string(stderr).ok());
        match self.child.wait() {
            Ok(status) if !status.success() => {
                let complaint = complaint.unwrap_or_default();
                anyhow!("the closure's Python ended with {status}\n{complaint}")
                    .hint("if it needs a newer glibc, lower `glibc` under [target]")
            }
            _ => Error::new(error).context("the closure's Python did not answer with bytecode"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.pipes = None;
        // All that it was asked for has been answered, so how it ends does not matter.
        let _ = self.child.wait();
    }
}

fn compiled_path(source: &RelPath, cache_tag: &str) -> Result<RelPath> {
    let stem = source.file_name().strip_suffix(".py").unwrap_or_default();
    RelPath::new(match cache_tag {
        "" => format!("{source}c"),
        _ => format!("{}/__pycache__/{stem}.{cache_tag}.pyc", source.folder()),
    })
}
