//! Writes the numbers of a binary header.

/// Appends little-endian numbers.
macro_rules! put {
    ($out:expr; $($number:expr),+ $(,)?) => {{ $($out.extend($number.to_le_bytes());)+ }};
}

pub(super) use put;
