//! `PATH OP JSON`: a condition of `query --where`, or of the browser's filter.

use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use smolsoup::heap::Heap;
use smolsoup::{Dialect, Error, OwnedValue, Path, Query, View};

pub type SoupQuery<'v> = Query<'v, OwnedValue, &'v View>;

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Has,
    Prefix,
}

/// Each comes before any that it starts with.
const OPERATORS: [(&str, Operator); 9] = [
    ("==", Operator::Equal),
    ("=", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<=", Operator::AtMost),
    ("<", Operator::Less),
    (">=", Operator::AtLeast),
    (">", Operator::Greater),
    (" has ", Operator::Has),
    (" prefix ", Operator::Prefix),
];

#[derive(Clone, Debug)]
pub struct Condition {
    path: Path,
    operator: Operator,
    json: String,
}

impl FromStr for Condition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut refusal = None;
        for (at, _) in text.char_indices() {
            let (before, rest) = text.split_at(at);
            let operator = OPERATORS.iter().find(|(spelling, _)| rest.starts_with(spelling));
            let Some(&(spelling, operator)) = operator else { continue };
            // What is not a path yet has the operator inside a quoted key.
            let Ok(path) = before.trim().parse() else { continue };
            let json = rest[spelling.len()..].trim();
            match Heap::from_json(json) {
                Ok(_) => return Ok(Self { path, operator, json: json.into() }),
                Err(Error::Json { cause, .. }) => refusal = Some((spelling.trim(), cause)),
                Err(other) => return Err(other.into()),
            }
            // A word can be part of a key, as in `user has dog = true`. A sign cannot.
            if !matches!(operator, Operator::Has | Operator::Prefix) {
                break;
            }
        }
        let (spelling, cause) = refusal.ok_or_else(|| {
            anyhow!("expected PATH OP JSON, where OP is =, !=, <, <=, >, >=, has or prefix")
        })?;
        bail!("after `{spelling}`, {cause}. Text takes double quotes, as in name = \"Ada\"")
    }
}

impl Condition {
    /// Parses conditions that are joined by `and`, which may also stand in a key or a string.
    pub fn all_in(mut text: &str) -> Result<Vec<Self>> {
        const AND: &str = " and ";
        let mut conditions = Vec::new();
        while let Some((condition, rest)) = text
            .match_indices(AND)
            .find_map(|(at, _)| Some((text[..at].parse().ok()?, &text[at + AND.len()..])))
        {
            conditions.push(condition);
            text = rest;
        }
        conditions.push(text.parse()?);
        Ok(conditions)
    }

    pub fn narrow<'v>(&self, query: SoupQuery<'v>) -> Result<SoupQuery<'v>> {
        let (path, operand) = (&self.path, self.operand()?);
        Ok(match self.operator {
            Operator::Equal => query.eq(path, operand),
            Operator::NotEqual => query.ne(path, operand),
            Operator::Less => query.lt(path, operand),
            Operator::AtMost => query.le(path, operand),
            Operator::Greater => query.gt(path, operand),
            Operator::AtLeast => query.ge(path, operand),
            Operator::Has => query.has(path, operand),
            Operator::Prefix => query.prefix(path, operand),
        })
    }

    /// What `export` prints for a reference or a blob means that value. The store must be open,
    /// for a reference to find its soup's name.
    fn operand(&self) -> Result<OwnedValue> {
        let heap = Heap::from_json_in(Dialect::Typed, &self.json)
            .or_else(|_| Heap::from_json(&self.json))?;
        let value = heap.root();
        let name = value
            .get("$ref")
            .as_str()
            .filter(|_| value.as_dict().is_some_and(|dict| dict.len() == 1));
        match name.map(String::from).or(value.as_reference().map(|to| to.to_string())) {
            Some(name) if let Ok(reference) = name.parse() => Ok(OwnedValue::Ref(reference)),
            _ => Ok(value.decode()?),
        }
    }
}
