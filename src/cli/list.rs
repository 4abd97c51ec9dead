use anyhow::Result;
use serde::Serialize;

use super::output::Format;
use crate::profile::{Choice, Definition};
use crate::store::Store;

/// List a profile's packages
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Row<'a> {
    closure: &'a str,
    name: &'a str,
    version: &'a str,
    build: Option<&'a str>,
    /// A channel, or `pypi`.
    origin: &'a str,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let profile = self.choice.installed(&Store::open_default()?)?;
        let lock = Definition::of_generation(&profile)?.lock;
        let mut rows = Vec::new();
        for locked in
            lock.closures.iter().filter(|closure| closure.platform == profile.record.platform)
        {
            let closure = &locked.name;
            rows.extend(locked.conda.iter().map(|it| Row {
                closure,
                name: &it.name,
                version: &it.version,
                build: Some(&it.build),
                origin: &it.channel,
            }));
            rows.extend(locked.wheels.iter().map(|it| Row {
                closure,
                name: it.name.as_str(),
                version: &it.version,
                build: None,
                origin: "pypi",
            }));
        }
        rows.sort_by_key(|row| (row.closure != crate::catalog::MAIN, row.closure, row.name));
        self.format.table(&rows, ["CLOSURE", "NAME", "VERSION", "BUILD", "ORIGIN"], |row| {
            [row.closure, row.name, row.version, row.build.unwrap_or("-"), row.origin]
                .map(String::from)
        })
    }
}
