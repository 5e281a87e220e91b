//! The `smolsoup-replica` command. Results go to standard output, and messages to standard error.

mod arguments;
mod keys;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use smolsoup::Store;
use smolsoup_replica::{
    Error, Key, Replica, Running, SharedLog, Shipment, State, StorageError, Synced, Target, leave,
    promote,
};

use crate::arguments::{Arguments, Command};

fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()) else { return ExitCode::SUCCESS };
    match error.downcast_ref::<Error>() {
        // Its message has its cause already.
        Some(own) => tell(format_args!("error: {own}")),
        None => tell(format_args!("error: {error:#}")),
    }
    if let Some(advice) = error.downcast_ref().and_then(advice) {
        tell(advice);
    }
    ExitCode::FAILURE
}

/// The option that gets past an error of the library, which knows of no options.
fn advice(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Diverged { .. } => {
            "To make this store the source from now on, add --new-timeline. The old states stay."
        }
        Error::OtherLog { .. } => "`smolsoup-replica leave STORE` does that.",
        Error::Ambiguous { .. } => "Add --timeline N.",
        Error::Storage(StorageError::KeyNeeded { .. }) => {
            "Set SMOLSOUP_PASSWORD, or add --key-file FILE."
        }
        Error::Storage(StorageError::Locked { .. }) => {
            "If `smolsoup-replica follow` has it open, stop that first."
        }
        _ => return None,
    })
}

fn run(Arguments { command, keys }: Arguments) -> Result<()> {
    match command {
        Command::Sync { store, url, once, interval, prune } => keys.with(|key| {
            let log = SharedLog::at(&url)?.with_key(key.clone());
            let mut device = log.device(&open_or_download(&log, &store, key)?);
            if !once && !prune {
                return until_stopped(|| device.run(interval, sync_reporter));
            }
            tell_synced(device.sync()?);
            if prune {
                tell(format_args!("Objects deleted: {}.", device.prune()?));
            }
            Ok(())
        }),
        Command::Leave { store } => {
            keys.with(|key| leave(&open(&store, key)?))?;
            tell(format_args!("{} no longer syncs. It has all its data.", store.display()));
            Ok(())
        }
        Command::Push { store, url, once, interval, new_timeline } => keys.with(|key| {
            let pusher = Replica::at(&url)?.with_key(key).pusher(&store);
            let mut pusher = if new_timeline { pusher.with_new_timeline() } else { pusher };
            let pushed = |Shipment { state, bytes, .. }| {
                tell(format_args!("Pushed commit {} ({}).", state.commit, HumanBytes(bytes)))
            };
            if once {
                return pusher.push().map(|shipment| {
                    shipment.map_or_else(|| tell("There is nothing new."), pushed)
                });
            }
            until_stopped(|| pusher.run(interval, reporter(pushed)))
        }),
        Command::Follow { url, store, once, interval } => keys.with(|key| {
            let mut follower = Replica::at(&url)?.with_key(key).follower(&store);
            let reached = |state: State| {
                tell(format_args!("At commit {}, of {}.", state.commit, state.time_as_text()))
            };
            if once {
                return follower.catch_up().map(|state| state.into_iter().for_each(reached));
            }
            until_stopped(|| follower.run(interval, reporter(reached)))
        }),
        Command::Restore { url, store, commit, timeline, time } => {
            let target = match (commit, timeline) {
                (Some(commit), Some(timeline)) => Target::CommitIn { commit, timeline },
                (Some(commit), None) => Target::Commit(commit),
                (None, _) => time.map_or(Target::Newest, Target::Time),
            };
            let state = keys.with(|key| {
                Replica::at(&url)?.with_key(key).restore_with_progress(
                    &store,
                    target,
                    progress("Restoring"),
                )
            })?;
            tell(format_args!(
                "Restored commit {}, of {}, to {}.",
                state.commit,
                state.time_as_text(),
                store.display()
            ));
            Ok(())
        }
        Command::Promote { store } => {
            keys.with(|key| promote(&store, key))?;
            tell(format_args!("Promoted {}. Programs can now write to it.", store.display()));
            Ok(())
        }
        Command::List { url } => list(&Replica::at(&url)?),
        Command::Verify { url } => verify(&Replica::at(&url)?),
        Command::Prune { url, keep } => {
            let pruned = Replica::at(&url)?.prune(keep)?;
            print(format_args!(
                "States pruned: {}. Objects deleted: {}.",
                pruned.states, pruned.objects
            ))
        }
    }
}

fn open(path: &Path, key: Option<Key>) -> smolsoup_replica::Result<Store> {
    Ok(Store::options().key(key).open(path)?)
}

