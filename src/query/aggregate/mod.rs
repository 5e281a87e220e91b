//! Counting a query's results by group, and their sums, means, least and greatest values.
//!
//! Each thread keeps its groups in a hash table. A table that outgrows its share of the budget moves them to a sort by
//! their keys, which can spill, and starts afresh. The parts of one group then meet in that sort, and are merged.

mod floats;
mod from_index;
mod grouping;
mod having;
mod keys;
mod payload;
mod running;
mod sum;
mod tally;

use std::borrow::Cow;

use parking_lot::Mutex;

pub(crate) use self::grouping::{
    AggregateSpec, Function, GroupSpec, Input, KeySpec, Period, Totals,
};
use self::having::Having;
use self::keys::GroupKeys;
use self::running::{Argument, shown};
use self::tally::{Groups, merge_sorted};
use super::compile::Compiler;
use super::plan::{Goal, Plan};
use super::sort::Sorter;
use super::spec::{Order, SortField, Spec};
use super::state::State;
use crate::error::Result;
use crate::heap::{Field, Path, Reading};
use crate::model::OwnedValue;

/// Whether neither a field's path nor a description says how its text is read.
pub(crate) fn is_unread(state: &State, spec: &Spec<'_>, field: &Field) -> Result<bool> {
    let (field, _) = Compiler::new(state, spec)?.field(field, [])?;
    Ok(field.as_path().is_some_and(|path| *path.reading() == Reading::Plain))
}

/// Shows `visit` each group that is wanted, in order.
pub(crate) fn aggregate(
    state: &State,
    spec: &Spec<'_>,
    grouping: &GroupSpec<'_>,
    visit: &mut dyn FnMut(Totals) -> Result<()>,
) -> Result<()> {
    let compiler = Compiler::new(state, spec)?;
    let keys = GroupKeys::new(&compiler, &grouping.keys, spec.collation)?;
    let arguments = grouping.aggregates.iter().map(|own| Argument::new(&compiler, own));
    let arguments: Vec<_> = arguments.collect::<Result<_>>()?;
    let mut having =
        Having::new(state, &compiler, grouping, &keys, &arguments, spec.budget_bytes / 2)?;
    for_each_group(state, spec, &keys, &arguments, |group| having.add(group, visit))?;
    having.finish(visit)
}

/// Shows `visit` every group, in the order of their keys.
fn for_each_group(
    state: &State,
    spec: &Spec<'_>,
    keys: &GroupKeys,
    arguments: &[Argument],
    visit: impl FnMut(Totals) -> Result<()>,
) -> Result<()> {
    if let [KeySpec::Field(by)] = &keys.parts[..]
        && let Some(groups) = from_index::groups(state, spec, by, arguments)?
    {
        return groups.into_iter().try_for_each(visit);
    }
    // The order only matters if it decides which results there are.
    let spec = if spec.is_limited() { Cow::Borrowed(spec) } else { spec.for_counting() };
    let plan = Plan::new(state, &spec, Goal::Read)?;
    let soup = plan.logical.soup;
    let overflow = Mutex::new(Sorter::new(usize::MAX, false, spec.budget_bytes / 2));
    let table_bytes = spec.budget_bytes / 2 / spec.threads;
    let start = || Ok(Groups::new(keys, arguments));
    let mut tables = plan.fold(state, spec.threads, start, |table, objects, rows| {
        table.add_rows(objects, soup, rows)?;
        if table.size() > table_bytes { table.move_to(&mut overflow.lock()) } else { Ok(()) }
    })?;
    let mut overflow = overflow.into_inner();
    if overflow.is_empty() && tables.len() == 1 {
        return tables.remove(0).finish(visit);
    }
    for mut table in tables {
        table.move_to(&mut overflow)?;
    }
    merge_sorted(overflow, arguments, visit)
}

/// The least or the greatest value at a field, if an index leads to it without reading every result.
pub(crate) fn extreme_by_index(
    state: &State,
    spec: &Spec<'_>,
    function: Function,
    field: &Field,
) -> Result<Option<OwnedValue>> {
    let is_descending = match function {
        _ if spec.order_decides_results() || field.as_path().is_some_and(Path::has_each) => {
            return Ok(None);
        }
        Function::Min => false,
        Function::Max => true,
        Function::Sum | Function::Mean => return Ok(None),
    };
    let order = Order::Fields(vec![SortField::new(field.clone(), is_descending)]);
    let first = Spec { order, is_reversed: false, limit: Some(1), ..spec.clone() };
    let plan = Plan::new(state, &first, Goal::List)?;
    if plan.root.sorts_all() {
        return Ok(None);
    }
    let mut extreme = OwnedValue::Null;
    plan.for_each_entry(state, |entry| {
        extreme = shown(entry.first_at(field)?)?;
        Ok(())
    })?;
    Ok(Some(extreme))
}
