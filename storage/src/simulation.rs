//! A simulated disk under one file, for crash tests.
//!
//! The real file plays the page cache: it gets every write at once, and is never synced. The disk
//! keeps a log, from which it tells what a power cut after any operation could have left: of the
//! file's bytes, and of its name.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use crate::{Io, Naming, SystemIo};

const SECTOR_BYTES: usize = 512;

/// What goes wrong, from some operation on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// That operation fails. A write may have been carried out in part or in full. A sync leaves
    /// its writes in doubt for ever: later syncs do not cover them.
    FailOnce,
    /// That operation and every later one fail in the same way.
    FailForGood,
    /// Every write and resize fails, while syncs work.
    Full,
    /// Nothing has any effect, as if the process had been killed just before.
    Kill,
    /// The next sync reports success and does nothing. This is for proving that a test bites.
    SkipSync,
}

/// An [`Io`] that logs, fails and forgets.
#[derive(Default)]
pub struct SimulatedDisk {
    initial: Vec<u8>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    log: Vec<Operation>,
    fault: Option<(usize, Fault)>,
}

enum Operation {
    Write { offset: usize, bytes: Vec<u8> },
    Resize(usize),
    Sync,
    FailedSync,
    Name(Naming),
    SyncLinkCount,
    SyncFolder,
    Nothing,
}

/// What the store's path leads to after a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    /// What it led to before this file was put there, if anything.
    OldFile,
    /// This file.
    ThisFile,
    /// Nothing: the name reached the disk, and the file's count of its names did not.
    Nothing,
}

impl SimulatedDisk {
    /// A disk that durably holds `initial`, as the real file must. For a draft that is nothing.
    pub fn new(initial: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { initial, state: Mutex::default() })
    }

    /// How many writes, syncs, resizes and names have been asked for.
    pub fn operations(&self) -> usize {
        self.state.lock().log.len()
    }

    /// How many syncs have succeeded.
    pub fn syncs(&self) -> usize {
        self.state.lock().log.iter().filter(|done| matches!(done, Operation::Sync)).count()
    }

    /// How many bytes have been written.
    pub fn written_bytes(&self) -> usize {
        let len = |done: &Operation| match done {
            Operation::Write { bytes, .. } => bytes.len(),
            _ => 0,
        };
        self.state.lock().log.iter().map(len).sum()
    }

    /// Makes `fault` strike once `operations` have been asked for, in place of any earlier fault.
    pub fn inject(&self, operations: usize, fault: Fault) {
        self.state.lock().fault = Some((operations, fault));
    }

    /// Ends the fault.
    pub fn heal(&self) {
        self.state.lock().fault = None;
    }

    /// One of the files that a power cut after the first `operations` could leave.
    ///
    /// Each change since the last sync is kept, lost or torn into sectors, whatever became of the
    /// others, and the length is any that the file had in that time.
    pub fn after_power_cut(&self, operations: usize, seed: u64) -> Vec<u8> {
        let state = self.state.lock();
        let mut rng = Rng::with_seed(seed);
        let mut image = self.initial.clone();
        let ends_batch = |done: &Operation| matches!(done, Operation::Sync | Operation::FailedSync);
        for batch in state.log[..operations].split_inclusive(ends_batch) {
            match batch.last() {
                Some(Operation::Sync) => replay(batch, &mut image, 1.0, &mut rng),
                Some(Operation::FailedSync) => replay(batch, &mut image, 0.3, &mut rng),
                _ => replay_unsynced(batch, &mut image, &mut rng),
            }
        }
        image
    }

    /// One of the things that the path could lead to after such a cut. As on a file system with no
    /// journal, the folder and the link count each reach the disk when they are synced, or earlier.
    pub fn path_after_power_cut(&self, operations: usize, seed: u64) -> Found {
        let state = self.state.lock();
        let mut rng = Rng::with_seed(seed);
        let log = &state.log[..operations];
        let after = |hows: [Naming; 2]| {
            let at = log
                .iter()
                .position(|done| matches!(done, Operation::Name(how) if hows.contains(how)));
            at.map(|at| &log[at..])
        };
        let Some(since_named) = after([Naming::Link, Naming::Rename]) else {
            return if self.initial.is_empty() { Found::OldFile } else { Found::ThisFile };
        };
        // A draft that was never linked has had a hidden name from the start.
        let since_linked = after([Naming::Link, Naming::LinkAside]).unwrap_or(log);
        let has_name =
            since_named.iter().any(|done| matches!(done, Operation::SyncFolder)) || rng.bool();
        let has_count =
            since_linked.iter().any(|done| matches!(done, Operation::SyncLinkCount)) || rng.bool();
        match (has_name, has_count) {
            (false, _) => Found::OldFile,
            (true, true) => Found::ThisFile,
            (true, false) => Found::Nothing,
        }
    }

    fn sync_as(&self, done: Operation, failed: Operation) -> io::Result<()> {
        let mut state = self.state.lock();
        let fault = state.strike(true);
        let operation = match fault {
            None => done,
            Some(Fault::Kill | Fault::SkipSync) => Operation::Nothing,
            Some(_) => failed,
        };
        state.finish(operation, fault)
    }
}

