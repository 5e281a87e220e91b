//! One connection's use of one store: the state that its statements read, and its transaction.
//!
//! All the tables of a store share it. SQLite tells each of them of every savepoint and commit, so each of those calls
//! does its work the first time, and no harm after.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use smolsoup::adapter::SavepointStack;
use smolsoup::{Ref, Soup, StorageError, Store, Transaction, View};

use crate::error::{Error, Result};
use crate::scan::{Scan, Source};

pub(crate) type OpenWriter = Box<dyn FnMut() -> smolsoup::Result<Store> + Send>;

pub(crate) struct Session {
    store: RefCell<Store>,
    /// If `store` can only read, the way to one that can write.
    open_writer: RefCell<Option<OpenWriter>>,
    /// It is kept while a cursor or a transaction is open.
    source: RefCell<Option<Rc<Source>>>,
    scans: RefCell<Vec<Rc<RefCell<Scan>>>>,
    /// What the running statements have built for themselves.
    scratch: RefCell<Vec<Rc<dyn Any>>>,
    /// Whether SQLite is going to say when its transaction ends.
    is_in_transaction: Cell<bool>,
    is_joining_to_read: Cell<bool>,
    savepoints: RefCell<Vec<Level>>,
    /// The rows of a `DELETE` that refer to each other, and so have to go together at its end.
    doomed: RefCell<Vec<Ref>>,
    writes: RefCell<HashMap<Soup, u64>>,
    rollbacks: Cell<u64>,
    /// The commit that its latest started from.
    last_base: Cell<Option<u64>>,
}

struct Level {
    number: i32,
    /// Whether the store's transaction had begun. If not, nothing was written before it.
    is_marked: bool,
}

/// It changes whenever a soup may have gained or changed an entry.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Version {
    commit: u64,
    rollbacks: u64,
    writes: u64,
}

impl Session {
    pub(crate) fn new(store: Store, open_writer: Option<OpenWriter>) -> Self {
        Self {
            store: store.into(),
            open_writer: open_writer.into(),
            source: RefCell::default(),
            scans: RefCell::default(),
            scratch: RefCell::default(),
            is_in_transaction: Cell::default(),
            is_joining_to_read: Cell::default(),
            savepoints: RefCell::default(),
            doomed: RefCell::default(),
            writes: RefCell::default(),
            rollbacks: Cell::default(),
            last_base: Cell::default(),
        }
    }

    // Reading.

    /// The state that a statement would read now.
    pub(crate) fn peek(&self) -> Result<Rc<Source>> {
        match &*self.source.borrow() {
            Some(source) => Ok(source.clone()),
            None => Ok(Rc::new(Source::Snapshot(self.store.borrow().read()?))),
        }
    }

    /// The same for a scan. It stays until all the scans are closed, so a statement reads one snapshot.
    pub(crate) fn source(&self) -> Result<Rc<Source>> {
        let source = self.peek()?;
        self.source.replace(Some(source.clone()));
        Ok(source)
    }

    pub(crate) fn open_scan(&self, soup: Soup) -> Rc<RefCell<Scan>> {
        let scan = Rc::new(RefCell::new(Scan::new(soup)));
        self.scans.borrow_mut().push(scan.clone());
        scan
    }

    pub(crate) fn close_scan(&self, scan: &Rc<RefCell<Scan>>) {
        self.scans.borrow_mut().retain(|other| !Rc::ptr_eq(other, scan));
        self.let_go_if_idle();
    }

    fn let_go_if_idle(&self) {
        if self.scans.borrow().is_empty() {
            self.scratch.borrow_mut().clear();
            if !self.is_in_transaction.get() {
                self.source.take();
            }
        }
    }

    /// Keeps something until the running statements have ended.
    pub(crate) fn keep_for_statement(&self, value: Rc<dyn Any>) {
        self.scratch.borrow_mut().push(value);
    }

    pub(crate) fn version(&self, view: &View, soup: Soup) -> Version {
        let writes = self.writes.borrow().get(&soup).copied().unwrap_or(0);
        Version { commit: view.commit_number(), rollbacks: self.rollbacks.get(), writes }
    }

