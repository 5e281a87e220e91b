//! Where two owned values differ in what a program would load from them.

use crate::heap::{Path, Step};
use crate::model::OwnedValue;

/// The order of a dict's keys does not count, a missing key is as good as null, and NaN equals itself.
pub(crate) fn differing_paths(a: &OwnedValue, b: &OwnedValue) -> Vec<Path> {
    let mut paths = Vec::new();
    add_paths(a, b, &mut Vec::new(), &mut paths);
    paths
}

fn add_paths<'v>(
    a: &'v OwnedValue,
    b: &'v OwnedValue,
    steps: &mut Vec<Step<'v>>,
    paths: &mut Vec<Path>,
) {
    if a == b {
        return;
    }
    let mut inside = |step, a, b| {
        steps.push(step);
        add_paths(a, b, steps, paths);
        steps.pop();
    };
    match (a, b) {
        (OwnedValue::Dict(own), OwnedValue::Dict(others)) => {
            let mut left: foldhash::HashMap<_, _> =
                others.iter().map(|(key, field)| (key.as_str(), field)).collect();
            for (key, field) in own {
                inside(
                    Step::Key(key),
                    field,
                    left.remove(key.as_str()).unwrap_or(&OwnedValue::Null),
                );
            }
            for (key, field) in others.iter().filter(|(key, _)| left.contains_key(key.as_str())) {
                inside(Step::Key(key), &OwnedValue::Null, field);
            }
        }
        (OwnedValue::Array(own), OwnedValue::Array(others)) if own.len() == others.len() => {
            for (index, (a, b)) in own.iter().zip(others).enumerate() {
                inside(Step::Index(index), a, b);
            }
        }
        _ if format!("{a:?}") == format!("{b:?}") => {}
        _ => paths.push(steps.iter().copied().collect()),
    }
}

/// Whether `path` is at or inside one of `places`.
pub(crate) fn is_among(path: &Path, places: &[Path]) -> bool {
    let is_same = |(a, b): (Step<'_>, Step<'_>)| a == b || a == Step::Each;
    let contains = |place: &Path| {
        place.steps().len() <= path.steps().len() && place.steps().zip(path.steps()).all(is_same)
    };
    places.iter().any(contains)
}