/// A key for a store that is not encrypted is for its log alone.
fn open_or_download(
    log: &SharedLog,
    path: &Path,
    key: Option<Key>,
) -> smolsoup_replica::Result<Store> {
    match open(path, key) {
        Err(Error::Storage(StorageError::NotEncrypted { .. })) => open(path, None),
        Err(Error::Storage(StorageError::NotFound { .. })) => {
            let store = log.download(path)?;
            tell(format_args!("Made {} from the log.", path.display()));
            Ok(store)
        }
        opened => opened,
    }
}

fn tell_synced(Synced { received_bytes, sent_bytes, conflicts, .. }: Synced) {
    match (received_bytes, sent_bytes) {
        (0, 0) => tell("There is nothing new."),
        _ => tell(format_args!(
            "Received {}, and sent {}.",
            HumanBytes(received_bytes),
            HumanBytes(sent_bytes)
        )),
    }
    if !conflicts.is_empty() {
        tell(format_args!("New conflicts: {}. `smolsoup conflicts` lists them.", conflicts.len()));
    }
}

/// `main` tells of an error that ends the job.
fn sync_reporter(outcome: Result<Synced, &Error>) {
    match outcome {
        Ok(synced) => tell_synced(synced),
        Err(error) if error.is_transient() => {
            tell(format_args!("error, to be tried again: {error}"))
        }
        Err(_) => {}
    }
}

fn list(replica: &Replica) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let mut is_whole = true;
    for state in replica.states()? {
        match state {
            Ok(own) => {
                let written = writeln!(
                    out,
                    r#"{{"commit":{},"time":"{}","timeline":{}}}"#,
                    own.commit,
                    own.time_as_text(),
                    own.timeline
                );
                if !has_reader(written)? {
                    break;
                }
            }
            Err(error @ Error::Damaged { .. }) => {
                tell(format_args!("error: {error}"));
                is_whole = false;
            }
            Err(error) => return Err(error.into()),
        }
    }
    has_reader(out.flush())?;
    ensure!(
        is_whole,
        "some states are damaged. `smolsoup-replica verify` says how many can be restored."
    );
    Ok(())
}

fn verify(replica: &Replica) -> Result<()> {
    let verified = replica.verify(progress("Verifying"))?;
    verified.problems.iter().try_for_each(print)?;
    let counts =
        format!("States that can be restored: {} of {}.", verified.sound_states, verified.states);
    match verified.newest_sound {
        _ if verified.problems.is_empty() => print(counts),
        Some(newest) => bail!(
            "the replica is damaged. {counts} The newest of those is commit {}.",
            newest.commit
        ),
        None => bail!(
            "the replica is damaged. {counts} If you still have the store, push it with --new-timeline."
        ),
    }
}

/// The first Ctrl-C lets the job run one last time, and the second ends it at once.
fn until_stopped(
    start: impl FnOnce() -> smolsoup_replica::Result<Running>,
) -> smolsoup_replica::Result<()> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, is_stopped.clone())?;
        signal_hook::flag::register(signal, is_stopped.clone())?;
    }
    let running = start()?;
    while !is_stopped.load(Relaxed) && !running.has_ended() {
        std::thread::sleep(Duration::from_millis(50));
    }
    running.stop()
}

/// Tells of every failure, and of the first success at the start and after each. `main` tells of an error that ends the job.
fn reporter<T>(done: impl Fn(T)) -> impl FnMut(Result<T, &Error>) {
    let mut is_well = false;
    move |outcome| match outcome {
        Ok(own) if !std::mem::replace(&mut is_well, true) => done(own),
        Err(error) if error.is_transient() => {
            is_well = false;
            tell(format_args!("error, to be tried again: {error}"));
        }
        _ => {}
    }
}

/// It shows only on a terminal.
fn progress(doing: &'static str) -> impl FnMut(u64, u64) {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")
            .expect("the template is valid");
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear);
    move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    }
}

/// A reader that has gone, as `head` does, is no failure. It must not hide one either, so the command goes on to its outcome.
fn has_reader(written: io::Result<()>) -> Result<bool> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("could not write to standard output"),
    }
}

fn print(line: impl Display) -> Result<()> {
    has_reader(writeln!(io::stdout(), "{line}")).map(drop)
}

fn tell(message: impl Display) {
    let escaped =
        |own: char| if own.is_control() { own.escape_default().to_string() } else { own.into() };
    // If standard error is closed, there is nowhere left to say so.
    _ = writeln!(io::stderr(), "{}", String::from_iter(message.to_string().chars().map(escaped)));
}
