//! The header and the rows of one file, as a spreadsheet saves them.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use anyhow::{Result, anyhow, bail};
use csv::{ReaderBuilder, StringRecord};

use super::options::CsvOptions;
use super::quotes::QuoteChecker;
use super::records::{Records, Text};
use super::source::Source;
use crate::input::Input;
use crate::text::{counted, formula};

const BUFFER_BYTES: usize = 64 << 10;
/// The delimiter is found from so many rows at the start.
const SAMPLED_ROWS: usize = 50;
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

pub struct Sheet<'s> {
    pub header: Header,
    /// The first row of a file that has no header.
    first_row: Option<StringRecord>,
    records: Records<'s>,
}

pub struct Header {
    input: Input,
    pub delimiter: u8,
    /// `None` for a column with no name, which has to be empty.
    pub names: Vec<Option<String>>,
    skipped_lines: u64,
    /// The byte that the reader takes as the end of a row. Of CR and LF, it leaves the second for the next row.
    line_end: &'static [u8],
    line: u64,
}

impl<'s> Sheet<'s> {
    /// Only the first reading of a file checks its quotes.
    pub fn open(source: &'s mut Source, options: &CsvOptions, is_first: bool) -> Result<Self> {
        let input = source.input.clone();
        let usual_delimiter = source.usual_delimiter;
        let unreadable = |cause: io::Error| input.blame(cause.into());
        let mut text = BufReader::new(
            source.text(if is_first { "Checking" } else { "Importing" }).map_err(unreadable)?,
        );
        for _ in 0..options.skip {
            if text.skip_until(b'\n').map_err(unreadable)? == 0 {
                break;
            }
        }
        let mut start = Vec::new();
        text.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut start).map_err(unreadable)?;
        let mut skipped_lines = options.skip;
        let mut delimiter = options.delimiter;
        // Excel reads such a line, and so other programs write it.
        if let [b's', b'e', b'p', b'=', own, b'\r' | b'\n', ..] = start[..] {
            delimiter.get_or_insert(own);
            start.drain(..start.iter().position(|&byte| byte == b'\n').unwrap_or(5) + 1);
            skipped_lines += 1;
        }
        if matches!(start.trim_ascii_start(), [b'{' | b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'"' | b'{', ..]))
        {
            bail!("{input} starts as JSON does. If it is JSON, add --format json.");
        }
        let delimiter = match delimiter {
            Some(given) => given,
            None => delimiter_of(&start, usual_delimiter, options).ok_or_else(|| {
                anyhow!("{input} could have commas or semicolons between its cells. Say which with --delimiter.")
            })?,
        };
        let line_end: &[u8] = match start.iter().find(|byte| matches!(byte, b'\r' | b'\n')) {
            Some(b'\r') => b"\r",
            _ => b"\n",
        };
        let mut text: Text<'s> = Box::new(Cursor::new(start).chain(text));
        if is_first && !options.no_quotes {
            text = Box::new(QuoteChecker::new(text, delimiter, skipped_lines + 1));
        }
        // The last row then ends as the others do.
        let text = Box::new(text.chain(line_end));
        let mut records = Records::new(input.clone(), &builder(delimiter, options), text);
        let mut header =
            Header { input, delimiter, names: Vec::new(), skipped_lines, line_end, line: 0 };
        let mut row = StringRecord::new();
        let has_row = records.read(&mut row)?;
        if has_row {
            header.name_columns(&row, options)?;
        }
        Ok(Self { header, first_row: (has_row && options.no_header).then_some(row), records })
    }

    pub fn for_each_row(
        self,
        mut visit: impl FnMut(&Header, &StringRecord) -> Result<()>,
    ) -> Result<()> {
        self.first_row.iter().try_for_each(|row| visit(&self.header, row))?;
        self.records.for_each(|row| visit(&self.header, row))
    }
}

