//! Filling the new store, in one transaction.

use std::cell::Cell;
use std::convert::Infallible;
use std::io::Write;

use foldhash::HashSet;
use smolsoup_storage::Pager;

use super::orphans::adopt_orphans;
use super::report::Salvaged;
use super::soups::{SKIPPED_IDS, Soups};
use super::survey::{FoundPage, Survey};
use crate::engine::{CATALOG, Copied, INFO, LEDGER, Put, ROOTS, ROOTS_ID, timed_by, times_of};
use crate::error::{Error, Result, printable};
use crate::gc::MarkSet;
use crate::heap::{Link, LongBlob};
use crate::maintain::inspect::{IdRanges, Problem};
use crate::maintain::loader::Loader;
use crate::model::{Id, NameId, SoupNumber, StoreTag};
use crate::pages::{Counts, Pieces, Rescued, Row, rescue};

pub(super) struct Copier<'s> {
    loader: Loader,
    survey: &'s Survey<'s>,
    soups: Soups,
    /// The loose objects that can be saved. It is known before anything that holds one is copied.
    loose: HashSet<Id>,
    /// Whether something that kept a loose object alive may be lost.
    may_have_orphans: bool,
    /// For each page, the loose objects that hold one that is lost. Garbage among them is no loss.
    bereft_loose: Vec<(Option<usize>, Vec<Id>)>,
    report: Salvaged,
}

/// What has become of one page's objects.
#[derive(Default)]
struct PageOutcome {
    lost: IdRanges,
    /// Saved, but holding a loose object that was not.
    bereft: Vec<Id>,
    /// Long blobs whose pieces the directory does not vouch for.
    doubtful: IdRanges,
}

impl<'s> Copier<'s> {
    pub(super) fn new(draft: Pager, survey: &'s Survey<'s>) -> Result<Self> {
        let soups = Soups::of(survey, StoreTag::of_file(draft.store_id().0, draft.copy_id().0));
        let loose = HashSet::default();
        let loader = Loader::new(draft, SoupNumber(soups.unused_number().0 + 1))?;
        let may_have_orphans = !survey.damaged.is_directory_whole();
        let report = Salvaged { notes: survey.damaged.problems.clone(), ..Salvaged::default() };
        Ok(Self {
            loader,
            survey,
            soups,
            loose,
            may_have_orphans,
            bereft_loose: Vec::new(),
            report,
        })
    }

    pub(super) fn run(mut self, progress: &mut dyn FnMut(u64, u64)) -> Result<(Salvaged, Loader)> {
        self.declare_soups()?;
        self.find_loose_objects();
        // In this order an entry comes before its time.
        let by_soup: Vec<_> = self.survey.by_soup().filter(|found| self.keeps(found.0)).collect();
        let pages: Vec<_> = by_soup
            .iter()
            .flat_map(|&(soup, found)| found.iter().map(move |page| (soup, page)))
            .collect();
        for (done, &(soup, source)) in (1..).zip(&pages) {
            self.copy_page(soup, source)?;
            progress(done, pages.len() as u64);
        }
        self.loader.end_objects()?;
        self.keep_orphans()?;
        self.rebuild_indexes()?;
        self.list_doubts();
        let store = self.loader.objects();
        let entries: u64 = store.catalog().soups().map(|soup| store.entry_count(soup.number)).sum();
        let marks = MarkSet::of(store)?;
        self.report.objects = entries + marks.count();
        for (page, ids) in std::mem::take(&mut self.bereft_loose) {
            let soup = SoupNumber::LOOSE;
            let ids = ids.into_iter().filter(|&id| marks.has(id)).collect();
            let loss = self.problem(soup, &ids, self.lost_references(soup), page);
            self.report.losses.extend(loss);
        }
        Ok((self.report, self.loader))
    }

    fn keeps(&self, soup: SoupNumber) -> bool {
        let all = &self.soups.all;
        match timed_by(soup) {
            Some(timed) => all.get(&timed).is_some_and(|timed| timed.keeps_times),
            None => [ROOTS, INFO, LEDGER].contains(&soup) || all.contains_key(&soup),
        }
    }

