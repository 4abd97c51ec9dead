//! The hermetic suite: every package that it installs, it builds itself.

mod fetch;
mod support;
