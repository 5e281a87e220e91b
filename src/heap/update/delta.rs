//! The places at which two values differ.

use std::borrow::Cow;

use foldhash::HashSet;

use super::compare::{fingerprint_in_any_key_order, identical, is_shared, unordered_fingerprint};
use super::members::{Key, Kind, Member, match_keys, members, unmatched};
use crate::heap::{Array, Content, Path, Step, Value};

/// What two values have at one path. A key that only one has is missing in the other.
pub(crate) struct Delta<'v> {
    pub(crate) path: Path,
    pub(crate) old: Value<'v>,
    pub(crate) new: Value<'v>,
    /// Whether the last step is a key of a map with integers for keys. An empty map does not show that.
    pub(crate) has_integer_key: bool,
}

impl Delta<'_> {
    /// Whether both are dicts or maps, or both arrays, with the same members in another order.
    pub(crate) fn is_reordering(&self) -> bool {
        Kind::of(self.old) != Kind::Scalar && have_same_members(self.old, self.new)
    }
}

fn have_same_members(a: Value<'_>, b: Value<'_>) -> bool {
    let sorted = |value| {
        let mut all = Vec::from_iter(
            members(value)
                .map(|member| (member.key.hash(), fingerprint_in_any_key_order(member.value))),
        );
        all.sort_unstable();
        all
    };
    Kind::of(a) == Kind::of(b) && sorted(a) == sorted(b)
}

/// No path is inside another. An array is one place if its elements were added, removed or moved, since an
/// index then stands for different elements in the two.
pub(crate) fn deltas<'v>(old: Value<'v>, new: Value<'v>) -> Vec<Delta<'v>> {
    let mut finder = Finder::default();
    finder.compare(old, new);
    finder.found
}

enum OwnedStep<'v> {
    Key(Cow<'v, str>),
    Integer(Cow<'v, str>),
    Index(usize),
}

#[derive(Default)]
struct Finder<'v> {
    way: Vec<OwnedStep<'v>>,
    found: Vec<Delta<'v>>,
}

impl<'v> Finder<'v> {
    fn compare(&mut self, old: Value<'v>, new: Value<'v>) {
        if is_shared(old, new) {
            return;
        }
        let is_told = match (old.content(), new.content()) {
            (Content::Dict(_) | Content::Pairs(_), Content::Dict(_) | Content::Pairs(_)) => {
                self.compare_keys(old, new)
            }
            (Content::Array(old), Content::Array(new)) if old.len() == new.len() => {
                self.compare_elements(old, new)
            }
            _ => identical(old, new),
        };
        if !is_told {
            let step = |step: &'_ OwnedStep<'v>, path: Path| match step {
                OwnedStep::Key(key) | OwnedStep::Integer(key) => path.then(Step::Key(key)),
                OwnedStep::Index(index) => path.index(*index),
            };
            let path = self.way.iter().fold(Path::new(), |path, next| step(next, path));
            let has_integer_key = matches!(self.way.last(), Some(OwnedStep::Integer(_)));
            self.found.push(Delta { path, old, new, has_integer_key });
        }
    }

    fn compare_at(&mut self, step: OwnedStep<'v>, old: Value<'v>, new: Value<'v>) {
        self.way.push(step);
        self.compare(old, new);
        self.way.pop();
    }

    /// Says whether the places inside tell all.
    fn compare_keys(&mut self, old: Value<'v>, new: Value<'v>) -> bool {
        let (olds, news): (Vec<_>, Vec<_>) = (members(old).collect(), members(new).collect());
        let is_integer = |member: &Member<'_>| matches!(member.key, Key::Other(key) if matches!(key.content(), Content::Int(_)));
        let has_integers = old.as_dict().is_none() || new.as_dict().is_none();
        if has_integers && !olds.iter().chain(&news).all(is_integer) {
            return identical(old, new);
        }
        let (matches, before) = (match_keys(&news, &olds), self.found.len());
        let kind = if has_integers { OwnedStep::Integer } else { OwnedStep::Key };
        let step = |member: &Member<'v>| kind(member.key.text().unwrap_or_default());
        // Removals come last, since a map that has lost its last key no longer shows that they are integers.
        for (member, place) in news.iter().zip(&matches) {
            self.compare_at(
                step(member),
                place.map_or(Value::MISSING, |place| olds[place].value),
                member.value,
            );
        }
        for place in unmatched(&matches, olds.len()) {
            self.compare_at(step(&olds[place]), olds[place].value, Value::MISSING);
        }
        self.found.len() > before || matches.is_sorted()
    }

    fn compare_elements(&mut self, old: Array<'v>, new: Array<'v>) -> bool {
        let pairs = old.iter().zip(new).enumerate();
        let differing: Vec<_> = pairs.filter(|&(_, (old, new))| !identical(old, new)).collect();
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
