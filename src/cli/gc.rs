use anyhow::{Context, Result};
use indicatif::DecimalBytes;
use jiff::{Span, Timestamp, Zoned};

use super::output;
use crate::build::logs;
use crate::export;
use crate::fetch;
use crate::os::disk::remove_tree;
use crate::report::{self, count};
use crate::store::Store;

/// Remove the objects that no generation and no running command uses
#[derive(clap::Args)]
pub struct Args {
    /// First delete the generations that were replaced longer ago than this, such as `30d` or `12h`
    #[arg(long, value_name = "AGE", value_parser = time_ago)]
    older_than: Option<Timestamp>,
    /// Print what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let old = self.older_than.map(|time| store.generations_before(time));
        let old = old.transpose()?.unwrap_or_default();
        let kept = logs::kept_folders(&store)?;
        let (verb, garbage) = if self.dry_run {
            let garbage = store.garbage_without(&old)?;
            for (profile, number) in &old {
                output::line(format_args!("generation {number} of {profile}"))?;
            }
            garbage.keys().try_for_each(|object| output::line(store.path(object).display()))?;
            kept.iter().try_for_each(|folder| output::line(folder.display()))?;
            ("Would remove", garbage)
        } else {
            store.retire_generations(&old)?;
            kept.iter().try_for_each(|folder| remove_tree(folder))?;
            ("Removed", store.collect_garbage()?)
        };
        let cached = if self.dry_run {
            0
        } else {
            export::Cache::as_it_is(&store)?.trim(None)?
                + fetch::trim_cache(&store.download_cache())?
        };
        let generations = self.older_than.map(|_| count(old.len(), "generation") + " and ");
        report::say(format_args!(
            "{verb} {}{}, {}",
            generations.unwrap_or_default(),
            count(garbage.len(), "object"),
            DecimalBytes(garbage.values().sum::<u64>() + cached)
        ));
        if !kept.is_empty() {
            report::say(format_args!("{verb} {}", count(kept.len(), "failed build")));
        }
        Ok(())
    }
}

fn time_ago(age: &str) -> Result<Timestamp> {
    let span = age.parse::<Span>().ok().filter(|span| !span.is_negative());
    let time = span.and_then(|span| Zoned::now().checked_sub(span).ok());
    time.map(|time| time.timestamp()).context("expected an age such as `30d`, `2w` or `12h`")
}
