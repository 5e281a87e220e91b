//! Finding the type of each column from all its cells, and the mark that the numbers have before their fractions.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::numbers::{DecimalMark, Number, short_integer};
use super::options::CsvOptions;
use super::sheet::Sheet;
use super::source::Source;

/// A float holds every integer up to this.
const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

/// After so many cells of text, a column is not worth a remark on why it is not numeric.
const MAX_STRAY_CELLS: u64 = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    Text,
    Integer,
    Float,
    Boolean,
}

/// What all the cells of a column have in common so far.
struct Census {
    is_boolean: bool,
    /// With a decimal point, and with a decimal comma. `None` once a cell is no number in that way.
    numbers: [Option<Numbers>; 2],
    /// The first cell with a point in it, and the first with a comma. Each is with its place.
    marked: [Option<(String, String)>; 2],
    /// The first cell that is no number in either way, with its place.
    first_text: Option<(String, String)>,
    /// How many of the cells that have been looked at are numbers, and how many are not.
    number_count: u64,
    text_count: u64,
}

#[derive(Clone, Copy, Default)]
struct Numbers {
    has_floats: bool,
    has_long_integers: bool,
    /// Whether one has more digits than an integer or a float keeps.
    has_too_many_digits: bool,
}

/// The columns of all the files of one import, by name.
pub struct Types {
    columns: HashMap<String, Census>,
    pub mark: DecimalMark,
}

