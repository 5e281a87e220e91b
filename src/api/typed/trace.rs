//! The structure of a foreign type, from runs of the [tracer](super::tracer).

use typed_arena::Arena;

use super::behaviour::Behaviour;
use super::describe::Types;
use super::registry::{is_generic_with_attributes, with_attributes_in};
use super::sample::sample;
use super::tracer::{Asked, Layer, Trace, TypeToTrace, Way};
use crate::heap::{Detached, Reading};
use crate::model::Strength;
use crate::schema::codec::Codec;
use crate::schema::kind::{Enum, Kind, Member, Record, Tagging, Variant};

pub(super) struct Tracing<'t, 'de> {
    pub(super) types: &'t mut Types,
    /// Keeps the values that types are given, which they may borrow from.
    pub(super) forms: &'de Arena<Detached>,
    /// Whether it has come upon a type inside the outermost that it had to trace too.
    pub(super) has_traced_inside: bool,
}

pub(super) struct Traced<'de> {
    /// Whether it is an `Option` itself, and so may be missing.
    pub(super) is_option: bool,
    /// `None` for a leaf.
    pub(super) structure: Option<Kind>,
    pub(super) behaviour: Behaviour<'de>,
    /// Whether there is an option inside a newtype, or inside the first.
    has_inner_option: bool,
}

impl Traced<'_> {
    /// `kind` with the options that lie inside the type.
    pub(super) fn with_inner_options(&self, kind: Kind) -> Kind {
        if self.has_inner_option { Kind::Optional(kind.into()) } else { kind }
    }

    pub(super) fn with_outer_option(&self, kind: Kind) -> Kind {
        if self.is_option { Kind::Optional(kind.into()) } else { kind }
    }
}

