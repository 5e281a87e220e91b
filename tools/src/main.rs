//! The `smolsoup` command. It uses nothing but the library's public API.
//!
//! Results go to standard output and messages to standard error. The exit status is 0 for success,
//! 1 for a failure and 2 for a wrong call.

// From the bottom up. Each module uses only those before it.
mod text;

mod console;
mod interrupt;
mod progress;

mod condition;
mod input;
mod names;
mod writing;

mod parts;
mod render;

mod browse;
mod linking;

mod commands;

use std::io;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let outcome = commands::Command::parse().run();
    interrupt::obey();
    match outcome {
        Err(error) if !is_broken_pipe(&error) => {
            console::error(error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// A reader such as `head` has seen all that it wants, which is no failure.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(smolsoup::Error::Io(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
