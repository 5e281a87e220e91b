//! Choosing among the constraints and the order that SQLite offers, and telling it what that will cost.

use std::fmt::Write;

use rusqlite::vtab::{DistinctMode, IndexConstraintOp, IndexFlags, IndexInfo};
use smolsoup::Condition;

use super::knowledge::Knowledge;
use super::predicate::{Class, Operator};
use crate::cell::Cell;
use crate::collations::{BUILT_IN, NOCASE};
use crate::error::Result;
use crate::table::Table;

/// Earlier releases offer a limit or an offset in some statements where it does not apply to the table alone.
const FIRST_RELEASE_WITH_SOUND_LIMITS: i32 = 3_046_000;
/// SQLite has one bit for the use of all the columns from this one on.
const LAST_TRACKED_COLUMN: usize = 63;
/// A jump to the next key of an index costs about as much as giving this many rows.
const ROWS_PER_JUMP: f64 = 40.0;
/// With no more rows than this for a key, a lookup that SQLite checks is quicker than planning a query.
const FEW_ROWS: f64 = 32.0;

/// How a cursor finds its rows. Its values come in the order of the fields here.
#[derive(Default, PartialEq)]
pub(super) struct Plan {
    pub(super) terms: Vec<Term>,
    pub(super) hashed: Option<Hashed>,
    /// Constraints on the id. An equality is all that there is.
    pub(super) ids: Vec<Operator>,
    pub(super) has_limit: bool,
    pub(super) has_offset: bool,
    pub(super) order: Order,
    /// Whether one row is enough for each value of the order's only key, unless SQLite turns out to read the rowid.
    pub(super) is_distinct: bool,
}

/// An equality on a column that has no index, for when it is asked again and again.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Hashed {
    pub(super) column: usize,
    /// The place of its value: that of its term, or the one after all the terms.
    pub(super) place: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Term {
    pub(super) column: usize,
    pub(super) operator: Operator,
    /// Whether the statement spells its value out, so that it has no affinity.
    pub(super) is_literal: bool,
    pub(super) is_caseless: bool,
    /// Whether its value is the whole list of an `IN`.
    pub(super) is_list: bool,
}

#[derive(Default, PartialEq)]
pub(super) struct Order {
    /// Each column, and whether it descends. The id breaks their ties.
    pub(super) keys: Vec<(usize, bool)>,
    /// Whether the id descends.
    pub(super) is_reversed: bool,
    /// Whether SQLite counts on it.
    pub(super) is_promised: bool,
}

/// A usable constraint.
struct Offer {
    /// Its place among SQLite's.
    number: usize,
    /// `None` for the id.
    column: Option<usize>,
    operator: Operator,
    collation: String,
    literal: Option<Cell<'static>>,
    is_list: bool,
}

/// An offer that the store can be asked for.
struct Taken<'o> {
    offer: &'o Offer,
    term: Term,
    is_exact: bool,
    /// How many rows it leaves, if an index can find them.
    indexed_rows: Option<f64>,
}

pub(super) fn choose(knowledge: &Knowledge<'_>, info: &mut IndexInfo) -> Result<Plan> {
    let offers = offers(knowledge.table, info)?;
    let mut arguments = Arguments { info, count: 0 };
    if let Some(offer) =
        offers.iter().find(|offer| offer.column.is_none() && offer.operator.is_equality())
    {
        arguments.take(offer.number, true);
        info.set_idx_flags(IndexFlags::SQLITE_INDEX_SCAN_UNIQUE);
        info.set_estimated_rows(1);
        info.set_estimated_cost(3.0);
        return Ok(Plan { ids: vec![offer.operator], ..Plan::default() });
    }

    let mut taken = Vec::new();
    for offer in &offers {
        taken.extend(take(knowledge, offer)?);
    }
    let is_one_lookup = keep_only_a_lookup(knowledge, &mut taken);
    let id_bounds = Vec::from_iter(
        offers.iter().filter(|offer| offer.column.is_none() && offer.operator.is_range()),
    );
    let entries = knowledge.entry_count()?.max(1) as f64;
    let found =
        rows_by_indexes(knowledge, &taken)?.min(entries * 0.25_f64.powi(id_bounds.len() as i32));
    let hashed = offers.iter().find(|offer| found > FEW_ROWS && can_be_hashed(knowledge, offer));

    let mut plan = Plan { terms: taken.iter().map(|own| own.term).collect(), ..Plan::default() };
    for own in &taken {
        arguments.take(own.offer.number, own.is_exact && hashed.is_none());
        // Given one value at a time, SQLite would check each row without the affinity of the list.
        if own.term.is_list {
            arguments.info.set_in_constraint(own.offer.number, true)?;
        }
    }
    if let Some(&Offer { number, column: Some(column), .. }) = hashed {
        let as_term = taken.iter().position(|own| own.offer.number == number);
        plan.hashed = Some(Hashed { column, place: as_term.unwrap_or(taken.len()) });
        if as_term.is_none() {
            arguments.take(number, false);
        }
    }
    for offer in id_bounds {
        plan.ids.push(offer.operator);
        arguments.take(offer.number, false);
    }
    if hashed.is_none() && !is_one_lookup {
        take_order_and_limit(knowledge, &taken, &mut plan, &mut arguments)?;
    }

    if let [(column, false)] = plan.order.keys[..] {
        plan.is_distinct = offers.is_empty()
            && !plan.has_limit
            && !plan.order.is_reversed
            && is_worth_jumping(knowledge, column, info)?;
    }

    let unindexed = taken.iter().filter(|own| own.indexed_rows.is_none());
    let rows = unindexed
        .fold(found, |rows, own| rows * if own.term.operator.is_equality() { 0.1 } else { 0.5 });
    let cost = match hashed {
        Some(_) => found / 10.0,
        None if found < entries => 10.0 + 3.0 * found,
        None => 1.0 + 2.0 * entries - plan.terms.len().min(1) as f64,
    };
    info.set_estimated_rows(if hashed.is_some() { rows.min(FEW_ROWS) } else { rows }.ceil() as i64);
    info.set_estimated_cost(cost);
    info.set_order_by_consumed(plan.order.is_promised);
    Ok(plan)
}