impl<'de> Tracing<'_, 'de> {
    pub(super) fn trace(&mut self, subject: TypeToTrace<'de>, codec: Option<Codec>) -> Traced<'de> {
        let trace = subject.trace(Way::default());
        let behaviour = Behaviour::new(subject, trace.asked, self.forms, codec);
        let is_recursive = self.types.tracing.iter().filter(|id| **id == subject.id).count() > 1;
        // The time crate's types ask for tuples, which are no more than their spelling.
        let structure = if is_recursive || *behaviour.reading() != Reading::Plain {
            None
        } else {
            self.types.tracing.push(subject.id);
            let structure = self.structure(subject, &trace);
            self.types.tracing.pop();
            structure
        };
        let is_unseen = structure.is_none() && !is_recursive && !behaviour.asks_for_a_scalar();
        if is_unseen && !self.types.is_partial {
            self.refuse_hidden_attributes(subject);
        }
        let is_option = trace.layers.first() == Some(&Layer::Option);
        let has_inner_option = trace.layers.iter().skip(1).any(|layer| *layer == Layer::Option);
        Traced { is_option, structure, behaviour, has_inner_option }
    }

    fn refuse_hidden_attributes(&mut self, subject: TypeToTrace<'de>) {
        if let Some(inside) = with_attributes_in(subject.name) {
            let outer = subject.name;
            self.types.note_problem(format_args!(
                "the attributes of `{inside}` cannot take effect inside `{outer}`; derive `Object` for that type"
            ));
        }
    }

    /// The kind of a field, an element or a variant's content.
    fn inner(&mut self, subject: TypeToTrace<'de>) -> Kind {
        if let Some(kind) = self.types.known(subject.id) {
            return kind;
        }
        self.has_traced_inside = true;
        let traced = self.trace(subject, None);
        let kind = match &traced.structure {
            Some(structure) => traced.with_inner_options(structure.clone()),
            None => {
                let mut leaf = traced.behaviour.leaf();
                let reading = traced.behaviour.reading();
                leaf.inside = traced.with_inner_options(leaf.inside);
                Kind::Checked(leaf.into()).ordered(reading.clone())
            }
        };
        traced.with_outer_option(kind)
    }

    fn structure(&mut self, subject: TypeToTrace<'de>, trace: &Trace<'de>) -> Option<Kind> {
        let mut innermost = None;
        for layer in &trace.layers {
            let Layer::Type(id, name) = *layer else { continue };
            innermost = Some(id);
            if let Asked::Reference(strength) = trace.asked
                && Some(layer) == trace.layers.last()
            {
                let known = self.types.known(id).filter(|_| id != subject.id);
                let inside =
                    if let Some(Kind::Reference { inside, .. }) = known { inside } else { None };
                return Some(Kind::Reference {
                    target: None,
                    is_weak: strength == Strength::Weak,
                    inside,
                });
            } else if id != subject.id
                && let Some(kind) = self.types.derived(id)
            {
                return Some(kind);
            } else if is_generic_with_attributes(name) && !self.types.is_partial {
                self.types.note_problem(format_args!(
                    "the attributes of `{name}` cannot be found where it is a type parameter; make it a field of a struct that derives `Object`"
                ));
            }
        }
        match trace.asked {
            Asked::Enum(names) => self.listed(innermost?, |own| own.variants(subject, names)),
            Asked::Struct(names) if has_named_fields(subject, None, names) => {
                self.listed(innermost?, |own| own.record(subject, None, names))
            }
            Asked::Tuple(len) => self.tuple(subject, None, len),
            Asked::Sequence => Some(Kind::array(self.inner(*trace.inside.first()?), None)),
            Asked::Map => {
                let [key, value] = trace.inside[..] else { return None };
                Some(Kind::Map { key: self.inner(key).into(), value: self.inner(value).into() })
            }
            _ => None,
        }
    }

    fn listed(
        &mut self,
        id: std::any::TypeId,
        describe: impl FnOnce(&mut Tracing<'_, 'de>) -> Kind,
    ) -> Option<Kind> {
        self.has_traced_inside = true;
        let forms = self.forms;
        Some(self.types.listed((id, true), |types, _| {
            describe(&mut Tracing { types, forms, has_traced_inside: true })
        }))
    }

    fn record(
        &mut self,
        subject: TypeToTrace<'de>,
        variant: Option<&'static str>,
        names: &[&'static str],
    ) -> Kind {
        let mut record = Record { is_traced: true, ..Record::default() };
        for &name in names {
            let field = field_of(subject, variant, name);
            let kind = field.map_or(Kind::Any, |field| self.inner(field));
            record.members.push(Member::optional(name, kind));
        }
        Kind::Record(record)
    }

    /// An element is reached only past those before it, so each of those needs a value.
    fn tuple(
        &mut self,
        subject: TypeToTrace<'de>,
        variant: Option<&'static str>,
        len: usize,
    ) -> Option<Kind> {
        const MAX_LEN: usize = 64;
        let mut kinds = Vec::new();
        let mut earlier = Vec::new();
        for _ in 0..Some(len).filter(|len| *len <= MAX_LEN)? {
            let trace = subject.trace(Way { variant, field: None, earlier: &earlier });
            let kind = self.inner(*trace.inside.first()?);
            if let Some(value) = sample(self.types.described(&kind)) {
                earlier.push(self.forms.alloc(Detached::of(&value).ok()?).value());
            } else if kinds.len() + 1 < len {
                return None;
            }
            kinds.push(kind);
        }
        Some(Kind::Tuple(kinds))
    }

    fn variants(&mut self, subject: TypeToTrace<'de>, names: &[&'static str]) -> Kind {
        let mut variants = Vec::new();
        for &name in names {
            let trace = subject.trace(Way { variant: Some(name), ..Way::default() });
            let content = match (trace.asked, trace.inside.first()) {
                (Asked::Unit, _) => None,
                (Asked::Content, Some(&content)) => Some(self.inner(content)),
                (Asked::Struct(fields), _) => Some(self.record(subject, Some(name), fields)),
                (Asked::Tuple(len), _) => self.tuple(subject, Some(name), len).or(Some(Kind::Any)),
                _ => Some(Kind::Any),
            };
            variants.push(Variant { name: name.into(), former_names: Vec::new(), content });
        }
        Kind::Enum(Enum { tagging: Tagging::External, variants, is_traced: true })
    }
}

fn field_of<'de>(
    subject: TypeToTrace<'de>,
    variant: Option<&'static str>,
    name: &'static str,
) -> Option<TypeToTrace<'de>> {
    subject.trace(Way { variant, field: Some(name), earlier: &[] }).inside.first().copied()
}

/// An enum with its tag beside its content asks for a struct too, and does not say what its fields hold.
fn has_named_fields(
    subject: TypeToTrace<'_>,
    variant: Option<&'static str>,
    names: &[&'static str],
) -> bool {
    names.iter().all(|name| field_of(subject, variant, name).is_some())
}
