use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::help::{Example, noted_examples};
use super::output::FormatArgs;
use crate::profile::Pick;
use crate::store::Store;

const NOTE: &str = "UNSHARED is the space that deleting a generation would free.";
const EXAMPLES: &[Example] =
    &[("Find one to go back to with `mlpkg rollback`", "mlpkg generations")];

/// List a profile's generations: each change makes one
#[derive(clap::Args)]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Serialize)]
struct Row {
    number: u32,
    created: Timestamp,
    /// Of all its objects, most of which other generations share.
    bytes: u64,
    /// Of the objects that no other generation of any profile has.
    own_bytes: u64,
    current: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let profile = self.pick.installed(&store)?;
        let mut rows = Vec::new();
        let owner = profile.lender(&store).unwrap_or(&store);
        let generations = owner.generations(&profile.name)?;
        let sizes = owner.space_of_generations(&generations)?;
        for (generation, (bytes, own_bytes)) in generations.into_iter().zip(sizes) {
            rows.push(Row {
                number: generation.number,
                created: generation.created,
                own_bytes,
                bytes,
                current: generation.number == profile.generation.number,
            });
        }
        self.format.table(&rows, ["NUMBER", "CREATED", "SIZE", "UNSHARED", ""], |row| {
            [
                row.number.to_string(),
                row.created.to_zoned(TimeZone::system()).strftime("%F %T").to_string(),
                indicatif::DecimalBytes(row.bytes).to_string(),
                indicatif::DecimalBytes(row.own_bytes).to_string(),
                if row.current { "current" } else { "" }.into(),
            ]
        })
    }
}
