//! Planning the edits that turn the stored value into the changed one.
//!
//! The first pass notes what leaves its place. If that includes unknown data or a stored spelling,
//! a second pass looks for it among the new values.

mod array;
mod keyed;

use foldhash::{HashMap, HashSet};

use super::compare::{fingerprint, identical};
use super::members::{Key, Kind, Location, Member, members};
use super::moves::{Moves, Old};
use super::plan::{Edits, Plan};
use super::probe::Prober;
use super::refusal::{Refusal, Risk};
use super::survey::{Findings, Survey};
use super::written::Written;
use crate::heap::edit::Splice;
use crate::heap::element::Item;
use crate::heap::{Place, Value, Word};

type Merged<T = Option<Plan>> = Result<T, Refusal>;

pub(super) struct Merge<'m, 'v> {
    survey: &'m Survey,
    /// For a stored array whose elements are known by a field, that field.
    element_keys: &'m HashMap<Word, String>,
    prober: &'m Prober<'v>,
    /// What the type wrote before the change, and after it.
    written: [&'m Written; 2],
    /// The new values in which no stored spelling is to be kept.
    rewritten: &'m HashSet<Location>,
    is_rewriting: bool,
    is_second_pass: bool,
    /// Whether this is a part of something that has moved, and has no unknown data.
    is_inside_known: bool,
    moves: Moves<'v>,
    /// For the elements that have changed: by key and written value, the stored one.
    spellings: HashMap<(u64, u64), Place>,
    discarded: Vec<Word>,
    moved: Vec<Word>,
}

impl<'m, 'v> Merge<'m, 'v> {
    pub(super) fn run(
        (survey, element_keys): (&'m Survey, &'m HashMap<Word, String>),
        prober: &'m Prober<'v>,
        rewritten: &'m HashSet<Location>,
        written: [&'m Written; 2],
        after: Value<'v>,
    ) -> Merged<Option<Edits>> {
        let (moves, spellings, discarded, moved) = Default::default();
        let (is_rewriting, is_second_pass, is_inside_known) = (false, false, false);
        let mut merge = Self {
            survey,
            element_keys,
            prober,
            written,
            rewritten,
            is_rewriting,
            is_second_pass,
            is_inside_known,
            moves,
            spellings,
            discarded,
            moved,
        };
        let (stored, written) = prober.values();
        let (old, new) = (Old { stored, written }, Member { key: Key::None, value: after });
        let mut plan = merge.value(old, new)?;
        if !merge.moves.is_empty() || !merge.spellings.is_empty() {
            (merge.is_second_pass, merge.discarded) = (true, Vec::new());
            plan = merge.value(old, new)?;
            merge.moves.check_dropped()?;
        }
        Ok(plan.map(|plan| Edits { plan, discarded: merge.discarded, moved: merge.moved }))
    }

    /// What `old` becomes, or `None` if it stays as it is.
    fn value(&mut self, old: Old<'v>, new: Member<'v>) -> Merged {
        // An element's stored values are what proves that its unknown data is in the right place.
        let is_evidence = || {
            matches!(new.key, Key::None)
                && !self.is_root(old)
                && self.survey.findings(old.stored).is_unknown
        };
        let is_rewriting = (self.is_rewriting || self.rewritten.contains(&Location::of(new.value)))
            && !is_evidence();
        let was_rewriting = std::mem::replace(&mut self.is_rewriting, is_rewriting);
        let plan = self.edit(old, new);
        self.is_rewriting = was_rewriting;
        plan
    }

    fn is_root(&self, old: Old<'v>) -> bool {
        Location::of(old.stored) == Location::of(self.prober.values().0)
    }

    fn edit(&mut self, old: Old<'v>, new: Member<'v>) -> Merged {
        let findings = self.survey.findings(old.stored);
        let is_unchanged = identical(old.written, new.value);
        let types = || [self.written[0].type_of(old.written), self.written[1].type_of(new.value)];
        if findings.is_unknown && matches!(types(), [Some(was), Some(is)] if was != is) {
            return Err(Refusal::risking(Location::of(old.written), Risk::OtherVariant));
        } else if self.is_rewriting && !findings.is_unknown {
            return if identical(old.stored, new.value) {
                Ok(None)
            } else {
                self.replace(old, new).map(Some)
            };
        } else if is_unchanged && !findings.lacks_field && !self.is_rewriting {
            return Ok(None);
        }
        let kinds = [old.stored, old.written, new.value].map(Kind::of);
        if kinds == [Kind::Array; 3] {
            return self.array(old, new, is_unchanged);
        } else if !kinds.iter().all(|kind| kind.has_keys()) {
            return if is_unchanged { Ok(None) } else { self.replace(old, new).map(Some) };
        }
        let (at, is_at_risk) = (Location::of(old.written), !is_unchanged && findings.is_unknown);
        let may_have_moved_here = !is_unchanged
            && self.follows_moves()
            && !self.moves.is_changed_in_place(old.written, new.value);
        if may_have_moved_here && let Some(plan) = self.recognised(new)? {
            if findings.is_unknown {
                return Err(Refusal::risking(at, Risk::ChangedOrReplaced));
            }
            self.discarded.push(old.stored.place.word());
            return Ok(Some(plan));
        } else if is_at_risk && !self.is_second_pass {
            self.moves.add_change(old.written, new.value);
        }
        self.keyed(old, new.value)
    }

    fn replace(&mut self, old: Old<'v>, new: Member<'v>) -> Merged<Plan> {
        let (plan, is_new) = self.arrive(new)?;
        self.leave(old, is_new && !new.value.is_null());
        Ok(plan)
    }

    /// Drops a stored value from its place. It `is_replaced` if something new may stand for it.
    fn leave(&mut self, old: Old<'v>, is_replaced: bool) {
        self.discarded.push(old.stored.place.word());
        if !self.survey.findings(old.stored).is_unknown {
            self.note_known_departure(old);
        } else if !self.is_second_pass {
            add_departure(self.survey, old, &mut self.moves);
        } else if is_replaced {
            self.moves.add_replacement(old);
        }
    }

    /// If it turns up elsewhere, it is not a changed form of something with unknown data.
    fn note_known_departure(&mut self, old: Old<'v>) {
        if !self.is_second_pass && self.survey.findings(self.prober.values().0).is_unknown {
            self.moves.add_known_departure(old.written);
        }
    }

    /// The plan for a value that is not an edit of the one at its place, and whether it is new and
    /// not moved.
    fn arrive(&mut self, new: Member<'v>) -> Merged<(Plan, bool)> {
        match self.recognised(new)? {
            Some(plan) => Ok((plan, false)),
            None if self.follows_moves() && self.moves.is_known_departure(new.value) => {
                let was_inside = std::mem::replace(&mut self.is_inside_known, true);
                let plan = self.new_value(new);
                self.is_inside_known = was_inside;
                Ok((plan?, false))
            }
            None => Ok((self.new_value(new)?, true)),
        }
    }

    fn recognised(&mut self, new: Member<'v>) -> Merged {
        if !self.follows_moves() || Kind::of(new.value) == Kind::Scalar {
            return Ok(None);
        }
        let Some(old) = self.moves.recognise(new.value)? else { return Ok(None) };
        self.moved.push(old.stored.place.word());
        Ok(Some(self.value(old, new)?.unwrap_or(Plan::Stored(old.stored.place))))
    }

    fn follows_moves(&self) -> bool {
        self.is_second_pass && !self.is_inside_known && !self.moves.is_empty()
    }

    /// A new value may have moved parts and stored spellings in it.
    fn new_value(&mut self, Member { key, value }: Member<'v>) -> Merged<Plan> {
        let kind = Kind::of(value);
        if !self.is_second_pass || value.as_bytes().is_some() {
            return Ok(Plan::New(value.place));
        } else if kind == Kind::Scalar {
            let stored = self
                .spellings
                .get(&(key.hash(), fingerprint(value)))
                .filter(|_| !self.is_rewriting);
            return Ok(stored.map_or(Plan::New(value.place), |&place| Plan::Stored(place)));
        } else if kind == Kind::Dict && self.follows_moves() {
            self.moves.add_new_struct(value);
        }
        let mut plans = Vec::new();
        for member in members(value).filter(|member| !member.value.is_missing()) {
            plans.push((keyed::KeyPlan::of_new(member.key), self.arrive(member)?.0));
        }
        Ok(if plans.iter().all(|(_, plan)| matches!(plan, Plan::New(_))) {
            Plan::New(value.place)
        } else if kind == Kind::Array {
            let splices = plans.into_iter().map(|(_, plan)| (0, Splice::Insert(plan))).collect();
            Plan::Array { base: Word::EMPTY_ARRAY, splices }
        } else {
            keyed::built_from(plans)
        })
    }

    /// Notes how the scalars in a changed element are stored, wherever they may turn up.
    fn add_spellings(&mut self, key: Key<'_>, old: Old<'v>) {
        let can_be_shared = |stored: Value<'_>| {
            stored.as_str().is_some() || !matches!(stored.item(), Item::Word(_))
        };
        if Kind::of(old.stored) != Kind::Scalar {
            if self.survey.findings(old.stored).is_respelled {
                inside(self.survey, old)
                    .into_iter()
                    .for_each(|(key, old)| self.add_spellings(key, old));
            }
        } else if can_be_shared(old.stored) && !identical(old.stored, old.written) {
            self.spellings
                .entry((key.hash(), fingerprint(old.written)))
                .or_insert(old.stored.place);
        }
    }
}

fn add_departure<'v>(survey: &Survey, old: Old<'v>, moves: &mut Moves<'v>) {
    moves.add_departure(old, |moves| {
        for (_, old) in inside(survey, old) {
            if survey.findings(old.stored).is_unknown {
                add_departure(survey, old, moves);
            }
        }
    });
}

