//! All that mlpkg reads from channels, indexes and mirrors.
//!
//! Every request goes through one `Transport`, so the rules for credentials, proxies, retries and
//! working offline are the same for every kind of file. The URLs that a [`Fetcher`] hands out carry
//! no user name or password: it remembers them, and adds them to the requests that they belong to.

mod binary_cache;
mod cache;
mod clients;
mod conda;
mod download;
mod failover;
mod failure;
mod fetcher;
mod index_form;
mod logins;
mod metadata;
mod network;
mod pinned;
mod project_file;
mod proxies;
mod pypi;
mod remote_zip;
mod resume;
mod settings;
mod substituter;
mod substitution;
mod tls;
mod transport;
mod upload;
mod urls;
mod vars;

pub use binary_cache::BinaryCache;
pub use cache::trim_cache;
pub use download::Download;
pub use fetcher::Fetcher;
pub use network::Network;
pub use project_file::ProjectFile;
pub(crate) use pypi::IndexAnswer;
pub use settings::Settings;
pub use substituter::Receiver;
pub use urls::{local_folder, redacted};
