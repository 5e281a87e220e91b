//! What can be learnt of a soup from its catalog and a few searches in its indexes. Each fact is kept while it holds.

use std::cell::RefCell;
use std::rc::Rc;

use smolsoup::{Condition, Index, OwnedValue, View};

use super::predicate::{Class, END_OF_NUMERIC_TEXT, Subject};
use crate::cell::{Affinity, is_space, number_in};
use crate::error::{Error, Result};
use crate::session::{Session, Version};
use crate::table::{Column, Style, Table};

const SAMPLES: u64 = 8;
const MAX_SEARCHES: usize = 64;

/// An index that has a key for every entry, as far as it is on columns.
pub(super) struct ColumnIndex {
    pub(super) name: String,
    pub(super) columns: Vec<usize>,
    /// Whether those columns alone are unique.
    pub(super) is_unique: bool,
    pub(super) is_caseless: bool,
}

#[derive(Default)]
pub(super) struct Facts {
    /// That of `indexes`, at which the schema was checked too.
    commit: Option<u64>,
    indexes: Rc<[ColumnIndex]>,
    columns: Vec<ColumnFacts>,
}

#[derive(Clone, Default)]
struct ColumnFacts {
    class: Option<(Version, Class)>,
    has_numeric_text: Option<(Version, bool)>,
    /// With the number of entries that there were.
    rows_per_key: Option<(u64, f64)>,
}

/// A table in one state of its store.
pub(super) struct Knowledge<'k> {
    pub(super) table: &'k Table,
    pub(super) view: &'k View,
    pub(super) indexes: Rc<[ColumnIndex]>,
    session: &'k Session,
    facts: &'k RefCell<Facts>,
}

impl<'k> Knowledge<'k> {
    #[inline]
    pub(super) fn of(
        table: &'k Table,
        view: &'k View,
        session: &'k Session,
        facts: &'k RefCell<Facts>,
    ) -> Result<Self> {
        let mut known = facts.borrow_mut();
        if known.commit != Some(view.commit_number()) {
            known.renew(table, view)?;
        }
        Ok(Self { table, view, indexes: known.indexes.clone(), session, facts })
    }

    pub(super) fn version(&self) -> Version {
        self.session.version(self.view, self.table.soup)
    }

    pub(super) fn entry_count(&self) -> Result<u64> {
        Ok(self.view.count(self.table.soup)?)
    }

    /// The best of the indexes that start with a column.
    #[inline]
    pub(super) fn index_on(&self, column: usize, is_caseless: bool) -> Option<&ColumnIndex> {
        self.indexes
            .iter()
            .find(|index| index.columns[0] == column && index.is_caseless == is_caseless)
    }

