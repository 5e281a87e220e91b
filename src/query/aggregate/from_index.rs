//! Groups of a whole soup from the keys of an index alone: one on the field of the groups, and then on an integer.

use super::grouping::{Function, Totals};
use super::running::{Argument, Running, Shown, shown};
use super::sum::Sum;
use crate::engine::Objects;
use crate::error::Result;
use crate::heap::{Field, Reading};
use crate::index::key::{self, MISSING};
use crate::index::{KeyRange, Scan};
use crate::model::{Id, OwnedValue, SoupNumber};
use crate::pages::Direction;
use crate::query::spec::Spec;
use crate::query::state::State;
use crate::schema::StoredIndex;

/// An entry is read for each group, so this pays only while they are this large on average.
const LEAST_GROUP_LEN: u64 = 4;
/// Reading this many keys costs about as much as searching for the end of their group.
const MAX_STEPPED_KEYS: u64 = 16;

/// `None` if no index has all that it takes.
pub(super) fn groups(
    state: &State,
    spec: &Spec<'_>,
    by: &Field,
    arguments: &[Argument],
) -> Result<Option<Vec<Totals>>> {
    let soup = spec.soup.number();
    if !spec.clauses.is_empty() || spec.search.is_some() || spec.order_decides_results() {
        return Ok(None);
    }
    for index in state.usable_indexes(soup) {
        let definition = &index.definition;
        let parts = index.definition.parts();
        let is_second = |field: &Field| matches!(parts, [_, part] if part.keyed == *field && !part.is_descending && *field.reading() == Reading::Plain);
        if parts[0].keyed == *by
            && !(parts[0].is_descending || definition.has_many_keys())
            && definition.collation() == spec.collation
            && arguments.iter().all(|argument| argument.field().is_some_and(is_second))
            && !state.meets_references(index)?
            && state.indexes().count(state, index, KeyRange::of_values())?
                == state.entry_count(soup)
        {
            let most_groups = spec.budget_bytes / (2 * size_of::<Totals>());
            return IndexGroups { state, soup, index, by, arguments, most_groups }.groups();
        }
    }
    Ok(None)
}

struct IndexGroups<'w, 'v> {
    state: &'v State,
    soup: SoupNumber,
    index: &'w StoredIndex,
    by: &'w Field,
    arguments: &'w [Argument],
    /// They are all kept in memory, since the index may turn out not to do.
    most_groups: usize,
}

impl<'v> IndexGroups<'_, 'v> {
    fn shown(&self, objects: &Objects, id: Id, field: &Field) -> Result<Shown> {
        Shown::new(id, objects.entry_at((self.soup, id))?.first_at(field)?)
    }

    fn groups(&self) -> Result<Option<Vec<Totals>>> {
        let mut groups = Vec::new();
        let mut counted = 0;
        let mut is_complete = false;
        let mut keys = self.state.scan(self.index, &KeyRange::of_values(), Direction::Forward)?;
        let mut next_id = keys.next_key()?.map(|first| first.id);
        let mut key = Vec::new();
        self.state.repeat_until(|objects| {
            let Some(first_id) = next_id else {
                is_complete = true;
                return Ok(true);
            };
            // Only the value tells where its part of the key ends.
            let value = objects.entry_at((self.soup, first_id))?.first_at(self.by)?;
            key.clear();
            key::write_as(value, self.by.reading(), self.index.definition.collation(), &mut key)?;
            let mut group = GroupTally::default();
            let are_long = counted > MAX_STEPPED_KEYS * groups.len() as u64;
            let steps = if are_long { 1 } else { MAX_STEPPED_KEYS };
            next_id = self.read_group(&mut keys, &key, steps, &mut group)?;
            counted += group.count;
            let is_worth_it = (groups.len() as u64) < 64 + counted / LEAST_GROUP_LEN
                && groups.len() < self.most_groups;
            if !is_worth_it
                || group.count == 0
                || group.has_other_values && !self.arguments.is_empty()
            {
                return Ok(true);
            }
            let least_id = group.least_id.unwrap_or(first_id);
            let key = if least_id == first_id {
                shown(value)?
            } else {
                self.shown(objects, least_id, self.by)?.value
            };
            groups.push(Totals { key, count: group.count, values: self.values(objects, &group)? });
            Ok(false)
        })?;
        Ok(is_complete.then_some(groups))
    }

    /// Takes in the key that `keys` gave last, and those after it, for as long as they start with `prefix`. Gives the id of
    /// the first that does not.
    fn read_group(
        &self,
        keys: &mut Scan<'v>,
        prefix: &[u8],
        most_steps: u64,
        group: &mut GroupTally,
    ) -> Result<Option<Id>> {
        let has_one_part = self.index.definition.parts().len() == 1;
        let mut next = Some(keys.last_key()?);
        while let Some(posting) = next {
            let Some(rest) = posting.key.strip_prefix(prefix) else { return Ok(Some(posting.id)) };
            group.add(rest, posting.id);
            if has_one_part && group.count == most_steps {
                // The first id is the least, so the other keys need only be counted.
                group.count += keys.pass_all_starting(prefix)?;
            }
            next = keys.next_key()?;
        }
        Ok(None)
    }

    fn values(&self, objects: &Objects, group: &GroupTally) -> Result<Vec<OwnedValue>> {
        let mut values = Vec::new();
        for argument in self.arguments {
            let field = argument.field().expect("it is the index's second field");
            let extreme = |id: Option<Id>| -> Result<Running> {
                let shown = id.map(|id| self.shown(objects, id, field)).transpose()?;
                Ok(Running::Extreme(shown.map(|shown| (Vec::new(), shown))))
            };
            let mut running = match argument.function {
                Function::Sum | Function::Mean => {
                    Running::Sum(Sum::of_integers(group.sum, group.integer_count))
                }
                Function::Min => extreme(group.with_least)?,
                Function::Max => extreme(group.with_greatest.map(|(_, id)| id))?,
            };
            values.push(running.take_result(argument));
        }
        Ok(values)
    }
}

/// What the keys of one group have told.
#[derive(Default)]
struct GroupTally {
    count: u64,
    least_id: Option<Id>,
    sum: i128,
    integer_count: u64,
    /// The first entries that have the least integer and the greatest.
    with_least: Option<Id>,
    with_greatest: Option<(i64, Id)>,
    /// Whether the second field has anything but integers and null.
    has_other_values: bool,
}

impl GroupTally {
    /// The values come in order, and equal ones by id.
    #[inline]
    fn add(&mut self, value: &[u8], id: Id) {
        self.count += 1;
        self.least_id = Some(self.least_id.map_or(id, |least| least.min(id)));
        let Some(n) = key::read_integer(value) else {
            self.has_other_values |= value != [MISSING];
            return;
        };
        self.sum += i128::from(n);
        self.integer_count += 1;
        self.with_least.get_or_insert(id);
        self.with_greatest = self.with_greatest.filter(|(last, _)| *last == n).or(Some((n, id)));
    }
}
