//! Wrong bytes never cause a panic or a hang.

use proptest::collection::vec;
use proptest::prelude::*;
use smolsoup::heap::Heap;
use smolsoup::{Error, OwnedValue, value};

use crate::strategies::{seeded, value as any_value};

const HEADER_BYTES: usize = 20;

/// A saved heap whose root is the block at offset 0.
fn saved(body: &[u8]) -> Vec<u8> {
    let mut bytes = Heap::new().to_bytes();
    bytes[8..12].copy_from_slice(&(body.len() as u32).to_le_bytes());
    bytes[12..16].fill(0);
    [&bytes, body].concat()
}

/// An array of two pointers to the block that starts `distance` bytes after this one.
fn pair_of_pointers(distance: i32) -> Vec<u8> {
    let pointer = |from: i32| ((distance - from) << 2).to_le_bytes();
    [&(8_u16 << 5 | 15).to_le_bytes()[..], &pointer(2), &pointer(6)].concat()
}

#[test]
fn a_cycle_is_refused() {
    assert!(matches!(Heap::from_bytes(saved(&pair_of_pointers(0))), Err(Error::Malformed { .. })));
}

#[test]
fn shared_containers_are_refused_before_they_multiply() {
    let one_byte_array = [&(1_u16 << 5 | 16).to_le_bytes()[..], &[7]].concat();
    let heap = |levels| {
        Heap::from_bytes(saved(
            &[pair_of_pointers(10).repeat(levels), one_byte_array.clone()].concat(),
        ))
    };
    assert_eq!(heap(0).unwrap().root().to_json().unwrap(), "[7]");
    assert!(matches!(heap(200), Err(Error::Malformed { .. })));
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_damaged_heap_is_refused_or_fully_usable(
        value in any_value(),
        damages in vec(vec((any::<usize>(), any::<u8>()), 1..4), 40),
    ) {
        let map = OwnedValue::Dict((0..260).map(|n| (n.to_string(), OwnedValue::Null)).collect());
        let mut heap = Heap::from_value(&value!([value.clone(), value, map]))?;
        heap.set("[2].7", &1)?;
        heap.collect()?;
        for damage in damages {
            let mut bytes = heap.to_bytes();
            let len = bytes.len();
            for (at, byte) in damage {
                // Mostly near the start, where the structure is.
                bytes[HEADER_BYTES - 8 + at % (len - HEADER_BYTES) / (1 + at % 7)] = byte;
            }
            if let Ok(mut heap) = Heap::from_bytes(bytes) {
                let json = heap.root().to_json()?;
                _ = heap.blocks();
                if heap.collect().is_ok() {
                    prop_assert_eq!(heap.root().to_json()?, json);
                }
                _ = (heap.set("[2].new", &1), heap.remove("[2].9"), heap.push("[0]", &1));
            }
        }
    }
}
