//! Backups and compactions: a copy of all that is alive in one commit, packed tight.
//!
//! Only live blocks are copied, so no byte of removed data survives.

use std::path::Path;
use std::sync::Arc;

use smolsoup_storage::{Access, CommitNumber, CreateOptions, Durability, OpenOptions, Pager, Tail};

use super::destination::{CopyJob, Destination, Protection};
use super::loader::Loader;
use crate::engine::{Objects, StoreFile, Writer, is_kept_for_sync};
use crate::error::{Error, Result};
use crate::gc::MarkSet;
use crate::index::{Indexes, Upkeep};
use crate::model::SoupNumber;
use crate::pages::{Packing, Repacking, repack_all};
use crate::write::{bring_back_garbage, reproduce};

/// What a [backup](crate::CopyOptions::backup) made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackedUp {
    /// The number of the commit that was copied.
    pub commit: u64,
    /// The length of the copy.
    pub file_bytes: u64,
}

/// What a [compaction](crate::CopyOptions::compact) did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compacted {
    /// The length of the old file.
    pub bytes_before: u64,
    /// The length of the new one.
    pub bytes_after: u64,
}

pub(crate) fn backup(
    file: &Arc<StoreFile>,
    source: &Objects,
    output: &Path,
    job: CopyJob<'_>,
) -> Result<BackedUp> {
    let pager = file.pager();
    let commit = source.commit().number();
    if job.files.key.is_some()
        && pager.encryption().is_none()
        && matches!(job.protection, Protection::AsOriginal)
    {
        // The caller may have meant the key for the copy, which must not then be written in the clear.
        return Err(smolsoup_storage::Error::NotEncrypted { path: pager.path().into() }.into());
    }
    let destination = Destination::other_than(pager.original(), output, &job)?;
    let options = CreateOptions {
        store_id: Some(pager.store_id()),
        first_commit: commit,
        ..job.for_creation((pager.page_size(), pager.encryption()), &destination)?
    };
    let copy = write_live_copy(file, source, &destination, options, job.progress)?;
    Ok(BackedUp { commit: commit.0, file_bytes: destination.publish(&copy)? })
}

/// In place if there is no output, or it is the store itself and may be replaced.
pub(crate) fn compact(path: &Path, output: Option<&Path>, job: CopyJob<'_>) -> Result<Compacted> {
    let to_other_file =
        output.map(|output| to_other_file(path, output, &job)).transpose()?.flatten();
    let (pager, destination, options) = to_other_file.map_or_else(|| in_place(path, &job), Ok)?;
    let bytes_before = pager.file_bytes()?;
    let (file, source) = StoreFile::open(pager.into())?;
    let copy = write_live_copy(&file, &source, &destination, options, job.progress)?;
    // Windows cannot replace a file that is mapped.
    drop((source, file));
    Ok(Compacted { bytes_before, bytes_after: destination.publish(&copy)? })
}

fn to_other_file(
    path: &Path,
    output: &Path,
    job: &CopyJob<'_>,
) -> Result<Option<(Pager, Destination, CreateOptions)>> {
    let pager = Pager::open(path, OpenOptions { access: Access::ReadOnly, ..job.files.clone() })?;
    let destination = match Destination::other_than(pager.original(), output, job) {
        Err(Error::CopyOntoItself { .. }) if job.overwrites => return Ok(None),
        other => other?,
    };
    let options = job.for_creation((pager.page_size(), pager.encryption()), &destination)?;
    Ok(Some((pager, destination, options)))
}

fn in_place(path: &Path, job: &CopyJob<'_>) -> Result<(Pager, Destination, CreateOptions)> {
    let (destination, pager) = Destination::in_place(path, job)?;
    let options = CreateOptions {
        store_id: Some(pager.store_id()),
        copy_id: Some(pager.copy_id()),
        descent: pager.descent(),
        reservations: pager.reservations()?,
        first_commit: pager.latest()?.number(),
        ..job.for_creation((pager.page_size(), pager.encryption()), &destination)?
    };
    Ok((pager, destination, options))
}

