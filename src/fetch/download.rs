//! A stream that is hashed as it is read.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use anyhow::{Result, anyhow};
use sha2::Digest;

use super::failure::{LOG_IN, web_page_note};
use super::metadata::MAX_METADATA_BYTES;
use super::redacted;
use super::resume::Resumable;
use crate::error::Hint;
use crate::names::digest::Sha256;
use crate::report;

/// Enough of a body to tell a web page from a package.
const SNIFFED_BYTES: usize = 512;
/// Leaves room for a login page, which deserves its own message.
const SIZE_MARGIN: u64 = 1 << 20;
const CHANGED: &str = "the file changed on the server during the download";

pub struct Download {
    body: Resumable,
    expected: Sha256,
    hasher: sha2::Sha256,
    start: Vec<u8>,
    /// Hashed already, but not yet handed out.
    peeked: VecDeque<u8>,
    /// Kept whole for `finish`, since the reader's caller may garble or swallow it.
    failure: Option<anyhow::Error>,
}

impl Download {
    pub(super) fn new(body: Resumable, expected: Sha256) -> Self {
        Self {
            body,
            expected,
            hasher: Default::default(),
            start: Default::default(),
            peeked: Default::default(),
            failure: Default::default(),
        }
    }

    pub fn size(&self) -> Option<u64> {
        self.body.size
    }

    /// The first bytes, which stay unread. A failure to get them comes up again in reading.
    pub fn peek(&mut self) -> &[u8] {
        let mut start = Vec::new();
        let _ = self.take(SNIFFED_BYTES as u64).read_to_end(&mut start);
        self.peeked = start.into();
        &self.start
    }

    /// Gives up once far more has come than the file is known to have.
    pub fn of_size(mut self, size: Option<u64>) -> Self {
        let most = size.unwrap_or(u64::MAX).saturating_add(SIZE_MARGIN);
        self.body.max_size = self.body.max_size.min(most);
        self
    }

    /// The whole of a small file, checked.
    pub(super) fn into_bytes(mut self) -> Result<Vec<u8>> {
        self.body.max_size = MAX_METADATA_BYTES;
        let mut bytes = Vec::new();
        let read = self.read_to_end(&mut bytes);
        self.finish()?;
        Ok(read.map(|_| bytes)?)
    }

    /// Reads what is left and checks the hash. If reading had failed, this says why.
    pub fn finish(mut self) -> Result<()> {
        let drained = io::copy(&mut self, &mut io::sink());
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        drained?;
        let actual = Sha256::from(<[u8; 32]>::from(self.hasher.finalize()));
        if actual == self.expected {
            report::detail(format_args!("Fetched {}", redacted(&self.body.url)));
            return Ok(());
        }
        let mismatch = format!(
            "{} has the wrong SHA-256\nexpected {}\nreceived {actual}",
            redacted(&self.body.url),
            self.expected
        );
        Err(match web_page_note(&self.start) {
            Some(note) => anyhow!("{mismatch}\n{note}").hint(LOG_IN),
            None if self.body.changed => anyhow!("{mismatch}\n{CHANGED}").hint("try again"),
            None => anyhow!(mismatch).hint(
                "the mirror's copy is damaged or was replaced: try another mirror, \
                 or lock again if you trust the new file",
            ),
        })
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.peeked.is_empty() {
            return self.peeked.read(buffer);
        }
        let failure = match &self.failure {
            Some(failure) => failure,
            None => match self.body.read(buffer) {
                Ok(count) => {
                    self.hasher.update(&buffer[..count]);
                    self.start.extend(&buffer[..count.min(SNIFFED_BYTES - self.start.len())]);
                    return Ok(count);
                }
                Err(failure) => self.failure.insert(failure.into()),
            },
        };
        Err(io::Error::other(format!("{failure:#}")))
    }
}

/// Copies out a file whose hash nobody published, and returns the hash.
pub(super) fn copy_unpinned(mut body: Resumable, mut out: impl Write) -> Result<Sha256> {
    let mut hasher = sha2::Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    let mut note = None;
    while let count @ 1.. = body.read(&mut buffer)? {
        note.get_or_insert_with(|| web_page_note(&buffer[..count.min(SNIFFED_BYTES)]));
        hasher.update(&buffer[..count]);
        out.write_all(&buffer[..count])?;
    }
    let url = redacted(&body.url);
    match note.flatten() {
        Some(note) => Err(anyhow!("cannot fetch {url}\n{note}").hint(LOG_IN)),
        None if body.changed => Err(anyhow!("cannot fetch {url}\n{CHANGED}").hint("try again")),
        None => Ok(<[u8; 32]>::from(hasher.finalize()).into()),
    }
}
