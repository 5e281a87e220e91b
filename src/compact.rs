//! Offline compaction: everything that is alive, packed into a new file.
//!
//! The new file has no name until it is complete and synced, so a kill at any moment leaves the
//! old store or the new one. Only live blocks are copied, so no byte of removed data survives.

use std::path::{Path, PathBuf};

use smolsoup_storage::{Access, CopyId, Directory, Durability, Pager, StoreId};

use crate::destination::{Destination, is_same_file};
use crate::error::Result;
use crate::graph::Marks;
use crate::model::SoupNumber;
use crate::pages::{BLOB_OWNER, Pieces, piece_key, repack, repack_run, write_piece};
use crate::store::{OpenOptions, Store, View};
use crate::transaction::Transaction;

/// Compacts the store at `path` in place. See [`Compaction`].
///
/// # Errors
/// If the store is open anywhere, or damaged. It is then left as it was.
pub fn compact(path: impl AsRef<Path>) -> Result<Compacted> {
    Compaction::of(path).run()
}

/// Rewrites a store as small as it can be, with no garbage, free space or unreachable objects.
///
/// Ids, references and the file's permissions stay, and the file never gets longer. Commits keep a
/// store in shape on their own, so this is for shipping one, or for erasing what was removed.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let (path, copy) = (folder.path().join("a.soup"), folder.path().join("b.soup"));
/// # smolsoup::Store::create(&path)?.close()?;
/// let sizes = smolsoup::Compaction::of(&path).into_file(&copy).run()?;
/// assert!(sizes.bytes_after <= sizes.bytes_before);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use]
pub struct Compaction<'p> {
    path: PathBuf,
    output: Option<PathBuf>,
    overwrites: bool,
    options: OpenOptions,
    progress: Box<dyn FnMut(u64, u64) + 'p>,
}

/// What a [`Compaction`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compacted {
    /// The length of the old file.
    pub bytes_before: u64,
    /// The length of the new one.
    pub bytes_after: u64,
}

impl<'p> Compaction<'p> {
    /// A compaction of the store at `path`, in place. No process may have the store open.
    pub fn of(path: impl AsRef<Path>) -> Self {
        let (path, options) = (path.as_ref().into(), OpenOptions::default());
        Self { path, output: None, overwrites: false, options, progress: Box::new(|_, _| {}) }
    }

    /// Writes a new store at `output`, and only reads the old one, which may then be in use. The
    /// new store is another store: it refuses references that were taken from the old.
    pub fn into_file(self, output: impl AsRef<Path>) -> Self {
        Self { output: Some(output.as_ref().into()), ..self }
    }

    /// Whether a file that is at the output's path may be replaced. By default that is an error.
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Opens and writes the files with these options. The page size is always the old store's.
    pub fn options(self, options: OpenOptions) -> Self {
        Self { options, ..self }
    }

    /// Calls `progress` with the bytes read so far and their total.
    pub fn on_progress(self, progress: impl FnMut(u64, u64) + 'p) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Does it.
    ///
    /// # Errors
    /// If the store is damaged, or in use and to be replaced, or the output exists. No file changes.
    pub fn run(mut self) -> Result<Compacted> {
        let output =
            self.output.as_deref().filter(|to| !(self.overwrites && is_same_file(to, &self.path)));
        let in_place = output.is_none();
        let target = match output {
            Some(output) => Destination::claim(&self.options, &self.path, output, self.overwrites)?,
            None => Destination::in_place(&self.path),
        };

        let store = self
            .options
            .open_with(&self.path, if in_place { Access::Exclusive } else { Access::ReadOnly })?;
        let bytes_before = store.file_bytes()?;
        let source = without_suspicion(&store)?;
        let ids =
            in_place.then(|| (store.shared.pager.store_id(), store.shared.pager.copy_id())).unzip();
        let mut packed = self.pack(&store, &source, &target, ids, false)?;
        if packed.file_bytes()? > bytes_before {
            // Rarely, moving a page's boundary parts a long string from those who share it.
            drop(packed);
            packed = self.pack(&store, &source, &target, ids, true)?;
        }
        target.publish(&packed)?;
        let bytes_after = packed.file_bytes()?;
        packed.close()?;
        Ok(Compacted { bytes_before, bytes_after })
    }

    fn pack(
        &mut self,
        store: &Store,
        source: &View,
        target: &Destination,
        ids: (Option<StoreId>, Option<CopyId>),
        keeps_layout: bool,
    ) -> Result<Pager> {
        let pager = target.draft(&self.options, store.page_size(), ids)?;
        let total = source.pages.directory.iter().map(|page| page.body_len() as u64).sum();
        let mut done = 0;
        let directory = copy_pages(source, &pager, keeps_layout, |bytes| {
            done += bytes as u64;
            (self.progress)(done.min(total), total);
        });
        pager.commit(directory.map_err(|error| source.explain(error))?, Durability::Durable)?;
        Ok(pager)
    }
}

/// The store as it will be once its unreachable objects are gone. This is never committed.
fn without_suspicion(store: &Store) -> Result<Transaction> {
    let mut tx = Transaction::begin(store, None)?;
    if tx.loose_count() > 0 || tx.catalog.suspicion.is_some() {
        let next_id = tx.next_id_of(SoupNumber::LOOSE)?;
        tx.change_catalog(SoupNumber::LOOSE, |catalog| {
            catalog.id_floors.insert(SoupNumber::LOOSE, next_id);
            catalog.suspicion = None;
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
        repack(to, index, tree)?.into_iter().for_each(|page| directory.put(page));
        progress(
            source.pages.directory.pages(index.owner()).iter().map(|page| page.body_len()).sum(),
        );
    }
    for piece in source.pages.directory.pages(BLOB_OWNER) {
        if marks.blob_keys.contains(&piece_key(piece).0) {
            piece.verify_all()?;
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
