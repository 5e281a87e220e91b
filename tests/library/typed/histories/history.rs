//! A program's releases, each with some random changes to its structs, written as a developer would write them.

use std::fmt;

use fastrand::Rng;
use smolsoup::{OwnedValue, Schema, Steps, Store};

use super::structs::{Field, File, Holder, Item, Name, Owner, RUNNING, Structs, Type};

/// There are few, so that they are used again.
const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

#[derive(Clone, Debug)]
enum Edit {
    Rename(String, String),
    RenameVariant {
        field: String,
        old: String,
        new: String,
    },
    Add(String, i64),
    Remove(String),
    Multiply(String, i64),
    /// Makes a new field of an old one.
    Derive {
        from: String,
        to: String,
    },
    /// Sets a number where the state is this variant.
    Reset {
        state: String,
        variant: String,
        field: String,
    },
}

/// How the program says an edit.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    /// By an alias or a default.
    Attribute,
    Placed,
    Closure,
}

#[derive(Clone, Debug)]
struct Change {
    holder: Holder,
    edit: Edit,
    way: Way,
    /// That of the step, or else that of the next step.
    number: u32,
    /// The structs just before it.
    before: Structs,
}

struct Release {
    structs: Structs,
    /// All so far, as this release says them.
    changes: Vec<Change>,
}

pub struct History(Vec<Release>);

impl Edit {
    /// It passes over what is not there, as a careless step would.
    fn apply(&self, holder: &mut OwnedValue) {
        let number_in = |holder: &OwnedValue, field| holder.get(field).and_then(OwnedValue::as_i64);
        let has = |holder: &OwnedValue, field, name: &str| {
            holder.get(field).and_then(OwnedValue::as_str) == Some(name)
        };
        match self {
            Self::Rename(old, new) if let Some(value) = holder.remove(old) => {
                _ = holder.insert(new, value)
            }
            Self::RenameVariant { field, old, new } if has(holder, field, old) => {
                _ = holder.insert(field, new)
            }
            Self::Add(field, value) => _ = holder.insert(field, *value),
            Self::Remove(field) => _ = holder.remove(field),
            Self::Multiply(field, factor) if let Some(n) = number_in(holder, field) => {
                holder.insert(field, n * factor);
            }
            Self::Derive { from, to } => {
                _ = holder.insert(to, number_in(holder, from).unwrap_or(0) + 100)
            }
            Self::Reset { state, variant, field } if has(holder, state, variant) => {
                _ = holder.insert(field, 0)
            }
            _ => {}
        }
    }
}

impl Change {
    fn add_to<'s>(&'s self, steps: Steps<'s>) -> Steps<'s> {
        let number = self.number;
        let holder = self.before.step_path(self.holder);
        match (self.way, &self.edit) {
            (Way::Attribute, _) => steps,
            (Way::Placed, Edit::Rename(old, new)) => steps.rename(number, holder.key(old), new),
            (Way::Placed, Edit::RenameVariant { field, old, new }) => {
                steps.rename_variant(number, holder.key(field), old, new)
            }
            (Way::Placed, Edit::Add(field, value)) => {
                steps.add_field(number, holder.key(field), value)
            }
            (Way::Placed, Edit::Remove(field)) => steps.remove_field(number, holder.key(field)),
            _ => steps.step(number, |object, _| {
                let holder = if self.holder == Holder::File { Holder::Item } else { self.holder };
                self.before
                    .holders_in(holder, object)
                    .into_iter()
                    .for_each(|own| self.edit.apply(own));
                Ok(())
            }),
        }
    }
}

impl History {
    pub fn random(rng: &mut Rng, is_placed: bool) -> Self {
        let variants = ["Open", "Shut"].map(|name| Name { name: name.into(), aliases: Vec::new() });
        let common = vec![
            Field::new("a", Type::Number),
            Field::new("b", Type::Number),
            Field::new("state", Type::State(variants.into())),
        ];
        let mut structs = Structs { fields: [(); 3].map(|()| common.clone()), has_rule: false };
        let own = [
            ("key", Type::Key),
            ("parts", Type::Parts),
            ("file", Type::File),
            ("owner", Type::Owner),
        ];
        structs.fields[0].extend(own.map(|(name, ty)| Field::new(name, ty)));

        let mut developer =
            Developer { rng, is_placed, structs, changes: Vec::new(), number: 1, variants: 0 };
        let mut releases =
            vec![Release { structs: developer.structs.clone(), changes: Vec::new() }];
        for _ in 0..5 {
            for _ in 0..developer.rng.usize(1..5) {
                developer.change_something();
            }
            let has_step =
                |change: &Change| change.number == developer.number && change.way != Way::Attribute;
            developer.number += u32::from(developer.changes.iter().any(has_step));
            releases.push(Release {
                structs: developer.structs.clone(),
                changes: developer.changes.clone(),
            });
        }
        Self(releases)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn structs(&self, release: usize) -> &Structs {
        &self.0[release].structs
    }

    /// What a release does when it starts.
    pub fn open(&self, release: usize, store: &Store) -> smolsoup::Result<()> {
        RUNNING.set(self.structs(release).clone());
        let mut schema = Schema::new().soup::<Item>("items").soup::<Owner>("owners");
        for change in &self.0[release].changes {
            let steps = change.add_to(Steps::new());
            schema = match change.holder {
                Holder::File => schema.loose_steps::<File>(steps),
                Holder::Item | Holder::Part => schema.steps("items", steps),
            };
        }
        store.migrate(&schema)
    }

    /// What an item of one release is in the last.
    pub fn upgraded(&self, origin: usize, mut item: OwnedValue) -> OwnedValue {
        for change in &self.0[self.len() - 1].changes[self.0[origin].changes.len()..] {
            change
                .before
                .holders_in(change.holder, &mut item)
                .into_iter()
                .for_each(|own| change.edit.apply(own));
        }
        item
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, Change { holder, edit, way, number, .. }) in
            self.0[self.len() - 1].changes.iter().enumerate()
        {
            let release =
                self.0.iter().position(|release| place < release.changes.len()).unwrap_or(0);
            writeln!(f, "release {release}, step {number}: {holder:?} {edit:?} {way:?}")?;
        }
        Ok(())
    }
}

