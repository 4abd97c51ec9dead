//! What a lock means for one platform.

pub(crate) mod derivation;
