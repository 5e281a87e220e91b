//! Merging a struct or a map. A member is known by its key.

use foldhash::HashMap;

use super::{Contents, Merge, Merged};
use crate::heap::edit::Splice;
use crate::heap::update::compare::identical;
use crate::heap::update::members::{Key, Kind, Location, Member, match_keys, members, unmatched};
use crate::heap::update::moves::Old;
use crate::heap::update::plan::Plan;
use crate::heap::update::refusal::{Refusal, Risk};
use crate::heap::{Content, Value, Word};

/// A longer map is put in a new order only if the type would notice, since that copies all of it.
const MAX_REORDERED_LEN: usize = 256;

/// What becomes of the members of one container.
struct Outcome<'v> {
    /// For each stored member.
    fates: Vec<Fate>,
    added: Vec<(Key<'v>, Plan)>,
    /// The members of the result in the order in which they were written.
    order: Vec<Origin>,
}

enum Fate {
    Kept,
    Edited(Plan),
    Removed,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Stored(usize),
    Added(usize),
}

impl<'v> Merge<'_, 'v> {
    pub(super) fn keyed(&mut self, old: Old<'v>, new: Value<'v>) -> Merged {
        let (contents, after) = (Contents::of(self.survey, old), members(new).collect::<Vec<_>>());
        let outcome = self.outcome(old, &contents, &after)?;
        let is_reordered = Kind::of(new) == Kind::Pairs
            && !outcome.order.is_sorted()
            && self.survey.origins(old.stored).is_none()
            && (after.len() <= MAX_REORDERED_LEN
                || self.prober.keeps_order_of(Location::of(old.stored)));
        let is_changed = !outcome.added.is_empty()
            || outcome.fates.iter().any(|fate| !matches!(fate, Fate::Kept));
        if !is_changed && !is_reordered {
            return Ok(None);
        }
        for (member, fate) in contents.stored.iter().zip(&outcome.fates) {
            if let (Key::Other(key), Fate::Removed) = (member.key, fate) {
                self.discarded.push(key.place.word());
            }
        }
        Ok(Some(match old.stored.content() {
            _ if is_reordered => outcome.rebuilt(&contents.stored),
            Content::Dict(_) if outcome.suits_a_dict() => {
                outcome.in_dict(old.stored, &contents.stored)
            }
            Content::Pairs(_) if outcome.needs_pairs(&contents.stored) => {
                outcome.in_pairs(old.stored)
            }
            _ => outcome.rebuilt(&contents.stored),
        }))
    }

    fn outcome(
        &mut self,
        old: Old<'v>,
        contents: &Contents<'v>,
        after: &[Member<'v>],
    ) -> Merged<Outcome<'v>> {
        let fates = contents.stored.iter().map(|_| Fate::Kept).collect();
        let mut outcome =
            Outcome { fates, added: Vec::new(), order: Vec::with_capacity(after.len()) };
        let extras = unmatched(&contents.origins, contents.stored.len());
        let mut extras: HashMap<_, _> =
            extras.into_iter().map(|place| (contents.stored[place].key.hash(), place)).collect();
        let (mut sources, mut has_new) = (match_keys(after, &contents.written), false);
        let is_struct = Kind::of(old.written) == Kind::Dict;

        for (&new, source) in after.iter().zip(&mut sources) {
            let stored =
                source.and_then(|place| Some((contents.origins[place]?, contents.old(place)?)));
            if new.value.is_missing() {
                *source = None;
            } else if let Some((origin, member)) = stored {
                let plan = self.value(member, new)?;
                if is_struct && !contents.stored[origin].key.is(new.key) {
                    outcome.fates[origin] = Fate::Removed;
                    outcome.add(new.key, plan.unwrap_or(Plan::Stored(member.stored.place)));
                } else {
                    outcome.fates[origin] = plan.map_or(Fate::Kept, Fate::Edited);
                    outcome.order.push(Origin::Stored(origin));
                }
            } else if source
                .is_some_and(|place| identical(contents.written[place].value, new.value))
            {
                outcome.add(new.key, Plan::New(new.value.place));
            } else {
                if let Some(extra) = extras.remove(&new.key.hash()) {
                    self.overwrite(contents.stored[extra].value, old)?;
                    outcome.fates[extra] = Fate::Removed;
                }
                let (plan, is_new) = self.arrive(new)?;
                has_new |= is_new && source.is_none();
                outcome.add(new.key, plan);
            }
        }
        for place in unmatched(&sources, contents.written.len()) {
            let member = contents.old(place).filter(|member| !member.written.is_missing());
            if let (Some(origin), Some(member)) = (contents.origins[place], member) {
                self.leave(member, has_new);
                outcome.fates[origin] = Fate::Removed;
            }
        }
        // A blank under an alias would now be a second copy of its field.
        for extra in extras.into_values().filter(|_| self.is_rewriting) {
            if !self.survey.findings(contents.stored[extra].value).is_unknown {
                outcome.fates[extra] = Fate::Removed;
            }
        }
        Ok(outcome)
    }

    /// Drops a stored member of `container` that the type did not write before, and now does.
    fn overwrite(&mut self, extra: Value<'v>, container: Old<'v>) -> Merged<()> {
        let findings = self.survey.findings(extra);
        if findings.is_unknown && !(findings.is_read && Kind::of(extra) == Kind::Scalar) {
            return Err(Refusal::risking(Location::of(container.written), Risk::Overwritten));
        }
        self.discarded.push(extra.place.word());
        Ok(())
    }
}

