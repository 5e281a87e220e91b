//! The groups of a query, as far as they have come.
//!
//! A batch of entries is taken in two passes. The first finds each entry's groups. The second goes through the batch once
//! for each aggregate, and so decides only once what to do with its values.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use serde::Deserialize;

use super::grouping::{KeySpec, Totals};
use super::keys::{GroupKeys, KeyValue};
use super::payload;
use super::running::{Argument, Running, Shown};
use crate::engine::{Entry, Objects, Soup};
use crate::error::Result;
use crate::heap::{Field, KnownValues, Path, Reading, Repeats, Step, Value};
use crate::model::{Id, OwnedValue};
use crate::pages::Row;
use crate::query::field_reader::{ColumnValues, FieldReader};
use crate::query::sort::Sorter;

struct GroupState {
    /// Where the bytes of its key are.
    bytes: Range<usize>,
    key: Shown,
    count: u64,
    /// The entry that was last counted, which may have this key again.
    last: Id,
}

/// An array that both a key's path and an argument's go through. Each element then counts under its own key.
struct SharedArray<'t> {
    elements: Path,
    key: &'t Path,
    argument: &'t Path,
}

impl<'t> SharedArray<'t> {
    fn of(keys: &'t GroupKeys, argument: &'t Argument) -> Option<Self> {
        let key = keys.parts[keys.many?].field()?.as_path()?;
        let argument = argument.field()?.as_path()?;
        let shared = key.steps().zip(argument.steps()).take_while(|(a, b)| a == b);
        let last_each = shared.enumerate().filter(|(_, (step, _))| *step == Step::Each).last()?.0;
        Some(Self { elements: key.steps().take(last_each + 1).collect(), key, argument })
    }
}

pub(super) struct Groups<'t> {
    keys: &'t GroupKeys,
    arguments: &'t [Argument],
    groups: Vec<GroupState>,
    /// For each group, one for each argument.
    running: Vec<Running>,
    /// The positions of the groups, by the bytes of their keys.
    table: HashTable<usize>,
    text: Vec<u8>,
    hasher: foldhash::fast::RandomState,
    scratch: Vec<u8>,
}

impl<'t> Groups<'t> {
    pub(super) fn new(keys: &'t GroupKeys, arguments: &'t [Argument]) -> Self {
        let mut groups = Self {
            keys,
            arguments,
            groups: Vec::new(),
            running: Vec::new(),
            table: HashTable::new(),
            text: Vec::new(),
            hasher: Default::default(),
            scratch: Vec::new(),
        };
        if keys.parts.is_empty() {
            groups.add_group(Shown { id: 0, value: OwnedValue::Null });
        }
        groups
    }

    /// The group whose key is in `scratch`.
    #[inline]
    fn find_group(&self) -> Option<usize> {
        let is_it = |&place: &usize| self.text[self.groups[place].bytes.clone()] == self.scratch;
        self.table.find(self.hasher.hash_one(&self.scratch[..]), is_it).copied()
    }

    /// Adds a group with that key.
    fn add_group(&mut self, key: Shown) -> usize {
        let bytes = self.text.len()..self.text.len() + self.scratch.len();
        self.text.extend_from_slice(&self.scratch);
        self.groups.push(GroupState { bytes, key, count: 0, last: 0 });
        self.running.extend(self.arguments.iter().map(Running::new));
        let hash =
            |&place: &usize| self.hasher.hash_one(&self.text[self.groups[place].bytes.clone()]);
        let place = self.groups.len() - 1;
        self.table.insert_unique(hash(&place), place, hash);
        place
    }