/// Whether a statement wants only the distinct values of a column, and those are few.
fn is_worth_jumping(knowledge: &Knowledge<'_>, column: usize, info: &IndexInfo) -> Result<bool> {
    let wants_only_those =
        matches!(info.distinct(), DistinctMode::Distinct | DistinctMode::DistinctOrdered)
            && knowledge.subject(column, true)?.is_some_and(|subject| subject.has_plain_order())
            && column < LAST_TRACKED_COLUMN
            && info.col_used() == 1 << column
            && info.num_of_order_by() == 1;
    match knowledge.index_on(column, false).filter(|_| wants_only_those) {
        Some(index) => Ok(knowledge.rows_per_key(column, index)? > ROWS_PER_JUMP),
        None => Ok(false),
    }
}

struct Arguments<'a> {
    info: &'a mut IndexInfo,
    count: i32,
}

impl Arguments<'_> {
    /// Asks for a constraint's value. Unless `is_exact`, SQLite checks it again.
    fn take(&mut self, constraint: usize, is_exact: bool) {
        self.count += 1;
        let mut usage = self.info.constraint_usage(constraint);
        usage.set_argv_index(self.count);
        usage.set_omit(is_exact);
    }
}

fn column_or_id(table: &Table, column: i32) -> Option<usize> {
    usize::try_from(column).ok().filter(|&own| !table.columns[own].is_id())
}

fn offers(table: &Table, info: &IndexInfo) -> Result<Vec<Offer>> {
    let mut offers = Vec::new();
    for (number, constraint) in info.constraints().enumerate().filter(|(_, own)| own.is_usable()) {
        let Some(operator) = Operator::of(constraint.operator()) else { continue };
        offers.push(Offer {
            number,
            column: column_or_id(table, constraint.column()),
            operator,
            collation: info.collation(number)?.into(),
            literal: info.rhs_value(number)?.map(Cell::of_sql).transpose()?.map(Cell::into_owned),
            is_list: info.is_in_constraint(number)?,
        });
    }
    Ok(offers)
}

fn take<'o>(knowledge: &Knowledge<'_>, offer: &'o Offer) -> Result<Option<Taken<'o>>> {
    let Offer { column: Some(column), operator, .. } = *offer else { return Ok(None) };
    let Some(subject) = knowledge.subject(column, operator.is_range())? else { return Ok(None) };
    let is_caseless = subject.class == Class::Text
        && operator.is_equality()
        && offer.collation.eq_ignore_ascii_case(NOCASE)
        && knowledge.index_on(column, true).is_some();
    let collation = if subject.column.is_certain { subject.class } else { Class::Mixed };
    let agrees =
        operator.is_about_null() || collation.agrees_with(&offer.collation, subject.column);
    let is_of_use = match subject.class {
        Class::Mixed => operator.is_equality(),
        Class::Variant => !operator.is_range(),
        _ => true,
    };
    if !is_of_use || !(agrees || is_caseless) {
        return Ok(None);
    }
    let entries = knowledge.entry_count()? as f64;
    let indexed_rows = match knowledge.index_on(column, is_caseless) {
        None => None,
        Some(index) if operator.is_equality() => Some(knowledge.rows_per_key(column, index)?),
        Some(_) if operator == Operator::IsNotNull => Some(entries),
        Some(_) => Some(entries / 4.0),
    };
    let term = Term {
        column,
        operator,
        is_literal: offer.literal.is_some(),
        is_caseless,
        is_list: offer.is_list,
    };
    let is_exact = !is_caseless && subject.is_exact(operator, offer.literal.as_ref());
    Ok(Some(Taken { offer, term, is_exact, indexed_rows }))
}

