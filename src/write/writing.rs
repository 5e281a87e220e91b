//! Gives each change to the parts that keep something up, and puts the steps of a commit in order.

use std::ops::Deref;
use std::sync::Arc;

use smolsoup_storage::{Durability, Pending, Transaction};

use super::collect::collect_if_due;
use super::copy::copy_of;
use super::rule_cache::RuleCache;
use crate::engine::{
    Add, Body, Copied, Edit, Engine, EngineMark, Expects, INFO, ObjectChange, Objects, Remove,
    Restored, Soup, StagedBlob, StoreFile, Writer,
};
use crate::error::{Error, Result};
use crate::gc::{Debt, DebtMark};
use crate::heap::{Arena, Rewind};
use crate::index::{Indexes, NewTargets, Upkeep};
use crate::model::{Id, ObjectId, SoupNumber};
use crate::pages::Packing;

/// What a transaction has beside the objects and indexes that it reads.
pub(crate) struct Parts {
    writer: Writer,
    debt: Debt,
    rules: RuleCache,
}

impl Parts {
    pub(crate) fn new(file: Arc<StoreFile>) -> Self {
        Self { writer: Writer::new(file), debt: Debt::default(), rules: RuleCache::default() }
    }

    #[inline]
    pub(crate) fn on<'t>(
        &'t mut self,
        (objects, indexes): (&'t mut Objects, &'t mut Indexes),
    ) -> Writing<'t> {
        let Self { writer, debt, rules } = self;
        Writing { engine: writer.on(objects), readers: Readers { indexes, debt, rules } }
    }

    /// The commit that was submitted has succeeded.
    pub(crate) fn note_success(&mut self, committed: &Objects) {
        self.writer.note_success(committed);
    }
}

/// All the parts of a transaction, ready for a write. A call that fails or panics changes nothing.
pub(crate) struct Writing<'t> {
    engine: Engine<'t>,
    readers: Readers<'t>,
}

/// The parts that read each change.
struct Readers<'t> {
    indexes: &'t mut Indexes,
    debt: &'t mut Debt,
    rules: &'t mut RuleCache,
}

/// A moment that all the parts can go back to. Making one takes constant time.
pub(crate) struct Mark {
    engine: EngineMark,
    indexes: <Indexes as Rewind>::Mark,
    debt: DebtMark,
}

impl Readers<'_> {
    /// Says whether there was a change. Only an index can refuse one, so the indexes come first.
    #[inline]
    fn read(&mut self, change: Option<ObjectChange<'_>>) -> Result<bool> {
        let Some(change) = change else { return Ok(false) };
        if let Err(refusal) = self.indexes.note(&change) {
            change.undo();
            return Err(refusal);
        }
        self.debt.note(&change);
        self.rules.note(&change);
        Ok(true)
    }
}

impl Deref for Writing<'_> {
    type Target = Objects;

    #[inline]
    fn deref(&self) -> &Objects {
        &self.engine
    }
}

