//! The entries that a transaction has touched, noted only while someone is subscribed.

use super::notices::{MAX_QUEUED_IDS, SoupChanges, Subscribers};
use crate::engine::{Change, Clearing, Soup};
use crate::model::{Id, SoupNumber};

#[derive(Clone, Copy)]
struct Touch {
    soup: Soup,
    id: Id,
    was_there: bool,
    is_there: bool,
}

pub(crate) struct NoticeLog {
    /// `None` if nobody listens, or there is too much to tell.
    touches: Option<Vec<Touch>>,
    /// Whether any entry was written, noted or not.
    has_changes: bool,
}

pub(crate) struct NoticeMark(usize);

impl NoticeLog {
    pub(crate) fn new(subscribers: &Subscribers) -> Self {
        Self { touches: (!subscribers.is_empty()).then(Vec::new), has_changes: false }
    }

    #[inline]
    pub(crate) fn note(&mut self, change: &Change<'_>) {
        let (soup, id) = change.object();
        if soup != SoupNumber::LOOSE && !soup.is_hidden() {
            self.has_changes = true;
            if self.touches.is_some() {
                self.push(change.objects().handle(soup), id, change.presence());
            }
        }
    }

    pub(crate) fn note_clearing(&mut self, clearing: &Clearing<'_>) {
        self.has_changes = true;
        let (soup, mut rows) = (clearing.objects().handle(clearing.soup()), clearing.rows());
        while let Some(row) = self.touches.as_ref().and_then(|_| rows.next()) {
            match row {
                Ok(row) => self.push(soup, row.id, [true, false]),
                Err(_) => self.touches = None,
            }
        }
    }

    fn push(&mut self, soup: Soup, id: Id, [was_there, is_there]: [bool; 2]) {
        self.touches.take_if(|touches| touches.len() >= 2 * MAX_QUEUED_IDS);
        if let Some(touches) = &mut self.touches {
            touches.push(Touch { soup, id, was_there, is_there });
        }
    }

    pub(crate) fn mark(&self) -> NoticeMark {
        NoticeMark(self.touches.as_ref().map_or(0, Vec::len))
    }

    pub(crate) fn rewind(&mut self, mark: NoticeMark) {
        self.touches.iter_mut().for_each(|touches| touches.truncate(mark.0));
    }

    /// Tells the subscribers, once the commit with this number is visible.
    pub(crate) fn announce(&mut self, subscribers: &Subscribers, commit: u64) {
        if self.has_changes {
            subscribers.announce(commit, self.changes().as_deref());
        }
    }

    /// What it all comes to, if it was all noted.
    fn changes(&mut self) -> Option<Vec<SoupChanges>> {
        let mut touches = self.touches.take()?;
        touches.sort_by_key(|touch| (touch.soup.number(), touch.id));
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
