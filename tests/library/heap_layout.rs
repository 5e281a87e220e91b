//! Values take the space that the format promises, and read back as they were.

use proptest::prelude::*;
use smolsoup::heap::Heap;
use smolsoup::{Content, Dialect, Error, OwnedValue, Symbol, value};

use crate::strategies::{seeded, value as any_value};

fn size(value: &OwnedValue) -> usize {
    Heap::from_value(value).unwrap().used_bytes()
}

fn kinds(heap: &Heap) -> Vec<&'static str> {
    heap.blocks().unwrap().iter().filter(|block| block.is_live).map(|block| block.kind).collect()
}

fn count(heap: &Heap, kind: &str) -> usize {
    heap.blocks().unwrap().iter().filter(|block| block.kind == kind).count()
}

#[test]
fn a_block_has_a_two_byte_header_and_a_value_takes_four() {
    assert_eq!(size(&value!("four")), 6);
    assert_eq!(size(&value!([true, 1, "abc", null, [], {}, 2.5, -(1 << 30), false, ""])), 42);
    assert_eq!(size(&value!("x".repeat(2046))), 2 + 2046);
    assert_eq!(size(&value!("x".repeat(2047))), 6 + 2047);
}

#[test]
fn numbers_are_packed_in_the_narrowest_kind() {
    let cases = [
        (value!([0, 255]), "packed u8", 2 + 2),
        (value!([-128, 127]), "packed i8", 2 + 2),
        (value!([-1, 128]), "packed i16", 2 + 4),
        (value!([0, 32_768]), "packed i32", 2 + 8),
        (value!([0, 1_i64 << 31]), "packed i64", 2 + 16),
        (value!([0.1_f32, 1.0_f32]), "packed f32", 2 + 8),
        (value!([0.1, 1.0]), "packed f64", 2 + 16),
        (value!([1, null, 300]), "holey array", 2 + 3 + 1 + 4),
        (value!([1, 2.5]), "array", 2 + 8),
    ];
    for (array, kind, bytes) in cases {
        let heap = Heap::from_value(&array).unwrap();
        assert_eq!((kinds(&heap), heap.used_bytes()), (vec![kind], bytes));
        assert_eq!(heap.root().decode::<OwnedValue>().unwrap(), array);
    }
}

#[test]
fn a_write_widens_the_kind_and_it_is_narrow_again_once_it_can_be() {
    let mut heap = Heap::from_value(&[1, 2, 3]).unwrap();
    heap.set("[1]", &70_000).unwrap();
    assert_eq!(kinds(&heap), ["packed i32"]);
    heap.set("[1]", "text").unwrap();
    assert_eq!(kinds(&heap), ["string", "array"]);
    heap.set("[1]", &2).unwrap();
    heap.collect().unwrap();
    assert_eq!((kinds(&heap), heap.used_bytes()), (vec!["packed u8"], 5));
}

#[test]
fn a_vec_of_bytes_costs_a_byte_each_and_can_be_borrowed() {
    let bytes: Vec<u8> = (0..200_000_u32).map(|n| (n * 7) as u8).collect();
    let heap = Heap::from_value(&bytes).unwrap();
    assert_eq!(heap.used_bytes(), 6 + bytes.len());
    assert_eq!(heap.root().decode::<&[u8]>().unwrap(), bytes);
}

#[test]
fn long_arrays_of_every_form_read_back() {
    let forms: [fn(i64) -> OwnedValue; 4] = [
        |n| (n * n).into(),
        |n| (n % 7 != 0).then_some(n).into(),
        |n| if n < 70_000 { n.into() } else { (n as f64).into() },
        |n| n.to_string().into(),
    ];
    for form in forms {
        let array: OwnedValue = (0..100_000).map(form).collect();
        let mut heap = Heap::from_value(&array).unwrap();
        heap.collect().unwrap();
        assert_eq!(heap.root().decode::<OwnedValue>().unwrap(), array);
        assert_eq!(heap.root().get(99_999).decode::<OwnedValue>().unwrap(), form(99_999));
    }
}

#[test]
fn numbers_can_be_read_in_bulk_from_segments_too() {
    let mut numbers: Vec<i64> = (0..5000).collect();
    let mut heap = Heap::from_value(&numbers).unwrap();
    heap.set("[4000]", &i64::MIN).unwrap();
    numbers[4000] = i64::MIN;
    let array = heap.root().as_array().unwrap();
    assert_eq!(array.to_vec(), Some(numbers));
    assert_eq!(array.to_vec::<u16>(), None);
    assert_eq!(
        Heap::from_json("[1, null]").unwrap().root().as_array().unwrap().to_vec::<u8>(),
        None
    );
}

