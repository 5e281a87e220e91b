//! Finding the loose objects that are reachable.
//!
//! The mark starts from the pages that hold a strong reference to a loose object, and skips the
//! rest. It keeps its own stack, so a chain can be of any length.

use foldhash::HashSet;

use crate::engine::Objects;
use crate::error::Result;
use crate::heap::LongBlob;
use crate::model::{Id, IdSet, SoupNumber};
use crate::pages::{Direction, Row};

const SWEEP_BATCH_LEN: usize = 4096;

#[derive(Default)]
pub(crate) struct Marks {
    objects: IdSet,
    count: u64,
    blob_keys: HashSet<u64>,
}

impl Marks {
    pub(crate) fn of(objects: &Objects) -> Result<Self> {
        let (mut marks, mut pending) = (Self::default(), Vec::new());
        for holder in objects.holding_rows() {
            marks.visit(holder?.1, &mut pending)?;
            while let Some(id) = pending.pop() {
                if let Some(row) = objects.row((SoupNumber::LOOSE, id))? {
                    marks.count += 1;
                    marks.blob_keys.extend(LongBlob::of(row.nameless_value()).map(|blob| blob.key));
                    marks.visit(row, &mut pending)?;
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
        let rows = objects.rows_between(
            SoupNumber::LOOSE,
            last.saturating_add(1),
            Id::MAX,
            Direction::Forward,
        );
        let ids = rows.map(|row| Ok(row?.id)).filter(|id| !matches!(id, Ok(id) if self.has(*id)));
        ids.take(SWEEP_BATCH_LEN).collect()
    }
}
