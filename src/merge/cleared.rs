//! Telling what `on_remove = clear` has done from an edit. Only an edit is a reason to keep an entry that the other side has removed.

use crate::error::Result;
use crate::heap::{ContainerKind, Link, Value, for_each_link, identical, match_keys, members};

/// Says whether a link's target has been removed.
pub(crate) type IsGone<'g> = &'g dyn Fn(Link) -> Result<bool>;

/// Whether `new` is `old` with nothing changed, but that some parts which held a link to a removed entry are gone or null.
pub(crate) fn is_only_cleared(old: Value<'_>, new: Value<'_>, is_gone: IsGone<'_>) -> Result<bool> {
    if identical(old, new) {
        return Ok(true);
    } else if new.is_missing() || new.is_null() {
        return holds_dead_link(old, is_gone);
    }
    if let (Some(olds), Some(news)) = (old.as_array(), new.as_array()) {
        let mut news = news.iter().peekable();
        for old in olds {
            match news.peek() {
                Some(&new) if is_only_cleared(old, new, is_gone)? => _ = news.next(),
                _ if holds_dead_link(old, is_gone)? => {}
                _ => return Ok(false),
            }
        }
        return Ok(news.next().is_none());
    }
    if !ContainerKind::of(old).has_keys() || !ContainerKind::of(new).has_keys() {
        return Ok(false);
    }
    let [olds, news] = [old, new].map(|value| Vec::from_iter(members(value)));
    let places = match_keys(&olds, &news);
    for (old, place) in olds.iter().zip(&places) {
        let new = place.map_or(Value::MISSING, |place| news[place].value);
        if !is_only_cleared(old.value, new, is_gone)? {
            return Ok(false);
        }
    }
    Ok(places.iter().flatten().count() == news.len())
}

fn holds_dead_link(value: Value<'_>, is_gone: IsGone<'_>) -> Result<bool> {
    let mut links = Vec::new();
    if !value.is_missing() {
        for_each_link(value.scope.space, value.place, |link| links.push(link))?;
    }
    for link in links {
        if !link.is_holding() && is_gone(link)? {
            return Ok(true);
        }
    }
    Ok(false)
}
