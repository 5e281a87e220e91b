//! Sorted runs of records in a scratch file.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use smolsoup_storage::{ScratchBlock, ScratchFile};

use super::records::{Record, Records};
use crate::error::Result;
use crate::heap::Fault;

/// A merge holds one block of each run.
const BLOCK_BYTES: usize = 16 << 10;

/// Its blocks in order, each with the position of its first record.
#[derive(Default)]
pub(super) struct SpilledRun {
    pub(super) blocks: Vec<(usize, ScratchBlock)>,
    pub(super) len: usize,
}

pub(super) struct Spill {
    file: ScratchFile,
    is_reversed: bool,
    pub(super) runs: Vec<SpilledRun>,
    /// The run that is being written, and the records that are not in one of its blocks yet.
    open: SpilledRun,
    unwritten: Vec<u8>,
    unwritten_len: usize,
}

impl Spill {
    pub(super) fn new(is_reversed: bool) -> Result<Self> {
        Ok(Self {
            file: ScratchFile::new()?,
            is_reversed,
            runs: Vec::new(),
            open: SpilledRun::default(),
            unwritten: Vec::new(),
            unwritten_len: 0,
        })
    }

    /// Adds the next record of a run.
    pub(super) fn push(&mut self, record: Record<'_>) -> Result<()> {
        self.unwritten.extend(record.id.to_le_bytes());
        for bytes in [record.key, record.payload] {
            self.unwritten.extend((bytes.len() as u32).to_le_bytes());
            self.unwritten.extend_from_slice(bytes);
        }
        self.unwritten_len += 1;
        if self.unwritten.len() >= BLOCK_BYTES { self.write_block() } else { Ok(()) }
    }

    fn write_block(&mut self) -> Result<()> {
        self.open.blocks.push((self.open.len, self.file.append(&self.unwritten)?));
        self.open.len += std::mem::take(&mut self.unwritten_len);
        self.unwritten.clear();
        Ok(())
    }

    pub(super) fn end_run(&mut self) -> Result<()> {
        if self.unwritten_len > 0 {
            self.write_block()?;
        }
        self.runs.push(std::mem::take(&mut self.open));
        Ok(())
    }

    pub(super) fn read(&self, block: ScratchBlock) -> Result<Records> {
        let bytes = self.file.read(block)?;
        let mut rest = &bytes[..];
        let mut records = Records::new(self.is_reversed);
        while !rest.is_empty() {
            records.push(take_record(&mut rest).ok_or(Fault::Malformed)?)?;
        }
        Ok(records)
    }

    /// Shows `visit` the first `most` records of all the runs, in order.
    pub(super) fn merge(
        &self,
        most: usize,
        mut visit: impl FnMut(Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut heap = BinaryHeap::new();
        for run in &self.runs {
            if let [(_, first), later @ ..] = &run.blocks[..] {
                heap.push(RunReader { block: self.read(*first)?, position: 0, later });
            }
        }
        for _ in 0..most {
            let Some(mut reader) = heap.peek_mut() else { break };
            visit(reader.block.record(&reader.block.slots[reader.position]))?;
            if reader.position + 1 < reader.block.slots.len() {
                reader.position += 1;
            } else if let [(_, next), later @ ..] = reader.later {
                *reader = RunReader { block: self.read(*next)?, position: 0, later };
            } else {
                PeekMut::pop(reader);
            }
        }
        Ok(())
    }
}

fn take_record<'b>(rest: &mut &'b [u8]) -> Option<Record<'b>> {
    let id = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
    let mut take_bytes = || {
        let len = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
        rest.split_off(..len as usize)
    };
    Some(Record { id, key: take_bytes()?, payload: take_bytes()? })
}

/// The greatest is the one whose record comes first.
struct RunReader<'r> {
    block: Records,
    position: usize,
    later: &'r [(usize, ScratchBlock)],
}

impl Ord for RunReader<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let own = &self.block.slots[self.position];
        self.block.compare(own, &other.block, &other.block.slots[other.position]).reverse()
    }
}

impl PartialOrd for RunReader<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for RunReader<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for RunReader<'_> {}