impl Header {
    fn name_columns(&mut self, row: &StringRecord, options: &CsvOptions) -> Result<()> {
        self.line = self.line_of(row);
        for (place, cell) in row.iter().enumerate() {
            let name = formula::restored(cell.trim());
            // Data frames leave the column of their row labels unnamed.
            let is_numbered = options.no_header
                || name.is_empty()
                    && place == 0
                    && row.iter().skip(1).all(|other| !other.is_empty());
            self.names.push(if is_numbered {
                Some(format!("column{}", place + 1))
            } else {
                (!name.is_empty()).then(|| name.into())
            });
        }
        let mut seen = HashSet::new();
        match self.names.iter().flatten().find(|&name| !seen.insert(name)) {
            Some(name) => Err(self.blame(row, format_args!(
                "two columns are named {name:?}. Rename one, or if this is not the header, add --skip LINES or --no-header"
            ))),
            None => Ok(()),
        }
    }

    /// Refuses a row that does not lie under the header.
    #[inline]
    pub fn check_row(&self, row: &StringRecord) -> Result<()> {
        let is_unnamed = |place: usize| self.names.get(place).is_none_or(Option::is_none);
        let stray =
            (0..row.len()).find(|&place| is_unnamed(place) && !row[place].trim().is_empty());
        let header = self.line;
        if let Some(place) = stray {
            let delimiter = (self.delimiter as char).escape_default();
            Err(self.blame(row, format_args!(
                "cell {} has no name in the header, which is line {header}. If that is a title and this line is the header, add --skip {}. \
                 If '{delimiter}' is not what divides the cells, add --delimiter",
                place + 1,
                self.line_of(row) - 1
            )))
        } else if !(row.len()..self.names.len()).all(is_unnamed) {
            let [cells, names] =
                [row.len(), self.names.len()].map(|count| counted(count as u64, "cell"));
            Err(self.blame(
                row,
                format_args!("this row has {cells}, and the header in line {header} has {names}"),
            ))
        } else {
            Ok(())
        }
    }

    fn line_of(&self, row: &StringRecord) -> u64 {
        let breaks =
            row.as_slice().matches('\n').count() as u64 + u64::from(self.line_end == b"\n");
        self.skipped_lines + row.position().map_or(1, csv::Position::line).saturating_sub(breaks)
    }

    pub fn place_of(&self, row: &StringRecord) -> String {
        format!("{}, line {}", self.input, self.line_of(row))
    }

    fn blame(&self, row: &StringRecord, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}: {cause}", self.place_of(row))
    }
}

fn builder(delimiter: u8, options: &CsvOptions) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .quoting(!options.no_quotes)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(BUFFER_BYTES);
    builder
}

/// The delimiter that gives the first rows the same number of cells. `None` if two do so equally well.
fn delimiter_of(start: &[u8], usual: u8, options: &CsvOptions) -> Option<u8> {
    let fit = |delimiter| {
        let rows = builder(delimiter, options).from_reader(start).into_byte_records().flatten();
        let rows = rows.filter(|row| {
            row.as_slice().iter().any(|byte| !DELIMITERS.contains(byte) && *byte != b' ')
        });
        let mut lens = Vec::from_iter(rows.take(SAMPLED_ROWS).map(|row| row.len()));
        // The last may have been cut short.
        if start.len() >= BUFFER_BYTES && lens.len() > 1 {
            lens.pop();
        }
        let [first, last] = [lens.first(), lens.last()].map(|len| len.copied().unwrap_or(1));
        let like = |wanted: usize| lens.iter().filter(|&&len| len == wanted).count();
        // The third finds a table below a title, so that the title can be named as the cause.
        let is_even = first > 1 && like(first) == lens.len();
        (is_even, is_even && delimiter == b'\t', first, last > 1 && 2 * like(last) >= lens.len())
    };
    let fits = DELIMITERS.map(fit);
    let best = fits.into_iter().max()?;
    match Vec::from_iter(
        DELIMITERS
            .into_iter()
            .zip(fits)
            .filter(|(_, fit)| *fit == best)
            .map(|(delimiter, _)| delimiter),
    )[..]
    {
        [only] => Some(only),
        _ if best.0 => None,
        _ => Some(usual),
    }
}
