//! The parts of SQLite's interface that rusqlite lacks. No other module has unsafe code.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, catch_unwind};
use std::rc::Rc;

use rusqlite::types::ValueRef;
use rusqlite::vtab::{
    ConflictMode, Context, CreateVTab, Filters, IndexInfo, Inserts, Module, TransactionVTab,
    UpdateVTab, Updates, VTab, VTabConnection, VTabCursor, VTabKind,
};
use rusqlite::{Connection, ffi};

use crate::error::{Error, Result};

/// Whether a text ends with a whole statement and its semicolon.
pub(crate) fn is_complete(sql: &str) -> bool {
    // SAFETY: the text ends with a zero byte, and outlives the call.
    CString::new(sql).map_or(true, |sql| unsafe { ffi::sqlite3_complete(sql.as_ptr()) != 0 })
}

/// What the tables and functions of one connection share. No clone may leave that connection.
pub(crate) struct PerConnection<T>(Rc<T>);

// SAFETY: SQLite lets one thread at a time use a connection, and all the clones go with it from thread to thread.
unsafe impl<T> Send for PerConnection<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for PerConnection<T> {}
impl<T> RefUnwindSafe for PerConnection<T> {}
impl<T> std::panic::UnwindSafe for PerConnection<T> {}

impl<T> PerConnection<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Rc::new(value))
    }
}

impl<T> Clone for PerConnection<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for PerConnection<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// The connection that a table belongs to. Only that table and its cursors may keep it.
pub(crate) struct Host(Connection);

/// A statement that is writing.
pub(crate) struct RunningStatement<'s> {
    pub(crate) sql: &'s CStr,
    pub(crate) returns_rows: bool,
}

impl Host {
    pub(crate) fn with_running_statement<T>(
        &self,
        look: impl FnOnce(RunningStatement<'_>) -> T,
    ) -> Option<T> {
        let mut statement = std::ptr::null_mut();
        loop {
            // SAFETY: the connection is in a call of this table, so none of its statements can be finalized meanwhile.
            unsafe {
                statement = ffi::sqlite3_next_stmt(self.0.handle(), statement);
                if statement.is_null() {
                    return None;
                }
                if ffi::sqlite3_stmt_busy(statement) != 0
                    && ffi::sqlite3_stmt_readonly(statement) == 0
                {
                    let sql = ffi::sqlite3_sql(statement);
                    let sql = if sql.is_null() { c"" } else { CStr::from_ptr(sql) };
                    let returns_rows = ffi::sqlite3_column_count(statement) > 0;
                    return Some(look(RunningStatement { sql, returns_rows }));
                }
            }
        }
    }

    fn conflict_mode(&self) -> ConflictMode {
        // SAFETY: it is called only while SQLite is changing a row of a table of this connection.
        unsafe { ffi::sqlite3_vtab_on_conflict(self.0.handle()) }.into()
    }
}

impl Deref for Host {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

/// The connection that a function is called on.
pub(crate) fn with_caller<T>(
    context: &rusqlite::functions::Context<'_>,
    work: impl FnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    // SAFETY: the connection stays on this thread, and is not kept beyond the call.
    work(&*unsafe { context.get_connection() }?)
}

/// What SQLite says when it connects a table.
pub(crate) struct Arguments<'a> {
    pub(crate) host: Host,
    pub(crate) schema: &'a str,
    pub(crate) name: &'a str,
    pub(crate) values: &'a [&'a str],
}

/// A virtual table that can be read.
pub(crate) trait Readable: Sized + 'static {
    type Shared: 'static;
    type Cursor: Cursor;

    /// Gives the `CREATE TABLE` of its columns too.
    fn connect(shared: &Self::Shared, arguments: Arguments<'_>) -> Result<(String, Self)>;
    /// Says `false` if it cannot be read with the constraints that are usable.
    fn plan(&self, offer: &mut IndexInfo) -> Result<bool>;
    fn open(table: &PerConnection<Self>) -> Result<Self::Cursor>;
}

