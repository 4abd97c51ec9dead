//! What the solving of one closure starts from.

use crate::catalog::ClosureOutline;
use crate::lock::PinnedClosure;

/// One closure to solve.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    pub outline: &'a ClosureOutline,
    /// Its pins are kept where possible.
    pub previous: Option<&'a PinnedClosure>,
    /// For a build's main closure: the one that the result will run in, whose versions it must share.
    pub consumer: Option<&'a PinnedClosure>,
}
