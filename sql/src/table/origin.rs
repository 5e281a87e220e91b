//! What a soup remembers of the SQLite table that it was imported from. It lies in the soup's info, under `sqlite`.
//!
//! The store itself enforces the types, the unique indexes and the rules for removals. This only makes the soup look as
//! the table did, so a soup whose program has replaced its info still works.

use serde::{Deserialize, Serialize};
use smolsoup::{Soup, Transaction, View};

use crate::error::Result;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The table's name, if no soup can have it.
    pub(crate) table: Option<String>,
    pub(crate) columns: Vec<OriginColumn>,
    pub(crate) links: Vec<Link>,
    pub(crate) referenced: Vec<ReferencedKey>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OriginColumn {
    pub(crate) name: String,
    pub(crate) declared_type: String,
    pub(crate) collation: String,
    /// Whether it is the entry's id, and no field.
    pub(crate) is_id: bool,
    /// Whether it was an `INTEGER PRIMARY KEY` with a key that no id can be.
    pub(crate) is_numbered: bool,
    pub(crate) is_not_null: bool,
    /// An SQL expression.
    pub(crate) default: Option<String>,
    /// If its field holds a reference in the place of the key.
    pub(crate) target: Option<OriginTarget>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OriginTarget {
    pub(crate) soup: String,
    /// The target's field that the column shows. `None` for its id.
    pub(crate) key: Option<String>,
    /// Whether the target may be missing until the commit.
    pub(crate) is_deferred: bool,
}

/// A foreign key whose columns stay as they were, with the reference in a field of its own beside them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Link {
    pub(crate) field: String,
    pub(crate) columns: Vec<String>,
    pub(crate) soup: String,
    pub(crate) target_columns: Vec<String>,
}

/// Columns that must not change while an entry of `soup` refers to their row at `field`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReferencedKey {
    pub(crate) columns: Vec<String>,
    pub(crate) soup: String,
    pub(crate) field: String,
}

#[derive(Serialize)]
struct Info<'i> {
    sqlite: &'i Origin,
}

impl Origin {
    pub(crate) fn of(view: &View, soup: Soup) -> Result<Option<Self>> {
        Ok(view.info(soup)?.get("sqlite").decode().ok().flatten())
    }

    pub(crate) fn keep(&self, tx: &mut Transaction, soup: Soup) -> Result<()> {
        Ok(tx.set_info(soup, &Info { sqlite: self })?)
    }

    pub(super) fn column(&self, name: &str) -> Option<&OriginColumn> {
        self.columns.iter().find(|column| column.name == name)
    }
}
