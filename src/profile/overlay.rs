//! What a profile has done to a process's variables, recorded among them so that it can be undone.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use data_encoding::BASE64URL_NOPAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::installed::Profile;
use crate::names::name::{ProfileName, VariableName};
use crate::recipes::variables::{Value, Variables};

const RECORD_VARIABLE: &str = "MLPKG_OVERLAY";
/// A cluster's module may have set it for another Python, and a profile's cannot start under it.
const PYTHON_HOME: &str = "PYTHONHOME";
const PATH_IF_UNSET: &str = "/usr/bin:/bin";

/// A process's variables.
pub struct Environ(BTreeMap<OsString, OsString>);

/// At most one profile is applied at a time, so that two never mix.
#[derive(Serialize, Deserialize)]
pub struct Overlay {
    pub profile: ProfileName,
    /// The folder of the generation that was applied.
    pub root: PathBuf,
    changes: BTreeMap<VariableName, VariableChange>,
    /// The user's [`PYTHON_HOME`], while it is hidden.
    #[serde(default)]
    python_home: Option<OsString>,
}

#[derive(Serialize, Deserialize)]
struct VariableChange {
    before: Option<OsString>,
    value: Value,
}

impl Environ {
    pub fn of_process() -> Self {
        Self(std::env::vars_os().collect())
    }

    pub fn get(&self, name: &str) -> Option<OsString> {
        self.0.get(OsStr::new(name)).cloned()
    }

    pub fn set(&mut self, name: &str, value: Option<OsString>) {
        match value {
            Some(value) => self.0.insert(name.into(), value),
            None => self.0.remove(OsStr::new(name)),
        };
    }

    pub fn retain(&mut self, keep: impl Fn(&OsStr) -> bool) {
        self.0.retain(|name, _| keep(name));
    }

    /// A command that will run with exactly these variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0);
        crate::store::umask::restore_for(&mut command);
        command
    }

    /// What `encode` left in the variable `name`, unless it has been damaged.
    pub fn decode<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        rmp_serde::from_slice(&BASE64URL_NOPAD.decode(self.get(name)?.as_bytes()).ok()?).ok()
    }

    /// Keeps `value` as one plain word, which survives job schedulers' ways of passing variables.
    pub fn encode(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        self.set(name, Some(BASE64URL_NOPAD.encode(&rmp_serde::to_vec_named(value)?).into()));
        Ok(())
    }

    /// The variables to set or unset in `old` to arrive here.
    pub fn changes_from<'a>(&'a self, old: &'a Self) -> Vec<(&'a OsStr, Option<&'a OsStr>)> {
        let gone = old.0.keys().filter(|&name| !self.0.contains_key(name));
        let set = self.0.iter().filter(|&(name, value)| old.0.get(name) != Some(value));
        let gone = gone.map(|name| (&**name, None));
        gone.chain(set.map(|(name, value)| (&**name, Some(&**value)))).collect()
    }

    pub fn overlay(&self) -> Option<Overlay> {
        self.decode(RECORD_VARIABLE)
    }

    /// Sets `variables` for `profile`, in place of any that were applied before.
    pub fn apply(&mut self, profile: &Profile, variables: &Variables) -> Result<()> {
        self.undo();
        self.follow(profile, variables)
    }

    /// Like `apply`, but what the user has changed since the last one stays changed.
    pub fn follow(&mut self, profile: &Profile, variables: &Variables) -> Result<()> {
        self.restore_python_home();
        let python_home =
            self.get(PYTHON_HOME).filter(|_| profile.root.join("bin/python").exists());
        if python_home.is_some() {
            self.set(PYTHON_HOME, None);
        }
        let mut old = self.overlay().map(|overlay| overlay.changes).unwrap_or_default();
        let mut changes = BTreeMap::new();
        for (name, value) in variables.iter() {
            let current = self.get(name);
            let earlier = old.remove(name);
            let before = earlier.as_ref().map_or(&current, |earlier| &earlier.before).clone();
            let change = VariableChange { before, value: value.clone() };
            let next = match earlier {
                Some(earlier) => earlier.exchange(name, current, Some(&change)),
                None => Some(change.after(name)),
            };
            self.set(name, next);
            changes.insert(name.clone(), change);
        }
        self.revert(old);
        let root = profile.root.clone();
        let profile = profile.name.clone();
        self.encode(RECORD_VARIABLE, &Overlay { profile, root, changes, python_home })
    }

    /// Restores what was there before the profile, except where the user has changed it since.
    pub fn undo(&mut self) {
        self.revert(self.overlay().map(|overlay| overlay.changes).unwrap_or_default());
        self.restore_python_home();
        self.set(RECORD_VARIABLE, None);
    }

    fn restore_python_home(&mut self) {
        if self.get(PYTHON_HOME).is_none() {
            self.set(PYTHON_HOME, self.overlay().and_then(|overlay| overlay.python_home));
        }
    }

    /// Puts the profile's folders first again, after a new shell's startup files have had their say.
    pub fn reassert_folders(&mut self) {
        for (name, VariableChange { value, .. }) in
            self.overlay().into_iter().flat_map(|overlay| overlay.changes)
        {
            if matches!(value, Value::Folders(_)) {
                self.set(&name, Some(value.over(self.get(&name))));
            }
        }
    }

    fn revert(&mut self, changes: BTreeMap<VariableName, VariableChange>) {
        for (name, change) in changes {
            self.set(&name, change.exchange(&name, self.get(&name), None));
        }
    }
}

