//! What mlpkg tells its user on stderr: messages, their colours, and progress.

pub(crate) mod colour;
mod messages;
mod progress;

pub(crate) use self::messages::{
    Verbosity, detail, insist, is_verbose, set_verbosity, withholding,
};
pub use self::messages::{count, printable, say, warn};
pub use self::progress::{bytes_bar, items_bar};
pub(crate) use self::progress::{hiding_bars, spinner};