/// The members of a stored container that the type has written.
fn inside<'v>(survey: &Survey, old: Old<'v>) -> Vec<(Key<'v>, Old<'v>)> {
    if Kind::of(old.stored).has_keys() != Kind::of(old.written).has_keys() {
        return Vec::new();
    }
    let contents = Contents::of(survey, old);
    let places = 0..contents.written.len();
    places.filter_map(|place| Some((contents.written[place].key, contents.old(place)?))).collect()
}

/// The members of a container, as stored and as written before the change.
struct Contents<'v> {
    stored: Vec<Member<'v>>,
    written: Vec<Member<'v>>,
    /// For each written member, the stored one.
    origins: Vec<Option<usize>>,
}

impl<'v> Contents<'v> {
    fn of(survey: &Survey, old: Old<'v>) -> Self {
        let (stored, written): (Vec<_>, Vec<_>) =
            (members(old.stored).collect(), members(old.written).collect());
        let in_step = || {
            (0..written.len()).map(|place| Some(place).filter(|_| place < stored.len())).collect()
        };
        let origins = survey.origins(old.stored).map_or_else(in_step, <[_]>::to_vec);
        Self { stored, written, origins }
    }

    fn old(&self, place: usize) -> Option<Old<'v>> {
        Some(Old {
            stored: self.stored[self.origins[place]?].value,
            written: self.written[place].value,
        })
    }

    fn findings(&self, survey: &Survey, place: usize) -> Findings {
        self.old(place).map(|old| survey.findings(old.stored)).unwrap_or_default()
    }
}
