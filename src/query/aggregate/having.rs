//! The conditions, the order and the limit of groups.
//!
//! Each group is written as a dict of its key, its count and its aggregates. So the predicates and the sort that serve
//! entries serve groups too.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::grouping::{Function, GroupSpec, KeySpec, Totals};
use super::keys::GroupKeys;
use super::payload::{self, Tagged};
use super::running::Argument;
use crate::error::Result;
use crate::heap::{Arena, Field, Path, Reading, Serialized};
use crate::pages::Row;
use crate::query::compile::{Compiler, bad_query};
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
        let write_key =
            |key: &mut _| group.map_or(Ok(true), |own| logical.write_sort_key(own, key));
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

/// The path of each value in a group's dict, with the way that its text is read.
fn columns(spec: &GroupSpec<'_>, keys: &GroupKeys, arguments: &[Argument]) -> Result<Vec<Path>> {
    let reading_of =
        |field: Option<&Field>| field.map_or(Reading::Plain, |own| own.reading().clone());
    let mut columns = vec![Path::new().key("count"), Path::new().key("key")];
    for (position, part) in keys.parts.iter().enumerate() {
        let path = Path::new().key("key");
        let path = if keys.parts.len() == 1 { path } else { path.index(position) };
        if let KeySpec::Field(field) = part {
            columns.push(path.read_as(reading_of(Some(field))));
        }
    }
    for (aggregate, argument) in spec.aggregates.iter().zip(arguments) {
        let path = Path::new().key(&aggregate.name);
        let is_used = !spec.having.is_empty() || !spec.order.is_empty();
        if is_used && columns.iter().any(|other| other.has_steps_of(&path)) {
            return Err(bad_query(format!(
                "a group has two values with the name {:?}",
                aggregate.name
            )));
        }
        columns.push(path.read_as(match (argument.function, reading_of(argument.field())) {
            (Function::Sum, Reading::Duration) => Reading::Duration,
            (Function::Sum | Function::Mean, _) => Reading::Number,
            (Function::Min | Function::Max, own) => own,
        }));
    }
    Ok(columns)
}
