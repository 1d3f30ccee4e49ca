//! The commands that are not views.

use std::process::ExitCode;

use clap::{ArgMatches, Command};

use crate::engine::Outcome;

pub fn commands() -> Vec<Command> {
    Vec::new()
}

/// `None` if `name` is none of these.
pub fn run(_name: &str, _matches: &ArgMatches) -> Option<Outcome<ExitCode>> {
    None
}
