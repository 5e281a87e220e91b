//! Queries whose results follow the store.

use std::fmt;
use std::time::Duration;

use super::builder::Query;
use crate::api::listener::Interest;
use crate::api::shared::Listening;
use crate::api::{Snapshot, Store};
use crate::error::Result;
use crate::model::{Id, OwnedValue, Ref};
use crate::query::{ListEdits, Live};

/// A query's results, and then what each commit of any process does to them. It can go to any thread.
///
/// The first update has all the results as inserted. A commit that does not touch them brings none, and commits
/// that are made while the program is busy come as one. As an iterator it waits for each update, and ends when
/// the store is closed.
///
/// ```
/// use smolsoup::{Query, Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// let ada = tx.add(people, &value!({"name": "Ada", "age": 36}))?;
/// let max = tx.add(people, &value!({"name": "Max", "age": 29}))?;
/// tx.commit()?;
///
/// let mut live = store.live(Query::on(people).order_by("age"))?;
/// let mut list = Vec::new();
/// live.next().unwrap()?.apply_to(&mut list);
/// assert_eq!(list, [max, ada]);
///
/// let mut tx = store.write()?;
/// tx.set(max, "age", &40)?;
/// tx.commit()?;
///
/// let update = live.next().unwrap()?;
/// assert_eq!((update.moved[0].entry, update.moved[0].from, update.moved[0].to), (max, 0, 1));
/// assert_eq!(update.snapshot.entry(max)?.get("age").as_i64(), Some(40));
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct LiveQuery<T = OwnedValue> {
    listening: Listening,
    progress: LiveState<T>,
}

struct LiveState<T> {
    live: Live,
    /// What the results are of.
    snapshot: Snapshot,
    first: Option<LiveUpdate<T>>,
    /// Whether the last look at the file failed. That is told once.
    has_failed: bool,
}

/// How a [`LiveQuery`]'s results have changed since the last update. Positions count from 0.
///
/// To follow it, take out what was removed or moved, from the back. Then put in what was inserted or moved,
/// from the front. [`apply_to`](Self::apply_to) does that to a `Vec`.
#[non_exhaustive]
pub struct LiveUpdate<T = OwnedValue> {
    /// The commit that the new results are of. Read them from this.
    pub snapshot: Snapshot,
    /// The entries that are results no longer, by their position in the old list.
    pub removed: Vec<(usize, Ref<T>)>,
    /// The entries that have become results, by their position in the new list.
    pub inserted: Vec<(usize, Ref<T>)>,
    /// The entries that have passed others, by their position in the new list. Those that only make way are not here.
    pub moved: Vec<Moved<T>>,
    /// The entries in both lists that have changed, or through which the query reads an object that has, by
    /// their position in the new list. They may have moved as well.
    pub changed: Vec<(usize, Ref<T>)>,
}

/// An entry that has another place among a [`LiveQuery`]'s results.
#[non_exhaustive]
pub struct Moved<T = OwnedValue> {
    /// The entry.
    pub entry: Ref<T>,
    /// Its position in the old list.
    pub from: usize,
    /// Its position in the new list.
    pub to: usize,
}

/// # Live queries
impl Store {
    /// Runs a query now, and keeps its results current. A store that is open for reading only can too.
    ///
    /// # Errors
    /// Those of running the query.
    pub fn live<T>(&self, query: Query<'static, T>) -> Result<LiveQuery<T>> {
        let (listening, snapshot) = self.shared().listen(Interest::Snapshot)?;
        let live = Live::new(snapshot.state(), query.spec)?;
        let all = ListEdits { inserted: live.ids().enumerate().collect(), ..ListEdits::default() };
        let mut progress = LiveState { live, snapshot, first: None, has_failed: false };
        progress.first = Some(progress.update(all));
        Ok(LiveQuery { listening, progress })
    }
}

impl<T> LiveQuery<T> {
    /// The next update, if the results have changed.
    ///
    /// # Errors
    /// Those of running the query, as when its soup was dropped. The results then stay as they were, and it is
    /// tried again after the next commit.
    pub fn try_next(&mut self) -> Option<Result<LiveUpdate<T>>> {
        self.next_within(Duration::ZERO)
    }

