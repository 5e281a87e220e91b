//! Adding an index to a soup that already has ten times `--records` entries.

use std::path::Path;

use anyhow::Result;
use fastrand::Rng;

use super::GROWTH;
use super::child::Job;
use crate::answer::Answer;
use crate::bench::Bench;
use crate::person::Person;
use crate::report::{Figure, Unit};
use crate::stores::{Contender, Indexes, Smolsoup};

/// How many entries are looked up in the new index.
const SAMPLE: u64 = 100_000;

pub fn build(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let count = bench.records * GROWTH;
    let soup = Smolsoup::create(folder.path(), Indexes::None)?;
    soup.add_all((1..=count).map(|id| Person::new(id, count)))?;
    soup.store.close()?;

    let cost = Job::AddIndex { folder: folder.path().into() }.run_in_child()?;

    let mut rng = Rng::with_seed(0);
    let mut emails = Vec::new();
    let mut expected = Answer::default();
    for _ in 0..bench.scaled(SAMPLE) {
        let person = Person::new(rng.u64(1..=count), count);
        expected.add_text(&person.address.zip);
        emails.push(person.email);
    }
    Smolsoup::open(folder.path())?.index_get(&emails)?.check(expected)?;
    Ok(vec![
        Figure::ours("index-build", cost.seconds, Unit::Seconds),
        Figure::ours("index-build-memory", cost.peak_bytes, Unit::Mebibytes),
    ])
}

/// Indexes the emails, which are the longest keys and come in no order.
pub(super) fn add_index(folder: &Path) -> Result<()> {
    let Smolsoup { store, people, .. } = Smolsoup::open(folder)?;
    let mut tx = store.write()?;
    tx.add_index(people, smolsoup::Index::on("email").unique())?;
    tx.commit()?;
    Ok(store.close()?)
}