pub(crate) trait Cursor {
    fn start(&mut self, plan: usize, values: &Filters<'_>) -> Result<()>;
    fn advance(&mut self) -> Result<()>;
    fn is_at_end(&self) -> bool;
    fn column(&self, out: &mut Context, column: usize) -> Result<()>;
    fn rowid(&self) -> i64;
}

/// A virtual table that can be written. The levels of savepoints count from 0, and -1 is the start of the transaction.
pub(crate) trait Writable: Readable {
    fn host(&self) -> &Host;
    fn insert(&self, values: &Inserts<'_>, mode: ConflictMode) -> Result<i64>;
    fn update(&self, values: &Updates<'_>, mode: ConflictMode) -> Result<()>;
    fn delete(&self, rowid: i64) -> Result<()>;
    fn begin(&self) -> Result<()>;
    /// The last call of a commit that can fail.
    fn commit(&self) -> Result<()>;
    /// Comes after a commit, or in its place.
    fn end(&self);
    fn savepoint(&self, level: i32) -> Result<()>;
    fn release(&self, level: i32) -> Result<()>;
    fn roll_back_to(&self, level: i32) -> Result<()>;
}

#[repr(C)]
struct RawTable<T> {
    base: ffi::sqlite3_vtab,
    table: PerConnection<T>,
}

#[repr(C)]
struct RawCursor<C> {
    base: ffi::sqlite3_vtab_cursor,
    cursor: C,
}

// SAFETY: SQLite alone has it, and uses it as it does its connection.
unsafe impl<T> Send for RawTable<T> {}

// SAFETY: it is `repr(C)`, and starts with SQLite's own struct.
unsafe impl<T: Readable> VTab for RawTable<T> {
    type Aux = PerConnection<T::Shared>;
    type Cursor<'a> = RawCursor<T::Cursor>;

    fn connect(
        db: &mut VTabConnection,
        shared: Option<&Self::Aux>,
        _: &str,
        schema: &str,
        name: &str,
        values: &[&str],
    ) -> rusqlite::Result<(Cow<'static, CStr>, Self)> {
        db.config(rusqlite::vtab::VTabConfig::ConstraintSupport)?;
        // SAFETY: SQLite disconnects a table before it closes the connection, and this one does not close it.
        let host = Host(unsafe { Connection::from_handle(db.handle()) }?);
        let shared = shared.expect("each module is registered with what its tables share");
        let (columns, table) = T::connect(shared, Arguments { host, schema, name, values })?;
        let table = Self { base: Default::default(), table: PerConnection::new(table) };
        Ok((CString::new(columns)?.into(), table))
    }

    fn best_index(&self, offer: &mut IndexInfo) -> rusqlite::Result<bool> {
        Ok(self.table.plan(offer)?)
    }

    fn open(&self) -> rusqlite::Result<RawCursor<T::Cursor>> {
        Ok(RawCursor { base: Default::default(), cursor: T::open(&self.table)? })
    }
}

// SAFETY: as for the table.
unsafe impl<C: Cursor> VTabCursor for RawCursor<C> {
    fn filter(
        &mut self,
        plan: c_int,
        _: Option<&CStr>,
        values: &Filters<'_>,
    ) -> rusqlite::Result<()> {
        Ok(self.cursor.start(plan as usize, values)?)
    }

    fn next(&mut self) -> rusqlite::Result<()> {
        Ok(self.cursor.advance()?)
    }

    fn eof(&self) -> bool {
        self.cursor.is_at_end()
    }

    fn column(&self, out: &mut Context, column: c_int) -> rusqlite::Result<()> {
        Ok(self.cursor.column(out, column as usize)?)
    }

    fn rowid(&self) -> rusqlite::Result<i64> {
        Ok(self.cursor.rowid())
    }
}

impl<T: Writable> CreateVTab for RawTable<T> {
    const KIND: VTabKind = VTabKind::Default;
}

impl<T: Writable> RawTable<T> {
    fn change_row<R>(&self, change: impl FnOnce(ConflictMode) -> Result<R>) -> rusqlite::Result<R> {
        let mode = self.table.host().conflict_mode();
        let ignores = mode == ConflictMode::Ignore;
        match change(mode) {
            // SQLite would pass over it as it does any constraint, and it never does for its own foreign keys.
            Err(error) if ignores && error.is_about_foreign_key() => {
                Err(Error::refused(error).into())
            }
            changed => Ok(changed?),
        }
    }
}

impl<T: Writable> UpdateVTab for RawTable<T> {
    fn delete(&mut self, rowid: ValueRef<'_>) -> rusqlite::Result<()> {
        Ok(self.table.delete(rowid.as_i64()?)?)
    }

    fn insert(&mut self, values: &Inserts<'_>) -> rusqlite::Result<i64> {
        self.change_row(|mode| self.table.insert(values, mode))
    }

    fn update(&mut self, values: &Updates<'_>) -> rusqlite::Result<()> {
        self.change_row(|mode| self.table.update(values, mode))
    }
}

impl<T: Writable> TransactionVTab for RawTable<T> {
    fn begin(&mut self) -> rusqlite::Result<()> {
        Ok(self.table.begin()?)
    }

    fn sync(&mut self) -> rusqlite::Result<()> {
        Ok(self.table.commit()?)
    }

    fn commit(&mut self) -> rusqlite::Result<()> {
        self.table.end();
        Ok(())
    }

    fn rollback(&mut self) -> rusqlite::Result<()> {
        self.table.end();
        Ok(())
    }
}

/// Registers a table that needs no `CREATE VIRTUAL TABLE`, and takes arguments as a function does.
pub(crate) fn create_function_module<T: Readable>(
    connection: &Connection,
    name: &str,
    shared: PerConnection<T::Shared>,
) -> Result<()> {
    let module: &'static Module<RawTable<T>> = &const { Module::eponymous_only_module() };
    Ok(connection.create_module(name, module, Some(shared))?)
}

/// Registers a kind of table that is told of savepoints, which rusqlite's own modules are not.
pub(crate) fn create_writable_module<T: Writable>(
    connection: &Connection,
    name: &str,
    shared: PerConnection<T::Shared>,
) -> Result<()> {
    let module: &'static Module<RawTable<T>> = &const {
        let mut module = Module::<RawTable<T>>::update_module_with_tx();
        // SAFETY: `Module` is `repr(transparent)` over SQLite's struct.
        let raw = unsafe { &mut *(&raw mut module).cast::<ffi::sqlite3_module>() };
        raw.iVersion = 2;
        raw.xSavepoint = Some(savepoint::<T>);
        raw.xRelease = Some(release::<T>);
        raw.xRollbackTo = Some(roll_back_to::<T>);
        module
    };
    Ok(connection.create_module(name, module, Some(shared))?)
}

extern "C" fn savepoint<T: Writable>(table: *mut ffi::sqlite3_vtab, level: c_int) -> c_int {
    call_on_table(table, |table: &T| table.savepoint(level))
}

extern "C" fn release<T: Writable>(table: *mut ffi::sqlite3_vtab, level: c_int) -> c_int {
    call_on_table(table, |table: &T| table.release(level))
}

extern "C" fn roll_back_to<T: Writable>(table: *mut ffi::sqlite3_vtab, level: c_int) -> c_int {
    call_on_table(table, |table: &T| table.roll_back_to(level))
}

/// SQLite reads no message after these calls, so only the code is given.
fn call_on_table<T>(table: *mut ffi::sqlite3_vtab, call: impl FnOnce(&T) -> Result<()>) -> c_int {
    // SAFETY: SQLite passes a table that this module has connected, and has not disconnected.
    let table = unsafe { &(*table.cast::<RawTable<T>>()).table };
    match catch_unwind(AssertUnwindSafe(|| call(table))) {
        Ok(Ok(())) => ffi::SQLITE_OK,
        Ok(Err(error)) if error.is_about_foreign_key() => ffi::SQLITE_CONSTRAINT_FOREIGNKEY,
        _ => ffi::SQLITE_ERROR,
    }
}
