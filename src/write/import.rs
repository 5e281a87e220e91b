//! Adding a stream of JSON to a soup.

use std::io::Read;

use super::labelled::{Line, Origins};
use super::writing::Writing;
use crate::engine::Replace;
use crate::error::Result;
use crate::heap::{Dialect, Gap, JsonReader, Path};
use crate::model::{Id, ObjectId, SoupNumber};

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

pub(crate) fn add_json(
    writing: &mut Writing<'_>,
    soup: SoupNumber,
    mut json: &[u8],
    dialect: Dialect,
) -> Result<Id> {
    let reader = &mut reader_for(writing, soup, &mut json, dialect);
    with_only_value(writing, reader, Some(soup), |writing, line, id| line.add(writing, soup, id))
}

pub(crate) fn replace_json(
    writing: &mut Writing<'_>,
    object: ObjectId,
    mut json: &[u8],
    dialect: Dialect,
) -> Result<()> {
    let reader = &mut reader_for(writing, object.0, &mut json, dialect);
    with_only_value(writing, reader, None, |writing, line, _| {
        writing.write(object, Replace(line)).map(drop)
    })
}

fn reader_for<'r>(
    writing: &Writing<'_>,
    soup: SoupNumber,
    input: &'r mut dyn Read,
    dialect: Dialect,
) -> JsonReader<'r> {
    JsonReader::new(input, dialect).keeping_digits(writing.catalog().keeps_digits(soup))
}

fn with_only_value<'t, R>(
    writing: &mut Writing<'t>,
    reader: &mut JsonReader<'_>,
    soup: Option<SoupNumber>,
    write: impl FnOnce(&mut Writing<'t>, Line<'_, '_>, Option<Id>) -> Result<R>,
) -> Result<R> {
    let Some(label) = reader.label()? else {
        return write(writing, Line::plain(reader).last(), None);
    };
    Origins::importing(writing, |writing, origins| {
        origins.with_labelled(writing, reader, &label, soup, |writing, line, id| {
            write(writing, line.last(), id)
        })
    })
}

/// Gives how many entries it has added.
pub(crate) fn import_json(
    writing: &mut Writing<'_>,
    soup: SoupNumber,
    input: &mut dyn Read,
    split: Split<'_>,
    dialect: Dialect,
) -> Result<u64> {
    let reader = &mut reader_for(writing, soup, input, dialect);
    Origins::importing(writing, |writing, origins| {
        let mut add = |reader: &mut JsonReader<'_>| origins.add_line(writing, soup, reader);
        if split == Split::Auto && reader.eat(b'[') {
            let count = for_each_element(reader, &mut add)?;
            return check_nothing_follows(reader).map(|()| count);
        }
        let mut count = 0;
        let mut table = TableCheck::default();
        loop {
            let gap = reader.pass_gap();
            let Some(first_byte) = reader.peek()? else { return Ok(count) };
            if table.shows_with(gap, first_byte) {
                return Err(reader
                    .error("this is a table and not JSON: it has values side by side, in rows"));
            }
            count += match split {
                Split::At(path) => {
                    reader.at_array(path, |reader| for_each_element(reader, &mut add))?
                }
                _ => add(reader).map(|_| 1)?,
            };
        }
    })
}

/// Reads from just inside an array to just past it, and gives its length.
fn for_each_element(
    reader: &mut JsonReader<'_>,
    mut read: impl FnMut(&mut JsonReader<'_>) -> Result<Id>,
) -> Result<u64> {
    let mut count = 0;
    let mut has_more = !reader.eat(b']');
    while has_more {
        read(reader)?;
        count += 1;
        has_more = reader.has_next(b']')?;
    }
    Ok(count)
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
