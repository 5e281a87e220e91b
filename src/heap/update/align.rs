//! Which stored element each written one was read from, where a set may have reordered them.

use foldhash::HashMap;

use crate::heap::diff::compare::unordered_fingerprint;
use crate::heap::diff::members::{ContainerKind, members};
use crate::heap::{Reading, Value, identical};

/// Up to this many elements that have no equal are each compared with all the others.
const MAX_COMPARED: usize = 256;

pub(super) struct Alignment {
    /// For each written element, the position of the stored one.
    pub(super) origins: Vec<Option<usize>>,
    /// Whether the values of each pair agree. Otherwise some were paired only by their order.
    pub(super) is_certain: bool,
}

pub(super) fn align(stored: &[Value<'_>], written: &[Value<'_>]) -> Alignment {
    if stored.len() == written.len() && stored.iter().zip(written).all(|(&a, &b)| agree(a, b)) {
        return Alignment { origins: (0..stored.len()).map(Some).collect(), is_certain: true };
    }
    let mut by_content = HashMap::<u64, Vec<usize>>::default();
    for (position, &element) in stored.iter().enumerate().rev() {
        by_content.entry(unordered_fingerprint(element)).or_default().push(position);
    }
    let equal = |&element| by_content.get_mut(&unordered_fingerprint(element))?.pop();
    let mut origins = Vec::from_iter(written.iter().map(equal));
    let mut free = Vec::from_iter(by_content.into_values().flatten());
    free.sort_unstable();

    if free.len() <= MAX_COMPARED {
        for (origin, &element) in origins.iter_mut().zip(written).filter(|(own, _)| own.is_none()) {
            let found = free.iter().position(|&position| agree(stored[position], element));
            *origin = found.map(|found| free.remove(found));
        }
    }
    let is_certain = free.is_empty() || !origins.contains(&None);
    for (origin, position) in origins.iter_mut().filter(|own| own.is_none()).zip(free) {
        *origin = Some(position);
    }
    Alignment { origins, is_certain }
}

/// Whether `written` may have been read from `stored`: all that both have is the same, but for its spelling.
fn agree(stored: Value<'_>, written: Value<'_>) -> bool {
    if identical(stored, written) {
        return true;
    }
    match (stored.as_dict(), written.as_dict()) {
        (Some(stored), Some(written)) => written.iter().all(|(key, value)| {
            let own = stored.get(key);
            // What lies deeper has been reordered or respelled too often to tell anything.
            own.is_missing() || ContainerKind::of(own) != ContainerKind::Scalar || agree(own, value)
        }),
        _ if ContainerKind::of(stored) == ContainerKind::Array
            && ContainerKind::of(written) == ContainerKind::Array =>
        {
            members(stored).len() == members(written).len()
        }
        _ => is_respelling(stored, written),
    }
}

fn is_respelling(stored: Value<'_>, written: Value<'_>) -> bool {
    let texts = stored.as_str().zip(written.as_str());
    let floats = stored.as_f64().zip(written.as_f64());
    let quantities = [Reading::Time, Reading::Number, Reading::Duration];
    texts.is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
        || floats.is_some_and(|(a, b)| written.as_i64().is_none() && a as f32 == b as f32)
        || quantities.iter().any(|reading| reading.reads_alike(stored, written) == Some(true))
}
