//! What a cluster needs: running from one file on each node, frozen Slurm jobs, and modulefiles.

pub(crate) mod image;
pub(crate) mod modulefile;
pub(crate) mod reservation;
pub(crate) mod slurm;
