//! The kind of a type that does not derive `Object`, or of a field that has its own functions for serde.
//!
//! Such a type may refuse values by rules of its own, so its kind carries a check that only the program can make.

use std::fmt::Debug;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use typed_arena::Arena;

use super::behaviour::Behaviour;
use super::cache::cached;
use super::describe::Types;
use super::form::{self, Coded};
use super::known::primitive;
use super::probe::Shows;
use super::sample::{coded_numbers, sample, with_value_at};
use super::trace::Tracing;
use super::tracer::{TypeToTrace, Way};
use crate::heap::{Detached, Path, Reading, Step};
use crate::model::OwnedValue;
use crate::schema::Described;
use crate::schema::codec::{Codec, Loading, Witness, numbers_in, probing, typed_json};
use crate::schema::kind::{Checked, InProgram, Kind};

fn loading<T: DeserializeOwned>() -> Codec {
    let load: Loading<()> = |value| value.decode::<T>().map(drop);
    Codec { load, rewrite: None, serialize: None, debug: None }
}

fn storing<T: Serialize + DeserializeOwned>() -> Codec {
    Codec { rewrite: Some(|value| Detached::of(&value.decode::<T>()?)), ..loading::<T>() }
}

/// What is known of a type beside its codec.
#[derive(Clone, Copy)]
enum Role {
    Value,
    /// It can be built from any elements, so it has no rules of its own.
    Collection,
    /// A field's functions for serde, with what the field's type has of its own.
    Functions(Option<OwnSerde>),
}

/// The `Deserialize` of a type that is stored by other functions.
#[derive(Clone, Copy)]
pub struct OwnSerde {
    reading: fn() -> Reading,
    /// Loads a value by that, and writes it by the functions.
    encode: Loading<Detached>,
}

impl OwnSerde {
    pub(super) fn of<T: DeserializeOwned, C: form::Codec<T>>() -> Self {
        let encode: Loading<Detached> =
            |value| Detached::of(&Coded::<T, C>(value.decode()?, PhantomData));
        Self { reading: reading_of::<T>, encode }
    }

    /// What the functions write for the value that a probe loads as.
    fn encoded(self, probe: &str) -> Option<String> {
        let stored = Detached::of_json(probe).ok()?;
        let form = || probing(|| typed_json((self.encode)(stored.value())?.value()));
        // A codec that encrypts writes another form each time.
        form().filter(|first| form().as_ref() == Some(first))
    }
}

pub(super) fn loaded<T: DeserializeOwned>(types: &mut Types) -> Kind {
    traced::<T>(types, loading::<T>(), Role::Value)
}

/// The kind of a type that is stored as another, or by its own code.
pub fn stored<T: Serialize + DeserializeOwned>(types: &mut Types) -> Kind {
    traced::<T>(types, storing::<T>(), Role::Value)
}

pub(super) fn printed<T: Serialize + DeserializeOwned + Debug>(types: &mut Types) -> Kind {
    let debug: Loading<String> = |value| Ok(format!("{:?}", value.decode::<T>()?));
    traced::<T>(types, Codec { debug: Some(debug), ..storing::<T>() }, Role::Value)
}

pub(super) fn collection<T: Serialize + DeserializeOwned>(types: &mut Types) -> Kind {
    traced::<T>(types, storing::<T>(), Role::Collection)
}

pub(super) fn known_or_traced<T: Serialize + DeserializeOwned>(types: &mut Types) -> Kind {
    types.known(typeid::of::<T>()).unwrap_or_else(|| stored::<T>(types))
}

/// The kind of a field of the type `T` that the program's own functions write and read.
pub fn coded<T, C: form::Codec<T>>(types: &mut Types, shows: Shows) -> Kind {
    let codec =
        Codec { serialize: shows.serialize, debug: shows.debug, ..storing::<Coded<T, C>>() };
    traced::<Coded<T, C>>(types, codec, Role::Functions(shows.own))
}

/// The kind of a type that only its own code can check, though its structure is known. `forms` are some that it loads.
pub fn untraced<T: Serialize + DeserializeOwned>(forms: &[&str], structure: Option<Kind>) -> Kind {
    let witnesses = forms.iter().map(|&form| Witness { form: form.into(), ..Witness::default() });
    Kind::Checked(Box::new(Checked {
        inside: structure.unwrap_or(Kind::Any),
        witnesses: Some(witnesses.collect()),
        is_opaque: false,
        codec: InProgram(Some(storing::<T>())),
    }))
}

/// How the values of a type compare, as far as loading them shows.
pub(in crate::api) fn reading_of<T: DeserializeOwned>() -> Reading {
    let id = typeid::of::<T>();
    if primitive(id).is_some() {
        return Reading::Plain;
    }
    let probe = || {
        let forms = Arena::new();
        let subject = TypeToTrace::of::<T>();
        let asked = subject.trace(Way::default()).asked;
        Behaviour::new(subject, asked, &forms, None).reading().clone()
    };
    cached(id, 0, probe).clone()
}

/// The same by all that a description would say, which has the ranks of variants too. `None` if equal values of the type
/// can be stored in several ways.
pub(in crate::api) fn reading_as_a_key<T: DeserializeOwned>() -> Option<Reading> {
    let describe = || {
        let mut types = Types::default();
        let id = typeid::of::<T>();
        let kind = types.known(id).unwrap_or_else(|| loaded::<T>(&mut types));
        let described = types.described(&kind);
        (!described.has_many_spellings()).then(|| described.reading().clone())
    };
    cached(typeid::of::<T>(), 0, describe).clone()
}

fn traced<T: DeserializeOwned>(types: &mut Types, codec: Codec, role: Role) -> Kind {
    let forms = Arena::new();
    describe(
        Tracing { types, forms: &forms, has_traced_inside: false },
        TypeToTrace::of::<T>(),
        codec,
        role,
    )
}

