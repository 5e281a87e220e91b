//! A reference stays one inside a newtype, where serde buffers it, and no newtype takes it apart.

use serde::{Deserialize, Serialize};
use smolsoup::{OwnedValue, Ref, Store, Weak, value};

macro_rules! types {
    ($($item:item)+) => {$(#[derive(Debug, PartialEq, Serialize, Deserialize)] $item)+};
}

types! {
    struct Id(Ref);
    struct MaybeId(Option<Id>);
    struct Cached(Weak);
    struct Extra(OwnedValue);
    struct Links { id: Id, maybe: MaybeId, cached: Cached, extra: Extra, list: Vec<Id> }
    struct Flattened { #[serde(flatten)] links: Links }
    #[serde(tag = "type")]
    enum Tagged { Plain { links: Links }, BufferedTwice(Flattened) }

    struct Name(String);
    struct Data(Bytes);
    #[serde(untagged)]
    enum Target { Name(Name), Data(Data), Id(Id) }
}

/// Takes any bytes, as `serde_bytes::ByteBuf` does.
#[derive(Debug, PartialEq, Serialize)]
struct Bytes(Vec<u8>);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match OwnedValue::deserialize(deserializer)? {
            OwnedValue::Blob(bytes) => Ok(Self(bytes)),
            _ => Err(serde::de::Error::custom("expected bytes")),
        }
    }
}

fn links(to: Ref) -> Links {
    let maybe = MaybeId(Some(Id(to)));
    let cached = Cached(to.downgrade());
    Links { id: Id(to), maybe, cached, extra: Extra(to.into()), list: vec![Id(to)] }
}

#[test]
fn a_newtype_around_a_buffered_reference_comes_back_equal() {
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let to = tx.add_loose(&value!(1)).unwrap();
    tx.check_round_trip(&links(to)).unwrap();
    tx.check_round_trip(&Flattened { links: links(to) }).unwrap();
    tx.check_round_trip(&Tagged::Plain { links: links(to) }).unwrap();
    tx.check_round_trip(&Tagged::BufferedTwice(Flattened { links: links(to) })).unwrap();
}

#[test]
fn an_earlier_untagged_variant_does_not_take_a_reference_for_text_or_bytes() {
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let to = tx.add_loose(&value!(1)).unwrap();
    tx.set_root("target", &to).unwrap();
    assert_eq!(tx.root("target").unwrap().decode::<Target>().unwrap(), Target::Id(Id(to)));
}
