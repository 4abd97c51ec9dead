//! What the tests are built from.

pub mod server;
