//! The three-way merge of a value that two sides have changed.
//!
//! ```text
//!            .-- existing: what the store has now
//! base ------+
//!            '-- incoming: what the changeset makes of the base
//! ```
//!
//! A part that only one side has changed gets that side's value. A container that both have changed is merged part by
//! part. What is left is a *clash*: the existing value stays, and the caller is told of the incoming one.

mod alignment;
mod arrays;
mod cleared;
mod keyed;
mod site;
mod text;

pub(crate) use self::cleared::is_only_cleared;
pub(crate) use self::site::Site;
use crate::error::Result;
use crate::heap::{Content, Path, Value, fingerprint_in_any_key_order, identical};
use crate::model::OwnedValue;
use crate::schema::kind::MergeRule;

/// The three versions of one place. Any of them can be missing.
#[derive(Clone, Copy)]
pub(crate) struct Versions<'v> {
    pub(crate) base: Value<'v>,
    pub(crate) existing: Value<'v>,
    pub(crate) incoming: Value<'v>,
}

pub(crate) enum Merged {
    Existing,
    Incoming,
    Combined(OwnedValue),
}

/// A place where the two sides cannot both have their way. A side that has removed it has `None`.
pub(crate) struct Clash {
    pub(crate) path: Path,
    pub(crate) kept: Option<OwnedValue>,
    pub(crate) lost: Option<OwnedValue>,
}

#[derive(Default)]
pub(crate) struct ValueMerge {
    /// Whether some incoming changes may be among the existing ones already, as when two copies of a file have both
    /// inherited them. Nothing is then added twice.
    pub(crate) may_overlap: bool,
    pub(crate) clashes: Vec<Clash>,
    /// Whether a result may break a rule of its type, though both sides keep to it.
    pub(crate) needs_check: bool,
}

impl ValueMerge {
    pub(crate) fn merge(
        &mut self,
        site: Site<'_>,
        path: &Path,
        versions: Versions<'_>,
    ) -> Result<Merged> {
        let Versions { base, existing, incoming } = versions;
        if identical(base, incoming) {
            return Ok(Merged::Existing);
        } else if identical(base, existing) {
            return Ok(Merged::Incoming);
        }
        if let Some(combined) = self.combine(site, path, versions)? {
            return Ok(combined);
        }
        // Two equal counts may be one change or two.
        if site.rule() == Some(MergeRule::Counter) && base.as_f64().is_some() {
            return self.clash(path.clone(), existing, incoming).map(|()| Merged::Existing);
        }
        // A map that was written again in another order has not changed.
        if are_alike(existing, incoming) || are_alike(base, incoming) {
            Ok(Merged::Existing)
        } else if are_alike(base, existing) {
            Ok(Merged::Incoming)
        } else {
            self.clash(path.clone(), existing, incoming).map(|()| Merged::Existing)
        }
    }

    /// `None` if the value has no parts that can be put together.
    fn combine(
        &mut self,
        site: Site<'_>,
        path: &Path,
        versions: Versions<'_>,
    ) -> Result<Option<Merged>> {
        let Versions { base, existing, incoming } = versions;
        let has_base = !base.is_missing() && !base.is_null();
        let combined = match (existing.content(), site.rule()) {
            (
                Content::Int(_) | Content::BigInt(_) | Content::F32(_) | Content::F64(_),
                Some(MergeRule::Counter),
            ) => sum(versions, has_base).filter(|sum| !self.may_overlap && site.can_hold(sum)),
            (Content::String(existing), Some(MergeRule::Text)) => {
                let base = if has_base { base.as_str() } else { Some("") };
                base.zip(incoming.as_str())
                    .map(|(base, incoming)| self.merge_text(path, base, existing, incoming))
            }
            _ if !site.has_like_parts(existing, incoming) => None,
            _ if has_base && !site.has_like_parts(base, existing) => None,
            (Content::Array(_), _) if has_base || site.is_list() => {
                self.merge_arrays(site, path, versions)?
            }
            (Content::Dict(_) | Content::Pairs(_), _) => {
                Some(self.merge_keyed(site, path, versions)?)
            }
            _ => None,
        };
        Ok(combined.map(Merged::Combined))
    }

    fn clash(&mut self, path: Path, kept: Value<'_>, lost: Value<'_>) -> Result<()> {
        self.clashes.push(Clash { path, kept: owned(kept)?, lost: owned(lost)? });
        Ok(())
    }

    /// The merge of one part of a container. `None` if it is to be left out.
    fn merge_part(
        &mut self,
        site: Site<'_>,
        path: &Path,
        versions: Versions<'_>,
    ) -> Result<Option<OwnedValue>> {
        match self.merge(site, path, versions)? {
            Merged::Existing => owned(versions.existing),
            Merged::Incoming => owned(versions.incoming),
            Merged::Combined(value) => Ok(Some(value)),
        }
    }
}

/// `None` for a missing value.
pub(crate) fn owned(value: Value<'_>) -> Result<Option<OwnedValue>> {
    (!value.is_missing()).then(|| value.decode()).transpose()
}

fn are_alike(a: Value<'_>, b: Value<'_>) -> bool {
    fingerprint_in_any_key_order(a) == fingerprint_in_any_key_order(b)
}

/// The existing number, plus what the incoming side has added to the base. A counter with no base starts at zero.
fn sum(Versions { base, existing, incoming }: Versions<'_>, has_base: bool) -> Option<OwnedValue> {
    if let (Some(existing), Some(incoming)) = (existing.as_i128(), incoming.as_i128()) {
        let base = if has_base { base.as_i128()? } else { 0 };
        return Some(existing.checked_add(incoming.checked_sub(base)?)?.into());
    }
    let base = if has_base { base.as_f64()? } else { 0.0 };
    let sum = existing.as_f64()? + (incoming.as_f64()? - base);
    let is_narrow = matches!(existing.content(), Content::F32(_));
    Some(if is_narrow { OwnedValue::F32(sum as f32) } else { OwnedValue::F64(sum) })
}