impl<'t> Writing<'t> {
    /// For ids and the catalog.
    #[inline]
    pub(crate) fn engine(&mut self) -> &mut Engine<'t> {
        &mut self.engine
    }

    #[inline]
    pub(crate) fn upkeep(&mut self) -> Upkeep<'_, 't> {
        Upkeep::new(&mut self.engine, self.readers.indexes)
    }

    pub(super) fn with_indexes(&self) -> (&Objects, &Indexes) {
        (&self.engine, self.readers.indexes)
    }

    pub(super) fn new_targets(&mut self) -> &mut NewTargets {
        self.readers.indexes.new_targets_mut()
    }

    /// Applies an edit to an object, and says whether that changed it.
    #[inline]
    pub(crate) fn write<'p, E: Edit<'p>>(&mut self, object: ObjectId, edit: E) -> Result<bool> {
        self.upkeep().prepare(object.0, E::EXPECTS == Expects::Removal)?;
        let change = self.engine.write(object, edit)?;
        let is_bare_reference = change.as_ref().is_some_and(ObjectChange::is_bare_reference);
        let is_changed = self.readers.read(change)?;
        if is_bare_reference {
            self.engine.note_bare_reference(object.0)?;
        }
        Ok(is_changed)
    }

    /// Adds an object with its soup's next id. A failure uses up no id.
    #[inline]
    pub(crate) fn add(&mut self, soup: SoupNumber, body: impl Body) -> Result<Id> {
        let id = self.engine.id_to_give_out(soup)?;
        self.write((soup, id), Add(body))?;
        self.engine.give_out_ids_below(soup, id + 1);
        Ok(id)
    }

    /// Makes a staged blob the value of a loose object whose id has been given out.
    pub(crate) fn write_blob(&mut self, id: Id, blob: StagedBlob) -> Result<()> {
        self.readers.read(self.engine.write_blob(id, blob)?).map(drop)
    }

    /// Gives an entry another time, and leaves its value.
    pub(super) fn retime(&mut self, entry: ObjectId, micros: i64) -> Result<()> {
        let mut arena = Arena::default();
        let value = copy_of(self.value(entry)?, &mut arena)?;
        // An index may have the time in its keys, and learns of it only with a change to the entry.
        self.write(entry, Remove)?;
        self.write(
            entry,
            Restored { body: Copied { value, relink: &|link| link }, micros: Some(micros) },
        )
        .map(drop)
    }

    /// Writes the open pages, and gives a state that the writes from now on do not change.
    pub(crate) fn frozen(&mut self) -> Result<Objects> {
        self.upkeep().flush(Packing::AsNeeded)?;
        Ok(Objects::clone(self))
    }

    /// Removes every entry of a soup.
    pub(crate) fn clear(&mut self, soup: SoupNumber) -> Result<()> {
        // Once the pages are gone, only the transaction knows which ids they had.
        self.engine.next_id(soup)?;
        self.upkeep().write_keys(Packing::AsNeeded)?;
        let clearing = self.engine.clear(soup);
        self.readers.indexes.forget_stale_keys();
        self.readers.debt.note_clearing(&clearing);
        clearing.finish();
        Ok(())
    }

    /// Drops a soup that has been cleared.
    pub(crate) fn drop_soup(&mut self, soup: Soup) -> Result<()> {
        let info = (INFO, soup.number().0.into());
        if self.row(info)?.is_some() {
            self.write(info, Remove)?;
        }
        self.engine.drop_soup(soup.named())
    }

    pub(super) fn debt(&mut self) -> (&mut Debt, &mut Engine<'t>) {
        (self.readers.debt, &mut self.engine)
    }

    #[inline]
    pub(super) fn rule_cache(&mut self) -> (&mut RuleCache, &Objects) {
        (self.readers.rules, &self.engine)
    }

    /// Does all that comes before a commit.
    pub(crate) fn prepare_commit(&mut self, packing: Packing) -> Result<()> {
        self.engine.finish_links()?;
        if !self.engine.only_removes() {
            self.upkeep().rebuild_all_stale()?;
            return self.collect_and_flush(packing);
        }
        // A removal has to work on a full disk, so there it puts off all the work that can wait.
        match self.atomically(|writing| writing.collect_and_flush(packing)) {
            Err(error) if error.is_full() && packing == Packing::AsNeeded => {
                self.collect_and_flush(Packing::Least).map_err(Error::in_removal)
            }
            prepared => prepared,
        }
    }

    fn collect_and_flush(&mut self, packing: Packing) -> Result<()> {
        collect_if_due(self, packing)?;
        self.upkeep().flush(packing)?;
        // What the sweep has released was garbage, and is no cause for another.
        *self.readers.debt = Debt::default();
        Ok(())
    }

    /// Starts to commit what has been prepared, and gives the objects of that commit.
    pub(crate) fn submit(
        mut self,
        transaction: &mut Transaction,
        durability: Durability,
    ) -> Result<(Pending, Objects)> {
        self.engine.submit(transaction, durability)
    }
}

impl Rewind for Writing<'_> {
    type Mark = Mark;

    fn mark(&mut self) -> Mark {
        let Readers { indexes, debt, .. } = &mut self.readers;
        Mark { engine: self.engine.mark(), indexes: indexes.mark(), debt: debt.mark() }
    }

    fn release(&mut self, mark: Mark) {
        self.engine.release(mark.engine);
        self.readers.indexes.release(mark.indexes);
    }

    fn rewind(&mut self, mark: Mark) {
        self.engine.rewind(mark.engine);
        self.readers.indexes.rewind(mark.indexes);
        self.readers.debt.rewind(mark.debt);
        self.readers.rules.forget();
    }
}
