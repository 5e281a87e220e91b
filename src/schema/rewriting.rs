//! Checking a value by the program's own type: it is loaded and written again, and the two are compared.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::codec::Codec;
use super::described::Described;
use super::formats::{fits_a_float, is_integer_key};
use super::kind::Kind;
use super::upgrade::unknown_field;
use crate::error::{Error, Result};
use crate::heap::{Content, Detached, MAX_DEPTH, Path, Reading, Step, Value, identical};
use crate::model::OwnedValue;

/// What a type makes of a value that it can load.
pub(super) enum Rewritten {
    /// Nothing that a query could tell from it.
    Same,
    /// The same with its defaults, its present names or its usual spelling.
    As(OwnedValue),
    /// It passes over the field at this path.
    Without(Path),
}

pub(super) fn rewritten(own: Described<'_>, codec: &Codec, value: Value<'_>) -> Result<Rewritten> {
    let is_opaque = own.checked.is_some_and(|checked| checked.is_opaque);
    let is_unseen_dict = *own.kind == Kind::Any && value.as_dict().is_some();
    let Some(rewrite) = codec.rewrite.filter(|_| is_opaque || !is_unseen_dict) else {
        return (codec.load)(value).map(|()| Rewritten::Same);
    };
    if !own.parts().is_empty() {
        refuse_lossy_numbers(own, value, 0)?;
    }
    let stored = rewrite(value)?;
    let written = stored.value();
    if identical(value, written) {
        return Ok(Rewritten::Same);
    }
    match own.reading().reads_alike(value, written).filter(|_| own.parts().is_empty()) {
        // A float may come back with another last digit.
        Some(is_alike) if is_alike || value.as_str().is_none() => return Ok(Rewritten::Same),
        Some(_) => {
            let cause = format!("its type would load {value} as {written}");
            return Err(Error::Mismatch { entry: None, path: String::new(), cause });
        }
        None => {}
    }
    if let Some(field) =
        unknown_field(own, value, 0).filter(|_| unknown_field(own, written, 0).is_none())
    {
        return Ok(Rewritten::Without(field));
    }
    let before = Outline::of(value, 0);
    let after = Outline::of(written, 0);
    if is_opaque && after.filled_keys < before.filled_keys {
        let is_lost = |key: &&str| written.get(*key).is_missing() && is_filled(value.get(*key));
        let lost = value.as_dict().and_then(|dict| dict.keys().find(is_lost));
        return Ok(Rewritten::Without(lost.map_or(Path::new(), |key| Path::new().key(key))));
    } else if before == after || after.keys < before.keys || is_unseen_dict {
        return Ok(Rewritten::Same);
    }
    // A codec that hashes or encrypts would change it again with each write.
    if rewrite(written).is_ok_and(|again| Outline::of(again.value(), 0) == after) {
        written.decode().map(Rewritten::As)
    } else {
        Ok(Rewritten::Same)
    }
}

/// What the type writes for a quantity, if it loads `value` or one of its other spellings as just that.
pub(super) fn as_its_type_writes_it(
    own: Described<'_>,
    codec: &Codec,
    value: Value<'_>,
    spellings: &[OwnedValue],
) -> Option<OwnedValue> {
    let written = |given: Value<'_>| {
        let stored = codec.rewrite?(given).ok()?;
        let is_same = own.reading().reads_alike(value, stored.value())?;
        stored.value().decode().ok().filter(|_| is_same)
    };
    let mut others = spellings.iter().filter_map(|spelling| Detached::of(spelling).ok());
    let as_it_is = || written(value).filter(|_| value.as_f64().is_none());
    others.find_map(|other| written(other.value())).or_else(as_it_is)
}

fn is_filled(value: Value<'_>) -> bool {
    match value.content() {
        Content::Null | Content::Bool(false) | Content::Int(0) | Content::String("") => false,
        Content::Array(array) => !array.is_empty(),
        Content::Dict(dict) => !dict.is_empty(),
        _ => true,
    }
}

/// A decimal type is given a number as a float, which has room for only so many digits. A map would load the keys
/// `01` and `1` as one.
fn refuse_lossy_numbers(own: Described<'_>, value: Value<'_>, depth: usize) -> Result<()> {
    let descend = |step, inside| match own.inside(value, step).filter(|_| depth < MAX_DEPTH) {
        Some(own) => refuse_lossy_numbers(own, inside, depth + 1),
        None => Ok(()),
    };
    match value.content() {
        Content::Decimal(text) if *own.reading() == Reading::Number && !fits_a_float(value) => {
            let cause =
                format!("{text} has too many digits for a number there; write it as a string");
            Err(Error::Mismatch { entry: None, path: String::new(), cause })
        }
        Content::Array(array) => {
            array.iter().enumerate().try_for_each(|(index, one)| descend(Step::Index(index), one))
        }
        Content::Dict(dict)
            if let Kind::Map { key, .. } = own.kind
                && matches!(own.at(key).kind, Kind::Integer { .. })
                && let Some(key) = dict.keys().find(|key| !is_integer_key(key)) =>
        {
            let cause =
                format!("expected a key that is an integer in its usual form, found {key:?}");
            Err(Error::Mismatch { entry: None, path: String::new(), cause })
        }
        Content::Dict(dict) => dict.iter().try_for_each(|(key, one)| descend(Step::Key(key), one)),
        _ => Ok(()),
    }
}

/// The keys and strings of a value, in any order, since a set or a map may be written in another each time.
#[derive(Default, PartialEq)]
struct Outline {
    keys: usize,
    /// Those whose values are not ones that a type commonly leaves out.
    filled_keys: usize,
    hash: u64,
}

impl Outline {
    fn of(value: Value<'_>, depth: usize) -> Self {
        let mut outline = Self::default();
        if depth > MAX_DEPTH {
            return outline;
        }
        match value.content() {
            Content::String(text) | Content::Symbol(text) => outline.add_text(text),
            Content::Array(array) => array.iter().for_each(|element| outline.add(element, depth)),
            Content::Dict(dict) => {
                for (key, field) in dict {
                    outline.keys += 1;
                    outline.filled_keys += usize::from(is_filled(field));
                    outline.add_text(key);
                    outline.add(field, depth);
                }
            }
            Content::Pairs(pairs) => pairs.iter().for_each(|(_, one)| outline.add(one, depth)),
            _ => {}
        }
        outline
    }

    fn add_text(&mut self, text: &str) {
        self.hash = self.hash.wrapping_add(FixedState::default().hash_one(text));
    }

    fn add(&mut self, inside: Value<'_>, depth: usize) {
        let inside = Self::of(inside, depth + 1);
        self.keys += inside.keys;
        self.filled_keys += inside.filled_keys;
        self.hash = self.hash.wrapping_add(inside.hash);
    }
}
