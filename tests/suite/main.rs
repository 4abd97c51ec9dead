//! The hermetic suite: every package that it installs, it builds itself.

mod build;
mod cache;
mod commands;
mod copy;
mod doctor;
mod editing;
mod errors;
mod export;
mod faults;
mod fetch;
mod fuzzed;
mod hostile;
mod import;
mod install;
mod layers;
mod mirror;
mod places;
mod properties;
mod released;
mod resolve;
mod sdist;
mod seeing;
mod shell;
mod store;
mod support;
mod unpack;
