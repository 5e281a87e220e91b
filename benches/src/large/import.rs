//! Importing a file of JSON in one transaction, at `--records` and at ten times that.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use smolsoup::{Dialect, Split};

use super::GROWTH;
use super::child::Job;
use crate::bench::Bench;
use crate::person::Person;
use crate::report::{Figure, Unit};
use crate::stores::{Indexes, Smolsoup};
use crate::timing::interleaved;

/// What comes before the records, between them, and after them.
type Punctuation = [&'static str; 3];

pub(super) const LINES: Punctuation = ["", "\n", "\n"];

pub fn lines(bench: &Bench) -> Result<Vec<Figure>> {
    measure(bench, "lines", LINES)
}

pub fn array(bench: &Bench) -> Result<Vec<Figure>> {
    measure(bench, "array", ["[", ",", "]"])
}

fn measure(bench: &Bench, form: &str, punctuation: Punctuation) -> Result<Vec<Figure>> {
    let inputs = bench.folder()?;
    let counts = [bench.records, bench.records * GROWTH];
    let files = counts.map(|count| inputs.path().join(format!("{count}.json")));
    for (path, count) in files.iter().zip(counts) {
        write_records(path, count, punctuation)?;
    }
    let mut peak_bytes = 0.0_f64;
    let mut pages = [0; 2];
    let seconds = interleaved(bench.runs, counts.len(), |_, size| {
        let folder = bench.folder()?;
        let job = Job::Import { json: files[size].clone(), folder: folder.path().into() };
        let cost = job.run_in_child()?;
        peak_bytes = peak_bytes.max(cost.peak_bytes);
        let imported = Smolsoup::open(folder.path())?;
        check(&imported, counts[size])?;
        pages[size] = imported.store.read()?.pages().len();
        Ok(cost.seconds)
    })?;
    let figure = |name, value, unit| Figure::ours(&format!("{name}/{form}"), value, unit);
    Ok(vec![
        figure("import", seconds[0], Unit::Seconds),
        figure("import-pages", pages[0] as f64, Unit::Count),
        figure("import-tenfold", seconds[1] / seconds[0], Unit::Ratio),
        figure("import-memory", peak_bytes, Unit::Mebibytes),
    ])
}

pub(super) fn write_records(
    path: &Path,
    count: u64,
    [open, between, close]: Punctuation,
) -> Result<()> {
    let mut output = BufWriter::with_capacity(1 << 20, File::create(path)?);
    for id in 1..=count {
        output.write_all(if id == 1 { open } else { between }.as_bytes())?;
        serde_json::to_writer(&mut output, &Person::new(id, count))?;
    }
    output.write_all(close.as_bytes())?;
    // Otherwise the import would share the disk with this file's writeback.
    Ok(output.into_inner()?.sync_all()?)
}

pub(super) fn import(json: &Path, folder: &Path) -> Result<()> {
    let Smolsoup { store, people, .. } = Smolsoup::create(folder, Indexes::None)?;
    let mut tx = store.write()?;
    tx.import_json(people, File::open(json)?, Split::Auto, Dialect::Plain)?;
    tx.commit()?;
    Ok(store.close()?)
}

fn check(imported: &Smolsoup, count: u64) -> Result<()> {
    let snapshot = imported.store.read()?;
    ensure!(snapshot.count(imported.people)? == count, "the import lost or gained records");
    for id in (1..=count).rev().step_by(97) {
        let person: Person = snapshot.entry(imported.people.reference(id))?.decode()?;
        ensure!(person == Person::new(id, count), "record {id} was imported as {person:?}");
    }
    Ok(())
}
