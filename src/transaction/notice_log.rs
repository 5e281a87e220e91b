//! The entries that a transaction has touched, noted only while someone is subscribed.

use crate::model::Id;
use crate::store::{MAX_QUEUED_IDS, Soup, SoupChanges};

#[derive(Clone, Copy)]
struct Touch {
    soup: Soup,
    id: Id,
    was_there: bool,
    is_there: bool,
}

pub(super) struct NoticeLog {
    /// `None` if nobody listens, or there is too much to tell.
    touches: Option<Vec<Touch>>,
    /// Whether any entry was written, noted or not.
    pub(super) has_changes: bool,
}

impl NoticeLog {
    pub(super) fn new(is_wanted: bool) -> Self {
        Self { touches: is_wanted.then(Vec::new), has_changes: false }
    }

    #[inline]
    pub(super) fn is_kept(&self) -> bool {
        self.touches.is_some()
    }

    pub(super) fn note(&mut self, soup: Soup, id: Id, [was_there, is_there]: [bool; 2]) {
        self.touches.take_if(|touches| touches.len() >= 2 * MAX_QUEUED_IDS);
        if let Some(touches) = &mut self.touches {
            touches.push(Touch { soup, id, was_there, is_there });
        }
    }

    pub(super) fn give_up(&mut self) {
        self.touches = None;
    }

    pub(super) fn len(&self) -> usize {
        self.touches.as_ref().map_or(0, Vec::len)
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.touches.iter_mut().for_each(|touches| touches.truncate(len));
    }

    /// What it all comes to, if it was all noted.
    pub(super) fn changes(&mut self) -> Option<Vec<SoupChanges>> {
        let mut touches = self.touches.take()?;
        touches.sort_by_key(|touch| (touch.soup.number, touch.id));
        let of_soup = |touches: &[Touch]| {
            let mut changes = SoupChanges {
                soup: touches[touches.len() - 1].soup,
                added: Vec::new(),
                changed: Vec::new(),
                removed: Vec::new(),
            };
            for entry in touches.chunk_by(|a, b| a.id == b.id) {
                match (entry[0].was_there, entry[entry.len() - 1].is_there) {
                    (false, true) => changes.added.push(entry[0].id),
                    (true, true) => changes.changed.push(entry[0].id),
                    (true, false) => changes.removed.push(entry[0].id),
                    (false, false) => {}
                }
            }
            [&changes.added, &changes.changed, &changes.removed]
                .iter()
                .any(|ids| !ids.is_empty())
                .then_some(changes)
        };
        Some(touches.chunk_by(|a, b| a.soup == b.soup).filter_map(of_soup).collect())
    }
}
