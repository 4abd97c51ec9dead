use anyhow::{Context, Result};
use indicatif::DecimalBytes;
use jiff::{Span, Timestamp, Zoned};

use super::help::{Example, examples};
use super::output;
use crate::build::logs;
use crate::cluster::reservation;
use crate::export;
use crate::fetch;
use crate::names::name::ProfileName;
use crate::os::disk::remove_tree;
use crate::profile;
use crate::report::{self, count};
use crate::store::Store;
use crate::text::shell::quote;

const EXAMPLES: &[Example] = &[
    ("See what would go", "mlpkg gc --dry-run"),
    ("Also delete the generations that were replaced a month ago", "mlpkg gc --older-than 30d"),
];

/// Free the space of what no generation or running job uses
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// First delete the generations that were replaced longer ago than this, such as `30d` or `12h`
    #[arg(long, value_name = "AGE", value_parser = time_ago)]
    older_than: Option<Timestamp>,
    /// First remove the profiles of projects whose manifest is gone
    #[arg(long)]
    missing_projects: bool,
    /// First end the leases of this host or borrowing store, or the jobs' roots on this cluster
    #[arg(long, value_name = "HOST", value_delimiter = ',', conflicts_with = "dry_run")]
    release: Vec<String>,
    /// Print what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        if !self.dry_run {
            self.end_leases_and_reservations(&store)?;
        }
        let old = self.older_than.map(|time| store.generations_before(time));
        let mut old = old.transpose()?.unwrap_or_default();
        let profiles = self.profiles_to_remove(&store)?;
        old.retain(|(profile, _)| !profiles.contains(profile));
        let kept = logs::kept_folders(&store)?;
        let (verb, garbage) = if self.dry_run {
            let mut all = store.all_generations()?;
            all.retain(|(profile, _)| profiles.contains(profile));
            let with_profiles =
                all.into_iter().map(|(profile, generation)| (profile, generation.number));
            let garbage =
                store.garbage_without(&with_profiles.chain(old.clone()).collect::<Vec<_>>())?;
            profiles
                .iter()
                .try_for_each(|profile| output::line(format_args!("the profile {profile}")))?;
            for (profile, number) in &old {
                output::line(format_args!("generation {number} of {profile}"))?;
            }
            garbage.keys().try_for_each(|object| output::line(store.path(object).display()))?;
            kept.iter().try_for_each(|folder| output::line(folder.display()))?;
            ("Would remove", garbage)
        } else {
            let _spinner = report::spinner("Removing what nothing uses");
            for name in &profiles {
                profile::remove(&store, name)?;
            }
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
        for (holder, kept) in store.kept_from_afar(&old)? {
            report::say(format_args!(
                "Keeping {} ({}) for `{holder}`; if nothing there needs them, run `mlpkg gc --release {}`",
                count(kept.len(), "object"),
                DecimalBytes(kept.values().sum()),
                quote(&holder)
            ));
        }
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
        if !profiles.is_empty() {
            report::say(format_args!("{verb} {}", count(profiles.len(), "profile")));
        }
        Ok(())
    }

    fn end_leases_and_reservations(&self, store: &Store) -> Result<()> {
        store.require_ownership()?;
        for holder in &self.release {
            if !store.release_leases(holder)? && !reservation::has_jobs_on(store, holder)? {
                report::warn(format_args!("`{holder}` has no lease and no job to release"));
            }
        }
        let reserved = reservation::end_finished(store, &self.release)?;
        if reserved.jobs > 0 {
            report::say(format_args!("Keeping what is frozen for {}", count(reserved.jobs, "job")));
        }
        for (cluster, (jobs, error)) in reserved.unanswered {
            report::warn(format_args!(
                "keeping what is frozen for {} on `{cluster}`, since {error}\n  \
                 if none is queued any more, run `mlpkg gc --release {}`",
                count(jobs, "job"),
                quote(&cluster)
            ));
        }
        Ok(())
    }

    /// Those of scripts and of `run --with` count as old generations do.
    fn profiles_to_remove(&self, store: &Store) -> Result<Vec<ProfileName>> {
        let one_offs = self.older_than.map(|time| profile::one_offs_before(store, time));
        let mut profiles = one_offs.transpose()?.unwrap_or_default();
        for (name, manifest) in profile::missing_projects(store)? {
            if self.missing_projects {
                profiles.push(name);
            } else {
                // A folder that is not mounted looks the same.
                report::say(format_args!(
                    "Keeping `{name}`, though {} is gone; `--missing-projects` removes it",
                    manifest.display()
                ));
            }
        }
        Ok(profiles)
    }
}

fn time_ago(age: &str) -> Result<Timestamp> {
    let span = age.parse::<Span>().ok().filter(|span| !span.is_negative());
    let time = span.and_then(|span| Zoned::now().checked_sub(span).ok());
    time.map(|time| time.timestamp()).context("expected an age such as `30d`, `2w` or `12h`")
}
