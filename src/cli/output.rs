//! Data on stdout, for people or for programs. Unlike `println!`, nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::Result;
use serde::Serialize;

use crate::lock::Node;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Serialize)]
pub struct Tree<'a> {
    pub closure: &'a str,
    pub packages: Vec<Node<'a>>,
}

impl Format {
    pub fn trees(&self, trees: &[Tree]) -> Result<()> {
        if self.json {
            return json(&trees);
        }
        trees
            .iter()
            .try_for_each(|tree| line(tree.closure).and_then(|()| branches(&tree.packages, "")))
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
        let width =
            |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: [usize; N] = std::array::from_fn(width);
        rows.iter().try_for_each(|row| {
            let padded: String =
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            line(padded.trim_end())
        })
    }
}

fn branches(nodes: &[Node], indent: &str) -> Result<()> {
    for (node, number) in nodes.iter().zip(1..) {
        let (fork, stem) =
            if number == nodes.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
        let asked = if node.asked { " (asked for)" } else { "" };
        let repeated = if node.repeated { " ..." } else { "" };
        line(format_args!("{indent}{fork}{} {}{asked}{repeated}", node.name, node.version))?;
        branches(&node.children, &format!("{indent}{stem}"))?;
    }
    Ok(())
}

pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

/// The status of a program that has failed, and has said why itself. mlpkg ends with the same.
#[derive(Debug, thiserror::Error)]
#[error("a program ended with status {0}")]
pub struct ChildStatus(pub u8);

pub fn end_as(status: ExitStatus) -> Result<()> {
    match status.code().unwrap_or(128 + status.signal().unwrap_or_default()) {
        0 => Ok(()),
        code => Err(ChildStatus(code as u8).into()),
    }
}

pub fn error(error: &anyhow::Error) {
    crate::report::insist(crate::error::render(error).trim_end());
}
