//! Finding many objects so that their waits for memory overlap.

use std::collections::VecDeque;

use super::objects::Objects;
use crate::model::ObjectId;

const BATCH_LEN: usize = 32;

/// Gives what `find` makes of each item. For a batch of them, it first asks memory for their slots, and then finds them all.
pub(crate) fn overlapped<I: Copy, T>(
    objects: &Objects,
    items: impl IntoIterator<Item = I>,
    object_of: impl Fn(I) -> ObjectId,
    find: impl Fn(I) -> T,
) -> impl Iterator<Item = T> {
    let (mut items, mut batch, mut found) = (items.into_iter().fuse(), Vec::new(), VecDeque::new());
    std::iter::from_fn(move || {
        if found.is_empty() {
            batch.extend(items.by_ref().take(BATCH_LEN));
            for (soup, id) in batch.iter().map(|&item| object_of(item)) {
                objects.page_set().run(soup).prefetch_slot(id);
            }
            found.extend(batch.drain(..).map(&find));
        }
        found.pop_front()
    })
}
