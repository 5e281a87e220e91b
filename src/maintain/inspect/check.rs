//! Checking a whole store: checksums, heaps, tables, references, indexes and rules.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::RangeInclusive;

use smolsoup_storage::{Page, PageReader, Pager};

use super::check_index::check_index;
use super::pages::{PageInfo, PageOwner, page_infos};
use super::problem::{IdRanges, Problem};
use crate::engine::{CATALOG, Objects, Soup};
use crate::error::{Error, Result, printable};
use crate::heap::{Link, LongBlob};
use crate::index::{ForeignKey, Indexes};
use crate::model::{Id, ObjectId, SoupNumber, sort_ids};
use crate::pages::{PageKind, Pieces, Rescued, Row, StoredPage, audit, piece_key, rescue};

/// What [`Store::check`](crate::Store::check) found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckReport {
    /// How many pages were checked.
    pub pages: u64,
    /// How many entries and loose objects were found well-formed, on undamaged pages.
    pub objects: u64,
    /// Empty if the store is sound.
    pub problems: Vec<Problem>,
    /// A commit that has been [rolled back](crate::Store::dropped_commit). That is no problem with what the store
    /// holds now, and it is usual after a power cut. But if the commit had returned, it was damaged and is lost.
    pub dropped_commit: Option<u64>,
}

pub(crate) fn check(
    pager: &Pager,
    store: &Objects,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<CheckReport> {
    let mut checker = StoreChecker::new(store);
    checker.report.problems.extend(pager.check()?.into_iter().map(Problem::about_no_object));
    checker.report.dropped_commit = pager.dropped_commit().map(|number| number.0);
    let infos = page_infos(store);
    for (info, page) in infos.iter().zip(store.directory().iter()) {
        checker.page(info, page);
        checker.report.pages += 1;
        progress(checker.report.pages, infos.len() as u64);
    }
    checker.indexes();
    checker.foreign_keys();
    check_snapshots(store, &mut checker.report);
    Ok(checker.report)
}

/// Checks each page that only named snapshots have. A shorter version of a page holds no other bytes.
fn check_snapshots(store: &Objects, report: &mut CheckReport) {
    let version = |page: &Page| (page.extent(), page.body_len());
    let mut checked: foldhash::HashMap<_, _> = store.directory().iter().map(version).collect();
    let mut is_new = |page: &Page| {
        let len = checked.entry(page.extent()).or_default();
        std::mem::replace(len, page.body_len().max(*len)) < page.body_len()
    };
    for name in store.snapshots().into_iter().rev().map(|snapshot| snapshot.name) {
        let problems = match store.snapshot(&name) {
            Err(error) => vec![Problem::about_no_object(error.to_string())],
            Ok(snapshot) => {
                let mut checker = StoreChecker::new(&snapshot);
                let pages = page_infos(&snapshot).into_iter().zip(snapshot.directory().iter());
                for (info, page) in pages.filter(|(_, page)| is_new(page)) {
                    checker.page(&info, page);
                    report.pages += 1;
                }
                checker.report.problems
            }
        };
        let in_snapshot =
            |problem| Problem::about_no_object(format!("in the snapshot {name:?}, {problem}"));
        report.problems.extend(problems.into_iter().map(in_snapshot));
    }
}

struct StoreChecker<'v> {
    store: &'v Objects,
    report: CheckReport,
    /// `None` where damage hides it.
    next_ids: BTreeMap<SoupNumber, Option<Id>>,
    /// The loose object of each long blob. Loose pages come before blob pages.
    blobs: BTreeMap<u64, Id>,
}

impl<'v> StoreChecker<'v> {
    fn new(store: &'v Objects) -> Self {
        Self {
            store,
            report: Default::default(),
            next_ids: Default::default(),
            blobs: Default::default(),
        }
    }

    fn page(&mut self, info: &PageInfo, page: &Page) {
        const BAD_CHECKSUM: &str = "its bytes do not match their checksum";
        let store = self.store;
        let reader = page.reader();
        let damaged = reader.recheck();
        let mut found: Vec<(IdRanges, String)> = Vec::new();
        let soup = match (PageKind::of(page.owner()), info.ids.clone()) {
            _ if info.owner == PageOwner::Unknown => {
                found.push((IdRanges::default(), "it belongs to nothing in the catalog".into()));
                CATALOG
            }
            (PageKind::Heap(soup), Some(ids)) if !damaged.is_empty() => {
                let mut affected = IdRanges::default();
                let Ok(()) = rescue::<Infallible>(page, ids, |rescued| {
                    if let Rescued::Lost(ids) = rescued {
                        affected.add(ids);
                    }
                    Ok(())
                });
                found.push((affected, BAD_CHECKSUM.into()));
                soup
            }
            (PageKind::Heap(soup), Some(ids)) => {
                found = self.heap_page(soup, ids, reader);
                soup
            }
            _ => {
                let holder = self
                    .blobs
                    .get(&piece_key(page).0)
                    .filter(|_| info.owner == PageOwner::Blob)
                    .copied();
                if !damaged.is_empty() {
                    found.push((IdRanges::from_iter(holder), BAD_CHECKSUM.into()));
                }
                SoupNumber::LOOSE
            }
        };
        for (ids, cause) in found {
            let objects = if soup.is_hidden() { Vec::new() } else { ids.objects_of(store, soup) };
            let description = format!("page {} ({}): {cause}", info.number, store.describe(page));
            self.report.problems.push(Problem::damage(Some(info.number), objects, description));
        }
    }

