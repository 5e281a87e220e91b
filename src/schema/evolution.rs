//! How a description differs from an older one, and what that means for the stored values.

use super::codec::Witness;
use super::described::Described;
use super::kind::{Absence, Checked, Enum, Format, Kind, Member, Record, Tagging};
use crate::heap::{Path, Reading, Step};

/// What has to be done with each stored value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Work {
    #[default]
    None,
    /// It stays as it is, but may turn out not to load.
    Verify,
    /// It may need a new name, a default or another spelling, or turn out not to fit.
    Rewrite,
}

/// A change that takes a step.
#[derive(Clone, Debug)]
pub(crate) struct Obstacle {
    /// Under the old names.
    pub(crate) path: Path,
    how: String,
    pub(crate) risk: Risk,
}

/// What becomes of a value that no step changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Risk {
    /// It is refused if it does not fit.
    Refused,
    /// It loads, and means something else.
    Misread,
    /// It is rounded to an `f32`.
    RoundedToF32,
    RoundedToF64,
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.path.steps().len() {
            0 => write!(f, "the entry {}", self.how),
            _ => write!(f, "`{}` {}", self.path, self.how),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Changes<'d> {
    pub(crate) obstacles: Vec<Obstacle>,
    pub(crate) work: Work,
    /// Whether a field or variant has another name.
    pub(crate) renames: bool,
    /// Whether what counts as text may differ, as when the name of a variant would now pass for it.
    pub(crate) changes_text: bool,
    /// What the references led to and now lead to. These have not been compared.
    pub(crate) targets: Vec<Target<'d>>,
}

/// A reference that both descriptions have.
#[derive(Clone)]
pub(crate) struct Target<'d> {
    pub(crate) path: Path,
    pub(crate) old: Described<'d>,
    pub(crate) new: Described<'d>,
}

impl Target<'_> {
    /// The names of the type that it led to and of that which it now leads to, if they differ.
    pub(crate) fn other_names(&self) -> Option<[&str; 2]> {
        match (self.old.kind, self.new.kind) {
            (
                Kind::Reference { target: Some(old), .. },
                Kind::Reference { target: Some(new), .. },
            ) => (old != new).then_some([old, new]),
            _ => None,
        }
    }
}

pub(crate) fn compare<'d>(old: Described<'d>, new: Described<'d>) -> Changes<'d> {
    let mut comparison = KindComparer::default();
    comparison.kinds(old, new, &Path::new());
    comparison.changes
}

/// The changes to each type that references lead to, however many references away it is.
/// A type that the old description did not know has `None`.
pub(crate) fn compare_targets<'d>(
    changes: &Changes<'d>,
) -> Vec<(Described<'d>, Option<Changes<'d>>)> {
    let mut left = changes.targets.clone();
    let mut seen: Vec<(Option<Described<'d>>, Described<'d>)> = Vec::new();
    let mut compared = Vec::new();
    while let Some(target) = left.pop() {
        let (old, Some(new)) = (target.old.target(), target.new.target()) else { continue };
        let is_same_old = |other: Option<Described<'d>>| match (old, other) {
            (Some(a), Some(b)) => a.is_same_place_as(b),
            (a, b) => a.is_none() && b.is_none(),
        };
        if seen.iter().any(|&(a, b)| is_same_old(a) && b.is_same_place_as(new)) {
            continue;
        }
        seen.push((old, new));
        let changes = old.map(|old| compare(old, new));
        left.extend(changes.iter().flat_map(|changes| changes.targets.clone()));
        compared.push((new, changes));
    }
    compared
}

#[derive(Default)]
struct KindComparer<'d> {
    /// The pairs of structs and enums that are being compared, or have been and are alike.
    seen: Vec<[&'d Kind; 2]>,
    /// How many foreign types the place is inside. Only their own code can say what fits there.
    foreign_depth: usize,
    changes: Changes<'d>,
}

impl<'d> KindComparer<'d> {
    fn needs(&mut self, work: Work) {
        self.changes.work = self.changes.work.max(work);
    }

    fn obstacle(&mut self, path: &Path, how: impl ToString) {
        self.risk(path, Risk::Refused, how);
    }

    fn risk(&mut self, path: &Path, risk: Risk, how: impl ToString) {
        self.changes.obstacles.push(Obstacle { path: path.clone(), how: how.to_string(), risk });
    }

