//! What a commit writes when it sets one number deep inside a large document.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::Value as Json;
use smolsoup::{Path, Soup, Step, Store};

use super::counting_io::CountingIo;
use crate::bench::Bench;
use crate::report::{Figure, Unit};

/// The documents that are mostly long arrays.
const DOCUMENTS: [&str; 2] = ["canada", "mesh"];
/// Enough for each document to be collected many times.
const COMMITS: u64 = 10_000;

pub fn set_random_leaves(bench: &Bench) -> Result<Vec<Figure>> {
    let documents = bench.documents()?;
    let chosen = documents.iter().filter(|(name, _)| DOCUMENTS.contains(&name.as_str()));
    let measure = |(name, text): &(String, Vec<u8>)| {
        let bytes = bytes_per_commit(bench, &serde_json::from_slice(text)?)?;
        Ok(Figure::ours(&format!("leaf-written/{name}"), bytes, Unit::Kibibytes))
    };
    chosen.map(measure).collect()
}

fn bytes_per_commit(bench: &Bench, original: &Json) -> Result<f64> {
    let folder = bench.folder()?;
    let path = folder.path().join("document.soup");
    let store = Store::create(&path)?;
    let mut tx = store.write()?;
    let documents: Soup<Json> = tx.create_soup("documents")?;
    let document = tx.add(documents, original)?;
    tx.commit()?;
    store.close()?;

    let (store, io) = CountingIo::open(&path)?;
    let mut model = original.clone();
    let mut leaves = Vec::new();
    find_numbers(&mut model, &Path::new(), &mut leaves);
    let rng = &mut Rng::with_seed(0);
    let commits = bench.scaled(COMMITS);
    for _ in 0..commits {
        let (path, leaf) = rng.choice(&mut leaves).context("the document has no numbers")?;
        **leaf = if leaf.is_f64() { (rng.f64() * 100.0).into() } else { rng.u16(..).into() };
        let mut tx = store.write()?;
        tx.set(document, &*path, &**leaf)?;
        tx.commit()?;
    }
    ensure!(store.read()?.load(document)? == Some(model), "the document differs from its model");
    Ok(io.written_bytes() / commits as f64)
}

fn find_numbers<'j>(value: &'j mut Json, path: &Path, found: &mut Vec<(Path, &'j mut Json)>) {
    let inside = |step: Step<'_>| path.steps().chain([step]).collect::<Path>();
    match value {
        Json::Number(_) => found.push((path.clone(), value)),
        Json::Array(elements) => {
            for (index, element) in elements.iter_mut().enumerate() {
                find_numbers(element, &inside(Step::Index(index)), found);
            }
        }
        Json::Object(fields) => {
            for (key, field) in fields {
                find_numbers(field, &inside(Step::Key(key)), found);
            }
        }
        _ => {}
    }
}
