//! The fewest edits that turn one list of results into the next.

use crate::model::Id;

/// Where an entry is in the old list and in the new. Those that are not given keep their order.
pub(super) struct ListPlaces {
    pub(super) id: Id,
    pub(super) old: Option<usize>,
    pub(super) new: Option<usize>,
    /// Such entries keep their order too.
    pub(super) has_same_key: bool,
    pub(super) is_changed: bool,
}

/// Each list is in order of position, and `moved` in that of the new list.
#[derive(Default)]
pub(crate) struct ListEdits {
    pub(crate) removed: Vec<(usize, Id)>,
    pub(crate) inserted: Vec<(usize, Id)>,
    pub(crate) moved: Vec<([usize; 2], Id)>,
    pub(crate) changed: Vec<(usize, Id)>,
}

impl ListEdits {
    pub(super) fn of(mut placed: Vec<ListPlaces>) -> Self {
        placed.sort_by_key(|entry| (entry.new, entry.old));
        let mut edits = Self::default();
        let mut with_new_key = Vec::new();
        for ListPlaces { id, old, new, has_same_key, is_changed } in placed {
            match (old, new) {
                (Some(old), Some(new)) => {
                    if is_changed {
                        edits.changed.push((new, id));
                    }
                    if !has_same_key {
                        with_new_key.push(([old, new], id));
                    }
                }
                (Some(old), None) => edits.removed.push((old, id)),
                (None, Some(new)) => edits.inserted.push((new, id)),
                (None, None) => {}
            }
        }
        // An entry may stay where it is if the same number of fixed entries are before it in both lists.
        let unfixed = |side: usize, others: &[(usize, Id)]| {
            let places = with_new_key.iter().map(|(places, _)| places[side]);
            let mut places: Vec<_> = places.chain(others.iter().map(|(place, _)| *place)).collect();
            places.sort_unstable();
            places
        };
        let unfixed = [unfixed(0, &edits.removed), unfixed(1, &edits.inserted)];
        let fixed_before = |places: [usize; 2], side: usize| {
            places[side] - unfixed[side].partition_point(|&other| other < places[side])
        };
        let may_stay = with_new_key
            .iter()
            .map(|(places, _)| *places)
            .filter(|&places| fixed_before(places, 0) == fixed_before(places, 1));
        let staying = longest_rising(&Vec::from_iter(may_stay.map(|[old, _]| old)));
        with_new_key.retain(|([old, _], _)| staying.binary_search(old).is_err());
        Self { moved: with_new_key, ..edits }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.removed.is_empty()
            && self.inserted.is_empty()
            && self.moved.is_empty()
            && self.changed.is_empty()
    }
}

/// One of the longest rising subsequences.
fn longest_rising(numbers: &[usize]) -> Vec<usize> {
    let mut ends = Vec::<usize>::new();
    let mut before = Vec::with_capacity(numbers.len());
    for (place, &number) in numbers.iter().enumerate() {
        let len = ends.partition_point(|&end| numbers[end] < number);
        before.push(len.checked_sub(1).map(|last| ends[last]));
        match ends.get_mut(len) {
            Some(end) => *end = place,
            None => ends.push(place),
        }
    }
    let backward = std::iter::successors(ends.last().copied(), |&place| before[place]);
    let mut rising: Vec<_> = backward.map(|place| numbers[place]).collect();
    rising.reverse();
    rising
}
