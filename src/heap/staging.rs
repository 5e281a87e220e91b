//! Packing new entries as they are added.
//!
//! A layout can be chosen only for a value that is whole. So in a run of small dicts, each is built in a scratch heap, and the
//! collector copies it from there. Anything else is written straight to its heap, and packed when that is collected.

use super::arena::Arena;
use super::block::BlockKind;
use super::builder::Source;
use super::collector::{Collector, Copies};
use super::link::Linker;
use super::word::Word;
use crate::error::Result;

/// A shorter run would be over before it had a layout.
const DICTS_BEFORE_STAGING: usize = 8;
/// A larger entry would take too long to write twice.
const MAX_STAGED_BYTES: usize = 2 << 10;
/// It stays in the processor's cache.
const SCRATCH_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Staging {
    small_dicts_in_a_row: usize,
    scratch: Option<Box<Scratch>>,
}

struct Scratch {
    arena: Arena,
    /// Which of its shapes the other heap has, and where.
    copies: Copies,
}

impl Staging {
    /// For when the other heap has lost some blocks.
    pub(super) fn forget_copies(&mut self) {
        if let Some(scratch) = &mut self.scratch {
            scratch.copies.clear();
        }
    }

    fn take_scratch(&mut self) -> Option<Box<Scratch>> {
        let used = self.scratch.take();
        if self.small_dicts_in_a_row < DICTS_BEFORE_STAGING {
            return None;
        }
        let arena = match used {
            Some(used) if used.arena.space().len() < SCRATCH_BYTES => return Some(used),
            Some(used) => used.arena.recycled(),
            None => Arena::default(),
        };
        // The other heap shares the strings that are worth it.
        let arena = arena.sharing_strings_from(SCRATCH_BYTES + MAX_STAGED_BYTES);
        Some(Box::new(Scratch { arena, copies: Copies::with_recent() }))
    }
}

impl Arena {
    /// Like [`write_root`](Self::write_root), but an object that `is_new` may be packed.
    #[inline]
    pub(crate) fn write_object(
        &mut self,
        linker: &dyn Linker,
        source: impl Source,
        is_new: bool,
    ) -> Result<Word> {
        if !is_new {
            self.staging.small_dicts_in_a_row = 0;
        }
        let mut scratch = self.staging.take_scratch();
        let first = scratch.as_mut().map_or(&mut *self, |scratch| &mut scratch.arena);
        let start = first.space.len();
        let root = first.write_root(linker, source)?;
        let kind = first.space.follow(root).map(|block| block.kind);
        let is_small = first.space.len() - start <= MAX_STAGED_BYTES;
        match kind {
            Some(BlockKind::DICT) if is_small => self.staging.small_dicts_in_a_row += 1,
            // The first dict with its keys is a map, in the scratch heap too.
            Some(BlockKind::MAP) if is_small && start == 0 => {}
            _ => self.staging.small_dicts_in_a_row /= 2,
        }
        match scratch {
            Some(scratch) => self.copy_staged(scratch, root),
            None => Ok(root),
        }
    }

    fn copy_staged(&mut self, mut scratch: Box<Scratch>, root: Word) -> Result<Word> {
        let copies = std::mem::take(&mut scratch.copies);
        let mut collector = Collector::resuming(scratch.arena.space(), copies).packing(true);
        let root = self.attempt(|arena| collector.copy_root(root.into(), arena))?;
        scratch.copies = collector.into_copies();
        if scratch.arena.space().len() <= 2 * SCRATCH_BYTES {
            self.staging.scratch = Some(scratch);
        }
        self.staging.small_dicts_in_a_row =
            self.staging.small_dicts_in_a_row.min(4 * DICTS_BEFORE_STAGING);
        Ok(root)
    }
}
