//! JSON values to compare, read by another parser than ours, with nothing rounded or reordered.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

#[derive(Debug, PartialEq)]
pub enum Exact {
    /// An integer, `true`, `false` or `null`, as it is written.
    Literal(String),
    FloatBits(u64),
    String(String),
    Array(Vec<Exact>),
    Dict(Vec<(String, Exact)>),
}

/// Each top-level value of `json`.
pub fn values(json: &str) -> Vec<Exact> {
    let stream = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>();
    stream.map(|raw| exact(raw.unwrap())).collect()
}

fn exact(raw: &RawValue) -> Exact {
    let text = raw.get();
    let mut parser = serde_json::Deserializer::from_str(text);
    match text.as_bytes()[0] {
        b'{' => Exact::Dict(parser.deserialize_map(Fields).unwrap()),
        b'[' => {
            let elements: Vec<&RawValue> = serde_json::from_str(text).unwrap();
            Exact::Array(elements.into_iter().map(exact).collect())
        }
        b'"' => Exact::String(serde_json::from_str(text).unwrap()),
        b'-' | b'0'..=b'9' if text.contains(['.', 'e', 'E']) => {
            Exact::FloatBits(text.parse::<f64>().unwrap().to_bits())
        }
        _ => Exact::Literal(text.into()),
    }
}

/// A repeated key keeps its first place and its last value.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, Exact)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a dict")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut fields = Self::Value::new();
        while let Some((key, raw)) = map.next_entry::<String, &RawValue>()? {
            match fields.iter_mut().find(|(known, _)| *known == key) {
                Some((_, value)) => *value = exact(raw),
                None => fields.push((key, exact(raw))),
            }
        }
        Ok(fields)
    }
}

#[test]
fn the_comparison_notices_every_small_difference() {
    for (a, b) in [
        ("1", "1.0"),
        ("0", "-0"),
        ("0.0", "-0.0"),
        ("0.3", "0.30000000000000004"),
        ("100000000000000000000000", "100000000000000000000001"),
        (r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#),
    ] {
        assert_ne!(values(a), values(b));
    }
}
