//! Keeping the foreign keys of an imported table true through a change that is not made in SQL.

use anyhow::Result;
use smolsoup::{Ref, Soup, Transaction, View};
use smolsoup_sql::table::Table;

/// The table of a soup, if that has come from SQLite.
pub struct ImportedKeys(Option<Table>);

impl ImportedKeys {
    pub fn of_soup(view: &View, soup: Soup) -> Result<Self> {
        Ok(Self(Table::if_imported(view, soup)?))
    }

    pub fn of_object(view: &View, object: Ref) -> Result<Self> {
        match object.soup_name().and_then(|name| view.find_soup(name)) {
            Some(soup) => Self::of_soup(view, soup),
            None => Ok(Self(None)),
        }
    }

    /// `change` gives the entry, which is `old` unless it is new.
    pub fn change(
        &self,
        tx: &mut Transaction,
        old: Option<Ref>,
        change: impl FnOnce(&mut Transaction) -> Result<Ref>,
    ) -> Result<Ref> {
        match &self.0 {
            Some(table) => table.keeping_links(tx, old, change),
            None => change(tx),
        }
    }
}
