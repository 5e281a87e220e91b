//! How a stored value stands to what a type writes for it.

use foldhash::HashMap;

use super::align::origins_by_content;
use super::compare::{hash, identical};
use super::members::{Key, Kind, Location, Member, match_keys, members, unmatched};
use super::probe::Prober;
use crate::error::Result;
use crate::heap::Value;
use crate::heap::fault::Budget;

/// A type has few aliases. Only a flattened map can have more keys to try than this.
const MAX_ALIAS_PROBES: usize = 256;

/// What holds for a stored value, or for something in it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Findings {
    /// It has data that does not show in what the type writes.
    pub(super) is_unknown: bool,
    /// The type writes a field that is not stored under that name.
    pub(super) lacks_field: bool,
    /// The type writes it in another way.
    pub(super) is_respelled: bool,
    /// For a member that the type does not write: whether it reads it all the same.
    pub(super) is_read: bool,
}

impl Findings {
    fn include(&mut self, inside: Self) {
        self.is_unknown |= inside.is_unknown;
        self.lacks_field |= inside.lacks_field;
        self.is_respelled |= inside.is_respelled;
    }
}

/// It lists only what is out of the ordinary, by the location of the stored value.
#[derive(Default)]
pub(super) struct Survey {
    findings: HashMap<Location, Findings>,
    origins: HashMap<Location, Vec<Option<usize>>>,
}

impl Survey {
    pub(super) fn of(prober: &Prober<'_>) -> Result<Self> {
        let (stored, written) = prober.values();
        let mut surveyor = Surveyor {
            prober,
            survey: Self::default(),
            budget: Budget::new(stored.scope.space),
            is_read: HashMap::default(),
            questions: Vec::new(),
            aliases: HashMap::default(),
        };
        loop {
            surveyor.value(stored, written, Role::default())?;
            // Each pass takes what it has yet to ask about to be unread.
            let questions = std::mem::take(&mut surveyor.questions);
            if !surveyor.answer(&questions)? {
                return Ok(surveyor.survey);
            }
            (surveyor.survey, surveyor.budget) = (Self::default(), Budget::new(stored.scope.space));
        }
    }

    pub(super) fn findings(&self, stored: Value<'_>) -> Findings {
        self.findings.get(&Location::of(stored)).copied().unwrap_or_default()
    }

    /// For each written member of a container, the stored one that it was read from. `None` if
    /// they are simply in step.
    pub(super) fn origins(&self, stored: Value<'_>) -> Option<&[Option<usize>]> {
        self.origins.get(&Location::of(stored)).map(Vec::as_slice)
    }
}

/// A place in the program's type. The type treats all the stored values there alike.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Role {
    /// Of a struct's keys and one key, then of the steps from there.
    hash: u64,
    is_in_array: bool,
}

impl Role {
    fn inside(self, step: u64) -> Self {
        Self { hash: hash((self.hash, step)), ..self }
    }
}

struct Surveyor<'s, 'p> {
    prober: &'s Prober<'p>,
    survey: Survey,
    budget: Budget,
    is_read: HashMap<Role, bool>,
    /// The roles that were met for the first time, each with a value to try.
    questions: Vec<(Role, Location)>,
    aliases: HashMap<(Role, u64), bool>,
}

impl Surveyor<'_, '_> {
    /// Says whether the type reads any. Most often it reads none, which takes one probe.
    fn answer(&mut self, questions: &[(Role, Location)]) -> Result<bool> {
        let reads_any = !questions.is_empty()
            && self.prober.reads_any(questions.iter().map(|&(_, value)| value))?;
        match questions {
            _ if !reads_any => {}
            [(role, _)] => _ = self.is_read.insert(*role, true),
            _ => {
                for half in questions.chunks(questions.len().div_ceil(2)) {
                    self.answer(half)?;
                }
            }
        }
        Ok(reads_any)
    }

    fn is_read(&mut self, stored: Value<'_>, role: Role) -> bool {
        *self.is_read.entry(role).or_insert_with(|| {
            self.questions.push((role, Location::of(stored)));
            false
        })
    }

    fn note(&mut self, stored: Value<'_>, findings: Findings) -> Findings {
        if findings != Findings::default() {
            self.survey.findings.insert(Location::of(stored), findings);
        }
        findings
    }

