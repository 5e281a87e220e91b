//! Counting a query's results by group, and their sums, means, least and greatest values.

mod from_index;
mod sum;

use foldhash::HashMap;

use self::sum::Sum;
use super::compile::{Compiler, bad_query};
use super::prepared::stream;
use super::spec::{Order, Spec};
use super::state::State;
use super::test::is_null;
use crate::engine::{Entry, Subject};
use crate::error::{Error, Result, printable};
use crate::heap::{Field, Reading, Value};
use crate::index::key::{self, MISSING};
use crate::model::{Id, OwnedValue};
use crate::schema::Collation;
use crate::schema::kind::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Sum,
    Mean,
    Min,
    Max,
}

/// Of one group.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Totals {
    pub(crate) key: OwnedValue,
    pub(crate) count: u64,
    /// One for each function.
    pub(crate) values: Vec<OwnedValue>,
}

/// Equal values can be spelled in several ways. That of the entry with the least id is the one that is shown.
#[derive(Clone, Copy)]
struct Shown<'v> {
    id: Id,
    value: Value<'v>,
}

#[derive(Clone)]
enum Running<'v> {
    Sum(Sum),
    /// With its key.
    Extreme(Option<(Vec<u8>, Shown<'v>)>),
}

struct Group<'v> {
    key: Shown<'v>,
    count: u64,
    /// The entry that was last counted, which may have this key again.
    last: Id,
    running: Vec<Running<'v>>,
}

/// With no `by`, all the results are one group. Groups come in the order of their keys, and null last.
pub(crate) fn aggregate(
    state: &State,
    spec: &Spec<'_>,
    by: Option<&Field>,
    functions: &[(Function, Field)],
) -> Result<Vec<Totals>> {
    let mut compiler = Compiler::new(state, spec)?;
    let by = by.map(|field| compiler.field(field, []).map(|(field, _)| field)).transpose()?;
    let functions: Vec<_> = functions
        .iter()
        .map(|(function, field)| Ok((*function, argument(&mut compiler, *function, field)?)))
        .collect::<Result<_>>()?;
    let mut tally = Tally {
        state,
        collation: spec.collation,
        functions: &functions,
        groups: Vec::new(),
        places: HashMap::default(),
        key: Vec::new(),
    };
    if let Some(by) = &by
        && let Some(groups) = from_index::groups(state, spec, by, &functions)?
    {
        return groups.into_iter().map(|group| tally.totals(group)).collect();
    } else if by.is_none() {
        tally.place_of_key(Shown { id: 0, value: Value::MISSING });
    }
    // The order only matters if it decides which results there are.
    let is_ordered = spec.limit.is_some() || matches!(spec.order, Order::Index(_));
    let mut results = stream(
        state,
        &Spec { order: if is_ordered { spec.order.clone() } else { Order::Id }, ..spec.clone() },
    )?;
    for _ in 0..spec.limit.unwrap_or(u64::MAX) {
        let Some(entry) = results.next()? else { break };
        tally
            .add(entry, state.subject(entry, compiler.uses_times())?, by.as_ref())
            .map_err(|error| error.in_object(entry.reference()))?;
    }
    tally.finish()
}

fn argument(compiler: &mut Compiler<'_>, function: Function, given: &Field) -> Result<Field> {
    let (field, described) = compiler.field(given, [])?;
    let is_number = match described.map(|own| own.kind) {
        None | Some(Kind::Any | Kind::Integer { .. } | Kind::Float) => true,
        Some(kind) => matches!(kind, Kind::Text(_)) && *field.reading() == Reading::Number,
    };
    match function {
        Function::Sum | Function::Mean if !is_number => {
            Err(bad_query(format!("at `{given}` there is no number to add up")))
        }
        _ => Ok(field),
    }
}

fn starts<'v>(functions: &[(Function, Field)]) -> Vec<Running<'v>> {
    let start = |(function, _): &(Function, Field)| match function {
        Function::Sum | Function::Mean => Running::Sum(Sum::default()),
        Function::Min | Function::Max => Running::Extreme(None),
    };
    functions.iter().map(start).collect()
}

struct Tally<'t, 'v> {
    state: &'v State,
    collation: Collation,
    functions: &'t [(Function, Field)],
    groups: Vec<Group<'v>>,
    places: HashMap<Vec<u8>, usize>,
    key: Vec<u8>,
}

