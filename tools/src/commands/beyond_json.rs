//! Keeping plain JSON from turning a reference or a blob into the dict that it is printed as.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use smolsoup::{Content, Ref, Value};

use crate::parts::visit_all;

/// The values in an object that plain JSON prints as dicts, and would read back as dicts.
#[derive(Default)]
pub struct BeyondJson {
    /// From the printed form to the type's name.
    printed: HashMap<String, &'static str>,
    /// The paths of references, to catch one that was edited to name another target.
    references: HashSet<String>,
}

impl BeyondJson {
    pub fn within(object: Value<'_>) -> Result<Self> {
        let mut found = Self::default();
        visit_all(object, &mut |trail, value| {
            if value.as_reference().is_some() {
                found.references.insert(trail.path().to_string());
            }
            if !matches!(value.content(), Content::Dict(_) | Content::Array(_) | Content::String(_))
            {
                let json = value.to_json()?;
                if json.starts_with('{') {
                    found.printed.insert(json, value.type_name());
                }
            }
            Ok(())
        })?;
        Ok(found)
    }

    pub fn refuse_lookalikes(&self, object: Ref, new: Value<'_>) -> Result<()> {
        visit_all(new, &mut |trail, value| {
            let only_key =
                value.as_dict().filter(|dict| dict.len() == 1).and_then(|dict| dict.keys().next());
            let Some(key) = only_key.filter(|key| key.starts_with('$')) else { return Ok(()) };
            let path = trail.path().to_string();
            let lost = match self.printed.get(&value.to_json()?) {
                Some(type_name) => type_name,
                None if matches!(key, "$ref" | "$weak") && self.references.contains(&path) => {
                    "a reference"
                }
                None => return Ok(()),
            };
            let at = if path.is_empty() { path } else { format!(", at {path}") };
            bail!(
                "{object}{at}: this would turn {lost} into a plain dict. To keep it, read and write with `--typed`"
            )
        })
    }
}