    fn value(&mut self, stored: Value<'_>, written: Value<'_>, role: Role) -> Result<Findings> {
        let findings = match (Kind::of(stored), Kind::of(written)) {
            (Kind::Array, Kind::Array) => self.array(stored, written, role)?,
            (own, other) if own.has_keys() && other.has_keys() => {
                self.keyed(stored, written, role)?
            }
            (Kind::Scalar, _) if written.is_missing() || identical(stored, written) => {
                Findings::default()
            }
            // Outside an array a value keeps its place, so it does not matter whether it is read.
            (Kind::Scalar, _) if !role.is_in_array || self.is_read(stored, role) => {
                return Ok(Findings { is_respelled: true, ..Findings::default() });
            }
            _ => {
                let is_unknown = !self.reads_all(stored, role, 0)?;
                Findings { is_unknown, is_respelled: true, ..Findings::default() }
            }
        };
        Ok(self.note(stored, findings))
    }

    /// For a value that the type writes in quite another form.
    fn reads_all(&mut self, stored: Value<'_>, role: Role, depth: usize) -> Result<bool> {
        if Kind::of(stored) == Kind::Scalar {
            return Ok(self.is_read(stored, role));
        }
        let (depth, mut reads_all) = (self.budget.enter(depth, members(stored).len())?, true);
        for member in members(stored) {
            reads_all &= self.reads_all(member.value, role.inside(member.key.hash()), depth)?;
        }
        Ok(reads_all)
    }

    fn array(&mut self, stored: Value<'_>, written: Value<'_>, role: Role) -> Result<Findings> {
        let (role, mut findings) =
            (Role { is_in_array: true, ..role.inside(0) }, Findings::default());
        let (elements, written) = (members(stored), members(written));
        if elements.len() == written.len()
            && (elements.len() == 1 || agree(elements.clone(), written.clone()))
        {
            for (element, written) in elements.zip(written) {
                findings.include(self.value(element.value, written.value, role)?);
            }
            return Ok(findings);
        }
        let [elements, written] =
            [elements, written].map(|all| all.map(|one| one.value).collect::<Vec<_>>());
        let origins = origins_by_content(&written, &elements);
        for (&written, origin) in written.iter().zip(&origins) {
            if let Some(origin) = *origin {
                findings.include(self.value(elements[origin], written, role)?);
            }
        }
        findings.is_respelled = true;
        findings.is_unknown |= self.note_dropped(&elements, &origins)?;
        self.survey.origins.insert(Location::of(stored), origins);
        Ok(findings)
    }

    /// A set drops an element that it has already, which loses nothing. Any other is unknown data.
    fn note_dropped(&mut self, elements: &[Value<'_>], origins: &[Option<usize>]) -> Result<bool> {
        let dropped = unmatched(origins, elements.len());
        if dropped.is_empty() {
            return Ok(false);
        }
        elements.iter().try_for_each(|element| element.validate())?;
        let fingerprint = |place: usize| super::compare::fingerprint(elements[place]);
        let kept: foldhash::HashSet<_> =
            origins.iter().flatten().map(|&place| fingerprint(place)).collect();
        let mut has_unknown = false;
        for place in dropped.into_iter().filter(|&place| !kept.contains(&fingerprint(place))) {
            self.note(elements[place], Findings { is_unknown: true, ..Findings::default() });
            has_unknown = true;
        }
        Ok(has_unknown)
    }

    fn keyed(&mut self, container: Value<'_>, written: Value<'_>, role: Role) -> Result<Findings> {
        let is_struct = Kind::of(written) == Kind::Dict;
        let (stored, written) = (members(container), members(written));
        let keys =
            is_struct.then(|| written.clone().fold(0, |sum, field| hash((sum, field.key.hash()))));
        let role_of = |key: Key<'_>| match keys {
            Some(keys) => Role { hash: keys, ..role }.inside(key.hash()),
            None => role.inside(0),
        };
        let mut findings = Findings::default();
        if stored.len() == written.len()
            && stored.clone().zip(written.clone()).all(|(a, b)| a.key.is(b.key))
        {
            for (stored, written) in stored.zip(written) {
                findings.include(self.value(stored.value, written.value, role_of(written.key))?);
            }
            return Ok(findings);
        }

        let (stored, written): (Vec<_>, Vec<_>) = (stored.collect(), written.collect());
        let mut origins = match_keys(&written, &stored);
        if is_struct {
            findings.lacks_field = self.match_aliases(&stored, &written, &mut origins, role_of)?;
        } else {
            self.match_respelled_keys(&stored, &written, &mut origins, role.inside(1));
        }
        for (written, origin) in written.iter().zip(&origins) {
            match *origin {
                Some(origin) => findings.include(self.value(
                    stored[origin].value,
                    written.value,
                    role_of(written.key),
                )?),
                None => findings.lacks_field |= !written.value.is_missing(),
            }
        }
        for extra in unmatched(&origins, stored.len()).into_iter().map(|place| stored[place]) {
            let is_read = is_struct && self.is_read(extra.value, role_of(extra.key));
            let is_unknown = !(is_read && is_blank(extra.value));
            findings.include(
                self.note(extra.value, Findings { is_unknown, is_read, ..Findings::default() }),
            );
        }
        self.survey.origins.insert(Location::of(container), origins);
        Ok(findings)
    }