    /// A change that is an obstacle, unless a foreign type may have its own way with it.
    fn misfit(&mut self, path: &Path, how: impl ToString) {
        if self.foreign_depth > 0 { self.needs(Work::Rewrite) } else { self.obstacle(path, how) }
    }

    fn other_kind(&mut self, old: Described<'d>, new: Described<'d>, path: &Path) {
        let gives_a_unit = |witness: &Witness| {
            [&witness.value, &witness.digits]
                .into_iter()
                .flatten()
                .any(|shown| *shown != witness.form)
        };
        let risk = match (new.kind, new.checked) {
            _ if !old.kind.is_number() => Risk::Refused,
            (_, Some(now)) if witnesses_of(now).iter().any(gives_a_unit) => Risk::Misread,
            _ if *new.reading() == Reading::Number => Risk::Misread,
            (Kind::F32, _) => Risk::RoundedToF32,
            (Kind::F64, _) => Risk::RoundedToF64,
            _ => Risk::Refused,
        };
        let how = match (old.kind, new.kind) {
            (Kind::F64, Kind::F32) => "was an f64, and is now an f32".into(),
            _ if old.checked.is_none() && new.checked.is_some() && old.kind == new.kind => {
                format!(
                    "was {}, which a type or a codec of the program's own now decodes",
                    old.expected()
                )
            }
            _ => format!("was {}, and is now {}", old.expected(), new.expected()),
        };
        self.risk(path, risk, how);
    }

    fn kinds(&mut self, old: Described<'d>, new: Described<'d>, path: &Path) {
        if *new.kind == Kind::Any && new.checked.is_none() {
            self.changes.changes_text |= *old.kind != Kind::Any;
            return;
        } else if old.checked.is_some_and(|own| own.witnesses.is_none()) {
            // Format 2 knew nothing of it but a name.
            self.changes.changes_text = true;
            return self.needs(Work::Verify);
        } else if old.is_optional && !new.is_optional {
            return self.misfit(path, "is no longer optional");
        }
        let is_format = |own: Described<'_>| matches!(own.kind, Kind::Text(format) if !format.corners().is_empty());
        match (old.checked, new.checked) {
            _ if is_format(old) && is_format(new) => {
                let beyond = |own: Described<'d>| own.checked.map_or(&[][..], witnesses_of);
                if beyond(old).iter().any(|witness| !beyond(new).contains(witness)) {
                    self.needs(Work::Verify);
                }
            }
            (_, Some(now))
                if let Kind::Text(format) = old.kind
                    && let [corner, ..] = format.corners() =>
            {
                return if now.codec.0.is_none_or(|codec| codec.witness(corner).is_some()) {
                    self.needs(Work::Rewrite)
                } else {
                    self.other_kind(old, new, path)
                };
            }
            (Some(was), Some(now)) => {
                self.codecs((old, was), (new, now), path);
                if old.parts().is_empty()
                    && *old.kind != *new.kind
                    && (*old.kind == Kind::Any || *new.kind == Kind::Any)
                {
                    return self.needs(Work::Rewrite);
                }
            }
            (None, Some(_)) if old.parts().is_empty() && self.foreign_depth == 0 => {
                return self.other_kind(old, new, path);
            }
            (Some(_), None) if is_format(old) => {}
            (Some(_), None) | (None, Some(_)) => self.needs(Work::Rewrite),
            (None, None) => {}
        }
        // One of them has come to be seen into, or has ceased to be.
        if (*old.kind == Kind::Any) != (*new.kind == Kind::Any)
            && (old.checked.is_some() || self.foreign_depth > 0)
        {
            self.changes.changes_text = true;
            return self.needs(Work::Rewrite);
        }
        self.structures(old, new, path);
    }

