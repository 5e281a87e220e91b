//! One soup as JSON Lines.

use std::io::Write;

use crate::engine::{Entry, Objects, RowRange, Soup};
use crate::error::Result;
use crate::heap::{Dialect, Label, for_each_link};
use crate::model::SoupNumber;
use crate::pages::Row;

pub(crate) fn export_soup(
    store: &Objects,
    soup: Soup,
    dialect: Dialect,
    out: &mut impl Write,
) -> Result<()> {
    store.verify_afresh(store.current(soup)?.number())?;
    let is_labelled = dialect == Dialect::Typed && is_linked(store, store.current(soup)?.number());
    store.for_each_entry(soup, |entry| write_line(store, entry, dialect, is_labelled, out))
}

pub(crate) fn export_entry(
    store: &Objects,
    entry: Entry<'_>,
    dialect: Dialect,
    out: &mut impl Write,
) -> Result<()> {
    let mut is_labelled = false;
    if dialect == Dialect::Typed && !entry.reference().is_loose() {
        for_each_link(entry.scope.space, entry.place, |_| is_labelled = true)?;
    }
    write_line(store, entry, dialect, is_labelled, out)
}

fn write_line(
    store: &Objects,
    entry: Entry<'_>,
    dialect: Dialect,
    is_labelled: bool,
    out: &mut impl Write,
) -> Result<()> {
    if is_labelled {
        let soup = entry.reference().soup_name().unwrap_or_default().into();
        Label { store: store.tag(), soup, id: entry.id() }.write_with(entry.value(), out)?;
    } else {
        entry.write_json(dialect, &mut *out)?;
    }
    Ok(out.write_all(b"\n")?)
}

/// Whether a link leads from or to the soup. One that damage hides may.
fn is_linked(store: &Objects, soup: SoupNumber) -> bool {
    let has_link = |holder: SoupNumber, row: Row<'_>| {
        let mut has_link = false;
        let walked = row.for_each_link(|link| has_link |= holder == soup || link.soup == soup);
        has_link || walked.is_err()
    };
    let others = store.filled_soups().filter(|&other| other != soup);
    let mut own_first = [soup].into_iter().chain(others);
    own_first.any(|holder| {
        store.any_row(RowRange::all(holder), |_, row| Ok(has_link(holder, row))).unwrap_or(true)
    })
}
