//! A copy of all that is alive in one commit, packed tight: what backups and compactions write.
//!
//! Only live blocks are copied, so no byte of removed data survives.

use std::sync::Arc;

use smolsoup_storage::{CreateOptions, Directory, Durability, Page, Pager};

use crate::destination::Destination;
use crate::error::Result;
use crate::graph::Marks;
use crate::model::SoupNumber;
use crate::pages::{BLOB_OWNER, Pieces, piece_key, repack, repack_run, write_piece};
use crate::store::{Store, View};
use crate::transaction::Transaction;

/// Writes a draft that holds `source`, and is no longer than the store's file.
pub(crate) fn write_live_copy(
    (store, source): (&Store, &Arc<View>),
    destination: &Destination,
    options: CreateOptions,
    mut progress: impl FnMut(u64, u64),
) -> Result<Pager> {
    // What was verified long ago may have rotted since.
    let verified = source.pages.directory.iter().try_for_each(Page::verify_afresh);
    verified.map_err(|error| source.explain(error.into()))?;

    let source = without_gc_debt(store, source)?;
    let total = source.pages.directory.iter().map(|page| page.body_len() as u64).sum();
    let mut write = |keeps_layout| -> Result<Pager> {
        let (copy, mut done) =
            (destination.draft(store.shared.pager.original(), options.clone())?, 0);
        let directory = copy_pages(&source, &copy, keeps_layout, |bytes| {
            done += bytes as u64;
            progress(done.min(total), total);
        });
        copy.commit(directory.map_err(|error| source.explain(error))?, Durability::Durable)?;
        Ok(copy)
    };
    let copy = write(false)?;
    if copy.file_bytes()? <= store.file_bytes()? {
        return Ok(copy);
    }
    // Rarely, moving a page's boundary parts a long string from those who share it.
    drop(copy);
    write(true)
}

/// The store as it will be once its unreachable objects are gone. This is never committed.
fn without_gc_debt(store: &Store, source: &Arc<View>) -> Result<Transaction> {
    let mut tx = Transaction::over(store, source, None);
    if tx.loose_count() > 0 || tx.catalog.gc_debt.is_some() {
        let next_id = tx.next_id_of(SoupNumber::LOOSE)?;
        tx.change_catalog(SoupNumber::LOOSE, |catalog| {
            catalog.id_floors.insert(SoupNumber::LOOSE, next_id);
            catalog.gc_debt = None;
        })?;
    }
    Ok(tx)
}

fn copy_pages(
    source: &View,
    to: &Pager,
    keeps_layout: bool,
    mut progress: impl FnMut(usize),
) -> Result<Directory> {
    let (marks, mut directory) = (Marks::of(source)?, Directory::default());
    for (soup, run) in source.pages.runs() {
        let is_alive = |id| soup != SoupNumber::LOOSE || marks.has(id);
        let pages = repack_run(to, (soup, run), keeps_layout, is_alive, &mut progress)?;
        pages.into_iter().for_each(|page| directory.put(page));
    }
    for (index, tree) in source.pages.trees() {
        // A stale index is never read, and may have the keys of removed entries.
        if source.catalog.all_indexes().any(|(_, other)| other.number == index && !other.is_stale) {
            repack(to, index, tree)?.into_iter().for_each(|page| directory.put(page));
        }
        progress(
            source.pages.directory.pages(index.owner()).iter().map(|page| page.body_len()).sum(),
        );
    }
    for piece in source.pages.directory.pages(BLOB_OWNER) {
        if marks.blob_keys.contains(&piece_key(piece).0) {
            directory.put(write_piece(
                to,
                piece_key(piece),
                &piece.unverified_body()[..Pieces::len_of(piece)],
            )?);
        }
        progress(piece.body_len());
    }
    Ok(directory)
}
