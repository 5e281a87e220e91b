//! A reference in a typed export means the same entry after an import, or the import is refused.

use smolsoup::{Dialect, OwnedValue, Result, Soup, Split, Store, value};

use crate::fixtures::assert_sound;

/// Three people of whom the first is gone, and orders for the second and for one that is gone too.
fn shop() -> Store {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let [people, orders] = ["people", "orders"].map(|name| tx.soup(name).unwrap());
    let [ann, bob, cy, di] =
        ["ann", "bob", "cy", "di"].map(|name| tx.add(people, &value!({"name": name})).unwrap());
    tx.set(bob, "friend", &cy).unwrap();
    [value!({"buyer": bob}), value!([di]), value!({})]
        .iter()
        .for_each(|order| _ = tx.add(orders, order).unwrap());
    [ann, di].into_iter().for_each(|gone| _ = tx.remove(gone).unwrap());
    tx.commit().unwrap();
    store
}

fn export(store: &Store, soup: &str) -> String {
    let snapshot = store.read().unwrap();
    let mut lines = Vec::new();
    snapshot
        .export_json::<OwnedValue>(snapshot.soup(soup).unwrap(), Dialect::Typed, &mut lines)
        .unwrap();
    String::from_utf8(lines).unwrap()
}

fn import(store: &Store, soup: &str, lines: &str) -> Result<u64> {
    let mut tx = store.write()?;
    let soup: Soup = tx.soup(soup)?;
    let count = tx.import_json(soup, lines.as_bytes(), Split::Auto, Dialect::Typed);
    tx.commit()?;
    assert_sound(store);
    count
}

fn at(store: &Store, entry: &str, path: &str) -> String {
    let snapshot = store.read().unwrap();
    snapshot
        .follow(
            snapshot.entry::<()>(entry.parse::<smolsoup::Ref<()>>().unwrap()).unwrap().value(),
            path,
        )
        .unwrap()
        .to_string()
}

#[test]
fn ids_and_references_survive_gaps_and_new_names() {
    let from = shop();
    for name in ["people", "staff"] {
        let to = Store::temporary().unwrap();
        assert_eq!(import(&to, name, &export(&from, "people")).unwrap(), 2);
        assert_eq!(import(&to, "orders", &export(&from, "orders")).unwrap(), 3);
        import(&to, name, r#"{"name": "new"}"#).unwrap();
        assert_eq!(at(&to, "orders/1", "buyer.name"), r#""bob""#);
        assert_eq!(at(&to, "orders/1", "buyer.friend"), format!(r#"{{"$ref":"{name}/3"}}"#));
        assert_eq!([at(&to, "orders/2", "[0].name"), at(&to, "orders/3", "")], ["null", "{}"]);
    }
}

#[test]
fn a_reference_that_would_lead_to_another_entry_is_refused() {
    let from = shop();
    let to = shop();
    let message = import(&to, "orders", &export(&from, "orders")).unwrap_err().to_string();
    assert!(message.contains("people/2") && message.contains("has not been imported"), "{message}");
    assert!(
        import(&to, "people", &export(&from, "people"))
            .unwrap_err()
            .to_string()
            .contains("could not keep its id")
    );

    let mut tx = to.write().unwrap();
    let (orders, line): (Soup, _) = (tx.soup("orders").unwrap(), export(&from, "orders"));
    let line = line.lines().next().unwrap();
    assert!(tx.add_json(orders, line, Dialect::Typed).is_err());
    assert!(tx.replace_json(orders.reference(1), line, Dialect::Typed).is_err());
}

#[test]
fn a_loose_object_of_another_store_is_refused() {
    let stores = ["theirs", "ours"].map(|text| {
        let store = Store::temporary().unwrap();
        let mut tx = store.write().unwrap();
        let notes = tx.soup("notes").unwrap();
        let body = tx.add_loose(&text).unwrap();
        tx.add(notes, &value!({"body": body})).unwrap();
        tx.commit().unwrap();
        store
    });
    assert!(
        import(&stores[1], "notes", &export(&stores[0], "notes"))
            .unwrap_err()
            .to_string()
            .contains("archive")
    );
}

#[test]
fn a_failed_import_can_be_tried_again_and_the_same_store_takes_its_own_lines() {
    let from = shop();
    let to = Store::temporary().unwrap();
    let people = export(&from, "people");
    assert!(import(&to, "people", &format!("{people}{{")).is_err());
    import(&to, "people", &people.replace(',', " ,\n ").replace('{', "{ ")).unwrap();
    assert_eq!(at(&to, "people/2", "friend.name"), r#""cy""#);

    import(&from, "orders", &export(&from, "orders")).unwrap();
    assert_eq!(at(&from, "orders/4", "buyer.name"), r#""bob""#);
}

#[test]
fn a_soup_with_no_links_is_exported_with_nothing_added() {
    let store = shop();
    let lines = "{\"$$smolsoup\":1}\n[2]\n";
    import(&store, "plain", lines).unwrap();
    assert_eq!(export(&store, "plain"), lines);
}
