//! Merging an array. An element has no identity but its looks, unless a field is declared to be its key.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::{Contents, Merge, Merged};
use crate::heap::Value;
use crate::heap::edit::Splice;
use crate::heap::update::compare::{fingerprint, identical};
use crate::heap::update::members::{Key, Kind, Location, Member, match_keys, members, unmatched};
use crate::heap::update::moves::Old;
use crate::heap::update::plan::Plan;
use crate::heap::update::refusal::{Refusal, Risk};
use crate::heap::update::survey::Findings;

/// An element of the result.
struct Element {
    /// The stored element that it is, or is an edit of.
    origin: Option<usize>,
    plan: Option<Plan>,
}

impl<'v> Merge<'_, 'v> {
    pub(super) fn array(&mut self, old: Old<'v>, new: Member<'v>, is_unchanged: bool) -> Merged {
        let findings = self.survey.findings(old.stored);
        let is_plain = || members(new.value).all(|element| Kind::of(element.value) == Kind::Scalar);
        if !findings.is_unknown
            && new.value.as_bytes().is_some_and(|bytes| !bytes.is_empty())
            && !findings.is_respelled
        {
            // Bytes stay in one piece, as a string does, so that they can be borrowed.
            return self.replace(old, new).map(Some);
        } else if findings == Findings::default() && is_plain() {
            return self.plain_array(old, new).map(Some);
        }
        let contents = Contents::of(self.survey, old);
        let after: Vec<_> = members(new.value).collect();
        if is_unchanged {
            return self.unchanged_array(old.stored, &contents, &after);
        }
        for dropped in unmatched(&contents.origins, contents.stored.len()) {
            if self.survey.findings(contents.stored[dropped].value).is_unknown {
                return Err(Refusal::risking(Location::of(old.written), Risk::UnreadElements));
            }
            self.discarded.push(contents.stored[dropped].value.place.word());
        }
        let key = self.element_keys.get(&old.stored.place.word());
        let by_key = key.and_then(|key| match_by_key(key, &contents.written, &after));
        if findings.is_unknown && by_key.is_none() {
            self.check_twins(&contents, &after)?;
        }
        let elements = self.elements(&contents, &after, by_key)?;
        let splices = splices(elements, &contents.stored);
        Ok(Some(Plan::Array { base: old.stored.place.word(), splices }))
    }

    /// For scalars that are stored just as they are written. There can be very many.
    fn plain_array(&mut self, old: Old<'v>, new: Member<'v>) -> Merged<Plan> {
        let (Some(stored), Some(after)) = (old.stored.as_array(), new.value.as_array()) else {
            return self.replace(old, new);
        };
        let is_same_from_end = |&back: &usize| {
            identical(stored.get(stored.len() - back), after.get(after.len() - back))
        };
        let shared_len = stored.len().min(after.len());
        let tail = (1..=shared_len).take_while(is_same_from_end).count();
        let head = stored.iter().zip(after).take_while(|&(a, b)| identical(a, b)).count();
        let tail = tail.min(shared_len - head);
        let (stored_end, after_end) = (stored.len() - tail, after.len() - tail);
        let splice_at = |index: usize| {
            let (old, new) = (stored.get(index), after.get(index));
            match (index < stored_end, index < after_end) {
                (true, true) => {
                    (!identical(old, new)).then_some((index, Splice::Set(Plan::New(new.place))))
                }
                (true, false) => Some((index, Splice::Remove)),
                (false, _) => Some((stored_end, Splice::Insert(Plan::New(new.place)))),
            }
        };
        let most = 16 + after.len() / 64;
        let splices: Vec<_> =
            (head..stored_end.max(after_end)).filter_map(splice_at).take(most).collect();
        if splices.len() == most {
            return self.replace(old, new);
        }
        let displaced = splices.iter().filter(|(_, splice)| !matches!(splice, Splice::Insert(_)));
        self.discarded.extend(displaced.map(|&(index, _)| stored.get(index).place.word()));
        Ok(Plan::Array { base: old.stored.place.word(), splices })
    }

    /// Its elements may still gain fields.
    fn unchanged_array(
        &mut self,
        stored: Value<'v>,
        contents: &Contents<'v>,
        after: &[Member<'v>],
    ) -> Merged {
        let mut splices = Vec::new();
        for (place, &new) in after.iter().enumerate() {
            if let (Some(origin), Some(old)) = (contents.origins[place], contents.old(place)) {
                splices.extend(self.value(old, new)?.map(|plan| (origin, Splice::Set(plan))));
            }
        }
        splices.sort_by_key(|(origin, _)| *origin);
        Ok((!splices.is_empty()).then_some(Plan::Array { base: stored.place.word(), splices }))
    }

    /// Elements that look the same, and are not, have to stay where they are or all go.
    fn check_twins(&self, contents: &Contents<'v>, after: &[Member<'v>]) -> Merged<()> {
        let mut groups = HashMap::<_, [Vec<usize>; 2]>::default();
        for (side, elements) in [&contents.written[..], after].into_iter().enumerate() {
            for (place, element) in elements.iter().enumerate() {
                groups.entry(fingerprint(element.value)).or_default()[side].push(place);
            }
        }
        let stored = |place: usize| contents.old(place).map_or(Value::MISSING, |old| old.stored);
        let are_the_same = |places: &[usize]| {
            places[1..].iter().all(|&other| {
                stored(other).validate().is_ok() && identical(stored(places[0]), stored(other))
            })
        };
        let is_in_doubt = |[before, after]: &&[Vec<usize>; 2]| {
            before.iter().any(|&place| contents.findings(self.survey, place).is_unknown)
                && !after.is_empty()
                && before != after
                && (after.len() > before.len() || !are_the_same(before))
        };
        match groups.values().filter(is_in_doubt).map(|[before, _]| before[0]).min() {
            Some(place) => {
                Err(Refusal::risking(Location::of(contents.written[place].value), Risk::Twins))
            }
            None => Ok(()),
        }
    }

    fn elements(
        &mut self,
        contents: &Contents<'v>,
        after: &[Member<'v>],
        by_key: Option<Vec<Option<usize>>>,
    ) -> Merged<Vec<Element>> {
        let has_keys = by_key.is_some();
        let sources = by_key.unwrap_or_else(|| match_unchanged(&contents.written, after));
        let has_unmatched = sources.contains(&None);
        let mut gone = unmatched(&sources, contents.written.len());
        gone.retain(|&place| contents.origins[place].is_some());
        let (unknown, known): (Vec<_>, Vec<_>) =
            gone.into_iter().partition(|&place| contents.findings(self.survey, place).is_unknown);
        for old in known.iter().filter_map(|&place| contents.old(place)) {
            self.note_known_departure(old);
            if !self.is_second_pass && has_unmatched {
                self.add_spellings(Key::None, old);
            }
        }
        // An edit of any element that the type knows whole gives the right result, and writes less.
        let (mut spare, mut has_new, mut elements) = (known.into_iter(), false, Vec::new());
        for (&new, source) in after.iter().zip(sources) {
            let source = source.or_else(|| if self.follows_moves() { None } else { spare.next() });
            elements.push(
                match source.and_then(|place| Some((contents.origins[place], contents.old(place)?)))
                {
                    Some((origin, old)) => Element { origin, plan: self.value(old, new)? },
                    None => {
                        let (plan, is_new) = self.arrive(new)?;
                        has_new |= is_new;
                        Element { origin: None, plan: Some(plan) }
                    }
                },
            );
        }
        let gone = unknown.into_iter().chain(spare).filter_map(|place| contents.old(place));
        gone.for_each(|old| self.leave(old, has_new && !has_keys));
        Ok(elements)
    }
}