impl<'v> Tally<'_, 'v> {
    fn add(&mut self, entry: Entry<'v>, subject: Subject<'v>, by: Option<&Field>) -> Result<()> {
        let Some(by) = by else { return self.add_to(0, entry, subject) };
        let mut has_value = false;
        subject.any_at(self.state, by, |value| {
            has_value = true;
            self.add_under(by, value, entry, subject).map(|()| false)
        })?;
        if has_value { Ok(()) } else { self.add_under(by, Value::MISSING, entry, subject) }
    }

    #[inline]
    fn add_under(
        &mut self,
        by: &Field,
        value: Value<'v>,
        entry: Entry<'v>,
        subject: Subject<'v>,
    ) -> Result<()> {
        self.key.clear();
        if !key::write_as(value, by.reading(), self.collation, &mut self.key)? {
            self.key.push(MISSING);
        }
        let place = self.place_of_key(Shown { id: entry.id(), value });
        self.add_to(place, entry, subject)
    }

    #[inline]
    fn place_of_key(&mut self, shown: Shown<'v>) -> usize {
        if let Some(&place) = self.places.get(&self.key) {
            let own = &mut self.groups[place].key;
            *own = if shown.id < own.id { shown } else { *own };
            return place;
        }
        self.places.insert(self.key.clone(), self.groups.len());
        self.groups.push(Group { key: shown, count: 0, last: 0, running: starts(self.functions) });
        self.groups.len() - 1
    }

    #[inline]
    fn add_to(&mut self, place: usize, entry: Entry<'v>, subject: Subject<'v>) -> Result<()> {
        let group = &mut self.groups[place];
        if std::mem::replace(&mut group.last, entry.id()) == entry.id() {
            return Ok(());
        }
        group.count += 1;
        for (running, (function, field)) in group.running.iter_mut().zip(self.functions) {
            let refuse = |what| unfit(entry, field, what);
            subject.any_at(self.state, field, |value| {
                match running {
                    _ if is_null(value)? => {}
                    Running::Sum(sum) => sum.add(value, field.reading()).map_err(refuse)?,
                    Running::Extreme(best) => {
                        self.key.clear();
                        key::write_as(value, field.reading(), self.collation, &mut self.key)?;
                        if self.key[0] == key::RECORD {
                            return Err(refuse("a struct or dict, which has no order"));
                        } else if is_better(
                            *function,
                            (&self.key, entry.id()),
                            best.as_ref().map(|(key, shown)| (&key[..], shown.id)),
                        ) {
                            *best = Some((self.key.clone(), Shown { id: entry.id(), value }));
                        }
                    }
                }
                Ok(false)
            })?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<Totals>> {
        let mut places: Vec<_> = std::mem::take(&mut self.places).into_iter().collect();
        places.sort_unstable();
        let mut groups: Vec<_> = std::mem::take(&mut self.groups).into_iter().map(Some).collect();
        places
            .into_iter()
            .filter_map(|(_, place)| groups[place].take())
            .map(|group| self.totals(group))
            .collect()
    }

    fn totals(&self, group: Group<'v>) -> Result<Totals> {
        let owned = |value: Value<'_>| {
            if value.is_missing() { Ok(OwnedValue::Null) } else { value.decode() }
        };
        let values =
            group.running.iter().zip(self.functions).map(
                |(running, (function, _))| match running {
                    Running::Sum(sum) => {
                        Ok(if *function == Function::Mean { sum.mean() } else { sum.total() })
                    }
                    Running::Extreme(best) => {
                        owned(best.as_ref().map_or(Value::MISSING, |(_, shown)| shown.value))
                    }
                },
            );
        Ok(Totals {
            key: owned(group.key.value)?,
            count: group.count,
            values: values.collect::<Result<_>>()?,
        })
    }
}

#[inline]
fn is_better(function: Function, (key, id): (&[u8], Id), best: Option<(&[u8], Id)>) -> bool {
    best.is_none_or(|(best, best_id)| {
        if function == Function::Min { key.cmp(best) } else { best.cmp(key) }
            .then(id.cmp(&best_id))
            .is_lt()
    })
}

#[cold]
fn unfit(entry: Entry<'_>, field: &Field, what: &str) -> Error {
    bad_query(format!("at `{field}`, {} has {what}", printable(&entry.reference())))
}
