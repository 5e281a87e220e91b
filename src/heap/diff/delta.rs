//! The places at which two values differ.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashSet;

use super::compare::{fingerprint_in_any_key_order, identical, unordered_fingerprint};
use super::members::{
    ContainerKind, MemberKey, ValueMember, match_keys, members_in, unmatched, unshared_members,
};
use crate::heap::edit::NewKey;
use crate::heap::sharing::is_shared;
use crate::heap::{Content, Path, Sharing, Step, Value};

/// What two values have at one path. A key that only one has is missing in the other.
pub(crate) struct Delta<'v> {
    pub(crate) path: Path,
    pub(crate) old: Value<'v>,
    pub(crate) new: Value<'v>,
    /// If the last step is a key that only the new value has.
    pub(crate) new_key: Option<NewKey>,
}

impl Delta<'_> {
    /// Whether both are dicts or maps, or both arrays, with the same members in another order.
    pub(crate) fn is_reordering(&self) -> bool {
        ContainerKind::of(self.old) != ContainerKind::Scalar
            && have_same_members(self.old, self.new)
    }

    /// If both are arrays, the indexes in the old and in the new that lie between their common start and end.
    pub(crate) fn differing_elements(&self) -> Option<[Range<usize>; 2]> {
        let old = self.old.as_array()?;
        let new = self.new.as_array()?;
        let sharing = Sharing::between(self.old, self.new);
        let shorter = old.len().min(new.len());
        let differs_from_front = |&index: &usize| !identical(old.get(index), new.get(index));
        let differs_from_back = |&back: &usize| {
            !identical(old.get(old.len() - 1 - back), new.get(new.len() - 1 - back))
        };
        let start = (sharing.at_start()..shorter).find(differs_from_front).unwrap_or(shorter);
        let rest = shorter - start;
        let end =
            (sharing.at_end(old.len(), new.len())..rest).find(differs_from_back).unwrap_or(rest);
        Some([start..old.len() - end, start..new.len() - end])
    }
}

fn have_same_members(a: Value<'_>, b: Value<'_>) -> bool {
    let sorted = |members: Vec<ValueMember<'_>>| {
        let print =
            |own: &ValueMember<'_>| (own.key.hash(), fingerprint_in_any_key_order(own.value));
        let mut prints = Vec::from_iter(members.iter().map(print));
        prints.sort_unstable();
        prints
    };
    if ContainerKind::of(a) != ContainerKind::of(b) {
        return false;
    }
    let [own, other] = unshared_members(&Sharing::between(a, b), a, b);
    own.len() == other.len() && sorted(own) == sorted(other)
}

/// No path is inside another. An array is one place if its elements were added, removed or moved, since an
/// index then stands for different elements in the two.
pub(crate) fn deltas<'v>(old: Value<'v>, new: Value<'v>) -> Vec<Delta<'v>> {
    let mut finder = DeltaFinder::default();
    finder.compare(old, new);
    finder.found
}

/// The same, but an array of bytes is always one place. Changed in parts, it could no longer be borrowed.
pub(crate) fn deltas_with_whole_bytes<'v>(old: Value<'v>, new: Value<'v>) -> Vec<Delta<'v>> {
    let mut finder = DeltaFinder { keeps_bytes_whole: true, ..DeltaFinder::default() };
    finder.compare(old, new);
    finder.found
}

enum OwnedStep<'v> {
    Key(Cow<'v, str>),
    Index(usize),
}

#[derive(Default)]
struct DeltaFinder<'v> {
    keeps_bytes_whole: bool,
    way: Vec<OwnedStep<'v>>,
    found: Vec<Delta<'v>>,
}

