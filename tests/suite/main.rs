//! The hermetic suite: every package that it installs, it builds itself.

mod fetch;
mod install;
#[allow(dead_code, reason = "the builders are a small library")]
mod support;