fn describe<'de>(
    mut tracing: Tracing<'_, 'de>,
    subject: TypeToTrace<'de>,
    codec: Codec,
    role: Role,
) -> Kind {
    let traced = tracing.trace(subject, Some(codec));
    let mut reading = traced.behaviour.reading().clone();
    let mut checked = match &traced.structure {
        None => traced.behaviour.leaf(),
        Some(structure) => {
            let own = tracing.types.described(structure);
            if let (Role::Collection, false) = (role, tracing.has_traced_inside)
                && let Some(kind) = plain_collection(own, codec)
            {
                return traced.with_outer_option(kind);
            }
            let witnesses = Some(inner_witnesses(own, codec).unwrap_or_default());
            Checked {
                inside: structure.clone(),
                witnesses,
                is_opaque: false,
                codec: InProgram(Some(codec)),
            }
        }
    };
    let has_format = matches!(checked.inside, Kind::Text(format) if !format.corners().is_empty());
    if let (Role::Functions(own), false) = (role, has_format) {
        let witnesses = checked.witnesses.get_or_insert_default();
        if let Some(structure) = &traced.structure {
            witnesses.extend(traced.behaviour.witnesses());
            witnesses.extend(sample_witness(tracing.types.described(structure), codec));
        }
        if let Some(own) = own {
            add_encoded_witnesses(witnesses, own, codec);
            let is_unreadable =
                reading == Reading::Plain && matches!(checked.inside, Kind::Text(_));
            // Such text compares as text, unless one instant has several. To compare those is an error.
            if !is_unreadable || writes_offsets(own) {
                reading =
                    Some((own.reading)()).filter(|own| *own != Reading::Plain).unwrap_or(reading);
            }
        }
    }
    checked.inside = traced.with_inner_options(checked.inside);
    traced.with_outer_option(Kind::Checked(checked.into()).ordered(reading))
}

/// The kind of a collection that needs no check of its own. It is a set if it keeps only one of two equal elements.
fn plain_collection(own: Described<'_>, codec: Codec) -> Option<Kind> {
    let Kind::Array { element, .. } = own.kind else {
        return Some(own.kind.clone()).filter(|kind| matches!(kind, Kind::Map { .. }));
    };
    let twice = Detached::of(&vec![sample(own.at(element))?; 2]).ok()?;
    let rewrite = codec.rewrite?;
    let is_set = probing(|| rewrite(twice.value()))?.value().as_array()?.len() == 1;
    Some(Kind::Array { element: element.clone(), len: None, is_set })
}

/// Whether a codec writes one instant in two ways, if it is given it with two offsets.
fn writes_offsets(own: OwnSerde) -> bool {
    const SAME_INSTANTS: [[&str; 2]; 3] = [
        [r#""2027-01-02T09:00:00+01:00""#, r#""2027-01-02T10:00:00+02:00""#],
        [r#""2027-01-02T09:00:00+01:00[+01:00]""#, r#""2027-01-02T10:00:00+02:00[+02:00]""#],
        ["[2027,2,9,0,0,0,1,0,0]", "[2027,2,10,0,0,0,2,0,0]"],
    ];
    SAME_INSTANTS.into_iter().any(|forms| {
        matches!(forms.map(|form| own.encoded(form)), [Some(one), Some(other)] if one != other)
    })
}

/// The witness of a container of plain values. One with a struct in it would change with each field of that.
fn sample_witness(own: Described<'_>, codec: Codec) -> Option<Witness> {
    let is_plain =
        own.places().iter().all(|place| !matches!(place.kind, Kind::Record(_) | Kind::Enum(_)));
    let sample = Detached::of(&sample(own).filter(|_| is_plain)?).ok()?;
    codec.witness(&typed_json(sample.value()).ok()?)
}

/// A format of a codec's own is one that no probe has. So the codec is asked to write some values.
fn add_encoded_witnesses(witnesses: &mut Vec<Witness>, own: OwnSerde, codec: Codec) {
    const MAX_ADDED: usize = 4;
    for form in Behaviour::all_probes().filter_map(|probe| own.encoded(probe)).take(MAX_ADDED) {
        if witnesses.iter().all(|witness| witness.form != form) {
            witnesses.extend(codec.witness(&form));
        }
    }
}

/// Witnesses of the codecs inside a foreign struct, which cannot be called alone. Each is the part of what the
/// struct prints that changes with one number.
fn inner_witnesses(own: Described<'_>, codec: Codec) -> Option<Vec<Witness>> {
    const NUMBERS: [i64; 2] = [1_234_567_891, 7];
    let debug = codec.debug?;
    let base = sample(own)?;
    let ways = coded_numbers(own, &base);
    let printed = |value: &OwnedValue| {
        let stored = Detached::of(value).ok()?;
        let print = || probing(|| debug(stored.value()));
        print().filter(|first| print().as_ref() == Some(first)).map(|text| numbers_in(&text))
    };
    let before = ways.first().and_then(|_| printed(&base))?;
    let witness = |way: &Vec<Step<'_>>| {
        let changed =
            |number: i64| Some((number, printed(&with_value_at(&base, way, number.into())?)?));
        let (number, after) = NUMBERS.into_iter().find_map(changed)?;
        let start = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
        let ends = before[start..].iter().rev().zip(after[start..].iter().rev());
        let end = after.len() - ends.take_while(|(a, b)| a == b).count();
        Some(Witness {
            path: Path::from_iter(way.iter().copied()).to_string(),
            form: number.to_string(),
            digits: Some(after[start..end].join(" ")),
            ..Witness::default()
        })
    };
    Some(ways.iter().filter(|way| !way.is_empty()).filter_map(witness).collect())
}