    fn declare_soups(&mut self) -> Result<()> {
        let loader = &mut self.loader;
        let report = &mut self.report;
        if self.soups.lacks_records {
            let what = "the catalog is damaged: a soup that had no entries may be missing";
            report.losses.push(Problem::about_no_object(what.into()));
        }
        for (&number, soup) in &self.soups.all {
            loader.declare(
                number,
                soup.name.unwrap_or(NameId::NONE),
                soup.lineage,
                soup.next_id,
            )?;
            if soup.lacks_record {
                let name = printable(&loader.objects().handle::<()>(number).name());
                let what = format!("the name and indexes of the soup that is now called {name}");
                report.losses.push(Problem::about_no_object(what));
            }
        }
        let skipping = self.soups.all.iter().filter(|(_, soup)| soup.skips_ids);
        let names: Vec<_> = skipping.map(|(&number, _)| self.contents(number)).collect();
        self.report.notes.extend(names.iter().map(|name| {
            format!("the last id of {name} is unknown, so new ones start {SKIPPED_IDS} higher")
        }));
        Ok(())
    }

    fn find_loose_objects(&mut self) {
        let mut blob_keys = HashSet::default();
        for source in self.survey.pages_of(SoupNumber::LOOSE) {
            let Some(page) = &source.page else { continue };
            let Ok(()) = rescue::<Infallible>(page, source.owned.clone(), |found| {
                if let Rescued::Intact(row) = found
                    && self.has_sound_links(row)
                    && long_blob(row).is_none_or(|blob| {
                        blob_keys.insert(blob.key) && self.survey.pieces_of(blob).is_some()
                    })
                {
                    self.loose.insert(row.id);
                }
                Ok(())
            });
        }
    }

    fn has_sound_links(&self, row: Row<'_>) -> bool {
        let mut are_sound = true;
        let walked = row.for_each_link(|link| are_sound &= self.soups.allows(link));
        walked.is_ok() && are_sound
    }

    fn copy_page(&mut self, soup: SoupNumber, source: &FoundPage) -> Result<()> {
        let mut outcome = PageOutcome::default();
        let cause = match &source.page {
            None => {
                outcome.lost.add(source.owned.clone());
                "lies past the end of the file"
            }
            Some(page) => {
                rescue(page, source.owned.clone(), |found| match found {
                    Rescued::Intact(row) => self.copy_object(soup, row, &mut outcome),
                    Rescued::Lost(ids) => {
                        outcome.lost.add(ids);
                        Ok(())
                    }
                })?;
                "is damaged"
            }
        };
        let holds = source.page.as_ref().is_none_or(|page| Counts::of(page).0.holding_links > 0);
        self.may_have_orphans |= holds && !outcome.lost.is_empty();

        if soup == SoupNumber::LOOSE {
            self.bereft_loose.push((source.number, std::mem::take(&mut outcome.bereft)));
        }
        let page = source.number.map_or("a page".into(), |number| format!("page {number}"));
        let contents = self.contents(soup);
        let [lost, bereft, doubtful] = [
            (
                outcome.lost,
                match soup {
                    SoupNumber::LOOSE => {
                        format!("{page} ({contents}), or a long blob in it, {cause}")
                    }
                    _ => format!("{page} ({contents}) {cause}"),
                },
            ),
            (IdRanges::from_iter(outcome.bereft), self.lost_references(soup)),
            (outcome.doubtful, "the directory's list of a long blob's pieces is lost".into()),
        ]
        .map(|(ids, what)| self.problem(soup, &ids, what, source.number));
        self.report.losses.extend([lost, bereft].into_iter().flatten());
        self.report.doubts.extend(doubtful);
        Ok(())
    }

    fn copy_object(
        &mut self,
        soup: SoupNumber,
        row: Row<'_>,
        outcome: &mut PageOutcome,
    ) -> Result<()> {
        let id = row.id;
        let value = row.nameless_value();
        let has_subject = match timed_by(soup) {
            Some(timed) => self.loader.objects().row((timed, id))?.is_some(),
            None if soup == INFO => u32::try_from(id)
                .is_ok_and(|number| self.loader.objects().catalog().has(SoupNumber(number))),
            None => true,
        };
        let is_sound = match soup {
            SoupNumber::LOOSE => self.loose.contains(&id),
            ROOTS if id != ROOTS_ID || value.as_dict().is_none() => false,
            _ if id >= self.soups.all.get(&soup).map_or(Id::MAX, |soup| soup.next_id) => false,
            _ => long_blob(row).is_none() && self.has_sound_links(row),
        };
        match long_blob(row) {
            _ if !has_subject => {}
            _ if !is_sound => outcome.lost.add(id..=id),
            Some(blob) => self.copy_long_blob(id, blob, outcome)?,
            None => self.copy_value(soup, row, outcome)?,
        }
        Ok(())
    }