    /// Asks the new type what it makes of the forms that the old one has left.
    fn codecs(
        &mut self,
        (old, was): (Described<'d>, &'d Checked),
        (new, now): (Described<'d>, &'d Checked),
        path: &Path,
    ) {
        let mut has_agreed = false;
        let mut takes_other_numbers = false;
        for witness in witnesses_of(was) {
            let is_it = |own: &&Witness| (&own.path, &own.form) == (&witness.path, &witness.form);
            let answer = match &now.codec.0 {
                Some(codec) if witness.path.is_empty() => codec.witness(&witness.form),
                _ => witnesses_of(now).iter().find(is_it).cloned(),
            };
            let Some(answer) = answer else {
                takes_other_numbers |= is_large_for(witness, new);
                self.needs(Work::Rewrite);
                continue;
            };
            match witness.means_the_same_as(&answer) {
                Some(false) => return self.other_meaning(path, witness, &answer),
                verdict => has_agreed |= verdict.is_some(),
            }
            // Both spellings of a quantity have one key, so those can stay side by side.
            if witness.written != answer.written && !new.reading().is_quantity() {
                self.needs(Work::Rewrite);
            }
        }
        let is_new = |own: &&Witness| witnesses_of(was).iter().all(|other| other.form != own.form);
        takes_other_numbers |=
            witnesses_of(now).iter().filter(is_new).any(|own| is_large_for(own, old));
        // With nothing to show what a number means, its range tells its unit.
        if takes_other_numbers && !has_agreed && old.kind.is_number() && new.kind.is_number() {
            let how = "now has another range of numbers, as it would in another unit";
            self.risk(path, Risk::Misread, how);
        }
    }

    fn other_meaning(&mut self, path: &Path, was: &Witness, now: &Witness) {
        let inside: Path = was.path.parse().unwrap_or_default();
        let path = Path::from_iter(path.steps().chain(inside.steps()));
        let how = match (&was.value, &now.value) {
            (Some(old), Some(new)) => {
                format!("is decoded in another way: {} was {old}, and is now {new}", was.form)
            }
            _ => format!("is decoded in another way: {} now loads as another value", was.form),
        };
        self.risk(&path, Risk::Misread, how);
    }

    fn structures(&mut self, old: Described<'d>, new: Described<'d>, path: &Path) {
        let takes_all = match (old.kind, new.kind) {
            (
                Kind::Integer { bits, is_signed },
                Kind::Integer { bits: new_bits, is_signed: is_signed_now },
            ) => {
                if is_signed == is_signed_now {
                    new_bits >= bits
                } else {
                    *is_signed_now && new_bits > bits
                }
            }
            (Kind::Float, Kind::F64) | (Kind::F32 | Kind::F64, Kind::Float) => true,
            // The old one may have been an f64.
            (Kind::Float, Kind::F32) => return self.needs(Work::Verify),
            // An f32 compares as the decimal that it prints as, which an f64 of the same bits does not.
            (Kind::F32, Kind::F64) => return self.needs(Work::Rewrite),
            (Kind::Text(_), Kind::Text(Format::Any)) => true,
            (
                Kind::Reference { is_weak, target, .. },
                Kind::Reference { is_weak: is_weak_now, target: new_target, .. },
            ) => {
                if target.is_none() && new_target.is_some() {
                    self.needs(Work::Rewrite);
                }
                self.changes.targets.push(Target { path: path.clone(), old, new });
                is_weak == is_weak_now
            }
            (
                Kind::Array { element, len, is_set },
                Kind::Array { element: now, len: new_len, is_set: is_set_now },
            ) if (new_len.is_none() || new_len == len) && is_set >= is_set_now => {
                return self.kinds(old.at(element), new.at(now), &path.clone().each());
            }
            (Kind::Tuple(kinds), Kind::Tuple(now)) if kinds.len() == now.len() => {
                for (index, (a, b)) in kinds.iter().zip(now).enumerate() {
                    self.kinds(old.at(a), new.at(b), &path.clone().index(index));
                }
                return;
            }
            (Kind::Map { key, value }, Kind::Map { key: new_key, value: new_value }) => {
                let earlier = self.changes.obstacles.len();
                self.kinds(old.at(key), new.at(new_key), path);
                for obstacle in &mut self.changes.obstacles[earlier..] {
                    obstacle.how = format!("has a key that {}", obstacle.how);
                }
                return self.kinds(old.at(value), new.at(new_value), path);
            }
            (Kind::Record(_), Kind::Record(_)) | (Kind::Enum(_), Kind::Enum(_)) => {
                return self.named_types(old, new, path);
            }
            // A traced array of a fixed length looks like a tuple.
            (Kind::Array { len: Some(_), .. }, Kind::Tuple(_))
            | (Kind::Tuple(_), Kind::Array { len: Some(_), .. })
                if old.checked.or(new.checked).is_some() || self.foreign_depth > 0 =>
            {
                return self.needs(Work::Rewrite);
            }
            (was, now) => was == now,
        };
        if !takes_all {
            self.other_kind(old, new, path);
        }
    }

