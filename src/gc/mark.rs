//! Finding the loose objects that are reachable.
//!
//! The mark starts from the pages that hold a strong reference to a loose object, and skips the
//! rest. It keeps its own stack, so a chain can be of any length.

use foldhash::HashSet;

use crate::engine::Objects;
use crate::error::Result;
use crate::heap::LongBlob;
use crate::model::{Id, IdSet, SoupNumber};
use crate::pages::{Bounded, Row};

const BATCH_LEN: usize = 4096;

#[derive(Default)]
pub(crate) struct Marks {
    objects: IdSet,
    count: u64,
    blob_keys: HashSet<u64>,
}

impl Marks {
    pub(crate) fn of(objects: &Objects) -> Result<Self> {
        let (mut marks, mut pending, mut steps) =
            (Self::default(), Vec::new(), Bounded::new(objects));
        for soup in objects.filled_soups().filter(|&soup| soup != SoupNumber::LOOSE) {
            let mut next = Some(0);
            while let Some(from) = next.take() {
                let (objects, meter) = steps.step();
                for holder in objects.holding_rows_of(soup, from) {
                    let holder = holder?;
                    marks.visit(holder, &mut pending)?;
                    if meter.is_due() || pending.len() >= BATCH_LEN {
                        next = holder.id.checked_add(1);
                        break;
                    }
                }
                while let Some(id) = pending.pop() {
                    if let Some(row) = steps.step().0.row((SoupNumber::LOOSE, id))? {
                        marks.count += 1;
                        marks
                            .blob_keys
                            .extend(LongBlob::of(row.nameless_value()).map(|blob| blob.key));
                        marks.visit(row, &mut pending)?;
                    }
                }
            }
        }
        Ok(marks)
    }

    fn visit(&mut self, row: Row<'_>, pending: &mut Vec<Id>) -> Result<()> {
        row.for_each_link(|link| {
            if link.is_holding() && self.objects.insert(link.id) {
                pending.push(link.id);
            }
        })
    }

    pub(crate) fn has(&self, id: Id) -> bool {
        self.objects.contains(id)
    }

    pub(crate) fn has_blob(&self, key: u64) -> bool {
        self.blob_keys.contains(&key)
    }

    /// How many loose objects are reachable.
    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    /// The next few loose objects after `last` that are not reachable.
    pub(crate) fn unmarked_after(&self, objects: &Objects, last: Id) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        objects.any_row_from((SoupNumber::LOOSE, last.saturating_add(1)), |_, row| {
            ids.extend(Some(row.id).filter(|&id| !self.has(id)));
            Ok(ids.len() == BATCH_LEN)
        })?;
        Ok(ids)
    }
}
