//! Turning a query's conditions into predicates. What cannot be answered is refused here, before any entry is read.

use std::ops::Bound;
use std::sync::Arc;

use super::operand::{Operand, write_key};
use super::predicate::{Predicate, ValuePredicate};
use super::referrers::Referrers;
use super::span::Span;
use super::spec::{Clause, Comparison, SortField, Spec, UNKNOWN_ORDER};
use super::state::State;
use super::traverse::ReachTree;
use crate::engine::Soup;
use crate::error::{Error, Result};
use crate::heap::{Field, Path, Reading, Step};
use crate::index::key;
use crate::index::words::Sought;
use crate::model::OwnedValue;
use crate::schema::kind::{Format, Kind, Tagging};
use crate::schema::{Collation, Described, Hint};

pub(crate) fn bad_query(cause: impl Into<String>) -> Error {
    Error::BadQuery { cause: cause.into() }
}

pub(super) struct Compiler<'v> {
    state: &'v State,
    soup: Soup,
    collation: Collation,
    /// If the conditions are on groups and not on entries, the values that a group has.
    group_columns: Option<Vec<GroupColumn>>,
}

pub(super) struct GroupColumn {
    /// Where a group has it, and how its text is read.
    pub(super) path: Path,
    pub(super) origin: ColumnOrigin,
}

pub(super) enum ColumnOrigin {
    /// It is a value that some entry has at this path, so the soup's description holds for it.
    Stored(Path),
    Closure,
    /// It has nothing inside it, or only other columns.
    Computed,
}

impl<'v> Compiler<'v> {
    pub(super) fn new(state: &'v State, spec: &Spec<'_>) -> Result<Self> {
        let soup = state.current(spec.soup)?;
        spec.flaw.check_for(state.catalog().description(soup.number()).is_some())?;
        Ok(Self { state, soup, collation: spec.collation, group_columns: None })
    }

    pub(super) fn for_groups(&self, columns: Vec<GroupColumn>) -> Self {
        Self { group_columns: Some(columns), ..*self }
    }

    /// What the description says of a path, and how its text is read unless the path says otherwise.
    fn describe(&self, path: &Path) -> Result<(Option<Described<'v>>, Option<Reading>)> {
        let Some(columns) = &self.group_columns else {
            let described = self.state.described(self.soup.number(), path)?;
            return Ok((described, described.map(Described::reading).cloned()));
        };
        let is_whole = |column: &GroupColumn| column.path.has_steps_of(path);
        let leads_there = |column: &&GroupColumn| match column.origin {
            ColumnOrigin::Computed => is_whole(column),
            _ => path.starts_with(&column.path),
        };
        let Some(column) = columns.iter().find(leads_there) else {
            let names: Vec<_> =
                columns.iter().map(|own| format!("`{}`", plain(&own.path))).collect();
            return Err(bad_query(format!("a group has no `{path}`; it has {}", names.join(", "))));
        };
        let mut described = None;
        if let ColumnOrigin::Stored(source) = &column.origin {
            let inside = path.steps().skip(column.path.steps().len());
            described = self
                .state
                .described(self.soup.number(), &source.steps().chain(inside).collect())?;
        }
        let reading = if is_whole(column) {
            Some(column.path.reading())
        } else {
            described.map(Described::reading)
        };
        Ok((described, reading.cloned()))
    }

    pub(super) fn soup(&self) -> Soup {
        self.soup
    }