pub fn boolean(cell: &str) -> Option<bool> {
    let is = |word: &str| cell.trim_ascii().eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

impl Numbers {
    #[inline]
    fn and(self, other: Self) -> Self {
        Self {
            has_floats: self.has_floats | other.has_floats,
            has_long_integers: self.has_long_integers | other.has_long_integers,
            has_too_many_digits: self.has_too_many_digits | other.has_too_many_digits,
        }
    }
}

impl Census {
    #[inline]
    fn note(&mut self, cell: &str, place: impl Fn() -> String) {
        // It reads the same with either mark, and fits a float.
        if short_integer(cell).is_some() {
            self.is_boolean = false;
            self.number_count += 1;
            return;
        } else if cell.trim_ascii().is_empty() {
            return;
        }
        self.is_boolean = self.is_boolean && boolean(cell).is_some();
        let example = || (cell.chars().take(40).collect(), place());
        let mut is_number = false;
        for (numbers, mark) in self.numbers.iter_mut().zip(DecimalMark::BOTH) {
            if numbers.is_none() && is_number {
                continue;
            }
            let own = match mark.number(cell) {
                Some(Number::Integer(n)) => Some(Numbers {
                    has_long_integers: n.unsigned_abs() > MAX_EXACT_INTEGER,
                    ..Numbers::default()
                }),
                Some(Number::Float(_)) => Some(Numbers { has_floats: true, ..Numbers::default() }),
                None => mark
                    .plain(cell)
                    .map(|_| Numbers { has_too_many_digits: true, ..Numbers::default() }),
            };
            is_number |= own.is_some();
            *numbers = numbers.zip(own).map(|(all, own)| all.and(own));
        }
        if is_number {
            self.number_count += 1;
        } else {
            self.text_count += 1;
            self.first_text.get_or_insert_with(example);
        }
        for (marked, mark) in self.marked.iter_mut().zip([b'.', b',']) {
            if marked.is_none() && cell.bytes().any(|byte| byte == mark) {
                *marked = Some(example());
            }
        }
    }

    /// Whether further cells can tell nothing new.
    #[inline]
    fn is_settled(&self) -> bool {
        !self.is_boolean && self.text_count > MAX_STRAY_CELLS
    }

    /// The cell that keeps a column of mostly numbers from being numeric, such as `n/a` or the label of a total.
    fn stray_cell(&self) -> Option<&(String, String)> {
        self.first_text
            .as_ref()
            .filter(|_| self.number_count > self.text_count && !self.is_settled())
    }

    /// A cell that is a number only with this mark, in a column of such numbers.
    fn evidence_for(&self, mark: DecimalMark) -> Option<&(String, String)> {
        let is_only =
            self.numbers.map(|own| own.is_some()) == DecimalMark::BOTH.map(|own| own == mark);
        self.marked[mark as usize].as_ref().filter(|_| is_only)
    }
}

impl Types {
    /// `is_text` says of a column that its type is settled already.
    pub fn of(
        sources: &mut [Source],
        options: &CsvOptions,
        is_text: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut columns = HashMap::<String, Census>::new();
        let mut delimiters = Vec::new();
        for source in sources {
            let sheet = Sheet::open(source, options, true)?;
            delimiters.push(sheet.header.delimiter);
            let mut own = Vec::new();
            for (place, name) in sheet.header.names.iter().enumerate() {
                let Some(name) = name else { continue };
                let is_open = !is_text(name) && !options.text.contains(name);
                let new = Census {
                    is_boolean: is_open,
                    numbers: [is_open.then(Numbers::default); 2],
                    marked: [None, None],
                    first_text: None,
                    number_count: 0,
                    text_count: if is_open { 0 } else { u64::MAX },
                };
                own.push((place, name.clone(), columns.remove(name).unwrap_or(new)));
            }
            sheet.for_each_row(|header, row| {
                header.check_row(row)?;
                for (place, _, census) in
                    own.iter_mut().filter(|(_, _, census)| !census.is_settled())
                {
                    census.note(&row[*place], || header.place_of(row));
                }
                Ok(())
            })?;
            columns.extend(own.into_iter().map(|(_, name, census)| (name, census)));
        }
        if let Some(name) = options.text.iter().find(|&name| !columns.contains_key(name)) {
            let known = Vec::from_iter(columns.keys().map(String::as_str));
            bail!(
                "--text names the column {name:?}, and there is none. {}",
                crate::names::suggestion(name, &known)
            );
        }
        let mark = options.decimal.map_or_else(|| decimal_mark(&columns, &delimiters), Ok)?;
        Ok(Self { columns, mark })
    }

    /// Says why a column stays text, if most of its cells are numbers.
    pub fn remark_on(&self, name: &str) -> Option<String> {
        let (cell, place) = self.columns.get(name)?.stray_cell()?;
        Some(format!(
            "{place}: the column {name:?} has {cell:?} among its numbers, so all its cells stay text."
        ))
    }

    pub fn of_column(&self, name: &str) -> ColumnType {
        let Some(census) = self.columns.get(name) else { return ColumnType::Text };
        match census.numbers[self.mark as usize] {
            Some(Numbers { has_too_many_digits: false, has_floats: false, .. }) => {
                ColumnType::Integer
            }
            Some(Numbers { has_too_many_digits: false, has_long_integers: false, .. }) => {
                ColumnType::Float
            }
            _ if census.is_boolean => ColumnType::Boolean,
            _ => ColumnType::Text,
        }
    }
}

fn decimal_mark(columns: &HashMap<String, Census>, delimiters: &[u8]) -> Result<DecimalMark> {
    let evidence_for = |mark| columns.values().filter_map(|census| census.evidence_for(mark)).min();
    let in_either_way =
        || columns.values().filter(|census| census.numbers.iter().all(Option::is_some));
    let with = |mark: DecimalMark| {
        in_either_way().filter_map(|census| census.marked[mark as usize].as_ref()).min()
    };
    let doubtful = match DecimalMark::BOTH.map(evidence_for) {
        [Some(_), None] => None,
        // Between commas it could as well be a list.
        [None, Some(_)] if !delimiters.contains(&b',') => return Ok(DecimalMark::Comma),
        [_, Some(example)] => Some(example),
        [None, None] => with(DecimalMark::Comma)
            .or(with(DecimalMark::Point).filter(|_| delimiters.contains(&b';'))),
    };
    match doubtful {
        None => Ok(DecimalMark::Point),
        Some((cell, place)) => bail!(
            "{place}: {cell:?} can be read in more than one way. Say which mark the numbers have before their fractions, \
             with --decimal point or --decimal comma, or keep its column as it is with --text COLUMN."
        ),
    }
}
