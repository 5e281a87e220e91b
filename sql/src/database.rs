//! A SQLite connection whose tables are the soups of a store.

use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use smolsoup::Store;

use crate::error::Result;
use crate::ffi::{PerConnection, create_function_module, create_writable_module};
use crate::search::SearchTable;
use crate::session::OpenWriter;
use crate::stores::{MODULE, Stores};
use crate::tokens::quoted_name;
use crate::virtual_table::SoupTable;
use crate::{collations, functions};

/// What the tables of a [`Database`] call its store.
const STORE: &str = "";

/// Gives any connection the module `smolsoup`, with its functions and collations. The extension does just this.
pub fn register(connection: &Connection) -> Result<()> {
    register_with(connection, &PerConnection::new(Stores::default()))
}

fn register_with(connection: &Connection, stores: &PerConnection<Stores>) -> Result<()> {
    collations::register(connection)?;
    functions::register(connection, stores)?;
    create_function_module::<SearchTable>(
        connection,
        "smolsoup_search",
        PerConnection::new(stores.clone()),
    )?;
    create_writable_module::<SoupTable>(connection, MODULE, PerConnection::new(stores.clone()))
}

/// A connection with a table for each soup of a store. It dereferences to rusqlite's.
///
/// It refuses to create, alter or drop anything outside `temp` and attached files, since that would be lost when it closes.
pub struct Database {
    connection: Connection,
    /// The commit whose soups it has tables for.
    commit: u64,
    stores: PerConnection<Stores>,
}

impl Database {
    /// It can write if `store` can.
    pub fn open(store: &Store) -> Result<Self> {
        Self::new(store, None)
    }

    /// It reads through `reader`, and calls `open_writer` when a statement first writes.
    pub fn open_for_reading_first(
        reader: &Store,
        open_writer: impl FnMut() -> smolsoup::Result<Store> + Send + 'static,
    ) -> Result<Self> {
        Self::new(reader, Some(Box::new(open_writer)))
    }

    fn new(store: &Store, open_writer: Option<OpenWriter>) -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        if store.is_encrypted() {
            connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        }
        let stores = PerConnection::new(Stores::default());
        register_with(&connection, &stores)?;
        stores.add(STORE, store.clone(), open_writer);
        let mut database = Self { connection, commit: 0, stores };
        let is_attaching = database.stores.is_attaching.clone();
        database.connection.authorizer(Some(move |context: AuthContext<'_>| {
            if changes_main_schema(&context) && !is_attaching.load(Relaxed) {
                Authorization::Deny
            } else {
                Authorization::Allow
            }
        }))?;
        database.list_tables()?;
        Ok(database)
    }

    /// Catches up with the soups and the fields that others have made since. It does nothing inside a transaction.
    pub fn refresh(&mut self) -> Result<()> {
        let (_, session) = self.stores.open(&self.connection, STORE, None)?;
        let latest = session.peek()?.view().commit_number();
        if !self.connection.is_autocommit() {
            Ok(())
        } else if session.has_made_all_commits(self.commit, latest) {
            self.commit = latest;
            Ok(())
        } else {
            self.list_tables()
        }
    }

    fn list_tables(&mut self) -> Result<()> {
        let (_, session) = self.stores.open(&self.connection, STORE, None)?;
        self.commit = session.peek()?.view().commit_number();
        let mut listing = self.connection.prepare("SELECT name FROM main.sqlite_schema")?;
        let names =
            listing.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<Vec<String>>>()?;
        self.stores.while_attaching(|| {
            for name in names {
                self.connection.execute(&format!("DROP TABLE main.{}", quoted_name(&name)), [])?;
            }
            Ok(())
        })?;
        self.stores.attach(&self.connection, "main", STORE, &session).map(drop)
    }
}

fn changes_main_schema(context: &AuthContext<'_>) -> bool {
    use AuthAction::*;
    match context.action {
        AlterTable { database_name, .. } => database_name == "main",
        CreateIndex { .. }
        | CreateTable { .. }
        | CreateTrigger { .. }
        | CreateView { .. }
        | CreateVtable { .. }
        | DropVtable { .. } => context.database_name == Some("main"),
        _ => false,
    }
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}