    /// The predicates that all have to pass, with the closures last.
    pub(super) fn predicates<'f>(&self, clauses: &[Clause<'f>]) -> Result<Vec<Predicate<'f>>> {
        let mut predicates = Vec::with_capacity(clauses.len());
        for clause in clauses {
            match self.predicate(clause)? {
                Predicate::All(all) => predicates.extend(all),
                predicate => predicates.push(predicate),
            }
        }
        predicates.sort_by_key(Predicate::calls_a_closure);
        Ok(predicates)
    }

    /// The field with the reading that it is compared by: its own, or its description's, or that of an operand.
    pub(super) fn field<'o>(
        &self,
        field: &Field,
        operands: impl IntoIterator<Item = &'o Operand>,
    ) -> Result<(Field, Option<Described<'v>>)> {
        let Field::Path(path) = field else {
            return self.require_times().map(|()| (Field::Modified, None));
        };
        path.check_each_steps()?;
        let (described, usual_reading) = self.describe(path)?;
        let own_reading = Some(path.reading()).filter(|own| **own != Reading::Plain).cloned();
        let mut reading = own_reading.or(usual_reading).unwrap_or_default();
        for operand in operands {
            let fits =
                described.map_or(Ok(()), |own| own.check_operand(operand.value(), path.reading()));
            if described.is_some_and(Described::is_unreadable) && reading.is_quantity() {
                let path = plain(path);
                let cause =
                    "its codec writes a format that cannot be compared as a time or a number";
                return Err(bad_query(format!(
                    "at `{path}`, {cause}; `{path}[text]` compares the text"
                )));
            }
            fits.map_err(|cause| bad_query(format!("at `{}`, {cause}", plain(path))))?;
            if matches!(
                operand.value(),
                OwnedValue::Array(_) | OwnedValue::Dict(_) | OwnedValue::Pairs(_)
            ) {
                refuse_many_spellings(field, described)?;
            }
            // A time is taken by its looks if its type is no string. A number could as well be a code or an id.
            match operand.hint() {
                _ if reading != Reading::Plain => {}
                Hint::Is(own) => reading = own.clone(),
                Hint::LooksLike(own @ (Reading::Time | Reading::Duration))
                    if is_unknown(described) =>
                {
                    reading = own.clone()
                }
                _ => {}
            }
        }
        Ok((Field::Path(path.clone().read_as(reading)), described))
    }

    pub(super) fn require_times(&self) -> Result<()> {
        if self.group_columns.is_some() {
            return Err(bad_query("a group has no time"));
        } else if self.state.catalog().keeps_times(self.soup.number()) {
            return Ok(());
        }
        Err(bad_query(format!("the soup {:?} keeps no times", self.soup.name())))
    }

    /// Also says whether the description promises that every value there has an order.
    pub(super) fn sort_field(&self, sort: &SortField) -> Result<(SortField, bool)> {
        if sort.field.as_path().is_some_and(Path::has_each) {
            return Err(bad_query(format!(
                "at `{}`, `[*]` leads to many values, and an entry sorts by one",
                sort.field
            )));
        }
        self.ordered_field(sort)
    }

    /// The same, for a field that may have many values.
    pub(super) fn ordered_field(&self, sort: &SortField) -> Result<(SortField, bool)> {
        let (field, described) = self.field(&sort.field, [])?;
        let refuses_text = field.reading().is_quantity() || has_unknown_order(&field, described);
        refuse_unordered_variants(&field, described)?;
        let always_has_order = match described.map(|own| (own.kind, own.checked)) {
            Some((Kind::Record(record), _)) if record.members.len() > 1 => {
                return Err(bad_query(format!(
                    "at `{}`, a struct has no order; order by its fields",
                    sort.field
                )));
            }
            Some((Kind::Text(format), _)) => !refuses_text || *format != Format::Any,
            Some((kind, None)) => *kind == Kind::Bool || kind.is_number(),
            _ => false,
        };
        refuse_many_spellings(&sort.field, described)?;
        Ok((SortField { field, refuses_text, ..*sort }, always_has_order))
    }

    /// Null has the empty key.
    fn key(&self, field: &Field, value: &OwnedValue) -> Result<Vec<u8>> {
        let mut key = Vec::new();
        write_key(self.state, value, (field, self.collation), &mut key).map(|_| key)
    }

    /// The keys of all that equals one of `operands`, in order.
    fn keys(&self, field: &Field, operands: &[Operand]) -> Result<Vec<Vec<u8>>> {
        let forms = operands.iter().flat_map(Operand::forms);
        let mut keys: Vec<_> = forms.map(|form| self.key(field, form)).collect::<Result<_>>()?;
        keys.sort();
        keys.dedup();
        Ok(keys)
    }

    /// A value equals one of `operands` if it passes one of these.
    fn equals<'f>(&self, field: &Field, operands: &[Operand]) -> Result<Vec<ValuePredicate<'f>>> {
        let mut keys = self.keys(field, operands)?.into_iter().peekable();
        let null = keys.next_if(Vec::is_empty).map(|_| ValuePredicate::Null);
        let others = (keys.peek().is_some() || null.is_none())
            .then(|| ValuePredicate::Within(keys.map(Span::Key).collect()));
        Ok(null.into_iter().chain(others).collect())
    }

    /// One span, and another for microseconds if the bounds are times.
    fn range(&self, field: &Field, bounds: &[Bound<Operand>; 2]) -> Result<Vec<Span>> {
        let span = |form: fn(&Operand) -> &OwnedValue| {
            let key = |operand| {
                self.key(field, form(operand))
                    .map(|key| if key.is_empty() { vec![key::NULL] } else { key })
            };
            let [low, high] = bounds.each_ref().map(|bound| match bound {
                Bound::Included(operand) => key(operand).map(Bound::Included),
                Bound::Excluded(operand) => key(operand).map(Bound::Excluded),
                Bound::Unbounded => Ok(Bound::Unbounded),
            });
            Span::between(low?, high?).map_err(|cause| bad_query(format!("at `{field}`, {cause}")))
        };
        let in_micros = || span(|operand| operand.micros().unwrap_or(operand.value()));
        Ok(match field {
            Field::Modified => vec![in_micros()?],
            _ if operands_of(bounds).any(|operand| operand.micros().is_some()) => {
                vec![in_micros()?, span(Operand::value)?]
            }
            _ => vec![span(Operand::value)?],
        })
    }

    /// Whether `text` has nothing that counts, as a lone soft hyphen when folding. Every string would
    /// contain that.
    fn vanishes(&self, text: &str) -> bool {
        !text.is_empty() && self.collation.apply(text).is_empty()
    }

    fn comparison<'f>(&self, given: &Field, comparison: &Comparison<'f>) -> Result<Predicate<'f>> {
        Ok(match comparison {
            Comparison::In(operands) => {
                let (field, _) = self.field(given, operands)?;
                match <[_; 1]>::try_from(self.equals(&field, operands)?) {
                    Ok([only]) => Predicate::At(field, only),
                    Err(checks) => Predicate::Any(
                        checks
                            .into_iter()
                            .map(|check| Predicate::At(field.clone(), check))
                            .collect(),
                    ),
                }
            }
            Comparison::NotEqual(operand) => {
                let (field, _) = self.field(given, [operand])?;
                let checks = self.equals(&field, std::slice::from_ref(operand))?;
                Predicate::At(field, ValuePredicate::NoneOf(checks))
            }
            Comparison::Range(bounds) => {
                let (field, described) = self.field(given, operands_of(bounds))?;
                if has_unknown_order(&field, described)
                    && operands_of(bounds).any(|operand| operand.value().as_str().is_some())
                {
                    return Err(bad_query(format!("at `{field}` there is text {UNKNOWN_ORDER}")));
                }
                refuse_unordered_variants(&field, described)?;
                if is_unknown(described) && *field.reading() == Reading::Plain {
                    for bound in operands_of(bounds) {
                        refuse_ambiguous(&field, bound)?;
                    }
                }
                let spans = self.range(&field, bounds)?;
                Predicate::At(field, ValuePredicate::Within(spans.into()))
            }
            Comparison::Prefix(operand) => {
                // The start of a time or a decimal is none itself, so this goes by the text.
                let field = match self.field(given, [operand])?.0 {
                    Field::Path(path) => Field::Path(plain(&path)),
                    other => other,
                };
                let no_prefix = || {
                    bad_query(format!(
                        "at `{field}`, only a string, bytes or an array can be a prefix"
                    ))
                };
                let span = Span::starting_with(&self.key(&field, operand.value())?)
                    .ok_or_else(no_prefix)?;
                let vanishes = operand.value().as_str().is_some_and(|text| self.vanishes(text));
                if vanishes {
                    Predicate::NEVER
                } else {
                    Predicate::At(field, ValuePredicate::Within([span].into()))
                }
            }
            Comparison::Contains(text) => match self.text_field(given)? {
                _ if self.vanishes(text) => Predicate::NEVER,
                field => Predicate::At(
                    field,
                    ValuePredicate::Contains(self.collation.apply(text).into_owned()),
                ),
            },
            Comparison::Filter(accepts) => {
                Predicate::At(self.field(given, [])?.0, ValuePredicate::Filter(accepts.clone()))
            }
        })
    }

    /// A field whose strings are looked at.
    pub(super) fn text_field(&self, given: &Field) -> Result<Field> {
        match self.field(given, [])? {
            (_, Some(own))
                if own.kind.is_number()
                    || matches!(own.kind, Kind::Bool | Kind::Reference { .. }) =>
            {
                Err(bad_query(format!("at `{given}` there is no text")))
            }
            (Field::Path(path), _) => Ok(Field::Path(plain(&path))),
            (other, _) => Ok(other),
        }
    }

    fn predicate<'f>(&self, clause: &Clause<'f>) -> Result<Predicate<'f>> {
        Ok(match clause {
            Clause::Entry(_)
            | Clause::Reached(_)
            | Clause::ReferredBy(..)
            | Clause::Words { .. }
                if self.group_columns.is_some() =>
            {
                return Err(bad_query("a condition on groups can only compare their values"));
            }
            Clause::At(field, comparison) => self.comparison(field, comparison)?,
            Clause::HasAll(array, tags) => {
                let (field, _) = self.field(&array.each(), tags)?;
                let keys =
                    tags.chunks(1).map(|tag| self.keys(&field, tag)).collect::<Result<_>>()?;
                Predicate::HasAll(field, keys)
            }
            Clause::HasOnly(array, tags) => {
                let (field, _) = self.field(&array.each(), tags)?;
                let is_other = ValuePredicate::NoneOf(self.equals(&field, tags)?);
                let is_no_array =
                    ValuePredicate::NoneOf(vec![ValuePredicate::Null, ValuePredicate::Array]);
                Predicate::Not(Box::new(Predicate::Any(vec![
                    Predicate::At(array.clone(), is_no_array),
                    Predicate::At(field, is_other),
                ])))
            }
            Clause::Words { scope, text, is_whole } => {
                let scope: Vec<_> =
                    scope.iter().map(|field| self.text_field(field)).collect::<Result<_>>()?;
                match Sought::all_in(text, *is_whole) {
                    sought if sought.is_empty() => Predicate::NEVER,
                    sought => Predicate::All(
                        sought
                            .into_iter()
                            .map(|sought| Predicate::Words(scope.clone(), sought))
                            .collect(),
                    ),
                }
            }
            Clause::Entry(accepts) => Predicate::Filter(accepts.clone()),
            Clause::Reached(reach) => {
                let reached = ReachTree::grow(self.state, reach, Some(self.soup.number()), None)?
                    .ids_in(self.soup.number());
                Predicate::Among(reached.into(), "traversal".into())
            }
            Clause::ReferredBy(referring, field) => {
                let referrers = Referrers::new(self.state, referring, field, self.soup.number())?;
                Predicate::ReferredBy(Arc::new(referrers))
            }
            Clause::Element(array, clause) => self.element(array, clause)?,
            Clause::Not(opposite) => Predicate::Not(Box::new(self.predicate(opposite)?)),
            Clause::All(clauses) => Predicate::All(self.predicates(clauses)?),
            Clause::Any(clauses) => {
                any_of(clauses.iter().map(|clause| self.predicate(clause)).collect::<Result<_>>()?)
            }
        })
    }

    /// Some element of an array passes `clause`, whose paths all lead through the elements.
    fn element<'f>(&self, array: &Field, clause: &Clause<'f>) -> Result<Predicate<'f>> {
        let Field::Path(elements) = self.field(&array.each(), [])?.0 else {
            return Err(bad_query("an entry's time is no array"));
        };
        if !clause.stays_within(&elements) {
            return Err(bad_query(format!(
                "a condition on one element of `{array}` can only look at that element"
            )));
        }
        let inside = self.predicate(clause)?;
        // What one element passes, some element passes. Said so, it can be served by an index.
        let can_be_indexed = |own: &&Predicate<'f>| {
            matches!(own, Predicate::At(_, ValuePredicate::Within(_)) | Predicate::Words(..))
        };
        let mut all = Vec::new();
        for predicate in inside.conjuncts().iter().filter(can_be_indexed) {
            if !all.iter_mut().any(|earlier| merge_bounds(earlier, predicate, &elements)) {
                all.push(predicate.clone());
            }
        }
        all.push(Predicate::Element(elements, Box::new(inside)));
        Ok(Predicate::All(all))
    }
}

