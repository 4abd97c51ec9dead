//! Orders tasks and variants, each of which may name others that come before it.

use std::collections::BTreeMap;

use anyhow::Error;

use super::source::ManifestText;
use crate::error::{Hint, suggest};

/// The most tasks or variants that a manifest may have.
pub(super) const MAX_ENTRIES: usize = 256;

pub(super) struct Precedence<'a> {
    /// `task` or `variant`.
    pub noun: &'a str,
    /// For each name, those that come before it.
    pub before: BTreeMap<&'a str, Vec<&'a str>>,
}

/// What is wrong with the list of the entry `at`.
pub(super) struct Tangle<'a> {
    pub at: &'a str,
    complaint: String,
    hint: Option<String>,
}

impl<'a> Precedence<'a> {
    /// All that `name` leads to, each once and after those that it names. `name` is the last.
    pub fn up_to(&self, name: &'a str) -> Result<Vec<&'a str>, Tangle<'a>> {
        if self.before.len() > MAX_ENTRIES {
            let complaint = format!("there are over {MAX_ENTRIES} {}s", self.noun);
            return Err(Tangle { at: name, complaint, hint: None });
        }
        let mut order = Vec::new();
        self.visit(name, &mut Vec::new(), &mut order)?;
        Ok(order)
    }

    fn visit(
        &self,
        name: &'a str,
        trail: &mut Vec<&'a str>,
        order: &mut Vec<&'a str>,
    ) -> Result<(), Tangle<'a>> {
        if order.contains(&name) {
            return Ok(());
        }
        let noun = self.noun;
        let at = trail.last().copied().unwrap_or(name);
        if let Some(start) = trail.iter().position(|earlier| *earlier == name) {
            let complaint =
                format!("{noun}s form a cycle: {} > {name}", trail[start..].join(" > "));
            return Err(Tangle { at, complaint, hint: None });
        }
        let Some(before) = self.before.get(name) else {
            let hint = suggest(name, self.before.keys().copied());
            return Err(Tangle { at, complaint: format!("there is no {noun} `{name}`"), hint });
        };
        trail.push(name);
        before.iter().try_for_each(|other| self.visit(other, trail, order))?;
        trail.pop();
        order.push(name);
        Ok(())
    }
}

impl Tangle<'_> {
    /// `path` leads to the list in `source`.
    pub fn shown_at(self, source: ManifestText, path: &[&str]) -> Error {
        self.hint.into_iter().fold(source.wrong(path, self.complaint), Hint::hint)
    }
}