impl Profile {
    /// A command that will run in this profile, and no longer in one that is active.
    /// `driver` is a folder that holds only driver libraries.
    pub fn command(&self, program: impl AsRef<OsStr>, driver: Option<&Path>) -> Result<Command> {
        let mut environ = Environ::of_process();
        environ.apply(self, &self.variables_offering(driver)?)?;
        Ok(environ.command(program))
    }

    pub(super) fn variables_offering(&self, driver: Option<&Path>) -> Result<Variables> {
        let mut variables = self.variables_here()?;
        if let Some(folder) = self.staged_commands() {
            variables.set("PATH".parse()?, Value::Folders(vec![folder.display().to_string()]));
        }
        if let Some(folder) = driver {
            variables.set(
                "LD_LIBRARY_PATH".parse()?,
                Value::Folders(vec![folder.display().to_string()]),
            );
        }
        Ok(variables)
    }
}

impl VariableChange {
    fn after(&self, name: &str) -> OsString {
        let unset = || (name == "PATH").then(|| PATH_IF_UNSET.into());
        self.value.over(self.before.clone().or_else(unset))
    }

    /// What `current` becomes when this change gives way to `next`, or is simply taken back.
    fn exchange(
        &self,
        name: &str,
        current: Option<OsString>,
        next: Option<&Self>,
    ) -> Option<OsString> {
        let current = current?;
        let after = self.after(name);
        let wanted = next.map(|next| next.after(name)).or_else(|| self.before.clone());
        if current == after {
            return wanted;
        }
        let Value::Folders(ours) = &self.value else { return Some(current) };
        let mut list = folders(Some(&current));
        let after = folders(Some(&after));
        let join = |list: Vec<&[u8]>| OsString::from_vec(list.join(&b':'));

        // Most often the user has only added at the ends.
        if let Some(start) = (0..list.len()).find(|&start| list[start..].starts_with(&after)) {
            list.splice(start..start + after.len(), folders(wanted.as_ref()));
            return Some(join(list));
        }
        let before = folders(self.before.as_ref());
        list.retain(|folder| {
            before.contains(folder) || !ours.iter().any(|our| our.as_bytes() == *folder)
        });
        let rest = (!list.is_empty() || self.before.is_some()).then(|| join(list));
        match next {
            Some(next) => Some(next.value.over(rest)),
            None => rest,
        }
    }
}

fn folders(list: Option<&OsString>) -> Vec<&[u8]> {
    let list = list.filter(|list| !list.is_empty());
    list.into_iter().flat_map(|list| list.as_bytes().split(|&byte| byte == b':')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taking_folders_back_keeps_the_users_edits() {
        for (before, current, expected) in [
            (Some("/x::/b:/x"), "/a:/b:/x::/x", Some("/x::/b:/x")),
            (Some("/x:/b"), "/mine:/a:/b:/x:/last", Some("/mine:/x:/b:/last")),
            (Some("/x:/b"), "/a:/mine:/b", Some("/mine:/b")),
            (Some(""), "/a:/b", Some("")),
            (None, "/a:/b:/mine", Some("/mine")),
            (None, "/b", None),
        ] {
            let value = Value::Folders(vec!["/a".into(), "/b".into()]);
            let change = VariableChange { before: before.map(Into::into), value };
            let restored = change.exchange("CPATH", Some(current.into()), None);
            assert_eq!(restored, expected.map(Into::into), "{current}");
        }
    }
}
