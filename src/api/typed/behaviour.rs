//! What a foreign type means, from the probe values that it accepts and from what it writes.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use typed_arena::Arena;

use super::tracer::{Asked, TypeToTrace};
use crate::heap::{Detached, Reading};
use crate::schema::codec::{Codec, Witness, probing};
use crate::schema::kind::{Checked, Format, InProgram, Kind};

/// A type has the reading if it accepts all of the first forms and none of the second. The first that fits counts.
/// The second look like the first, so that a mere pattern of characters does not pass for a time.
const READINGS: [(Reading, &[&str], &[&str]); 13] = [
    // A time of day, whose text is in order as it is. Its types also accept a whole time.
    (Reading::Text, &[r#""08:00:00""#], &[r#""88:88:88""#]),
    (Reading::Text, &[r#""08:00:00.0""#], &[r#""88:88:88.0""#]),
    (Reading::Time, &[r#""2027-01-02T08:00:00Z""#], &[r#""2027-13-45T08:00:00Z""#]),
    (
        Reading::Time,
        &[r#""2027-01-02T08:00:00+02:00[+02:00]""#],
        &[r#""2027-13-45T08:00:00+02:00[+02:00]""#],
    ),
    (Reading::Time, &[r#""2027-01-02T08:00:00""#], &[r#""2027-13-45T08:00:00""#]),
    (Reading::Time, &[r#""2027-01-02""#], &[r#""2027-13-45""#]),
    (
        Reading::Time,
        &["[2027,2,8,0,0,0,0,0,0]", "[2027,300,8,0,0,0,0,0,0]"],
        &["[2027,400,8,0,0,0,0,0,0]"],
    ),
    (Reading::Time, &["[2027,2,8,0,0,0]", "[2027,300,8,0,0,0]"], &["[2027,400,8,0,0,0]"]),
    (Reading::Time, &["[2027,2]", "[2027,300]"], &["[2027,400]"]),
    (Reading::Duration, &[r#""PT1H30M""#], &[r#""PT1X30Y""#]),
    (Reading::Number, &[r#""9.50""#, r#""10""#, r#""-0.5""#], &[r#""9.5.0""#, r#""9.5x""#]),
    (Reading::Version, &[r#""1.0.0-rc.1""#], &[r#""1.0""#, r#""1.0.x-rc.1""#]),
    (Reading::Natural, &[r#""10.0.0.1""#], &[r#""999.0.0.1""#, r#""::1""#]),
];

/// Seconds and nanoseconds, as chrono and time write a duration.
const DURATION_PAIRS: [&str; 2] = ["[5,999999999]", "[-5,0]"];
const TOO_MANY_NANOS: &str = "[5,2000000000]";

const TEXTS: [&str; 8] = [
    r#""Ada Lovelace""#,
    r#""x""#,
    r#""7""#,
    r#""a,b,c,d,e;f;g;h;i j k l m|n|o|p|q""#,
    r#""00ff00ff""#,
    r#""ada@example.org""#,
    r#""https://example.org/a""#,
    r#""""#,
];

pub(super) const LARGE_NUMBER: &str = "1700000000";

/// The large ones are a time in one unit, and too late in another.
const INTEGERS: [&str; 8] =
    ["1", "0", "2", "7", LARGE_NUMBER, "1000000000000", "1000000000000000", "1000000000000000000"];

/// No container has two members, since a set or a map would show them in any order.
const OTHERS: [&str; 4] = ["1.5", "true", "[7]", r#"{"a":7}"#];

pub(super) struct Behaviour<'de> {
    subject: TypeToTrace<'de>,
    asked: Asked,
    forms: &'de Arena<Detached>,
    /// `None` inside another foreign type, where a type can only be loaded.
    codec: Option<Codec>,
    reading: Reading,
    /// The form that has shown the reading.
    telling_form: Option<&'static str>,
    /// A type that panics on a probe is given no other.
    has_panicked: Cell<bool>,
}

impl<'de> Behaviour<'de> {
    pub(super) fn new(
        subject: TypeToTrace<'de>,
        asked: Asked,
        forms: &'de Arena<Detached>,
        codec: Option<Codec>,
    ) -> Self {
        let mut own = Self {
            subject,
            asked,
            forms,
            codec,
            reading: Default::default(),
            telling_form: Default::default(),
            has_panicked: Default::default(),
        };
        if let Some((reading, form)) = own.find_reading() {
            own.reading = reading;
            own.telling_form = Some(form);
        }
        own
    }

    pub(super) fn reading(&self) -> &Reading {
        &self.reading
    }

    pub(super) fn asks_for_a_scalar(&self) -> bool {
        use Asked::*;
        matches!(self.asked, Unit | Bool | Integer { .. } | F32 | F64 | Text | Bytes)
    }

    /// Whether a form is of the sort that the type asks for. It is given no other.
    fn may_take(&self, form: &str) -> bool {
        match (self.asked, form.as_bytes()[0]) {
            (Asked::Any, _)
            | (Asked::Text | Asked::Enum(_), b'"')
            | (Asked::Bool, b't')
            | (Asked::F32 | Asked::F64, b'0'..=b'9')
            | (Asked::Sequence | Asked::Bytes, b'[')
            | (Asked::Map | Asked::Struct(_), b'{') => true,
            (Asked::Integer { .. }, b'0'..=b'9') => !form.contains('.'),
            (Asked::Tuple(len), b'[') => form.split(',').count() == len,
            _ => false,
        }
    }

    pub(super) fn accepts(&self, form: &str) -> bool {
        if !self.may_take(form) || self.has_panicked.get() {
            return false;
        }
        let Ok(stored) = Detached::of_json(form) else { return false };
        let value = self.forms.alloc(stored).value();
        let loaded = catch_unwind(AssertUnwindSafe(|| (self.subject.load)(value)));
        self.has_panicked.set(loaded.is_err());
        matches!(loaded, Ok(Ok(())))
    }

    fn find_reading(&self) -> Option<(Reading, &'static str)> {
        let accepts = |form: &&str| self.accepts(form);
        let found = READINGS.into_iter().find(|(_, accepted, refused)| {
            accepted.iter().all(accepts) && !refused.iter().any(accepts)
        });
        let is_duration = || {
            let is_carried =
                || self.witness(TOO_MANY_NANOS).is_some_and(|own| own.written.is_some());
            DURATION_PAIRS.iter().all(accepts)
                && !self.accepts("[5]")
                && (!self.accepts(TOO_MANY_NANOS) || is_carried())
        };
        match found {
            Some((reading, accepted, _)) => Some((reading, accepted[0])),
            None => is_duration().then_some((Reading::Duration, DURATION_PAIRS[0])),
        }
    }

    /// Whether the type loads a form as just what it says, and writes that as text.
    fn keeps(&self, form: &str) -> bool {
        let kept = || {
            let stored = Detached::of_json(form).ok()?;
            let rewrite = self.codec?.rewrite?;
            let written = probing(|| rewrite(stored.value()))?;
            let is_same = written.value().as_str()? == stored.value().as_str()?;
            Some(is_same || self.reading.reads_alike(stored.value(), written.value())?)
        };
        self.accepts(form) && kept() == Some(true)
    }

    fn format(&self) -> Option<Format> {
        let (formats, refused): (&[Format], _) = match self.reading {
            Reading::Time => (&[Format::Instant, Format::DateAndTime, Format::Date], None),
            Reading::Number => (&[Format::Decimal], None),
            Reading::Plain => (&[Format::Uuid], Some(r#""0123456z-89ab-cdef-0123-456789abcdef""#)),
            _ => return None,
        };
        let has_it = |format: &&Format| format.corners().iter().all(|form| self.keeps(form));
        formats
            .iter()
            .find(has_it)
            .copied()
            .filter(|_| !refused.is_some_and(|form| self.accepts(form)))
    }

    pub(super) fn witness(&self, form: &str) -> Option<Witness> {
        let bare = || Witness { form: form.into(), ..Witness::default() };
        let mut witness = match self.codec {
            _ if !self.accepts(form) => return None,
            Some(codec) => codec.witness(form)?,
            None => bare(),
        };
        // What a type prints of a number tells its unit. Of anything else it may print its private parts.
        let is_number = form.starts_with(|c: char| c.is_ascii_digit());
        if !is_number && witness.value.is_none() {
            witness.digits = None;
        }
        Some(witness)
    }

    /// The forms that any type is given, and one of each reading.
    pub(super) fn all_probes() -> impl Iterator<Item = &'static str> {
        let telling = READINGS.into_iter().map(|(_, accepted, _)| accepted[0]);
        telling.chain([DURATION_PAIRS[0]]).chain(Self::plain_probes())
    }

    fn plain_probes() -> impl Iterator<Item = &'static str> {
        TEXTS.into_iter().chain(INTEGERS).chain(OTHERS)
    }

    pub(super) fn witnesses(&self) -> Vec<Witness> {
        let forms = self.telling_form.into_iter().chain(Self::plain_probes());
        forms.filter_map(|form| self.witness(form)).collect()
    }

    /// The check of a type that has no structure.
    pub(super) fn leaf(&self) -> Checked {
        let codec = InProgram(self.codec);
        if let Some(format) = self.format() {
            let beyond = format.beyond().iter().filter(|form| self.keeps(form));
            let witnesses = beyond.map(|&form| Witness { form: form.into(), ..Witness::default() });
            let witnesses = Some(witnesses.collect());
            return Checked { inside: Kind::Text(format), witnesses, is_opaque: false, codec };
        }
        let mut witnesses = self.witnesses();
        let takes_all = Self::plain_probes().all(|form| !self.may_take(form) || self.accepts(form));
        let writes_text =
            |own: &Witness| own.written.as_ref().unwrap_or(&own.form).starts_with('"');
        let inside = match self.asked {
            Asked::Bool => Kind::Bool,
            Asked::Integer { bits, is_signed } => Kind::Integer { bits, is_signed },
            Asked::F32 => Kind::F32,
            Asked::F64 => Kind::F64,
            Asked::Text if self.reading == Reading::Plain && witnesses.iter().all(writes_text) => {
                Kind::Text(Format::Any)
            }
            _ => Kind::Any,
        };
        let says_nothing = |own: &Witness| own.value.is_none() && own.written.is_none();
        if takes_all && !inside.is_number() && witnesses.iter().all(says_nothing) {
            witnesses.truncate(1);
            for witness in witnesses.iter_mut() {
                witness.digits = None;
            }
        }
        let has_hidden_rules = matches!(inside, Kind::Any | Kind::Text(_))
            && !matches!(self.asked, Asked::Unit | Asked::Bytes)
            && self.reading == Reading::Plain
            && (!takes_all || witnesses.is_empty());
        Checked { inside, witnesses: Some(witnesses), is_opaque: has_hidden_rules, codec }
    }
}
