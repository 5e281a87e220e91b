//! Adding a stream of JSON to a soup.

use std::io::Read;

use super::Transaction;
use crate::error::Result;
use crate::heap::{Dialect, JsonReader, Path};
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
        let (soup, reader) = (soup.untyped(), &mut JsonReader::new(&mut input, dialect));
        self.atomically(|tx| {
            if split == Split::Auto && reader.eat(b'[') {
                let count = tx.import_elements(soup, reader)?;
                return check_nothing_follows(reader).map(|()| count);
            }
            let mut count = 0;
            while reader.peek()?.is_some() {
                count += match split {
                    Split::At(path) => {
                        reader.at_array(path, |reader| tx.import_elements(soup, reader))?
                    }
                    _ => tx.add_source(soup, &mut *reader).map(|_| 1)?,
                };
            }
            Ok(count)
        })
    }

    /// Reads from just inside an array to just past it.
    fn import_elements(&mut self, soup: Soup, reader: &mut JsonReader<'_>) -> Result<u64> {
        let (mut count, mut has_more) = (0, !reader.eat(b']'));
        while has_more {
            self.add_source(soup, &mut *reader)?;
            count += 1;
            has_more = reader.has_next(b']')?;
        }
        Ok(count)
    }
}

fn check_nothing_follows(reader: &mut JsonReader<'_>) -> Result<()> {
    match reader.peek()? {
        None => Ok(()),
        Some(b'[' | b'{' | b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => Err(reader.error(
            "more values follow the array; to make each top-level value one entry, \
             import with `--whole` (`Split::Whole` in a program)",
        )),
        Some(_) => Err(reader.expected("the end of the input")),
    }
}
