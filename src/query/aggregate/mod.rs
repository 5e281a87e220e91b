//! Counting a query's results by group, and their sums, means, least and greatest values.

mod from_index;
mod running;
mod sum;
mod tally;

use self::running::Argument;
pub(crate) use self::running::Function;
use self::tally::Groups;
use super::batches::Batches;
use super::compile::{Compiler, refuse_many_spellings};
use super::plan::Plan;
use super::prepared::for_each_result;
use super::spec::{Order, Spec};
use super::state::State;
use crate::error::Result;
use crate::heap::{Field, Reading};
use crate::model::OwnedValue;

/// Of one group.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Totals {
    pub(crate) key: OwnedValue,
    pub(crate) count: u64,
    /// One for each function.
    pub(crate) values: Vec<OwnedValue>,
}

/// Whether neither a field's path nor a description says how its text is read.
pub(crate) fn is_unread(state: &State, spec: &Spec<'_>, field: &Field) -> Result<bool> {
    let (field, _) = Compiler::new(state, spec)?.field(field, [])?;
    Ok(field.as_path().is_some_and(|path| *path.reading() == Reading::Plain))
}

/// With no `by`, all the results are one group. Groups come in the order of their keys, and null last.
pub(crate) fn aggregate(
    state: &State,
    spec: &Spec<'_>,
    by: Option<&Field>,
    functions: &[(Function, Field)],
) -> Result<Vec<Totals>> {
    let mut compiler = Compiler::new(state, spec)?;
    let by = by
        .map(|given| {
            compiler
                .field(given, [])
                .and_then(|(field, own)| refuse_many_spellings(given, own).map(|()| field))
        })
        .transpose()?;
    let arguments: Vec<_> = functions
        .iter()
        .map(|(function, field)| Argument::new(&mut compiler, *function, field))
        .collect::<Result<_>>()?;
    if let Some(by) = &by
        && let Some(groups) = from_index::groups(state, spec, by, &arguments)?
    {
        return Ok(groups.into_iter().map(|group| group.totals(&arguments)).collect());
    }
    // The order only matters if it decides which results there are.
    let is_ordered = spec.limit.is_some() || matches!(spec.order, Order::Index(_));
    let spec =
        Spec { order: if is_ordered { spec.order.clone() } else { Order::Id }, ..spec.clone() };
    let plan = Plan::new(state, &spec)?;
    let start = || Groups::new(spec.collation, by.as_ref(), &arguments);
    let mut tally = start()?;
    if let Some(batches) = Batches::new(state, &spec, &plan) {
        let parts =
            batches.fold(start, |part, objects, rows| part.add_rows(objects, plan.soup, rows))?;
        let mut parts = parts.into_iter();
        tally = parts.next().unwrap_or(tally);
        for part in parts {
            tally.merge(part)?;
        }
    } else {
        for_each_result(state, plan, spec.limit, |entry| tally.add(entry))?;
    }
    Ok(tally.finish())
}