impl<'v> Outcome<'v> {
    fn add(&mut self, key: Key<'v>, plan: Plan) {
        self.order.push(Origin::Added(self.added.len()));
        self.added.push((key, plan));
    }

    /// Integers are added as text only beside other keys that came from JSON.
    fn suits_a_dict(&self) -> bool {
        let has_stored = self.fates.iter().any(|fate| !matches!(fate, Fate::Removed));
        let is_stored_as_text = |key: Key<'_>| has_stored && key.text().is_some();
        self.added.iter().all(|&(key, _)| matches!(key, Key::Text(_)) || is_stored_as_text(key))
    }

    fn needs_pairs(&self, stored: &[Member<'_>]) -> bool {
        let kept =
            stored.iter().zip(&self.fates).filter(|(_, fate)| !matches!(fate, Fate::Removed));
        let mut keys =
            kept.map(|(member, _)| member.key).chain(self.added.iter().map(|&(key, _)| key));
        keys.any(|key| matches!(key, Key::Other(_)))
    }

    fn in_dict(self, dict: Value<'_>, stored: &[Member<'_>]) -> Plan {
        let text = |key: Key<'_>| key.text().unwrap_or_default().into_owned();
        let added: Vec<_> =
            self.added.into_iter().map(|(key, plan)| (text(key), Some(plan))).collect();
        let added_keys: foldhash::HashSet<_> = added.iter().map(|(key, _)| key.as_str()).collect();
        let change = |(member, fate): (&Member<'_>, Fate)| match fate {
            Fate::Kept => None,
            Fate::Edited(plan) => Some((text(member.key), Some(plan))),
            Fate::Removed => {
                Some((text(member.key), None)).filter(|(key, _)| !added_keys.contains(key.as_str()))
            }
        };
        let mut changes: Vec<_> = stored.iter().zip(self.fates).filter_map(change).collect();
        changes.extend(added);
        Plan::Dict { base: dict.place.word(), changes }
    }

    fn in_pairs(self, pairs: Value<'_>) -> Plan {
        let (end, mut splices) = (2 * self.fates.len(), Vec::new());
        for (index, fate) in (0..).step_by(2).zip(self.fates) {
            match fate {
                Fate::Kept => {}
                Fate::Edited(plan) => splices.push((index + 1, Splice::Set(plan))),
                Fate::Removed => {
                    splices.extend([(index, Splice::Remove), (index + 1, Splice::Remove)])
                }
            }
        }
        for (key, plan) in self.added {
            splices.extend(
                [KeyPlan::of_new(key).into(), plan].map(|plan| (end, Splice::Insert(plan))),
            );
        }
        Plan::Pairs {
            base: pairs.block().and_then(|block| block.word_at(0)).unwrap_or(Word::INVALID),
            splices,
        }
    }

    /// In the order in which the members were written, and then those that were not.
    fn rebuilt(self, stored: &[Member<'_>]) -> Plan {
        let of_stored = |(member, fate): (&Member<'_>, Fate)| {
            let key = match member.key {
                Key::Other(key) => KeyPlan::Other(Plan::Stored(key.place)),
                key => KeyPlan::of_new(key),
            };
            match fate {
                Fate::Kept => Some((key, Plan::Stored(member.value.place))),
                Fate::Edited(plan) => Some((key, plan)),
                Fate::Removed => None,
            }
        };
        let mut stored: Vec<_> = stored.iter().zip(self.fates).map(of_stored).collect();
        let mut added = self.added.into_iter().map(|(key, plan)| (KeyPlan::of_new(key), plan));
        let take = |origin| match origin {
            Origin::Stored(place) => stored[place].take(),
            Origin::Added(_) => added.next(),
        };
        let mut plans: Vec<_> = self.order.into_iter().filter_map(take).collect();
        plans.extend(stored.into_iter().flatten());
        built_from(plans)
    }
}

pub(super) enum KeyPlan {
    Text(String),
    Other(Plan),
}

impl KeyPlan {
    pub(super) fn of_new(key: Key<'_>) -> Self {
        match key {
            Key::Other(key) => Self::Other(Plan::New(key.place)),
            key => Self::Text(key.text().unwrap_or_default().into_owned()),
        }
    }
}

impl From<KeyPlan> for Plan {
    fn from(key: KeyPlan) -> Self {
        match key {
            KeyPlan::Text(text) => Self::Text(text),
            KeyPlan::Other(plan) => plan,
        }
    }
}

/// A dict of these members, or a list of pairs if a key is not text.
pub(super) fn built_from(members: Vec<(KeyPlan, Plan)>) -> Plan {
    if members.iter().any(|(key, _)| matches!(key, KeyPlan::Other(_))) {
        let list = members.into_iter().flat_map(|(key, value)| [key.into(), value]);
        let splices = list.map(|plan| (0, Splice::Insert(plan))).collect();
        return Plan::Pairs { base: Word::EMPTY_ARRAY, splices };
    }
    let field = |(key, value)| match key {
        KeyPlan::Text(key) => Some((key, Some(value))),
        KeyPlan::Other(_) => None,
    };
    Plan::Dict { base: Word::EMPTY_DICT, changes: members.into_iter().filter_map(field).collect() }
}
