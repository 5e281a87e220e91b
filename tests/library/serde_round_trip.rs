//! Everything in serde's data model comes back equal, and a mismatch says where it is.

use std::collections::BTreeMap;
use std::fmt::Debug;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smolsoup::{Error, OwnedValue, Ref, Store, Weak, value};

use crate::fixtures::fill;
use crate::strategies::seeded;

macro_rules! types {
    ($($item:item)+) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)+};
}

/// Floats that are equal when their bits are.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Floats(f32, f64, Vec<f32>, Vec<Option<f64>>);

impl PartialEq for Floats {
    fn eq(&self, other: &Self) -> bool {
        let bits = |Self(a, b, c, d): &Self| {
            let c: Vec<_> = c.iter().map(|x| x.to_bits()).collect();
            (a.to_bits(), b.to_bits(), c, d.iter().map(|x| x.map(f64::to_bits)).collect::<Vec<_>>())
        };
        bits(self) == bits(other)
    }
}

types! {
    struct Unit;
    struct Newtype(Option<()>);
    #[derive(Eq, PartialOrd, Ord)]
    struct Key { x: i8, name: String }

    /// All but the 128-bit integers, which serde's buffers cannot hold.
    struct Plain {
        integers: (i8, i16, i32, i64, u8, u16, u32, u64),
        floats: Floats,
        text: (char, String, bool),
        bytes: std::ffi::CString,
        byte_list: Vec<u8>,
        nothing: ((), Unit, Newtype, [u8; 0]),
        options: Vec<Option<Option<Option<u8>>>>,
        by_integer: BTreeMap<i64, String>,
        by_struct: BTreeMap<Key, u8>,
        by_option: BTreeMap<Option<String>, ()>,
        by_char: BTreeMap<char, std::net::Ipv4Addr>,
    }

    enum External { Unit, Newtype(Box<Plain>), Tuple(i128, u128), Struct { wide: Vec<i128> }, Empty(()) }
    #[serde(tag = "type")]
    enum Internal { Unit, Newtype(Box<Plain>), Struct { n: u64 } }
    #[serde(tag = "type", content = "contents")]
    enum Adjacent { Unit, Newtype(Box<Plain>), Tuple(u128, char) }
    #[serde(untagged)]
    enum Untagged { Number(u64), Text(String), Plain(Box<Plain>), Unit }
    struct Flattened { id: u8, #[serde(flatten)] plain: Plain, #[serde(flatten)] rest: BTreeMap<String, u64> }

    #[serde(untagged)]
    enum LinkFirst { Link(Ref), Weak(Weak), Other(OwnedValue) }
    #[serde(untagged)]
    enum LinkLast { Int(u64), Text(String), Bytes(Vec<u8>), Map(BTreeMap<String, String>), Link(Ref) }
    struct Holder { #[serde(flatten)] inner: Inner }
    struct Inner { first: LinkFirst, last: LinkLast, by_link: BTreeMap<Ref, u8> }
}

fn floats() -> impl Strategy<Value = Floats> {
    let f32s = || prop_oneof![any::<u32>().prop_map(f32::from_bits), Just(f32::NAN), Just(-0.0)];
    let f64s = || prop_oneof![any::<u64>().prop_map(f64::from_bits), Just(f64::NAN), Just(-0.0)];
    (f32s(), f64s(), vec(f32s(), 0..3), vec(proptest::option::of(f64s()), 0..3))
        .prop_map(|(a, b, c, d)| Floats(a, b, c, d))
}

prop_compose! {
    fn plain()(
        integers in any::<(i8, i16, i32, i64, u8, u16, u32, u64)>(),
        (text, bytes) in any::<((char, String, bool), std::ffi::CString)>(),
        (byte_list, newtype) in any::<(Vec<u8>, Option<()>)>(),
        options in any::<Vec<Option<Option<Option<u8>>>>>(),
        floats in floats(),
        by_integer in btree_map(any::<i64>(), ".{0,5}", 0..3),
        by_struct in btree_map((any::<i8>(), ".{0,5}").prop_map(|(x, name)| Key { x, name }), any::<u8>(), 0..3),
        by_option in btree_map(proptest::option::of(".{0,5}"), Just(()), 0..3),
        by_char in btree_map(any::<char>(), any::<std::net::Ipv4Addr>(), 0..3),
    ) -> Plain {
        let nothing = ((), Unit, Newtype(newtype), []);
        Plain { integers, floats, text, bytes, byte_list, nothing, options, by_integer, by_struct, by_option, by_char }
    }
}

/// Through a commit and a collection.
fn assert_comes_back<T: Serialize + DeserializeOwned + PartialEq + Debug>(
    store: &Store,
    values: Vec<T>,
) {
    let mut tx = store.write().unwrap();
    let soup = tx.soup("values").unwrap();
    tx.clear_soup(soup).unwrap();
    let references: Vec<_> =
        values.iter().map(|value| tx.add_checked(soup, value).unwrap()).collect();
    tx.commit_and_compact().unwrap();
    let snapshot = store.read().unwrap();
    assert_eq!(
        references.iter().map(|&entry| snapshot.load(entry).unwrap().unwrap()).collect::<Vec<T>>(),
        values
    );
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_type_and_enum_representation_comes_back_equal(
        plain in plain(),
        (signed, unsigned, wide, n, letter) in any::<(i128, u128, Vec<i128>, u64, char)>(),
    ) {
        let store = &Store::temporary()?;
        let boxed = || Box::new(plain.clone());
        assert_comes_back(store, vec![
            External::Unit, External::Newtype(boxed()), External::Tuple(signed, unsigned), External::Struct { wide }, External::Empty(()),
        ]);
        assert_comes_back(store, vec![Internal::Unit, Internal::Newtype(boxed()), Internal::Struct { n }]);
        assert_comes_back(store, vec![Adjacent::Unit, Adjacent::Newtype(boxed()), Adjacent::Tuple(unsigned, letter)]);
        assert_comes_back(store, vec![Untagged::Number(n), Untagged::Text(letter.into()), Untagged::Plain(boxed()), Untagged::Unit]);
        assert_comes_back(store, vec![Flattened { id: 1, plain: plain.clone(), rest: [("extra".into(), n)].into() }]);
        assert_comes_back(store, vec![None, Some(None), Some(Some(()))]);
    }
}

#[test]
fn a_checked_write_catches_what_serde_cannot_bring_back() {
    types! {
        struct Wide { n: u128 }
        struct Flat { #[serde(flatten)] wide: Wide }
        #[serde(tag = "type")]
        enum Tagged { Wide { n: i128 } }
        #[serde(untagged)]
        enum Overlapping { Small(u32), Large(u64) }
    }
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let soup = tx.soup::<()>("values").unwrap();
    let results = [
        tx.add_checked(soup.cast(), &Flat { wide: Wide { n: u128::MAX } }).map(drop),
        tx.add_checked(soup.cast(), &Tagged::Wide { n: 1 }).map(drop),
        tx.add_checked(soup.cast(), &Overlapping::Large(1)).map(drop),
    ];
    assert!(
        results.iter().all(|result| matches!(result, Err(Error::NoRoundTrip { .. }))),
        "{results:?}"
    );
    assert_eq!(tx.count(soup).unwrap(), 0);
    tx.add_checked(soup.cast(), &vec![f64::NAN]).unwrap();
}

#[test]
fn a_buffered_reference_is_still_one_and_keeps_its_target_alive() {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let [a, b, c] = [1, 2, 3].map(|n| tx.add_loose(&value!(n)).unwrap());
    let holder = Holder {
        inner: Inner {
            first: LinkFirst::Link(a),
            last: LinkLast::Link(b),
            by_link: [(c, 0)].into(),
        },
    };
    tx.set_root("holder", &holder).unwrap();
    assert_eq!(tx.collect().unwrap(), 0);
    assert_eq!(tx.root("holder").unwrap().decode::<Holder>().unwrap(), holder);
    tx.set_root("weak", &a.downgrade()).unwrap();
    assert_eq!(
        tx.root("weak").unwrap().decode::<LinkFirst>().unwrap(),
        LinkFirst::Weak(a.downgrade())
    );
}

#[test]
fn nothing_else_is_ever_taken_for_a_reference() {
    let store = Store::temporary().unwrap();
    fill(&store, 1);
    let mut tx = store.write().unwrap();
    let lookalikes = [
        value!(1),
        value!("people/1"),
        value!({"$ref": "people/1"}),
        value!({"$smolsoup::Ref": "people/1"}),
        value!(["people/1"]),
        OwnedValue::Blob(vec![0; 25]),
    ];
    for lookalike in lookalikes {
        tx.set_root("value", &lookalike).unwrap();
        let stored = tx.root("value").unwrap();
        assert!(stored.decode::<Ref>().is_err() && stored.as_reference().is_none());
        assert_eq!(stored.decode::<LinkFirst>().unwrap(), LinkFirst::Other(lookalike));
    }
}

#[test]
fn fields_can_be_added_dropped_reordered_and_borrowed() {
    #[derive(Deserialize, Debug, PartialEq)]
    struct Newer<'a> {
        bytes: &'a [u8],
        #[serde(default)]
        added: u8,
        also_added: Option<bool>,
        name: &'a str,
        score: f64,
    }
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let old = tx
        .add_loose(
            &value!({"name": "Ada", "dropped": {"x": [1]}, "score": 3, "bytes": vec![1_u8, 2]}),
        )
        .unwrap();
    let expected = Newer { bytes: &[1, 2], added: 0, also_added: None, name: "Ada", score: 3.0 };
    assert_eq!(tx.entry(old).unwrap().decode::<Newer>().unwrap(), expected);
}

#[test]
fn a_mismatch_names_the_entry_the_path_and_both_types() {
    types! {
        struct Team { members: Vec<Member> }
        struct Member { address: Address }
        struct Address { zip: u32 }
        struct Endless(Option<Box<Endless>>);
    }
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let teams = tx.soup("teams").unwrap();
    let team = tx
        .add(teams, &value!({"members": [{"address": {"zip": 1}}, {"address": {"zip": "N1"}}]}))
        .unwrap();
    assert_eq!(
        tx.load(team.cast::<Team>()).unwrap_err().to_string(),
        r#"teams/1, at members[1].address.zip: expected u32, found string "N1""#,
    );
    tx.remove_at(team, "members[0].address.zip").unwrap();
    assert_eq!(
        tx.load(team.cast::<Team>()).unwrap_err().to_string(),
        "teams/1, at members[0].address: missing field `zip`"
    );
    assert!(tx.load(team.cast::<Endless>()).is_err());
}
