//! A file's bytes as one stream, however many connections it takes.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use anyhow::anyhow;
use reqwest::StatusCode;
use reqwest::header::{ACCEPT_ENCODING, IF_RANGE, RANGE};
use url::Url;

use super::failure::Failure;
use super::transport::{Retries, Transport};
use super::urls::is_remote;

/// Several times the largest installer of any vendor.
const MAX_SIZE: u64 = 64 << 30;

pub(super) struct Resumable {
    /// Stops an endless body.
    pub max_size: u64,
    pub url: Url,
    pub size: Option<u64>,
    /// Whether a later connection described another file than the first did. Two servers behind one
    /// name may tag the same bytes differently, so only a hash can settle it.
    pub changed: bool,
    transport: Arc<Transport>,
    body: Box<dyn Read + Send>,
    validator: Option<String>,
    position: u64,
    retries: Retries,
    /// What `retries` goes back to after any progress.
    patience: Retries,
}

impl Resumable {
    pub fn open(transport: &Arc<Transport>, url: &Url) -> Result<Self, Failure> {
        Self::open_with(transport, url, transport.retries())
    }

    pub fn open_with(
        transport: &Arc<Transport>,
        url: &Url,
        patience: Retries,
    ) -> Result<Self, Failure> {
        let mut retries = patience;
        let reply = retries.run(|| transport.get(url, &[(ACCEPT_ENCODING, Some("identity"))]))?;
        Ok(Self {
            max_size: MAX_SIZE,
            url: url.clone(),
            size: reply.size,
            changed: false,
            transport: Arc::clone(transport),
            validator: reply.validator(),
            body: reply.body,
            position: 0,
            retries,
            patience,
        })
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Failure> {
        if buffer.is_empty() {
            return Ok(0);
        }
        loop {
            let error = match self.body.read(buffer) {
                Ok(0) if self.size.is_some_and(|size| self.position < size) => {
                    ErrorKind::UnexpectedEof.into()
                }
                Ok(count) => {
                    self.position += count as u64;
                    self.check_size()?;
                    self.retries = self.patience;
                    return Ok(count);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => error,
            };
            if !is_remote(&self.url) {
                return Err(Failure::permanent(&self.url, error.into()));
            }
            self.body = Box::new(io::empty());
            self.retries.pause_after(Failure::interrupted(&self.url, error))?;
            while let Err(failure) = self.reconnect() {
                self.retries.pause_after(failure)?;
            }
        }
    }

    fn check_size(&self) -> Result<(), Failure> {
        if self.position.max(self.size.unwrap_or_default()) > self.max_size {
            let cause = anyhow!("it is larger than {} MiB, and should not be", self.max_size >> 20);
            return Err(Failure::permanent(&self.url, cause));
        }
        Ok(())
    }

    fn reconnect(&mut self) -> Result<(), Failure> {
        let range = format!("bytes={}-", self.position);
        let headers = [
            (ACCEPT_ENCODING, Some("identity")),
            (RANGE, Some(range.as_str())),
            (IF_RANGE, self.validator.as_deref()),
        ];
        let mut reply = self.transport.get(&self.url, &headers)?;
        let (start, size) = match reply.range() {
            Some((start, size)) if start <= self.position => (start, size),
            None if reply.status == StatusCode::OK => (0, reply.size),
            _ => {
                let cause = anyhow!("the server sent another part of it than was asked for");
                return Err(Failure::permanent(&self.url, cause));
            }
        };
        let resized = size.zip(self.size).is_some_and(|(now, before)| now != before);
        self.changed |= resized || reply.validator() != self.validator;
        self.size = size.or(self.size);
        io::copy(&mut reply.body.by_ref().take(self.position - start), &mut io::sink())
            .map_err(|error| Failure::interrupted(&self.url, error))?;
        self.body = reply.body;
        Ok(())
    }
}
