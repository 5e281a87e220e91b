//! A condition without the type of its entries. All the work of making one is here, so that it is compiled once.

use std::ops::Bound;

use crate::api::paths::GivenPath;
use crate::error::Result;
use crate::heap::Field;
use crate::query::{Clause, Comparison, Operand};
use crate::schema::Flaw;

/// Each level is one of recursion.
const MAX_DEPTH: usize = 100;

#[derive(Clone)]
pub(super) struct AnyCondition<'f> {
    pub(super) clause: Clause<'f>,
    pub(super) depth: usize,
    pub(super) flaw: Flaw,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Joint {
    All,
    Any,
}

/// Which of some values an array has to have.
#[derive(Clone, Copy)]
pub(super) enum Having {
    Any,
    All,
    Exactly,
}

/// A comparison whose path is known, and which is taking in its operands.
struct Comparing {
    field: Field,
    flaw: Flaw,
    is_typed: bool,
}

impl Comparing {
    fn at(path: GivenPath) -> Self {
        let mut flaw = Flaw::None;
        let is_typed = path.facts.is_typed;
        let field = path.into_field(&mut flaw);
        Self { field, flaw, is_typed }
    }

    fn operand(&mut self, operand: Result<Operand>) -> Operand {
        let operand = self.flaw.note(operand, Operand::default());
        if self.is_typed { operand.without_hint() } else { operand }
    }

    fn finish(self, comparison: Comparison<'_>) -> AnyCondition<'_> {
        AnyCondition::new(Clause::At(self.field, comparison), self.flaw)
    }
}

impl<'f> AnyCondition<'f> {
    pub(super) fn new(clause: Clause<'f>, flaw: Flaw) -> Self {
        Self { clause, depth: 0, flaw }
    }

    /// For a comparison that has no operand.
    pub(super) fn compared(path: GivenPath, comparison: Comparison<'f>) -> Self {
        Comparing::at(path).finish(comparison)
    }

    pub(super) fn equal(path: GivenPath, value: Result<Operand>) -> Self {
        Self::among(path, &mut [value].into_iter())
    }

    pub(super) fn not_equal(path: GivenPath, value: Result<Operand>) -> Self {
        let mut comparing = Comparing::at(path);
        let operand = comparing.operand(value);
        comparing.finish(Comparison::NotEqual(operand))
    }

    pub(super) fn among(
        path: GivenPath,
        values: &mut dyn Iterator<Item = Result<Operand>>,
    ) -> Self {
        let mut comparing = Comparing::at(path);
        let operands = values.map(|value| comparing.operand(value)).collect();
        comparing.finish(Comparison::In(operands))
    }

    pub(super) fn between(
        path: GivenPath,
        start: Bound<Result<Operand>>,
        end: Bound<Result<Operand>>,
    ) -> Self {
        let mut comparing = Comparing::at(path.ordered());
        let start = start.map(|value| comparing.operand(value));
        let end = end.map(|value| comparing.operand(value));
        comparing.finish(Comparison::Range([start, end]))
    }

    pub(super) fn prefixed(path: GivenPath, prefix: Result<Operand>) -> Self {
        let mut comparing = Comparing::at(path);
        let operand = comparing.flaw.note(prefix, Operand::default());
        comparing.finish(Comparison::Prefix(operand))
    }

    pub(super) fn having(
        path: GivenPath,
        having: Having,
        values: &mut dyn Iterator<Item = Result<Operand>>,
    ) -> Self {
        let mut flaw = Flaw::None;
        let array = path.into_field(&mut flaw);
        let tags: Vec<_> = values.map(|value| flaw.note(value, Operand::default())).collect();
        let clause = match having {
            Having::Any => Clause::At(array.each(), Comparison::In(tags)),
            Having::All => has_all(&array, tags),
            Having::Exactly => {
                Clause::All(vec![has_all(&array, tags.clone()), Clause::HasOnly(array, tags)])
            }
        };
        Self::new(clause, flaw)
    }

    pub(super) fn with_words(
        paths: &mut dyn Iterator<Item = GivenPath>,
        text: &str,
        is_whole: bool,
    ) -> Self {
        let mut flaw = Flaw::None;
        let scope = paths.map(|path| path.into_field(&mut flaw)).collect();
        Self::new(Clause::Words { scope, text: text.into(), is_whole }, flaw)
    }

    pub(super) fn join(self, joint: Joint, other: Self) -> Self {
        Self::joined(joint, &mut [self, other].into_iter())
    }

    /// A run of the same joint is one list, so that a long one is not deep.
    pub(super) fn joined(joint: Joint, conditions: &mut dyn Iterator<Item = Self>) -> Self {
        let mut clauses = Vec::new();
        let mut depth = 1;
        let mut flaw = Flaw::None;
        for condition in conditions {
            match (condition.clause, joint) {
                (Clause::Any(mut own), Joint::Any) | (Clause::All(mut own), Joint::All) => {
                    depth = depth.max(condition.depth);
                    if clauses.is_empty() { clauses = own } else { clauses.append(&mut own) }
                }
                (other, _) => {
                    depth = depth.max(condition.depth + 1);
                    clauses.push(other);
                }
            }
            flaw.add(condition.flaw);
        }
        let clause = if joint == Joint::Any { Clause::Any(clauses) } else { Clause::All(clauses) };
        Self { clause, depth, flaw }.within_limit()
    }

    pub(super) fn negated(self) -> Self {
        Self { clause: Clause::Not(Box::new(self.clause)), depth: self.depth + 1, ..self }
            .within_limit()
    }

    /// This holds for one element of `array`. Its paths start at the element.
    pub(super) fn of_an_element(mut self, array: GivenPath) -> Self {
        let array = array.into_field(&mut self.flaw);
        if let Some(elements) = array.each().as_path() {
            self.clause.move_within(elements);
        }
        self.in_one_element_of(array)
    }

    /// This holds for one and the same element of `array`. Its paths start at the entry, and lead through the elements.
    pub(super) fn within(mut self, array: GivenPath) -> Self {
        let array = array.into_field(&mut self.flaw);
        self.in_one_element_of(array)
    }

    fn in_one_element_of(self, array: Field) -> Self {
        let clause = Clause::Element(array, Box::new(self.clause));
        Self { clause, depth: self.depth + 1, ..self }.within_limit()
    }

    pub(super) fn within_limit(self) -> Self {
        if self.depth <= MAX_DEPTH {
            return self;
        }
        let cause = format!("its conditions are more than {MAX_DEPTH} deep");
        Self::new(Clause::All(Vec::new()), Flaw::Query { cause })
    }
}

fn has_all<'f>(array: &Field, mut tags: Vec<Operand>) -> Clause<'f> {
    /// So many are tests of their own, for an index to serve the rarest. Each reads the array.
    const SINGLE_TAGS: usize = 8;
    let rest = tags.split_off(tags.len().min(SINGLE_TAGS));
    let singles = tags.into_iter().map(|tag| Clause::At(array.each(), Comparison::In(vec![tag])));
    Clause::All(
        singles.chain((!rest.is_empty()).then(|| Clause::HasAll(array.clone(), rest))).collect(),
    )
}
