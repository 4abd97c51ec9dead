//! What the tests are built from.

mod conda;
mod python;
mod run;
mod seed;
pub mod server;
mod wheel;
mod world;

pub use self::conda::{PLACEHOLDER, SUBDIR};
pub use self::python::host_python;
pub use self::run::Run;
pub use self::world::World;
