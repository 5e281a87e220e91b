//! Seeded transactions on a simulated disk, with a record of what each promised.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use fastrand::Rng;
use smolsoup::inspect::PageOwner;
use smolsoup::{Index, OpenOptions, Result, Soup, Store, Transaction, value};
use smolsoup_storage::simulation::SimulatedDisk;

use crate::contents::{Contents, contents};
use crate::fixtures::{Site, key, person};
use crate::watched::Watched;

pub const PAGE_BYTES: u32 = 1024;

/// A seed with this bit makes an encrypted store.
pub const ENCRYPTED: u64 = 1 << 30;

pub fn options_on(site: &Site, disk: &Arc<SimulatedDisk>) -> OpenOptions {
    // A flush in the background would come at another operation in each run.
    let options = Store::options().flush_delay(std::time::Duration::MAX);
    options.key(site.key.clone()).tiny_page_size(PAGE_BYTES).io(disk.clone())
}

/// Contents that were to be made durable, by the disk's count of operations.
struct Promise {
    contents: Contents,
    begun: usize,
    acknowledged: Option<usize>,
}

pub struct Workload {
    pub site: Site,
    pub disk: Arc<SimulatedDisk>,
    /// How many operations were done when the file got its name. An earlier cut leaves no file.
    pub created: usize,
    /// What this process sees, deferred commits included.
    pub visible: Contents,
    /// What has happened, of the things that the tests are to cover.
    pub events: BTreeSet<&'static str>,
    promises: Vec<Promise>,
    rng: Rng,
}

impl Workload {
    pub fn create(seed: u64) -> (Self, Store) {
        let site = Site::new().with_key(key().filter(|_| seed & ENCRYPTED != 0));
        let disk = SimulatedDisk::new(Vec::new());
        let named = Arc::new(OnceLock::new());
        let path = site.path.clone();
        let log = disk.clone();
        let noted = named.clone();
        let watched = Watched(disk.clone(), move |_| {
            if noted.get().is_none() && path.exists() {
                noted.get_or_init(|| log.operations());
            }
        });
        let store = options_on(&site, &disk).io(Arc::new(watched)).create(&site.path).unwrap();
        let created = *named.get_or_init(|| disk.operations());
        let visible = Contents::new();
        let events = BTreeSet::new();
        let promises = vec![Promise { contents: Contents::new(), begun: 0, acknowledged: Some(0) }];
        (Self { site, disk, created, visible, events, promises, rng: Rng::with_seed(seed) }, store)
    }

    /// Opens the file as a new process would. What it finds must be allowed, and then stay.
    pub fn restart(&mut self) -> Store {
        let begun = self.disk.operations();
        let store = options_on(&self.site, &self.disk).open(&self.site.path).unwrap();
        self.visible = contents(&store.read().unwrap()).unwrap();
        assert!(self.allows(&self.visible, begun), "a restart found other contents");
        self.promises.push(Promise { contents: self.visible.clone(), begun, acknowledged: None });
        store
    }

    /// Stops at the first error.
    pub fn run(&mut self, store: &Store, transactions: usize) -> Result<()> {
        (0..transactions).try_for_each(|_| self.transaction(store))
    }

    pub fn close(&mut self, store: Store) -> Result<()> {
        self.promise(self.visible.clone(), || store.close())
    }

    pub fn commit(&mut self, tx: Transaction) -> Result<()> {
        self.promise(contents(&tx)?, || tx.commit())
    }

    fn promise(&mut self, contents: Contents, keep: impl FnOnce() -> Result<()>) -> Result<()> {
        let begun = self.disk.operations();
        let kept = keep().inspect(|()| self.visible = contents.clone());
        let acknowledged = kept.is_ok().then(|| self.disk.operations());
        self.promises.push(Promise { contents, begun, acknowledged });
        kept
    }

    fn transaction(&mut self, store: &Store) -> Result<()> {
        let before = Outline::of(store)?;
        let mut tx = store.write()?;
        let people = tx.soup("people")?;
        tx.add_index(people, Index::on("age"))?;
        for _ in 0..self.rng.usize(1..4) {
            self.change(&mut tx, people)?;
        }
        match self.rng.u8(..10) {
            0 => tx.abort(),
            1 | 2 => {
                let changed = contents(&tx)?;
                tx.commit_deferred()?;
                self.visible = changed;
                self.events.insert("a deferred commit");
            }
            3 => self.promise(contents(&tx)?, || tx.commit_and_compact())?,
            _ => self.commit(tx)?,
        }
        self.events.extend(Outline::of(store)?.events_since(&before));
        Ok(())
    }

