//! Groups of a whole soup from the keys of an index alone: one on the field of the groups, and then on an integer.

use super::{Function, Group, Running, Shown, is_better, starts};
use crate::error::Result;
use crate::heap::{Field, Reading, Value};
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
pub(super) fn groups<'v>(
    state: &'v State,
    spec: &Spec<'_>,
    by: &Field,
    functions: &[(Function, Field)],
) -> Result<Option<Vec<Group<'v>>>> {
    let soup = spec.soup.number();
    if !spec.clauses.is_empty()
        || spec.search.is_some()
        || spec.limit.is_some()
        || matches!(spec.order, Order::Index(_))
    {
        return Ok(None);
    }
    for index in state.usable_indexes(soup) {
        let (definition, parts) = (&index.definition, index.definition.parts());
        let is_second = |field: &Field| matches!(parts, [_, part] if part.keyed == *field && !part.is_descending && *field.reading() == Reading::Plain);
        if parts[0].keyed == *by
            && !(parts[0].is_descending || definition.has_many_keys() || definition.uses_times())
            && definition.collation() == spec.collation
            && functions.iter().all(|(_, field)| is_second(field))
            && !state.meets_references(index)?
            && state.indexes().count(state, index, KeyRange::starting_with(&[]))?
                == state.entry_count(soup)
        {
            return Walk { state, soup, index, by, functions }.groups();
        }
    }
    Ok(None)
}

struct Walk<'w, 'v> {
    state: &'v State,
    soup: SoupNumber,
    index: &'w StoredIndex,
    by: &'w Field,
    functions: &'w [(Function, Field)],
}

impl<'v> Walk<'_, 'v> {
    fn shown(&self, id: Id, field: &Field) -> Result<Shown<'v>> {
        Ok(Shown { id, value: self.state.subject_at((self.soup, id))?.get(self.state, field)? })
    }

    fn groups(&self) -> Result<Option<Vec<Group<'v>>>> {
        let (mut groups, mut rest, mut count) = (Vec::new(), KeyRange::starting_with(&[]), 0);
        while let Some(first) =
            self.state.scan(self.index, rest.clone(), Direction::Forward)?.next_key()?
        {
            // Only the value tells where its part of the key ends.
            let (value, mut prefix) = (self.shown(first.id, self.by)?.value, Vec::new());
            key::write_as(
                value,
                self.by.reading(),
                self.index.definition.collation(),
                &mut prefix,
            )?;
            let is_worth_it = (groups.len() as u64) < 64 + count / LEAST_GROUP_LEN;
            match (self.group(&prefix)?, key::successor(&prefix)) {
                (Some(group), Some(next)) if is_worth_it && first.key.starts_with(&prefix) => {
                    (count, rest.low) = (count + group.count, next);
                    groups.push(group);
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(groups))
    }

    /// `None` if a value is not an integer.
    fn group(&self, prefix: &[u8]) -> Result<Option<Group<'v>>> {
        let (mut running, mut count, mut least_id) = (starts(self.functions), 0, Id::MAX);
        let mut scan =
            self.state.scan(self.index, KeyRange::starting_with(prefix), Direction::Forward)?;
        while let Some(posting) = scan.next_key()? {
            (count, least_id) = (count + 1, least_id.min(posting.id));
            let own = posting.key.get(prefix.len()..).unwrap_or_default();
            for (running, (function, _)) in
                running.iter_mut().zip(self.functions).filter(|_| own != [MISSING])
            {
                match (running, key::read_integer(own)) {
                    (Running::Sum(sum), Some(n)) => _ = sum.add_integer(n),
                    (Running::Extreme(best), Some(_)) => {
                        if is_better(
                            *function,
                            (own, posting.id),
                            best.as_ref().map(|(key, shown)| (&key[..], shown.id)),
                        ) {
                            *best = Some((
                                own.to_vec(),
                                Shown { id: posting.id, value: Value::MISSING },
                            ));
                        }
                    }
                    _ => return Ok(None),
                }
            }
        }
        for (running, (_, field)) in running.iter_mut().zip(self.functions) {
            if let Running::Extreme(Some((_, shown))) = running {
                *shown = self.shown(shown.id, field)?;
            }
        }
        Ok(Some(Group { key: self.shown(least_id, self.by)?, count, last: 0, running }))
    }
}
