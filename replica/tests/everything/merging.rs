//! What an undo should give: a three-way merge of models, as JSON.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::model::Model;

pub enum Forecast {
    Gives(Model),
    Refused,
    /// The manual leaves it open, or it depends on when garbage was collected.
    Unknown,
}

/// For undoing the change from `before` to `after`, in a store that is at `now` and has no garbage.
pub fn forecast_undo(before: &Model, after: &Model, now: &Model) -> Forecast {
    if now == after {
        return Forecast::Gives(before.clone());
    }
    if before.version != after.version || after.version != now.version {
        return Forecast::Unknown;
    }
    // A loose object that has become unreachable was not removed: it comes back as it was if it is needed.
    let after_with_loose = with_loose_objects_of(after, before);
    let now_with_loose = with_loose_objects_of(now, &after_with_loose);
    let before_with_loose = with_loose_objects_of(before, after);
    let has_lost = |id| !after.notes.contains_key(id) || !before.notes.contains_key(id);
    let has_changed = |id| after_with_loose.notes.get(id).is_some_and(|own| *own != now.notes[id]);
    if now.notes.keys().any(|id| has_lost(id) && has_changed(id)) {
        return Forecast::Unknown;
    }

    let mut merger = Merger::default();
    let merged = merger.merge([
        Some(&json!(before_with_loose)),
        Some(&json!(after_with_loose)),
        Some(&json!(now_with_loose)),
    ]);
    if merger.has_conflict {
        return Forecast::Refused;
    } else if merger.has_doubt {
        return Forecast::Unknown;
    }
    let mut merged: Model = serde_json::from_value(merged.unwrap()).unwrap();
    merged.collect();
    let is_from_the_change = |id| after.notes.contains_key(id) && !before.notes.contains_key(id);
    if merged.notes.keys().any(is_from_the_change) {
        // The change may have been an undo that brought the note back, with another value than it had as garbage.
        Forecast::Unknown
    } else if merged.obeys_constraints() {
        Forecast::Gives(merged)
    } else {
        Forecast::Refused
    }
}

fn with_loose_objects_of(model: &Model, other: &Model) -> Model {
    let mut both =
        Model { notes: other.notes.clone(), blobs: other.blobs.clone(), ..model.clone() };
    both.notes.extend(model.notes.clone());
    both.blobs.extend(model.blobs.clone());
    both
}

#[derive(Default)]
struct Merger {
    has_conflict: bool,
    /// Whether both changes touch one array, whose elements may count as one place or as several.
    has_doubt: bool,
}

impl Merger {
    fn merge(&mut self, [before, after, now]: [Option<&Value>; 3]) -> Option<Value> {
        if before == after {
            return now.cloned();
        } else if now == after {
            return before.cloned();
        }
        match [before, after, now] {
            [Some(Value::Object(before)), Some(Value::Object(after)), Some(Value::Object(now))] => {
                return Some(self.merge_keys([before, after, now]).into());
            }
            [Some(Value::Array(_)), Some(Value::Array(_)), Some(Value::Array(_))] => {
                self.has_doubt = true;
            }
            _ => self.has_conflict = true,
        }
        None
    }

    fn merge_keys(&mut self, maps: [&Map<String, Value>; 3]) -> Map<String, Value> {
        let keys: BTreeSet<_> = maps.iter().flat_map(|map| map.keys()).collect();
        let mut merged = Map::new();
        for key in keys {
            if let Some(value) = self.merge(maps.map(|map| map.get(key))) {
                merged.insert(key.clone(), value);
            }
        }
        merged
    }
}