    pub(crate) fn is_in_transaction(&self) -> bool {
        self.is_in_transaction.get()
    }

    /// SQLite tells a table of a transaction only once that writes to it. So `write_nothing` runs a statement that could.
    pub(crate) fn join_to_read(&self, write_nothing: impl FnOnce()) {
        self.is_joining_to_read.set(true);
        write_nothing();
        self.is_joining_to_read.set(false);
    }

    // Writing.

    /// A statement is about to write. It gets the write lock before it reads, so that it reads the latest commit.
    pub(crate) fn begin(&self) -> Result<()> {
        if !self.is_joining_to_read.get() {
            self.with_transaction(|_| Ok(()))?;
        }
        self.is_in_transaction.set(true);
        Ok(())
    }

    /// Takes the write lock now, unless the store can only be read.
    pub(crate) fn begin_immediately(&self) -> Result<()> {
        match self.begin() {
            Err(Error::Store(smolsoup::Error::Storage(StorageError::ReadOnly { .. }))) => Ok(()),
            begun => begun,
        }
    }

    fn is_writing(&self) -> bool {
        matches!(self.source.borrow().as_deref(), Some(Source::Transaction(_)))
    }

    fn detach_scans(&self) -> Result<()> {
        let mut detached = Ok(());
        for scan in self.scans.borrow().iter() {
            detached = detached.and(scan.borrow_mut().detach());
        }
        detached
    }

    fn with_transaction<T>(
        &self,
        work: impl FnOnce(&mut SavepointStack) -> Result<T>,
    ) -> Result<T> {
        if !self.is_writing() {
            self.start_transaction()?;
        }
        self.detach_scans()?;
        match self.source.borrow_mut().as_mut().and_then(Rc::get_mut) {
            Some(Source::Transaction(tx)) => work(tx),
            _ => unreachable!("only scans share the transaction, and they have let go"),
        }
    }

    fn start_transaction(&self) -> Result<()> {
        let writer = self.open_writer.borrow_mut().as_mut().map(|open| open()).transpose()?;
        if let Some(writer) = writer {
            self.store.replace(writer);
            self.open_writer.take();
        }
        let tx = self.store.borrow().write()?;
        let read = self.source.borrow().as_ref().map(|source| source.view().commit_number());
        if read.is_some_and(|commit| commit != tx.commit_number()) {
            return Err(Error::StaleSnapshot);
        }
        self.detach_scans()?;
        self.source.replace(Some(Rc::new(Source::Transaction(SavepointStack::new(tx).into()))));
        Ok(())
    }

    /// Adds or changes one row. SQLite starts no savepoint for a statement of one row, so a change that takes several
    /// calls of the store says so, and gets one here.
    pub(crate) fn write<T>(
        &self,
        soup: Soup,
        has_steps: bool,
        change: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        self.remove_doomed()?;
        *self.writes.borrow_mut().entry(soup).or_default() += 1;
        self.with_transaction(|tx| {
            if !has_steps {
                return change(tx);
            }
            tx.push_savepoint();
            let changed = change(tx);
            if changed.is_ok() {
                tx.release_savepoint()
            } else {
                tx.roll_back_savepoint()
            }
            changed
        })
    }

    /// SQL lets one statement delete rows that refer to each other, and SQLite gives them one at a time.
    pub(crate) fn remove(&self, soup: Soup, id: u64) -> Result<()> {
        let entry = soup.reference(id);
        if !self.doomed.borrow().is_empty() {
            self.doomed.borrow_mut().push(entry);
            return Ok(());
        }
        self.with_transaction(|tx| match tx.remove(entry) {
            Err(smolsoup::Error::StillReferredTo { .. }) if !self.chosen_in(soup).is_empty() => {
                // The savepoint is dropped, so this only tries.
                tx.savepoint().remove_all(self.chosen_in(soup).into_iter().chain([entry]))?;
                self.doomed.borrow_mut().push(entry);
                Ok(())
            }
            removed => Ok(removed.map(drop)?),
        })
    }

