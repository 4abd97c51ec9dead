//! Decompresses a stream by its magic number.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;
use xz2::bufread::XzDecoder;

use super::bzip2;
use super::lookahead::Lookahead;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// A window may have the 2 GiB of `zstd --long=31`. Memory is touched only as data fills it.
const MAX_WINDOW_LOG: u32 = 31;

/// The content of a gzip, xz, bzip2 or zstd stream. Any other stream is passed through.
pub fn decode<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut input = Lookahead::new(input);
    Ok(match input.peek(6)? {
        [0x1f, 0x8b, ..] => Box::new(GzipMembers(Some(GzDecoder::new(input)))),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            let flags = xz2::stream::CONCATENATED;
            let stream = xz2::stream::Stream::new_stream_decoder(1 << MAX_WINDOW_LOG, flags)?;
            Box::new(XzDecoder::new_stream(input, stream))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::Decoder::new(input)),
        // The second is a skippable frame, with which pzstd starts.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(decode_zstd(input)?)
        }
        _ => Box::new(input),
    })
}

pub fn decode_zstd(input: impl BufRead) -> io::Result<impl Read> {
    let mut decoder = zstd::Decoder::with_buffer(input)?;
    decoder.window_log_max(MAX_WINDOW_LOG)?;
    Ok(decoder)
}

/// Joins the members of a gzip file and, as gzip does, ignores padding after the last.
struct GzipMembers<R>(Option<GzDecoder<Lookahead<R>>>);

impl<R: Read> Read for GzipMembers<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(output)?;
            if count > 0 || output.is_empty() {
                return Ok(count);
            }
            let more = member.get_mut().peek(GZIP_MAGIC.len())?.starts_with(GZIP_MAGIC);
            self.0 = self.0.take().filter(|_| more).map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}
