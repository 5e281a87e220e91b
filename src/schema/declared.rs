//! The indexes and rules that a description's attributes come to, each with its whole path.

use super::collation::Collation;
use super::definition::Index;
use super::described::Described;
use super::kind::{DeclaredIndex, Format, Kind, Member, MergeRule, OnRemove, Record, Tagging};
use crate::heap::{Path, Reading, Step};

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
    pub(crate) has_former_names: bool,
    /// Whether a number from JSON has to keep all its digits.
    pub(crate) has_decimals: bool,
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
struct AttributeSite {
    path: Path,
    cleared: Cleared,
    /// Whether the innermost array around it is a set. That loses an `Option` whole, as it cannot have `None` twice.
    is_in_set: bool,
    /// Why no path can name every value here, if so.
    obstacle: Option<&'static str>,
    /// The rule of the member that it is in.
    on_remove: Option<OnRemove>,
}

impl AttributeSite {
    fn then(&self, step: Step<'_>) -> Self {
        Self { path: self.path.clone().then(step), ..self.clone() }
    }
}

struct AttributeWalk<'d> {
    declared: Declared,
    /// The records and enums that it is inside.
    around: Vec<&'d Kind>,
    places: usize,
    is_new: bool,
}

const RECURSION: &str = "a type that contains itself";

