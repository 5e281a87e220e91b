//! The fields whose old values would still be taken under their new types, and come out wrong.
//!
//! Such a change takes a step, but a release's steps may all be for other fields. So what the steps make of these
//! fields is watched: a value must not be rounded, and the values of a field that is read in another way must not all
//! stay as they were.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::{FixedState, FoldHasher};

use super::stepping::Earlier;
use crate::api::View;
use crate::engine::Soup;
use crate::error::Result;
use crate::heap::{Detached, Path, Reading, Value};
use crate::model::OwnedValue;
use crate::schema::placed::Action;
use crate::schema::{Description, Obstacle, Risk, compare, is_among, renamed_path};
use crate::write::migration::{Former, refusal};

pub(super) struct Watch {
    soup: Soup,
    fields: Vec<Watched>,
}

struct Watched {
    obstacle: Obstacle,
    /// Under the present names.
    path: Path,
    after: Digest,
}

const WAY_OUT: &str = "if that is right, say so with `Steps::keep_field`";

impl Watch {
    pub(super) fn new(soup: Soup, former: &Former, new: &Arc<Description>) -> Self {
        let Some(old) = former.description() else { return Self { soup, fields: Vec::new() } };
        let present = |path: &Path| renamed_path(new.root(), &former.moved_path(path));
        let kept = former.changes().iter().filter(|change| matches!(change.action, Action::Keep));
        let kept = Vec::from_iter(kept.map(|change| present(&change.path())));
        let earlier = Earlier::new(Some(new), former.changes());
        let obstacles = compare(old.root(), earlier.root()).obstacles.into_iter();
        let fields = obstacles
            .filter(|obstacle| obstacle.risk != Risk::Refused)
            .map(|obstacle| Watched {
                path: present(&obstacle.path),
                obstacle,
                after: Digest::default(),
            })
            .filter(|field| !is_among(&field.path, &kept));
        Self { soup, fields: fields.collect() }
    }

    /// Takes in what the steps have made of an entry, under its present names.
    pub(super) fn note(&mut self, value: &OwnedValue) -> Result<()> {
        if self.fields.is_empty() {
            return Ok(());
        }
        let entry = Detached::of(value)?;
        for Watched { obstacle, path, after } in &mut self.fields {
            for_each_at(entry.value(), path, |value| {
                if is_rounded(value, obstacle.risk)? {
                    Err(refusal(
                        self.soup,
                        format_args!("{obstacle}, which would round {value}; {WAY_OUT}"),
                    ))
                } else {
                    after.add(value)
                }
            })?;
        }
        Ok(())
    }

    /// `start` is the store before the steps.
    pub(super) fn finish(self, start: &View) -> Result<()> {
        for Watched { obstacle, after, .. } in self.fields {
            if obstacle.risk != Risk::Misread || !after.has_value {
                continue;
            }
            let mut before = Digest::default();
            for entry in start.entries(self.soup) {
                for_each_at(entry?.value(), &obstacle.path, |value| before.add(value))?;
            }
            if before.hasher.finish() == after.hasher.finish() {
                let cause =
                    format_args!("{obstacle}, and no step has changed its values; {WAY_OUT}");
                return Err(refusal(self.soup, cause));
            }
        }
        Ok(())
    }
}

fn for_each_at<'v>(
    entry: Value<'v>,
    path: &Path,
    mut visit: impl FnMut(Value<'v>) -> Result<()>,
) -> Result<()> {
    path.walk_locally(entry, &mut |value| visit(value).map(|()| false)).map(drop)
}

fn is_rounded(value: Value<'_>, risk: Risk) -> Result<bool> {
    // A change to the values of a map is known only by the map's path.
    if let Some(map) = value.as_dict() {
        return map.values().try_fold(false, |is, one| Ok(is || is_rounded(one, risk)?));
    }
    let loaded = match (risk, value.as_f64()) {
        (Risk::RoundedToF32, Some(x)) if f64::from(x as f32) != x => Detached::of(&(x as f32))?,
        (Risk::RoundedToF64, Some(x)) => Detached::of(&x)?,
        _ => return Ok(false),
    };
    Ok(Reading::Number.reads_alike(value, loaded.value()) == Some(false))
}

/// A hash of values, without those that are nothing or zero in whatever unit.
struct Digest {
    hasher: FoldHasher<'static>,
    has_value: bool,
}

impl Default for Digest {
    fn default() -> Self {
        Self { hasher: FixedState::default().build_hasher(), has_value: false }
    }
}

impl Digest {
    fn add(&mut self, value: Value<'_>) -> Result<()> {
        let text = if value.is_missing() { "null".into() } else { value.to_json()? };
        if !matches!(text.as_str(), "null" | "0" | "0.0" | "\"\"" | "[]" | "{}") {
            self.hasher.write(text.as_bytes());
            self.has_value = true;
        }
        Ok(())
    }
}
