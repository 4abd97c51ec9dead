use bzip2::Compression;
use bzip2::read::{BzEncoder, MultiBzDecoder};
use rayon::prelude::*;

use super::*;
use crate::damage::for_each_damaged;

fn read_all(mut input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map(|_| bytes)
}

/// Compresses in blocks of 100 kB.
fn encode(data: &[u8]) -> Vec<u8> {
    read_all(BzEncoder::new(data, Compression::fast())).unwrap()
}

fn decode(encoded: &[u8]) -> io::Result<Vec<u8>> {
    read_all(Decoder::new(encoded))
}

fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}

#[test]
fn streams_and_blocks_come_out_in_order() {
    let parts = [noise(1_000_000), vec![], vec![0; 3 * MAX_GUESS_OUTPUT], noise(150_000)];
    let best = |part| read_all(BzEncoder::new(Vec::as_slice(part), Compression::best())).unwrap();
    for encoded in [parts.each_ref().map(|part| encode(part)), parts.each_ref().map(best)] {
        let padded = [encoded.concat(), vec![0; 100]].concat();
        assert!(decode(&padded).unwrap() == parts.concat());
    }
}

#[test]
fn short_periodic_and_skewed_data_decodes() {
    // Each byte is half as frequent as the one before, which takes the longest codes.
    let skewed = noise(600_000)
        .chunks(3)
        .map(|bytes| u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 1]).trailing_zeros() as u8)
        .collect();
    let runs = (0..600).flat_map(|length| vec![length as u8; length]).collect();
    let samples = (1..20).flat_map(|count| [b"a".repeat(count), b"ab".repeat(count)]);
    for data in samples.chain([noise(3000).repeat(7), b"abc".repeat(30_000), skewed, runs]) {
        assert!(decode(&encode(&data)).unwrap() == data, "{} bytes", data.len());
    }
}

#[test]
fn a_marker_is_found_at_every_bit() {
    for start in 0..=80 {
        let bytes = (u128::from(BLOCK_MARKER) << (80 - start)).to_be_bytes();
        assert_eq!(
            [0, start, start + 1].map(|from| find_block(&bytes, from)),
            [Some(start), Some(start), None]
        );
    }
}

#[test]
fn a_marker_inside_a_block_is_not_a_boundary() {
    // A block's header has 16 bits for each 16 byte values, saying which occur. Spell the marker.
    let alphabet: Vec<u8> = (0..48).filter(|bit| BLOCK_MARKER >> (47 - bit) & 1 == 1).collect();
    let mut data: Vec<u8> =
        noise(400_000).iter().map(|&byte| alphabet[usize::from(byte) % alphabet.len()]).collect();
    // A run would add its length to the alphabet.
    data.dedup();
    let encoded = encode(&data);
    assert!(find_block(&encoded[..64], 33).is_some(), "the first block has no false marker");
    assert!(decode(&encoded).unwrap() == data);
}

#[test]
fn readers_may_occupy_the_whole_pool() {
    let data = noise(350_000);
    let encoded = encode(&data);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    assert!(pool.install(|| (0..8).into_par_iter().all(|_| decode(&encoded).unwrap() == data)));
}

#[test]
fn every_cut_and_a_wrong_checksum_are_noticed() {
    let mut encoded = encode(&noise(200));
    for length in 0..encoded.len() {
        assert!(decode(&encoded[..length]).is_err(), "{length}");
    }
    let in_the_checksum = encoded.len() - 2;
    encoded[in_the_checksum] ^= 1;
    assert!(decode(&encoded).unwrap_err().to_string().contains("wrong checksum"));
}

#[test]
fn damaged_streams_agree_with_the_reference_decoder() {
    for data in [noise(3000), b"abracadabra ".repeat(10_000)] {
        for_each_damaged(&encode(&data), |damaged| {
            match (decode(damaged), read_all(MultiBzDecoder::new(damaged))) {
                (Ok(ours), Ok(reference)) => assert!(ours == reference),
                // Either may overlook damage that does no harm, such as to an unused table.
                (Ok(output), Err(_)) => assert!(output == data),
                (Err(_), Ok(output)) => assert!(output == data || damaged.is_empty()),
                (Err(_), Err(_)) => {}
            }
        });
    }
}