    /// Finds the fields that were read under another name, and says whether there are any.
    fn match_aliases(
        &mut self,
        stored: &[Member<'_>],
        written: &[Member<'_>],
        origins: &mut [Option<usize>],
        role_of: impl Fn(Key<'_>) -> Role,
    ) -> Result<bool> {
        let mut has_alias = false;
        for place in unmatched(origins, stored.len()) {
            let (extra, role) = (stored[place].value, role_of(stored[place].key));
            if !self.is_read(extra, role) {
                continue;
            }
            for (field, origin) in
                written.iter().zip(&mut *origins).filter(|(_, origin)| origin.is_none())
            {
                if !field.value.is_missing() && self.is_alias(extra, role, field.key)? {
                    (*origin, has_alias) = (Some(place), true);
                    break;
                }
            }
        }
        Ok(has_alias)
    }

    fn is_alias(&mut self, stored: Value<'_>, role: Role, field: Key<'_>) -> Result<bool> {
        let question = (role, field.hash());
        if let Key::Text(name) = field
            && self.aliases.len() < MAX_ALIAS_PROBES
            && !self.aliases.contains_key(&question)
        {
            self.aliases.insert(question, self.prober.is_alias(Location::of(stored), name)?);
        }
        Ok(self.aliases.get(&question) == Some(&true))
    }

    /// Finds the keys of a map that are stored in another way, as `"7"` or `"07"` for 7.
    fn match_respelled_keys(
        &mut self,
        stored: &[Member<'_>],
        written: &[Member<'_>],
        origins: &mut [Option<usize>],
        role: Role,
    ) {
        let extras = unmatched(origins, stored.len()).into_iter();
        let mut extras: HashMap<_, _> =
            extras.map(|place| (stored[place].key.hash(), place)).collect();
        let mut open: Vec<_> =
            (0..written.len()).filter(|&place| origins[place].is_none()).collect();
        open.retain(|&place| {
            origins[place] =
                written[place].key.text().and_then(|text| extras.remove(&Key::Text(&text).hash()));
            origins[place].is_none()
        });
        let mut extras: Vec<_> = extras.into_values().collect();
        let spelling = |member: Member<'_>| member.key.text().map(|text| text.to_lowercase());
        extras.sort_by_cached_key(|&place| (spelling(stored[place]), place));
        open.sort_by_cached_key(|&place| spelling(written[place]));
        if open.is_empty()
            || !extras.first().is_some_and(|&first| self.is_read(stored[first].value, role))
        {
            return;
        }
        let written: Vec<_> = open.iter().map(|&place| written[place].value).collect();
        let stored: Vec<_> = extras.iter().map(|&place| stored[place].value).collect();
        for (place, origin) in open.into_iter().zip(origins_by_content(&written, &stored)) {
            origins[place] = origin.map(|origin| extras[origin]);
        }
    }
}

/// Whether each stored element has the scalars of the written one at its place, as far as it has
/// their keys.
fn agree<'v>(
    stored: impl Iterator<Item = Member<'v>>,
    written: impl Iterator<Item = Member<'v>>,
) -> bool {
    fn agrees(stored: Value<'_>, written: Value<'_>) -> bool {
        match (stored.as_dict(), Kind::of(written)) {
            (Some(dict), kind) if kind.has_keys() => {
                members(written).all(|Member { key, value }| {
                    let stored =
                        if let Key::Text(key) = key { dict.get(key) } else { Value::MISSING };
                    stored.is_missing() || value.is_missing() || agrees(stored, value)
                })
            }
            (_, Kind::Array) => agree(members(stored), members(written)),
            _ => identical(stored, written),
        }
    }
    stored.zip(written).all(|(stored, written)| agrees(stored.value, written.value))
}

/// What a type most often leaves out with `skip_serializing_if`.
fn is_blank(value: Value<'_>) -> bool {
    value.is_null()
        || value.as_str() == Some("")
        || (Kind::of(value) != Kind::Scalar && members(value).len() == 0)
}
