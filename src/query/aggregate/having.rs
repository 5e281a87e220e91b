//! The conditions, the order and the limit of groups.
//!
//! Each group is written as a dict of its key, its count and its aggregates. So the predicates and the sort that serve
//! entries serve groups too.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::grouping::{Function, GroupSpec, KeySpec, Period, Totals};
use super::keys::GroupKeys;
use super::payload::{self, Tagged};
use super::running::Argument;
use crate::error::Result;
use crate::heap::{Arena, Field, Path, Reading, Serialized};
use crate::index::key::MISSING;
use crate::model::OwnedValue;
use crate::pages::Row;
use crate::query::compile::{ColumnOrigin, Compiler, GroupColumn, bad_query};
use crate::query::logical::Logical;
use crate::query::operand::OperandLinker;
use crate::query::sort::Sorter;
use crate::query::spec::Order;
use crate::query::state::State;

const MAX_ARENA_BYTES: usize = 1 << 16;

/// Compiled before any entry is read, so that a mistake is told at once.
pub(super) struct Having<'h, 'f> {
    state: &'h State,
    spec: &'h GroupSpec<'f>,
    logical: Logical<'f>,
    arena: Arena,
    looks_at_key: bool,
    /// How many groups have passed the conditions.
    passed: u64,
    /// `None` if they come in order already.
    sorter: Option<Sorter>,
}

/// A group, and whether its key is looked at. That is the dearest part to write.
struct AsDict<'g>(&'g GroupSpec<'g>, &'g Totals, bool);

impl Serialize for AsDict<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(spec, totals, has_key) = self;
        let mut dict = serializer.serialize_map(None)?;
        if *has_key {
            dict.serialize_entry("key", &totals.key)?;
        }
        dict.serialize_entry("count", &totals.count)?;
        for (aggregate, value) in spec.aggregates.iter().zip(&totals.values) {
            dict.serialize_entry(&aggregate.name, value)?;
        }
        dict.end()
    }
}

impl<'h, 'f> Having<'h, 'f> {
    pub(super) fn new(
        state: &'h State,
        compiler: &Compiler<'_>,
        spec: &'h GroupSpec<'f>,
        keys: &GroupKeys,
        arguments: &[Argument],
        budget_bytes: usize,
    ) -> Result<Self> {
        let compiler = compiler.for_groups(columns(spec, keys, arguments)?);
        let order = spec.order.iter().map(|sort| Ok(compiler.sort_field(sort)?.0));
        let logical = Logical {
            soup: compiler.soup(),
            predicates: compiler.predicates(&spec.having)?,
            collation: keys.collation,
            order: Order::Fields(order.collect::<Result<_>>()?),
            may_refuse_later_field: false,
            is_reversed: spec.is_reversed,
            ordering_index: None,
            ranking: None,
            budget_bytes,
        };
        let most = spec.limit.map_or(u64::MAX, |limit| limit.saturating_add(spec.offset));
        let sorter = (spec.is_reversed || !spec.order.is_empty())
            .then(|| Sorter::new(most as usize, spec.is_reversed, budget_bytes));
        let key = Path::new().key("key");
        let is_in_key = |field: &Field| field.as_path().is_some_and(|own| own.starts_with(&key));
        let looks_at_key = logical.order.fields().any(is_in_key)
            || logical.predicates.iter().any(|own| own.looks_at(&is_in_key));
        Ok(Self { state, spec, logical, arena: Arena::default(), looks_at_key, passed: 0, sorter })
    }

