//! Instants, from the forms in which chrono, jiff and time write them.
//!
//! No one crate reads all three. jiff refuses the last day of 9999, later years, and the time crate's own text, and it
//! drops a leap second. Stored index keys depend on all of those.

/// Seconds since 1970 began in UTC, and nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instant {
    pub(crate) seconds: i64,
    pub(crate) nanos: u32,
}

/// How much a text says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    Date,
    TimeOfDay,
    Offset,
}

/// A time as some text spells it.
#[derive(Clone, Copy)]
pub(crate) struct Civil {
    /// As [`Instant::of_parts`] takes them.
    pub(crate) parts: [i64; 9],
    month: i64,
    day: i64,
    pub(crate) precision: Precision,
}

impl Civil {
    /// Reads RFC 3339, also with a zone's name, spaces, a long year, or no offset or time.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let rest = &mut text
            .strip_suffix(']')
            .and_then(|own| own.split_once('['))
            .map_or(text, |(own, _)| own);
        let year = match sign(rest) {
            Some(sign) => sign * number(rest, 4..=6)?,
            None => number(rest, 4..=4)?,
        };
        let month = two_digits(rest, "-")?;
        let day = two_digits(rest, "-")?;
        let month_lens = month_lens(year);
        let (month_len, earlier) = month_lens.get(..month as usize)?.split_last()?;
        let day_of_year =
            earlier.iter().sum::<i64>() + Some(day).filter(|day| (1..=*month_len).contains(day))?;
        let mut parts = [year, day_of_year, 0, 0, 0, 0, 0, 0, 0];
        let Some(time) = rest.strip_prefix(['T', 't', ' ']) else {
            return rest.is_empty().then_some(Self {
                parts,
                month,
                day,
                precision: Precision::Date,
            });
        };
        *rest = time;
        (parts[2], parts[3]) = (number(rest, 1..=2)?, two_digits(rest, ":")?);
        parts[4] = two_digits(rest, ":").unwrap_or(0);
        if let Some(fraction) = rest.strip_prefix('.') {
            *rest = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
            let digits = Some(&fraction[..fraction.len() - rest.len()])
                .filter(|digits| !digits.is_empty())?;
            let nine = digits.bytes().chain([b'0'; 9]).take(9);
            parts[5] = nine.fold(0, |nanos, digit| 10 * nanos + i64::from(digit - b'0'));
        }
        let precision = if rest.is_empty() { Precision::TimeOfDay } else { Precision::Offset };
        *rest = rest.strip_prefix(' ').unwrap_or(rest);
        if !matches!(*rest, "" | "Z" | "z" | "UTC") {
            let sign = sign(rest)?;
            let hours = two_digits(rest, "")?;
            let minutes = two_digits(rest, ":").or_else(|| two_digits(rest, "")).unwrap_or(0);
            let offset =
                [hours, minutes, two_digits(rest, ":").unwrap_or(0)].map(|part| sign * part);
            parts[6..].copy_from_slice(rest.is_empty().then_some(&offset)?);
        }
        Some(Self { parts, month, day, precision })
    }

    /// `None` if a part is out of its range.
    pub(crate) fn instant(&self) -> Option<Instant> {
        Instant::of_parts(&self.parts)
    }

    /// In RFC 3339, or the start of that. It may say less than this time does.
    pub(crate) fn to_text(self, precision: Precision) -> String {
        let [year, _, hour, minute, second, nanos, offset_hours, offset_minutes, _] = self.parts;
        let year =
            if (0..=9999).contains(&year) { format!("{year:04}") } else { format!("{year:+07}") };
        let mut text = format!("{year}-{:02}-{:02}", self.month, self.day);
        if precision == Precision::Date {
            return text;
        }
        text += &format!("T{hour:02}:{minute:02}:{second:02}");
        if nanos > 0 {
            text += format!(".{nanos:09}").trim_end_matches('0');
        }
        match 60 * offset_hours + offset_minutes {
            _ if precision == Precision::TimeOfDay => text,
            0 => text + "Z",
            offset => {
                let sign = if offset < 0 { '-' } else { '+' };
                format!("{text}{sign}{:02}:{:02}", offset.abs() / 60, offset.abs() % 60)
            }
        }
    }
}

impl Instant {
    /// Reads whatever a [`Civil`] does. A time with no offset counts as UTC.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Civil::parse(text)?.instant()
    }

    /// The year, the day of the year, the hour, minute, second and nanosecond, and then the offset's hours,
    /// minutes and seconds. The time crate writes these unless it is told to write text.
    pub(crate) fn of_parts(parts: &[i64; 9]) -> Option<Self> {
        let [year, day, hour, minute, second, nanos, offset @ ..] = *parts;
        let limits = [
            (year.saturating_abs(), 999_999),
            (day.saturating_sub(1), 364 + i64::from(is_leap(year))),
            (hour, 23),
            (minute, 59),
        ];
        let more = [
            (second, 60),
            (nanos, 999_999_999),
            (offset[0].saturating_abs(), 25),
            (offset[1].saturating_abs(), 59),
            (offset[2].saturating_abs(), 59),
        ];
        if !limits.iter().chain(&more).all(|(part, most)| (0..=*most).contains(part)) {
            return None;
        }
        let days = days_before(year) - days_before(1970) + day - 1;
        let seconds = ((days * 24 + hour - offset[0]) * 60 + minute - offset[1]) * 60 - offset[2];
        // A leap second is a long last second, as chrono has it.
        Some(Self {
            seconds: seconds + second.min(59),
            nanos: (nanos + second / 60 * 1_000_000_000) as u32,
        })
    }
}

/// The year, the month and the day of a day that counts from the start of 1970.
pub(crate) fn date_of_day(day: i64) -> [i64; 3] {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let mut year = 1970 + (day * 400).div_euclid(DAYS_IN_400_YEARS) + 1;
    while days_before(year) - days_before(1970) > day {
        year -= 1;
    }
    let mut left = day - (days_before(year) - days_before(1970));
    let mut month = 1;
    for len in month_lens(year) {
        if left < len {
            break;
        }
        left -= len;
        month += 1;
    }
    [year, month, left + 1]
}

fn days_before(year: i64) -> i64 {
    let past = year - 1;
    365 * past + past.div_euclid(4) - past.div_euclid(100) + past.div_euclid(400)
}

fn month_lens(year: i64) -> [i64; 12] {
    [31, 28 + i64::from(is_leap(year)), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
}

fn is_leap(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

fn sign(rest: &mut &str) -> Option<i64> {
    let sign = if rest.starts_with('-') { -1 } else { 1 };
    rest.strip_prefix(['+', '-']).map(|after| *rest = after).map(|()| sign)
}

fn number(rest: &mut &str, lens: std::ops::RangeInclusive<usize>) -> Option<i64> {
    let len = rest.bytes().take(*lens.end()).take_while(u8::is_ascii_digit).count();
    let (digits, after) = rest.split_at(Some(len).filter(|len| lens.contains(len))?);
    *rest = after;
    Some(digits.bytes().fold(0, |all, digit| 10 * all + i64::from(digit - b'0')))
}

fn two_digits(rest: &mut &str, before: &str) -> Option<i64> {
    let after = &mut rest.strip_prefix(before)?;
    number(after, 2..=2).inspect(|_| *rest = after)
}
