//! One SQL constraint as a condition of the store.
//!
//! SQL orders NULL, then numbers, then text, then blobs, and first converts an operand to the column's affinity. If the
//! operand is a numeric column, it converts this column's text instead, and a table is never told when that is so.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::time::SystemTime;

use rusqlite::vtab::IndexConstraintOp;
use smolsoup::adapter::{can_read_as, time_of_text};
use smolsoup::{Condition, OwnedValue, Path, Reading, Soup, View, value};

use crate::cell::{Affinity, Cell, number_in};
use crate::collations::{self, BINARY};
use crate::error::Result;
use crate::table::{Column, Style, exact_number};

/// Every text that SQL can read as a number sorts before this.
pub(super) const END_OF_NUMERIC_TEXT: &str = ":";

/// Only terms that SQLite checks again give a condition for each value of a list.
const MAX_ALTERNATIVES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Equal,
    /// The same, and NULL is NULL.
    Is,
    Less,
    AtMost,
    Greater,
    AtLeast,
    IsNull,
    IsNotNull,
}

impl Operator {
    pub(super) fn of(operator: IndexConstraintOp) -> Option<Self> {
        use IndexConstraintOp::*;
        Some(match operator {
            SQLITE_INDEX_CONSTRAINT_EQ => Self::Equal,
            SQLITE_INDEX_CONSTRAINT_IS => Self::Is,
            SQLITE_INDEX_CONSTRAINT_LT => Self::Less,
            SQLITE_INDEX_CONSTRAINT_LE => Self::AtMost,
            SQLITE_INDEX_CONSTRAINT_GT => Self::Greater,
            SQLITE_INDEX_CONSTRAINT_GE => Self::AtLeast,
            SQLITE_INDEX_CONSTRAINT_ISNULL => Self::IsNull,
            SQLITE_INDEX_CONSTRAINT_ISNOTNULL => Self::IsNotNull,
            _ => return None,
        })
    }

    pub(super) fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::Is)
    }

    pub(super) fn is_range(self) -> bool {
        self.is_upper_bound() || matches!(self, Self::Greater | Self::AtLeast)
    }

    pub(super) fn is_about_null(self) -> bool {
        matches!(self, Self::IsNull | Self::IsNotNull)
    }

    fn is_upper_bound(self) -> bool {
        matches!(self, Self::Less | Self::AtMost)
    }

    fn bounds<T>(self, value: T) -> (Bound<T>, Bound<T>) {
        match self {
            Self::Less => (Unbounded, Excluded(value)),
            Self::AtMost => (Unbounded, Included(value)),
            Self::Greater => (Excluded(value), Unbounded),
            _ => (Included(value), Unbounded),
        }
    }

    /// The least and the greatest integer from 0 up that meet it. There is none if the first is greater.
    pub(super) fn integers(self, operand: &Cell<'_>) -> [i64; 2] {
        const NONE: [i64; 2] = [1, 0];
        let [floor, ceiling] = match *operand {
            Cell::Null => return NONE,
            Cell::Integer(n) => [i128::from(n); 2],
            Cell::Real(x) => [x.floor(), x.ceil()].map(|own| own.clamp(-1e19, 1e19) as i128),
            Cell::Text(_) | Cell::Blob(_) => [i128::from(i64::MAX) + 1; 2],
        };
        let [least, greatest] = match self {
            Self::Less => [0, ceiling - 1],
            Self::AtMost => [0, floor],
            Self::Greater => [floor + 1, i128::MAX],
            Self::AtLeast => [ceiling, i128::MAX],
            _ => [ceiling, floor],
        };
        let [least, greatest] = [least.max(0), greatest.min(i64::MAX.into())];
        if least > greatest { NONE } else { [least as i64, greatest as i64] }
    }

    pub(super) fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::Is => "IS",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
            Self::IsNull => "IS NULL",
            Self::IsNotNull => "IS NOT NULL",
        }
    }
}

