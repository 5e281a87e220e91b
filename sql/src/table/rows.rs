//! Adding and changing rows, through the store's one write path.
//!
//! A row is a cell for each column. `None` stands for a column that the statement does not name.

use std::cell::OnceCell;

use smolsoup::{Entry, OwnedValue, Path, Ref, Transaction, View};

use super::column::{Column, ColumnDefault, Place};
use super::layout::Table;
use super::origin::Link;
use crate::cell::Cell;
use crate::error::{Error, Result};
use crate::scratch::evaluate;

/// What a write does if another row has its id or one of its unique keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    /// It is an error.
    Fail,
    /// The other row is removed first, as by `INSERT OR REPLACE`.
    Replace,
    /// The row with its id gets its values, and stays referred to. Any other conflict is an error.
    Overwrite,
}

struct LinkedState {
    cells: Vec<Cell<'static>>,
    targets: Vec<Option<Ref>>,
}

impl Table {
    /// Adds a row, with the id that it has or else the next. If this fails, the caller has to roll back.
    pub fn insert(
        &self,
        tx: &mut Transaction,
        rowid: Cell<'_>,
        row: Vec<Option<Cell<'_>>>,
        on_conflict: OnConflict,
    ) -> Result<u64> {
        let id_column = self.columns.iter().position(Column::is_id);
        let id = match id_column.and_then(|column| row[column].clone()) {
            None | Some(Cell::Null) => self.id_in(rowid)?,
            Some(key) => self.id_in(key)?,
        };
        let entry = self.entry_of(tx, row)?;
        let Some(id) = id else {
            return Ok(write_row(tx, on_conflict, |tx| tx.add(self.soup, &entry))?.id());
        };
        let place = tx.reserve_up_to(self.soup, id)?;
        if on_conflict == OnConflict::Replace {
            // A row that is referred to stays so, since the new one takes its place.
            match tx.remove(place) {
                Ok(_) | Err(smolsoup::Error::StillReferredTo { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let replaces = on_conflict != OnConflict::Fail && tx.contains(place)?;
        write_row(tx, on_conflict, |tx| {
            if replaces { tx.replace(place, &entry) } else { tx.reinstate(place, &entry) }
        })?;
        Ok(id)
    }

    fn id_in(&self, key: Cell<'_>) -> Result<Option<u64>> {
        let key = key.numeric();
        match key.as_integer() {
            Some(id @ 1..) => Ok(Some(id as u64)),
            _ if key == Cell::Null => Ok(None),
            _ => Err(Error::refused(format!(
                "the key of {} is an entry's id, which is an integer from 1 up",
                self.soup.name()
            ))),
        }
    }

    /// The entry that a new row is stored as.
    fn entry_of(&self, view: &View, mut row: Vec<Option<Cell<'_>>>) -> Result<OwnedValue> {
        for (column, cell) in self.columns.iter().zip(&mut row) {
            match (&column.default, &cell) {
                (ColumnDefault::Expression(expression), None) => {
                    *cell = Some(evaluate(expression, [])?)
                }
                (ColumnDefault::NextNumber, None | Some(Cell::Null)) => {
                    *cell = Some(self.next_number(view, column)?)
                }
                (ColumnDefault::Null, None) => *cell = Some(Cell::Null),
                _ => {}
            }
        }
        let mut links = Vec::new();
        for own @ (link, _) in &self.links {
            let key = |column: usize| Ok(row[column].clone().unwrap_or(Cell::Null));
            links.push((link.field.clone(), self.linked(view, own, key)?));
        }
        let mut fields = Vec::with_capacity(row.len());
        let mut whole = OwnedValue::Null;
        for (column, cell) in self.columns.iter().zip(row).filter(|(column, _)| !column.is_id()) {
            let Some(cell) = cell else { continue };
            match (&column.place, self.checked_value(view, column, cell, None)?) {
                // Where no schema lists the fields, most entries may lack most of them.
                (_, OwnedValue::Null) if !self.is_declared() || column.is_opaque => {}
                (Place::Field(key), value) => fields.push((key.clone(), value)),
                (_, value) => whole = value,
            }
        }
        fields.extend(links);
        match whole {
            OwnedValue::Null => Ok(OwnedValue::Dict(fields)),
            whole if fields.is_empty() => Ok(whole),
            _ => Err(self.is_whole_or_fields()),
        }
    }

    fn is_whole_or_fields(&self) -> Error {
        let whole = self
            .columns
            .iter()
            .find(|column| column.place == Place::Entry)
            .map_or("", Column::name);
        Error::refused(format!(
            "an entry of {} has either a {whole} or the other columns",
            self.soup.name()
        ))
    }

    fn next_number(&self, view: &View, column: &Column) -> Result<Cell<'static>> {
        let greatest: Option<i64> = view.query(self.soup).max(&column.path)?;
        let next = greatest.unwrap_or(0).checked_add(1);
        next.map(Cell::Integer).ok_or_else(|| {
            Error::refused(format!("{} has reached the greatest integer", column.name))
        })
    }

    fn checked_value(
        &self,
        view: &View,
        column: &Column,
        cell: Cell<'_>,
        old: Option<Entry<'_>>,
    ) -> Result<OwnedValue> {
        if cell == Cell::Null && !column.is_nullable {
            return Err(Error::NotNull {
                table: self.soup.name().into(),
                column: column.name.clone(),
            });
        }
        column.value_of(view, cell, old.map(|entry| column.value_in(entry)))
    }

    /// The reference that goes with a link's columns. `key` gives the cell of a column by its number.
    fn linked<'c>(
        &self,
        view: &View,
        (link, known): &(Link, OnceCell<Table>),
        key: impl Fn(usize) -> Result<Cell<'c>>,
    ) -> Result<OwnedValue> {
        let target = match known.get() {
            Some(target) => target,
            None => Self::of(view, view.soup(&link.soup)?).map(|new| known.get_or_init(|| new))?,
        };
        let mut keys = Vec::new();
        for (own, other) in link.columns.iter().zip(&link.target_columns) {
            let own = self.position_of(own)?;
            match key(own)? {
                Cell::Null if !self.columns[own].is_id() => return Ok(OwnedValue::Null),
                cell => keys.push((&target.columns[target.position_of(other)?], cell)),
            }
        }
        let missing = || {
            let columns = link.columns.join(", ");
            Error::ForeignKey(format!(
                "{} has no row with the key in {}.{columns}",
                link.soup,
                self.soup.name()
            ))
        };
        Ok(Column::find(view, target.soup, keys)?.ok_or_else(missing)?.into())
    }

    fn position_of(&self, name: &str) -> Result<usize> {
        let position = self.columns.iter().position(|column| column.name == name);
        position.ok_or_else(|| {
            Error::refused(format!("{} no longer has the key {name}", self.soup.name()))
        })
    }

    /// Changes the columns that have a cell, and leaves all else in the entry. A cell that SQL would see there anyway
    /// changes nothing, so a value keeps its type and its digits.
    pub(crate) fn update(
        &self,
        tx: &mut Transaction,
        id: u64,
        row: &[Option<Cell<'_>>],
        on_conflict: OnConflict,
    ) -> Result<()> {
        let place = self.soup.reference(id);
        // An earlier row of the same statement has replaced it.
        let Some(entry) = tx.get(place)? else { return Ok(()) };
        let mut changes = Vec::new();
        let mut changed = Vec::new();
        for (column, cell) in self.columns.iter().zip(row) {
            let Some(cell) = cell else { continue };
            let old = column.read(tx, entry)?;
            if *cell == old || column.is_id() && cell.clone().numeric().compare(&old).is_eq() {
                continue;
            } else if column.is_id() {
                return Err(self.id_cannot_change());
            } else if entry.as_dict().is_some() == (column.place == Place::Entry) {
                return Err(self.is_whole_or_fields());
            }
            changes
                .push((column.key(), self.checked_value(tx, column, cell.clone(), Some(entry))?));
            changed.push(column);
        }
        let has_changed = |name: &String| changed.iter().any(|column| column.name == *name);
        for own @ (link, _) in
            self.links.iter().filter(|(link, _)| link.columns.iter().any(has_changed))
        {
            let key = |column: usize| {
                row[column].clone().map_or_else(|| self.columns[column].read(tx, entry), Ok)
            };
            changes.push((Some(&link.field), self.linked(tx, own, key)?));
        }
        for key in self.referenced.iter().filter(|key| key.columns.iter().any(has_changed)) {
            refuse_if_referred_to(tx, place, &key.soup, &key.field)?;
        }
        match &changes[..] {
            [] => Ok(()),
            [(None, whole)] => write_row(tx, on_conflict, |tx| tx.replace(place, whole)),
            [(_, value)] => write_row(tx, on_conflict, |tx| tx.set(place, &changed[0].path, value)),
            // One at a time, they could break a unique key of several columns on their way.
            _ => {
                let mut whole: OwnedValue = entry.decode()?;
                for (key, value) in changes {
                    whole.insert(key.unwrap_or_default(), value);
                }
                write_row(tx, on_conflict, |tx| tx.replace(place, &whole))
            }
        }
    }

    /// Makes a change to one entry that does not go through SQL, and keeps the table's links true to their columns.
    /// `change` gives the entry, which is `old` unless it is new. If this fails, the caller has to roll back.
    pub fn keeping_links<E: From<Error>>(
        &self,
        tx: &mut Transaction,
        old: Option<Ref>,
        change: impl FnOnce(&mut Transaction) -> Result<Ref, E>,
    ) -> Result<Ref, E> {
        let before = old.map(|old| self.linked_state(tx, old)).transpose()?;
        let entry = change(tx)?;
        self.mend_links(tx, entry, before)?;
        Ok(entry)
    }

    /// An entry's cells, and the references of its links.
    fn linked_state(&self, view: &View, entry: Ref) -> Result<LinkedState> {
        let entry = view.entry(entry)?;
        let cells = self.columns.iter().map(|column| Ok(column.read(view, entry)?.into_owned()));
        let targets = self
            .links
            .iter()
            .map(|(link, _)| entry.get(Path::new().key(&link.field)).as_reference());
        Ok(LinkedState { cells: cells.collect::<Result<_>>()?, targets: targets.collect() })
    }

    fn mend_links(
        &self,
        tx: &mut Transaction,
        entry: Ref,
        before: Option<LinkedState>,
    ) -> Result<()> {
        let after = self.linked_state(tx, entry)?;
        let has_changed = |name: &String| {
            let differs = |place: usize| {
                before.as_ref().is_none_or(|old| old.cells[place] != after.cells[place])
            };
            self.position_of(name).is_ok_and(differs)
        };
        for (place, own @ (link, _)) in self.links.iter().enumerate() {
            let is_given =
                after.targets[place] != before.as_ref().and_then(|old| old.targets[place]);
            if !is_given && !link.columns.iter().any(has_changed) {
                continue;
            }
            let target = self.linked(tx, own, |column| Ok(after.cells[column].clone()))?;
            if is_given && after.targets[place].is_some_and(|given| target != given.into()) {
                let columns = link.columns.join(", ");
                return Err(Error::refused(format!(
                    "{} follows the key in {columns}, so change that",
                    link.field
                )));
            }
            tx.set(entry, Path::new().key(&link.field), &target)?;
        }
        for key in self
            .referenced
            .iter()
            .filter(|key| before.is_some() && key.columns.iter().any(has_changed))
        {
            refuse_if_referred_to(tx, entry, &key.soup, &key.field)?;
        }
        Ok(())
    }

    pub(crate) fn id_cannot_change(&self) -> Error {
        Error::refused(format!(
            "the key of {} is an entry's id, which never changes; insert the row anew, and delete the old one",
            self.soup.name()
        ))
    }
}

fn write_row<T>(
    tx: &mut Transaction,
    on_conflict: OnConflict,
    write: impl Fn(&mut Transaction) -> smolsoup::Result<T>,
) -> Result<T> {
    loop {
        match write(tx) {
            Err(smolsoup::Error::Duplicate { holder, .. })
                if on_conflict == OnConflict::Replace && tx.remove(holder)? => {}
            written => return Ok(written?),
        }
    }
}

fn refuse_if_referred_to(view: &View, entry: Ref, soup: &str, field: &str) -> Result<()> {
    let soup = view.soup::<OwnedValue>(soup)?;
    match view.query(soup).eq(Path::new().key(field), entry).first() {
        Ok(Some(other)) => Err(Error::ForeignKey(format!(
            "{} refers to {entry} by a key that would change",
            other.reference()
        ))),
        Ok(None) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
