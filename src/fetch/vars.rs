//! The environment variables that settings are read from.

use std::path::PathBuf;

/// Environment variables. An empty one counts as unset.
#[derive(Clone, Copy)]
pub(super) struct Vars<'a>(pub &'a dyn Fn(&str) -> Option<String>);

impl Vars<'_> {
    pub fn get(self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !value.is_empty())
    }

    pub fn path(self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub fn paths(self, name: &str) -> Vec<PathBuf> {
        let list = self.get(name).unwrap_or_default();
        list.split(':').filter(|path| !path.is_empty()).map(PathBuf::from).collect()
    }

    pub fn in_home(self, path: &str) -> Option<PathBuf> {
        Some(self.path("HOME")?.join(path))
    }

    pub fn in_config_home(self, path: &str) -> Option<PathBuf> {
        Some(self.path("XDG_CONFIG_HOME").or_else(|| self.in_home(".config"))?.join(path))
    }
}
