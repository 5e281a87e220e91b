//! The conditions of `query --where` and of the browser's filter.

mod parse;
mod remarks;

use anyhow::{Result, anyhow, bail};
use smolsoup::{Dialect, OwnedValue, Path, Query, View};

pub use self::parse::{function_call, path_in_group};
pub use self::remarks::{Doubt, Remark, remark_on};

pub type SoupQuery<'v> = Query<'v, OwnedValue, &'v View>;

#[derive(Clone, Debug)]
pub enum Condition {
    Comparison(Comparison),
    /// One element of the array at the path meets the condition, whose paths start at the element.
    AnyElement(Path, Box<Self>),
    AllElements(Path, Box<Self>),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// `PATH OP JSON`.
#[derive(Clone, Debug)]
pub struct Comparison {
    path: Path,
    operator: Operator,
    json: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Has,
    Prefix,
    In,
    NotIn,
    Words,
}

impl Condition {
    /// The store must be open, for a reference to find its soup's name.
    pub fn for_query<'f>(&self) -> Result<smolsoup::Condition<'f>> {
        let each = |parts: &[Self]| parts.iter().map(Self::for_query).collect::<Result<Vec<_>>>();
        Ok(match self {
            Self::Comparison(comparison) => comparison.for_query()?,
            Self::AnyElement(path, inside) => {
                smolsoup::Condition::any_element(path, inside.for_query()?)
            }
            Self::AllElements(path, inside) => {
                smolsoup::Condition::all_elements(path, inside.for_query()?)
            }
            Self::Not(opposite) => !opposite.for_query()?,
            Self::All(parts) => smolsoup::Condition::all(each(parts)?),
            Self::Any(parts) => smolsoup::Condition::any(each(parts)?),
        })
    }

    /// Its comparisons, each with a path that starts at the entry.
    fn comparisons(&self) -> Vec<Comparison> {
        match self {
            Self::Comparison(comparison) => vec![comparison.clone()],
            Self::AnyElement(array, inside) | Self::AllElements(array, inside) => {
                let from_entry = |own: Comparison| {
                    let path = own.path.steps().fold(array.clone().each(), Path::then);
                    Comparison { path: path.read_as(own.path.reading().clone()), ..own }
                };
                inside.comparisons().into_iter().map(from_entry).collect()
            }
            Self::Not(opposite) => opposite.comparisons(),
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().flat_map(Self::comparisons).collect()
            }
        }
    }

    /// The paths and values of `a = 1 and b = 2`, which is all that a partial index can ask for.
    pub fn equalities(&self) -> Result<Vec<(&Path, OwnedValue)>> {
        match self {
            Self::Comparison(own) if own.operator == Operator::Equal => {
                Ok(vec![(&own.path, own.operand()?)])
            }
            Self::All(parts) => {
                Ok(parts.iter().map(Self::equalities).collect::<Result<Vec<_>>>()?.concat())
            }
            _ => Err(anyhow!("an index's `--where` takes only `=`, and `and`")),
        }
    }
}

impl Comparison {
    fn for_query<'f>(&self) -> Result<smolsoup::Condition<'f>> {
        use smolsoup::Condition;
        let path = &self.path;
        let operand = self.operand()?;
        Ok(match self.operator {
            Operator::Equal => Condition::eq(path, operand),
            Operator::NotEqual => Condition::ne(path, operand),
            Operator::Less => Condition::lt(path, operand),
            Operator::AtMost => Condition::le(path, operand),
            Operator::Greater => Condition::gt(path, operand),
            Operator::AtLeast => Condition::ge(path, operand),
            Operator::Has => Condition::has(path, operand),
            Operator::Prefix => Condition::prefix(path, operand),
            Operator::In => Condition::is_in(path, self.operands()?),
            Operator::NotIn => !Condition::is_in(path, self.operands()?),
            Operator::Words => Condition::words_in([path], operand.as_str().unwrap_or_default()),
        })
    }

    /// What `export` prints for a reference or a blob means that value.
    fn operand(&self) -> Result<OwnedValue> {
        Ok(Dialect::Typed.read(&self.json).or_else(|_| Dialect::Plain.read(&self.json))?)
    }

    fn operands(&self) -> Result<Vec<OwnedValue>> {
        let OwnedValue::Array(all) = self.operand()? else { bail!("`in` takes a list") };
        Ok(all)
    }
}
