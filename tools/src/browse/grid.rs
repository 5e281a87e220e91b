//! A soup as a table that can be sorted. It reads only the rows that are on screen.

use std::ops::Range;

use anyhow::Result;
use smolsoup::{Entry, Path, Query, Ref, Soup, View};
use smolsoup_sql::table::{Column, Table};

use crate::condition::Condition;
use crate::render::preview::preview;
use crate::text::{Line, Role, counted};

const MAX_COLUMN_WIDTH: usize = 28;
const GAP: &str = "  ";

pub struct Grid {
    table: Table,
    /// The entries that the filter lets through.
    query: Query<'static>,
    filter: String,
    /// In order. `None` while that is every entry, by id.
    ids: Option<Vec<u64>>,
    len: usize,
    /// The column, and whether it descends.
    order: Option<(usize, bool)>,
    /// The selected column, and the first that is in sight.
    column: usize,
    first_column: usize,
    pub cursor: usize,
    pub scroll: usize,
}

impl Grid {
    pub fn new(view: &View, soup: Soup, filter: String) -> Result<Self> {
        let mut query = Query::on(soup);
        let mut ids = None;
        if !filter.is_empty() {
            query = query.matching(filter.parse::<Condition>()?.for_query()?);
            ids = Some(query.run(view).ids()?);
        }
        let len = ids.as_ref().map_or(view.count(soup)? as usize, Vec::len);
        let table = Table::of(view, soup)?;
        Ok(Self {
            table,
            query,
            filter,
            ids,
            len,
            order: None,
            column: 0,
            first_column: 0,
            cursor: 0,
            scroll: 0,
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn title(&self) -> Line {
        let filter =
            if self.filter.is_empty() { String::new() } else { format!(" where {}", self.filter) };
        Line::of(Role::Heading, self.table.soup().name())
            .and(Role::Faint, format_args!(" {}{filter}", counted(self.len as u64, "entry")))
    }

    pub fn select_column(&mut self, step: isize) {
        self.column = self.column.saturating_add_signed(step).min(self.table.columns().len() - 1);
    }

    /// By the selected column, or the other way round if it is sorted so.
    pub fn sort(&mut self, view: &View) -> Result<()> {
        let is_descending = self.order == Some((self.column, false));
        let column = &self.table.columns()[self.column];
        let query = match column.key() {
            _ if column.is_id() => self.query.clone(),
            Some(key) => self.query.clone().order_by(Path::new().key(key)),
            None => self.query.clone().order_by(Path::new()),
        };
        self.ids = Some(if is_descending { query.reverse() } else { query }.run(view).ids()?);
        self.order = Some((self.column, is_descending));
        self.cursor = 0;
        Ok(())
    }

    fn entries<'v>(&self, view: &'v View, rows: Range<usize>) -> smolsoup::Result<Vec<Entry<'v>>> {
        match &self.ids {
            Some(ids) => {
                ids[rows].iter().map(|&id| view.entry(self.table.soup().reference(id))).collect()
            }
            None => self
                .query
                .run(view)
                .offset(rows.start as u64)
                .limit(rows.len() as u64)
                .iter()
                .collect(),
        }
    }

    pub fn selected(&self, view: &View) -> Result<Option<Ref>> {
        Ok(self
            .entries(view, self.cursor.min(self.len)..self.len.min(self.cursor + 1))?
            .first()
            .map(Entry::reference))
    }

    /// The header, and then a line for each of the rows.
    pub fn lines(&mut self, view: &View, rows: Range<usize>, width: usize) -> Vec<Line> {
        let entries = match self.entries(view, rows) {
            Ok(entries) => entries,
            Err(error) => return vec![Line::of(Role::Problem, error)],
        };
        let ids = [Line::default()]
            .into_iter()
            .chain(entries.iter().map(|entry| Line::of(Role::Reference, entry.id())));
        let mut lines = padded(ids.collect());
        let cells_of = |number: usize| padded(self.cells(&entries, number));
        let mut first = self.first_column.min(self.column);
        let mut used: usize = lines[0].width()
            + (first..=self.column).map(|number| cells_of(number)[0].width()).sum::<usize>();
        while used > width && first < self.column {
            used -= cells_of(first)[0].width();
            first += 1;
        }
        for number in first..self.table.columns().len() {
            if lines[0].width() >= width {
                break;
            }
            lines = lines
                .into_iter()
                .zip(cells_of(number))
                .map(|(line, cell)| line.then(cell))
                .collect();
        }
        self.first_column = first;
        lines
    }

    fn cells(&self, entries: &[Entry<'_>], number: usize) -> Vec<Line> {
        let column: &Column = &self.table.columns()[number];
        let arrow = match self.order {
            Some((sorted, is_descending)) if sorted == number => {
                if is_descending {
                    " ↓"
                } else {
                    " ↑"
                }
            }
            _ => "",
        };
        let name = Line::of(Role::Heading, column.name())
            .cut_to(MAX_COLUMN_WIDTH - 4)
            .and(Role::Heading, arrow);
        let title = if number == self.column {
            Line::of(Role::Key, "[").then(name).and(Role::Key, "]")
        } else {
            name
        };
        let cell = |&entry: &Entry<'_>| match column.value_in(entry) {
            _ if column.is_id() => Line::of(Role::Number, entry.id()),
            value if value.is_missing() => Line::default(),
            value => preview(value, MAX_COLUMN_WIDTH).cut_to(MAX_COLUMN_WIDTH),
        };
        [title].into_iter().chain(entries.iter().map(cell)).collect()
    }
}

/// Each as wide as the widest, with a gap after it.
fn padded(cells: Vec<Line>) -> Vec<Line> {
    let width = cells.iter().map(Line::width).max().unwrap_or(0);
    let pad = |cell: Line| {
        let spaces = " ".repeat(width - cell.width());
        cell.and(Role::Plain, spaces + GAP)
    };
    cells.into_iter().map(pad).collect()
}
