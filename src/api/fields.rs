//! Schemas and stored times as plain data, for tools that have no Rust type for a soup.

use std::time::{Duration, SystemTime};

use super::{Transaction, View};
use crate::api::migration::history::History;
use crate::engine::Soup;
use crate::error::{Error, Result};
use crate::heap::Value;
use crate::index::key::time_in;
use crate::model::{Instant, date_of_day};
use crate::schema::Description;
use crate::schema::fields::FieldSchema;

/// # Schemas
impl View {
    /// The fields that a soup has been [declared](crate::Store::declare) with, if it has been.
    pub fn schema<T>(&self, soup: Soup<T>) -> Result<Option<FieldSchema>> {
        let description = self.state().catalog().description(self.state().current(soup)?.number());
        description.map(|own| FieldSchema::of_entries(own)).transpose()
    }
}

/// # Declaring a soup with no struct
impl Transaction {
    /// Like [`declare`](Self::declare), for a struct that has the soup's name and these fields. A field can hold any
    /// value, a boolean, a number, text, bytes or a reference.
    ///
    /// ```
    /// use smolsoup::inspect::{FieldKind, FieldSchema};
    ///
    /// let mut tx = smolsoup::Store::temporary()?.write()?;
    /// let notes = tx.declare_fields("notes", &[FieldSchema::new("title", FieldKind::Text)])?;
    /// assert!(tx.add(notes, &smolsoup::value!({"title": 5})).is_err());
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn declare_fields(&mut self, name: &str, fields: &[FieldSchema]) -> Result<Soup> {
        let refuse = |cause| Error::CannotDeclare { soup: name.into(), cause };
        let mut members = Vec::new();
        for field in fields {
            let takes_a_type = || refuse(format!("only a Rust type can declare {:?}", field.name));
            members.push(field.to_member()?.ok_or_else(takes_a_type)?);
        }
        let description = Description::of_members(name, members).map_err(refuse)?;
        self.take_history(&History::of_descriptions(vec![(name, description.into())]))?;
        self.soup(name)
    }
}

/// A time that is stored as a `SystemTime`, or as the numbers that the time crate writes, in RFC 3339 and UTC.
pub fn time_as_text(value: Value<'_>) -> Option<String> {
    let Instant { seconds, nanos } = match time_in(value) {
        Some((seconds, nanos)) => Instant { seconds: seconds.try_into().ok()?, nanos },
        None => value.as_instant()?,
    };
    let [year, month, day] = date_of_day(seconds.div_euclid(86_400));
    let year =
        if (0..=9999).contains(&year) { format!("{year:04}") } else { format!("{year:+07}") };
    let of_day = seconds.rem_euclid(86_400);
    let [hour, minute, second] = [of_day / 3600, of_day / 60 % 60, of_day % 60];
    let fraction = format!(".{nanos:09}");
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    Some(format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{fraction}Z"))
}

/// The time that [`Reading::Time`](crate::Reading::Time) reads a text as. `None` before 1970, which no `SystemTime` is stored for.
pub fn time_of_text(text: &str) -> Option<SystemTime> {
    let Instant { seconds, nanos } = Instant::parse(text)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds.try_into().ok()?, nanos))
}
