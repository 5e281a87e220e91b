//! The key of the group that an entry belongs to.

use super::grouping::{KeySpec, Period};
use super::running::shown;
use crate::engine::Entry;
use crate::error::{Result, printable};
use crate::heap::{Field, Path, Value};
use crate::index::key::{self, MISSING};
use crate::model::{OwnedValue, date_of_day};
use crate::query::compile::{Compiler, bad_query, refuse_many_spellings};
use crate::query::operand::write_key;
use crate::query::predicate::is_null;
use crate::schema::Collation;

pub(super) struct GroupKeys {
    pub(super) parts: Vec<KeySpec>,
    pub(super) collation: Collation,
    /// The part whose path has a `[*]`, so that an entry is in the group of each of its values there.
    pub(super) many: Option<usize>,
}

/// What an entry has for one part of the key.
pub(super) enum KeyValue<'v> {
    Stored(Value<'v>),
    Computed(OwnedValue),
}

impl GroupKeys {
    pub(super) fn new(
        compiler: &Compiler<'_>,
        given: &[KeySpec],
        collation: Collation,
    ) -> Result<Self> {
        let mut parts = given.to_vec();
        for part in &mut parts {
            if let KeySpec::Field(field) | KeySpec::Period(field, ..) = part {
                let (compiled, described) = compiler.field(field, [])?;
                refuse_many_spellings(field, described)?;
                *field = compiled;
            }
        }
        let has_each =
            |part: &KeySpec| part.field().and_then(Field::as_path).is_some_and(Path::has_each);
        if parts.iter().filter(|part| has_each(part)).count() > 1 {
            return Err(bad_query("only one key of a group can have a `[*]`"));
        }
        Ok(Self { many: parts.iter().position(has_each), parts, collation })
    }

    /// Adds the bytes of a key to `out`. They sort as the groups do.
    #[inline]
    pub(super) fn write(
        &self,
        values: &[KeyValue<'_>],
        entry: Entry<'_>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        for (part, value) in self.parts.iter().zip(values) {
            let has_key = match (part, value) {
                (KeySpec::Period(field, period, offset), KeyValue::Stored(value)) => {
                    let date = date_at(entry, field, *value, *offset)?;
                    if let Some(date) = date {
                        key::write_integer(period.ordinal(date), out);
                    }
                    date.is_some()
                }
                (KeySpec::Field(field), KeyValue::Stored(value)) => {
                    key::write_as(*value, field.reading(), self.collation, out)?
                }
                (KeySpec::Closure(_, field), KeyValue::Computed(value)) => {
                    write_key(entry.objects(), value, (field, self.collation), out)?
                }
                _ => unreachable!("only a closure computes its value"),
            };
            if !has_key {
                out.push(MISSING);
            }
        }
        Ok(())
    }

    /// The key as a program gets it.
    pub(super) fn shown(&self, values: &[KeyValue<'_>], entry: Entry<'_>) -> Result<OwnedValue> {
        let mut all = self.parts.iter().zip(values).map(|(part, value)| match (part, value) {
            (KeySpec::Period(field, period, offset), KeyValue::Stored(value)) => {
                Ok(date_at(entry, field, *value, *offset)?
                    .map_or(OwnedValue::Null, |date| period.shown(date)))
            }
            (_, KeyValue::Stored(value)) => shown(*value),
            (_, KeyValue::Computed(value)) => Ok(value.clone()),
        });
        match self.parts.len() {
            0 | 1 => all.next().unwrap_or(Ok(OwnedValue::Null)),
            _ => all.collect(),
        }
    }
}

impl Period {
    /// A number that grows with each period.
    fn ordinal(self, [year, month, day]: [i64; 3]) -> i64 {
        match self {
            Self::Year => year,
            Self::Month => 12 * year + month,
            Self::Day => 31 * (12 * year + month) + day,
        }
    }

    fn shown(self, [year, month, day]: [i64; 3]) -> OwnedValue {
        let digits =
            if (0..=9999).contains(&year) { format!("{year:04}") } else { format!("{year:+07}") };
        match self {
            Self::Year => year.into(),
            Self::Month => format!("{digits}-{month:02}").into(),
            Self::Day => format!("{digits}-{month:02}-{day:02}").into(),
        }
    }
}

/// `None` for null.
#[inline]
fn date_at(
    entry: Entry<'_>,
    field: &Field,
    value: Value<'_>,
    offset: i32,
) -> Result<Option<[i64; 3]>> {
    /// A million years, which keeps the calendar's sums from overflowing.
    const MAX_SECONDS: u64 = 1 << 45;
    if is_null(value)? {
        return Ok(None);
    }
    let seconds = match (field, value.as_instant()) {
        (Field::Modified, _) => value.as_i64().map(|micros| micros.div_euclid(1_000_000)),
        // A date names its day wherever it is read.
        (_, Some(date)) if offset != 0 && is_a_date(value) => {
            Some(date.seconds - i64::from(offset))
        }
        (_, Some(instant)) => Some(instant.seconds),
        _ => key::time_in(value)
            .map(|(seconds, _)| seconds)
            .filter(|&own| own < MAX_SECONDS)
            .map(|own| own as i64),
    };
    let Some(seconds) = seconds else {
        let entry = printable(&entry.reference());
        return Err(bad_query(format!(
            "at `{field}`, {entry} has something other than a time; group by a closure that reads it"
        )));
    };
    Ok(Some(date_of_day((seconds + i64::from(offset)).div_euclid(86_400))))
}

fn is_a_date(value: Value<'_>) -> bool {
    match value.as_str() {
        Some(text) => !text.contains(':'),
        None => value.as_array().is_some_and(|parts| parts.len() == 2),
    }
}
