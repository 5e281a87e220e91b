//! Running a plan with the values of its constraints.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use rusqlite::fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::vtab::{Filters, IndexInfo};
use smolsoup::{Descending, OwnedValue, Query, View};

use super::hash::HashIndex;
use super::knowledge::{Facts, Knowledge};
use super::plan::{self, Hashed, Order, Plan, Term};
use super::predicate::{Operator, Predicate, Subject};
use crate::cell::Cell;
use crate::error::Result;
use crate::scan::{Rows, Workspace};
use crate::session::{Session, Version};
use crate::table::Table;

/// A key with more rows than this is worth a query, which gives them as they are wanted.
const MAX_LISTED_IDS: usize = 256;
/// An index in memory costs about as much as this many scans.
const SCANS_BEFORE_HASHING: u32 = 3;

/// Finds the rows of one table.
pub(crate) struct Finder {
    pub(crate) table: Table,
    pub(crate) session: Rc<Session>,
    /// SQLite keeps a plan's place in this list.
    plans: RefCell<Vec<Plan>>,
    facts: RefCell<Facts>,
    /// By column. The session keeps each for as long as the statement runs.
    probes: RefCell<Vec<Weak<RefCell<Probes>>>>,
}

/// The searches in a column that has no index.
#[derive(Default)]
struct Probes {
    version: Version,
    scans: u32,
    index: Option<HashIndex>,
}

/// The values of a plan's constraints, in its order.
struct Values<'a> {
    all: &'a Filters<'a>,
    taken: usize,
}

impl<'a> Values<'a> {
    #[inline]
    fn next(&mut self) -> Result<Cell<'a>> {
        self.taken += 1;
        Cell::of_sql(self.all[self.taken - 1].get_raw())
    }

    fn next_list<T>(&mut self, convert: impl Fn(Cell<'_>) -> Result<T>) -> Result<Vec<T>> {
        self.taken += 1;
        let mut list = self.all.in_values(self.taken - 1)?;
        let mut converted = Vec::new();
        while let Some(value) = list.next()? {
            converted.push(convert(Cell::of_sql(value.get_raw())?)?);
        }
        Ok(converted)
    }

    /// SQLite has made sure that it is an integer. One below zero means nothing.
    fn next_count(&mut self, is_given: bool) -> Result<Option<u64>> {
        let given = is_given.then(|| self.next()).transpose()?;
        Ok(given.and_then(|own| own.numeric().as_integer()?.try_into().ok()))
    }
}

impl Finder {
    pub(crate) fn new(table: Table, session: Rc<Session>) -> Self {
        let probes = RefCell::new(table.columns.iter().map(|_| Weak::new()).collect());
        Self { table, session, plans: RefCell::default(), facts: RefCell::default(), probes }
    }

    #[inline]
    fn knowledge<'k>(&'k self, view: &'k View) -> Result<Knowledge<'k>> {
        Knowledge::of(&self.table, view, &self.session, &self.facts)
    }

    /// Refuses a soup that is no longer as its columns expect.
    pub(crate) fn require_current(&self, view: &View) -> Result<()> {
        self.knowledge(view).map(drop)
    }

    pub(crate) fn plan(&self, info: &mut IndexInfo) -> Result<()> {
        let source = self.session.peek()?;
        let knowledge = self.knowledge(source.view())?;
        let plan = plan::choose(&knowledge, info)?;
        info.set_idx_str(&plan.describe(&knowledge))?;
        let mut plans = self.plans.borrow_mut();
        let number = plans.iter().position(|known| *known == plan).unwrap_or(plans.len());
        if number == plans.len() {
            plans.push(plan);
        }
        info.set_idx_num(number as i32);
        Ok(())
    }

