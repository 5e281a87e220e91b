//! How long the file is after much has been rewritten or removed, with no call to compact.

use anyhow::Result;
use fastrand::Rng;
use smolsoup::CopyOptions;

use crate::answer::Answer;
use crate::bench::Bench;
use crate::person::{Person, random_score};
use crate::report::{Figure, Unit};
use crate::stores::{Change, Contender, InMemory, Indexes, Linked, Smolsoup};

const REWRITES: u64 = 10;
/// How many one-entry commits the file is given to shrink in.
const LATER_COMMITS: usize = 1_000;

/// Replaces every entry ten times in random order, `per_commit` at a time.
pub fn rewrite(bench: &Bench, label: &str, per_commit: u64) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let mut soup = Smolsoup::create(folder.path(), Indexes::None)?;
    soup.load(bench.people())?;
    let rng = &mut Rng::with_seed(0);
    let mut longest = 0;
    for revision in 1..=REWRITES {
        for ids in bench.shuffled_ids(rng).chunks(per_commit as usize) {
            let mut tx = soup.store.write()?;
            for &id in ids {
                let person = Person::revision(revision, id, bench.records);
                tx.replace(soup.people.reference(id).cast(), &Linked::new(&person, soup.people))?;
            }
            tx.commit()?;
            longest = longest.max(soup.store.file_bytes()?);
        }
    }

    let ids = Vec::from_iter(1..=bench.records);
    let mut expected = Answer::default();
    for &id in &ids {
        expected.add_person(&Person::revision(REWRITES, id, bench.records), |id| id);
    }
    soup.get_struct(&ids)?.check(expected)?;
    let last = soup.store.file_bytes()? as f64;
    let compacted = compacted_bytes(&soup)?;
    Ok(vec![
        Figure::ours(&format!("churn-{label}"), last / compacted, Unit::Ratio),
        Figure::ours(&format!("churn-{label}-peak"), longest as f64 / compacted, Unit::Ratio),
    ])
}

/// Removes a random nine tenths in one commit, and goes on with small commits.
pub fn shrink(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let mut soup = Smolsoup::create(folder.path(), Indexes::None)?;
    soup.load(bench.people())?;
    let loaded = soup.store.file_bytes()? as f64;
    let rng = &mut Rng::with_seed(0);
    let ids = bench.shuffled_ids(rng);
    let (kept, removed) = ids.split_at(ids.len() / 10);
    let changes = kept.iter().cycle().map(|&id| (id, Change::Score(random_score(rng))));
    let changes: Vec<_> = changes.take(LATER_COMMITS).collect();

    let mut model = InMemory::sharing(bench.people().clone(), Indexes::None);
    for store in [&mut soup as &mut dyn Contender, &mut model] {
        store.remove(removed)?;
        changes.chunks(1).try_for_each(|change| store.update(change))?;
    }
    soup.get_struct(kept)?
        .merge(soup.scan()?)
        .check(model.get_struct(kept)?.merge(model.scan()?))?;
    let last = soup.store.file_bytes()? as f64;
    Ok(vec![
        Figure::ours("shrink-of-loaded", last / loaded, Unit::Ratio),
        Figure::ours("shrink-of-compacted", last / compacted_bytes(&soup)?, Unit::Ratio),
    ])
}

fn compacted_bytes(soup: &Smolsoup) -> Result<f64> {
    let path = soup.store.path();
    Ok(CopyOptions::new().compact_into(path, path.with_extension("compacted"))?.bytes_after as f64)
}