/// If one equality finds few rows, that is all that the store is asked for. Says whether it is so.
fn keep_only_a_lookup(knowledge: &Knowledge<'_>, taken: &mut Vec<Taken<'_>>) -> bool {
    let has_compound_index = |column| {
        knowledge.indexes.iter().any(|index| index.columns.len() > 1 && index.columns[0] == column)
    };
    // A query ignores case in all its conditions or in none.
    let is_enough = |own: &Taken<'_>| {
        own.term.is_caseless
            || own.term.operator.is_equality()
                && own.indexed_rows.is_some_and(|rows| {
                    rows <= 1.0 || rows <= FEW_ROWS && !has_compound_index(own.term.column)
                })
    };
    let rows = |&place: &usize| taken[place].indexed_rows.unwrap_or(f64::MAX);
    let best = (0..taken.len())
        .filter(|&place| is_enough(&taken[place]))
        .min_by(|a, b| rows(a).total_cmp(&rows(b)));
    if let Some(best) = best {
        *taken = vec![taken.swap_remove(best)];
    }
    best.is_some()
}

/// About how many rows the best index leaves, or else all.
fn rows_by_indexes(knowledge: &Knowledge<'_>, taken: &[Taken<'_>]) -> Result<f64> {
    let entries = knowledge.entry_count()?.max(1) as f64;
    let mut least = entries;
    for index in knowledge.indexes.iter() {
        let on = |column: usize| {
            taken.iter().filter(move |own| {
                own.term.column == column && own.term.is_caseless == index.is_caseless
            })
        };
        let is_fixed = |&column: &usize| on(column).any(|own| own.term.operator.is_equality());
        let fixed = index.columns.iter().take_while(|column| is_fixed(column)).count();
        let first = Vec::from_iter(on(index.columns[0]));
        let guess = first
            .iter()
            .fold(entries, |rows, own| rows * own.indexed_rows.unwrap_or(entries) / entries);
        let rows = match fixed {
            _ if first.is_empty() => entries,
            _ if index.is_unique && fixed == index.columns.len() => 1.0,
            _ => {
                counted_rows(knowledge, &first)?.unwrap_or(guess)
                    / 4_f64.powi(fixed.saturating_sub(1) as i32)
            }
        };
        least = least.min(rows.max(1.0));
    }
    Ok(least)
}

/// The number of rows for some terms on an indexed column, if their values are known already.
fn counted_rows(knowledge: &Knowledge<'_>, terms: &[&Taken<'_>]) -> Result<Option<f64>> {
    let mut conditions = Vec::new();
    for Taken { offer, term, .. } in terms {
        let operand = offer.literal.clone().or(term.operator.is_about_null().then_some(Cell::Null));
        let subject = knowledge.subject(term.column, term.operator.is_range())?;
        let Some((operand, subject)) =
            operand.zip(subject).filter(|(_, own)| !term.is_caseless && own.key().is_none())
        else {
            return Ok(None);
        };
        let predicate = subject.predicate(knowledge.view, term.operator, operand, || Ok(false))?;
        conditions.extend(predicate.into_condition(subject.column));
    }
    Ok(knowledge.count(Condition::all(conditions))?.map(|count| count as f64))
}

fn can_be_hashed(knowledge: &Knowledge<'_>, offer: &Offer) -> bool {
    let is_built_in = BUILT_IN.iter().any(|name| name.eq_ignore_ascii_case(&offer.collation));
    let is_served = |column| {
        let is_caseless = offer.collation.eq_ignore_ascii_case(NOCASE);
        knowledge.index_on(column, is_caseless).is_some()
            && take(knowledge, offer).is_ok_and(|own| own.is_some())
    };
    offer.operator.is_equality()
        && offer.literal.is_none()
        && !offer.is_list
        && offer.column.is_some_and(|column| {
            !is_served(column)
                && (is_built_in || knowledge.table.columns[column].has_big_integers())
        })
}