    fn named_types(&mut self, old: Described<'d>, new: Described<'d>, path: &Path) {
        let is_it = |[a, b]: &[&Kind; 2]| std::ptr::eq(*a, old.kind) && std::ptr::eq(*b, new.kind);
        if self.seen.iter().any(is_it) {
            return;
        }
        self.seen.push([old.kind, new.kind]);
        let is_traced = |kind: &Kind| match kind {
            Kind::Record(record) => record.is_traced,
            Kind::Enum(of) => of.is_traced,
            _ => false,
        };
        let is_foreign = usize::from(is_traced(old.kind) || is_traced(new.kind));
        let outer_depth = std::mem::replace(&mut self.foreign_depth, is_foreign);
        match (old.kind, new.kind) {
            (Kind::Record(was), Kind::Record(now)) => self.records((old, was), (new, now), path),
            (Kind::Enum(was), Kind::Enum(now)) => self.enums((old, was), (new, now), path),
            _ => {}
        }
        self.foreign_depth = outer_depth;
    }

    fn records(
        &mut self,
        (old, was): (Described<'d>, &'d Record),
        (new, now): (Described<'d>, &'d Record),
        path: &Path,
    ) {
        let mut successors = Vec::new();
        for member in &was.members {
            let path = path.clone().key(&member.name);
            let Some(successor) = now.successor_of(&member.name) else {
                let how =
                    "is gone (see `Steps::remove_field`, or `Steps::rename` if it has a new name)";
                self.misfit(&path, how);
                continue;
            };
            if successors.contains(&&successor.name) {
                self.misfit(
                    &path,
                    format_args!("and another field are both {:?} now", successor.name),
                );
            }
            successors.push(&successor.name);
            self.changes.renames |= successor.name != member.name;
            if successor.name != member.name
                || !is_stored_if_needed(&member.absence, &successor.absence)
            {
                self.needs(Work::Rewrite);
            }
            self.kinds(old.at(&member.kind), new.at(&successor.kind), &path);
        }
        for member in now.members.iter().filter(|member| !successors.contains(&&member.name)) {
            if member.absence == Absence::Refused {
                let how = "is new, and has no default (see `Steps::add_field`)";
                self.misfit(&path.clone().key(&member.name), how);
            }
            // A store that has skipped the rename has the other field's values under this name.
            if let Some(other) = was.successor_of(&member.name) {
                let how = format_args!(
                    "is new, and {:?} once had that name; give that rename a place with `Steps::rename`",
                    other.name
                );
                self.misfit(&path.clone().key(&member.name), how);
            }
            // Where any key was allowed, an entry may have a new field's name already.
            let may_be_stored = was.rest.is_some() || !was.flattened.is_empty();
            if member.absence != Absence::Null || may_be_stored || now.is_traced {
                self.needs(Work::Rewrite);
            }
        }
        match (&was.rest, &now.rest) {
            (Some(rest), Some(now)) => self.kinds(old.at(rest), new.at(now), path),
            (Some(_), None) => self.misfit(path, "no longer takes other fields"),
            _ => {}
        }
        if was.flattened.len() == now.flattened.len() {
            for (a, b) in was.flattened.iter().zip(&now.flattened) {
                self.kinds(old.at(a), new.at(b), path);
            }
        } else {
            self.needs(Work::Rewrite);
        }
    }

    fn enums(
        &mut self,
        (old, was): (Described<'d>, &'d Enum),
        (new, now): (Described<'d>, &'d Enum),
        path: &Path,
    ) {
        if was.tagging != now.tagging {
            return self.obstacle(path, "is tagged in another way");
        } else if was.tagging == Tagging::Untagged {
            return self.untagged_enums((old, was), new, path);
        }
        for variant in &was.variants {
            let Some(successor) = now.successor_of(&variant.name) else {
                self.misfit(path, format_args!("has lost the variant {:?}", variant.name));
                continue;
            };
            if successor.name != variant.name {
                self.changes.renames = true;
                self.needs(Work::Rewrite);
            }
            let inside = match &was.tagging {
                Tagging::Internal { tag } => path.clone().then(Step::Tagged(tag, &variant.name)),
                Tagging::Adjacent { tag, content } => {
                    path.clone().then(Step::Tagged(tag, &variant.name)).key(content)
                }
                _ => path.clone().key(&variant.name),
            };
            self.kinds(old.content(was, variant), new.content(now, successor), &inside);
        }
        // A traced variant's new name cannot be told from a new variant.
        if now.is_traced && now.variants.len() != was.variants.len() {
            self.needs(Work::Rewrite);
        }
    }

