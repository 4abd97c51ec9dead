//! The names, tags and metadata of Python wheels.
