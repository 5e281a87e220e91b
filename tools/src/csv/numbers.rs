//! Which cells are numbers. One is only if storing it as a number loses nothing that its writer can have meant.

use std::borrow::Cow;

/// A float keeps any number with this many digits.
const SAFE_DIGITS: usize = f64::DIGITS as usize;
/// And it has been printed with at most this many.
const MAX_FLOAT_DIGITS: usize = 17;
/// Spreadsheets write the second in some languages, such as Swedish.
const MINUS_SIGNS: [char; 2] = ['-', '\u{2212}'];
const SPACES_IN_NUMBERS: [char; 2] = ['\u{a0}', '\u{202f}'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    Float(f64),
}

impl DecimalMark {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    /// The number as Rust and SQL spell it, with all its digits. `None` for a cell such as `007` or `+47`.
    #[inline]
    pub fn plain(self, cell: &str) -> Option<Cow<'_, str>> {
        let (mark, separator) = if self == Self::Point { (b'.', ',') } else { (b',', '.') };
        let cell = cell.trim_ascii();
        let unsigned = cell.strip_prefix(MINUS_SIGNS).unwrap_or(cell);
        let (whole, rest) = unsigned.split_at(
            unsigned
                .bytes()
                .position(|byte| byte == mark || byte | 0x20 == b'e')
                .unwrap_or(unsigned.len()),
        );
        let is_grouped = !is_digits(whole);
        if whole.len() > 1 && whole.starts_with('0')
            || is_grouped && !has_groups_of_three(whole, separator)
        {
            return None;
        }
        let (fraction, exponent) =
            rest.split_at(rest.bytes().position(|byte| byte | 0x20 == b'e').unwrap_or(rest.len()));
        let has_digits = if fraction.is_empty() {
            !whole.is_empty()
        } else {
            fraction.len() > 1 && is_digits(&fraction[1..])
        };
        if !has_digits || !exponent.is_empty() && !is_exponent(exponent, !fraction.is_empty()) {
            return None;
        } else if !is_grouped
            && !whole.is_empty()
            && (mark == b'.' || fraction.is_empty())
            && !cell.starts_with(MINUS_SIGNS[1])
        {
            return Some(cell.into());
        }
        let sign = if unsigned.len() < cell.len() { "-" } else { "" };
        let whole = if whole.is_empty() {
            "0".into()
        } else {
            whole.replace(|c: char| !c.is_ascii_digit(), "")
        };
        Some(format!("{sign}{whole}{}{exponent}", fraction.replace(',', ".")).into())
    }

    /// `None` too for one with more digits than an integer or a float keeps.
    #[inline]
    pub fn number(self, cell: &str) -> Option<Number> {
        if let Some(n) = short_integer(cell) {
            return Some(Number::Integer(n));
        }
        let plain = self.plain(cell)?;
        if is_digits(plain.trim_start_matches('-')) && plain != "-0" {
            return plain.parse().ok().map(Number::Integer);
        }
        let x: f64 = plain.parse().ok()?;
        let is_short = plain.len() <= SAFE_DIGITS && x.is_normal();
        (is_short || has_all_digits(x, &plain)).then_some(Number::Float(x))
    }
}

/// Most numbers are such, and one pass over their digits reads them.
#[inline]
pub fn short_integer(cell: &str) -> Option<i64> {
    let is_plain =
        (1..=SAFE_DIGITS).contains(&cell.len()) && (cell.len() == 1 || !cell.starts_with('0'));
    let push = |n: i64, byte: u8| byte.is_ascii_digit().then(|| 10 * n + i64::from(byte - b'0'));
    is_plain.then(|| cell.bytes().try_fold(0, push)).flatten()
}

#[inline]
fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn has_groups_of_three(whole: &str, separator: char) -> bool {
    if !whole.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let mut groups = whole.split(|c| c == separator || SPACES_IN_NUMBERS.contains(&c));
    groups.next().is_some_and(|first| first.len() <= 3 && is_digits(first))
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// `12E3` is more likely a code, since a spreadsheet would write `1.2E+04`.
fn is_exponent(exponent: &str, has_fraction: bool) -> bool {
    let digits = exponent[1..].strip_prefix(['+', '-']).unwrap_or(&exponent[1..]);
    let is_signed = digits.len() < exponent.len() - 1;
    !digits.is_empty()
        && is_digits(digits)
        && (is_signed || has_fraction || exponent.starts_with('e'))
}

#[cold]
fn has_all_digits(x: f64, plain: &str) -> bool {
    let significant = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
        mantissa.replace(['-', '.'], "").trim_matches('0').to_string()
    };
    let digits = significant(plain);
    digits.is_empty()
        || x.is_normal()
            && digits.len() <= MAX_FLOAT_DIGITS
            && significant(&format!("{x:.*e}", digits.len() - 1)) == digits
}