    /// The groups have to come in the order of their keys, which also breaks ties.
    pub(super) fn add(
        &mut self,
        totals: Totals,
        visit: &mut dyn FnMut(Totals) -> Result<()>,
    ) -> Result<()> {
        let Self { state, spec, logical, arena, .. } = self;
        if arena.space().len() > MAX_ARENA_BYTES {
            *arena = std::mem::take(arena).recycled();
        }
        let mut group = None;
        if !spec.having.is_empty() || !spec.order.is_empty() {
            let dict = Serialized(&AsDict(spec, &totals, self.looks_at_key));
            let root = arena.write_root(&OperandLinker(state.catalog()), dict)?;
            let row = Row { id: self.passed, space: arena.space(), place: root.into() };
            if !logical.passes(state, *group.insert(state.entry_of(logical.soup, row)))? {
                return Ok(());
            }
        }
        let position = self.passed;
        self.passed += 1;
        let Some(sorter) = &mut self.sorter else {
            let is_wanted = position
                .checked_sub(spec.offset)
                .is_some_and(|own| own < spec.limit.unwrap_or(u64::MAX));
            return if is_wanted { visit(totals) } else { Ok(()) };
        };
        let first_part = match &totals.key {
            OwnedValue::Array(parts) if spec.keys.len() > 1 => &parts[0],
            only => only,
        };
        let has_no_key = *first_part == OwnedValue::Null;
        let write_key = |key: &mut Vec<u8>| match group {
            Some(group) if !spec.order.is_empty() => logical.write_sort_key(group, key),
            // As with entries, null is last in reverse too.
            _ => {
                key.extend(has_no_key.then_some(MISSING));
                Ok(true)
            }
        };
        sorter.add_with_payload(position, write_key, |out| {
            let Totals { key, count, values } = totals;
            let values = Vec::from_iter(values.into_iter().map(Tagged::from));
            payload::write(&(Tagged::from(key), count, values), out);
        })
    }

    pub(super) fn finish(self, visit: &mut dyn FnMut(Totals) -> Result<()>) -> Result<()> {
        let Some(sorter) = self.sorter else { return Ok(()) };
        let mut position = 0;
        sorter.for_each(|record| {
            position += 1;
            if position <= self.spec.offset {
                return Ok(());
            }
            let (key, count, values): (Tagged, u64, Vec<Tagged>) = payload::read(record.payload)?;
            let values = values.into_iter().map(Into::into).collect();
            visit(Totals { key: key.into(), count, values })
        })
    }
}

/// The values in a group's dict.
fn columns(
    spec: &GroupSpec<'_>,
    keys: &GroupKeys,
    arguments: &[Argument],
) -> Result<Vec<GroupColumn>> {
    let column = |path: Path, reading: &Reading, origin| GroupColumn {
        path: path.read_as(reading.clone()),
        origin,
    };
    let stored = |path: Path, field: &Field| {
        let origin =
            field.as_path().map_or(ColumnOrigin::Computed, |own| ColumnOrigin::Stored(own.clone()));
        column(path, field.reading(), origin)
    };
    let number = |path| column(path, &Reading::Number, ColumnOrigin::Computed);
    let mut columns = vec![number(Path::new().key("count"))];
    let key = Path::new().key("key");
    if keys.parts.len() != 1 {
        columns.push(column(key.clone(), &Reading::Plain, ColumnOrigin::Computed));
    }
    for (position, part) in keys.parts.iter().enumerate() {
        let path = if keys.parts.len() == 1 { key.clone() } else { key.clone().index(position) };
        columns.push(match part {
            KeySpec::Field(field) => stored(path, field),
            KeySpec::Period(_, Period::Year, _) => number(path),
            KeySpec::Period(..) => column(path, &Reading::Plain, ColumnOrigin::Computed),
            KeySpec::Closure(_, field) => column(path, field.reading(), ColumnOrigin::Closure),
        });
    }
    // Those of `group_by` have no names.
    for (aggregate, argument) in
        spec.aggregates.iter().zip(arguments).filter(|(own, _)| !own.name.is_empty())
    {
        let path = Path::new().key(&aggregate.name);
        if columns.iter().any(|other| other.path.has_steps_of(&path)) {
            return Err(bad_query(format!(
                "a group has two values with the name {:?}",
                aggregate.name
            )));
        }
        columns.push(match (argument.function, argument.field()) {
            (Function::Min | Function::Max, Some(field)) => stored(path, field),
            (Function::Sum, Some(field)) if *field.reading() == Reading::Duration => {
                column(path, &Reading::Duration, ColumnOrigin::Computed)
            }
            _ => number(path),
        });
    }
    Ok(columns)
}
