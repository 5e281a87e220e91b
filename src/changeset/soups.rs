//! Which soups and which ids differ between two states, with no list of the ids in memory.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::definition::Definition;
use crate::engine::{CATALOG, Catalog, Objects};
use crate::error::Result;
use crate::model::{Id, SoupNumber};

const IDS_PER_BATCH: usize = 1024;

/// The soups that only one state has, or whose definitions differ. Each comes with both.
pub(crate) fn changed_soups(
    states: [&Objects; 2],
) -> Result<Vec<(SoupNumber, [Option<Definition>; 2])>> {
    let mut recorded = BTreeSet::new();
    _ = states[1].for_each_difference(states[0], CATALOG, |id, _| {
        recorded.extend(Catalog::soup_of_record(id));
        ControlFlow::Continue(())
    })?;
    let all =
        recorded.into_iter().map(|soup| (soup, states.map(|state| Definition::of(state, soup))));
    let differ = |definitions: &[Option<Definition>; 2]| match definitions {
        [Some(old), Some(new)] => !old.is_same_as(new),
        [old, new] => old.is_some() || new.is_some(),
    };
    Ok(all.filter(|(_, definitions)| differ(definitions)).collect())
}

/// Shows `visit` each id at which a soup differs, in order, with the states to read it through.
pub(crate) fn differences_in(
    states: [&Objects; 2],
    soup: SoupNumber,
    mut visit: impl FnMut([&Objects; 2], Id) -> Result<()>,
) -> Result<()> {
    let mut batch = Vec::new();
    let mut visited = Ok(());
    _ = states[1].for_each_difference(states[0], soup, |id, _| {
        batch.push(id);
        if batch.len() == IDS_PER_BATCH {
            visited = Objects::for_each_in(states, batch.drain(..), &mut visit);
        }
        if visited.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    visited?;
    Objects::for_each_in(states, batch, visit)
}