    /// An index or soup with a damaged page cannot be compared, and has been reported already.
    fn indexes(&mut self) {
        let store = self.store;
        for (soup, index) in store.catalog().all_indexes() {
            let handle: Soup = store.handle(soup);
            let (cause, ids) = match check_index(store, handle, index) {
                Ok(None) | Err(Error::DamagedPage { .. }) => continue,
                Ok(Some(problem)) => problem,
                Err(error) => (format!("cannot be checked, because {error}"), Vec::new()),
            };
            let objects = IdRanges::from_iter(ids).objects_of(store, soup);
            let description = format!(
                "the index {:?} of {} {cause}; drop it and add it again",
                index.name,
                printable(&handle.name())
            );
            self.report.problems.push(Problem::damage(None, objects, description));
        }
    }

    /// What keeps a rule's index or its targets from being read has been reported already.
    fn foreign_keys(&mut self) {
        let store = self.store;
        for key in ForeignKey::all(store.catalog()) {
            let mut holders = Vec::new();
            _ = key.for_each_dead_link((store, &Indexes::default()), |holder, _| {
                holders.push(holder);
                Ok(())
            });
            if holders.is_empty() {
                continue;
            }
            sort_ids(&mut holders);
            let description = format!(
                "{} has an `on_remove` rule, and refers to an entry that is not there; change the field, or remove its entry",
                printable(&key.rule.path)
            );
            let objects = IdRanges::from_iter(holders).objects_of(store, key.holders);
            let problem = Problem { page: None, objects, description, is_dead_link: true };
            self.report.problems.push(problem);
        }
    }

    /// The problems of a page whose checksums are good, one for each cause.
    fn heap_page(
        &mut self,
        soup: SoupNumber,
        ids: RangeInclusive<Id>,
        page: PageReader,
    ) -> Vec<(IdRanges, String)> {
        let mut by_cause = BTreeMap::<_, Vec<Id>>::new();
        let mut links = Vec::new();
        let audited = audit(&StoredPage::new(page), ids.clone(), |row| {
            self.report.objects += u64::from(!soup.is_hidden());
            if let Some(cause) = self.object(soup, row, &mut links) {
                by_cause.entry(cause).or_default().push(row.id);
            }
        });
        let mut last_faulty = None;
        _ = self.store.for_each(links, |store, (id, link)| {
            if last_faulty != Some(id)
                && let Some(cause) = self.link(store, (soup, id), link)
            {
                by_cause.entry(cause).or_default().push(id);
                last_faulty = Some(id);
            }
            Ok(())
        });
        let Ok(problems) = audited else {
            return vec![(ids.into(), "its object table is malformed".into())];
        };
        for (id, cause) in problems {
            by_cause.entry(cause).or_default().extend(id);
        }
        by_cause
            .into_iter()
            .map(|(cause, ids)| (IdRanges::from_iter(ids), cause.to_string()))
            .collect()
    }

    /// What is wrong with a well-formed object, but for its links, which are added to `links`.
    fn object(
        &mut self,
        soup: SoupNumber,
        row: Row<'_>,
        links: &mut Vec<(Id, Link)>,
    ) -> Option<&'static str> {
        if let Some(blob) = LongBlob::of(self.store.value_of(row)) {
            let is_own = soup == SoupNumber::LOOSE && self.blobs.insert(blob.key, row.id).is_none();
            let is_whole = is_own && Pieces::of(self.store.directory(), blob).is_ok();
            return (!is_whole).then_some("a long blob lacks some of its pieces");
        }
        row.for_each_link(|link| links.push((row.id, link))).err().map(|_| "a value is malformed")
    }

    fn link(&mut self, store: &Objects, (soup, id): ObjectId, link: Link) -> Option<&'static str> {
        if link.is_holding() {
            let is_gone =
                matches!(store.row((link.soup, link.id)), Ok(None) | Err(Error::Malformed { .. }));
            let is_garbage = || soup == SoupNumber::LOOSE && store.is_being_swept(id);
            return (is_gone && !is_garbage())
                .then_some("a strong reference leads to a loose object that does not exist");
        }
        let (counter, used) = store.catalog().id_behind((link.soup, link.id));
        let next_id =
            *self.next_ids.entry(counter).or_insert_with(|| store.stored_next_id(counter).ok());
        (link.id == 0 || used >= next_id?)
            .then_some("a reference has an id that was never given out")
    }
}