#[test]
fn equal_strings_share_a_block_even_from_before_the_heap_was_saved() {
    let heap = Heap::from_value(&["shared text"; 5]).unwrap();
    assert_eq!(count(&heap, "string"), 1);
    let mut heap = Heap::from_bytes(heap.to_bytes()).unwrap();
    heap.push("", "shared text").unwrap();
    heap.collect().unwrap();
    assert_eq!(count(&heap, "string"), 1);
}

#[test]
fn symbols_and_shapes_are_found_again_in_a_reopened_heap() {
    let mut heap = Heap::from_value(&[(); 0]).unwrap();
    let record = |n: usize| value!({(format!("key {n}")): Symbol(format!("symbol {n}"))});
    for round in 0..3 {
        for n in 0..40 {
            heap.push("", &record(n)).unwrap();
            heap.push("", &record(n)).unwrap();
            heap = Heap::from_bytes(heap.to_bytes()).unwrap();
        }
        assert_eq!((count(&heap, "shape"), count(&heap, "symbol")), (40, 40), "round {round}");
    }
}

#[test]
fn dicts_with_the_same_keys_share_a_shape_and_others_have_none() {
    let heap = Heap::from_json(r#"[{"x":1,"y":2},{"x":3,"y":4},{"x":5,"y":6},{"z":0}]"#).unwrap();
    assert_eq!((count(&heap, "shape"), count(&heap, "dict"), count(&heap, "map")), (1, 2, 2));
}

#[test]
fn the_collector_drops_dead_shapes_and_symbols() {
    let mut heap = Heap::from_value(&value!([{"x": 1}, {"x": Symbol("gone")}])).unwrap();
    heap.set("", &[1]).unwrap();
    heap.collect().unwrap();
    assert_eq!(heap.used_bytes(), 3);
}

#[test]
fn a_map_of_any_size_keeps_its_order_and_finds_each_key() {
    for len in [8, 9, 128, 129, 256, 257, 65_536, 65_537] {
        let keys: Vec<_> =
            (0..len).map(|n: u64| n.wrapping_mul(0x9E37_79B9_7F4A_7C15).to_string()).collect();
        let fields = keys.iter().zip(0..).map(|(key, n)| (key.clone(), OwnedValue::Int(n)));
        let heap = Heap::from_value(&OwnedValue::Dict(fields.collect())).unwrap();
        let dict = heap.root().as_dict().unwrap();
        assert!(dict.keys().eq(keys.iter().map(String::as_str)));
        assert!(keys.iter().zip(0..).all(|(key, n)| dict.get(key).as_i64() == Some(n)));
        assert!(dict.get("not there").is_missing());
    }
}

#[test]
fn bytes_that_are_no_heap_are_refused() {
    let saved = Heap::from_json(r#"{"name": "Ada"}"#).unwrap().to_bytes();
    let mut newer = saved.clone();
    newer[7] += 1;
    for bytes in [b"{}".to_vec(), saved[..saved.len() - 1].to_vec(), saved[..10].to_vec(), newer] {
        assert!(matches!(Heap::from_bytes(bytes), Err(Error::NotAHeap { .. })));
    }
}

#[test]
fn a_nan_keeps_its_bits() {
    let nan = f64::from_bits(0xFFF8_0000_0000_1234);
    let mut json = Vec::new();
    Heap::from_value(&nan).unwrap().root().write_json(Dialect::Typed, &mut json).unwrap();
    let heap = Heap::from_json_in(Dialect::Typed, json).unwrap();
    assert!(matches!(heap.root().content(), Content::F64(x) if x.to_bits() == nan.to_bits()));
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_value_survives_collection_saving_copying_and_typed_json(value in any_value()) {
        let mut heap = Heap::from_value(&value)?;
        prop_assert_eq!(&heap.root().decode::<OwnedValue>()?, &value);
        heap.collect()?;
        let heap = Heap::from_bytes(heap.to_bytes())?;
        let mut json = Vec::new();
        Heap::from_value(&heap.root())?.root().write_json(Dialect::Typed, &mut json)?;
        prop_assert_eq!(Heap::from_json_in(Dialect::Typed, json)?.root().decode::<OwnedValue>()?, value);
    }
}