/// For each element after, the one before with its key. `None` if an element lacks a key or shares one.
fn match_by_key(
    key: &str,
    before: &[Member<'_>],
    after: &[Member<'_>],
) -> Option<Vec<Option<usize>>> {
    let [before, after] = [before, after].map(|elements| {
        let own = elements
            .iter()
            .map(|element| members(element.value).find(|field| field.key.is(Key::Text(key))));
        let keyed: Vec<_> = own
            .map(|field| field.filter(|field| !field.value.is_missing()))
            .map(|field| field.map(|Member { value, .. }| Member { key: Key::Other(value), value }))
            .collect::<Option<_>>()?;
        let distinct: foldhash::HashSet<_> = keyed.iter().map(|member| member.key.hash()).collect();
        (distinct.len() == keyed.len()).then_some(keyed)
    });
    Some(match_keys(&after?, &before?))
}

/// For each element after, an identical one before: at its place from either end, or else the first.
fn match_unchanged(before: &[Member<'_>], after: &[Member<'_>]) -> Vec<Option<usize>> {
    let (mut sources, mut is_taken) = (vec![None; after.len()], vec![false; before.len()]);
    for shift in [0, before.len() as isize - after.len() as isize] {
        for (place, source) in sources.iter_mut().enumerate().filter(|(_, source)| source.is_none())
        {
            let is_it = |&old: &usize| {
                is_taken.get(old) == Some(&false)
                    && identical(before[old].value, after[place].value)
            };
            *source = place.checked_add_signed(shift).filter(is_it);
            source.iter().for_each(|&old| is_taken[old] = true);
        }
    }
    let mut candidates = HashMap::<_, VecDeque<_>>::default();
    for old in (0..before.len()).filter(|&old| !is_taken[old]) {
        candidates.entry(fingerprint(before[old].value)).or_default().push_back(old);
    }
    for (source, new) in sources.iter_mut().zip(after).filter(|(source, _)| source.is_none()) {
        let is_it = |old: &mut usize| identical(before[*old].value, new.value);
        *source =
            candidates.get_mut(&fingerprint(new.value)).and_then(|alike| alike.pop_front_if(is_it));
    }
    sources
}

/// Leaves alone the elements that have their old place, counted from either end.
fn splices(elements: Vec<Element>, stored: &[Member<'_>]) -> Vec<(usize, Splice<Plan>)> {
    let from_end = elements.iter().rev().zip((0..stored.len()).rev());
    let tail = from_end.take_while(|(element, index)| element.origin == Some(*index)).count();
    let (stored_end, new_end) = (stored.len() - tail, elements.len() - tail);
    let mut splices: Vec<_> = (new_end..stored_end).map(|index| (index, Splice::Remove)).collect();
    for (place, Element { origin, plan }) in elements.into_iter().enumerate() {
        let is_inserted = (stored_end..new_end).contains(&place);
        let index =
            if place < new_end { place.min(stored_end) } else { place - new_end + stored_end };
        let moved = origin.filter(|&origin| is_inserted || origin != index);
        if let Some(plan) = plan.or(moved.map(|origin| Plan::Stored(stored[origin].value.place))) {
            splices
                .push((index, if is_inserted { Splice::Insert(plan) } else { Splice::Set(plan) }));
        }
    }
    splices.sort_by_key(|(index, _)| *index);
    splices
}
