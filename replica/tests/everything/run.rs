//! One store, its model, and the comparison that follows each step.

use fastrand::Rng;
use smolsoup::inspect::{PageInfo, PageOwner};
use smolsoup::{Snapshot, Store, Transaction};
use tempfile::TempDir;

use crate::coverage::{Coverage, Event};
use crate::ids::Ids;
use crate::journal::Journal;
use crate::model::Model;
use crate::reading::{NamedModels, assert_holds, assert_store_holds};
use crate::schema::declare;
use crate::site::{Settings, Site};
use crate::steps::{self, Change, Replication};
use crate::transaction::{Filler, Script};
use crate::watching::Watcher;

/// Named and held snapshots and `check` take too long for every step.
const STEPS_PER_FULL_COMPARISON: usize = 5;

pub struct Run<'c> {
    pub rng: Rng,
    pub site: Site,
    pub coverage: &'c mut Coverage,
    pub journal: Journal,

    pub model: Model,
    pub named: NamedModels,
    pub ids: Ids,
    /// Whether the last commit may not be durable yet, and so not visible to other openings.
    pub has_deferred: bool,

    /// `None` while the store is closed.
    openings: Option<Openings>,
    pub held: Vec<(Snapshot, Model)>,
    /// What can be undone, oldest first.
    pub changes: Vec<Change>,
    pub replication: Replication,
    _folder: TempDir,
}

struct Openings {
    writer: Watcher,
    /// It stands for another process.
    reader: Watcher,
}

impl<'c> Run<'c> {
    pub fn new(seed: u64, coverage: &'c mut Coverage) -> Self {
        let settings = Settings::of(seed);
        let journal = Journal::new(settings);
        let folder = tempfile::tempdir().unwrap();
        let site = Site { settings, folder: folder.path().into(), key_number: 0 };
        let model = Model::default();

        let mut tx = site.open().write().unwrap();
        declare(&mut tx, model.version).unwrap();
        tx.commit().unwrap();

        let mut run = Self {
            rng: Rng::with_seed(seed),
            replication: Replication::default(),
            site,
            coverage,
            journal,
            model,
            named: Vec::new(),
            ids: Ids::default(),
            has_deferred: false,
            openings: None,
            held: Vec::new(),
            changes: Vec::new(),
            _folder: folder,
        };
        run.open();
        run
    }

    pub fn take_steps(mut self, count: usize) {
        for number in 1..=count {
            let step = steps::choose(&mut self);
            self.journal.begin(step.name);
            let pages_before = self.task_pages();
            (step.take)(&mut self);
            self.compare_latest();
            if number % STEPS_PER_FULL_COMPARISON == 0 || number == count {
                self.compare_all();
            }
            self.coverage.note_step(step);
            if step.name == steps::COMMIT {
                self.note_page_events(&pages_before);
            }
        }
    }

    pub fn store(&self) -> &Store {
        &self.openings.as_ref().expect("the store is open").writer.store
    }

    pub fn open(&mut self) {
        let writer = self.site.open();
        let reader = self.site.options().open_read_only(self.site.store_path()).unwrap();
        self.openings = Some(Openings {
            writer: Watcher::new(writer, &self.model),
            reader: Watcher::new(reader, &self.model),
        });
    }

    pub fn close(&mut self) {
        let store = self.store().clone();
        self.openings = None;
        store.close().unwrap();
        self.has_deferred = false;
    }

    pub fn flush(&mut self) {
        self.store().flush().unwrap();
        self.has_deferred = false;
    }

    /// Starts a transaction and makes random edits in it. The model stays as it is.
    pub fn begin_with_edits(&mut self) -> (Transaction, Script) {
        let mut tx = self.store().write().unwrap();
        let script = Filler::new(&mut self.rng, self.coverage, self.model.clone()).fill(&mut tx);
        self.describe(&script);
        (tx, script)
    }

    pub fn describe(&mut self, script: &Script) {
        for done in &script.kept {
            self.journal.note(format!("{done:?}"));
        }
    }

    pub fn note_commit(&mut self, script: &Script) {
        self.ids.note_commit(&script.all);
        script.replay_on(&mut self.model);
    }

    fn compare_latest(&mut self) {
        let Openings { writer, reader } = self.openings.as_mut().expect("the store is open");
        assert_holds(&writer.store.read().unwrap(), &self.model, "the store");
        writer.catch_up(&self.model, self.coverage);
        if !self.has_deferred {
            assert_holds(&reader.store.read().unwrap(), &self.model, "the read-only store");
            reader.catch_up(&self.model, self.coverage);
        }
    }

    fn compare_all(&self) {
        assert_store_holds(self.store(), &self.model, &self.named, "the store");
        for (snapshot, model) in &self.held {
            assert_holds(snapshot, model, "a held snapshot");
        }
    }

    fn task_pages(&self) -> Vec<PageInfo> {
        let mut pages = self.store().read().unwrap().pages();
        pages.retain(|page| matches!(page.owner, PageOwner::Soup(soup) if soup.name() == "tasks"));
        pages
    }

    fn note_page_events(&mut self, before: &[PageInfo]) {
        let after = self.task_pages();
        let is_rewritten = |old: &PageInfo| {
            after.iter().any(|new| new.ids == old.ids && new.file_offset != old.file_offset)
        };
        if before.iter().any(is_rewritten) {
            self.coverage.note(Event::PageRewritten);
        }
        if after.len() > before.len() && !before.is_empty() {
            self.coverage.note(Event::PageAdded);
        } else if after.len() < before.len() && !after.is_empty() {
            self.coverage.note(Event::PageDropped);
        }
    }
}
