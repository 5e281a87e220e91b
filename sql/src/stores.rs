//! The stores that one connection has attached.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rusqlite::Connection;
use smolsoup::{Key, Soup, Store};

use crate::error::{Error, Result};
use crate::session::{OpenWriter, Session};
use crate::table::Table;
use crate::tokens::{quoted_name, quoted_text};

/// The name after `USING`.
pub(crate) const MODULE: &str = "smolsoup";
const PATIENCE: Duration = Duration::from_secs(5);
/// The value of `PRAGMA temp_store`.
const IN_MEMORY: i64 = 2;

#[derive(Default)]
pub(crate) struct Stores {
    /// Each with the name that its tables give as their first argument.
    sessions: RefCell<Vec<(String, Rc<Session>)>>,
    /// While it is set, tables are being listed, and none is going to be read.
    pub(crate) is_attaching: Arc<AtomicBool>,
}

impl Stores {
    pub(crate) fn add(
        &self,
        name: &str,
        store: Store,
        open_writer: Option<OpenWriter>,
    ) -> Rc<Session> {
        let session = Rc::new(Session::new(store, open_writer));
        self.sessions.borrow_mut().push((name.into(), session.clone()));
        session
    }

    fn find(&self, name: &str) -> Option<Rc<Session>> {
        self.sessions
            .borrow()
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, session)| session.clone())
    }

    /// The store at a path, with the name that it is known by. It is opened for writing only when something writes.
    pub(crate) fn open(
        &self,
        connection: &Connection,
        path: &str,
        key: Option<Key>,
    ) -> Result<(String, Rc<Session>)> {
        if let Some(session) = self.find(path) {
            return Ok((path.into(), session));
        }
        let path = Path::new(path).canonicalize().unwrap_or_else(|_| PathBuf::from(path));
        let name = path.to_string_lossy().into_owned();
        if let Some(session) = self.find(&name) {
            return Ok((name, session));
        }
        let options = Store::options().key(key).wait_for_writer(PATIENCE);
        let store = options.open_read_only(&path)?;
        // Changing the setting would drop the connection's temporary tables.
        if store.is_encrypted()
            && connection.query_row("PRAGMA temp_store", [], |row| row.get::<_, i64>(0))?
                != IN_MEMORY
        {
            return Err(Error::refused(
                "SQLite would sort this encrypted store's data in plain files; run PRAGMA temp_store = MEMORY first",
            ));
        }
        let open_writer = move || Ok(options.open(&path)?.with_patience(PATIENCE));
        let session = self.add(&name, store, Some(Box::new(open_writer)));
        Ok((name, session))
    }

    /// Gives `schema` a table for each soup, in the place of those that it has for this store. Says how many.
    ///
    /// A table's columns may take a scan to find, so SQLite is made to ask for them again when it first needs them.
    pub(crate) fn attach(
        &self,
        connection: &Connection,
        schema: &str,
        store: &str,
        session: &Session,
    ) -> Result<usize> {
        let tables = Table::names(session.peek()?.view())?;
        let listing =
            format!("SELECT sql FROM {schema}.sqlite_schema WHERE name = ? COLLATE NOCASE");
        self.while_attaching(|| {
            for (name, soup) in &tables {
                let using =
                    format!("USING {MODULE}({}, {})", quoted_text(store), quoted_text(soup.name()));
                let mut existing = connection.prepare_cached(&listing)?;
                let existing = existing
                    .query_map([name], |row| row.get::<_, String>(0))?
                    .next()
                    .transpose()?;
                if !existing.is_some_and(|sql| sql.ends_with(&using)) {
                    connection.execute(
                        &format!("CREATE VIRTUAL TABLE {schema}.{} {using}", quoted_name(name)),
                        [],
                    )?;
                }
            }
            Ok(())
        })?;
        connection.flush_prepared_statement_cache();
        connection.execute_batch("PRAGMA writable_schema = RESET")?;
        Ok(tables.len())
    }

    pub(crate) fn while_attaching(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.is_attaching.store(true, Relaxed);
        let outcome = work();
        self.is_attaching.store(false, Relaxed);
        outcome
    }

    /// The one attached store that has a soup with this name, in any case of its letters if none has it exactly.
    pub(crate) fn with_soup(&self, name: &str) -> Result<(Rc<Session>, Soup)> {
        let mut found = Vec::new();
        for (_, session) in self.sessions.borrow().iter() {
            let source = session.peek()?;
            let alike =
                || source.view().soups().find(|soup| soup.name().eq_ignore_ascii_case(name));
            found.extend(
                source.view().find_soup(name).or_else(alike).map(|soup| (session.clone(), soup)),
            );
        }
        match (found.pop(), found.is_empty()) {
            (Some(only), true) => Ok(only),
            (Some(_), false) => {
                Err(Error::refused(format!("several attached stores have a soup named {name:?}")))
            }
            (None, _) => Err(smolsoup::Error::NoSuchSoup { name: name.into() }.into()),
        }
    }

    /// For a name such as `@17`, which says nothing of its store.
    pub(crate) fn only(&self) -> Result<Rc<Session>> {
        match &self.sessions.borrow()[..] {
            [(_, only)] => Ok(only.clone()),
            _ => Err(Error::refused(
                "a loose object can be named only while just one store is attached",
            )),
        }
    }
}