    /// The names of such variants are not stored, so each old one needs any new one that takes its values.
    fn untagged_enums(
        &mut self,
        (old, was): (Described<'d>, &'d Enum),
        new: Described<'d>,
        path: &Path,
    ) {
        let olds = old.parts();
        let news = new.parts();
        for (place, (variant, &content)) in was.variants.iter().zip(&olds).enumerate() {
            let try_one = |(own_place, &own): (usize, &Described<'d>)| {
                let mut trial = Self { seen: self.seen.clone(), ..Self::default() };
                trial.kinds(content, own, path);
                let is_kept = trial.changes.obstacles.iter().all(|own| own.risk == Risk::Misread);
                (is_kept && may_take(own, content)).then_some((own_place, trial.changes))
            };
            let name = &variant.name;
            let Some((new_place, changes)) = news.iter().enumerate().find_map(try_one) else {
                self.obstacle(path, format_args!("has no variant that takes what {name:?} held"));
                continue;
            };
            // Serde takes the first variant that loads.
            let takers =
                |all: &[Described<'d>]| all.iter().filter(|own| may_take(**own, content)).count();
            if takers(&news[..new_place]) > takers(&olds[..place]) {
                let how =
                    format_args!("has a variant before {name:?} that would now take its values");
                self.risk(path, Risk::Misread, how);
            }
            self.needs(if new_place == place { changes.work } else { Work::Rewrite });
            self.changes.renames |= changes.renames;
            self.changes.changes_text |= changes.changes_text;
            self.changes.obstacles.extend(changes.obstacles);
            self.changes.targets.extend(changes.targets);
        }
    }
}

/// Whether some value of the kind `given` may load as `own`.
fn may_take(own: Described<'_>, given: Described<'_>) -> bool {
    match (own.kind, given.kind) {
        (Kind::Any, _) | (_, Kind::Any) => true,
        (Kind::Record(record), Kind::Record(other)) => {
            let is_given = |member: &Member| {
                [&member.name]
                    .into_iter()
                    .chain(&member.former_names)
                    .any(|name| other.member(name).is_some())
            };
            record
                .members
                .iter()
                .all(|member| member.absence != Absence::Refused || is_given(member))
        }
        (Kind::Integer { .. }, kind) => matches!(kind, Kind::Integer { .. }),
        (kind, other) if kind.is_number() => other.is_number(),
        (Kind::Text(_) | Kind::Enum(_), Kind::Text(_) | Kind::Enum(_))
        | (Kind::Array { .. } | Kind::Tuple(_), Kind::Array { .. } | Kind::Tuple(_))
        | (Kind::Map { .. }, Kind::Map { .. } | Kind::Record(_) | Kind::Enum(_))
        | (Kind::Record(_), Kind::Map { .. } | Kind::Enum(_)) => true,
        (kind, other) => std::mem::discriminant(kind) == std::mem::discriminant(other),
    }
}

fn witnesses_of(checked: &Checked) -> &[Witness] {
    checked.witnesses.as_deref().unwrap_or_default()
}

/// Whether a witness is an integer that a time has in one unit and not in another, and that `own` is wide enough for.
fn is_large_for(witness: &Witness, own: Described<'_>) -> bool {
    const LEAST: u64 = 1_000_000_000_000;
    witness.path.is_empty()
        && witness.form.parse().is_ok_and(|number: u64| number >= LEAST)
        && matches!(own.kind, Kind::Integer { bits: 64.., .. })
}

/// Whether entries that were written under `old` have a field wherever `new` needs them to.
fn is_stored_if_needed(old: &Absence, new: &Absence) -> bool {
    match (old, new) {
        (Absence::Refused, _) | (Absence::Null, Absence::Null) => true,
        // A write stores a default, except in a map whose keys no path can name.
        (Absence::Default(_) | Absence::Varies, Absence::Default(_) | Absence::Varies) => true,
        _ => false,
    }
}