impl<'v> DeltaFinder<'v> {
    fn compare(&mut self, old: Value<'v>, new: Value<'v>) {
        if is_shared(old, new) {
            return;
        }
        let is_told = match (old.content(), new.content()) {
            (Content::Dict(_) | Content::Pairs(_), Content::Dict(_) | Content::Pairs(_)) => {
                self.compare_keys(old, new)
            }
            _ if self.keeps_bytes_whole && new.as_bytes().is_some() => identical(old, new),
            (Content::Array(olds), Content::Array(news)) if olds.len() == news.len() => {
                self.compare_elements(old, new)
            }
            _ => identical(old, new),
        };
        if !is_told {
            self.note(old, new, None);
        }
    }

    fn note(&mut self, old: Value<'v>, new: Value<'v>, new_key: Option<NewKey>) {
        let path = self.way.iter().fold(Path::new(), |path, step| match step {
            OwnedStep::Key(key) => path.then(Step::Key(key)),
            OwnedStep::Index(index) => path.index(*index),
        });
        self.found.push(Delta { path, old, new, new_key });
    }

    fn compare_at(&mut self, step: OwnedStep<'v>, old: Value<'v>, new: Value<'v>) {
        self.way.push(step);
        self.compare(old, new);
        self.way.pop();
    }

    /// Says whether the places inside tell all.
    fn compare_keys(&mut self, old: Value<'v>, new: Value<'v>) -> bool {
        let sharing = Sharing::between(old, new);
        let [olds, news] = unshared_members(&sharing, old, new);
        let is_integer = |member: &ValueMember<'_>| matches!(member.key, MemberKey::Other(key) if matches!(key.content(), Content::Int(_)));
        let has_integers = old.as_dict().is_none() || new.as_dict().is_none();
        if has_integers && !olds.iter().chain(&news).all(is_integer) {
            return identical(old, new);
        }
        let matches = match_keys(&news, &olds);
        let found_before = self.found.len();
        let step = |member: &ValueMember<'v>| OwnedStep::Key(member.key.text().unwrap_or_default());
        let pair_positions = sharing.gaps().flat_map(|gap| gap.new);
        for ((member, place), pair_position) in news.iter().zip(&matches).zip(pair_positions) {
            if let Some(place) = *place {
                self.compare_at(step(member), olds[place].value, member.value);
                continue;
            }
            let position = match (new.as_dict(), member.key) {
                (Some(dict), MemberKey::Text(key)) => dict.position_of(key).unwrap_or(usize::MAX),
                _ => pair_position,
            };
            self.way.push(step(member));
            self.note(
                Value::MISSING,
                member.value,
                Some(NewKey { position, is_integer: has_integers }),
            );
            self.way.pop();
        }
        for place in unmatched(&matches, olds.len()) {
            self.compare_at(step(&olds[place]), olds[place].value, Value::MISSING);
        }
        // A key can have passed shared ones, which the matches do not show.
        let is_in_order = || matches.is_sorted() && (sharing.is_nothing() || identical(old, new));
        self.found.len() > found_before || is_in_order()
    }

    fn compare_elements(&mut self, old: Value<'v>, new: Value<'v>) -> bool {
        let mut differing = Vec::new();
        for gap in Sharing::between(old, new).in_place().gaps() {
            let elements = members_in(old, gap.old).zip(members_in(new, gap.new.clone()));
            for (index, (old, new)) in gap.new.zip(elements) {
                if !identical(old.value, new.value) {
                    differing.push((index, (old.value, new.value)));
                }
            }
        }
        if differing.len() > 1 {
            // An element that has moved may have been written again, with its sets in another order.
            let prints =
                differing.iter().map(|&(_, (old, new))| [old, new].map(unordered_fingerprint));
            let prints = Vec::from_iter(prints.filter(|[old, new]| old != new));
            let gone: HashSet<_> = prints.iter().map(|[old, _]| old).collect();
            if prints.iter().any(|[_, new]| gone.contains(new)) {
                return false;
            }
        }
        for (index, (old, new)) in differing {
            self.compare_at(OwnedStep::Index(index), old, new);
        }
        true
    }
}
