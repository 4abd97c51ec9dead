//! Counts the changes to each of mlpkg's own transforms. One goes up whenever the same inputs would
//! give another result, which gives that result a new name.

/// Covers the sandbox's layout and variables, and what is done to an output.
///
/// Raising it compiles everything again. It must also go up if a change to another transform could
/// alter what a compiler makes of its inputs, since a build's key leaves those out.
pub(crate) const BUILD: u32 = 1;
/// Covers how an archive, a commit or a folder becomes what a build reads.
pub(crate) const SOURCE: u32 = 1;
pub(crate) const CONDA: u32 = 2;
pub(crate) const GLIBC: u32 = 1;
/// Covers downloaded wheels.
pub(crate) const WHEEL: u32 = 2;
/// Covers the wheels that a build makes.
pub(crate) const BUILT_WHEEL: u32 = 1;
/// The first release's revision of unpacking, for conda packages and wheels alike.
pub(crate) const FIRST_UNPACKING: u32 = 1;
pub(crate) const BYTECODE: u32 = 3;
/// It must go up with [`BYTECODE`] and with a change to the launcher, which an environment's name does not otherwise cover.
pub(crate) const ENVIRONMENT: u32 = 5;
/// Covers `present`, and how a profile writes its answer down.
pub(crate) const PROFILE: u32 = 3;

/// Changes whenever the same lock would give another profile.
pub const ALL: [u32; 7] = [BUILD, SOURCE, CONDA, WHEEL, BYTECODE, ENVIRONMENT, PROFILE];
