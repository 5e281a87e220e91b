//! Merging arrays. Each side's insertions keep their order, and where both have inserted, the existing ones come first.

use foldhash::{HashMap, HashSet};

use super::alignment::{Alignment, Arrival, Fate, Sequence};
use super::{Site, ValueMerge, Versions, are_alike, owned};
use crate::error::Result;
use crate::heap::{ContainerKind, Path, Step, Value};
use crate::model::OwnedValue;

impl ValueMerge {
    /// `None` if the two versions clash as a whole.
    pub(super) fn merge_arrays(
        &mut self,
        site: Site<'_>,
        path: &Path,
        versions: Versions<'_>,
    ) -> Result<Option<OwnedValue>> {
        self.needs_check = true;
        let key = site.element_key();
        let [base, existing, incoming] = [versions.base, versions.existing, versions.incoming]
            .map(|array| Sequence::of(array, key));
        if site.is_set() && key.is_none() {
            return merge_sets(&base, &existing, &incoming).map(Some);
        }
        let len = base.elements.len();
        let align = |side: &Sequence<'_>| {
            if site.has_fixed_len() && side.elements.len() == len {
                Alignment::by_position(len)
            } else {
                Alignment::of(&base, side, key.is_some())
            }
        };
        let first_clash = self.clashes.len();
        let weave = Weave {
            site,
            path,
            array: versions.existing,
            // With no base, the two were made apart, and what both have is one element.
            are_equals_one: key.is_some() || self.may_overlap || versions.base.as_array().is_none(),
            base: &base,
            existing: Side { alignment: align(&existing), sequence: &existing },
            incoming: Side { alignment: align(&incoming), sequence: &incoming },
        };
        let merged = weave.run(self)?;
        // A vector or a series of numbers is one value, and half of each would be neither.
        let has_only_numbers = base.elements.iter().all(|element| element.as_f64().is_some());
        if self.clashes.len() > first_clash && has_only_numbers && len > 0 {
            self.clashes.truncate(first_clash);
            return Ok(None);
        }
        Ok(Some(OwnedValue::Array(merged)))
    }
}

fn merge_sets(
    base: &Sequence<'_>,
    existing: &Sequence<'_>,
    incoming: &Sequence<'_>,
) -> Result<OwnedValue> {
    let [in_base, in_existing, in_incoming] =
        [base, existing, incoming].map(|set| HashSet::from_iter(set.identities.iter().copied()));
    let mut merged = Vec::new();
    for (element, identity) in existing.elements.iter().zip(&existing.identities) {
        if in_incoming.contains(identity) || !in_base.contains(identity) {
            merged.push(element.decode()?);
        }
    }
    for (element, identity) in incoming.elements.iter().zip(&incoming.identities) {
        if !in_existing.contains(identity) && !in_base.contains(identity) {
            merged.push(element.decode()?);
        }
    }
    Ok(OwnedValue::Array(merged))
}

struct Side<'s, 'v> {
    sequence: &'s Sequence<'v>,
    alignment: Alignment,
}

impl<'v> Side<'_, 'v> {
    /// What it has in place of an element of the base.
    fn version_of(&self, old: usize) -> Value<'v> {
        self.alignment.fates[old]
            .index()
            .map_or(Value::MISSING, |index| self.sequence.elements[index])
    }

    fn arrivals_in(&self, gap: usize) -> &[Arrival] {
        let all = &self.alignment.arrivals;
        &all[all.partition_point(|own| own.gap < gap)..all.partition_point(|own| own.gap <= gap)]
    }

    fn has_moved(&self, old: usize) -> bool {
        matches!(self.alignment.fates[old], Fate::Moved(_))
    }
}

/// Goes along the base, and takes from both sides.
struct Weave<'w, 'v> {
    site: Site<'w>,
    path: &'w Path,
    array: Value<'v>,
    /// Whether equal elements that both sides have added are one. References always are.
    are_equals_one: bool,
    base: &'w Sequence<'v>,
    existing: Side<'w, 'v>,
    incoming: Side<'w, 'v>,
}

