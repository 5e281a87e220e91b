//! A soup as SQLite calls it: `CREATE VIRTUAL TABLE name USING smolsoup('STORE', 'SOUP')`.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::TransactionState;
use rusqlite::vtab::{ConflictMode, Context, Filters, IndexInfo, Inserts, Updates, dequote};

use crate::cell::Cell;
use crate::error::{Error, Result};
use crate::ffi::{Arguments, Cursor, Host, PerConnection, Readable, Writable};
use crate::query::Finder;
use crate::scan::Scan;
use crate::session::Session;
use crate::statement::NamedColumns;
use crate::stores::Stores;
use crate::table::{OnConflict, Table};
use crate::tokens::quoted_name;

/// The values of a change start with the old rowid and the new.
const FIRST_COLUMN: usize = 2;

pub(crate) struct SoupTable {
    host: Host,
    schema: String,
    name: String,
    /// `None` for a table that is only being listed or dropped.
    finder: Option<Rc<Finder>>,
    has_rules: bool,
}

pub(crate) struct SoupCursor {
    table: PerConnection<SoupTable>,
    finder: Rc<Finder>,
    scan: Rc<RefCell<Scan>>,
    id: Option<u64>,
    has_started: bool,
    /// The number of its plan, while that gives only one row for each value.
    distinct_plan: Option<usize>,
    has_given_rowid: std::cell::Cell<bool>,
}

impl SoupTable {
    fn finder(&self) -> Result<&Rc<Finder>> {
        let is_gone = || {
            Error::refused(format!(
                "the soup of the table {} is gone; attach the store again",
                self.name
            ))
        };
        self.finder.as_ref().ok_or_else(is_gone)
    }

    fn with_session(&self, call: impl FnOnce(&Session) -> Result<()>) -> Result<()> {
        self.finder.as_ref().map_or(Ok(()), |finder| call(&finder.session))
    }

    /// Inside `BEGIN`, all statements read the same snapshot, as they do with SQLite's own tables.
    fn join_transaction(&self, session: &Session) -> Result<()> {
        if !session.is_in_transaction() && !self.host.is_autocommit() {
            // SQLite does not tell a table of `BEGIN IMMEDIATE`, which shows only in the locks that it has taken.
            let is_locked = |schema: &str| {
                self.host.transaction_state(Some(schema)) == Ok(TransactionState::Write)
            };
            let is_immediate = is_locked("main") && is_locked(&self.schema);
            let nothing = format!(
                "DELETE FROM {}.{} WHERE 0",
                quoted_name(&self.schema),
                quoted_name(&self.name)
            );
            // A connection that may not write cannot lose an update either.
            session.join_to_read(|| _ = self.host.execute(&nothing, []));
            if is_immediate && session.is_in_transaction() {
                session.begin_immediately()?;
            }
        }
        Ok(())
    }

    /// Turns the NULL of each column that has a default into `None`, unless the statement names that column.
    fn leave_out_unnamed(&self, table: &Table, row: &mut [Option<Cell<'_>>]) -> Result<()> {
        let is_in_doubt = |(column, cell): &(&crate::table::Column, &mut Option<Cell<'_>>)| {
            column.has_default() && **cell == Some(Cell::Null)
        };
        let mut in_doubt = table.columns.iter().zip(row).filter(is_in_doubt).peekable();
        if in_doubt.peek().is_none() {
            return Ok(());
        }
        let named = self.host.with_running_statement(|own| {
            NamedColumns::of_insert(own.sql.to_str().ok()?, &self.name)
        });
        let named = named.flatten();
        for (column, cell) in in_doubt {
            match &named {
                Some(named) if named.has(column.name()) => {}
                None if column.is_nullable() => {
                    let name = column.name();
                    return Err(Error::refused(format!(
                        "in a trigger, give {name} a value, since NULL could also stand for its default"
                    )));
                }
                _ => *cell = None,
            }
        }
        Ok(())
    }
}

impl Readable for SoupTable {
    type Shared = PerConnection<Stores>;
    type Cursor = SoupCursor;

    fn connect(stores: &Self::Shared, arguments: Arguments<'_>) -> Result<(String, Self)> {
        let Arguments { host, schema, name, values } = arguments;
        let [store, soup] = values else {
            return Err(Error::refused(
                "smolsoup takes the path of a store and the name of a soup, as in smolsoup('shop.soup', 'orders')",
            ));
        };
        let mut own =
            Self { host, schema: schema.into(), name: name.into(), finder: None, has_rules: false };
        if stores.is_attaching.load(Relaxed) {
            return Ok(("CREATE TABLE x (value)".into(), own));
        }
        let (_, session) = stores.open(&own.host, &dequote(store.trim()), None)?;
        let source = session.peek()?;
        let table = Table::of(source.view(), source.view().soup(&dequote(soup.trim()))?)?;
        let columns = table.definition("x");
        own.has_rules = table.has_rules();
        own.finder = Some(Finder::new(table, session).into());
        Ok((columns, own))
    }

    fn plan(&self, offer: &mut IndexInfo) -> Result<bool> {
        self.finder()?.plan(offer).map(|()| true)
    }

