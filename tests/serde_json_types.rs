//! serde_json's own types. `.ci/run` runs these with its `arbitrary_precision` feature too, and they are a program of their
//! own so that it need not build the other tests twice.

#[expect(dead_code)]
#[path = "library/fixtures.rs"]
mod fixtures;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smolsoup::{Dialect, OwnedValue, Soup, Split, Store};

use crate::fixtures::{Site, archive_of, assert_sound};

#[derive(Serialize, Deserialize)]
struct Hook {
    tries: u8,
    body: Box<RawValue>,
}

#[test]
fn a_raw_value_is_stored_as_the_json_that_it_holds_and_loads_again() {
    let store = Store::temporary().unwrap();
    let site = Site::new();
    let mut tx = store.write().unwrap();
    let hooks = tx.soup("hooks").unwrap();
    let bodies = [
        r#"{"total":10.00,"ids":[1,0.1234567890123456789012,1e400],"$ref":"é"}"#,
        "null",
        r#""a""#,
        "-0",
    ];
    for body in bodies {
        let hook = tx
            .add(hooks, &Hook { tries: 0, body: RawValue::from_string(body.into()).unwrap() })
            .unwrap();
        tx.update(hook, |hook| hook.tries += 1).unwrap();
        assert_eq!(tx.load(hook).unwrap().unwrap().body.get(), body);
    }
    assert_eq!(tx.query(hooks).eq("body.total", 10).ids().unwrap(), [1]);
    assert_eq!(
        tx.entry(hooks.reference(1)).unwrap().get("body").get("total").decode::<f64>().unwrap(),
        10.0
    );
    tx.commit().unwrap();
    assert_sound(&store);

    let restored =
        Store::restore(&site.path, archive_of(&store).as_bytes()).unwrap().read().unwrap();
    assert_eq!(
        restored
            .load::<Hook>("hooks/1".parse::<smolsoup::Ref<_>>().unwrap())
            .unwrap()
            .unwrap()
            .body
            .get(),
        bodies[0]
    );
}

#[test]
fn a_raw_value_as_format_1_stored_it_loads() {
    let heap =
        smolsoup::heap::Heap::from_json(r#"{"$serde_json::private::RawValue": "[1, 2]"}"#).unwrap();
    assert_eq!(heap.root().decode::<Box<RawValue>>().unwrap().get(), "[1, 2]");
}

#[test]
fn a_json_number_is_stored_as_a_number_and_comes_back_equal() {
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let numbers = tx.soup("numbers").unwrap();
    let texts = [
        "7",
        "-1.5",
        "10.00",
        "1e21",
        "-0",
        "0.12345678901234567890123",
        "18446744073709551615",
        &"9".repeat(50),
    ];
    for text in texts {
        let number: serde_json::Value = serde_json::from_str(text).unwrap();
        let added = tx.add(numbers, &number).unwrap();
        let entry = tx.entry(added).unwrap();
        assert_eq!(entry.load().unwrap(), number);
        assert_eq!(serde_json::to_value(entry.value()).unwrap(), number);
        assert_eq!(entry.as_f64(), number.as_f64());
        assert_eq!(tx.query(numbers).eq("", &number).ids().unwrap(), [added.id()]);
        assert!(!matches!(serde_json::from_str(text).unwrap(), OwnedValue::Dict(_)));
    }
    assert_eq!(tx.query(numbers).order_by("").ids().unwrap(), [2, 5, 6, 1, 3, 7, 4, 8]);
}

#[test]
fn rows_of_a_table_are_not_taken_for_json_values() {
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let soup: Soup = tx.soup("s").unwrap();
    let mut import =
        |text: &str| tx.import_json(soup, text.as_bytes(), Split::Auto, Dialect::Plain);
    for table in ["\"name\"\t\"age\"\n", "1 2\n3 4\n", "\"a\" \"b\"\r\n\"c\" 1", "7\t{\"a\":1}\n"] {
        assert!(import(table).unwrap_err().to_string().contains("a table and not JSON"), "{table}");
    }
    assert_eq!(import("{\"a\":1}\t{\"a\":2}{}\n\t\"ann\"\r\n7\t\n").unwrap(), 5);
    assert_eq!(import("1 2 3\n").unwrap(), 3);
}
