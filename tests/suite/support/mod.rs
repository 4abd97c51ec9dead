//! What the tests are built from.

mod conda;
mod python;
mod run;
mod seed;
pub mod server;
mod step;
mod supervisor;
mod wheel;
mod world;

pub use self::conda::{PLACEHOLDER, SUBDIR};
pub use self::python::host_python;
pub use self::run::{Output, Run};
pub use self::step::{Call, Step};
pub use self::supervisor::Verdict;
pub use self::wheel::Wheel;
pub use self::world::World;