/// What all the values of a column are, beside null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Number,
    Boolean,
    Text,
    Bytes,
    Variant,
    /// They compare by the column's own collation.
    Collated,
    /// References, of which only those into this soup are shown as ids.
    Reference(Soup),
    /// References that all lead into this soup.
    Id(Soup),
    /// Nothing is known.
    Mixed,
}

impl Class {
    /// The class that a schema promises.
    pub(super) fn promised(column: &Column) -> Option<Self> {
        if !column.is_certain {
            return None;
        }
        match &column.style {
            Style::Integer | Style::Float => Some(Self::Number),
            Style::Boolean => Some(Self::Boolean),
            Style::Text | Style::Formatted => Some(Self::Text),
            Style::Bytes => Some(Self::Bytes),
            Style::Variant(_) => Some(Self::Variant),
            Style::Ordered | Style::SystemTime | Style::Digits => Some(Self::Collated),
            Style::Reference(target) => match &target.key {
                Some(key) => {
                    Self::promised(key).filter(|own| matches!(own, Self::Number | Self::Text))
                }
                None => target.soup.map(Self::Reference),
            },
            Style::Any | Style::Json => None,
        }
    }

    /// Whether the store compares such values as SQL does with this collation.
    pub(super) fn agrees_with(self, collation: &str, column: &Column) -> bool {
        match self {
            Self::Number | Self::Boolean | Self::Bytes | Self::Id(_) | Self::Reference(_) => true,
            Self::Collated => collation.eq_ignore_ascii_case(&column.collation),
            Self::Text | Self::Variant | Self::Mixed => collation.eq_ignore_ascii_case(BINARY),
        }
    }
}

/// What the store is asked for.
#[expect(clippy::large_enum_variant, reason = "it is made once for a condition and never kept")]
pub(super) enum Predicate {
    Never,
    Always,
    /// The column's own field equals this. One lookup in an index can answer that.
    Equal(OwnedValue),
    Holds(Condition<'static>),
}

/// A column whose class is known.
#[derive(Clone, Copy)]
pub(super) struct Subject<'s> {
    pub(super) column: &'s Column,
    pub(super) class: Class,
}

