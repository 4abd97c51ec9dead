//! Deflates one chunk, with the effort that its contents repay.
//!
//! Most bytes of a GPU stack are kernels that are compressed already. On those, zlib's search for
//! matches takes twice as long as miniz's single probe, and gains little. On code and text it pays.

use std::io;

use flate2::{Compress, Compression, FlushCompress};
use miniz_oxide::deflate::CompressionLevel;
use miniz_oxide::deflate::core::CompressorOxide;
use miniz_oxide::{DataFormat, MZFlush};

const ZLIB_LEVEL: u32 = 2;
const SAMPLE_SIZE: usize = 16 << 10;
/// A chunk whose samples keep this much of their size is only stored.
const HOPELESS_PERCENT: usize = 93;

/// How much a chunk's contents repay.
#[derive(Debug, PartialEq)]
enum Effort {
    None,
    Hasty,
    Thorough,
}

/// Whole bytes of blocks, none of them final.
pub fn blocks(data: &[u8]) -> io::Result<Vec<u8>> {
    match effort_for(data)? {
        Effort::None => with_zlib(data, Compression::none()),
        Effort::Hasty => hastily(data),
        Effort::Thorough => with_zlib(data, Compression::new(ZLIB_LEVEL)),
    }
}

/// Judges by samples, which a small chunk is not worth.
fn effort_for(data: &[u8]) -> io::Result<Effort> {
    if data.len() < 16 * SAMPLE_SIZE {
        return Ok(Effort::Thorough);
    }
    let percent_left_at = |eighths: usize| -> io::Result<usize> {
        Ok(hastily(&data[data.len() / 8 * eighths..][..SAMPLE_SIZE])?.len() * 100 / SAMPLE_SIZE)
    };
    Ok(match percent_left_at(4)? {
        ..50 => Effort::Thorough,
        HOPELESS_PERCENT.. if percent_left_at(1)?.min(percent_left_at(7)?) >= HOPELESS_PERCENT => {
            Effort::None
        }
        _ => Effort::Hasty,
    })
}

fn with_zlib(data: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut out = Vec::with_capacity(room_for(data));
    let mut state = Compress::new(level, false);
    state.compress_vec(data, &mut out, FlushCompress::Sync)?;
    assert!(state.total_in() == data.len() as u64 && out.len() < out.capacity());
    Ok(out)
}

fn hastily(data: &[u8]) -> io::Result<Vec<u8>> {
    let mut out = vec![0; room_for(data)];
    let mut state =
        CompressorOxide::with_format_and_level(DataFormat::Raw, CompressionLevel::BestSpeed);
    let done = miniz_oxide::deflate::stream::deflate(&mut state, data, &mut out, MZFlush::Sync);
    done.status.map_err(|error| io::Error::other(format!("cannot deflate: {error:?}")))?;
    assert!(done.bytes_consumed == data.len() && done.bytes_written < out.len());
    out.truncate(done.bytes_written);
    Ok(out)
}

/// More than deflate ever needs, so that one call does it all.
fn room_for(data: &[u8]) -> usize {
    data.len() + data.len() / 4 + 1024
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::export::compress::DEFLATE_END;

    #[test]
    fn the_blocks_of_every_effort_join_into_one_stream() {
        let mut noise = vec![0; 1 << 20];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        let half_noise: Vec<_> = noise.iter().map(|byte| byte & 0x3f).collect();
        let text = b"import torch\n".repeat(50_000);
        let chunks = [&noise[..], &text, &half_noise, &noise[..9], &half_noise[..300_001]];
        assert_eq!(
            chunks.map(|chunk| effort_for(chunk).unwrap()),
            [Effort::None, Effort::Thorough, Effort::Hasty, Effort::Thorough, Effort::Hasty]
        );

        let stream =
            [chunks.map(|chunk| blocks(chunk).unwrap()).concat(), DEFLATE_END.into()].concat();
        let mut inflated = Vec::new();
        flate2::read::DeflateDecoder::new(&*stream).read_to_end(&mut inflated).unwrap();
        assert!(inflated == chunks.concat());
    }
}
