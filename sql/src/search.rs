//! `smolsoup_search(SOUP, TEXT)`: a table of the entries that have some words, best first.

use std::cell::RefCell;
use std::rc::Rc;

use rusqlite::vtab::{Context, Filters, IndexConstraintOp, IndexInfo};
use smolsoup::Soup;

use crate::error::{Error, Result};
use crate::ffi::{Arguments, Cursor, PerConnection, Readable};
use crate::scan::Scan;
use crate::session::Session;
use crate::stores::Stores;

const COLUMNS: &str =
    "CREATE TABLE x (id INTEGER, score REAL, snippet TEXT, _soup HIDDEN, _text HIDDEN)";
const ID: usize = 0;
const SCORE: usize = 1;
const SNIPPET: usize = 2;
const ARGUMENTS: [usize; 2] = [3, 4];
const SNIPPET_WORDS: usize = 16;
/// Snippets are made for this many hits at first, and for as many again each time that those are used up.
const FIRST_BATCH_LEN: u64 = 32;
/// The number of the plan that makes them.
const WITH_SNIPPETS: usize = 1;

pub(crate) struct SearchTable(PerConnection<Stores>);

pub(crate) struct SearchCursor {
    stores: PerConnection<Stores>,
    search: Option<Search>,
}

struct Search {
    session: Rc<Session>,
    /// It reads nothing, and keeps the statement's snapshot.
    scan: Rc<RefCell<Scan>>,
    soup: Soup,
    text: String,
    has_snippets: bool,
    /// The current one is last.
    batch: Vec<Hit>,
    found: u64,
    has_all: bool,
}

struct Hit {
    id: u64,
    score: f64,
    snippet: Option<String>,
}

impl Readable for SearchTable {
    type Shared = PerConnection<Stores>;
    type Cursor = SearchCursor;

    fn connect(stores: &Self::Shared, _: Arguments<'_>) -> Result<(String, Self)> {
        Ok((COLUMNS.into(), Self(stores.clone())))
    }

    fn plan(&self, info: &mut IndexInfo) -> Result<bool> {
        for (place, column) in (1..).zip(ARGUMENTS) {
            let is_it = |own: &rusqlite::vtab::IndexConstraint<'_>| {
                own.column() as usize == column
                    && own.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ
            };
            if !info.constraints().any(|own| is_it(&own)) {
                return Err(Error::refused(
                    "smolsoup_search takes a soup's name and the words to find",
                ));
            }
            let Some(number) = info.constraints().position(|own| is_it(&own) && own.is_usable())
            else {
                return Ok(false);
            };
            let mut usage = info.constraint_usage(number);
            usage.set_argv_index(place);
            usage.set_omit(true);
        }
        let is_by_score = info.num_of_order_by() == 1
            && info.order_bys().all(|key| key.column() as usize == SCORE && key.is_order_by_desc());
        info.set_order_by_consumed(is_by_score);
        info.set_idx_num(if info.col_used() & 1 << SNIPPET == 0 {
            0
        } else {
            WITH_SNIPPETS as i32
        });
        // Dear enough that a join does not search again for each row of another table.
        info.set_estimated_cost(10_000.0);
        info.set_estimated_rows(100);
        Ok(true)
    }

    fn open(table: &PerConnection<Self>) -> Result<SearchCursor> {
        Ok(SearchCursor { stores: table.0.clone(), search: None })
    }
}

impl Search {
    fn read_batch(&mut self) -> Result<()> {
        let source = self.session.source()?;
        let len = if self.has_snippets { self.found.max(FIRST_BATCH_LEN) } else { u64::MAX };
        let query = source.view().query(self.soup).search(&self.text).offset(self.found);
        let hits = if self.has_snippets { query.limit(len) } else { query }.hits()?;
        self.found += hits.len() as u64;
        self.has_all = (hits.len() as u64) < len;
        for hit in hits.iter().rev() {
            let snippet = self.has_snippets.then(|| hit.snippet(SNIPPET_WORDS)).transpose()?;
            self.batch.push(Hit {
                id: hit.entry().id(),
                score: hit.score(),
                snippet: snippet.map(|own| own.to_string()),
            });
        }
        Ok(())
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        self.session.close_scan(&self.scan);
    }
}

impl SearchCursor {
    fn hit(&self) -> Option<&Hit> {
        self.search.as_ref()?.batch.last()
    }
}

impl Cursor for SearchCursor {
    fn start(&mut self, plan: usize, values: &Filters<'_>) -> Result<()> {
        let (session, soup) = self.stores.with_soup(&values.get::<String>(0)?)?;
        let text = values.get::<Option<String>>(1)?.unwrap_or_default();
        let scan = session.open_scan(soup);
        let has_snippets = plan == WITH_SNIPPETS;
        self.search
            .insert(Search {
                session,
                scan,
                soup,
                text,
                has_snippets,
                batch: Vec::new(),
                found: 0,
                has_all: false,
            })
            .read_batch()
    }

    fn advance(&mut self) -> Result<()> {
        let Some(search) = &mut self.search else { return Ok(()) };
        search.batch.pop();
        if search.batch.is_empty() && !search.has_all { search.read_batch() } else { Ok(()) }
    }

    fn is_at_end(&self) -> bool {
        self.hit().is_none()
    }

    fn column(&self, out: &mut Context, column: usize) -> Result<()> {
        match (column, self.hit()) {
            (ID, Some(hit)) => out.set_result(hit.id as i64)?,
            (SCORE, Some(hit)) => out.set_result(hit.score)?,
            (SNIPPET, Some(hit)) => out.set_result(hit.snippet.as_deref())?,
            _ => {}
        }
        Ok(())
    }

    fn rowid(&self) -> i64 {
        self.hit().map_or(0, |hit| hit.id as i64)
    }
}