    #[inline]
    pub(crate) fn find(
        &self,
        number: usize,
        values: &Filters<'_>,
        space: Workspace<'_, '_>,
    ) -> Result<Rows> {
        let knowledge = self.knowledge(space.view)?;
        let plan = &self.plans.borrow()[number];
        let mut values = Values { all: values, taken: 0 };
        if let [operator @ (Operator::Equal | Operator::Is)] = plan.ids[..] {
            let [least, greatest] = operator.integers(&values.next()?.numeric());
            space.ids.extend((least == greatest && least > 0).then_some(least as u64));
            return Ok(Rows::Candidates);
        }
        if let Some(Hashed { column, place }) = plan.hashed {
            let operand = Values { taken: place, ..values }.next()?;
            if self.find_by_hash(&knowledge, column, &operand, space.ids)? {
                return Ok(Rows::Candidates);
            }
        }
        let mut query = None;
        for term in &plan.terms {
            let predicate = if term.is_list {
                let each = values.next_list(|operand| predicate_of(&knowledge, term, operand))?;
                Predicate::any(each, &self.table.columns[term.column])
            } else {
                predicate_of(&knowledge, term, values.next()?)?
            };
            let is_lookup = plan.terms.len() == 1 && !plan.order.is_promised && !plan.has_offset;
            match &predicate {
                Predicate::Never => return Ok(Rows::Listed),
                Predicate::Equal(key)
                    if is_lookup
                        && let Some(index) = knowledge.index_on(term.column, term.is_caseless) =>
                {
                    let index = match space.index {
                        Some((known, index)) if *known == number => *index,
                        _ => {
                            space
                                .index
                                .insert((number, space.view.index(self.table.soup, &index.name)?))
                                .1
                        }
                    };
                    index.find_ids(key, MAX_LISTED_IDS, space.ids)?;
                    if space.ids.len() < MAX_LISTED_IDS {
                        return Ok(Rows::Listed);
                    }
                    space.ids.clear();
                }
                _ => {}
            }
            let narrowed = self.narrowed(
                space.view,
                query.unwrap_or_else(|| Query::on(self.table.soup)),
                term,
                predicate,
            );
            query = Some(narrowed);
        }
        values.taken += usize::from(plan.hashed.is_some_and(|own| own.place == plan.terms.len()));
        let query = query.unwrap_or_else(|| Query::on(self.table.soup));
        self.in_order(&knowledge, plan, query, values, space.ids)
    }

