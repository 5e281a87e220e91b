//! Adding a stream of JSON to a soup.

use std::io::Read;

use super::Transaction;
use super::labelled::Origins;
use crate::error::Result;
use crate::heap::{Dialect, Gap, JsonReader, Path};
use crate::model::SoupNumber;
use crate::store::Soup;

/// How a stream of JSON divides into entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split<'p> {
    /// An entry for each element if the stream is one array, and otherwise for each value in it.
    #[default]
    Auto,
    /// An entry for each top-level value, arrays too.
    Whole,
    /// An entry for each element of the array at this path, in each top-level value.
    At(&'p Path),
}

impl Transaction {
    /// Adds entries from UTF-8 JSON: one array, JSON Lines, or values one after another. Either all
    /// are added or none, and their number is returned.
    ///
    /// It holds one entry in memory at a time, and does its own buffering. Values are kept exactly:
    /// the order of keys, every digit of an integer, and every bit of a float.
    ///
    /// Lines from [`View::export_json`](crate::View::export_json) keep their ids where those are free.
    /// A reference in one is refused unless it leads to the same entry here as it did there.
    ///
    /// ```
    /// use smolsoup::{Dialect, Soup, Split, Store};
    ///
    /// let store = Store::temporary()?;
    /// let mut tx = store.write()?;
    /// let points: Soup = tx.soup("points")?;
    /// let json = r#"[{"x": 1}, {"x": 2}]"#;
    /// assert_eq!(tx.import_json(points, json.as_bytes(), Split::Auto, Dialect::Plain)?, 2);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Json`](crate::Error::Json), with the line, column and cause, or
    /// [`Error::Io`](crate::Error::Io) if `input` fails.
    pub fn import_json<T>(
        &mut self,
        soup: Soup<T>,
        mut input: impl Read,
        split: Split<'_>,
        dialect: Dialect,
    ) -> Result<u64> {
        let (soup, reader) =
            (self.current(soup)?.number, &mut JsonReader::new(&mut input, dialect));
        self.importing(|tx, origins| {
            if split == Split::Auto && reader.eat(b'[') {
                let count = tx.import_elements(soup, reader, origins)?;
                return check_nothing_follows(reader).map(|()| count);
            }
            let (mut count, mut table) = (0, TableCheck::default());
            loop {
                let gap = reader.pass_gap();
                let Some(first_byte) = reader.peek()? else { return Ok(count) };
                if table.shows_with(gap, first_byte) {
                    return Err(reader.error(
                        "this is a table and not JSON: it has values side by side, in rows",
                    ));
                }
                count += match split {
                    Split::At(path) => {
                        reader.at_array(path, |reader| tx.import_elements(soup, reader, origins))?
                    }
                    _ => tx.add_line(soup, reader, origins).map(|()| 1)?,
                };
            }
        })
    }

    /// Reads from just inside an array to just past it.
    fn import_elements(
        &mut self,
        soup: SoupNumber,
        reader: &mut JsonReader<'_>,
        origins: &mut Origins,
    ) -> Result<u64> {
        let (mut count, mut has_more) = (0, !reader.eat(b']'));
        while has_more {
            self.add_line(soup, reader, origins)?;
            count += 1;
            has_more = reader.has_next(b']')?;
        }
        Ok(count)
    }
}

/// Notices a table whose cells happen to be JSON: quoted strings and numbers, with tabs between them
/// or with spaces between them on several lines.
#[derive(Default)]
struct TableCheck {
    /// Whether the last value was a string, a number or a constant.
    was_cell: Option<bool>,
    has_container: bool,
    is_in_row: bool,
    rows: u64,
}

impl TableCheck {
    /// Takes in the next top-level value, and says whether it gives a table away.
    #[inline]
    fn shows_with(&mut self, gap: Gap, first_byte: u8) -> bool {
        let is_cell = !matches!(first_byte, b'{' | b'[');
        let neighbour = self.was_cell.replace(is_cell).filter(|_| gap != Gap::LineBreak);
        self.has_container |= !is_cell;
        self.rows += u64::from(neighbour.is_some() && !self.is_in_row);
        self.is_in_row = neighbour.is_some();
        neighbour.is_some_and(|was_cell| {
            (gap == Gap::Tab && (was_cell || is_cell)) || (self.rows > 1 && !self.has_container)
        })
    }
}

fn check_nothing_follows(reader: &mut JsonReader<'_>) -> Result<()> {
    match reader.peek()? {
        None => Ok(()),
        Some(b'[' | b'{' | b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => Err(reader.error(
            "more values follow the array; to make each top-level value one entry, \
             use `Split::Whole`",
        )),
        Some(_) => Err(reader.expected("the end of the input")),
    }
}
