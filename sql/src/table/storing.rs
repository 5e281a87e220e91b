//! From a cell that SQL gives to the value that a column stores.

use smolsoup::{Content, OwnedValue, Reading, Ref, Soup, Value, View};

use super::column::{Column, Style, Target};
use super::json::value_of_json;
use crate::cell::{Affinity, Cell};
use crate::collations::NOCASE;
use crate::error::{Error, Result};
use crate::scratch::with_affinity;

/// A float holds every integer up to this.
const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

impl Column {
    /// The value that stands for a cell in this column, in the place of `old`. The store checks it against the schema.
    pub fn value_of(
        &self,
        view: &View,
        cell: Cell<'_>,
        old: Option<Value<'_>>,
    ) -> Result<OwnedValue> {
        let was =
            |has_type: fn(Content<'_>) -> bool| old.is_some_and(|old| has_type(old.content()));
        let was_nested =
            was(|old| matches!(old, Content::Array(_) | Content::Dict(_) | Content::Pairs(_)));
        let is_boolean =
            matches!(self.style, Style::Boolean) || was(|old| matches!(old, Content::Bool(_)));
        Ok(match (&self.style, cell) {
            (_, Cell::Null) => OwnedValue::Null,
            (Style::Reference(target), cell) => target.reference_for(view, self, cell)?,
            // The store refuses a float that may have lost digits, which it could not if that were text.
            (Style::Ordered, cell) if self.reading == Reading::Number => cell.into_value(),
            (Style::Digits, Cell::Text(digits)) => {
                exact_number(&digits).unwrap_or(digits.as_ref().into())
            }
            (Style::Digits, cell) => cell.into_value(),
            (Style::Integer | Style::Any, Cell::Text(digits))
                if (self.has_big_integers() || was(|old| matches!(old, Content::BigInt(_))))
                    && let Some(big @ OwnedValue::BigInt(_)) = exact_number(&digits) =>
            {
                big
            }
            (Style::Json, Cell::Text(json)) if is_nested(&json) => self.nested(&json, old)?,
            (Style::Any, Cell::Text(json))
                if is_nested(&json) && (was_nested || self.is_opaque) =>
            {
                self.nested(&json, old)?
            }
            (Style::Any, Cell::Text(name))
                if was(|old| matches!(old, Content::Ref(_)))
                    && let Ok(target) = name.parse::<Ref>() =>
            {
                target.into()
            }
            (_, Cell::Text(word))
                if is_boolean && let Ok(value) = word.to_ascii_lowercase().parse() =>
            {
                OwnedValue::Bool(value)
            }
            (_, cell) => match with_affinity(cell, self.affinity)? {
                Cell::Integer(n @ (0 | 1)) if is_boolean => OwnedValue::Bool(n == 1),
                Cell::Integer(n)
                    if matches!(self.style, Style::Float)
                        && n.unsigned_abs() > MAX_EXACT_INTEGER =>
                {
                    return Err(Error::refused(format!(
                        "{} holds floats, and none is exactly {n}",
                        self.name
                    )));
                }
                other => other.into_value(),
            },
        })
    }

    fn nested(&self, json: &str, old: Option<Value<'_>>) -> Result<OwnedValue> {
        let old =
            old.filter(|old| !old.is_missing()).map(Value::decode::<OwnedValue>).transpose()?;
        value_of_json(json, old.as_ref())
            .map_err(|error| Error::refused(format!("the JSON for {}, {error}", self.name)))
    }

    /// The entry of this column's soup that has these keys, each in its column.
    pub(super) fn find(
        view: &View,
        soup: Soup,
        keys: Vec<(&Self, Cell<'_>)>,
    ) -> Result<Option<Ref>> {
        let mut query = view.query(soup);
        let mut wanted = Vec::new();
        for (column, cell) in keys {
            let cell = with_affinity(cell, column.affinity)?;
            if column.is_id() {
                let entry =
                    cell.as_integer().filter(|&id| id > 0).map(|id| soup.reference(id as u64));
                return Ok(entry.filter(|&entry| view.contains(entry).unwrap_or(true)));
            }
            query = query.eq(&column.path, column.value_of(view, cell.clone(), None)?);
            query = if column.collation == NOCASE { query.caseless() } else { query };
            wanted.push((column, cell));
        }
        // No entry has a key of the wrong type.
        let candidates = match query.references() {
            Err(smolsoup::Error::BadQuery { .. }) => Vec::new(),
            found => found?,
        };
        for candidate in candidates {
            let mut is_match = true;
            for (column, cell) in &wanted {
                is_match &= column.are_equal(&column.read(view, view.entry(candidate)?)?, cell);
            }
            if is_match {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// The store ignores the case of more letters than NOCASE does.
    fn are_equal(&self, a: &Cell<'_>, b: &Cell<'_>) -> bool {
        match (a, b) {
            (Cell::Text(a), Cell::Text(b)) if self.collation == NOCASE => a.eq_ignore_ascii_case(b),
            _ => a.compare(b).is_eq(),
        }
    }
}

impl Target {
    fn reference_for(&self, view: &View, column: &Column, cell: Cell<'_>) -> Result<OwnedValue> {
        let missing = || {
            let key = smolsoup::heap::Heap::from_value(&cell.clone().into_value())
                .map(|heap| heap.root().to_string());
            let soup = self.soup.map_or("the store", Soup::name);
            Error::ForeignKey(format!(
                "{} is {}, and {soup} has no such row",
                column.name,
                key.unwrap_or_default()
            ))
        };
        let target = match (self.soup, &self.key, with_affinity(cell.clone(), Affinity::Numeric)?) {
            (Some(soup), Some(key), _) => Column::find(view, soup, vec![(key, cell.clone())])?,
            (Some(soup), None, Cell::Integer(id @ 1..)) => Some(soup.reference(id as u64)),
            (_, _, Cell::Text(name)) => {
                name.parse().ok().map(|own| view.resolve(own)).transpose()?.flatten()
            }
            (None, _, Cell::Integer(_)) => {
                let name = &column.name;
                return Err(Error::refused(format!(
                    "{name} can refer to several soups, so give it a name such as 'people/17'"
                )));
            }
            _ => None,
        };
        let target = target.ok_or_else(missing)?;
        if !self.is_deferred && !view.contains(target)? {
            return Err(missing());
        }
        Ok(if self.is_weak { OwnedValue::Weak(target.downgrade()) } else { target.into() })
    }
}

fn is_nested(json: &str) -> bool {
    json.trim_start().starts_with(['[', '{'])
}

/// The number with just these digits, if they are one as JSON spells it.
pub(crate) fn exact_number(digits: &str) -> Option<OwnedValue> {
    match smolsoup::Dialect::Plain.read(digits).ok()? {
        integer @ (OwnedValue::Int(_) | OwnedValue::BigInt(_)) => Some(integer),
        OwnedValue::F64(x) if format!("{x:?}") == digits => Some(OwnedValue::F64(x)),
        OwnedValue::F64(_) => Some(OwnedValue::Decimal(digits.trim().into())),
        _ => None,
    }
}
