//! What mlpkg asks of Linux: disks, processes, threads and namespaces.

pub(crate) mod disk;
pub(crate) mod host;
pub(crate) mod parallel;
pub(crate) mod sandbox;
