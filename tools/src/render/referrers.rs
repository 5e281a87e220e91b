//! Who refers to an object, and what keeps it alive.

use smolsoup::inspect::{Holder, Referrer};
use smolsoup::{Ref, Result, View};

use super::preview::{target, title};
use crate::text::{Line, Role, counted};

/// Why `object` lives, or that it does not.
pub fn life(view: &View, object: Ref) -> Result<Vec<Line>> {
    let chain = view.why_alive(object)?;
    let verdict = match chain.as_deref() {
        Some([]) => " is an entry, so it lives until it is deleted.",
        Some(_) => " is kept alive by this chain:",
        None if view.contains(object)? => " is unreachable, and will be collected.",
        None => " is gone, or never was.",
    };
    let links = chain.iter().flatten().map(|link| described(view, link));
    Ok([Line::of(Role::Reference, object).and(Role::Plain, verdict)]
        .into_iter()
        .chain(links)
        .collect())
}

pub fn count(referrers: &[Referrer]) -> Line {
    match referrers.len() {
        0 => Line::of(Role::Plain, "Nothing refers to it."),
        count => format!("{} to it:", counted(count as u64, "reference")).into(),
    }
}

pub fn described(view: &View, referrer: &Referrer) -> Line {
    let line = Line::of(Role::Reference, format_args!("  {referrer}"));
    let Holder::Object(holder) = referrer.holder else { return line };
    let about = target(view, holder).map_or_else(|why| why, |holder| title(holder.value()));
    line.and(Role::Plain, "  ").then(about)
}
