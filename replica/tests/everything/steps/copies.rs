//! Backups, archives and compaction.

use std::path::Path;

use smolsoup::CopyOptions;

use super::commits::while_closed;
use crate::ids::Ids;
use crate::model::Model;
use crate::reading::{NamedModels, assert_holds, assert_store_holds};
use crate::run::Run;
use crate::transaction::Filler;

/// What a copy has to hold.
#[derive(Clone)]
pub struct Expected {
    model: Model,
    named: NamedModels,
    /// Those that it must not give out again.
    ids: Ids,
}

impl Expected {
    pub fn of(run: &Run) -> Self {
        let mut ids = run.ids.clone();
        ids.forget_aborted();
        Self { model: run.model.clone(), named: run.named.clone(), ids }
    }
}

pub fn back_up(run: &mut Run) {
    let path = run.site.path("backup.soup");
    run.store().backup(&path).unwrap();
    examine_copy(run, &path, Expected::of(run));
}

pub fn archive(run: &mut Run) {
    let mut archive = Vec::new();
    run.store().write_archive(&mut archive).unwrap();
    let path = run.site.path("from archive.soup");
    let restored = run.site.options().restore(&path, &archive[..]).unwrap();

    let mut again = Vec::new();
    restored.write_archive(&mut again).unwrap();
    assert!(again == archive, "the restored store has another archive");
    restored.close().unwrap();

    examine_copy(run, &path, Expected::of(run));
}

pub fn compact(run: &mut Run) {
    compact_with(run, CopyOptions::new(), |_| {});
}

/// `prepare` runs before the store is opened again.
pub fn compact_with(run: &mut Run, options: CopyOptions<'_>, prepare: impl FnOnce(&mut Run)) {
    // They would keep the old file open.
    run.held.clear();
    run.changes.clear();
    while_closed(run, |run| {
        options.files(run.site.options()).compact(run.site.store_path()).unwrap();
        prepare(run);
    });
    assert_store_holds(run.store(), &run.model, &run.named, "the compacted store");
}

/// Compares a copy, commits a transaction to it, and deletes it.
pub fn examine_copy(run: &mut Run, path: &Path, expected: Expected) {
    let Expected { mut model, named, mut ids } = expected;
    let copy = run.site.options().open(path).unwrap();
    assert_eq!(copy.is_encrypted(), run.site.settings.is_encrypted);
    assert_store_holds(&copy, &model, &named, "the copy");

    let mut tx = copy.write().unwrap();
    let script = Filler::new(&mut run.rng, run.coverage, model.clone()).fill(&mut tx);
    run.describe(&script);
    tx.commit().unwrap();
    script.replay_on(&mut model);
    assert_holds(&copy.read().unwrap(), &model, "the copy after a commit");
    ids.note_commit(&script.all);

    copy.close().unwrap();
    std::fs::remove_file(path).unwrap();
}
