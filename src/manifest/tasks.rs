//! A manifest's `[tasks]`: shell commands by name.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::order::Precedence;
use super::source::ManifestText;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tasks(pub BTreeMap<String, Task>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct Task {
    /// It is empty in a task that only gathers others.
    pub run: String,
    pub after: Vec<String>,
    pub description: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TaskFields {
    run: String,
    after: Vec<String>,
    description: String,
}

impl Tasks {
    /// The tasks to run for `name`, in their order. It is empty if there is no such task.
    pub fn leading_to<'a>(&'a self, name: &'a str) -> Vec<(&'a str, &'a Task)> {
        let order = self.graph().up_to(name).unwrap_or_default();
        order.into_iter().map(|name| (name, &self.0[name])).collect()
    }

    /// `within` leads to the variant whose tasks these are, if any.
    pub(super) fn check(&self, source: ManifestText, within: &[&str]) -> Result<()> {
        let graph = self.graph();
        for name in self.0.keys() {
            if let Err(tangle) = graph.up_to(name) {
                let path = [within, &["tasks", tangle.at, "after"]].concat();
                return Err(tangle.shown_at(source, &path));
            }
        }
        Ok(())
    }

    fn graph(&self) -> Precedence<'_> {
        let tasks = self.0.iter();
        let before =
            tasks.map(|(name, task)| (&**name, task.after.iter().map(|other| &**other).collect()));
        Precedence { noun: "task", before: before.collect() }
    }
}

impl TryFrom<toml::Value> for Task {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let TaskFields { run, after, description } = match value {
            toml::Value::String(run) => TaskFields { run, ..TaskFields::default() },
            toml::Value::Table(table) => {
                table.try_into().map_err(|error: toml::de::Error| error.message().to_owned())?
            }
            _ => return Err("a task is a command in quotes, or a table with `run`".into()),
        };
        if run.trim().is_empty() && after.is_empty() {
            return Err("a task needs a command to `run`, or other tasks in `after`".into());
        }
        if run.contains('\0') {
            return Err("a command cannot hold a NUL character".into());
        }
        Ok(Self { run: run.trim().into(), after, description })
    }
}