    fn copy_value(
        &mut self,
        soup: SoupNumber,
        row: Row<'_>,
        outcome: &mut PageOutcome,
    ) -> Result<()> {
        // A strong reference must not lead to a missing loose object, but may to a dropped soup.
        let nowhere = self.soups.unused_number();
        let is_bereft = Cell::new(false);
        let relink = |link: Link| {
            let is_lost = link.is_holding() && !self.loose.contains(&link.id);
            is_bereft.set(is_bereft.get() || is_lost);
            if is_lost { Link { soup: nowhere, ..link } } else { link }
        };
        self.loader
            .writing()
            .write((soup, row.id), Put(Copied { value: row.nameless_value(), relink: &relink }))?;
        if is_bereft.get() {
            outcome.bereft.push(row.id);
        }
        Ok(())
    }

    fn copy_long_blob(&mut self, id: Id, blob: LongBlob, outcome: &mut PageOutcome) -> Result<()> {
        let (pieces, are_listed) = self.survey.pieces_of(blob).expect("they were found before");
        let mut staged = self.loader.writing().engine().stage_blob();
        for piece in pieces {
            staged.write_all(&Pieces::bytes_of(piece)?)?;
        }
        if !are_listed {
            outcome.doubtful.add(id..=id);
        }
        self.loader.writing().write_blob(id, staged)
    }

    fn keep_orphans(&mut self) -> Result<()> {
        if self.may_have_orphans {
            self.report.notes.extend(adopt_orphans(&mut self.loader.writing())?.map(|root| {
                format!("loose objects that nothing refers to any more are under the root {root}")
            }));
        }
        Ok(())
    }

    fn rebuild_indexes(&mut self) -> Result<()> {
        for (&number, saved) in self.soups.all.iter().filter(|(_, soup)| soup.name.is_some()) {
            self.loader.writing().engine().keep_times(number, saved.keeps_times)?;
            if saved.is_local {
                self.loader.keep_local(number)?;
            }
            self.loader.describe(number, saved.description.clone())?;
            let name = self.contents(number);
            for index in &saved.indexes {
                match self.loader.add_index(number, index.clone()) {
                    Ok(()) => {}
                    Err(error @ Error::Storage(_)) => return Err(error),
                    Err(error) => self.report.losses.push(Problem::about_no_object(format!(
                        "the index {:?} of {name} cannot be built: {error}",
                        index.name(),
                    ))),
                }
            }
        }
        Ok(())
    }

    fn list_doubts(&mut self) {
        let times = self.soups.all.keys().map(|&soup| times_of(soup)).filter(|&t| self.keeps(t));
        let soups = self.soups.all.keys().copied().chain(times).chain([INFO, ROOTS, CATALOG]);
        let doubts = soups.filter_map(|soup| {
            let what = format!("the directory's list of pages of {} is lost", self.contents(soup));
            self.problem(soup, &self.survey.doubtful_ids(soup), what, None)
        });
        let dropped = self.survey.damaged.dropped_commit.map(|number| {
            Problem::about_no_object(format!(
                "commit {number}, if there was one, is unfinished or damaged, and is left out"
            ))
        });
        let doubts: Vec<_> = doubts.chain(dropped).collect();
        self.report.doubts.extend(doubts);
    }

    fn problem(
        &self,
        soup: SoupNumber,
        ids: &IdRanges,
        description: String,
        page: Option<usize>,
    ) -> Option<Problem> {
        let objects =
            if soup.is_hidden() { Vec::new() } else { ids.objects_of(self.loader.objects(), soup) };
        (!ids.is_empty()).then_some(Problem::damage(page, objects, description))
    }

    fn lost_references(&self, soup: SoupNumber) -> String {
        format!("references from {} to lost loose objects", self.contents(soup))
    }

    /// What the pages of a soup hold.
    fn contents(&self, soup: SoupNumber) -> String {
        match (soup, timed_by(soup)) {
            (_, Some(timed)) => format!("the times of {}", self.contents(timed)),
            (SoupNumber::LOOSE, _) => "the loose objects".into(),
            (ROOTS, _) => "the named roots".into(),
            (INFO, _) => "the soups' info".into(),
            (CATALOG, _) => "the catalog".into(),
            (LEDGER, _) => "the record of other copies and of sync".into(),
            _ => printable(&self.loader.objects().handle::<()>(soup).name()),
        }
    }
}

fn long_blob(row: Row<'_>) -> Option<LongBlob> {
    LongBlob::of(row.nameless_value())
}