/// Narrows one range by another, if they are on the same single value of an element. Says whether it did.
fn merge_bounds(first: &mut Predicate<'_>, second: &Predicate<'_>, elements: &Path) -> bool {
    use {Predicate::At, ValuePredicate::Within};
    if let (At(Field::Path(path), Within(own)), At(Field::Path(other_path), Within(other))) =
        (first, second)
        && path == other_path
        && path.steps().skip(elements.steps().len()).all(|step| step != Step::Each)
        && let ([span], [other]) = (&own[..], &other[..])
        && let Some(both) = span.intersection(other)
    {
        *own = [both].into();
        return true;
    }
    false
}

/// Whether no description says what is at a path.
fn is_unknown(described: Option<Described<'_>>) -> bool {
    described.is_none_or(|own| *own.kind == Kind::Any)
}

/// Whether it is of a type that only the program knows, and nothing says how its text compares.
fn has_unknown_order(field: &Field, described: Option<Described<'_>>) -> bool {
    *field.reading() == Reading::Plain && described.is_some_and(Described::has_unknown_order)
}

/// Variants that have no ranks would go by their names.
fn refuse_unordered_variants(field: &Field, described: Option<Described<'_>>) -> Result<()> {
    match described.map(|own| own.kind) {
        Some(Kind::Enum(of))
            if of.tagging != Tagging::Untagged && has_unknown_order(field, described) =>
        {
            let way_out = "only plain variants of one that derives `Object` have one; to order them by name, give the field `#[soup(order = text)]` or end the path with `[text]`";
            Err(bad_query(format!(
                "at `{field}` there is an enum whose order is not known; {way_out}"
            )))
        }
        _ => Ok(()),
    }
}