    fn narrowed(
        &self,
        view: &View,
        query: Query<'static>,
        term: &Term,
        predicate: Predicate,
    ) -> Query<'static> {
        let column = &self.table.columns[term.column];
        let Some(condition) = predicate.into_condition(column) else { return query };
        let narrowed = query.clone().matching(condition);
        // SQLite checks the rows of such a column anyway.
        if column.is_opaque && !column.is_certain && narrowed.run(view).explain().is_err() {
            return query;
        }
        if term.is_caseless { narrowed.caseless() } else { narrowed }
    }

    /// Says `false` while a scan is cheaper.
    fn find_by_hash(
        &self,
        knowledge: &Knowledge<'_>,
        column: usize,
        operand: &Cell<'_>,
        ids: &mut Vec<u64>,
    ) -> Result<bool> {
        let known = &mut self.probes.borrow_mut()[column];
        let probes = known.upgrade().unwrap_or_else(|| {
            let new = Rc::<RefCell<Probes>>::default();
            self.session.keep_for_statement(new.clone());
            *known = Rc::downgrade(&new);
            new
        });
        let mut probes = probes.borrow_mut();
        let version = knowledge.version();
        if probes.version != version {
            *probes = Probes { version, ..Probes::default() };
        }
        if probes.scans < SCANS_BEFORE_HASHING {
            probes.scans += 1;
            return Ok(false);
        }
        let index = match &mut probes.index {
            Some(index) => index,
            none => none.insert(HashIndex::build(
                knowledge.view,
                self.table.soup,
                &self.table.columns[column],
            )?),
        };
        index.find(operand, ids);
        Ok(true)
    }

    fn in_order(
        &self,
        knowledge: &Knowledge<'_>,
        plan: &Plan,
        query: Query<'static>,
        mut values: Values<'_>,
        ids: &mut Vec<u64>,
    ) -> Result<Rows> {
        let [mut least, mut greatest] = [1, i64::MAX];
        for operator in &plan.ids {
            let [low, high] = operator.integers(&values.next()?.numeric());
            [least, greatest] = [least.max(low), greatest.min(high)];
        }
        let limit = values.next_count(plan.has_limit)?;
        let offset = values.next_count(plan.has_offset)?.unwrap_or(0);
        let part = |query: Query<'static>, offset| {
            limit.into_iter().fold(query.offset(offset), Query::limit)
        };
        let Order { keys, is_reversed, is_promised } = &plan.order;

        let Some(&(first, is_descending)) = keys.first() else {
            let query = self.ordered(query, &[], *is_reversed);
            return Ok(match &plan.terms[..] {
                _ if least > greatest => Rows::Listed,
                _ if !plan.ids.is_empty() => Rows::Within {
                    query: query.into(),
                    ids: least as u64..=greatest as u64,
                    is_reversed: *is_reversed,
                },
                // In the index's own order, the first row comes without a look at the others.
                [first, ..] if !is_promised && is_one_indexed_range(knowledge, &plan.terms)? => {
                    Rows::Results(
                        (part(self.ordered(query, &[(first.column, false)], false), offset), None)
                            .into(),
                    )
                }
                _ => Rows::Results((part(query, offset), None).into()),
            });
        };
        let Some(subject) = knowledge.subject(first, true)?.filter(|own| own.has_order()) else {
            self.sort_ids(knowledge.view, query, &plan.order, ids)?;
            return Ok(Rows::Listed);
        };
        if plan.is_distinct && subject.has_plain_order() {
            self.list_distinct(knowledge.view, subject, ids)?;
            return Ok(Rows::Listed);
        }
        let excludes_null = |term: &Term| {
            term.column == first && !matches!(term.operator, Operator::Is | Operator::IsNull)
        };
        if !subject.column.may_show_null() || plan.terms.iter().any(excludes_null) {
            return Ok(Rows::Results(
                (part(self.ordered(query, keys, *is_reversed), offset), None).into(),
            ));
        }
        // SQL has NULL before all values, and the store after them in either direction.
        let only = |predicate: Predicate| {
            predicate
                .into_condition(subject.column)
                .into_iter()
                .fold(query.clone(), Query::matching)
        };
        let nulls = self.ordered(only(subject.is_null()), &keys[1..], *is_reversed);
        let others = self.ordered(only(subject.is_not_null()), keys, *is_reversed);
        let [earlier, later] = if is_descending { [others, nulls] } else { [nulls, others] };
        let passed = if offset > 0 { earlier.run(knowledge.view).count()? } else { 0 };
        Ok(Rows::Results(
            (part(earlier, offset), Some(part(later, offset.saturating_sub(passed)))).into(),
        ))
    }

    pub(crate) fn is_distinct(&self, plan: usize) -> bool {
        self.plans.borrow()[plan].is_distinct
    }

    /// The rows of a distinct plan from `current` on, with none left out.
    #[cold]
    pub(crate) fn find_every_row(
        &self,
        plan: usize,
        current: u64,
        space: Workspace<'_, '_>,
    ) -> Result<Rows> {
        self.sort_ids(
            space.view,
            Query::on(self.table.soup),
            &self.plans.borrow()[plan].order,
            space.ids,
        )?;
        space.ids.drain(..space.ids.iter().position(|&id| id == current).unwrap_or(0));
        Ok(Rows::Listed)
    }

    /// Lists one row for each value of a column, by a jump in its index to each.
    fn list_distinct(&self, view: &View, subject: Subject<'_>, ids: &mut Vec<u64>) -> Result<()> {
        let path = &subject.column.path;
        let only = |predicate: Predicate| {
            predicate
                .into_condition(subject.column)
                .into_iter()
                .fold(view.query(self.table.soup), Query::matching)
        };
        ids.extend(only(subject.is_null()).first()?.map(|entry| entry.id()));
        let mut rest = only(subject.is_not_null());
        while let Some(entry) = rest.order_by(path).first()? {
            ids.push(entry.id());
            rest = view.query(self.table.soup).gt(path, entry.get(path).decode::<OwnedValue>()?);
        }
        Ok(())
    }

    fn ordered(
        &self,
        mut query: Query<'static>,
        keys: &[(usize, bool)],
        is_reversed: bool,
    ) -> Query<'static> {
        for &(column, is_descending) in keys {
            let path = &self.table.columns[column].path;
            query = if is_descending == is_reversed {
                query.order_by(path)
            } else {
                query.order_by(Descending(path))
            };
        }
        if is_reversed { query.reverse() } else { query }
    }

    /// For a column that has come to hold mixed types, or has lost its index, since its order was promised.
    #[cold]
    fn sort_ids(
        &self,
        view: &View,
        query: Query<'static, OwnedValue>,
        order: &Order,
        ids: &mut Vec<u64>,
    ) -> Result<()> {
        let (column, is_descending) = order.keys[0];
        let mut rows = Vec::new();
        for entry in self.ordered(query, &[], order.is_reversed).run(view) {
            let entry = entry?;
            rows.push((self.table.columns[column].read(view, entry)?, entry.id()));
        }
        rows.sort_by(|(a, _), (b, _)| if is_descending { b.compare(a) } else { a.compare(b) });
        ids.extend(rows.into_iter().map(|(_, id)| id));
        Ok(())
    }
}

#[inline]
fn predicate_of(knowledge: &Knowledge<'_>, term: &Term, operand: Cell<'_>) -> Result<Predicate> {
    let Some(subject) = knowledge.subject(term.column, term.operator.is_range())? else {
        return Ok(Predicate::Always);
    };
    // A text that is spelled out has no affinity, and so converts nothing.
    let is_plain_text = term.is_literal && matches!(operand, Cell::Text(_));
    let may_convert = || Ok(!is_plain_text && knowledge.has_numeric_text(term.column)?);
    subject.predicate(knowledge.view, term.operator, operand, may_convert)
}

fn is_one_indexed_range(knowledge: &Knowledge<'_>, terms: &[Term]) -> Result<bool> {
    let column = terms[0].column;
    Ok(terms.iter().all(|term| term.column == column && term.operator.is_range())
        && knowledge.index_on(column, false).is_some()
        && knowledge.subject(column, true)?.is_some_and(|subject| subject.has_order()))
}
