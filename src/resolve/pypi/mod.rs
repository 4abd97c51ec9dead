//! Resolves PyPI requirements with pubgrub.