    /// The group that has these values, which is made if there is none.
    #[inline]
    fn group_for(&mut self, values: &[KeyValue<'_>], entry: Entry<'_>) -> Result<usize> {
        self.scratch.clear();
        self.keys.write(values, entry, &mut self.scratch)?;
        let shown = || self.keys.shown(values, entry).map(|value| Shown { id: entry.id(), value });
        match self.find_group() {
            Some(place) if self.groups[place].key.id <= entry.id() => Ok(place),
            Some(place) => {
                self.groups[place].key = shown()?;
                Ok(place)
            }
            None => {
                let key = shown()?;
                Ok(self.add_group(key))
            }
        }
    }

    /// Adds entries that it has not had yet.
    pub(super) fn add_rows<'v>(
        &mut self,
        objects: &'v Objects,
        soup: Soup,
        rows: &[Row<'v>],
    ) -> Result<()> {
        let arguments = self.arguments;
        if self.keys.parts.is_empty() {
            self.groups[0].count += rows.len() as u64;
            let members = || (0..rows.len()).map(|position| (position, 0));
            return (0..arguments.len())
                .try_for_each(|number| self.add_values(number, members(), (objects, soup, rows)));
        }
        let members = self.find_members(objects, soup, rows)?;
        for (number, argument) in arguments.iter().enumerate() {
            let Some(shared) = SharedArray::of(self.keys, argument) else {
                self.add_values(number, members.iter().copied(), (objects, soup, rows))?;
                continue;
            };
            for &row in rows {
                let entry = objects.entry_of(soup, row);
                let added = self.add_elements(number, &shared, entry);
                added.map_err(|error| error.in_object(entry.reference()))?;
            }
        }
        Ok(())
    }

    /// Counts each row in its groups, and gives the positions of the row and the group for each such time.
    fn find_members<'v>(
        &mut self,
        objects: &'v Objects,
        soup: Soup,
        rows: &[Row<'v>],
    ) -> Result<Vec<(usize, usize)>> {
        let keys = self.keys;
        let reader =
            |part: &'t KeySpec| part.field().map(|own| FieldReader::new(own, objects, soup));
        let mut readers: Vec<_> = keys.parts.iter().map(reader).collect();
        let mut known = KnownValues::<usize>::new();
        let mut values = Vec::new();
        let mut members = Vec::with_capacity(rows.len());
        for (position, &row) in rows.iter().enumerate() {
            Row::prefetch_ahead(rows, position);
            let only = match &mut readers[..] {
                [Some(reader)] if keys.many.is_none() => Some(reader.get(row)?),
                _ => None,
            };
            if let Some(place) = only.and_then(|only| known.get(only))
                && self.groups[place].key.id <= row.id
            {
                self.groups[place].count += 1;
                members.push((position, place));
                continue;
            }
            let entry = objects.entry_of(soup, row);
            let count_in = &mut |groups: &mut Self, values: &[KeyValue<'_>]| {
                let place = groups.group_for(values, entry)?;
                if let Some(only) = only {
                    known.insert(only, place);
                }
                let group = &mut groups.groups[place];
                if std::mem::replace(&mut group.last, row.id) != row.id {
                    group.count += 1;
                    members.push((position, place));
                }
                Ok(())
            };
            let counted = match only {
                Some(only) => count_in(self, &[KeyValue::Stored(only)]),
                None => self
                    .read_values(
                        entry,
                        |number, _| readers[number].as_mut().expect("it has a field").get(row),
                        &mut values,
                    )
                    .and_then(|()| self.for_each_key(entry, &mut values, count_in)),
            };
            counted.map_err(|error| error.in_object(entry.reference()))?;
        }
        Ok(members)
    }

    /// Puts what an entry has for each part of the key in `values`. For a part with many, that is a missing value.
    fn read_values<'v>(
        &self,
        entry: Entry<'v>,
        mut read: impl FnMut(usize, &Field) -> Result<Value<'v>>,
        values: &mut Vec<KeyValue<'v>>,
    ) -> Result<()> {
        values.clear();
        for (number, part) in self.keys.parts.iter().enumerate() {
            values.push(match part {
                _ if self.keys.many == Some(number) => KeyValue::Stored(Value::MISSING),
                KeySpec::Field(field) | KeySpec::Period(field, ..) => {
                    KeyValue::Stored(read(number, field)?)
                }
                KeySpec::Closure(closure, _) => KeyValue::Computed(closure(entry)?),
            });
        }
        Ok(())
    }

    /// Shows `visit` the values of each key that an entry has. One with no element has null there.
    fn for_each_key<'v>(
        &mut self,
        entry: Entry<'v>,
        values: &mut [KeyValue<'v>],
        visit: &mut impl FnMut(&mut Self, &[KeyValue<'_>]) -> Result<()>,
    ) -> Result<()> {
        let keys = self.keys;
        let mut has_element = false;
        if let Some(many) = keys.many
            && let Some(field) = keys.parts[many].field()
        {
            entry.any_at(field, Repeats::Dropped, |element| {
                has_element = true;
                values[many] = KeyValue::Stored(element);
                visit(self, values).map(|()| false)
            })?;
        }
        if has_element { Ok(()) } else { visit(self, values) }
    }

    /// Gives one argument the values of whole entries.
    #[inline]
    fn add_values<'v>(
        &mut self,
        number: usize,
        members: impl Iterator<Item = (usize, usize)>,
        (objects, soup, rows): (&'v Objects, Soup, &[Row<'v>]),
    ) -> Result<()> {
        let argument = &self.arguments[number];
        let with_collation = (argument, self.keys.collation);
        let reads_numbers = argument.field().is_some_and(|own| *own.reading() == Reading::Number);
        let values = ColumnValues::read(argument.field().and_then(Field::as_path), rows);
        for (position, place) in members {
            let running = &mut self.running[place * self.arguments.len() + number];
            let row = rows[position];
            let value = values.get(position, row, objects);
            if running.add_if_plain(value, reads_numbers) {
                continue;
            }
            Row::prefetch_ahead(rows, position);
            let entry = objects.entry_of(soup, row);
            let added = match value.is_missing() {
                true => running.add_entry(with_collation, entry, &mut self.scratch),
                false => running.add(with_collation, entry, value, &mut self.scratch),
            };
            added.map_err(|error| error.in_object(entry.reference()))?;
        }
        Ok(())
    }

