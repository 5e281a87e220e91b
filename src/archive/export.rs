//! One soup as JSON Lines.

use std::io::Write;

use crate::error::Result;
use crate::heap::{Dialect, Label, for_each_link};
use crate::model::SoupNumber;
use crate::pages::Row;
use crate::store::{Entry, Soup, View};

impl View {
    /// Writes a soup's entries as JSON Lines, in order of id. `out` gets many small writes.
    ///
    /// In the typed dialect, if the soup has references or anything refers to it, each line gets a
    /// label with its entry's name and store. By that, [`import_json`](crate::Transaction::import_json)
    /// keeps the references right. Finding out whether to label may read the whole store.
    ///
    /// ```
    /// use smolsoup::{Dialect, Soup, Split, Store, value};
    ///
    /// let mut tx = Store::temporary()?.write()?;
    /// let people = tx.soup("people")?;
    /// let _unused = tx.reserve(people)?;
    /// let ada = tx.add(people, &value!({"name": "Ada"}))?;
    /// tx.add(people, &value!({"name": "Max", "boss": ada}))?;
    /// let mut lines = Vec::new();
    /// tx.export_json(people, Dialect::Typed, &mut lines)?;
    ///
    /// let mut tx = Store::temporary()?.write()?;
    /// let staff: Soup = tx.soup("staff")?;
    /// tx.import_json(staff, &lines[..], Split::Whole, Dialect::Typed)?;
    /// let max = tx.entry(staff.reference(3))?;
    /// assert_eq!(tx.follow(max.value(), "boss.name")?.as_str(), Some("Ada"));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn export_json<T>(
        &self,
        soup: Soup<T>,
        dialect: Dialect,
        mut out: impl Write,
    ) -> Result<()> {
        let is_labelled = dialect == Dialect::Typed && self.is_linked(self.current(soup)?.number);
        self.entries(soup)
            .try_for_each(|entry| self.write_line(entry?, dialect, is_labelled, &mut out))
    }

    /// Writes one entry as a line of [`export_json`](Self::export_json). It gets a label only if it
    /// has a reference of its own.
    pub fn export_entry<T>(
        &self,
        entry: Entry<'_, T>,
        dialect: Dialect,
        mut out: impl Write,
    ) -> Result<()> {
        let mut is_labelled = false;
        if dialect == Dialect::Typed && !entry.reference().is_loose() {
            for_each_link(entry.scope.space, entry.place.word, |_| is_labelled = true)?;
        }
        self.write_line(entry, dialect, is_labelled, &mut out)
    }

    fn write_line<T>(
        &self,
        entry: Entry<'_, T>,
        dialect: Dialect,
        is_labelled: bool,
        out: &mut impl Write,
    ) -> Result<()> {
        if is_labelled {
            let soup = entry.reference().soup_name().unwrap_or_default().into();
            Label { store: self.store, soup, id: entry.id() }.write_with(entry.value(), out)?;
        } else {
            entry.write_json(dialect, &mut *out)?;
        }
        Ok(out.write_all(b"\n")?)
    }

    /// Whether a link leads from or to the soup. One that damage hides may.
    fn is_linked(&self, soup: SoupNumber) -> bool {
        let has_link = |holder: SoupNumber, row: Row<'_>| {
            let mut has_link = false;
            let walked = for_each_link(row.space, row.place.word, |link| {
                has_link |= holder == soup || link.soup == soup
            });
            has_link || walked.is_err()
        };
        let own_first = [(soup, self.pages.run(soup))]
            .into_iter()
            .chain(self.pages.runs().filter(|(other, _)| *other != soup));
        own_first
            .flat_map(|(holder, run)| run.rows().map(move |row| (holder, row)))
            .any(|(holder, row)| row.map_or(true, |row| has_link(holder, row)))
    }
}
