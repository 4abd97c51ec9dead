//! The indexes that answered 403. That was taken for "no such project", but may have meant "log in".

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use url::Url;
use uv_normalize::PackageName;

use crate::error::Hint;
use crate::fetch::redacted;
use crate::mutex;
use crate::realise::offers::LOG_IN;
use crate::report;

#[derive(Default)]
pub(super) struct Refusals(Mutex<BTreeMap<Url, BTreeSet<PackageName>>>);

impl Refusals {
    pub fn note(&self, index: &Url, project: &PackageName) {
        let mut all = mutex::lock(&self.0);
        all.entry(index.clone()).or_default().insert(project.clone());
    }

    /// Says in one warning that the projects noted so far came from elsewhere.
    pub fn warn(&self) {
        if let Some(refused) = self.take(|_| true) {
            report::warn(format_args!("{refused}, so another index was used; {LOG_IN}"));
        }
    }

    /// Adds the refusals of the projects that `error` speaks of.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let text = format!("{error:#}");
        let words: BTreeSet<_> =
            text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-').collect();
        match self.take(|project| words.contains(project.as_str())) {
            Some(refused) => error.hint(format!("{refused}; {LOG_IN}")),
            None => error,
        }
    }

    fn take(&self, matters: impl Fn(&PackageName) -> bool) -> Option<String> {
        let all = std::mem::take(&mut *mutex::lock(&self.0));
        let clauses = all.iter().filter_map(|(index, projects)| {
            let projects = projects.iter().filter(|project| matters(project));
            let names = projects.map(PackageName::as_str).collect::<Vec<_>>().join(", ");
            (!names.is_empty())
                .then(|| format!("{} answered 403 Forbidden for {names}", redacted(index)))
        });
        Some(clauses.collect::<Vec<_>>().join(", and ")).filter(|text| !text.is_empty())
    }
}
