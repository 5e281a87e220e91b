//! Writes `after`, and takes from the stored value whatever the change has not touched.
//!
//! A first pass finds the parts that leave their places. If one has unknown data, a second pass looks for it among
//! the parts that are new in theirs.

use foldhash::{HashMap, HashSet};

use super::origin::{KnownNames, ReadFrom, WrittenPart};
use super::refusal::Cause;
use super::{Merging, Written};
use crate::error::{Error, Result};
use crate::heap::builder::{Builder, DictForm};
use crate::heap::diff::compare::{fingerprint, identical};
use crate::heap::diff::members::{
    ContainerKind, Location, MemberKey, ValueMember, match_keys, members,
};
use crate::heap::{Detached, Serialized, Source, Value, Word};
use crate::model::SerdeError;

type Built = Result<(), SerdeError>;

/// A new element is compared with up to this many that have left, to find the one whose spellings it should keep.
const MAX_COMPARED: usize = 16;

pub(super) fn merged(
    merging: &Merging<'_>,
    names: &KnownNames,
    root: &ReadFrom<'_>,
    after: &Written,
) -> Result<Detached> {
    let element_keys = (merging.element_keys)().into_iter().collect();
    let mut merge = Merge {
        merging,
        names,
        root,
        after,
        element_keys,
        movable: HashMap::default(),
        seen: Seen::default(),
    };
    let mut result = merging.build(&mut merge)?;
    let departed = std::mem::take(&mut merge.seen.departed);
    for &origin in &departed {
        merge.add_movable(origin);
    }
    if departed.iter().any(|origin| origin.has_unknown) {
        merge.seen = Seen::default();
        result = merging.build(&mut merge)?;
    }
    for origin in departed {
        merge.refuse_if_replaced(origin)?;
    }
    merge.refuse_moves_between_keys()?;
    Ok(result)
}

struct Merge<'m, 'v> {
    merging: &'m Merging<'m>,
    names: &'m KnownNames,
    root: &'m ReadFrom<'v>,
    after: &'m Written,
    element_keys: HashMap<Word, String>,
    /// By the fingerprint of what the type wrote, the parts that have left their places.
    movable: HashMap<u64, Vec<&'m ReadFrom<'v>>>,
    seen: Seen<'m, 'v>,
}

