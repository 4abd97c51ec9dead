//! Data on stdout, for people or for programs. Unlike `println!`, nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use terminal_size::{Width, terminal_size_of};

use super::table;
use crate::lock::Node;
use crate::report::colour::{FAINT, HEADING, Palette};

#[derive(clap::Args)]
pub struct FormatArgs {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Serialize)]
pub struct ClosureTree<'a> {
    pub closure: &'a str,
    pub packages: Vec<Node<'a>>,
}

impl FormatArgs {
    pub fn trees(&self, trees: &[ClosureTree]) -> Result<()> {
        if self.json {
            return json(&trees);
        }
        let palette = Palette::of_stdout();
        trees.iter().try_for_each(|tree| {
            line(palette.paint(HEADING, tree.closure))?;
            branches(&tree.packages, "", palette)
        })
    }

    /// Prints `rows` as a JSON array, or as columns under `headings`.
    pub fn table<T: Serialize, const N: usize>(
        &self,
        rows: &[T],
        headings: [&str; N],
        cells: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        if self.json {
            return json(&rows);
        }
        let rows: Vec<_> =
            [headings.map(String::from)].into_iter().chain(rows.iter().map(cells)).collect();
        let room = terminal_size_of(std::io::stdout()).map(|(Width(columns), _)| columns.into());
        let mut lines = table::lay_out(&rows, room);
        lines[0] = Palette::of_stdout().paint(HEADING, &lines[0]);
        lines.iter().try_for_each(line)
    }
}

fn branches(nodes: &[Node], indent: &str, palette: Palette) -> Result<()> {
    for (node, number) in nodes.iter().zip(1..) {
        let (fork, stem) =
            if number == nodes.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
        let asked = if node.asked { " (asked for)" } else { "" };
        let repeated = if node.repeated { " ..." } else { "" };
        let version = palette.paint(FAINT, node.version);
        line(format_args!("{indent}{fork}{} {version}{asked}{repeated}", node.name))?;
        branches(&node.children, &format!("{indent}{stem}"), palette)?;
    }
    Ok(())
}

pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// Prints lines that start with a verdict or a mark, such as `ok` or `+`, which gets its colour.
pub fn marked(text: impl Display) -> Result<()> {
    line(Palette::of_stdout().highlight(&text.to_string()))
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

pub fn error(error: &anyhow::Error) {
    crate::report::insist(crate::error::render(error).trim_end());
}
