//! A lock holds all that decides an install: every file by its SHA-256, the recipes that were
//! applied, and the sandbox's seed. So an install needs no solver, and gives the same result through
//! any mirror and with any later mlpkg. A lock names channels, projects and files, never their host.

mod book;
mod channel;
mod check;
mod difference;
mod entries;
mod file;
mod found;
mod graph;
mod layout;
mod packages;
mod pins;
mod salvage;
mod undeclared;

pub use self::book::Patch;
pub(crate) use self::book::{RecipeBook, Recorded};
pub use self::channel::DEFAULT_CHANNEL;
pub(crate) use self::channel::{channel_called, channels_of};
pub use self::channel::{channel_name, is_address};
pub use self::difference::Difference;
pub use self::entries::{CondaPackage, Pin, Request, SdistMetadata};
pub(crate) use self::entries::{PinnedWheel, ProjectNeed, SolverRules};
pub(crate) use self::file::{Format, LockFile};
pub(crate) use self::found::{Found, Referrer};
pub use self::graph::{Graph, Node};
pub(crate) use self::packages::{Ecosystem, ListedPackage, PackageId, PackageList};
pub(crate) use self::pins::{PinnedClosure, PinnedSdist, PinnedSource, Pins, project_versions};
pub(crate) use self::undeclared::Undeclared;