struct Developer<'r> {
    rng: &'r mut Rng,
    /// Whether every change is given a place.
    is_placed: bool,
    structs: Structs,
    changes: Vec<Change>,
    /// That of the steps of the release that is being written.
    number: u32,
    variants: usize,
}

impl Developer<'_> {
    fn way(&mut self, ways: &[Way]) -> Way {
        if self.is_placed { Way::Placed } else { ways[self.rng.usize(..ways.len())] }
    }

    fn change_something(&mut self) {
        use Way::{Attribute, Closure, Placed};
        let holder = Holder::ALL[self.rng.usize(..3)];
        let fields = self.structs.fields(holder).to_vec();
        let place = self.rng.usize(..fields.len());
        let unused = NAMES[self.rng.usize(..NAMES.len())].to_string();
        let is_free = fields.iter().all(|field| field.name != unused);
        let field = fields[place].clone();
        let is_number = field.ty == Type::Number;
        let state = fields.iter().position(|field| matches!(field.ty, Type::State(_))).unwrap();
        let Type::State(variants) = &fields[state].ty else { unreachable!() };
        let variant = self.rng.usize(..variants.len());

        let action = self.rng.u8(..10);
        if action < 5 && is_free {
            self.place_renames(holder, |field| field.aliases.contains(&unused));
        }
        let before = self.structs.clone();
        let (edit, way) = match action {
            0 | 1 if is_free => {
                let way = self.way(&[Attribute, Attribute, Placed]);
                if way == Placed {
                    self.place_renames(holder, |own| own.name == field.name);
                }
                let own = &mut self.structs.fields[holder as usize][place];
                own.aliases.extend((way == Attribute).then(|| field.name.clone()));
                own.name.clone_from(&unused);
                (Edit::Rename(field.name, unused), way)
            }
            2 if is_free => {
                let default = self.rng.i64(5..9);
                self.add(
                    holder,
                    Field { default: Some(default), ..Field::new(&unused, Type::Number) },
                );
                (Edit::Add(unused, default), self.way(&[Attribute, Attribute, Placed]))
            }
            3 if is_free => {
                return self
                    .add(holder, Field { is_optional: true, ..Field::new(&unused, Type::Number) });
            }
            4 if is_free && is_number => {
                self.add(holder, Field::new(&unused, Type::Number));
                (Edit::Derive { from: field.name, to: unused }, Closure)
            }
            5 if is_number => {
                // Its alias and its default go with it, so the stores that have missed those need them placed.
                self.place_renames(holder, |own| own.name == field.name);
                self.place_defaults(holder);
                self.structs.fields[holder as usize].remove(place);
                (Edit::Remove(field.name), self.way(&[Placed, Closure]))
            }
            6 if is_number => (Edit::Multiply(field.name, self.rng.i64(2..4)), Closure),
            7 if is_number => {
                let state = fields[state].name.clone();
                let variant = variants[variant].name.clone();
                (Edit::Reset { state, variant, field: field.name }, Closure)
            }
            8 => {
                self.variants += 1;
                let old = variants[variant].name.clone();
                let new = format!("V{}", self.variants);
                let way = if variants[variant].aliases.is_empty() {
                    self.way(&[Attribute, Placed])
                } else {
                    Attribute
                };
                let Type::State(all) = &mut self.structs.fields[holder as usize][state].ty else {
                    unreachable!()
                };
                all[variant].aliases.extend((way == Attribute).then(|| old.clone()));
                all[variant].name.clone_from(&new);
                (Edit::RenameVariant { field: fields[state].name.clone(), old, new }, way)
            }
            _ if field.ty == Type::Owner => return self.structs.has_rule ^= true,
            _ => {
                return self.structs.fields[holder as usize][place].is_indexed ^=
                    field.ty.is_scalar();
            }
        };
        self.changes.push(Change { holder, edit, way, number: self.number, before });
    }

    fn add(&mut self, holder: Holder, field: Field) {
        self.structs.fields[holder as usize].push(field);
    }

    /// Turns the aliases of some fields into renames at their own places, as a name that is used again asks for.
    fn place_renames(&mut self, holder: Holder, is_chosen: impl Fn(&Field) -> bool) {
        for field in
            self.structs.fields[holder as usize].iter_mut().filter(|field| is_chosen(field))
        {
            let aliases = std::mem::take(&mut field.aliases);
            for change in self.changes.iter_mut().filter(|change| change.holder == holder) {
                if matches!(&change.edit, Edit::Rename(old, _) if aliases.contains(old)) {
                    change.way = Way::Placed;
                }
            }
        }
    }

    fn place_defaults(&mut self, holder: Holder) {
        for change in self.changes.iter_mut().filter(|change| change.holder == holder) {
            if matches!(change.edit, Edit::Add(..)) {
                change.way = Way::Placed;
            }
        }
    }
}
