//! Reads the arguments of `spark-submit`, and its defaults, as Spark will.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};

use crate::os::disk::if_present;

/// Every other option takes a value.
const SWITCHES: [&str; 8] = [
    "--help",
    "-h",
    "--verbose",
    "-v",
    "--version",
    "--supervise",
    "--load-spark-defaults",
    "--usage-error",
];

pub struct Arguments {
    options: Vec<(String, Option<String>)>,
    /// The application and its own arguments, which may look like options.
    application: Vec<OsString>,
    properties: BTreeMap<String, String>,
}

impl Arguments {
    /// `defaults` is the path of `spark-defaults.conf`.
    pub fn parse(words: Vec<OsString>, defaults: Option<&Path>) -> Result<Self> {
        let mut words = words.into_iter().peekable();
        let text = |word: OsString| word.into_string().ok().context("an option is not UTF-8");
        let mut options = Vec::new();
        while let Some(word) = words.next_if(|word| word.as_encoded_bytes().starts_with(b"-")) {
            let word = text(word)?;
            options.push(match word.split_once('=') {
                Some((name, value)) if word.starts_with("--") => (name.into(), Some(value.into())),
                _ if SWITCHES.contains(&&*word) => (word, None),
                _ => {
                    let value = words.next().with_context(|| format!("`{word}` needs a value"))?;
                    (word, Some(text(value)?))
                }
            });
        }
        let mut parsed =
            Self { options, application: words.collect(), properties: BTreeMap::new() };
        parsed.properties = parsed.read_properties(defaults)?;
        Ok(parsed)
    }

    fn read_properties(&self, defaults: Option<&Path>) -> Result<BTreeMap<String, String>> {
        let own_file = self.option("--properties-file");
        let mut texts = Vec::new();
        if own_file.is_none() || self.has("--load-spark-defaults") {
            texts
                .extend(defaults.map(|path| if_present(fs_err::read(path))).transpose()?.flatten());
        }
        texts.extend(own_file.map(fs_err::read).transpose()?);
        let mut properties = BTreeMap::new();
        for text in texts {
            properties.extend(
                String::from_utf8_lossy(&text).replace("\\\n", "").lines().filter_map(property),
            );
        }
        let given = self.options.iter().filter(|(name, _)| name == "--conf" || name == "-c");
        let given = given.filter_map(|(_, value)| value.as_deref()?.split_once('='));
        properties.extend(given.map(|(key, value)| (key.into(), value.into())));
        Ok(properties)
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|(name, _)| name == option)
    }

    /// The last one counts.
    pub fn option(&self, option: &str) -> Option<&str> {
        self.options.iter().rfind(|(name, _)| name == option)?.1.as_deref()
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(String::as_str)
    }

    pub fn set_option(&mut self, option: &str, value: String) {
        self.options.retain(|(name, _)| name != option);
        self.options.push((option.into(), Some(value)));
    }

    pub fn set_property(&mut self, key: &str, value: &str) {
        self.options.push(("--conf".into(), Some(format!("{key}={value}"))));
    }

    pub fn into_words(self) -> impl Iterator<Item = OsString> {
        let options = self.options.into_iter().flat_map(|(name, value)| [Some(name), value]);
        options.flatten().map(OsString::from).chain(self.application)
    }
}

/// A line of Java's properties: `key value`, `key=value` or `key: value`.
fn property(line: &str) -> Option<(String, String)> {
    let line = Some(line.trim()).filter(|line| !line.starts_with(['#', '!']))?;
    let (key, rest) = line.split_at(line.find([' ', '\t', '=', ':'])?);
    let rest = rest.trim_start();
    Some((key.into(), rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start().into()))
}
