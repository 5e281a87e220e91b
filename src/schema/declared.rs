//! The indexes and rules that a description's attributes come to, each with its whole path.

use super::collation::Collation;
use super::definition::Index;
use super::description::Described;
use super::kind::{Absence, DeclaredIndex, Kind, Member, OnRemove, Record, Tagging};
use crate::heap::{Path, Step};

/// Far more places than a struct has. It bounds the walk through a malformed description.
const MAX_PLACES: usize = 1 << 16;
const MAX_STEPS: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Declared {
    pub(crate) indexes: Vec<Index>,
    pub(crate) rules: Vec<Rule>,
    /// The fields that a search looks at, with their weights.
    pub(crate) search: Vec<(Path, f64)>,
    pub(crate) has_element_keys: bool,
    pub(super) has_varying_defaults: bool,
}

/// What the removal of an entry does to those that refer to it at one path.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) path: Path,
    pub(crate) action: OnRemove,
    /// The index that finds them.
    pub(crate) index: String,
    pub(crate) cleared: Cleared,
}

/// The innermost option or element around a link, which goes if the link is cleared.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cleared {
    /// How many of the path's steps lead to it. With none, nothing can be cleared.
    pub(crate) steps: usize,
    /// Whether its array loses it. Otherwise it becomes `None`.
    pub(crate) is_element: bool,
}

/// A place that the walk has reached.
#[derive(Clone, Default)]
struct Place {
    path: Path,
    cleared: Cleared,
    /// Whether the innermost array around it is a set. That loses an `Option` whole, as it cannot have `None` twice.
    is_in_set: bool,
    /// Why no path can name every value here, if so.
    obstacle: Option<&'static str>,
    /// The rule of the member that it is in.
    on_remove: Option<OnRemove>,
}

impl Place {
    fn then(&self, step: Step<'_>) -> Self {
        Self { path: self.path.clone().then(step), ..self.clone() }
    }
}

struct Walk<'d> {
    declared: Declared,
    /// The records and enums that it is inside.
    around: Vec<&'d Kind>,
    places: usize,
}

const RECURSION: &str = "a type that contains itself";

impl Declared {
    pub(super) fn of(root: Described<'_>) -> Result<Self, String> {
        let mut walk = Walk { declared: Self::default(), around: Vec::new(), places: 0 };
        walk.place(root, Place::default())?;
        let mut declared = walk.declared;
        if !declared.search.is_empty() {
            let index = Index::words_in(declared.search.iter().map(|(path, _)| path));
            declared.indexes.push(index.named(&declared.unused_name("search")));
        }
        Ok(declared)
    }

    fn unused_name(&self, wanted: &str) -> String {
        let numbered = (2..).map(|number| format!("{wanted} {number}"));
        let is_unused = |name: &String| self.indexes.iter().all(|index| index.name() != *name);
        [wanted.to_string()].into_iter().chain(numbered).find(is_unused).unwrap_or_default()
    }
}

impl<'d> Walk<'d> {
    fn place(&mut self, own: Described<'d>, mut place: Place) -> Result<(), String> {
        self.places += 1;
        let (depth, repeats) = (
            place.path.steps().len(),
            self.around.iter().filter(|&&kind| std::ptr::eq(kind, own.kind)).count(),
        );
        if repeats > 1 {
            return Ok(());
        } else if self.places > MAX_PLACES || depth.max(self.around.len()) > MAX_STEPS {
            return Err("its types have too many fields inside each other".into());
        }
        place.obstacle = place.obstacle.or((repeats > 0).then_some(RECURSION));
        if own.is_optional && !(place.is_in_set && place.cleared.steps == depth) {
            place.cleared = Cleared { steps: depth, is_element: false };
        }
        self.around.push(own.kind);
        match own.kind {
            Kind::Reference { .. } if let Some(action) = place.on_remove => {
                self.rule(action, &place)?
            }
            Kind::Array { element, len, is_set } => {
                let mut inside = Place { is_in_set: *is_set, ..place.then(Step::Each) };
                if len.is_none() {
                    inside.cleared = Cleared { steps: depth + 1, is_element: true };
                }
                self.place(own.at(element), inside)?
            }
            Kind::Tuple(kinds) => {
                for (index, kind) in kinds.iter().enumerate() {
                    self.place(own.at(kind), place.then(Step::Index(index)))?;
                }
            }
            Kind::Map { key, value } => {
                let inside = Place { obstacle: Some("a map"), ..place };
                [key, value]
                    .into_iter()
                    .try_for_each(|kind| self.place(own.at(kind), inside.clone()))?
            }
            Kind::Record(record) => self.record(own, record, &place)?,
            Kind::Enum(of) => {
                for variant in &of.variants {
                    let inside = match &of.tagging {
                        Tagging::External => place.then(Step::Key(&variant.name)),
                        Tagging::Internal { tag } => place.then(Step::Tagged(tag, &variant.name)),
                        Tagging::Adjacent { tag, content } => {
                            place.then(Step::Tagged(tag, &variant.name)).then(Step::Key(content))
                        }
                    };
                    self.place(own.content(of, variant), inside)?;
                }
            }
            _ => {}
        }
        self.around.pop();
        Ok(())
    }

