//! Counting a query's results by group, and their sums, means, least and greatest values.

mod from_index;
mod running;
mod sum;

use foldhash::HashMap;

pub(crate) use self::running::Function;
use self::running::{Argument, Running, Shown};
use super::compile::{Compiler, refuse_many_spellings};
use super::prepared::for_each_result;
use super::spec::{Order, Spec};
use super::state::State;
use crate::engine::{Entry, Subject};
use crate::error::Result;
use crate::heap::{Field, Path, Step, Value};
use crate::index::key::{self, MISSING};
use crate::model::{Id, OwnedValue};
use crate::schema::Collation;

/// Of one group.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Totals {
    pub(crate) key: OwnedValue,
    pub(crate) count: u64,
    /// One for each function.
    pub(crate) values: Vec<OwnedValue>,
}

struct Group {
    key: Shown,
    count: u64,
    /// The entry that was last counted, which may have this key again.
    last: Id,
    running: Vec<Running>,
}

impl Group {
    fn totals(self, arguments: &[Argument]) -> Totals {
        let values = self
            .running
            .into_iter()
            .zip(arguments)
            .map(|(running, argument)| running.result(argument));
        Totals { key: self.key.value, count: self.count, values: values.collect() }
    }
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
    let mut tally = Tally::new(spec.collation, by.as_ref(), &arguments)?;
    // The order only matters if it decides which results there are.
    let is_ordered = spec.limit.is_some() || matches!(spec.order, Order::Index(_));
    let spec =
        Spec { order: if is_ordered { spec.order.clone() } else { Order::Id }, ..spec.clone() };
    for_each_result(state, &spec, |state, entry| {
        let subject = state.subject(entry, compiler.uses_times())?;
        tally.add(state, entry, subject).map_err(|error| error.in_object(entry.reference()))
    })?;
    Ok(tally.finish())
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

struct Tally<'t> {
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
    fn new(collation: Collation, by: Option<&'t Field>, arguments: &'t [Argument]) -> Result<Self> {
        let shared =
            arguments.iter().map(|argument| SharedArray::of(by, argument.field())).collect();
        let (groups, places, scratch) = Default::default();
        let mut tally = Self { collation, by, arguments, shared, groups, places, scratch };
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

    fn add<'v>(&mut self, state: &'v State, entry: Entry<'v>, subject: Subject<'v>) -> Result<()> {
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

    fn finish(self) -> Vec<Totals> {
        let mut keys = vec![Vec::new(); self.groups.len()];
        self.places.into_iter().for_each(|(key, place)| keys[place] = key);
        let mut groups: Vec<_> = keys.into_iter().zip(self.groups).collect();
        groups.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        groups.into_iter().map(|(_, group)| group.totals(self.arguments)).collect()
    }
}
