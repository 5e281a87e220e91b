//! An index that a store has.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::collation::{Collation, unicode_versions};
use super::definition::{DefinitionRecord, Index};
use super::description::Description;
use crate::heap::Reading;
use crate::pages::IndexNumber;

/// The version of the rules for keys, folding and words. An index of another is rebuilt.
const KEYS_VERSION: u32 = 3;

/// The same for the rules of what is read as a time, which concern only the indexes that read one.
const TIMES_VERSION: u32 = 2;

/// Stands for the rules of an index that has given up its pages. No program takes it for its own.
const NO_KEYS: &str = "no keys";

#[derive(Clone, Debug)]
pub(crate) struct StoredIndex {
    pub(crate) number: IndexNumber,
    pub(crate) name: String,
    pub(crate) definition: Index,
    /// That of its soup, which says what is text and what is the name of a variant.
    pub(crate) description: Option<Arc<Description>>,
    /// The versions of the rules that its keys were made by.
    rules: Option<String>,
    /// Whether those are not this program's. Its pages are not used until it is rebuilt.
    pub(crate) is_stale: bool,
    /// Whether it is unique, but took over entries whose keys were distinct only by older rules.
    pub(crate) has_duplicates: bool,
}

impl StoredIndex {
    pub(crate) fn new(
        number: IndexNumber,
        definition: Index,
        description: Option<Arc<Description>>,
    ) -> Self {
        let mut rules = format!("keys {KEYS_VERSION}");
        if definition.collation() != Collation::Exact {
            rules += &format!(", {}", unicode_versions());
        }
        if definition.parts().iter().any(|part| *part.keyed.reading() == Reading::Time) {
            rules += &format!(", times {TIMES_VERSION}");
        }
        if definition.is_words() {
            let (major, minor, _) = unicode_properties::UNICODE_VERSION;
            rules += &format!(", emoji {major}.{minor}");
        }
        if definition.has_keys_for_null() {
            rules += ", nulls";
        }
        Self {
            number,
            name: definition.name(),
            definition,
            description,
            rules: Some(rules),
            is_stale: false,
            has_duplicates: false,
        }
    }

    pub(crate) fn give_up_keys(&mut self) {
        debug_assert!(self.is_stale, "an index that is in use keeps its keys");
        self.rules = Some(NO_KEYS.into());
    }

    /// Whether it has kept its pages, stale or not.
    pub(crate) fn has_keys(&self) -> bool {
        self.rules.as_deref() != Some(NO_KEYS)
    }

    pub(crate) fn record(&self) -> IndexRecord {
        let definition = self.definition.record();
        IndexRecord {
            number: self.number.0,
            unicode: self.rules.clone(),
            duplicates: self.has_duplicates,
            definition,
        }
    }

    /// `None` if it is malformed.
    pub(crate) fn of_record(
        record: IndexRecord,
        description: Option<Arc<Description>>,
    ) -> Option<Self> {
        let current = Self::new(
            IndexNumber(record.number),
            Index::of_record(record.definition)?,
            description,
        );
        let is_stale = record.unicode != current.rules;
        Some(Self { is_stale, rules: record.unicode, has_duplicates: record.duplicates, ..current })
    }
}

/// An index as the catalog holds it.
#[derive(Serialize, Deserialize)]
pub(crate) struct IndexRecord {
    number: u32,
    unicode: Option<String>,
    #[serde(default)]
    duplicates: bool,
    definition: DefinitionRecord,
}