    fn record(
        &mut self,
        own: Described<'d>,
        record: &'d Record,
        place: &Place,
    ) -> Result<(), String> {
        let is_searched = |member: &Member| member.search.is_some();
        match place.obstacle {
            None => {
                record.indexes.iter().try_for_each(|index| self.index(own, record, index, place))?
            }
            // The attributes of a tree's nodes are taken to be those of its root.
            Some(obstacle)
                if obstacle != RECURSION
                    && (!record.indexes.is_empty() || record.members.iter().any(is_searched)) =>
            {
                return Err(format!("no index can reach into {obstacle}, as at `{}`", place.path));
            }
            Some(_) => {}
        }
        for member in &record.members {
            let (inside, rules) = (
                Place {
                    on_remove: member.on_remove.or(place.on_remove),
                    ..place.then(Step::Key(&member.name))
                },
                self.declared.rules.len(),
            );
            self.declared.has_element_keys |= member.is_key;
            self.declared.has_varying_defaults |= member.absence == Absence::Varies;
            self.declared.search.extend(
                member
                    .search
                    .filter(|_| place.obstacle.is_none())
                    .map(|weight| (inside.path.clone(), weight)),
            );
            self.place(own.at(&member.kind), inside.clone())?;
            if member.on_remove.is_some() && self.declared.rules.len() == rules {
                return Err(format!(
                    "`{}` has an `on_remove` rule, and holds no reference",
                    inside.path
                ));
            }
        }
        Ok(())
    }

    fn index(
        &mut self,
        own: Described<'d>,
        record: &'d Record,
        declared: &DeclaredIndex,
        place: &Place,
    ) -> Result<(), String> {
        let (mut index, mut names) = (Index::default(), Vec::new());
        for name in &declared.members {
            let mut path = place.path.clone().key(name);
            let member = own.at(&record
                .member(name)
                .ok_or_else(|| format!("there is no field at `{path}` to index"))?
                .kind);
            names.push(path.to_string());
            // Bytes are one value, as a hash is.
            if matches!(member.kind, Kind::Array { element, is_set, .. } if *is_set || **element != Kind::Integer { bits: 8, is_signed: false })
            {
                path = path.each();
            }
            let keyed = if path.steps().last() == Some(Step::Each) {
                member.step(Step::Each, None)?
            } else {
                member
            };
            if declared.is_unique && keyed.has_many_spellings() {
                return Err(format!(
                    "`{path}` cannot be unique as a whole, since it holds a time, a decimal or a set; name its fields"
                ));
            }
            index = index.then(path.read_as(member.reading().clone()));
        }
        for (name, value) in &declared.only {
            index = index.only_where(place.path.clone().key(name), value);
        }
        index = if declared.is_descending { index.descending() } else { index };
        index = if declared.is_unique { index.unique() } else { index };
        let name = self.declared.unused_name(&names.join(","));
        self.declared.indexes.push(
            match declared.collation {
                Collation::Exact => index,
                Collation::Caseless => index.caseless(),
                Collation::Folded => index.folded(),
            }
            .named(&name),
        );
        Ok(())
    }

    fn rule(&mut self, action: OnRemove, place: &Place) -> Result<(), String> {
        let path = place.path.clone();
        if let Some(obstacle) = place.obstacle {
            return Err(format!("no `on_remove` rule can reach into {obstacle}, as at `{path}`"));
        } else if action == OnRemove::Clear && place.cleared.steps == 0 {
            return Err(format!(
                "the link at `{path}` cannot be cleared, since it is in no `Option` or `Vec`"
            ));
        }
        // An index that a field has anyway will do, if it has every link.
        let is_on_it = |index: &&Index| {
            index.only().is_empty()
                && matches!(index.parts(), [part] if part.keyed.as_path() == Some(&path) && !part.is_descending)
        };
        let index =
            self.declared.indexes.iter().find(is_on_it).map(Index::name).unwrap_or_else(|| {
                let name = self.declared.unused_name(&path.to_string());
                self.declared.indexes.push(Index::on(&path).named(&name));
                name
            });
        self.declared.rules.push(Rule { path, action, index, cleared: place.cleared });
        Ok(())
    }
}
