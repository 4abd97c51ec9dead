//! The second half of decoding a block: the Burrows-Wheeler transform, and runs of four.

/// A walk starts at every so many rows.
const STRIDE: usize = 1024;
/// How many walks wait for memory at once.
const LANES: usize = 32;

/// The text whose sorted rotations end in `column`, and which is itself at the row `origin`.
///
/// Each row leads to that of the byte before. One walk along them would wait for memory at every
/// step, so several go side by side, each until the start of another, and are then joined.
pub fn unsort(mut column: Vec<u8>, origin: usize) -> Vec<u8> {
    let rows = link_rows(&column);
    let phase = origin % STRIDE;
    let mut starts = (phase..rows.len()).step_by(STRIDE);
    let mut done = vec![RowWalk::default(); starts.len()];
    let mut lanes: Vec<_> = starts.by_ref().take(LANES).map(RowWalk::from).collect();
    while !lanes.is_empty() {
        // The links are read in a loop of their own, so that the loads overlap.
        let mut links = [0; LANES];
        links.iter_mut().zip(&lanes).for_each(|(link, walk)| *link = rows[walk.row]);
        for lane in (0..lanes.len()).rev() {
            let walk = &mut lanes[lane];
            walk.bytes.push(links[lane] as u8);
            walk.row = links[lane] as usize >> 8;
            if walk.row % STRIDE == phase {
                let walk = match starts.next() {
                    Some(start) => std::mem::replace(walk, start.into()),
                    None => lanes.swap_remove(lane),
                };
                let place = walk.start / STRIDE;
                done[place] = walk;
            }
        }
    }
    // A text that repeats itself goes round the same walks several times.
    let mut row = origin;
    column.clear();
    while column.len() < rows.len() {
        let walk = &done[row / STRIDE];
        column.extend_from_slice(&walk.bytes);
        row = walk.row;
    }
    column.truncate(rows.len());
    column.reverse();
    column
}

#[derive(Clone, Default)]
struct RowWalk {
    start: usize,
    row: usize,
    bytes: Vec<u8>,
}

impl From<usize> for RowWalk {
    fn from(start: usize) -> Self {
        Self { start, row: start, bytes: Vec::with_capacity(2 * STRIDE) }
    }
}

/// For each row, its last byte, and above that the row that starts with this very byte.
fn link_rows(column: &[u8]) -> Vec<u32> {
    // There are four tallies, so that a run does not wait on one counter.
    let mut tallies = [[0u32; 256]; 4];
    let (words, rest) = column.as_chunks::<4>();
    for word in words {
        tallies.iter_mut().zip(word).for_each(|(tally, &byte)| tally[usize::from(byte)] += 1);
    }
    rest.iter().for_each(|&byte| tallies[0][usize::from(byte)] += 1);
    let mut row = 0;
    let mut links: [u32; 256] = std::array::from_fn(|byte| {
        let link = row << 8 | byte as u32;
        row += tallies.iter().map(|tally| tally[byte]).sum::<u32>();
        link
    });
    let next_link = |&byte: &u8| {
        let link = &mut links[usize::from(byte)];
        std::mem::replace(link, *link + (1 << 8))
    };
    column.iter().map(next_link).collect()
}

/// After four equal bytes comes the number of further ones. `None` if that is missing.
pub fn expand_runs(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut data = Vec::with_capacity(text.len() * 3 / 2);
    while let Some(run) = find_run(text) {
        let (&more, rest) = text[run + 4..].split_first()?;
        data.extend_from_slice(&text[..run + 4]);
        data.resize(data.len() + usize::from(more), text[run]);
        text = rest;
    }
    data.extend_from_slice(text);
    Some(data)
}

fn find_run(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let mut at = 0;
    while let Some(bytes) = text[at..].first_chunk::<11>() {
        let word = |from: usize| u64::from_le_bytes(std::array::from_fn(|byte| bytes[from + byte]));
        let differences = (word(0) ^ word(1)) | (word(0) ^ word(2)) | (word(0) ^ word(3));
        // Its lowest set bit is in the first byte of `differences` that is zero.
        let zeros = differences.wrapping_sub(ONES) & !differences & ONES << 7;
        if zeros != 0 {
            return Some(at + zeros.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    text[at..].windows(4).position(|four| four == [four[0]; 4]).map(|run| at + run)
}
