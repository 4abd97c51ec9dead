//! What a user reads and types. tests/stacks/test_terminal.py has what needs a real terminal.

mod foreign;
mod hints;
mod outdated;
mod output;
mod reasons;
