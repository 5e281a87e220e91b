//! The header and the rows of one file, as a spreadsheet saves them.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use anyhow::{Result, anyhow, bail};
use csv::{ReaderBuilder, StringRecord};

use super::options::CsvOptions;
use super::quotes::QuoteChecker;
use super::source::Source;
use crate::input::Input;
use crate::text::{counted, formula};

const BUFFER_BYTES: usize = 64 << 10;
/// The delimiter is found from so many rows at the start.
const SAMPLED_ROWS: usize = 50;
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
/// The limit of an entry.
const MAX_ROW_BYTES: u64 = smolsoup::MAX_ENTRY_BYTES as u64;

pub struct Sheet<'s> {
    input: Input,
    reader: csv::Reader<io::Take<Box<dyn Read + 's>>>,
    pub delimiter: u8,
    /// `None` for a column with no name, which has to be empty.
    pub names: Vec<Option<String>>,
    /// The current row.
    pub row: StringRecord,
    /// Whether that has yet to be given, as the first row of a file with no header has.
    is_row_waiting: bool,
    skipped_lines: u64,
    header_line: u64,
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
        let mut text: Box<dyn Read + 's> = Box::new(Cursor::new(start).chain(text));
        if is_first && !options.no_quotes {
            text = Box::new(QuoteChecker::new(text, delimiter, skipped_lines + 1));
        }
        let reader = builder(delimiter, options).from_reader(text.take(0));
        let row = StringRecord::new();
        let mut sheet = Self {
            input,
            reader,
            delimiter,
            names: Vec::new(),
            row,
            is_row_waiting: false,
            skipped_lines,
            header_line: 0,
        };
        sheet.read_header(options)?;
        Ok(sheet)
    }

    fn read_header(&mut self, options: &CsvOptions) -> Result<()> {
        if !self.read_filled_row()? {
            return Ok(());
        }
        self.header_line = self.line();
        self.is_row_waiting = options.no_header;
        for (place, cell) in self.row.iter().enumerate() {
            let name = formula::restored(cell.trim());
            // Data frames leave the column of their row labels unnamed.
            let is_numbered = options.no_header
                || name.is_empty()
                    && place == 0
                    && self.row.iter().skip(1).all(|other| !other.is_empty());
            self.names.push(if is_numbered {
                Some(format!("column{}", place + 1))
            } else {
                (!name.is_empty()).then(|| name.into())
            });
        }
        let mut seen = HashSet::new();
        match self.names.iter().flatten().find(|&name| !seen.insert(name)) {
            Some(name) => Err(self.blame(format_args!(
                "two columns are named {name:?}. Rename one, or if this is not the header, add --skip LINES or --no-header"
            ))),
            None => Ok(()),
        }
    }

    /// Passes over the rows that have nothing in any cell.
    #[inline]
    fn read_filled_row(&mut self) -> Result<bool> {
        loop {
            self.reader.get_mut().set_limit(MAX_ROW_BYTES);
            let has_row = self.reader.read_record(&mut self.row).map_err(|error| {
                match error.into_kind() {
                    csv::ErrorKind::Io(cause) => self.input.blame(cause.into()),
                    other => anyhow!("could not read {}: {other:?}", self.input),
                }
            })?;
            if self.reader.get_ref().limit() == 0 {
                return Err(self.blame("the row is longer than the limit of 512 MiB"));
            } else if !has_row || !self.row.as_slice().trim_ascii_start().is_empty() {
                return Ok(has_row);
            }
        }
    }

    /// Moves to the next row, and says whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        Ok(std::mem::take(&mut self.is_row_waiting) || self.read_filled_row()?)
    }

    /// Refuses a row that does not lie under the header.
    #[inline]
    pub fn check_row(&self) -> Result<()> {
        let is_unnamed = |place: usize| self.names.get(place).is_none_or(Option::is_none);
        let stray = (0..self.row.len())
            .find(|&place| is_unnamed(place) && !self.row[place].trim().is_empty());
        let header = self.header_line;
        if let Some(place) = stray {
            let delimiter = (self.delimiter as char).escape_default();
            Err(self.blame(format_args!(
                "cell {} has no name in the header, which is line {header}. If that is a title and this line is the header, add --skip {}. \
                 If '{delimiter}' is not what divides the cells, add --delimiter",
                place + 1,
                self.line() - 1
            )))
        } else if !(self.row.len()..self.names.len()).all(is_unnamed) {
            let [cells, names] =
                [self.row.len(), self.names.len()].map(|count| counted(count as u64, "cell"));
            Err(self.blame(format_args!(
                "this row has {cells}, and the header in line {header} has {names}"
            )))
        } else {
            Ok(())
        }
    }

    /// That of the current row.
    pub fn line(&self) -> u64 {
        self.skipped_lines + self.row.position().map_or(1, csv::Position::line)
    }

    pub fn place(&self) -> String {
        format!("{}, line {}", self.input, self.line())
    }

    pub fn blame(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}: {cause}", self.place())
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
