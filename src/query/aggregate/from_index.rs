//! Groups of a whole soup from the keys of an index alone: one on the field of the groups, and then on an integer.

use super::running::{Argument, Function, Running, Shown};
use super::sum::Sum;
use super::tally::Group;
use crate::engine::Objects;
use crate::error::Result;
use crate::heap::{Field, Reading};
use crate::index::KeyRange;
use crate::index::key::{self, MISSING};
use crate::model::{Id, SoupNumber};
use crate::pages::Direction;
use crate::query::spec::{Order, Spec};
use crate::query::state::State;
use crate::schema::StoredIndex;

/// An entry is read for each group, so this pays only while they are this large on average.
const LEAST_GROUP_LEN: u64 = 4;

/// `None` if no index has all that it takes.
pub(super) fn groups(
    state: &State,
    spec: &Spec<'_>,
    by: &Field,
    arguments: &[Argument],
) -> Result<Option<Vec<Group>>> {
    let soup = spec.soup.number();
    if !spec.clauses.is_empty()
        || spec.search.is_some()
        || spec.limit.is_some()
        || matches!(spec.order, Order::Index(_))
    {
        return Ok(None);
    }
    for index in state.usable_indexes(soup) {
        let definition = &index.definition;
        let parts = index.definition.parts();
        let is_second = |field: &Field| matches!(parts, [_, part] if part.keyed == *field && !part.is_descending && *field.reading() == Reading::Plain);
        if parts[0].keyed == *by
            && !(parts[0].is_descending || definition.has_many_keys())
            && definition.collation() == spec.collation
            && arguments.iter().all(|argument| is_second(argument.field()))
            && !state.meets_references(index)?
            && state.indexes().count(state, index, KeyRange::starting_with(&[]))?
                == state.entry_count(soup)
        {
            return Walk { state, soup, index, by, arguments }.groups();
        }
    }
    Ok(None)
}

struct Walk<'w, 'v> {
    state: &'v State,
    soup: SoupNumber,
    index: &'w StoredIndex,
    by: &'w Field,
    arguments: &'w [Argument],
}

impl Walk<'_, '_> {
    fn shown(&self, objects: &Objects, id: Id, field: &Field) -> Result<Shown> {
        Shown::new(id, objects.entry_at((self.soup, id))?.first_at(field)?)
    }

    fn groups(&self) -> Result<Option<Vec<Group>>> {
        let mut groups = Vec::new();
        let mut rest = KeyRange::starting_with(&[]);
        let mut count = 0;
        let mut is_complete = false;
        self.state.repeat_until(|objects| {
            let mut scan = self.state.scan(self.index, rest.clone(), Direction::Forward)?;
            let Some(first) = scan.next_key()? else {
                is_complete = true;
                return Ok(true);
            };
            // Only the value tells where its part of the key ends.
            let value = objects.entry_at((self.soup, first.id))?.first_at(self.by)?;
            let mut prefix = Vec::new();
            key::write_as(
                value,
                self.by.reading(),
                self.index.definition.collation(),
                &mut prefix,
            )?;
            let is_worth_it = (groups.len() as u64) < 64 + count / LEAST_GROUP_LEN;
            match (self.group(objects, &prefix)?, key::successor(&prefix)) {
                (Some(group), Some(next)) if is_worth_it && first.key.starts_with(&prefix) => {
                    count += group.count;
                    rest.low = next;
                    groups.push(group);
                    Ok(false)
                }
                _ => Ok(true),
            }
        })?;
        Ok(is_complete.then_some(groups))
    }

    /// `None` if a value is not an integer.
    fn group(&self, objects: &Objects, prefix: &[u8]) -> Result<Option<Group>> {
        let mut count = 0;
        let mut least_id = Id::MAX;
        let mut is_usable = true;
        let has_arguments = !self.arguments.is_empty();
        // The values come in order, and equal ones by id.
        let mut sum = 0_i128;
        let mut value_count = 0;
        let mut least = None;
        let mut greatest = None::<(i64, Id)>;
        self.state
            .scan(self.index, KeyRange::starting_with(prefix), Direction::Forward)?
            .for_each(|posting| {
                count += 1;
                least_id = least_id.min(posting.id);
                let own = posting.key.get(prefix.len()..).unwrap_or_default();
                match key::read_integer(own) {
                    Some(n) => {
                        sum += i128::from(n);
                        value_count += 1;
                        least.get_or_insert(posting.id);
                        greatest =
                            greatest.filter(|(last, _)| *last == n).or(Some((n, posting.id)));
                    }
                    None => is_usable &= !has_arguments || own == [MISSING],
                }
            })?;
        let running = self.arguments.iter().map(|argument| {
            let holder = match argument.function {
                Function::Sum | Function::Mean => {
                    return Ok(Running::Sum(Sum::of_integers(sum, value_count)));
                }
                Function::Min => least,
                Function::Max => greatest.map(|(_, id)| id),
            };
            Ok(Running::Extreme(
                holder
                    .map(|id| self.shown(objects, id, argument.field()))
                    .transpose()?
                    .map(|shown| (Vec::new(), shown)),
            ))
        });
        let group = Group {
            key: self.shown(objects, least_id, self.by)?,
            count,
            last: 0,
            running: running.collect::<Result<_>>()?,
        };
        Ok(is_usable.then_some(group))
    }
}
