//! Random values, the same on every run.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use smolsoup::OwnedValue;

/// `PROPTEST_CASES` asks for a longer run.
pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |text| text.parse().unwrap());
    let rng_seed = RngSeed::Fixed(1993);
    let failure_persistence = None;
    ProptestConfig {
        cases,
        rng_seed,
        failure_persistence,
        max_shrink_time: 20_000,
        ..Default::default()
    }
}

/// Few enough that dicts share shapes, with long ones that differ only at their ends.
pub fn key() -> impl Strategy<Value = String> + Clone {
    let keys =
        ["a", "b", "name", "", "seven_7", "a long key 1", "a long key 2", "$ref", "$$blob", "é.\0"];
    proptest::sample::select(keys.to_vec()).prop_map(String::from)
}

pub fn integer() -> impl Strategy<Value = i64> + Clone {
    (any::<i64>(), 0..64_u32).prop_map(|(n, shift)| n >> shift)
}

/// NaN is left out, so that values equal themselves.
pub fn scalar() -> impl Strategy<Value = OwnedValue> + Clone {
    prop_oneof![
        Just(OwnedValue::Null),
        (1..4_u8).prop_map(OwnedValue::SomeNull),
        any::<bool>().prop_map(OwnedValue::Bool),
        integer().prop_map(OwnedValue::Int),
        (any::<u128>(), any::<bool>()).prop_map(|(n, minus)| {
            OwnedValue::BigInt(format!("{}9{n:020}", if minus { "-" } else { "" }))
        }),
        any::<f32>().prop_map(OwnedValue::F32),
        any::<f64>().prop_map(OwnedValue::F64),
        (-8..8).prop_map(|n| OwnedValue::F64(f64::from(n) / 4.0)),
        key().prop_map(OwnedValue::String),
        vec(any::<char>(), 0..12).prop_map(|text| OwnedValue::String(text.into_iter().collect())),
        (0..3_usize).prop_map(|n| OwnedValue::String("long ".repeat(60 + 200 * n))),
        key().prop_map(OwnedValue::Symbol),
        vec(any::<u8>(), 0..20).prop_map(OwnedValue::Blob),
    ]
}

pub fn value() -> impl Strategy<Value = OwnedValue> + Clone {
    let numbers = prop_oneof![
        vec(proptest::option::weighted(0.9, integer()), 0..20).prop_map(OwnedValue::from),
        vec(proptest::option::weighted(0.9, any::<f64>()), 0..6).prop_map(OwnedValue::from),
        vec(any::<u8>(), 0..20).prop_map(OwnedValue::from),
    ];
    prop_oneof![4 => scalar(), 1 => numbers].prop_recursive(3, 24, 5, |inner| {
        prop_oneof![
            3 => vec(inner.clone(), 0..5).prop_map(OwnedValue::Array),
            5 => btree_map(key(), inner.clone(), 0..10)
                .prop_map(|fields| OwnedValue::Dict(fields.into_iter().rev().collect())),
            1 => btree_map(integer(), inner, 1..4)
                .prop_map(|map| OwnedValue::Pairs(map.into_iter().map(|(k, v)| (k.into(), v)).collect())),
        ]
    })
}