    /// Gives one argument the values of each element, in that element's groups.
    fn add_elements(
        &mut self,
        number: usize,
        shared: &SharedArray<'_>,
        entry: Entry<'_>,
    ) -> Result<()> {
        let argument = &self.arguments[number];
        let many = self.keys.many.expect("a key has a `[*]`");
        let first_step = shared.elements.steps().len();
        let detour = &mut entry.objects().detour();
        let mut values = Vec::new();
        self.read_values(entry, |_, field| entry.first_at(field), &mut values)?;
        entry.walk(&shared.elements, argument.repeats(), |element| {
            let mut places = Vec::new();
            shared.key.walk_on(first_step, element, Repeats::Dropped, detour, &mut |key| {
                values[many] = KeyValue::Stored(key);
                places.push(self.group_for(&values, entry)?);
                Ok(false)
            })?;
            places.sort_unstable();
            places.dedup();
            shared.argument.walk_on(first_step, element, argument.repeats(), detour, &mut |value| {
                for &place in &places {
                    let running = &mut self.running[place * self.arguments.len() + number];
                    running.add(
                        (argument, self.keys.collation),
                        entry,
                        value,
                        &mut self.scratch,
                    )?;
                }
                Ok(false)
            })
        })?;
        Ok(())
    }

    /// About how much memory it fills.
    pub(super) fn size(&self) -> usize {
        // A key is also kept as it is shown, and its place in the table.
        let groups = self.groups.len() * (size_of::<GroupState>() + 32);
        2 * self.text.len() + groups + size_of_val(&self.running[..])
    }

    /// Moves its groups to a sort by their keys.
    pub(super) fn move_to(&mut self, sorter: &mut Sorter) -> Result<()> {
        let taken = std::mem::replace(self, Self::new(self.keys, self.arguments));
        let width = taken.arguments.len();
        for (place, group) in taken.groups.iter().enumerate() {
            let write_key = |out: &mut Vec<u8>| {
                out.extend_from_slice(&taken.text[group.bytes.clone()]);
                Ok(true)
            };
            let partial = (&group.key, group.count, &taken.running[place * width..][..width]);
            sorter.add_with_payload(0, write_key, |out| payload::write(&partial, out))?;
        }
        Ok(())
    }

    /// Shows `visit` each group, in the order of their keys.
    pub(super) fn finish(mut self, mut visit: impl FnMut(Totals) -> Result<()>) -> Result<()> {
        let width = self.arguments.len();
        let mut groups: Vec<_> = self.groups.into_iter().enumerate().collect();
        groups.sort_unstable_by_key(|(_, group)| &self.text[group.bytes.clone()]);
        for (place, group) in groups {
            let running = self.arguments.iter().zip(&mut self.running[place * width..]);
            let values = running.map(|(argument, own)| own.take_result(argument)).collect();
            visit(Totals { key: group.key.value, count: group.count, values })?;
        }
        Ok(())
    }
}

/// What one table has made of a group, as [`Groups::move_to`] writes it.
#[derive(Deserialize)]
struct PartialGroup {
    key: Shown,
    count: u64,
    running: Vec<Running>,
}

impl PartialGroup {
    fn merge(&mut self, other: Self, arguments: &[Argument]) -> Result<()> {
        self.key.prefer_shown(other.key);
        self.count += other.count;
        let mut pairs = self.running.iter_mut().zip(other.running).zip(arguments);
        pairs.try_for_each(|((own, other), argument)| own.merge(other, argument))
    }

    fn into_totals(mut self, arguments: &[Argument]) -> Totals {
        let running = arguments.iter().zip(&mut self.running);
        let values = running.map(|(argument, own)| own.take_result(argument)).collect();
        Totals { key: self.key.value, count: self.count, values }
    }
}

/// Shows `visit` each group that tables have moved to `sorter`, in the order of their keys.
pub(super) fn merge_sorted(
    sorter: Sorter,
    arguments: &[Argument],
    mut visit: impl FnMut(Totals) -> Result<()>,
) -> Result<()> {
    let mut key = Vec::new();
    let mut current = None::<PartialGroup>;
    sorter.for_each(|record| {
        let next = payload::read(record.payload)?;
        if let Some(group) = current.as_mut().filter(|_| key == record.key) {
            return group.merge(next, arguments);
        }
        record.key.clone_into(&mut key);
        current.replace(next).map_or(Ok(()), |done| visit(done.into_totals(arguments)))
    })?;
    current.map_or(Ok(()), |done| visit(done.into_totals(arguments)))
}
