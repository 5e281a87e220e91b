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
mod keys;
mod names;
mod reading;
mod writing;

mod parts;
mod render;

mod browse;
mod linking;

mod commands;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use smolsoup::{Error, StorageError};

fn main() -> ExitCode {
    let command = commands::Command::parse();
    let can_force = command.can_force();
    let outcome = command.run();
    interrupt::obey();
    match outcome {
        Err(error) if !is_broken_pipe(&error) => {
            console::error(&error);
            advice(&error, can_force).into_iter().for_each(console::note);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// A reader such as `head` has seen all that it wants, which is no failure.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(Error::Io(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// The option that gets past an error of the library, which knows of no options.
fn advice(error: &anyhow::Error, can_force: bool) -> Option<&'static str> {
    match error.chain().find_map(|cause| cause.downcast_ref())? {
        Error::Storage(StorageError::AlreadyExists { .. }) if can_force => {
            Some("To replace it, add --force.")
        }
        Error::Busy | Error::Storage(StorageError::Locked { .. }) if !can_force => {
            Some("To wait longer for it, add --wait SECONDS.")
        }
        Error::Storage(
            StorageError::KeyNeeded { takes: "password", .. }
            | StorageError::OtherKindOfKey { takes: "password", .. },
        ) => Some("Set SMOLSOUP_PASSWORD."),
        Error::Storage(StorageError::KeyNeeded { .. } | StorageError::OtherKindOfKey { .. }) => {
            Some("Add --key-file FILE.")
        }
        Error::Storage(StorageError::NotEncrypted { .. }) => Some(
            "It takes no SMOLSOUP_PASSWORD and no --key-file until `smolsoup encrypt` has encrypted it.",
        ),
        Error::NoSuchSnapshot { .. } => Some("`smolsoup snapshot list STORE` shows the names."),
        _ => None,
    }
}