    fn chosen_in(&self, soup: Soup) -> Vec<Ref> {
        let mut chosen = Vec::new();
        for scan in
            self.scans.borrow().iter().map(|scan| scan.borrow()).filter(|scan| scan.soup() == soup)
        {
            chosen.extend(scan.chosen.iter().map(|&id| soup.reference(id)));
        }
        chosen
    }

    fn remove_doomed(&self) -> Result<()> {
        let doomed = self.doomed.take();
        if doomed.is_empty() {
            Ok(())
        } else {
            self.with_transaction(|tx| Ok(tx.remove_all(doomed).map(drop)?))
        }
    }

    pub(crate) fn savepoint(&self, number: i32) -> Result<()> {
        self.remove_doomed()?;
        if self.savepoints.borrow().last().is_some_and(|last| last.number >= number) {
            return Ok(());
        }
        let is_marked = self.is_writing();
        if is_marked {
            self.with_transaction(|tx| {
                tx.push_savepoint();
                Ok(())
            })?;
        }
        self.savepoints.borrow_mut().push(Level { number, is_marked });
        Ok(())
    }

    pub(crate) fn release(&self, number: i32) -> Result<()> {
        self.remove_doomed()?;
        self.end_savepoints(number, SavepointStack::release_savepoint).map(drop)
    }

    /// The savepoint itself stays open.
    pub(crate) fn roll_back_to(&self, number: i32) -> Result<()> {
        self.doomed.take();
        self.rollbacks.set(self.rollbacks.get() + 1);
        // SQLite does not tell of the savepoints that were opened before any table had joined its transaction.
        let is_known = self.savepoints.borrow().iter().any(|level| level.number == number);
        let is_undone = self.end_savepoints(number, SavepointStack::roll_back_savepoint)?;
        if !is_known || !is_undone {
            self.abort();
        }
        if number < 0 { Ok(()) } else { self.savepoint(number) }
    }

    /// Ends those from `number` on. Says whether the store's transaction had begun before each of them.
    fn end_savepoints(&self, number: i32, end: fn(&mut SavepointStack)) -> Result<bool> {
        let mut are_marked = true;
        while let Some(level) = self.savepoints.borrow_mut().pop_if(|last| last.number >= number) {
            are_marked &= level.is_marked;
            if level.is_marked {
                self.with_transaction(|tx| {
                    end(tx);
                    Ok(())
                })?;
            }
        }
        Ok(are_marked)
    }

    fn take_transaction(&self) -> Option<Transaction> {
        if !self.is_writing() {
            return None;
        }
        // A scan that fails here has let go all the same.
        _ = self.detach_scans();
        self.savepoints.borrow_mut().iter_mut().for_each(|level| level.is_marked = false);
        match self.source.take().and_then(Rc::into_inner) {
            Some(Source::Transaction(tx)) => Some(tx.into_transaction()),
            _ => unreachable!("only scans share the transaction, and they have let go"),
        }
    }

    pub(crate) fn commit(&self) -> Result<()> {
        self.remove_doomed()?;
        let Some(tx) = self.take_transaction() else { return Ok(()) };
        let base = tx.commit_number();
        tx.commit()?;
        self.last_base.set(Some(base));
        Ok(())
    }

    /// Whether nobody else is known to have committed between two states.
    pub(crate) fn has_made_all_commits(&self, earlier: u64, later: u64) -> bool {
        later == earlier || later == earlier + 1 && self.last_base.get() == Some(earlier)
    }

    fn abort(&self) {
        if let Some(tx) = self.take_transaction() {
            tx.abort_and_reuse_ids();
        }
    }

    /// SQLite's transaction is over. What has not been committed is undone.
    pub(crate) fn end(&self) {
        self.abort();
        self.doomed.take();
        self.savepoints.take();
        self.writes.borrow_mut().clear();
        self.rollbacks.set(self.rollbacks.get() + 1);
        self.is_in_transaction.set(false);
        self.let_go_if_idle();
    }
}
