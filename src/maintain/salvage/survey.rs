//! Choosing the pages to salvage, and the ids that each answers for.
//!
//! Pages are only ever replaced whole. So a page that the directory does not list is dead, with
//! all that it holds, if a later page has held any id of its range.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use smolsoup_storage::{DamagedFile, Page};

use crate::heap::LongBlob;
use crate::maintain::inspect::IdRanges;
use crate::model::{Id, SoupNumber};
use crate::pages::{
    BLOB_OWNER, PageKind, Pieces, id_of_low, low_id, owner_of, piece_key, sound_next_id,
};

pub(super) struct Survey<'r> {
    pub(super) damaged: &'r DamagedFile,
    /// Each soup's pages in order of id, the store's own soups included.
    by_soup: BTreeMap<SoupNumber, Vec<FoundPage>>,
    /// The pieces of long blobs by key and offset, and whether the directory lists each.
    pieces: BTreeMap<(u64, u64), (&'r Page, bool)>,
}

/// A heap page of the damaged store.
pub(super) struct FoundPage {
    /// `None` if the file ends before it does.
    pub(super) page: Option<Page>,
    /// Its place in the directory, if all of that is known.
    pub(super) number: Option<usize>,
    pub(super) owned: RangeInclusive<Id>,
    /// Above every id that it has held, unless damage hides that.
    pub(super) next_id: Option<Id>,
    pub(super) is_listed: bool,
}

impl FoundPage {
    fn new(low: Id, page: Option<&Page>, is_listed: bool) -> Self {
        let next_id = page.and_then(sound_next_id);
        Self { page: page.cloned(), number: None, owned: low..=Id::MAX, next_id, is_listed }
    }

    /// The ids that it is known to have held.
    fn held(&self) -> Range<Id> {
        let low = *self.owned.start();
        low..self.next_id.unwrap_or(0).max(low.saturating_add(1))
    }
}

impl<'r> Survey<'r> {
    pub(super) fn of(damaged: &'r DamagedFile) -> Self {
        let mut survey = Self { damaged, by_soup: BTreeMap::new(), pieces: BTreeMap::new() };
        let has_numbers = damaged.is_directory_whole() && damaged.cut_off.is_empty();
        for (number, page) in damaged.listed.iter().enumerate() {
            if let PageKind::Heap(soup) = PageKind::of(page.owner()) {
                let number = has_numbers.then_some(number);
                let source = FoundPage { number, ..FoundPage::new(low_id(page), Some(page), true) };
                survey.by_soup.entry(soup).or_default().push(source);
            }
        }
        for (owner, low) in &damaged.cut_off {
            if let PageKind::Heap(soup) = PageKind::of(*owner) {
                survey.by_soup.entry(soup).or_default().push(FoundPage::new(
                    id_of_low(low),
                    None,
                    true,
                ));
            }
        }
        survey.add_unlisted();
        for found in survey.by_soup.values_mut() {
            share_out_ids(found);
        }

        let listed = damaged.listed.pages(BLOB_OWNER).iter().map(|piece| (piece, true));
        let unlisted = damaged.unlisted.iter().filter(|page| page.owner() == BLOB_OWNER);
        for piece in listed.chain(unlisted.map(|piece| (piece, false))) {
            survey.pieces.entry(piece_key(piece.0)).or_insert(piece);
        }
        survey
    }

    fn add_unlisted(&mut self) {
        let mut taken = BTreeMap::<SoupNumber, Taken>::new();
        for (&soup, found) in &self.by_soup {
            for source in found.iter() {
                taken.entry(soup).or_default().take(source.held());
            }
        }
        for page in &self.damaged.unlisted {
            if let PageKind::Heap(soup) = PageKind::of(page.owner()) {
                let source = FoundPage::new(low_id(page), Some(page), false);
                if taken.entry(soup).or_default().take(source.held()) {
                    self.by_soup.entry(soup).or_default().push(source);
                }
            }
        }
    }

    pub(super) fn by_soup(&self) -> impl Iterator<Item = (SoupNumber, &[FoundPage])> {
        self.by_soup.iter().map(|(&soup, found)| (soup, &found[..]))
    }

    pub(super) fn pages_of(&self, soup: SoupNumber) -> &[FoundPage] {
        self.by_soup.get(&soup).map_or(&[], |found| found)
    }

    /// The ids of a soup that only a lost part of the directory could have spoken for.
    pub(super) fn doubtful_ids(&self, soup: SoupNumber) -> IdRanges {
        let mut ids = IdRanges::default();
        let mut from = 1;
        if self.damaged.may_lack_pages_of(owner_of(soup)) {
            for held in
                self.pages_of(soup).iter().filter(|source| source.is_listed).map(FoundPage::held)
            {
                ids.add(from..=held.start.saturating_sub(1));
                from = held.end;
            }
            ids.add(from..=Id::MAX);
        }
        ids
    }

    /// The pieces of a blob if all are intact, and whether the directory lists them all.
    pub(super) fn pieces_of(&self, blob: LongBlob) -> Option<(Vec<&'r Page>, bool)> {
        let mut pieces = Vec::new();
        let mut offset = 0;
        let mut are_listed = true;
        while offset < blob.len {
            let &(piece, is_listed) = self.pieces.get(&(blob.key, offset))?;
            if Pieces::len_of(piece) == 0 || Pieces::bytes_of(piece).is_err() {
                return None;
            }
            offset += Pieces::len_of(piece) as u64;
            are_listed &= is_listed;
            pieces.push(piece);
        }
        (offset == blob.len).then_some((pieces, are_listed))
    }
}

/// Sorts the pages of a soup, and ends each page's ids where the next page's begin.
fn share_out_ids(found: &mut [FoundPage]) {
    found.sort_by_key(|source| *source.owned.start());
    let mut last = Id::MAX;
    for source in found.iter_mut().rev() {
        source.owned = *source.owned.start()..=last;
        last = source.owned.start().saturating_sub(1);
    }
}

/// Ranges of ids that do not overlap, from start to end.
#[derive(Default)]
struct Taken(BTreeMap<Id, Id>);

impl Taken {
    /// Adds a range, and says whether none of it had been taken.
    fn take(&mut self, mut ids: Range<Id>) -> bool {
        let mut was_free = true;
        while let Some((&start, &end)) = self.0.range(..ids.end).next_back()
            && end > ids.start
        {
            self.0.remove(&start);
            ids = ids.start.min(start)..ids.end.max(end);
            was_free = false;
        }
        self.0.insert(ids.start, ids.end);
        was_free
    }
}