/// What one pass has met. It is noted only in a value that has unknown data.
#[derive(Default)]
struct Seen<'m, 'v> {
    departed: Vec<&'m ReadFrom<'v>>,
    /// The parts of those that have turned up elsewhere.
    moved: HashSet<Location>,
    /// The structs that have changed under their keys, each with what it has become.
    changed: Vec<(&'m ReadFrom<'v>, Value<'m>)>,
    /// The types and the fingerprints of the structs that are new in their places.
    new_types: HashSet<Option<DictForm>>,
    new_structs: HashSet<u64>,
}

/// Where one member of a merged container comes from.
#[derive(Clone, Copy)]
enum Piece<'m, 'v> {
    Stored(Value<'v>),
    /// A stored part, and what it has become.
    Changed(&'m ReadFrom<'v>, Value<'m>),
    /// A value that is new in its place, and perhaps a known one that it is much like.
    New(Value<'m>, Option<&'m ReadFrom<'v>>),
}

impl Source for &mut Merge<'_, '_> {
    fn build(self, builder: &mut Builder<'_>) -> Built {
        self.changed(builder, self.root, self.after.value())
    }
}

impl<'m, 'v: 'm> Merge<'m, 'v> {
    fn refusal(&self, origin: &ReadFrom<'_>, cause: Cause) -> Error {
        cause.of_part(self.merging.before.value(), origin.before)
    }

    fn piece(&mut self, builder: &mut Builder<'_>, piece: Piece<'m, 'v>) -> Built {
        match piece {
            Piece::Stored(value) => Serialized(&value).build(builder),
            Piece::Changed(origin, after) => self.changed(builder, origin, after),
            Piece::New(after, similar) => self.new_value(builder, after, similar),
        }
    }

    /// Writes what `origin` has become.
    fn changed(
        &mut self,
        builder: &mut Builder<'_>,
        origin: &'m ReadFrom<'v>,
        after: Value<'m>,
    ) -> Built {
        let is_unchanged = identical(origin.before, after);
        if !self.has_same_type(origin.before, after) || self.may_be_another_variant(origin, after) {
            return self.replaced(builder, origin, after);
        }
        let parts = origin
            .parts
            .as_deref()
            .filter(|_| origin.is_certain || ContainerKind::of(after) == ContainerKind::Array);
        let Some(parts) = parts else {
            if !is_unchanged {
                return self.replaced(builder, origin, after);
            }
            let kept = if origin.stored.is_missing() { after } else { origin.stored };
            return Serialized(&kept).build(builder);
        };
        if ContainerKind::of(after) == ContainerKind::Array {
            return self.array(builder, origin, parts, after);
        }
        if !is_unchanged && self.root.has_unknown && !std::ptr::eq(origin, self.root) {
            if !origin.has_unknown && self.movable.contains_key(&fingerprint(after)) {
                return self.new_value(builder, after, Some(origin));
            }
            self.seen.changed.push((origin, after));
        }
        self.keyed(builder, origin, parts, after)
    }

    fn has_same_type(&self, before: Value<'_>, after: Value<'_>) -> bool {
        let optional = [self.merging.before.skipped_fields(), self.after.skipped_fields()];
        match (self.merging.before.type_of(before, optional), self.after.type_of(after, optional)) {
            (Some(was), Some(is)) => was == is,
            _ if ContainerKind::of(before).has_keys() => ContainerKind::of(after).has_keys(),
            _ => ContainerKind::of(before) == ContainerKind::of(after),
        }
    }

    /// Internally tagged variants with the same fields look like one struct whose first field, the tag, has changed.
    fn may_be_another_variant(&self, origin: &ReadFrom<'_>, after: Value<'_>) -> bool {
        let first_text = |dict| members(dict).next().and_then(|first| first.value.as_str());
        origin.has_unknown
            && self.merging.before.form_of(origin.before).is_some_and(|form| form != DictForm::Map)
            && self.names.is_buffered(origin.stored)
            && first_text(origin.before).zip(first_text(after)).is_some_and(|(was, is)| was != is)
    }

    /// Unknown data goes with an `Option` that is cleared, a collection that is emptied, or a name that is changed.
    fn replaced(
        &mut self,
        builder: &mut Builder<'_>,
        origin: &'m ReadFrom<'v>,
        after: Value<'m>,
    ) -> Built {
        let is_cleared = after.is_null()
            || (ContainerKind::of(after) != ContainerKind::Scalar && members(after).len() == 0);
        if origin.has_unknown
            && !is_cleared
            && ContainerKind::of(origin.stored) != ContainerKind::Scalar
        {
            let cause =
                if origin.is_certain { Cause::ChangedOrReplaced } else { Cause::UnplacedElements };
            return Err(self.refusal(origin, cause).into());
        }
        self.depart(origin);
        self.new_value(builder, after, None)
    }

    fn depart(&mut self, origin: &'m ReadFrom<'v>) {
        if self.root.has_unknown && ContainerKind::of(origin.before) != ContainerKind::Scalar {
            self.seen.departed.push(origin);
        }
    }

    /// Writes a value that is new in its place. It may have come from another, or hold parts that have.
    fn new_value(
        &mut self,
        builder: &mut Builder<'_>,
        after: Value<'m>,
        similar: Option<&'m ReadFrom<'v>>,
    ) -> Built {
        let has_parts =
            ContainerKind::of(after) != ContainerKind::Scalar && after.as_bytes().is_none();
        if has_parts && self.root.has_unknown {
            let print = fingerprint(after);
            self.seen.new_structs.insert(print);
            if let Some(origins) = self.movable.get(&print) {
                let origin =
                    origins.iter().find(|origin| origin.has_unknown).unwrap_or(&origins[0]);
                let is_again = !self.seen.moved.insert(Location::of(origin.before));
                if origin.has_unknown && (origins.len() > 1 || is_again) {
                    return Err(self.refusal(origin, Cause::Twins).into());
                }
                if origin.has_unknown && !origin.is_element && !self.is_collection(origin) {
                    return Err(self.refusal(origin, Cause::OtherKey).into());
                }
                return self.changed(builder, origin, after);
            } else if ContainerKind::of(after) == ContainerKind::Dict {
                self.seen.new_types.insert(self.after.form_of(after));
            }
        }
        if let Some(origin) = similar {
            return self.changed(builder, origin, after);
        } else if !has_parts || !self.root.has_unknown {
            return Serialized(&after).build(builder);
        }
        let pieces = members(after).map(|member| (member.key, Piece::New(member.value, None)));
        self.container(builder, ContainerKind::of(after), pieces.collect())
    }

    /// A struct or a map. Its members are known by their keys.
    fn keyed(
        &mut self,
        builder: &mut Builder<'_>,
        origin: &'m ReadFrom<'v>,
        parts: &'m [WrittenPart<'v>],
        after: Value<'m>,
    ) -> Built {
        let stored = Vec::from_iter(members(origin.stored));
        let news = Vec::from_iter(members(after));
        let olds = Vec::from_iter(
            parts.iter().map(|part| ValueMember { key: part.key, value: part.origin.before }),
        );
        let matches = match_keys(&news, &olds);

        // Each piece is listed after its place in the stored order. New keys come last.
        let mut pieces = Vec::new();
        let mut is_kept = vec![false; parts.len()];
        for (new, found) in news.iter().zip(&matches) {
            let Some(found) = *found else {
                pieces.push((usize::MAX, new.key, Piece::New(new.value, None)));
                continue;
            };
            is_kept[found] = true;
            let piece = Piece::Changed(&parts[found].origin, new.value);
            match parts[found].position.filter(|_| !parts[found].is_renamed) {
                Some(position) => pieces.push((position, stored[position].key, piece)),
                None => pieces.push((usize::MAX, new.key, piece)),
            }
        }
        for (part, _) in parts.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
            self.depart(&part.origin);
        }
        for &position in &origin.unwritten {
            let field = stored[position];
            let is_superseded = matches.contains(&None)
                && (field.key.text().is_some_and(|key| !after.get(&*key).is_missing())
                    || self.names.alias_of(self.merging, self.after, after, field).is_some());
            if !is_superseded {
                pieces.push((position, field.key, Piece::Stored(field.value)));
            }
        }
        // A type that has kept the stored order decides the new one too.
        let has_kept_order = parts
            .iter()
            .enumerate()
            .all(|(at, part)| part.position == Some(at) && !part.is_renamed);
        if !(has_kept_order && origin.unwritten.is_empty()) {
            pieces.sort_by_key(|(position, ..)| *position);
        }
        let kind = if stored.is_empty() {
            ContainerKind::of(after)
        } else {
            ContainerKind::of(origin.stored)
        };
        self.container(
            builder,
            kind,
            pieces.into_iter().map(|(_, key, piece)| (key, piece)).collect(),
        )
    }