fn take_order_and_limit(
    knowledge: &Knowledge<'_>,
    taken: &[Taken<'_>],
    plan: &mut Plan,
    arguments: &mut Arguments<'_>,
) -> Result<()> {
    let info = &*arguments.info;
    let place_of =
        |wanted| info.constraints().position(|own| own.is_usable() && own.operator() == wanted);
    let limit = place_of(IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_LIMIT);
    let offset = place_of(IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_OFFSET);
    let others = info.constraints().count() - [limit, offset].iter().flatten().count();
    // SQLite must have no row to drop.
    let is_decided =
        others == taken.len() && taken.iter().all(|own| own.is_exact && !own.offer.is_list);
    let mut can_limit = limit.is_some()
        && is_decided
        && rusqlite::version_number() >= FIRST_RELEASE_WITH_SOUND_LIMITS;

    if info.num_of_order_by() > 0 {
        let order = wanted_order(knowledge, taken, info)?;
        // The class of any other may change before the statement runs, and then it is sorted here.
        let is_certain = |&(column, _): &(usize, bool)| {
            Class::promised(&knowledge.table.columns[column])
                .is_some_and(|class| !matches!(class, Class::Reference(_)))
        };
        can_limit &= order.as_ref().is_some_and(|own| own.keys.iter().all(is_certain));
        plan.order =
            order.filter(|own| can_limit || is_indexed(knowledge, taken, own)).unwrap_or_default();
    }
    if can_limit {
        plan.has_limit = true;
        plan.has_offset = offset.is_some();
        for constraint in [limit, offset].into_iter().flatten() {
            arguments.take(constraint, true);
        }
    }
    Ok(())
}

/// `None` unless the store can give just that order.
fn wanted_order(
    knowledge: &Knowledge<'_>,
    taken: &[Taken<'_>],
    info: &IndexInfo,
) -> Result<Option<Order>> {
    let is_fixed = |column| {
        taken.iter().any(|own| {
            own.term.column == column
                && own.term.operator == Operator::Equal
                && own.is_exact
                && !own.offer.is_list
        })
    };
    let mut order = Order { is_promised: true, ..Order::default() };
    for key in info.order_bys() {
        let is_descending = key.is_order_by_desc();
        let Some(column) = column_or_id(knowledge.table, key.column()) else {
            order.is_reversed = is_descending;
            break;
        };
        let subject = knowledge.subject(column, true)?;
        let Some(subject) =
            subject.filter(|own| own.class.agrees_with(&own.column.collation, own.column))
        else {
            return Ok(None);
        };
        if is_fixed(column) {
            continue;
        }
        let is_checked_later = |column: usize| {
            Class::promised(&knowledge.table.columns[column])
                != knowledge.subject(column, true).ok().flatten().map(|own| own.class)
        };
        // SQL has NULL first, and the store last. Only the first key can make up for that.
        let fits = match order.keys.first() {
            None => true,
            Some(&(first, _)) => {
                !subject.column.may_show_null()
                    && !is_checked_later(first)
                    && !is_checked_later(column)
            }
        };
        if !fits || !subject.has_order() {
            return Ok(None);
        }
        order.is_reversed = order.keys.first().map_or(is_descending, |&(_, first)| first);
        order.keys.push((column, is_descending));
    }
    Ok(Some(order))
}

/// Whether an index has the first key of an order, at its start or after columns that are fixed.
fn is_indexed(knowledge: &Knowledge<'_>, taken: &[Taken<'_>], order: &Order) -> bool {
    let Some(&(first, _)) = order.keys.first() else { return true };
    let is_fixed = |column: usize| {
        taken.iter().any(|own| own.term.column == column && own.term.operator.is_equality())
    };
    let serves = |columns: &[usize]| {
        columns.iter().find(|&&column| column == first || !is_fixed(column)) == Some(&first)
    };
    knowledge.indexes.iter().any(|index| !index.is_caseless && serves(&index.columns))
}

impl Plan {
    /// What `EXPLAIN QUERY PLAN` shows.
    pub(super) fn describe(&self, knowledge: &Knowledge<'_>) -> String {
        let name = |column: usize| knowledge.table.columns[column].name();
        let mut parts = Vec::new();
        for term in &self.terms {
            let symbol = if term.is_list { "IN" } else { term.operator.symbol() };
            let mut part = format!("{} {symbol}", name(term.column));
            if !term.operator.is_about_null() {
                part += " ?";
            }
            if let Some(index) = knowledge.index_on(term.column, term.is_caseless) {
                _ = write!(part, " (index {})", index.name);
            }
            parts.push(part);
        }
        parts.extend(self.hashed.map(|own| format!("{} = ? (hashed)", name(own.column))));
        parts.extend(self.ids.iter().map(|operator| format!("rowid {} ?", operator.symbol())));
        parts.extend(self.order.is_promised.then(|| "in order".into()));
        parts.extend(self.is_distinct.then(|| "distinct".into()));
        parts.extend(self.has_limit.then(|| "limited".into()));
        parts.join(", ").replace('\0', " ")
    }
}
