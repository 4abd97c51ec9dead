//! Lays cells out in columns. On a terminal, long ones are wrapped so that the table fits.

use textwrap::{Options, WordSeparator, WordSplitter};

const GAP: &str = "  ";
/// A column that had to be narrower than this would be harder to read than an overlong line.
const NARROWEST: usize = 16;

/// The lines of each row. No word is ever broken, so a table may still be wider than `room`.
pub fn lay_out<const N: usize>(rows: &[[String; N]], room: Option<usize>) -> Vec<String> {
    let widths = widths(rows, room.unwrap_or(usize::MAX));
    let lines_of = |row: &[String; N]| {
        let cells: [_; N] = std::array::from_fn(|column| wrap(&row[column], widths[column]));
        let height = cells.iter().map(Vec::len).max().unwrap_or_default();
        let line = |number: usize| {
            let parts = cells.iter().map(|cell| cell.get(number).map_or("", String::as_str));
            let padded = parts.zip(widths).map(|(part, width)| format!("{part:width$}"));
            padded.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
        };
        (0..height).map(line).collect::<Vec<_>>().join("\n")
    };
    rows.iter().map(lines_of).collect()
}

/// Narrows the widest column that can give way, until all fit.
fn widths<const N: usize>(rows: &[[String; N]], room: usize) -> [usize; N] {
    let length = |text: &str| text.chars().count();
    let cells = |column: usize| rows.iter().map(move |row| row[column].as_str());
    let mut widths = std::array::from_fn(|column| cells(column).map(length).max().unwrap_or(0));
    let least: [_; N] = std::array::from_fn(|column| {
        cells(column).flat_map(str::split_whitespace).map(length).fold(NARROWEST, usize::max)
    });
    while widths.iter().sum::<usize>() + GAP.len() * (N - 1) > room {
        let yielding = (0..N).filter(|&column| widths[column] > least[column]);
        let Some(widest) = yielding.max_by_key(|&column| widths[column]) else { break };
        widths[widest] -= 1;
    }
    widths
}

fn wrap(cell: &str, width: usize) -> Vec<String> {
    if cell.chars().count() <= width {
        return vec![cell.into()];
    }
    let options = Options::new(width)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(cell, options).into_iter().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_table_that_is_too_wide_is_wrapped() {
        let rows = [["NAME", "ABOUT"], ["scikit-learn", "Tools for machine learning in Python"]];
        let rows = rows.map(|row| row.map(String::from));
        assert_eq!(lay_out(&rows, None)[1], "scikit-learn  Tools for machine learning in Python");
        assert_eq!(
            lay_out(&rows, Some(40)),
            [
                "NAME          ABOUT",
                "scikit-learn  Tools for machine learning\n              in Python"
            ]
        );
    }
}