    /// An array. An element is known by its key field if it has one, and otherwise by being unchanged.
    fn array(
        &mut self,
        builder: &mut Builder<'_>,
        origin: &'m ReadFrom<'v>,
        parts: &'m [WrittenPart<'v>],
        after: Value<'m>,
    ) -> Built {
        let news = Vec::from_iter(members(after).map(|member| member.value));
        // An element that may be paired with the wrong stored one is kept whole, so that reading back shows a mistake.
        let is_doubtful = origin.has_unknown && !origin.is_certain;
        let kept = |origin: &'m ReadFrom<'v>, new| {
            if is_doubtful && !origin.stored.is_missing() {
                Piece::Stored(origin.stored)
            } else {
                Piece::Changed(origin, new)
            }
        };
        if identical(origin.before, after) {
            // A set may be stored in another order, and with repeats.
            let mut pieces = Vec::from_iter(
                members(origin.stored).map(|own| (own.key, Piece::Stored(own.value))),
            );
            for (part, new) in parts.iter().zip(news) {
                match part.position {
                    Some(position) => pieces[position].1 = kept(&part.origin, new),
                    None => pieces.push((MemberKey::None, Piece::Stored(part.origin.before))),
                }
            }
            return self.container(builder, ContainerKind::Array, pieces);
        } else if origin.holds_unknown && !news.is_empty() {
            return Err(self.refusal(origin, Cause::UnplacedElements).into());
        }

        let key = self.element_keys.get(&origin.stored.place.word());
        let identity =
            |element: Value<'_>| fingerprint(key.map_or(element, |key| element.get(key)));
        let mut groups = HashMap::<u64, [Vec<usize>; 2]>::default();
        for (position, part) in parts.iter().enumerate() {
            groups.entry(identity(part.origin.before)).or_default()[0].push(position);
        }
        for (position, &new) in news.iter().enumerate() {
            groups.entry(identity(new)).or_default()[1].push(position);
        }
        let mut sources = vec![None; news.len()];
        let mut departed = Vec::new();
        for [olds, news] in groups.into_values() {
            if !news.is_empty()
                && olds != news
                && let Some(twin) = ambiguous_twin(parts, &olds, news.len())
            {
                return Err(self.refusal(twin, Cause::Twins).into());
            }
            for (&old, &new) in olds.iter().zip(&news) {
                sources[new] = Some(&parts[old].origin);
            }
            departed.extend(olds.into_iter().skip(news.len()));
        }
        departed.sort_unstable();
        for &position in &departed {
            self.depart(&parts[position].origin);
        }

        let known = departed
            .iter()
            .map(|&position| &parts[position].origin)
            .filter(|origin| !origin.has_unknown);
        let mut known = std::collections::VecDeque::from_iter(known);
        let pieces = news.into_iter().zip(sources).map(|(new, source)| match source {
            Some(origin) => (MemberKey::None, kept(origin, new)),
            None => (MemberKey::None, Piece::New(new, most_similar(&mut known, new))),
        });
        self.container(builder, ContainerKind::Array, pieces.collect())
    }

