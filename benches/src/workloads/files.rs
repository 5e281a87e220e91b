//! Workloads that start from a closed store: its size, compacting it, opening it, reading it cold.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fastrand::Rng;
use tempfile::TempDir;

use crate::bench::Bench;
use crate::lineup::Seat;
use crate::page_cache;
use crate::person::Id;
use crate::report::{Figure, Unit};
use crate::stores::{Contender, InMemory, Indexes, StoreName};
use crate::timing::{interleaved, timed};

/// How many times a store is opened in each run.
const OPENINGS: u64 = 15;
const COLD_GETS: u64 = 1_000;

/// The files of a closed store.
struct Closed {
    name: StoreName,
    folder: TempDir,
}

impl Closed {
    /// A store that was loaded and then lost the `removed` ids.
    fn load(bench: &Bench, name: StoreName, removed: &[Id]) -> Result<Self> {
        let (mut seat, _) = Seat::load(bench, name, Indexes::None)?;
        if !removed.is_empty() {
            seat.store.remove(removed)?;
        }
        Ok(Self { name, folder: seat.close()? })
    }

    fn load_each(bench: &Bench) -> Result<Vec<Self>> {
        stores(bench).into_iter().map(|name| Self::load(bench, name, &[])).collect()
    }

    /// A copy that is on the disk, so that no writeback is left to disturb a timing.
    fn copy(&self, bench: &Bench) -> Result<Self> {
        let folder = bench.folder()?;
        for path in self.files()? {
            let copy = folder.path().join(path.strip_prefix(&self.folder)?);
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(path, &copy)?;
            File::options().write(true).open(copy)?.sync_all()?;
        }
        Ok(Self { name: self.name, folder })
    }

    fn open(&self) -> Result<Box<dyn Contender>> {
        self.name.open(self.folder.path(), Indexes::None)
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        files_in(self.folder.path())
    }

    fn bytes(&self) -> Result<f64> {
        self.files()?.iter().map(|path| Ok(path.metadata()?.len() as f64)).sum()
    }

    /// Compacts the store, checks it with a scan and the records `ids`, and gives the seconds.
    fn compact(&self, model: &InMemory, ids: &[Id]) -> Result<f64> {
        let ((), seconds) = timed(|| self.name.compact(self.folder.path()))?;
        let store = self.open()?;
        store.scan()?.check(model.scan()?).context(self.name)?;
        store.get_struct(ids)?.check(model.get_struct(ids)?).context(self.name)?;
        store.close()?;
        Ok(seconds)
    }
}

/// Those in the folders below it too.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(folder).into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(entries
        .into_iter()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
        .collect())
}

fn stores(bench: &Bench) -> Vec<StoreName> {
    bench.stores.iter().copied().filter(|name| name.has_files()).collect()
}

fn model(bench: &Bench) -> InMemory {
    InMemory::sharing(bench.people().clone(), Indexes::None)
}

/// The length of the files after a load, and after compacting that.
pub fn size(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    let ids = bench.random_ids(&mut Rng::with_seed(0), 10_000);
    for name in stores(bench) {
        let closed = Closed::load(bench, name, &[])?;
        figures.push(Figure::new("size", name, closed.bytes()?, Unit::Mebibytes));
        closed.compact(&model(bench), &ids)?;
        figures.push(Figure::new("size-compacted", name, closed.bytes()?, Unit::Mebibytes));
    }
    Ok(figures)
}

/// The time to compact after a random half is removed, and the length that is left.
pub fn compact(bench: &Bench) -> Result<Vec<Figure>> {
    let mut removed = bench.shuffled_ids(&mut Rng::with_seed(0));
    let kept = removed.split_off(removed.len() / 2);
    removed.sort_unstable();
    let mut model = model(bench);
    let stores = stores(bench);
    model.remove(&removed)?;

    let halved: Vec<_> =
        stores.iter().map(|&name| Closed::load(bench, name, &removed)).collect::<Result<_>>()?;
    let mut bytes_left = vec![0.0; stores.len()];
    let medians = interleaved(bench.runs, stores.len(), |_, store| {
        let closed = halved[store].copy(bench)?;
        let seconds = closed.compact(&model, &kept[..kept.len() / 50])?;
        bytes_left[store] = closed.bytes()?;
        Ok(seconds)
    })?;
    let times = Figure::each("compact", &stores, medians, Unit::Seconds);
    Ok([times, Figure::each("size-halved", &stores, bytes_left, Unit::Mebibytes)].concat())
}

/// Opening a store whose file is in the page cache, and reading one field.
pub fn open(bench: &Bench) -> Result<Vec<Figure>> {
    let closed = Closed::load_each(bench)?;
    let model = model(bench);
    let medians = interleaved(bench.runs * OPENINGS, closed.len(), |run, store| {
        let closed = &closed[store];
        let id = [bench.random_id(&mut Rng::with_seed(run))];
        let ((answer, store), seconds) =
            timed(|| closed.open().and_then(|store| Ok((store.get_field(&id)?, store))))?;
        store.close()?;
        answer.check(model.get_field(&id)?).context(closed.name)?;
        Ok(seconds)
    })?;
    Ok(Figure::each("open", stores(bench), medians, Unit::Microseconds))
}

/// The first random reads after the file was evicted from the page cache.
pub fn get_cold(bench: &Bench) -> Result<Vec<Figure>> {
    if !page_cache::CAN_EVICT {
        eprintln!("skipping the cold reads: evicting a file needs Linux");
        return Ok(Vec::new());
    }
    first_gets(bench, "get-cold", page_cache::evict)
}

/// The first random reads after opening, once `prepare` has seen each file.
pub fn first_gets(
    bench: &Bench,
    workload: &str,
    prepare: fn(&Path) -> io::Result<()>,
) -> Result<Vec<Figure>> {
    let closed = Closed::load_each(bench)?;
    let model = model(bench);
    let medians = interleaved(bench.runs, closed.len(), |run, store| {
        let closed = &closed[store];
        let ids = bench.random_ids(&mut Rng::with_seed(run), COLD_GETS);
        closed.files()?.iter().try_for_each(|path| prepare(path))?;
        // Opening is timed too, or a store could read ahead for free.
        let ((answer, store), seconds) =
            timed(|| closed.open().and_then(|store| Ok((store.get_field(&ids)?, store))))?;
        store.close()?;
        answer.check(model.get_field(&ids)?).context(closed.name)?;
        Ok(seconds / ids.len() as f64)
    })?;
    Ok(Figure::each(workload, stores(bench), medians, Unit::Microseconds))
}
