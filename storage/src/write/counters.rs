//! Numbers that are never given out twice, not even if the transaction that gave them out is lost.
//!
//! A *counter* is the caller's: a commit records how far it has got. A program may still hold the numbers of a
//! transaction that was aborted or has failed, so before the write lock goes to another process they are put in
//! the header. That write is not synced, since a power cut also ends every such program.
//!
//! A deferred commit returns before it is in the file, and a kill would lose it. So its numbers are put in the header
//! at once, and taken out again with the lock, since the header has room for only so many.

use std::collections::BTreeMap;

use crate::Result;
use crate::file::StoreFile;
use crate::format::reservations::{RESERVATIONS_AT, RESERVATIONS_BYTES, Reservations};

/// What one holding of the write lock knows. Each map has the next number of some counters.
#[derive(Default)]
pub(super) struct Counters {
    /// Read when it is first needed.
    in_header: Option<Reservations>,
    /// From the transaction that is running.
    running: BTreeMap<u32, u64>,
    /// From commits that are not durable yet.
    submitted: BTreeMap<u32, u64>,
    /// From transactions that were aborted or have failed.
    lost: BTreeMap<u32, u64>,
    /// What has been written to the header since `in_header` was read, in case of a kill.
    in_case_of_kill: Option<Reservations>,
    /// Whether that write has succeeded.
    is_in_header: bool,
}

impl Counters {
    /// The least number from `from` on that no transaction has given out.
    pub fn first_unused(&mut self, file: &StoreFile, counter: u32, from: u64) -> Result<u64> {
        let mut first = from.max(self.in_header(file)?.end_of(counter));
        for own in [&self.submitted, &self.lost] {
            first = first.max(own.get(&counter).copied().unwrap_or(0));
        }
        file.locks().first_unreserved(counter, first)
    }

    pub fn note_given_out(&mut self, counter: u32, end: u64) {
        self.running.insert(counter, end);
    }

    /// Reserves what the running transaction has given out, though the write lock is kept.
    pub fn outlast_a_kill(&mut self, file: &StoreFile) -> Result<()> {
        if self.running.is_empty() {
            return Ok(());
        }
        let before = match self.in_case_of_kill.take() {
            Some(written) => written,
            None => self.in_header(file)?.clone(),
        };
        let reservations = self.in_case_of_kill.insert(before);
        for (&counter, &end) in &self.running {
            reservations.reserve(counter, end);
        }
        let written = file.write_note(RESERVATIONS_AT, &reservations.encode());
        self.is_in_header = written.is_ok();
        written
    }

    pub fn has_given_out(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn note_submission(&mut self) {
        move_ends(&mut self.running, &mut self.submitted);
    }

    /// What it has not submitted by now is lost.
    pub fn note_end_of_transaction(&mut self) {
        move_ends(&mut self.running, &mut self.lost);
    }

    /// Every commit that was submitted is durable.
    pub fn note_durable(&mut self) {
        self.submitted.clear();
    }

    /// Some commits that were submitted never will be durable.
    pub fn note_failure(&mut self) {
        move_ends(&mut self.submitted, &mut self.lost);
    }

    /// Tells the other processes of all that no durable commit has, before the write lock is let go.
    pub fn hand_over(mut self, file: &StoreFile) {
        self.note_failure();
        let has_news = !self.lost.is_empty() || self.in_case_of_kill.is_some();
        if has_news && self.write_to_header(file).is_err() {
            // The disk may be why the transaction was lost. Locks need none, but last only while the file is open.
            for (&counter, &end) in &self.lost {
                _ = file.locks().reserve(counter, end);
            }
        }
    }

    fn write_to_header(&mut self, file: &StoreFile) -> Result<()> {
        let mut reservations = self.in_header(file)?.clone();
        for (&counter, &end) in &self.lost {
            reservations.reserve(counter, end);
        }
        let bytes = reservations.encode();
        // An abort has put just these there already.
        if self.is_in_header
            && self.in_case_of_kill.as_ref().is_some_and(|own| own.encode() == bytes)
        {
            return Ok(());
        }
        file.write_note(RESERVATIONS_AT, &bytes)
    }

    fn in_header(&mut self, file: &StoreFile) -> Result<&Reservations> {
        let known = self.in_header.take().map_or_else(|| read_reservations(file), Ok)?;
        Ok(self.in_header.insert(known))
    }
}

pub(crate) fn read_reservations(file: &StoreFile) -> Result<Reservations> {
    Ok(Reservations::decode(&file.read(RESERVATIONS_AT, RESERVATIONS_BYTES)?))
}

fn move_ends(from: &mut BTreeMap<u32, u64>, to: &mut BTreeMap<u32, u64>) {
    for (counter, end) in std::mem::take(from) {
        let own = to.entry(counter).or_default();
        *own = end.max(*own);
    }
}
