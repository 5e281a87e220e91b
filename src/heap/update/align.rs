//! Which stored element each written one was read from, where a set may have reordered them.
//!
//! An answer that is wrong does no harm: stored elements are kept whole, so the result would not
//! read back as it should, and would be refused.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::compare::{fingerprint, hash};
use super::members::{Kind, members};
use crate::heap::Value;

/// Elements are told apart by their values down to this depth.
const MAX_LEVELS: usize = 3;

/// Elements are compared by the values that the type neither makes up nor respells. Where that leaves
/// a choice, they keep their order.
pub(super) fn origins_by_content(
    written: &[Value<'_>],
    stored: &[Value<'_>],
) -> Vec<Option<usize>> {
    let [written_leaves, stored_leaves] = [written, stored].map(|elements| {
        let mut leaves = Vec::new();
        for (place, &element) in elements.iter().enumerate() {
            visit_leaves(element, 0, 0, &mut |path, value| {
                leaves.push(Leaf { place, path, value })
            });
        }
        leaves
    });
    let telling = unaltered(&written_leaves, &stored_leaves, written.len() == stored.len());
    let marks = |leaves: &[Leaf], len| {
        let mut marks = vec![0_u64; len];
        for leaf in leaves.iter().filter(|leaf| telling.contains(&(leaf.path, leaf.value))) {
            marks[leaf.place] = marks[leaf.place].wrapping_add(hash((leaf.path, leaf.value)));
        }
        marks
    };
    let mut candidates = HashMap::<_, VecDeque<_>>::default();
    for (place, mark) in marks(&stored_leaves, stored.len()).into_iter().enumerate() {
        candidates.entry(mark).or_default().push_back(place);
    }
    let origin = |mark| candidates.get_mut(&mark)?.pop_front();
    let origins: Vec<_> = marks(&written_leaves, written.len()).into_iter().map(origin).collect();
    if written.len() == stored.len() && origins.contains(&None) {
        return (0..written.len()).map(Some).collect();
    }
    origins
}

/// A scalar inside an element, with its path and itself as hashes.
struct Leaf {
    place: usize,
    path: u64,
    value: u64,
}

fn visit_leaves(value: Value<'_>, path: u64, level: usize, visit: &mut impl FnMut(u64, u64)) {
    if Kind::of(value) == Kind::Scalar {
        if !value.is_missing() {
            visit(path, fingerprint(value));
        }
    } else if level < MAX_LEVELS {
        for member in members(value) {
            visit_leaves(member.value, hash((path, member.key.hash())), level + 1, visit);
        }
    }
}

/// The paths and values that are written as often as they are stored. If elements were dropped, it
/// is all those at the paths where nothing is written that is not stored.
fn unaltered(written: &[Leaf], stored: &[Leaf], has_all: bool) -> HashSet<(u64, u64)> {
    let mut surplus = HashMap::<_, i64>::default();
    written.iter().for_each(|leaf| *surplus.entry((leaf.path, leaf.value)).or_default() += 1);
    stored.iter().for_each(|leaf| *surplus.entry((leaf.path, leaf.value)).or_default() -= 1);
    let mut paths: HashSet<_> = written.iter().map(|leaf| leaf.path).collect();
    surplus
        .iter()
        .filter(|(_, surplus)| **surplus > 0)
        .for_each(|((path, _), _)| _ = paths.remove(path));
    surplus.retain(|(path, _), surplus| if has_all { *surplus == 0 } else { paths.contains(path) });
    surplus.into_keys().collect()
}
