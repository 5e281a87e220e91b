//! A blob too long for 32-bit offsets, streamed in and out, and entries that lie beyond it.

use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use smolsoup::inspect::PageOwner;
use smolsoup::{Blob, Ref};

use super::child::Job;
use crate::answer::Answer;
use crate::bench::Bench;
use crate::person::Person;
use crate::report::{Figure, Unit};
use crate::stores::{Contender, Indexes, Smolsoup};

const BLOB_BYTES: u64 = 5 << 30;
const CHUNK_BYTES: usize = 1 << 20;
const ENTRIES: u64 = 100_000;

pub fn round_trip(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let cost = Job::Blob { folder: folder.path().into() }.run_in_child()?;
    check_entries_beyond(folder.path())?;
    let reopening = super::kill::reopen_after_kills(bench, folder.path())?;
    Ok(vec![
        Figure::ours("blob", cost.seconds, Unit::Seconds),
        Figure::ours("blob-memory", cost.peak_bytes, Unit::Mebibytes),
        Figure::ours("reopen-after-kill", reopening, Unit::Milliseconds),
    ])
}

pub(super) fn write_and_read(folder: &Path) -> Result<()> {
    let store = Smolsoup::create(folder, Indexes::None)?.store;
    let mut writer = store.stage_blob()?;
    for_each_chunk(|chunk| Ok(writer.write_all(chunk)?))?;
    let mut tx = store.write()?;
    let blob = tx.attach(writer)?;
    tx.set_root("blob", &blob)?;
    tx.commit()?;
    store.close()?;

    let snapshot = Smolsoup::open(folder)?.store.read()?;
    let mut reader = snapshot.open_blob(snapshot.root("blob")?.decode::<Ref<Blob>>()?)?;
    let mut read = vec![0; CHUNK_BYTES];
    for_each_chunk(|chunk| {
        reader.read_exact(&mut read)?;
        ensure!(read == chunk, "the blob came back changed");
        Ok(())
    })?;
    ensure!(reader.read(&mut read)? == 0, "the blob came back longer");
    Ok(())
}

/// The blob's content: the same noise on every call.
fn for_each_chunk(mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut rng = Rng::with_seed(0);
    let mut chunk = vec![0; CHUNK_BYTES];
    (0..BLOB_BYTES / CHUNK_BYTES as u64).try_for_each(|_| {
        rng.fill(&mut chunk);
        visit(&chunk)
    })
}

fn check_entries_beyond(folder: &Path) -> Result<()> {
    let people = (1..=ENTRIES).map(|id| Person::new(id, ENTRIES));
    let soup = Smolsoup::open(folder)?;
    soup.add_all(people.clone())?;
    soup.store.close()?;

    let soup = Smolsoup::open(folder)?;
    let pages = soup.store.read()?.pages();
    ensure!(
        pages
            .iter()
            .any(|page| matches!(page.owner, PageOwner::Soup(_)) && page.file_offset >= 1 << 32),
        "no entry was stored past 4 GiB, so reading them would show nothing"
    );
    let mut expected = Answer::default();
    people.for_each(|person| expected.add_person(&person, |id| id));
    soup.get_struct(&Vec::from_iter(1..=ENTRIES))?.check(expected)
}
