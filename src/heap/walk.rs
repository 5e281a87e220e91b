//! Visiting the blocks and links that a value is made of, without reading it as a value.

use std::ops::Range;

use foldhash::HashSet;

use super::block::{Block, BlockHeader, BlockKind, LONG_HEADER_BYTES};
use super::fault::Fault;
use super::link::Link;
use super::record::Record;
use super::space::Space;
use super::value::{Place, link_in};
use super::word::{Offset, Tagged, Word};

/// Visits each word of a value, the root first. `open` gives the block that a pointer leads to,
/// or `None` to leave it unvisited. For a value inside a packed record, it is shown that record and its layout.
#[inline]
pub(crate) fn walk<'h, E: From<Fault>>(
    space: &'h Space,
    root: Place,
    mut open: impl FnMut(Offset) -> Result<Option<Block<'h>>, E>,
    mut on_link: impl FnMut(Link),
) -> Result<(), E> {
    // No word is reached twice in a tree, so running out means a cycle or shared containers.
    let mut words_left = space.len();
    let mut pending = Vec::new();
    let mut visit = |word: Word, pending: &mut Vec<(Offset, Block<'h>)>| {
        match word.tagged() {
            Tagged::Link(link) => on_link(link),
            Tagged::Pointer(target) => match open(target)? {
                Some(block) if block.word_count() > 0 => pending.push((target, block)),
                Some(block) => link_in(block).into_iter().for_each(&mut on_link),
                None => {}
            },
            _ if word.is_inline() => return Err(Fault::Malformed.into()),
            _ => {}
        }
        Ok::<_, E>(())
    };
    // The part of the first record that is to be visited.
    let mut first_field = 0;
    match root.word().tagged() {
        Tagged::InlineText { .. } => {}
        Tagged::InlineDict { field } | Tagged::InlineArray { field } => {
            first_field = field;
            visit(Word::pointer(root.at()), &mut pending)?;
        }
        _ => visit(root.word(), &mut pending)?,
    }
    while let Some((start, block)) = pending.pop() {
        words_left = words_left.checked_sub(block.word_count()).ok_or(Fault::Malformed)?;
        for word in block.words() {
            visit(word, &mut pending)?;
        }
        if block.kind == BlockKind::RECORD {
            let record = Record::at(space, start).ok_or(Fault::Malformed)?;
            let field = std::mem::take(&mut first_field);
            record.for_each_word(field, &mut |word| visit(word, &mut pending))?;
        }
    }
    Ok(())
}

/// Opens the blocks that belong to a value, and not the shapes, layouts and symbols that it uses.
#[inline]
fn own_block(space: &Space, at: Offset) -> Result<Option<Block<'_>>, Fault> {
    let block = space.block(at).ok_or(Fault::Malformed)?;
    Ok((block.kind.is_value() && block.kind != BlockKind::SYMBOL).then_some(block))
}

#[derive(Default)]
pub(crate) struct Footprint {
    /// With a shared string counted for each use.
    pub(crate) bytes: usize,
    pub(crate) holding_links: usize,
}

pub(crate) fn footprint(space: &Space, root: Place) -> Result<Footprint, Fault> {
    let Footprint { mut bytes, mut holding_links } = Footprint::default();
    let open = |at| {
        let block = own_block(space, at)?;
        bytes += block.map_or(0, |block| block.total_bytes());
        Ok(block)
    };
    walk(space, root, open, |link| holding_links += usize::from(link.is_holding()))?;
    Ok(Footprint { bytes: bytes.min(space.len()), holding_links })
}

pub(crate) fn for_each_link(space: &Space, root: Place, f: impl FnMut(Link)) -> Result<(), Fault> {
    walk(space, root, |at| own_block(space, at), f)
}

/// Reads the block at `at`, once `verify` has passed each of its bytes.
pub(crate) fn verified_block<E>(
    space: &Space,
    at: Offset,
    mut verify: impl FnMut(Range<usize>) -> Result<(), E>,
) -> Result<Option<Block<'_>>, E> {
    let Some(header) = verified_header(space, at, &mut verify)? else { return Ok(None) };
    verify(at.index()..header.at.index() + header.payload_len)?;
    Ok(space.block(at))
}

/// Reads the header of the block at `at`, once `verify` has passed it. `None` if the block ends past the heap.
pub(crate) fn verified_header<E>(
    space: &Space,
    at: Offset,
    mut verify: impl FnMut(Range<usize>) -> Result<(), E>,
) -> Result<Option<BlockHeader>, E> {
    // As much as the longest header, since parsing may read that.
    verify(at.index()..at.index() + LONG_HEADER_BYTES)?;
    let header = BlockHeader::parse(space.bytes_from(at), at).map(|(header, _)| header);
    Ok(header.filter(|header| header.at.index() + header.payload_len <= space.len()))
}

/// Shows `verify` every byte that a read of the value at `root` can reach.
pub(crate) fn verify_reach<E: From<Fault>>(
    space: &Space,
    root: Place,
    mut verify: impl FnMut(Range<usize>) -> Result<(), E>,
) -> Result<(), E> {
    let mut shapes = HashSet::default();
    let open = |at| {
        let block = verified_block(space, at, &mut verify)?;
        Ok(block.filter(|block| block.kind != BlockKind::SHAPE || shapes.insert(at)))
    };
    walk(space, root, open, |_| {})
}
