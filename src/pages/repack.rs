//! Packs a whole store into full pages, for a copy. A large soup is shared among threads,
//! each of which leaves one page that is not full.

use std::sync::mpsc;
use std::{panic, thread};

use parking_lot::Mutex;
use smolsoup_storage::{Directory, Page, Pager, Tail};

use super::index::repack;
use super::packer::Packer;
use super::pieces::{BLOB_OWNER, Pieces, piece_key, write_piece};
use super::set::PageSet;
use super::soup_pages::SoupPages;
use crate::error::Result;
use crate::model::{Id, ObjectId, SoupNumber};

/// More would only wait for the disk.
const MAX_THREADS: usize = 4;
const MIN_PAGES_PER_THREAD: usize = 8;

/// What a copy takes, and how.
pub(crate) struct Repacking<'r> {
    pub(crate) keeps_object: &'r (dyn Fn(ObjectId) -> bool + Sync),
    pub(crate) keeps_blob: &'r dyn Fn(u64) -> bool,
    /// Whether each page stays one page and no map is given a shape. That saves less, but cannot make
    /// anything larger.
    pub(crate) keeps_layout: bool,
    pub(crate) tail: Tail,
}

/// Writes a copy of `set`, and calls `progress` with the size of each page that it has read.
pub(crate) fn repack_all(
    set: &PageSet,
    to: &Pager,
    how: Repacking<'_>,
    mut progress: impl FnMut(usize),
) -> Result<Directory> {
    let Repacking { keeps_object, keeps_blob, keeps_layout, tail } = how;
    let mut pages = Vec::new();
    for (soup, own) in set.soups() {
        let keeps = |id| keeps_object((soup, id));
        pages.extend(repack_soup(to, (soup, own), (keeps_layout, tail), keeps, &mut progress)?);
    }
    for index in set.indexes() {
        pages.extend(repack(to, set, index, tail)?);
        for run in set.index_runs(index) {
            progress(set.directory.pages(run.id.owner()).iter().map(Page::body_len).sum());
        }
    }
    for piece in set.directory.pages(BLOB_OWNER) {
        if keeps_blob(piece_key(piece).0) {
            pages.push(write_piece(to, piece_key(piece), &Pieces::bytes_of(piece)?)?);
        }
        progress(piece.body_len());
    }
    let mut directory = Directory::default();
    for page in pages {
        directory.put(page);
    }
    Ok(directory)
}

fn repack_soup(
    to: &Pager,
    (soup, own): (SoupNumber, &SoupPages),
    (keeps_layout, tail): (bool, Tail),
    keeps: impl Fn(Id) -> bool + Sync,
    progress: impl FnMut(usize),
) -> Result<Vec<Page>> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let share = own.pages.len().div_ceil(threads).max(MIN_PAGES_PER_THREAD);
    let lock = Mutex::new(());
    let pack = |pages, progress: &mut dyn FnMut(usize)| {
        Packer::tight(to, soup).with_tail(tail).writing_under(&lock).pack_all(
            pages,
            keeps_layout,
            &keeps,
            progress,
        )
    };
    if own.pages.len() <= share {
        return pack(&own.pages, &mut { progress });
    }
    thread::scope(|scope| {
        let (sender, sizes) = mpsc::channel();
        let start = |pages| {
            let sender = sender.clone();
            thread::Builder::new()
                .spawn_scoped(scope, move || pack(pages, &mut |size| _ = sender.send(size)))
        };
        let workers: Vec<_> = own.pages.chunks(share).map(start).collect();
        drop(sender);
        sizes.into_iter().for_each(progress);
        workers.into_iter().try_fold(Vec::new(), |mut all, worker| {
            all.extend(worker?.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
            Ok(all)
        })
    })
}