    /// `None` if the store cannot help with a column. With `needs_order`, references have to lead into one soup.
    #[inline]
    pub(super) fn subject(&self, number: usize, needs_order: bool) -> Result<Option<Subject<'k>>> {
        let column = &self.table.columns[number];
        let class = match Class::promised(column) {
            Some(Class::Reference(_)) if needs_order => self.probed_class(number)?,
            None => self.probed_class(number)?,
            promised => promised,
        };
        Ok(class.map(|class| Subject { column, class }))
    }

    fn probed_class(&self, number: usize) -> Result<Option<Class>> {
        let column = &self.table.columns[number];
        let is_shown_as_stored = match &column.style {
            Style::Reference(target) => target.key.is_none(),
            other => !matches!(other, Style::Json | Style::Ordered | Style::Digits),
        };
        if !is_shown_as_stored || self.index_on(number, false).is_none() {
            return Ok(None);
        }
        let version = self.version();
        if let Some((_, class)) =
            self.facts.borrow().columns[number].class.filter(|(own, _)| *own == version)
        {
            return Ok(Some(class));
        }
        let class = self.class_of_values(column)?;
        self.facts.borrow_mut().columns[number].class = Some((version, class));
        Ok(Some(class))
    }

    /// An index counts a range of keys without reading them, so this asks whether one class has all the values.
    fn class_of_values(&self, column: &Column) -> Result<Class> {
        let path = &column.path;
        let mut classes = Vec::new();
        if let Style::Reference(target) = &column.style {
            let all_ids =
                |soup: smolsoup::Soup| soup.reference(1)..=soup.reference(i64::MAX as u64);
            classes.extend(
                target.soup.map(|soup| (Class::Id(soup), Condition::range(path, all_ids(soup)))),
            );
        } else if column.affinity != Affinity::Text {
            classes.push((Class::Number, Condition::range(path, i64::MIN..=i64::MAX)));
            classes.push((Class::Boolean, Condition::is_in(path, [false, true])));
        }
        // A numeric column would convert some of it.
        if !column.affinity.is_numeric() {
            classes.push((Class::Text, Condition::ge(path, "")));
        }
        let nulls = self.count(Condition::eq(path, OwnedValue::Null))?.unwrap_or(0);
        for (class, condition) in classes {
            if self.count(condition)? == Some(self.entry_count()? - nulls) {
                return Ok(class);
            }
        }
        Ok(Class::Mixed)
    }

    /// `None` if the schema has no place for such a condition.
    pub(super) fn count(&self, condition: Condition<'_>) -> Result<Option<u64>> {
        match self.view.query(self.table.soup).matching(condition).count() {
            Err(smolsoup::Error::BadQuery { .. }) => Ok(None),
            counted => Ok(Some(counted?)),
        }
    }

    /// Whether a column may have a text that spells a number.
    pub(super) fn has_numeric_text(&self, number: usize) -> Result<bool> {
        let column = &self.table.columns[number];
        if self.index_on(number, false).is_none()
            || column.is_opaque
            || matches!(column.style, Style::Reference(_))
        {
            return Ok(true);
        }
        let version = self.version();
        if let Some((_, has_it)) =
            self.facts.borrow().columns[number].has_numeric_text.filter(|(own, _)| *own == version)
        {
            return Ok(has_it);
        }
        let has_it = self.search_for_numeric_text(column)?;
        self.facts.borrow_mut().columns[number].has_numeric_text = Some((version, has_it));
        Ok(has_it)
    }

    /// It passes over all the texts that start as no number does, such as `2027-`, in one step.
    fn search_for_numeric_text(&self, column: &Column) -> Result<bool> {
        let mut from = String::new();
        for _ in 0..MAX_SEARCHES {
            let candidates = self
                .view
                .query(self.table.soup)
                .range(&column.path, from.as_str()..END_OF_NUMERIC_TEXT);
            let first = candidates.order_by(&column.path).first()?;
            let Some(text) = first.and_then(|entry| column.value_in(entry).as_str()) else {
                return Ok(false);
            };
            if number_in(text).is_some() {
                break;
            }
            from = match start_of_no_number(text) {
                Some(start) => format!("{start}{}", char::MAX),
                None => format!("{text}\0"),
            };
        }
        Ok(true)
    }

    /// How many entries share a key of an indexed column, on average.
    pub(super) fn rows_per_key(&self, number: usize, index: &ColumnIndex) -> Result<f64> {
        let count = self.entry_count()?;
        let is_alike = |&(then, _): &(u64, f64)| count <= 2 * then && then <= 2 * count;
        if index.is_unique && index.columns.len() == 1 {
            return Ok(1.0);
        } else if let Some((_, rows)) =
            self.facts.borrow().columns[number].rows_per_key.filter(is_alike)
        {
            return Ok(rows);
        }
        // An entry stands for one in so many of a key, so this is the harmonic mean.
        let mut samples = 0.0;
        let mut keys = 0.0;
        let path = &self.table.columns[number].path;
        for sample in 0..SAMPLES {
            let entry = self
                .view
                .query(self.table.soup)
                .offset(count * (2 * sample + 1) / (2 * SAMPLES))
                .first()?;
            let value = entry
                .map(|entry| entry.get(path))
                .filter(|own| !own.is_missing() && !own.is_null());
            let Some(value) = value else { continue };
            let alike = self.view.query(self.table.soup).eq(path, value.decode::<OwnedValue>()?);
            if let Ok(rows @ 1..) = if index.is_caseless { alike.caseless() } else { alike }.count()
            {
                samples += 1.0;
                keys += 1.0 / rows as f64;
            }
        }
        let rows = if keys > 0.0 { samples / keys } else { 10.0 };
        self.facts.borrow_mut().columns[number].rows_per_key = Some((count, rows));
        Ok(rows)
    }
}

impl Facts {
    #[cold]
    fn renew(&mut self, table: &Table, view: &View) -> Result<()> {
        if !table.is_current(view)? {
            let name = table.soup.name();
            return Err(Error::refused(format!(
                "the schema of {name} has changed; attach the store again"
            )));
        }
        let mut indexes = Vec::from_iter(
            view.indexes(table.soup)?.into_iter().filter_map(|index| on_columns(table, index)),
        );
        indexes.sort_by_key(|index| (index.columns.len(), !index.is_unique));
        self.indexes = indexes.into();
        self.columns.resize(table.columns.len(), ColumnFacts::default());
        self.commit = Some(view.commit_number());
        Ok(())
    }
}

fn on_columns(table: &Table, index: &Index) -> Option<ColumnIndex> {
    let has_many_keys = index.parts().iter().any(|part| {
        part.is_each || matches!(&part.field, smolsoup::Field::Path(path) if path.has_each())
    });
    if index.is_words() || index.is_folded() || index.is_partial() || has_many_keys {
        return None;
    }
    let column_of = |part: &smolsoup::inspect::IndexPart| {
        let is_on = |column: &Column| {
            part.field == smolsoup::Field::Path(column.path.clone().read_as(column.reading.clone()))
        };
        table.columns.iter().position(|column| column.key().is_some() && is_on(column))
    };
    let columns = Vec::from_iter(index.parts().iter().map_while(column_of));
    let is_unique = index.is_unique() && columns.len() == index.parts().len();
    (!columns.is_empty()).then(|| ColumnIndex {
        name: index.name(),
        columns,
        is_unique,
        is_caseless: index.is_caseless(),
    })
}

/// The shortest start of a text that no number has, if a look at each character and the one before tells.
fn start_of_no_number(text: &str) -> Option<&str> {
    let mut previous = ' ';
    for (place, own) in text.char_indices() {
        let fits = match own {
            '+' | '-' => is_space(previous) || matches!(previous, 'e' | 'E'),
            _ => own.is_ascii_digit() || is_space(own) || matches!(own, '.' | 'e' | 'E'),
        };
        if !fits {
            return Some(&text[..place + own.len_utf8()]);
        }
        previous = own;
    }
    None
}