    fn change(&mut self, tx: &mut Transaction, people: Soup) -> Result<()> {
        let rng = &mut self.rng;
        let mut everyone = tx.query(people).references()?;
        rng.shuffle(&mut everyone);
        match (rng.u8(..16), everyone.first().copied()) {
            (0..=2, _) | (_, None) => (0..rng.u8(1..25))
                .try_for_each(|_| tx.add(people, &person(rng.u64(..900))).map(drop)),
            (3..=5, Some(someone)) => tx.set(someone, "age", &rng.u8(..)),
            (6 | 7, _) => {
                everyone.iter().take(12).try_for_each(|&one| tx.push(one, "notes", person(1)))
            }
            (8..=10, _) => {
                let count = everyone.len() * rng.usize(1..10) / 10;
                everyone[..count].iter().try_for_each(|&one| tx.remove(one).map(drop))
            }
            (11, Some(someone)) => {
                let ring = tx.add_loose_with(|me| value!({"next": me, "owner": someone}))?;
                tx.set(someone, "ring", &ring)
            }
            (12 | 13, _) => {
                // More than 64 pages make a commit large.
                let len = if rng.u8(..4) == 0 { 70 * PAGE_BYTES } else { rng.u32(..4000) };
                let blob = tx.add_blob(&vec![rng.u8(..); len as usize][..])?;
                tx.set_root("blob", &blob)
            }
            (14, _) => tx.remove_root("blob").and_then(|_| tx.collect()).map(drop),
            _ if tx.indexes(people)?.len() > 1 => tx.drop_index(people, "words,name"),
            _ => tx.add_index(people, Index::words_in(["name"])),
        }
    }

    /// Whether another process may see `found`. It is a commit behind if the seal has failed.
    pub fn may_show(&self, found: &Contents) -> bool {
        let durable = self.promises.iter().rev().filter(|promise| promise.acknowledged.is_some());
        self.allows(found, self.disk.operations())
            || durable.take(2).any(|promise| promise.contents == *found)
    }

    /// Whether `found` is the last that was acknowledged within `operations`, or was in flight.
    fn allows(&self, found: &Contents, operations: usize) -> bool {
        let is_acknowledged =
            |promise: &Promise| promise.acknowledged.is_some_and(|at| at <= operations);
        let last = self.promises.iter().rposition(is_acknowledged).unwrap();
        let mut candidates =
            self.promises[last..].iter().filter(|promise| promise.begun <= operations);
        candidates.any(|promise| promise.contents == *found)
    }

    /// Whether a file that a crash left after `operations` opens, is sound and has lost nothing.
    pub fn survives_as(&self, image: &[u8], operations: usize) -> bool {
        let path = self.site.folder.path().join("crashed.soup");
        std::fs::write(&path, image).unwrap();
        let survives = self.site.options.open(&path).and_then(|store| {
            Ok(store.check()?.problems.is_empty()
                && self.allows(&contents(&*store.read()?)?, operations))
        });
        std::fs::remove_file(path).unwrap();
        survives.unwrap_or(false)
    }

    /// Cuts the power in `ways` after each operation from `first` on. Gives the number of crash
    /// states, or the first cut that lost something.
    pub fn cut_everywhere(&self, first: usize, ways: u64) -> Result<u64, usize> {
        let cuts = first..=self.disk.operations();
        for (cut, way) in cuts.clone().flat_map(|cut| (0..ways).map(move |way| (cut, way))) {
            if !self.survives_as(&self.disk.after_power_cut(cut, cut as u64 * ways + way), cut) {
                return Err(cut);
            }
        }
        Ok(cuts.count() as u64 * ways)
    }
}

/// What the root directory shows of a store.
struct Outline {
    file_bytes: u64,
    /// The lowest id of each page of entries, and the commit that wrote it.
    entry_pages: Vec<(u64, u64)>,
    index_pages: usize,
    blob_pages: usize,
}

impl Outline {
    fn of(store: &Store) -> Result<Self> {
        let pages = store.read()?.pages();
        let of =
            |wanted: fn(PageOwner) -> bool| pages.iter().filter(move |page| wanted(page.owner));
        let entry_pages = of(|owner| matches!(owner, PageOwner::Soup(_)));
        Ok(Self {
            file_bytes: store.file_bytes()?,
            entry_pages: entry_pages
                .map(|page| (*page.ids.clone().unwrap().start(), page.born))
                .collect(),
            index_pages: of(|owner| matches!(owner, PageOwner::Index(..))).count(),
            blob_pages: of(|owner| owner == PageOwner::Blob).count(),
        })
    }

    fn events_since(&self, before: &Self) -> impl Iterator<Item = &'static str> {
        let old = &before.entry_pages;
        let new = &self.entry_pages;
        let is_new_inside = |&(low, _): &(u64, u64)| {
            old.iter().all(|page| page.0 != low) && old.iter().any(|page| page.0 > low)
        };
        let is_reborn = |new: &(u64, u64)| old.iter().any(|old| old.0 == new.0 && old.1 < new.1);
        let events = [
            ("a collection", new.iter().any(is_reborn)),
            ("a split", new.iter().any(is_new_inside)),
            ("a merge", new.len() < old.len()),
            ("an index that splits", (1..self.index_pages).contains(&before.index_pages)),
            ("a large commit", self.blob_pages > before.blob_pages + 64),
            ("a blob that is freed", self.blob_pages < before.blob_pages),
            ("a file that shrinks", self.file_bytes < before.file_bytes),
        ];
        events.into_iter().filter_map(|(event, has_happened)| has_happened.then_some(event))
    }
}
