//! Telling that two objects with different names are one, because the same work has made both.
//!
//! A step of a migration runs on every device, and the objects that it makes get other ids on each. Twins are in the
//! same soup, and have the same value once their links to each other are counted as equal.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::engine::Objects;
use crate::error::Result;
use crate::heap::{Arena, Collector, Link, LongBlob, Scope, Value, write_wire};
use crate::model::ObjectId;

/// How many links away a difference still tells two objects apart.
const DEPTH: usize = 3;

/// An object, with the state that has it.
type Candidate<'c> = (&'c Objects, ObjectId);

#[derive(Default)]
pub(super) struct Twins(HashMap<ObjectId, ObjectId>);

impl Twins {
    /// Among several that are alike, the first is the twin of the first.
    pub(super) fn between(own: &[Candidate<'_>], others: &[Candidate<'_>]) -> Result<Self> {
        let mut by_print = HashMap::<u64, VecDeque<ObjectId>>::default();
        for (print, (_, object)) in prints(others)?.into_iter().zip(others) {
            by_print.entry(print).or_default().push_back(*object);
        }
        let twin = |(print, (_, object)): (u64, &Candidate<'_>)| {
            Some((*object, by_print.get_mut(&print)?.pop_front()?))
        };
        Ok(Self(prints(own)?.into_iter().zip(own).filter_map(twin).collect()))
    }

    /// An object with no twin stands for itself.
    pub(super) fn of(&self, object: ObjectId) -> ObjectId {
        self.0.get(&object).copied().unwrap_or(object)
    }

    pub(super) fn others(&self) -> impl Iterator<Item = ObjectId> {
        self.0.values().copied()
    }

    /// The values, with each link leading to its target's twin.
    pub(super) fn relinked<'v, const N: usize>(
        &self,
        values: [Value<'v>; N],
        arena: &'v mut Arena,
    ) -> Result<[Value<'v>; N]> {
        if self.0.is_empty() {
            return Ok(values);
        }
        let relink = &|link: Link| {
            let (soup, id) = self.of((link.soup, link.id));
            Link { soup, id, ..link }
        };
        let mut roots = [None; N];
        for (root, value) in roots.iter_mut().zip(values).filter(|(_, value)| !value.is_missing()) {
            *root = Some(
                Collector::relinking(value.scope.space, relink).copy_root(value.place, arena)?,
            );
        }
        let space = arena.space();
        Ok(std::array::from_fn(|side| {
            roots[side].map_or(Value::MISSING, |root| {
                Scope { space, ..values[side].scope }.at(root.into())
            })
        }))
    }
}

/// Each round puts the prints of the round before in the place of the links among the candidates.
fn prints(candidates: &[Candidate<'_>]) -> Result<Vec<u64>> {
    let places = HashMap::from_iter(
        candidates.iter().enumerate().map(|(place, (_, object))| (*object, place)),
    );
    let mut prints = vec![0; candidates.len()];
    let mut bytes = Vec::new();
    for _ in 0..=DEPTH {
        let mut relink = |link: Link| {
            Ok(Link {
                id: places.get(&(link.soup, link.id)).map_or(link.id, |&place| prints[place]),
                ..link
            })
        };
        let mut next = Vec::new();
        for &(state, object) in candidates {
            let value = state.value(object)?;
            bytes.clear();
            match LongBlob::of(value) {
                Some(blob) => bytes.extend(blob.key.to_le_bytes()),
                None => write_wire(value, &mut relink, &mut bytes)?,
            }
            next.push(FixedState::default().hash_one((object.0, &bytes)));
        }
        prints = next;
    }
    Ok(prints)
}
