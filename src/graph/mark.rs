//! Finding the loose objects that are reachable.
//!
//! The mark starts from the pages that hold a strong reference to a loose object, and skips the
//! rest. It keeps its own stack, so a chain can be of any length.

use foldhash::{HashMap, HashSet};

use crate::error::Result;
use crate::heap::{LongBlob, for_each_link};
use crate::model::{Id, SoupNumber};
use crate::pages::Row;
use crate::store::View;

#[derive(Default)]
pub(crate) struct Marks {
    /// A bitmap for each 64 ids.
    objects: HashMap<Id, u64>,
    pub(crate) blob_keys: HashSet<u64>,
}

impl Marks {
    pub(crate) fn of(view: &View) -> Result<Self> {
        let (mut marks, mut pending) = (Self::default(), Vec::new());
        let loose = view.pages.run(SoupNumber::LOOSE);
        let holders = view.pages.runs().filter(|(soup, _)| *soup != SoupNumber::LOOSE);
        for row in holders.flat_map(|(_, run)| run.holding_rows()) {
            marks.visit(row?, &mut pending)?;
            while let Some(id) = pending.pop() {
                if let Some(row) = loose.get(id)? {
                    marks.blob_keys.extend(LongBlob::of(view.value_of(row)).map(|blob| blob.key));
                    marks.visit(row, &mut pending)?;
                }
            }
        }
        Ok(marks)
    }

    fn visit(&mut self, row: Row<'_>, pending: &mut Vec<Id>) -> Result<()> {
        Ok(for_each_link(row.space, row.place.word, |link| {
            if link.is_holding() && !self.has(link.id) {
                *self.objects.entry(link.id / 64).or_default() |= 1 << (link.id % 64);
                pending.push(link.id);
            }
        })?)
    }

    pub(crate) fn has(&self, id: Id) -> bool {
        self.objects.get(&(id / 64)).is_some_and(|bits| bits >> (id % 64) & 1 == 1)
    }
}
