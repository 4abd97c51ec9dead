//! The environment variables that a profile sets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

use crate::names::name::VariableName;

/// Stands for the home of whoever runs a profile. Nothing can be made below it, not even by root.
pub(crate) const HOME_WORD: &str = "/dev/null/mlpkg-home";

/// Stands for an export's folder in variables and arguments, until they are written out.
pub(crate) const EXPORT_WORD: &str = "/mlpkg-export-root";
/// Where an export lists its variables, with both words, for `run --image`.
pub(crate) const EXPORT_VARIABLES: &str = ".mlpkg/variables.json";

/// Lists of folders by convention, so that even a plain string joins what is already there.
const SEARCH_PATHS: &[&str] = &[
    "ACLOCAL_PATH",
    "CLASSPATH",
    "CMAKE_PREFIX_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "PATH",
    "PERL5LIB",
    "PKG_CONFIG_PATH",
    "PYTHONPATH",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Variables(BTreeMap<VariableName, Value>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a quoted string, a list of folders, or `{ default = \"...\" }`")]
pub enum Value {
    Text(String),
    /// Goes in front of what the variable already holds.
    Folders(Vec<String>),
    /// Applies only where the user has not set the variable.
    Default {
        default: String,
    },
}

impl Variables {
    /// A later value replaces an earlier one, but search paths join, the later first.
    pub fn set(&mut self, name: VariableName, value: Value) {
        let mut value = match value {
            Value::Text(text) if SEARCH_PATHS.contains(&&*name) => {
                // `dir:$PATH` is how people write "join", and an empty element means the current folder.
                let joined = [String::new(), format!("${name}"), format!("${{{name}}}")];
                let folders = text.split(':').map(String::from);
                Value::Folders(folders.filter(|folder| !joined.contains(folder)).collect())
            }
            other => other,
        };
        if let (Value::Folders(new), Some(Value::Folders(old))) = (&mut value, self.0.remove(&name))
        {
            let kept: Vec<_> = old.into_iter().filter(|folder| !new.contains(folder)).collect();
            new.extend(kept);
        }
        self.0.insert(name, value);
    }

    /// Sets each of `others`, with `expand` applied to its text.
    pub fn extend(&mut self, others: &Self, expand: impl Fn(&str) -> String) {
        for (name, value) in others.iter() {
            let value = match value {
                Value::Text(text) => Value::Text(expand(text)),
                Value::Folders(folders) => {
                    Value::Folders(folders.iter().map(|folder| expand(folder)).collect())
                }
                Value::Default { default } => Value::Default { default: expand(default) },
            };
            self.set(name.clone(), value);
        }
    }

    /// A profile's folders go first, so `$PATH:dir` would mean the opposite of what it says.
    pub fn refuse_appending(&self) -> anyhow::Result<()> {
        for (name, value) in self.iter().filter(|(name, _)| SEARCH_PATHS.contains(&&***name)) {
            let Value::Text(text) = value else { continue };
            let appends =
                [format!("${name}:"), format!("${{{name}}}:")].iter().any(|own| text.contains(own));
            anyhow::ensure!(
                !appends,
                "a profile can only put folders in front of `{name}`; list just those"
            );
        }
        Ok(())
    }

    /// Those that seem to count on a shell to expand them.
    pub fn naming_home(&self) -> impl Iterator<Item = &VariableName> {
        let names_home = |text: &str| {
            text.starts_with("~/") || text.contains("$HOME") || text.contains("${HOME}")
        };
        self.iter()
            .filter(move |(_, value)| names_home(&value.over(None).to_string_lossy()))
            .map(|(name, _)| name)
    }

    pub(crate) fn naming<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a VariableName> {
        let has_word = move |value: &Value| value.over(None).to_string_lossy().contains(word);
        self.iter().filter(move |(_, value)| has_word(value)).map(|(name, _)| name)
    }

    /// With this user's home in place of [`HOME_WORD`].
    pub(crate) fn at_home(&self) -> Self {
        let home = std::env::home_dir().unwrap_or_default();
        let mut variables = Self::default();
        variables.extend(self, |text| text.replace(HOME_WORD, &home.to_string_lossy()));
        variables
    }

    pub fn iter(&self) -> impl Iterator<Item = (&VariableName, &Value)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The final values, given a way to read the present ones.
    pub fn resolve(
        &self,
        current: impl Fn(&str) -> Option<OsString>,
    ) -> BTreeMap<String, OsString> {
        self.iter().map(|(name, value)| (name.to_string(), value.over(current(name)))).collect()
    }
}

impl Value {
    /// What a variable that holds `current` becomes.
    pub fn over(&self, current: Option<OsString>) -> OsString {
        match self {
            Self::Text(text) => text.into(),
            Self::Default { default } => current.unwrap_or_else(|| default.into()),
            Self::Folders(folders) => {
                let ours: Vec<_> = folders.iter().map(|folder| folder.as_bytes()).collect();
                let current =
                    current.as_deref().filter(|text| !text.is_empty()).map(OsStr::as_bytes);
                let theirs = current.into_iter().flat_map(|text| text.split(|&byte| byte == b':'));
                let all =
                    ours.iter().copied().chain(theirs.filter(|folder| !ours.contains(folder)));
                OsString::from_vec(all.collect::<Vec<_>>().join(&b':'))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_paths_join_and_other_values_replace() {
        let mut variables = Variables::default();
        for layer in [
            "PATH = '/a:$PATH'\nCUDA_PATH = '/a'\nMINE = { default = 'x' }",
            "PATH = ['{b}', '/a']\nCUDA_PATH = '{b}'\nUNSET = { default = 'x' }",
        ] {
            variables.extend(&toml::from_str(layer).unwrap(), |text| text.replace("{b}", "/b"));
        }
        let resolved = variables.resolve(|name| (name != "UNSET").then(|| "/usr:/a".into()));
        assert_eq!(resolved["PATH"], "/b:/a:/usr");
        assert_eq!(resolved["CUDA_PATH"], "/b");
        assert_eq!(resolved["MINE"], "/usr:/a");
        assert_eq!(resolved["UNSET"], "x");
    }
}