impl Declared {
    /// Unless `is_new`, it passes over the attributes that format 2 has stored and ignored.
    pub(crate) fn of(root: Described<'_>, is_new: bool) -> Result<Self, String> {
        let mut walk =
            AttributeWalk { declared: Self::default(), around: Vec::new(), places: 0, is_new };
        walk.place(root, AttributeSite::default())?;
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

impl<'d> AttributeWalk<'d> {
    fn place(&mut self, own: Described<'d>, mut place: AttributeSite) -> Result<(), String> {
        self.places += 1;
        let depth = place.path.steps().len();
        let repeats = self.around.iter().filter(|&&kind| std::ptr::eq(kind, own.kind)).count();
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
        self.declared.has_decimals |= *own.reading() == Reading::Number;
        let rules = self.declared.rules.len();
        for marks in own.marks() {
            self.indexes(own, &marks.indexes, marks.search.is_some(), &place)?;
            self.search(marks.search, &place);
            place.on_remove = marks.on_remove.or(place.on_remove);
        }
        self.inside(own, place.clone())?;
        if own.marks().any(|marks| marks.on_remove.is_some()) {
            self.require_new_rule(rules, &place)?;
        }
        self.around.pop();
        Ok(())
    }

    fn inside(&mut self, own: Described<'d>, place: AttributeSite) -> Result<(), String> {
        let depth = place.path.steps().len();
        match own.kind {
            Kind::Reference { .. } if let Some(action) = place.on_remove => {
                self.rule(action, &place)?
            }
            Kind::Array { element, len, is_set } => {
                let mut inside = AttributeSite { is_in_set: *is_set, ..place.then(Step::Each) };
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
                let inside = AttributeSite { obstacle: Some("a map"), ..place };
                [key, value]
                    .into_iter()
                    .try_for_each(|kind| self.place(own.at(kind), inside.clone()))?
            }
            Kind::Record(record) => self.record(own, record, &place)?,
            Kind::Enum(of) => {
                for variant in &of.variants {
                    let inside = match &of.tagging {
                        Tagging::Untagged => place.clone(),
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
        Ok(())
    }

    fn record(
        &mut self,
        own: Described<'d>,
        record: &'d Record,
        place: &AttributeSite,
    ) -> Result<(), String> {
        let is_searched = record.members.iter().any(|member: &Member| member.search.is_some());
        self.indexes(own, &record.indexes, is_searched, place)?;
        for member in &record.members {
            let on_remove = member.on_remove.or(place.on_remove);
            let inside = AttributeSite { on_remove, ..place.then(Step::Key(&member.name)) };
            let rules = self.declared.rules.len();
            self.declared.has_element_keys |= member.is_key;
            self.declared.has_former_names |= !member.former_names.is_empty();
            let values = own.at(&member.kind).values().kind;
            if self.is_new
                && member.search.is_some()
                && (values.is_number() || *values == Kind::Bool)
            {
                return Err(format!("`{}` is to be searched, and holds no text", inside.path));
            }
            if let Some(rule) = member.merge {
                require_mergeable(own.at(&member.kind), rule, &inside.path)?;
            }
            self.search(member.search, &inside);
            self.place(own.at(&member.kind), inside.clone())?;
            if member.on_remove.is_some() {
                self.require_new_rule(rules, &inside)?;
            }
        }
        for part in &record.flattened {
            // A flattened `Option` has no place of its own that could be cleared.
            let mut part = own.at(part);
            let cleared = if part.is_optional { Cleared::default() } else { place.cleared };
            part.is_optional = false;
            self.place(part, AttributeSite { cleared, ..place.clone() })?;
        }
        let in_map = AttributeSite { obstacle: Some("a map"), ..place.clone() };
        let rest = record.rest.as_ref().filter(|_| self.is_new);
        rest.map_or(Ok(()), |rest| self.place(own.at(rest), in_map))
    }

    /// `rules` is how many there were before the walk came to `place`.
    fn require_new_rule(&self, rules: usize, place: &AttributeSite) -> Result<(), String> {
        if self.declared.rules.len() == rules {
            Err(format!("`{}` has an `on_remove` rule, and holds no reference", place.path))
        } else {
            Ok(())
        }
    }

    fn search(&mut self, weight: Option<f64>, place: &AttributeSite) {
        if let (Some(weight), None) = (weight, place.obstacle) {
            self.declared.search.push((place.path.clone(), weight));
        }
    }

    fn indexes(
        &mut self,
        own: Described<'d>,
        indexes: &[DeclaredIndex],
        is_searched: bool,
        place: &AttributeSite,
    ) -> Result<(), String> {
        match place.obstacle {
            None => indexes.iter().try_for_each(|index| self.index(own, index, place)),
            // The attributes of a tree's nodes are taken to be those of its root.
            Some(obstacle) if obstacle != RECURSION && (is_searched || !indexes.is_empty()) => {
                Err(format!("no index can reach into {obstacle}, as at `{}`", place.path))
            }
            Some(_) => Ok(()),
        }
    }

    fn index(
        &mut self,
        own: Described<'d>,
        declared: &DeclaredIndex,
        place: &AttributeSite,
    ) -> Result<(), String> {
        let mut index = Index::default();
        let mut names = Vec::new();
        for indexed in &declared.members {
            let (inside, is_descending) = indexed.parts().map_err(|error| error.to_string())?;
            let mut path = Path::from_iter(place.path.steps().chain(inside.steps()));
            let member = own.follow_locally(&inside).ok_or_else(|| {
                format!("no index can reach `{path}`, which is not inside the entry")
            })?;
            names.push(path.to_string());
            let mut keyed = member;
            // Bytes are one value, as a hash is.
            if matches!(member.kind, Kind::Array { element, is_set, .. } if *is_set || **element != Kind::Integer { bits: 8, is_signed: false })
            {
                path = path.each();
                keyed = member.step(Step::Each, None)?;
            }
            if declared.is_unique && keyed.has_many_spellings() {
                return Err(format!(
                    "`{path}` cannot be unique as a whole, since it holds a time, a decimal or a set; name its fields"
                ));
            }
            index = index.then(path.read_as(member.reading().clone()));
            index = if is_descending { index.descending() } else { index };
        }
        for (name, value) in &declared.only {
            index = index.only_where(place.path.clone().key(name), value);
        }
        index = if declared.is_descending { index.descending() } else { index };
        index = if declared.is_unique { index.unique() } else { index };
        let name = Some(names.join(",")).filter(|name| !name.is_empty());
        let name = self.declared.unused_name(name.as_deref().unwrap_or("entry"));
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

    fn rule(&mut self, action: OnRemove, place: &AttributeSite) -> Result<(), String> {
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

/// A rule on a map is for its values.
fn require_mergeable(mut own: Described<'_>, rule: MergeRule, path: &Path) -> Result<(), String> {
    for _ in 0..MAX_STEPS {
        match own.kind {
            Kind::Map { value, .. } if own.checked.is_none() => own = own.at(value),
            _ => break,
        }
    }
    let (fits, wanted) = match rule {
        MergeRule::Counter => (
            own.kind.is_number(),
            "a counter, and holds no plain integer or float; for money, count cents in an integer",
        ),
        MergeRule::Text => {
            (*own.kind == Kind::Text(Format::Any), "text, and holds no plain string")
        }
    };
    if fits && own.checked.is_none() {
        Ok(())
    } else {
        Err(format!("`{path}` is to merge as {wanted}"))
    }
}
