use anyhow::Result;

use super::help::{Example, examples};
use super::output::{self, FormatArgs};
use crate::lock::Difference;
use crate::profile::{self, Blueprint, Choice, Pick};
use crate::report;
use crate::store::Store;

const EXAMPLES: &[Example] =
    &[("Show the last change", "mlpkg diff"), ("Compare two generations", "mlpkg diff 2 5")];

/// Compare the packages of two generations or profiles
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// A generation's number, an installed profile, or `profile:NAME` of the catalog
    /// [default: the generation before the current one]
    from: Option<String>,
    /// The same [default: the current generation]
    to: Option<String>,
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let (before, after) = match (self.from.as_deref(), self.to.as_deref()) {
            (None, _) => {
                let current = self.pick.installed(&store)?;
                let previous = profile::generation(&store, &current.name, None)?;
                (Blueprint::of_generation(&previous)?, Blueprint::of_generation(&current)?)
            }
            (Some(from), None) => {
                let current = Blueprint::of_generation(&self.pick.installed(&store)?)?;
                (self.side(&store, from)?, current)
            }
            (Some(from), Some(to)) => (self.side(&store, from)?, self.side(&store, to)?),
        };
        let difference = Difference::of(&before.lock.pins, &after.lock.pins);
        if self.format.json {
            return output::json(&difference);
        }
        if difference.is_empty() {
            let rest = if before.text == after.text { "" } else { ", though the manifests differ" };
            report::say(format_args!("The packages are the same{rest}"));
        }
        difference.lines().iter().try_for_each(output::marked)
    }

    fn side(&self, store: &Store, text: &str) -> Result<Blueprint> {
        if let Some(name) = text.strip_prefix("profile:") {
            return Blueprint::of_profile(store, &name.parse()?);
        }
        Blueprint::of_generation(&match text.parse() {
            Ok(number) => {
                profile::generation(store, &self.pick.installed(store)?.name, Some(number))?
            }
            Err(_) => Choice { profile: Some(text.parse()?), file: None }.installed(store)?,
        })
    }
}