fn replay_unsynced(batch: &[Operation], image: &mut Vec<u8>, rng: &mut Rng) {
    let mut lengths = vec![image.len()];
    // Nearly whole and nearly lost batches are the telling ones, so vary the odds.
    let odds = [0.0, 0.2, 0.5, 0.8, 0.95, 1.0][rng.usize(..6)];
    for operation in batch {
        if !matches!(operation, Operation::Resize(_)) || rng.f64() < odds {
            replay(std::slice::from_ref(operation), image, odds, rng);
        }
        lengths.push(image.len());
    }
    if rng.u8(..4) == 0 {
        image.resize(lengths[rng.usize(..lengths.len())], 0);
    }
}

/// Carries out every resize, and each write with the given odds. Half of the others are torn.
fn replay(batch: &[Operation], image: &mut Vec<u8>, odds: f64, rng: &mut Rng) {
    for operation in batch {
        match operation {
            Operation::Resize(len) => image.resize(*len, 0),
            Operation::Write { offset, bytes } => {
                let end = offset + bytes.len();
                image.resize(image.len().max(end), 0);
                if rng.f64() < odds {
                    image[*offset..end].copy_from_slice(bytes);
                } else if odds > 0.0 && rng.bool() {
                    tear(&mut image[*offset..end], bytes, *offset, rng);
                }
            }
            _ => {}
        }
    }
}

fn tear(old: &mut [u8], new: &[u8], offset: usize, rng: &mut Rng) {
    let mut start = 0;
    while start < new.len() {
        let end = new.len().min(start + SECTOR_BYTES - (offset + start) % SECTOR_BYTES);
        if rng.bool() {
            old[start..end].copy_from_slice(&new[start..end]);
        }
        start = end;
    }
}

impl State {
    /// The fault that strikes the operation now being asked for.
    fn strike(&mut self, is_sync: bool) -> Option<Fault> {
        let (_, fault) = self.fault.filter(|&(from, _)| self.log.len() >= from)?;
        match (fault, is_sync) {
            (Fault::Full, true) | (Fault::SkipSync, false) => return None,
            (Fault::FailOnce | Fault::SkipSync, _) => self.fault = None,
            _ => {}
        }
        Some(fault)
    }

    fn finish(&mut self, operation: Operation, fault: Option<Fault>) -> io::Result<()> {
        self.log.push(operation);
        match fault {
            None | Some(Fault::SkipSync) => Ok(()),
            Some(Fault::Full) => Err(io::ErrorKind::StorageFull.into()),
            Some(_) => Err(io::Error::other("simulated disk failure")),
        }
    }
}

// SAFETY: a change that is reported as done has been passed on, and a failed one at most in part.
unsafe impl Io for SimulatedDisk {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state.lock();
        let fault = state.strike(false);
        let half = bytes.len() / 2 / SECTOR_BYTES * SECTOR_BYTES;
        let bytes = match fault {
            None => bytes,
            Some(Fault::Kill) => &[],
            Some(_) => {
                &bytes[..[0, half, bytes.len()][Rng::with_seed(state.log.len() as u64).usize(..3)]]
            }
        };
        if bytes.is_empty() {
            return state.finish(Operation::Nothing, fault);
        }
        SystemIo.write(file, offset, bytes)?;
        state.finish(Operation::Write { offset: offset as usize, bytes: bytes.to_vec() }, fault)
    }

    fn sync(&self, _: &File) -> io::Result<()> {
        self.sync_as(Operation::Sync, Operation::FailedSync)
    }

    fn sync_link_count(&self, _: &File) -> io::Result<()> {
        self.sync_as(Operation::SyncLinkCount, Operation::Nothing)
    }

    fn sync_folder(&self, _: &File, _: &Path) -> io::Result<()> {
        self.sync_as(Operation::SyncFolder, Operation::Nothing)
    }

    fn name(&self, how: Naming, carry_out: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()> {
        let mut state = self.state.lock();
        if let Some(fault) = state.strike(false) {
            return state.finish(Operation::Nothing, Some(fault));
        }
        carry_out()?;
        state.finish(Operation::Name(how), None)
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        let mut state = self.state.lock();
        if let Some(fault) = state.strike(false) {
            return state.finish(Operation::Nothing, Some(fault));
        }
        SystemIo.resize(file, file_bytes)?;
        state.finish(Operation::Resize(file_bytes as usize), None)
    }
}