impl Subject<'_> {
    /// The target's field, if the column shows that in the place of its reference.
    pub(super) fn key(&self) -> Option<&Column> {
        if let Style::Reference(target) = &self.column.style { target.key.as_ref() } else { None }
    }

    /// Whether the store has its values in SQL's order.
    pub(super) fn has_order(&self) -> bool {
        self.key().is_none()
            && !matches!(self.class, Class::Variant | Class::Reference(_) | Class::Mixed)
    }

    /// Whether, besides, each stored value is a bound for those that follow it. NaN is not.
    pub(super) fn has_plain_order(&self) -> bool {
        self.has_order()
            && matches!(self.class, Class::Number | Class::Text | Class::Id(_))
            && !matches!(self.column.style, Style::Float)
            && !self.column.has_big_integers()
    }

    /// The way to the value that SQL sees.
    fn path(&self) -> Path {
        let path = self.column.path.clone();
        self.key().and_then(Column::key).map_or(path.clone(), |key| path.key(key))
    }

    /// Whether [`predicate`](Self::predicate) gives just the rows that SQL would, whatever the operand turns out to be.
    /// `literal` is the operand if the statement spells it out.
    pub(super) fn is_exact(&self, operator: Operator, literal: Option<&Cell<'_>>) -> bool {
        let is_text = matches!(literal, Some(Cell::Text(_)));
        self.column.is_certain
            && self.key().is_none()
            && match self.class {
                _ if operator.is_about_null() => true,
                Class::Number | Class::Boolean => true,
                Class::Reference(_) | Class::Id(_) => operator.is_equality(),
                Class::Text => {
                    matches!(self.column.style, Style::Text)
                        && (is_text || self.column.affinity.is_numeric())
                }
                Class::Variant => is_text && operator.is_equality(),
                Class::Collated => {
                    is_text && literal.is_some_and(|own| self.collated_operand(own).is_some())
                }
                Class::Bytes | Class::Mixed => false,
            }
    }

    /// `may_convert` says whether SQL may turn some text of this column into a number for this comparison.
    pub(super) fn predicate(
        &self,
        view: &View,
        operator: Operator,
        operand: Cell<'_>,
        may_convert: impl Fn() -> Result<bool>,
    ) -> Result<Predicate> {
        match (operator, &operand) {
            (Operator::IsNull, _) | (Operator::Is, Cell::Null) => return Ok(self.is_null()),
            (Operator::IsNotNull, _) => return Ok(self.is_not_null()),
            (_, Cell::Null) => return Ok(Predicate::Never),
            _ => {}
        }
        if self.class == Class::Number
            && operator.is_equality()
            && let Some(big) = self.big_integer(&operand)
        {
            return Ok(self.compared(operator, big));
        }
        let operand = if self.column.affinity.is_numeric() { operand.numeric() } else { operand };
        Ok(match self.class {
            Class::Number if operand.is_number() => self.compared(operator, operand.into_value()),
            Class::Number => self.below(operator),
            Class::Boolean => self.booleans(operator.integers(&operand)),
            Class::Reference(soup) | Class::Id(soup) => {
                self.references(view, soup, operator, &operand)?
            }
            Class::Text => self.text(operator, operand, may_convert)?,
            Class::Bytes if matches!(operand, Cell::Blob(_)) => {
                self.compared(operator, operand.into_value())
            }
            Class::Bytes => self.above(operator),
            Class::Variant => self.variant(operator, operand),
            Class::Collated => self
                .collated_operand(&operand)
                .map_or(Predicate::Always, |own| self.compared(operator, own)),
            Class::Mixed if operator.is_equality() => self.mixed(operand, may_convert)?,
            Class::Mixed => Predicate::Always,
        })
    }

    pub(super) fn is_null(&self) -> Predicate {
        let mut nulls = Vec::new();
        nulls.extend(
            (self.column.is_nullable || !self.column.is_certain).then_some(OwnedValue::Null),
        );
        nulls
            .extend(matches!(self.column.style, Style::Float).then_some(OwnedValue::F64(f64::NAN)));
        match self.class {
            Class::Mixed => Predicate::Always,
            _ if nulls.is_empty() => Predicate::Never,
            _ => Predicate::Holds(Condition::is_in(&self.column.path, nulls)),
        }
    }

    pub(super) fn is_not_null(&self) -> Predicate {
        let path = &self.column.path;
        Predicate::Holds(match self.class {
            Class::Mixed => return Predicate::Always,
            _ if !self.column.may_show_null() => return Predicate::Always,
            _ if self.key().is_some() => Condition::ne(path, OwnedValue::Null),
            // An index can walk a range, and count it.
            Class::Number => Condition::range(path, f64::NEG_INFINITY..=f64::INFINITY),
            Class::Text => Condition::ge(path, ""),
            Class::Id(soup) => {
                Condition::range(path, soup.reference(1)..=soup.reference(i64::MAX as u64))
            }
            _ => Condition::ne(path, OwnedValue::Null),
        })
    }

    fn compared(&self, operator: Operator, operand: OwnedValue) -> Predicate {
        match operator.bounds(operand.clone()) {
            _ if operator.is_equality() && self.key().is_none() => Predicate::Equal(operand),
            _ if operator.is_equality() => Predicate::Holds(Condition::eq(self.path(), operand)),
            // The store has NaN above all other numbers.
            (low, Unbounded) if self.class == Class::Number => Predicate::Holds(Condition::range(
                self.path(),
                (low, Included(OwnedValue::F64(f64::INFINITY))),
            )),
            bounds => Predicate::Holds(Condition::range(self.path(), bounds)),
        }
    }

    /// Every value is below the operand, by its type.
    fn below(&self, operator: Operator) -> Predicate {
        if operator.is_upper_bound() { self.is_not_null() } else { Predicate::Never }
    }

    /// Every value is above the operand, by its type.
    fn above(&self, operator: Operator) -> Predicate {
        if operator.is_range() && !operator.is_upper_bound() {
            self.is_not_null()
        } else {
            Predicate::Never
        }
    }

    /// The text that such an integer is shown as finds it exactly, which a float would not.
    fn big_integer(&self, operand: &Cell<'_>) -> Option<OwnedValue> {
        let Cell::Text(digits) = operand else { return None };
        exact_number(digits)
            .filter(|own| matches!(own, OwnedValue::BigInt(_)) && self.column.has_big_integers())
    }

    fn booleans(&self, [least, greatest]: [i64; 2]) -> Predicate {
        let meets = |value: &bool| (least..=greatest).contains(&(*value).into());
        match Vec::from_iter([false, true].into_iter().filter(meets))[..] {
            [] => Predicate::Never,
            [only] => Predicate::Equal(only.into()),
            _ => self.is_not_null(),
        }
    }

    fn references(
        &self,
        view: &View,
        soup: Soup,
        operator: Operator,
        operand: &Cell<'_>,
    ) -> Result<Predicate> {
        if let (Cell::Text(name), true) = (operand, operator.is_equality()) {
            let target = name
                .parse::<smolsoup::Ref>()
                .ok()
                .map(|own| view.resolve(own))
                .transpose()?
                .flatten();
            let is_shown_so =
                |own: &smolsoup::Ref| !soup.is_soup_of(*own) && own.to_string() == **name;
            return Ok(target
                .filter(is_shown_so)
                .map_or(Predicate::Never, |own| Predicate::Equal(own.into())));
        }
        let [least, greatest] = operator.integers(operand).map(|id| id as u64);
        let least = least.max(1);
        Ok(match self.class {
            Class::Reference(_) if operator.is_range() => Predicate::Always,
            _ if least > greatest => Predicate::Never,
            _ if least == greatest => Predicate::Equal(soup.reference(least).into()),
            _ => Predicate::Holds(Condition::range(
                &self.column.path,
                soup.reference(least)..=soup.reference(greatest),
            )),
        })
    }

    fn text(
        &self,
        operator: Operator,
        operand: Cell<'_>,
        may_convert: impl Fn() -> Result<bool>,
    ) -> Result<Predicate> {
        let numeric_text = || Predicate::Holds(Condition::lt(self.path(), END_OF_NUMERIC_TEXT));
        // Such a column has converted all that it could when it was written.
        let is_converted = self.column.affinity.is_numeric();
        Ok(match operand {
            // A query refuses a UUID in upper case.
            Cell::Text(text)
                if matches!(self.column.style, Style::Formatted)
                    && text.contains(char::is_uppercase) =>
            {
                Predicate::Always
            }
            // A text that has become a number is below any other.
            Cell::Text(text)
                if operator.is_upper_bound()
                    && *text < *END_OF_NUMERIC_TEXT
                    && !is_converted
                    && may_convert()? =>
            {
                numeric_text()
            }
            Cell::Text(text) => self.compared(operator, text.as_ref().into()),
            Cell::Blob(_) => self.below(operator),
            _ if is_converted => self.above(operator),
            // As text it is `Inf`.
            Cell::Real(x) if x.is_infinite() => Predicate::Always,
            _ if operator.is_equality() => {
                if may_convert()? {
                    numeric_text()
                } else {
                    Predicate::Never
                }
            }
            _ if operator.is_upper_bound() => numeric_text(),
            _ => Predicate::Always,
        })
    }

    fn variant(&self, operator: Operator, operand: Cell<'_>) -> Predicate {
        match (&self.column.style, operand) {
            (Style::Variant(names), Cell::Text(name)) if operator.is_equality() => {
                if names.iter().any(|own| *own == name) {
                    Predicate::Equal(name.as_ref().into())
                } else {
                    Predicate::Never
                }
            }
            // SQL orders them by name, and the store by their place.
            _ => Predicate::Always,
        }
    }

    /// `None` unless the store compares with it just as the collation does.
    fn collated_operand(&self, operand: &Cell<'_>) -> Option<OwnedValue> {
        let reading = match self.column.style {
            Style::SystemTime => &Reading::Time,
            Style::Digits => &Reading::Number,
            _ => &self.column.reading,
        };
        match (reading, operand) {
            (Reading::Number, Cell::Integer(n)) => Some((*n).into()),
            // SQL makes text of it first, which keeps only so many digits for sure.
            (Reading::Number, Cell::Real(x)) if x.abs() < 1e15 => {
                (format!("{x:.14e}").parse() == Ok(*x)).then_some(OwnedValue::F64(*x))
            }
            (_, Cell::Text(text)) => {
                let text = Some(collations::completed(reading, text))
                    .filter(|own| can_read_as(reading, own))?;
                match self.column.style {
                    Style::SystemTime => system_time(&text),
                    _ if *reading == Reading::Number => exact_number(&text),
                    _ => Some(text.as_ref().into()),
                }
            }
            _ => None,
        }
    }

    /// Every value that SQL could see as equal to the operand.
    fn mixed(
        &self,
        operand: Cell<'_>,
        may_convert: impl Fn() -> Result<bool>,
    ) -> Result<Predicate> {
        let path = &self.column.path;
        let mut values = vec![operand.clone().into_value()];
        let number = match &operand {
            // It may be an array, a dict or a reference.
            Cell::Text(text) if text.starts_with(['[', '{', '@']) || is_name(text) => {
                return Ok(Predicate::Always);
            }
            Cell::Real(x) if x.is_infinite() => return Ok(Predicate::Always),
            Cell::Text(text) => {
                values.extend(exact_number(text));
                number_in(text).filter(|_| self.column.affinity == Affinity::Text)
            }
            other => Some(other.clone()).filter(Cell::is_number),
        };
        if let Some(n) = number.as_ref().and_then(Cell::as_integer) {
            values.extend((0..=1).contains(&n).then_some(OwnedValue::Bool(n == 1)));
            if let (Style::Reference(target), 1..) = (&self.column.style, n) {
                values.extend(target.soup.map(|soup| soup.reference(n as u64).into()));
            }
        }
        let equal = Condition::is_in(path, values);
        Ok(Predicate::Holds(if operand.is_number() && may_convert()? {
            equal.or(Condition::lt(path, END_OF_NUMERIC_TEXT))
        } else {
            equal
        }))
    }
}