/// Writes a draft that holds `source`. With no named snapshots, it is no longer than that one's file.
pub(super) fn write_live_copy(
    file: &Arc<StoreFile>,
    source: &Objects,
    destination: &Destination,
    options: CreateOptions,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Pager> {
    let draft = |options| destination.draft(file.pager().original(), options);
    source.verify_all_afresh()?;
    if !source.snapshots().is_empty() {
        return write_with_snapshots(file, source, draft, options, progress);
    }
    let live = LiveData::of(file, source)?;
    let copy = live.write(draft(options.clone())?, false, Tail::None, progress)?;
    let is_newly_encrypted = options.encryption.is_some() && file.pager().encryption().is_none();
    if is_newly_encrypted || copy.file_bytes()? <= file.pager().file_bytes()? {
        return Ok(copy);
    }
    // Rarely, moving a page's boundary parts a long string from those who share it.
    drop(copy);
    live.write(draft(options)?, true, Tail::None, progress)
}

/// The oldest snapshot is packed, and each later state is written as its changes to the one before. So
/// they share what has not changed, and hold nothing that none of them shows. A second pass takes away
/// the room that those changes did not need.
fn write_with_snapshots(
    file: &Arc<StoreFile>,
    source: &Objects,
    draft: impl Fn(CreateOptions) -> Result<Pager>,
    options: CreateOptions,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Pager> {
    let snapshots = source.snapshots();
    // Snapshots keep their numbers, so the store's must not start again.
    let first_commit = source.commit().number();
    let scratch = draft(CreateOptions {
        first_commit: CommitNumber(first_commit.0.saturating_sub(1)),
        ..options.clone()
    })?;
    let mut last = source.snapshot(&snapshots[0].name)?;
    let mut loader =
        Loader::over(LiveData::of(file, &last)?.write(scratch, false, Tail::Quarter, progress)?)?;
    for (place, snapshot) in snapshots.iter().enumerate() {
        let next = snapshots
            .get(place + 1)
            .map_or_else(|| Ok(source.clone()), |next| source.snapshot(&next.name));
        let next = next?;
        let mut writing = loader.writing();
        // Another device may yet link to a loose object that nothing reaches in the state that was last synced.
        if is_kept_for_sync(&snapshot.name) {
            bring_back_garbage(&mut writing, &last)?;
            writing.frozen()?;
        }
        writing.engine().create_snapshot(snapshot)?;
        reproduce(&mut writing, [&next, &last])?;
        writing.prepare_commit(Packing::AsNeeded)?;
        last = next;
    }
    let (_scratch, loaded) = loader.commit()?;
    let copy = draft(CreateOptions { first_commit, ..options })?;
    let transaction = copy.begin()?;
    transaction.commit(copy.write_copy(loaded.directory())?, Durability::Durable)?;
    Ok(copy)
}

/// One state of a store, and which of its loose objects are reachable.
struct LiveData {
    objects: Objects,
    marks: MarkSet,
}

impl LiveData {
    fn of(file: &Arc<StoreFile>, source: &Objects) -> Result<Self> {
        Ok(Self { objects: without_garbage(file, source)?, marks: MarkSet::of(source)? })
    }

    fn write(
        &self,
        draft: Pager,
        keeps_layout: bool,
        tail: Tail,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Pager> {
        let Self { objects, marks } = self;
        let mut done = 0;
        let total = objects.directory().iter().map(|page| page.body_len() as u64).sum();
        let keeps_object = &|(soup, id)| soup != SoupNumber::LOOSE || marks.has(id);
        let how =
            Repacking { keeps_object, keeps_blob: &|key| marks.has_blob(key), keeps_layout, tail };
        let directory = objects.read_pages(|pages| {
            repack_all(pages, &draft, how, |bytes| {
                done += bytes as u64;
                progress(done.min(total), total);
            })
        })?;
        draft.begin()?.commit(directory, Durability::Durable)?;
        Ok(draft)
    }
}

/// The store as it will be once its unreachable objects and stale keys are gone. This is never committed.
fn without_garbage(file: &Arc<StoreFile>, source: &Objects) -> Result<Objects> {
    let mut objects = source.clone();
    let mut writer = Writer::new(file.clone());
    let engine = &mut writer.on(&mut objects);
    if engine.entry_count(SoupNumber::LOOSE) > 0 {
        let next_id = engine.stored_next_id(SoupNumber::LOOSE)?;
        engine.edit_settings(SoupNumber::LOOSE, |settings| settings.id_floor = next_id)?;
    }
    engine.set_gc(None, None)?;
    Upkeep::new(engine, &mut Indexes::default()).drop_stale_keys()?;
    Ok(objects)
}
