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
mod file_kind;
mod input;
mod keys;
mod names;
mod output;
mod reading;
mod writing;

mod parts;
mod render;

mod browse;
mod csv;
mod linking;
mod sql;

mod commands;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use smolsoup::{Error, StorageError};

use self::file_kind::FileKind;

/// Enough for the deepest tree, even in an unoptimized build.
const LARGE_STACK_BYTES: usize = 64 << 20;

fn main() -> io::Result<ExitCode> {
    let command = commands::Command::parse();
    // Windows gives the main thread only 1 MiB. Elsewhere a command that writes has to stay on it, since Ctrl-C is
    // handled there, and has to be noticed before the end of the input that it causes.
    if !(cfg!(windows) || command.draws_trees()) {
        return Ok(run(command));
    }
    let thread =
        std::thread::Builder::new().stack_size(LARGE_STACK_BYTES).spawn(|| run(command))?;
    Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

fn run(command: commands::Command) -> ExitCode {
    let can_force = command.can_force();
    let outcome = command.run();
    interrupt::obey();
    match outcome {
        Err(error) if !is_broken_pipe(&error) => {
            console::error(&error);
            other_kind_of_file(&error).into_iter().for_each(console::note);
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

/// The command that takes a file which was given in the place of a store.
fn other_kind_of_file(error: &anyhow::Error) -> Option<String> {
    let Error::Storage(StorageError::NotAStore { path, .. }) =
        error.chain().find_map(|cause| cause.downcast_ref())?
    else {
        return None;
    };
    FileKind::of(path).filter(|&kind| kind != FileKind::Store).map(|kind| kind.advice(path))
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