/// Whether it is spelled as the name of an entry is.
fn is_name(text: &str) -> bool {
    text.split_once('/').is_some_and(|(_, id)| id.parse::<u64>().is_ok())
}

fn system_time(text: &str) -> Option<OwnedValue> {
    let since = time_of_text(text)?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    Some(
        value!({"secs_since_epoch": (since.as_secs()), "nanos_since_epoch": (since.subsec_nanos())}),
    )
}

impl Predicate {
    /// Holds where one of `each` does. Past a few conditions, a scan that SQLite checks is quicker.
    pub(super) fn any(each: Vec<Self>, column: &Column) -> Self {
        let mut values = Vec::new();
        let mut conditions = Vec::new();
        for predicate in each {
            match predicate {
                Self::Never => {}
                Self::Always => return Self::Always,
                Self::Equal(value) => values.push(value),
                Self::Holds(_) if conditions.len() == MAX_ALTERNATIVES => return Self::Always,
                Self::Holds(condition) => conditions.push(condition),
            }
        }
        match (values.len(), conditions.is_empty()) {
            (0, true) => Self::Never,
            (1, true) => Self::Equal(values.remove(0)),
            (_, true) => Self::Holds(Condition::is_in(&column.path, values)),
            (_, false) => {
                conditions.push(Condition::is_in(&column.path, values));
                Self::Holds(Condition::any(conditions))
            }
        }
    }

    /// `None` if every row meets it.
    pub(super) fn into_condition(self, column: &Column) -> Option<Condition<'static>> {
        match self {
            Self::Always => None,
            Self::Never => Some(Condition::any([])),
            Self::Equal(value) => Some(Condition::eq(&column.path, value)),
            Self::Holds(condition) => Some(condition),
        }
    }
}
