//! The groups of a query, as far as they have come.

use foldhash::HashMap;

use super::Totals;
use super::running::{Argument, Running, Shown};
use crate::engine::{Entry, Objects, Soup};
use crate::error::Result;
use crate::heap::{Column, Field, Path, Repeats, Step, Value};
use crate::index::key::{self, MISSING};
use crate::model::Id;
use crate::pages::Row;
use crate::schema::Collation;

pub(super) struct Group {
    pub(super) key: Shown,
    pub(super) count: u64,
    /// The entry that was last counted, which may have this key again.
    pub(super) last: Id,
    pub(super) running: Vec<Running>,
}

impl Group {
    pub(super) fn totals(self, arguments: &[Argument]) -> Totals {
        let values = self
            .running
            .into_iter()
            .zip(arguments)
            .map(|(running, argument)| running.result(argument));
        Totals { key: self.key.value, count: self.count, values: values.collect() }
    }
}

/// An array that both the groups' path and an argument's go through. Each element then counts under its own key.
struct SharedArray {
    elements: Path,
    /// From an element on.
    key: Path,
    argument: Path,
}

impl SharedArray {
    fn of(by: Option<&Field>, argument: &Field) -> Option<Self> {
        let by = by?.as_path()?;
        let argument = argument.as_path()?;
        let shared: Vec<_> = by
            .steps()
            .zip(argument.steps())
            .take_while(|(a, b)| a == b)
            .map(|(step, _)| step)
            .collect();
        let len = shared.iter().rposition(|step| *step == Step::Each)? + 1;
        Some(Self {
            elements: by.steps().take(len).collect(),
            key: by.steps().skip(len).collect(),
            argument: argument.steps().skip(len).collect(),
        })
    }
}

pub(super) struct Groups<'t> {
    collation: Collation,
    by: Option<&'t Field>,
    arguments: &'t [Argument],
    /// For each argument.
    shared: Vec<Option<SharedArray>>,
    groups: Vec<Group>,
    places: HashMap<Vec<u8>, usize>,
    scratch: Vec<u8>,
}

impl<'t> Groups<'t> {
    pub(super) fn new(
        collation: Collation,
        by: Option<&'t Field>,
        arguments: &'t [Argument],
    ) -> Result<Self> {
        let shared =
            arguments.iter().map(|argument| SharedArray::of(by, argument.field())).collect();
        let mut tally = Self {
            collation,
            by,
            arguments,
            shared,
            groups: Default::default(),
            places: Default::default(),
            scratch: Default::default(),
        };
        if by.is_none() {
            tally.add_group(Shown::new(0, Value::MISSING)?);
        }
        Ok(tally)
    }

    fn add_group(&mut self, key: Shown) -> usize {
        self.places.insert(self.scratch.clone(), self.groups.len());
        self.groups.push(Group {
            key,
            count: 0,
            last: 0,
            running: self.arguments.iter().map(Running::new).collect(),
        });
        self.groups.len() - 1
    }

    /// The place of the group with this value, if there is one yet. It leaves the key in `scratch`.
    #[inline]
    fn place_of(&mut self, by: &Field, value: Value<'_>) -> Result<Option<usize>> {
        self.scratch.clear();
        if !key::write_as(value, by.reading(), self.collation, &mut self.scratch)? {
            self.scratch.push(MISSING);
        }
        Ok(self.places.get(&self.scratch).copied())
    }

    pub(super) fn add(&mut self, entry: Entry<'_>) -> Result<()> {
        self.add_to_its_groups(entry).map_err(|error| error.in_object(entry.reference()))
    }