impl<'v> Weave<'_, 'v> {
    fn run(&self, merge: &mut ValueMerge) -> Result<Vec<OwnedValue>> {
        let twins = self.twins();
        let taken_with_twin = HashSet::from_iter(twins.values().copied());
        let mut merged = Vec::new();
        for gap in 0..=self.base.elements.len() {
            for arrival in self.existing.arrivals_in(gap) {
                let existing = self.existing.sequence.elements[arrival.index];
                match (arrival.from, twins.get(&arrival.index)) {
                    (Some(old), _) => self.take_old(merge, old, &mut merged)?,
                    (None, Some(&twin)) => {
                        let incoming = self.incoming.sequence.elements[twin];
                        self.take_twins(
                            merge,
                            Versions { base: Value::MISSING, existing, incoming },
                            &mut merged,
                        )?;
                    }
                    (None, None) => merged.push(existing.decode()?),
                }
            }
            for arrival in self.incoming.arrivals_in(gap) {
                match arrival.from {
                    Some(old) if !self.existing.has_moved(old) => {
                        self.take_old(merge, old, &mut merged)?
                    }
                    None if !taken_with_twin.contains(&arrival.index) => {
                        merged.push(self.incoming.sequence.elements[arrival.index].decode()?);
                    }
                    _ => {}
                }
            }
            if gap < self.base.elements.len()
                && !self.existing.has_moved(gap)
                && !self.incoming.has_moved(gap)
            {
                self.take_old(merge, gap, &mut merged)?;
            }
        }
        Ok(merged)
    }

    /// For each new element of the existing side that the incoming side has added too, its index there.
    fn twins(&self) -> HashMap<usize, usize> {
        // Where both have put something in the place of the same element, equal ones are the same change.
        let is_gone = |old: usize| {
            self.existing.alignment.fates.get(old) == Some(&Fate::Removed)
                && self.incoming.alignment.fates[old] == Fate::Removed
        };
        let candidates = |side: &Side<'_, 'v>| {
            let new = side.alignment.arrivals.iter().filter(|arrival| arrival.from.is_none());
            Vec::from_iter(new.filter_map(|&Arrival { gap, index, .. }| {
                let is_one_anywhere =
                    self.are_equals_one || side.sequence.elements[index].link().is_some();
                let scope = if is_one_anywhere { None } else { Some(gap) };
                (is_one_anywhere || is_gone(gap))
                    .then_some(((scope, side.sequence.identities[index]), index))
            }))
        };
        let mut incoming = HashMap::<_, Vec<usize>>::default();
        for (identity, index) in candidates(&self.incoming).into_iter().rev() {
            incoming.entry(identity).or_default().push(index);
        }
        let twin_of = |(identity, index)| Some((index, incoming.get_mut(&identity)?.pop()?));
        candidates(&self.existing).into_iter().filter_map(twin_of).collect()
    }

    fn take_twins(
        &self,
        merge: &mut ValueMerge,
        versions: Versions<'_>,
        merged: &mut Vec<OwnedValue>,
    ) -> Result<()> {
        // They are one element, so its counters do not add up.
        let may_overlap = std::mem::replace(&mut merge.may_overlap, true);
        let taken = self.take(merge, merged.len(), versions, merged);
        merge.may_overlap = may_overlap;
        taken
    }

    fn take_old(
        &self,
        merge: &mut ValueMerge,
        old: usize,
        merged: &mut Vec<OwnedValue>,
    ) -> Result<()> {
        let base = self.base.elements[old];
        let existing = self.existing.version_of(old);
        let incoming = self.incoming.version_of(old);
        let is_scalar = ContainerKind::of(base) == ContainerKind::Scalar;
        match (self.existing.alignment.fates[old], self.incoming.alignment.fates[old]) {
            // Both have taken the old value out, and one has put in another.
            (Fate::Removed, Fate::Replaced(_)) if is_scalar => merged.extend(owned(incoming)?),
            (Fate::Replaced(_), Fate::Removed) if is_scalar => merged.extend(owned(existing)?),
            (Fate::Replaced(_), _) | (_, Fate::Replaced(_))
                if !are_alike(base, existing) && !are_alike(base, incoming) =>
            {
                if !are_alike(existing, incoming) {
                    merge.clash(self.path.clone().index(merged.len()), existing, incoming)?;
                }
                merged.extend(owned(existing)?);
            }
            _ => self.take(merge, old, Versions { base, existing, incoming }, merged)?,
        }
        Ok(())
    }

    /// `index` says which part of a tuple it is.
    fn take(
        &self,
        merge: &mut ValueMerge,
        index: usize,
        versions: Versions<'_>,
        merged: &mut Vec<OwnedValue>,
    ) -> Result<()> {
        if are_alike(versions.base, versions.incoming) {
            merged.extend(owned(versions.existing)?);
            return Ok(());
        }
        let site = self.site.inside(self.array, Step::Index(index));
        merged.extend(merge.merge_part(site, &self.path.clone().index(merged.len()), versions)?);
        Ok(())
    }
}