    fn open(table: &PerConnection<Self>) -> Result<SoupCursor> {
        let finder = table.finder()?.clone();
        let scan = finder.session.open_scan(finder.table.soup);
        Ok(SoupCursor {
            table: table.clone(),
            finder,
            scan,
            id: None,
            has_started: false,
            distinct_plan: None,
            has_given_rowid: false.into(),
        })
    }
}

impl Cursor for SoupCursor {
    fn start(&mut self, plan: usize, values: &Filters<'_>) -> Result<()> {
        let session = &self.finder.session;
        if !std::mem::replace(&mut self.has_started, true) {
            self.table.join_transaction(session)?;
        }
        self.distinct_plan = Some(plan).filter(|&plan| self.finder.is_distinct(plan));
        self.id = self
            .scan
            .borrow_mut()
            .start(|| session.source(), |space| self.finder.find(plan, values, space))?;
        Ok(())
    }

    #[inline]
    fn advance(&mut self) -> Result<()> {
        // SQLite offers to drop equal rows even if it tells them apart by their rowids.
        if self.has_given_rowid.get()
            && let Some((plan, id)) = self.distinct_plan.take().zip(self.id)
        {
            let source = || self.finder.session.source();
            self.scan
                .borrow_mut()
                .start(source, |space| self.finder.find_every_row(plan, id, space))?;
        }
        self.id = self.scan.borrow_mut().advance(|| self.finder.session.source())?;
        Ok(())
    }

    #[inline]
    fn is_at_end(&self) -> bool {
        self.id.is_none()
    }

    #[inline]
    fn column(&self, out: &mut Context, column: usize) -> Result<()> {
        let column = &self.finder.table.columns[column];
        if out.no_change() {
            return Ok(());
        } else if column.is_id() {
            return Ok(out.set_result(self.id.map(|id| id as i64))?);
        }
        self.scan.borrow_mut().with_entry(
            || self.finder.session.source(),
            |view, entry| {
                let cell = match entry {
                    Some(entry) => column.read(view, entry)?,
                    None => Cell::Null,
                };
                Ok(out.set_result(cell)?)
            },
        )
    }

    fn rowid(&self) -> i64 {
        self.has_given_rowid.set(true);
        if self.table.has_rules && self.finder.session.is_in_transaction() {
            self.scan.borrow_mut().chosen.extend(self.id);
        }
        self.id.unwrap_or(0) as i64
    }
}

impl Drop for SoupCursor {
    fn drop(&mut self) {
        self.finder.session.close_scan(&self.scan);
    }
}

fn on_conflict(mode: ConflictMode) -> OnConflict {
    if mode == ConflictMode::Replace { OnConflict::Replace } else { OnConflict::Fail }
}

impl Writable for SoupTable {
    fn host(&self) -> &Host {
        &self.host
    }

    fn insert(&self, values: &Inserts<'_>, mode: ConflictMode) -> Result<i64> {
        let finder = self.finder()?;
        let table = &finder.table;
        // SQLite would return the row as it was given, with no id and no defaults.
        if self.host.with_running_statement(|own| own.returns_rows) == Some(true) {
            return Err(Error::refused(
                "RETURNING is not available on a soup; use last_insert_rowid()",
            ));
        }
        let rowid = Cell::of_sql(values[1].get_raw())?;
        let mut row = values
            .iter()
            .skip(FIRST_COLUMN)
            .map(|value| Cell::of_sql(value).map(Some))
            .collect::<Result<Vec<_>>>()?;
        self.leave_out_unnamed(table, &mut row)?;
        let has_id = rowid != Cell::Null
            || table
                .columns
                .iter()
                .zip(&row)
                .any(|(column, cell)| column.is_id() && *cell != Some(Cell::Null));
        let on_conflict = on_conflict(mode);
        let id = finder.session.write(
            table.soup,
            has_id || on_conflict == OnConflict::Replace,
            |tx| {
                finder.require_current(tx)?;
                table.insert(tx, rowid, row, on_conflict)
            },
        )?;
        Ok(id as i64)
    }

    fn update(&self, values: &Updates<'_>, mode: ConflictMode) -> Result<()> {
        let Finder { table, session, .. } = &**self.finder()?;
        let id: i64 = values.get(0)?;
        if Cell::of_sql(values[1].get_raw())?.numeric().as_integer() != Some(id) {
            return Err(table.id_cannot_change());
        }
        let cell = |place| {
            (!values.no_change(place)).then(|| Cell::of_sql(values[place].get_raw())).transpose()
        };
        let row = (FIRST_COLUMN..values.len()).map(cell).collect::<Result<Vec<_>>>()?;
        let on_conflict = on_conflict(mode);
        session.write(table.soup, on_conflict == OnConflict::Replace, |tx| {
            table.update(tx, id as u64, &row, on_conflict)
        })
    }

    fn delete(&self, rowid: i64) -> Result<()> {
        let finder = self.finder()?;
        finder.session.remove(finder.table.soup, rowid as u64)
    }

    fn begin(&self) -> Result<()> {
        self.with_session(Session::begin)
    }

    fn commit(&self) -> Result<()> {
        self.with_session(Session::commit)
    }

    fn end(&self) {
        if let Some(finder) = &self.finder {
            finder.session.end();
        }
    }

    fn savepoint(&self, level: i32) -> Result<()> {
        self.with_session(|session| session.savepoint(level))
    }

    fn release(&self, level: i32) -> Result<()> {
        self.with_session(|session| session.release(level))
    }

    fn roll_back_to(&self, level: i32) -> Result<()> {
        self.with_session(|session| session.roll_back_to(level))
    }
}
