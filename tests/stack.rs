//! The stack that the manual says the deepest values need.
//!
//! This test belongs to the library's own package, so that it is optimized. It is alone in its process, since glibc
//! would give its thread the larger stack of one that has ended.

use smolsoup::{Dialect, MAX_DEPTH, OwnedValue, Soup, Store};

#[test]
fn the_deepest_value_can_be_updated_on_the_default_stack_of_a_thread() {
    let nested = |[open, close]: [&str; 2], core: u8| {
        format!("{}{core}{}", open.repeat(MAX_DEPTH), close.repeat(MAX_DEPTH))
    };
    let work = move || {
        let mut tx = Store::options().tiny_page_size(4096).temporary().unwrap().write().unwrap();
        let soup: Soup = tx.soup("deep").unwrap();
        for brackets in [["[", "]"], ["{\"a\":", "}"]] {
            let [one, two] = [1, 2]
                .map(|core| tx.add_json(soup, nested(brackets, core), Dialect::Plain).unwrap());
            let other: OwnedValue = tx.load(two).unwrap().unwrap();
            tx.update(one, |value| *value = other).unwrap();
            assert_eq!(tx.entry(one).unwrap().to_json().unwrap(), nested(brackets, 2));
        }
        tx.commit_and_compact().unwrap();
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}
