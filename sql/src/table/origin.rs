//! What a soup remembers of the SQLite table that it was imported from. It lies in the soup's info, under `sqlite`.
//!
//! The store itself enforces the types, the unique indexes and the rules for removals. This only makes the soup look as
//! the table did, so a soup whose program has replaced its info still works.
//!
//! It is stored with the names that the soups and fields had at the import, and is read with their present ones.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smolsoup::{Soup, Transaction, View};

use crate::error::Result;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The commit that the import has started from, and the soup's name then. Together they find a soup that has been renamed.
    pub(crate) import: u64,
    pub(crate) soup: String,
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
    /// Whether that is the field of a [`Link`].
    pub(crate) is_link: bool,
}

#[derive(Serialize)]
struct Info<'i> {
    sqlite: &'i Origin,
}

/// What an imported soup and its columns are called now.
struct Renames {
    soup: Soup,
    /// By the names that they had at the import.
    fields: HashMap<String, String>,
}

impl Renames {
    fn of(view: &View, soup: Soup, stored: &Origin) -> Result<Self> {
        let parts = view.schema(soup)?.map(|entry| entry.parts).unwrap_or_default();
        // If a struct has a field under the name of the id's column, that field is the column.
        let ids = stored
            .columns
            .iter()
            .filter(|column| column.is_id)
            .map(|column| (column.name.clone(), column.name.clone()));
        let fields = parts.into_iter().filter_map(|field| Some((field.first_name?, field.name)));
        Ok(Self { soup, fields: ids.chain(fields).collect() })
    }

    fn field(&self, first_name: &str) -> Option<String> {
        self.fields.get(first_name).cloned()
    }

    fn fields(&self, first_names: &[String]) -> Option<Vec<String>> {
        first_names.iter().map(|name| self.field(name)).collect()
    }
}

impl Origin {
    pub(super) fn stored(view: &View, soup: Soup) -> Result<Option<Self>> {
        Ok(view.info(soup)?.get("sqlite").decode().ok().flatten())
    }

    /// With the present names. What has lost a field or a soup that it needs is left out.
    pub(super) fn of(view: &View, soup: Soup) -> Result<Option<Self>> {
        let Some(stored) = Self::stored(view, soup)? else { return Ok(None) };
        let own = Renames::of(view, soup, &stored)?;
        let mut present = Self {
            table: stored.table.clone(),
            import: stored.import,
            soup: soup.name().into(),
            ..Self::default()
        };
        for column in &stored.columns {
            let Some(name) = own.field(&column.name) else { continue };
            let mut target = None;
            if let Some(old) = &column.target {
                target = stored.sibling(view, &old.soup)?.map(|other| OriginTarget {
                    soup: other.soup.name().into(),
                    key: old.key.as_ref().and_then(|key| other.field(key)),
                    is_deferred: old.is_deferred,
                });
            }
            present.columns.push(OriginColumn { name, target, ..column.clone() });
        }
        for link in &stored.links {
            present.links.extend(stored.sibling(view, &link.soup)?.and_then(|other| {
                Some(Link {
                    field: own.field(&link.field)?,
                    columns: own.fields(&link.columns)?,
                    soup: other.soup.name().into(),
                    target_columns: other.fields(&link.target_columns)?,
                })
            }));
        }
        for key in &stored.referenced {
            present.referenced.extend(stored.sibling(view, &key.soup)?.and_then(|other| {
                Some(ReferencedKey {
                    columns: own.fields(&key.columns)?,
                    soup: other.soup.name().into(),
                    field: other.field(&key.field)?,
                    is_link: key.is_link,
                })
            }));
        }
        Ok(Some(present))
    }

    /// The soup that the same import has made under `name`.
    fn sibling(&self, view: &View, name: &str) -> Result<Option<Renames>> {
        for soup in view.find_soup(name).into_iter().chain(view.soups()) {
            if let Some(other) = Self::stored(view, soup)?
                .filter(|other| other.import == self.import && other.soup == name)
            {
                return Renames::of(view, soup, &other).map(Some);
            }
        }
        Ok(None)
    }

    pub(crate) fn keep(&self, tx: &mut Transaction, soup: Soup) -> Result<()> {
        Ok(tx.set_info(soup, &Info { sqlite: self })?)
    }

    pub(super) fn column(&self, name: &str) -> Option<&OriginColumn> {
        self.columns.iter().find(|column| column.name == name)
    }
}
