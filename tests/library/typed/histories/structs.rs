//! Structs that are made at run time: items, the parts inside them, and the loose files that they refer to.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};
use smolsoup::derived::{
    Absence, DeclaredIndex, Enum, FieldPlace, Indexed, Kind, Member, OnRemove, Record, Tagging,
    Types, Variant,
};
use smolsoup::typed::{HasFields, Route};
use smolsoup::{Object, OwnedValue, Path};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    Item,
    Part,
    File,
}

impl Holder {
    pub const ALL: [Self; 3] = [Self::Item, Self::Part, Self::File];
}

#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub name: String,
    pub aliases: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Number,
    /// It is unique.
    Key,
    State(Vec<Name>),
    Parts,
    File,
    Owner,
}

impl Type {
    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Number | Self::Key | Self::State(_))
    }
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub ty: Type,
    pub is_optional: bool,
    pub default: Option<i64>,
    pub is_indexed: bool,
}

impl Field {
    pub fn new(name: &str, ty: Type) -> Self {
        let is_indexed = ty == Type::Key;
        Self {
            name: name.into(),
            aliases: Vec::new(),
            ty,
            is_optional: false,
            default: None,
            is_indexed,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Structs {
    pub fields: [Vec<Field>; 3],
    pub has_rule: bool,
}

impl Structs {
    pub fn fields(&self, holder: Holder) -> &[Field] {
        &self.fields[holder as usize]
    }

    /// The name of the item's one field of this type.
    pub fn name_of(&self, ty: &Type) -> &str {
        &self.fields(Holder::Item).iter().find(|field| field.ty == *ty).unwrap().name
    }

    /// The way to a struct from the object that a step is given.
    pub fn step_path(&self, holder: Holder) -> Path {
        if holder == Holder::Part {
            Path::new().key(self.name_of(&Type::Parts)).each()
        } else {
            Path::new()
        }
    }

    pub fn query_path(&self, holder: Holder) -> Path {
        if holder == Holder::File {
            Path::new().key(self.name_of(&Type::File))
        } else {
            self.step_path(holder)
        }
    }

    /// The structs of one sort in an item of the model.
    pub fn holders_in<'v>(
        &self,
        holder: Holder,
        item: &'v mut OwnedValue,
    ) -> Vec<&'v mut OwnedValue> {
        match holder {
            Holder::Item => vec![item],
            Holder::File => Vec::from_iter(item.get_mut(self.name_of(&Type::File))),
            Holder::Part => match item.get_mut(self.name_of(&Type::Parts)) {
                Some(OwnedValue::Array(parts)) => parts.iter_mut().collect(),
                _ => Vec::new(),
            },
        }
    }

    pub fn index_names(&self) -> Vec<String> {
        let mut names =
            Vec::from_iter(self.has_rule.then(|| self.name_of(&Type::Owner).to_string()));
        for holder in [Holder::Item, Holder::Part] {
            let indexed = self.fields(holder).iter().filter(|field| field.is_indexed);
            names.extend(indexed.map(|field| self.step_path(holder).key(&field.name).to_string()));
        }
        names.sort();
        names
    }

    fn describe(&self, holder: Holder, types: &mut Types) -> Kind {
        let mut record = Record::default();
        for field in self.fields(holder) {
            let kind = self.kind(&field.ty, types);
            let (kind, absence) = match field.default {
                Some(default) => (kind, Absence::Default(default.to_string())),
                None if field.is_optional => (Kind::Optional(kind.into()), Absence::Null),
                None => (kind, Absence::Refused),
            };
            let on_remove = (field.ty == Type::Owner && self.has_rule).then_some(OnRemove::Refuse);
            let former_names = field.aliases.clone();
            record.members.push(Member {
                former_names,
                absence,
                on_remove,
                ..Member::optional(&field.name, kind)
            });
            if field.is_indexed && holder != Holder::File {
                let members = vec![Indexed::Member(field.name.clone())];
                record.indexes.push(DeclaredIndex {
                    members,
                    is_unique: field.ty == Type::Key,
                    ..Default::default()
                });
            }
        }
        Kind::Record(record)
    }

    fn kind(&self, ty: &Type, types: &mut Types) -> Kind {
        let reference = |inside: Kind| Kind::Reference {
            target: None,
            is_weak: false,
            inside: Some(inside.into()),
        };
        match ty {
            Type::Number | Type::Key => Kind::Integer { bits: 64, is_signed: true },
            Type::State(names) => {
                let variant = |own: &Name| Variant {
                    name: own.name.clone(),
                    former_names: own.aliases.clone(),
                    content: None,
                };
                let variants = names.iter().map(variant).collect();
                let ranked = smolsoup::derived::ranked(
                    (0..).zip(names.iter().map(|own| own.name.as_str())).collect(),
                );
                Kind::Enum(Enum { tagging: Tagging::External, variants, is_traced: false })
                    .ordered(ranked)
            }
            Type::Parts => Kind::array(types.named::<Part>(), None),
            Type::File => reference(types.named::<File>()),
            Type::Owner => reference(types.named::<Owner>()),
        }
    }
}

thread_local! {
    /// The structs of the release that is running.
    pub static RUNNING: RefCell<Structs> = RefCell::default();
}

#[derive(Serialize, Deserialize, Object)]
pub struct Owner {
    name: String,
}

macro_rules! objects {
    ($($holder:ident),+) => {$(
        #[derive(Serialize, Deserialize)]
        pub struct $holder(OwnedValue);

        impl HasFields for $holder {
            type Fields<Root: 'static, R: Route> = ();

            fn fields_at<Root: 'static, R: Route>(_: FieldPlace) {}
        }

        impl Object for $holder {
            const NAME: &'static str = stringify!($holder);

            fn describe(types: &mut Types) -> Kind {
                RUNNING.with_borrow(|structs| structs.describe(Holder::$holder, types))
            }
        }
    )+};
}

objects!(Item, Part, File);