    /// The next update, unless none comes in time or the store is closed.
    pub fn next_within(&mut self, patience: Duration) -> Option<Result<LiveUpdate<T>>> {
        self.listening
            .listener()
            .wait(patience, || self.progress.catch_up(&self.listening).transpose())
    }

    /// The next update, for async code on any runtime. `None` once the store is closed.
    ///
    /// The update is worked out in the task that waits. Dropping the future loses none.
    pub async fn next_async(&mut self) -> Option<Result<LiveUpdate<T>>> {
        self.listening
            .listener()
            .wait_async(|| self.progress.catch_up(&self.listening).transpose())
            .await
    }

    /// The results as the last update left them.
    pub fn results(&self) -> Vec<Ref<T>> {
        self.progress.live.ids().map(|id| self.progress.reference(id)).collect()
    }
}

impl<T> LiveState<T> {
    fn catch_up(&mut self, listening: &Listening) -> Result<Option<LiveUpdate<T>>> {
        if self.first.is_some() {
            return Ok(self.first.take());
        }
        let polled = listening.poll();
        if !std::mem::replace(&mut self.has_failed, polled.is_err()) {
            polled?;
        }
        let Some(snapshot) = listening.listener().take_snapshot() else { return Ok(None) };
        let edits = self.live.advance(self.snapshot.state(), snapshot.state())?;
        self.snapshot = snapshot;
        Ok((!edits.is_empty()).then(|| self.update(edits)))
    }

    fn reference(&self, id: Id) -> Ref<T> {
        self.snapshot.state().reference(self.live.soup(), id)
    }

    fn update(&self, edits: ListEdits) -> LiveUpdate<T> {
        let [removed, inserted, changed] = [edits.removed, edits.inserted, edits.changed]
            .map(|list| list.into_iter().map(|(place, id)| (place, self.reference(id))).collect());
        let moved = edits.moved.into_iter().map(|([from, to], id)| Moved {
            entry: self.reference(id),
            from,
            to,
        });
        LiveUpdate {
            snapshot: self.snapshot.clone(),
            removed,
            inserted,
            moved: moved.collect(),
            changed,
        }
    }
}

impl<T> Iterator for LiveQuery<T> {
    type Item = Result<LiveUpdate<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_within(Duration::MAX)
    }
}

impl<T> LiveUpdate<T> {
    /// Turns the results of the update before into those of this one. Start with an empty list.
    ///
    /// # Panics
    /// If the list is too short to be those results.
    pub fn apply_to(&self, list: &mut Vec<Ref<T>>) {
        let mut is_taken_out = vec![false; list.len()];
        let taken_out = self
            .removed
            .iter()
            .map(|(place, _)| *place)
            .chain(self.moved.iter().map(|moved| moved.from));
        for place in taken_out {
            is_taken_out[place] = true;
        }
        let mut put_in = self.inserted.clone();
        put_in.extend(self.moved.iter().map(|moved| (moved.to, moved.entry)));
        put_in.sort_by_key(|(place, _)| *place);

        let old = std::mem::take(list).into_iter().zip(is_taken_out);
        let mut kept = old.filter(|(_, is_taken_out)| !is_taken_out).map(|(entry, _)| entry);
        for (place, entry) in put_in {
            list.extend(kept.by_ref().take(place - list.len()));
            list.push(entry);
        }
        list.extend(kept);
    }
}

impl<T> Clone for Moved<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Moved<T> {}

impl<T> fmt::Debug for Moved<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Moved({}, from {} to {})", self.entry, self.from, self.to)
    }
}

impl<T> fmt::Debug for LiveUpdate<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut update = f.debug_struct("LiveUpdate");
        update.field("commit", &self.snapshot.commit_number()).field("removed", &self.removed);
        update
            .field("inserted", &self.inserted)
            .field("moved", &self.moved)
            .field("changed", &self.changed)
            .finish()
    }
}

impl<T> fmt::Debug for LiveQuery<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveQuery")
            .field("commit", &self.progress.snapshot.commit_number())
            .finish_non_exhaustive()
    }
}
