//! The groups of a query, as far as they have come.

use foldhash::HashMap;

use super::Totals;
use super::running::{Argument, Running, Shown};
use crate::engine::{Entry, Soup, Subject};
use crate::error::Result;
use crate::heap::{Column, Field, Path, Step, Value};
use crate::index::key::{self, MISSING};
use crate::model::Id;
use crate::pages::Row;
use crate::query::state::State;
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
        let (by, argument) = (by?.as_path()?, argument.as_path()?);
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

pub(super) struct Tally<'t> {
    uses_times: bool,
    collation: Collation,
    by: Option<&'t Field>,
    arguments: &'t [Argument],
    /// For each argument.
    shared: Vec<Option<SharedArray>>,
    groups: Vec<Group>,
    places: HashMap<Vec<u8>, usize>,
    scratch: Vec<u8>,
}

impl<'t> Tally<'t> {
    pub(super) fn new(
        collation: Collation,
        by: Option<&'t Field>,
        arguments: &'t [Argument],
        uses_times: bool,
    ) -> Result<Self> {
        let shared =
            arguments.iter().map(|argument| SharedArray::of(by, argument.field())).collect();
        let (groups, places, scratch) = Default::default();
        let mut tally =
            Self { uses_times, collation, by, arguments, shared, groups, places, scratch };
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

    pub(super) fn add<'v>(&mut self, state: &'v State, entry: Entry<'v>) -> Result<()> {
        let subject = state.subject(entry, self.uses_times)?;
        self.add_subject(state, entry, subject).map_err(|error| error.in_object(entry.reference()))
    }

    /// Adds entries that it has not had yet.
    pub(super) fn add_rows<'v>(
        &mut self,
        state: &'v State,
        soup: Soup,
        rows: &[Row<'v>],
    ) -> Result<()> {
        if self.by.is_some() || self.uses_times {
            return rows.iter().try_for_each(|&row| self.add(state, state.entry_of(soup, row)));
        }
        self.groups[0].count += rows.len() as u64;
        for (running, argument) in self.groups[0].running.iter_mut().zip(self.arguments) {
            let path = argument.field().as_path().expect("only an entry's time has no path");
            let mut column = Column::new(path);
            for (at, &row) in rows.iter().enumerate() {
                Row::prefetch_ahead(rows, at);
                if running.add_if_plain(column.get(state.value_of(row))) {
                    continue;
                }
                let entry = state.entry_of(soup, row);
                let add = |value| {
                    running
                        .add((argument, self.collation), entry, value, &mut self.scratch)
                        .map(|()| false)
                };
                state
                    .any_at(entry.value(), path, add)
                    .map_err(|error| error.in_object(entry.reference()))?;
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

    fn add_subject<'v>(
        &mut self,
        state: &'v State,
        entry: Entry<'v>,
        subject: Subject<'v>,
    ) -> Result<()> {
        let Some(by) = self.by else { return self.add_to(state, 0, entry, subject) };
        let mut has_value = false;
        let mut add_under = |value| {
            let place = match self.place_of(by, value)? {
                Some(place) => self.groups[place].key.prefer(entry.id(), value).map(|()| place)?,
                None => self.add_group(Shown::new(entry.id(), value)?),
            };
            self.add_to(state, place, entry, subject)
        };
        subject.any_at(state, by, |value| {
            has_value = true;
            add_under(value).map(|()| false)
        })?;
        if !has_value {
            add_under(Value::MISSING)?;
        }
        (0..self.shared.len()).try_for_each(|number| self.add_elements(state, by, number, entry))
    }

    /// Counts an entry once in a group, with the arguments that are of the whole entry.
    #[inline]
    fn add_to<'v>(
        &mut self,
        state: &'v State,
        place: usize,
        entry: Entry<'v>,
        subject: Subject<'v>,
    ) -> Result<()> {
        let group = &mut self.groups[place];
        if std::mem::replace(&mut group.last, entry.id()) != entry.id() {
            group.count += 1;
            for ((running, argument), _) in group
                .running
                .iter_mut()
                .zip(self.arguments)
                .zip(&self.shared)
                .filter(|(_, shared)| shared.is_none())
            {
                subject.any_at(state, argument.field(), |value| {
                    running
                        .add((argument, self.collation), entry, value, &mut self.scratch)
                        .map(|()| false)
                })?;
            }
        }
        Ok(())
    }

    /// Gives one argument the values of each element, in that element's groups.
    fn add_elements<'v>(
        &mut self,
        state: &'v State,
        by: &Field,
        number: usize,
        entry: Entry<'v>,
    ) -> Result<()> {
        let Some(shared) = self.shared[number].take() else { return Ok(()) };
        let values_in =
            |element: Value<'v>, path: &Path, visit: &mut dyn FnMut(Value<'v>) -> Result<()>| {
                let target = element
                    .link()
                    .filter(|_| path.steps().len() > 0)
                    .map(|link| state.value((link.soup, link.id)))
                    .transpose()?;
                state.any_at(target.unwrap_or(element), path, |value| visit(value).map(|()| false))
            };
        let added = state.any_at(entry.value(), &shared.elements, |element| {
            let mut places = Vec::new();
            values_in(element, &shared.key, &mut |key| {
                self.place_of(by, key).map(|place| places.extend(place))
            })?;
            places.sort_unstable();
            places.dedup();
            let argument = (&self.arguments[number], self.collation);
            values_in(element, &shared.argument, &mut |value| {
                places.iter().try_for_each(|&place| {
                    self.groups[place].running[number].add(
                        argument,
                        entry,
                        value,
                        &mut self.scratch,
                    )
                })
            })
        });
        self.shared[number] = Some(shared);
        added.map(drop)
    }

    fn into_keyed_groups(self) -> impl Iterator<Item = (Vec<u8>, Group)> {
        let mut keys = vec![Vec::new(); self.groups.len()];
        self.places.into_iter().for_each(|(key, place)| keys[place] = key);
        keys.into_iter().zip(self.groups)
    }

    pub(super) fn finish(self) -> Vec<Totals> {
        let (arguments, mut groups) = (self.arguments, Vec::from_iter(self.into_keyed_groups()));
        groups.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        groups.into_iter().map(|(_, group)| group.totals(arguments)).collect()
    }
}
