//! Format 2 knew foreign types by their names. A program whose structs have not changed takes no step.

mod structs;

use smolsoup::{Error, Object, Result, Store};

use self::structs::{Item, declare, item};
use crate::fixtures::{Site, assert_sound};

const STORE: &[u8] = include_bytes!("../../formats/format-2-types.soup");

#[test]
fn a_description_of_format_2_is_taken_over_with_no_step_and_no_entry_changed() -> Result<()> {
    let site = Site::new();
    std::fs::write(&site.path, STORE)?;
    let reader = Store::open_read_only(&site.path)?;
    let items = declare(&reader)?;
    assert_eq!(reader.read()?.load(items.reference(2))?, Some(item(2, None)));
    assert_eq!(site.bytes(), STORE);

    let store = site.open();
    let before = store.read()?;
    declare(&store)?;
    let mut tx = store.write()?;
    let i = Item::fields();
    for id in [1, 2] {
        let [old, new] = [&*before, &*tx].map(|view| view.entry(items.reference(id)).unwrap());
        assert_eq!(old.to_json()?, new.to_json()?);
        assert_eq!(new.load()?, item(id as u8, new.get(i.file())?));
    }
    assert_eq!(tx.query(items).order_by(i.version()).ids()?, [2, 1]);
    assert_eq!(tx.query(items).order_by("price.value").ids()?, [1, 2]);
    assert_eq!(tx.query(items).eq(i.day(), item(2, None).day).has("tags", "2").ids()?, [2]);
    assert_eq!(tx.query(items).search("home").ids()?, [2]);
    let same_day = Item { day: item(1, None).day, ..item(3, None) };
    assert!(matches!(tx.add(items, &same_day), Err(Error::Duplicate { .. })));
    tx.add(items, &item(3, None))?;
    tx.commit()?;
    assert_sound(&store);
    assert_eq!(reader.read()?.count(items)?, 3);

    let commit = store.read()?.commit_number();
    declare(&site.open())?;
    assert_eq!(store.read()?.commit_number(), commit);
    Ok(())
}