/// Refuses a bound whose order would differ as text and as what it looks like.
fn refuse_ambiguous(field: &Field, bound: &Operand) -> Result<()> {
    let Hint::LooksLike(reading) = bound.hint() else { return Ok(()) };
    Err(bad_query(format!(
        "at `{field}`, the bound is text from a type whose order is not known; end the path with `{reading}` or `[text]`"
    )))
}

pub(super) fn refuse_many_spellings(field: &Field, described: Option<Described<'_>>) -> Result<()> {
    let cause = "a value that holds a time, a decimal or a set does not compare as a whole; use its fields, or `has`";
    if described.is_some_and(Described::has_many_spellings) {
        Err(bad_query(format!("at `{field}`, {cause}")))
    } else {
        Ok(())
    }
}

fn plain(path: &Path) -> Path {
    path.clone().read_as(Reading::Plain)
}

fn operands_of(bounds: &[Bound<Operand>; 2]) -> impl Iterator<Item = &Operand> {
    bounds.iter().filter_map(|bound| match bound {
        Bound::Included(operand) | Bound::Excluded(operand) => Some(operand),
        Bound::Unbounded => None,
    })
}

/// Several values of one field become one predicate, which reads that field once and fits one walk of an index.
fn any_of(predicates: Vec<Predicate<'_>>) -> Predicate<'_> {
    let mut equals = Vec::<(Field, Vec<Span>)>::new();
    let mut others = Vec::new();
    for predicate in predicates {
        match predicate {
            Predicate::At(field, ValuePredicate::Within(spans))
                if spans.iter().all(|span| span.only_key().is_some()) =>
            {
                match equals.iter_mut().rev().take(16).find(|(other, _)| *other == field) {
                    Some((_, all)) => all.extend_from_slice(&spans),
                    None => equals.push((field, spans.to_vec())),
                }
            }
            other => others.push(other),
        }
    }
    let merged = equals.into_iter().map(|(field, mut spans)| {
        spans.sort_by(|a, b| a.only_key().cmp(&b.only_key()));
        spans.dedup_by(|a, b| a.only_key() == b.only_key());
        Predicate::At(field, ValuePredicate::Within(spans.into()))
    });
    <[_; 1]>::try_from(merged.chain(others).collect::<Vec<_>>())
        .map_or_else(Predicate::Any, |[only]| only)
}