    /// Adds entries that it has not had yet.
    pub(super) fn add_rows<'v>(
        &mut self,
        objects: &'v Objects,
        soup: Soup,
        rows: &[Row<'v>],
    ) -> Result<()> {
        if self.by.is_some() {
            return rows.iter().try_for_each(|&row| self.add(objects.entry_of(soup, row)));
        }
        self.groups[0].count += rows.len() as u64;
        for (running, argument) in self.groups[0].running.iter_mut().zip(self.arguments) {
            let mut column = argument.field().as_path().map(Column::new);
            for (at, &row) in rows.iter().enumerate() {
                Row::prefetch_ahead(rows, at);
                if !column
                    .as_mut()
                    .is_some_and(|own| running.add_if_plain(own.get(objects.value_of(row))))
                {
                    let entry = objects.entry_of(soup, row);
                    let added =
                        running.add_entry((argument, self.collation), entry, &mut self.scratch);
                    added.map_err(|error| error.in_object(entry.reference()))?;
                }
            }
        }
        Ok(())
    }

    /// Takes in what has been made of other entries.
    pub(super) fn merge(&mut self, other: Self) -> Result<()> {
        for (key, group) in other.into_keyed_groups() {
            let Some(&place) = self.places.get(&key) else {
                self.places.insert(key, self.groups.len());
                self.groups.push(group);
                continue;
            };
            let own = &mut self.groups[place];
            own.count += group.count;
            own.key.prefer_shown(group.key);
            for ((own, other), argument) in
                own.running.iter_mut().zip(group.running).zip(self.arguments)
            {
                own.merge(other, argument)?;
            }
        }
        Ok(())
    }

    fn add_to_its_groups(&mut self, entry: Entry<'_>) -> Result<()> {
        let Some(by) = self.by else { return self.add_to(0, entry) };
        let mut has_value = false;
        let mut add_under = |value| {
            let place = match self.place_of(by, value)? {
                Some(place) => self.groups[place].key.prefer(entry.id(), value).map(|()| place)?,
                None => self.add_group(Shown::new(entry.id(), value)?),
            };
            self.add_to(place, entry)
        };
        entry.any_at(by, Repeats::Dropped, |value| {
            has_value = true;
            add_under(value).map(|()| false)
        })?;
        if !has_value {
            add_under(Value::MISSING)?;
        }
        (0..self.shared.len()).try_for_each(|number| self.add_elements(by, number, entry))
    }

    /// Counts an entry once in a group, with the arguments that are of the whole entry.
    #[inline]
    fn add_to(&mut self, place: usize, entry: Entry<'_>) -> Result<()> {
        let group = &mut self.groups[place];
        if std::mem::replace(&mut group.last, entry.id()) == entry.id() {
            return Ok(());
        }
        group.count += 1;
        for (number, argument) in self.arguments.iter().enumerate() {
            if self.shared[number].is_none() {
                group.running[number].add_entry(
                    (argument, self.collation),
                    entry,
                    &mut self.scratch,
                )?;
            }
        }
        Ok(())
    }

    /// Gives one argument the values of each element, in that element's groups.
    fn add_elements(&mut self, by: &Field, number: usize, entry: Entry<'_>) -> Result<()> {
        let Some(shared) = self.shared[number].take() else { return Ok(()) };
        let argument = &self.arguments[number];
        let detour = &mut entry.objects().detour();
        let added = entry.walk(&shared.elements, argument.repeats(), |element| {
            let mut places = Vec::new();
            shared.key.walk_on(element, Repeats::Dropped, detour, &mut |key| {
                places.extend(self.place_of(by, key)?);
                Ok(false)
            })?;
            places.sort_unstable();
            places.dedup();
            shared.argument.walk_on(element, argument.repeats(), detour, &mut |value| {
                for &place in &places {
                    self.groups[place].running[number].add(
                        (argument, self.collation),
                        entry,
                        value,
                        &mut self.scratch,
                    )?;
                }
                Ok(false)
            })
        });
        self.shared[number] = Some(shared);
        added.map(drop)
    }

    fn into_keyed_groups(self) -> impl Iterator<Item = (Vec<u8>, Group)> {
        let mut keys = vec![Vec::new(); self.groups.len()];
        for (key, place) in self.places {
            keys[place] = key;
        }
        keys.into_iter().zip(self.groups)
    }

    pub(super) fn finish(self) -> Vec<Totals> {
        let arguments = self.arguments;
        let mut groups = Vec::from_iter(self.into_keyed_groups());
        groups.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        groups.into_iter().map(|(_, group)| group.totals(arguments)).collect()
    }
}
