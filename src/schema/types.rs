//! What the library knows of other crates' types. It goes by their names, and so depends on none of them.

use super::kind::{Format, Kind};
use crate::heap::Reading;

/// A crate and a type of it, how it is compared, and its format if it always writes text in one.
const KNOWN: [(&str, &str, Reading, Option<Format>); 18] = [
    ("chrono", "DateTime", Reading::Time, Some(Format::Instant)),
    ("chrono", "NaiveDateTime", Reading::Time, Some(Format::DateAndTime)),
    ("chrono", "NaiveDate", Reading::Time, Some(Format::Date)),
    ("jiff", "Timestamp", Reading::Time, Some(Format::Instant)),
    ("jiff", "Zoned", Reading::Time, None),
    ("jiff", "DateTime", Reading::Time, Some(Format::DateAndTime)),
    ("jiff", "Date", Reading::Time, Some(Format::Date)),
    ("time", "OffsetDateTime", Reading::Time, None),
    ("time", "UtcDateTime", Reading::Time, None),
    ("time", "PrimitiveDateTime", Reading::Time, None),
    ("time", "PlainDateTime", Reading::Time, None),
    ("rust_decimal", "Decimal", Reading::Number, Some(Format::Decimal)),
    ("bigdecimal", "BigDecimal", Reading::Number, None),
    ("semver", "Version", Reading::Natural, None),
    ("chrono", "NaiveTime", Reading::Text, None),
    ("jiff", "Time", Reading::Text, None),
    ("core", "Ipv4Addr", Reading::Natural, None),
    ("uuid", "Uuid", Reading::Plain, Some(Format::Uuid)),
];

/// The crate and the last name of a type, without the references, options and boxes around it.
#[inline]
fn crate_and_name(mut type_name: &str) -> Option<(&str, &str)> {
    loop {
        let (own, inside) = type_name
            .trim_start_matches('&')
            .split_once('<')
            .unwrap_or((type_name.trim_start_matches('&'), ""));
        match (own.split_once("::")?.0, own.rsplit_once("::")?.1) {
            ("core" | "alloc", "Option" | "Box" | "Rc" | "Arc" | "Cow") => {
                type_name = inside.trim_start_matches("'_, ")
            }
            (krate, name) => return Some((krate, name.trim_end_matches('>'))),
        }
    }
}

fn find(type_name: &str) -> Option<(Reading, Option<Format>)> {
    let wanted = crate_and_name(type_name)?;
    KNOWN.into_iter().find(|known| (known.0, known.1) == wanted).map(|known| (known.2, known.3))
}

/// How the text that a type writes is compared.
#[inline]
pub(crate) fn reading_of<T: ?Sized>() -> Reading {
    let name = std::any::type_name::<T>();
    // Most operands are numbers and strings, and the compiler can work this much out.
    if name.len() < "jiff::Zoned".len() || name.ends_with("::String") {
        Reading::Plain
    } else {
        find(name).unwrap_or_default().0
    }
}

/// The kind of a type that any program can check, if it is one.
pub(crate) fn known_kind(type_name: &str) -> Option<Kind> {
    let integer = |is_signed, bits: &str| {
        Some(Kind::Integer {
            bits: if bits == "size" { 64 } else { bits.parse().ok()? },
            is_signed,
        })
    };
    let is_bare = !type_name.starts_with("core::") && !type_name.starts_with("alloc::");
    match (type_name, type_name.split_at_checked(1)) {
        ("()", _) => Some(Kind::Null),
        ("bool", _) => Some(Kind::Bool),
        ("f32" | "f64", _) => Some(Kind::Float),
        ("char", _) => Some(Kind::Text(Format::Character)),
        _ if matches!(crate_and_name(type_name), Some(("smolsoup", "OwnedValue"))) && is_bare => {
            Some(Kind::Any)
        }
        _ if matches!(
            short_name(type_name).as_str(),
            "String" | "Box<str>" | "Arc<str>" | "Rc<str>"
        ) && !is_bare =>
        {
            Some(Kind::Text(Format::Any))
        }
        _ if matches!(
            crate_and_name(type_name),
            Some(("std", "PathBuf") | ("smolsoup", "Symbol"))
        ) && is_bare =>
        {
            Some(Kind::Text(Format::Any))
        }
        (_, Some((sign @ ("i" | "u"), bits))) if let Some(kind) = integer(sign == "i", bits) => {
            Some(kind)
        }
        _ => find(type_name).and_then(|(_, format)| format).filter(|_| is_bare).map(Kind::Text),
    }
}

/// A type's name without the modules, which a new version of the program may have moved.
pub(crate) fn short_name(type_name: &str) -> String {
    let words =
        type_name.split_inclusive(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | ':'));
    words.map(|word| word.rsplit("::").next().unwrap_or(word)).collect()
}