    fn container(
        &mut self,
        builder: &mut Builder<'_>,
        kind: ContainerKind,
        pieces: Vec<(MemberKey<'m>, Piece<'m, 'v>)>,
    ) -> Built {
        if kind == ContainerKind::Dict && pieces.iter().all(|(key, _)| key.text().is_some()) {
            let dict = builder.begin_dict()?;
            for (key, piece) in pieces {
                builder.key(&key.text().unwrap_or_default())?;
                self.piece(builder, piece)?;
            }
            return Ok(builder.end_dict(dict)?);
        }
        let is_map = kind != ContainerKind::Array;
        if is_map && pieces.is_empty() {
            return Serialized(&Value::EMPTY_DICT).build(builder);
        }
        let mut list = builder.begin_array()?;
        for (key, piece) in pieces {
            if is_map {
                Serialized(&key).build(builder)?;
            }
            self.piece(builder, piece)?;
            builder.element_done(&mut list)?;
        }
        Ok(if is_map { builder.end_pairs(list) } else { builder.end_array(list) }?)
    }

    fn is_collection(&self, origin: &ReadFrom<'_>) -> bool {
        ContainerKind::of(origin.before) == ContainerKind::Array
            || self.merging.before.form_of(origin.before) == Some(DictForm::Map)
    }

    /// A struct moves whole or not at all, but the members of a collection can each go their own way.
    fn add_movable(&mut self, origin: &'m ReadFrom<'v>) {
        self.movable.entry(fingerprint(origin.before)).or_default().push(origin);
        if self.is_collection(origin) {
            for part in origin.parts.iter().flatten() {
                self.add_movable(&part.origin);
            }
        }
    }

    /// Unknown data that has not turned up again was removed, unless a new struct of its type may stand for it.
    fn refuse_if_replaced(&self, origin: &ReadFrom<'_>) -> Result<()> {
        if !origin.has_unknown || self.seen.moved.contains(&Location::of(origin.before)) {
            return Ok(());
        }
        let form = self.merging.before.form_of(origin.before);
        if ContainerKind::of(origin.before) == ContainerKind::Dict
            && form != Some(DictForm::Map)
            && self.seen.new_types.contains(&form)
        {
            return Err(self.refusal(origin, Cause::ChangedOrReplaced));
        }
        origin.parts.iter().flatten().try_for_each(|part| self.refuse_if_replaced(&part.origin))
    }

    /// Unknown data stays with its key, so its struct must not seem to have gone elsewhere, or another to have come.
    fn refuse_moves_between_keys(&self) -> Result<()> {
        let changed = &self.seen.changed;
        let by_before =
            HashMap::from_iter(changed.iter().map(|own| (fingerprint(own.0.before), own)));
        for &(origin, after) in changed {
            let print = fingerprint(after);
            // One counter often comes to equal another, which is no move.
            let is_taken_from_another_key =
                by_before.get(&print).is_some_and(|&&(other, other_after)| {
                    let pairs = members(origin.before).zip(members(after));
                    let changed_fields =
                        pairs.filter(|(was, is)| !identical(was.value, is.value)).count();
                    (origin.has_unknown || other.has_unknown)
                        && (changed_fields > 1 || identical(other_after, origin.before))
                });
            let has_moved = self.movable.contains_key(&print)
                || self.seen.new_structs.contains(&fingerprint(origin.before));
            if is_taken_from_another_key || (origin.has_unknown && has_moved) {
                return Err(self.refusal(origin, Cause::ChangedOrMoved));
            }
        }
        Ok(())
    }
}

/// Among elements that look the same, one with unknown data that `kept_count` new elements could not tell from the rest.
fn ambiguous_twin<'o, 'v>(
    parts: &'o [WrittenPart<'v>],
    twins: &[usize],
    kept_count: usize,
) -> Option<&'o ReadFrom<'v>> {
    let mut origins = twins.iter().map(|&position| &parts[position].origin);
    let unknown = origins.clone().find(|origin| origin.has_unknown)?;
    let are_all_alike = origins.all(|origin| identical(origin.stored, unknown.stored));
    (!are_all_alike || kept_count > twins.len()).then_some(unknown)
}

/// Takes the element that has the most members in common with `new`.
fn most_similar<'o, 'v>(
    known: &mut std::collections::VecDeque<&'o ReadFrom<'v>>,
    new: Value<'_>,
) -> Option<&'o ReadFrom<'v>> {
    let in_common = |origin: &ReadFrom<'_>| {
        members(origin.before)
            .zip(members(new))
            .filter(|(was, is)| identical(was.value, is.value))
            .count()
    };
    let (position, _) = known
        .iter()
        .take(MAX_COMPARED)
        .enumerate()
        .rev()
        .max_by_key(|(_, origin)| in_common(origin))?;
    known.remove(position)
}
