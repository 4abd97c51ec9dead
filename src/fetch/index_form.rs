//! Unpacks an index as it came from its server, within limits that stop a decompression bomb.

use std::io::{self, BufReader, Read, Write};

use anyhow::{Result, anyhow, ensure};
use url::Url;

use super::failure::{LOG_IN, web_page_note};
use crate::error::Hint;

/// Any index may unpack to this much, however well it is compressed.
const FREE_BYTES: u64 = 64 << 20;
const MAX_RATIO: u64 = 200;

/// The kind of index that a request is for.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub accept: &'static str,
    /// Packed or not.
    pub max_mib: u64,
}

impl Form {
    pub fn check_size(self, size: u64) -> Result<()> {
        ensure!(size <= self.max_mib << 20, "it is larger than {} MiB", self.max_mib);
        Ok(())
    }

    /// `gzipped` is the transfer's own encoding. The rest is told by the name in `url`.
    pub fn unpack(
        self,
        received: std::fs::File,
        gzipped: bool,
        url: &Url,
        out: &mut impl Write,
    ) -> Result<()> {
        let plausible = FREE_BYTES + MAX_RATIO * received.metadata()?.len();
        let mut body: Box<dyn Read> = Box::new(BufReader::new(received));
        if gzipped {
            // Bounded too, since the decoder above it may swallow any amount and give out nothing.
            body = Box::new(flate2::read::MultiGzDecoder::new(body).take(plausible + 1));
        }
        let mut start = Vec::new();
        body.by_ref().take(512).read_to_end(&mut start)?;
        if let Some(note) = web_page_note(&start).filter(|_| !url.path().ends_with('/')) {
            return Err(anyhow!(note).hint(LOG_IN));
        }
        let body = start.as_slice().chain(body);
        let plain: Box<dyn Read> = match url.path().rsplit('.').next() {
            Some("zst") => Box::new(zstd::Decoder::new(body)?),
            Some("bz2") => Box::new(bzip2::read::MultiBzDecoder::new(body)),
            _ => Box::new(body),
        };
        let mut out = io::BufWriter::with_capacity(1 << 20, out);
        let size = io::copy(&mut plain.take(plausible.min(self.max_mib << 20) + 1), &mut out)?;
        self.check_size(size)?;
        ensure!(
            size <= plausible,
            "it unpacks to over {MAX_RATIO} times its size, like a decompression bomb"
        );
        Ok(out.flush()?)
    }
}
