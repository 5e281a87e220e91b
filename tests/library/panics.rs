//! A panic in a program's own code leaves no half of a write.

use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};
use smolsoup::{Dialect, Index, Ref, Soup, Split, Transaction, value};

use crate::fixtures::{archive_of, assert_sound, temporary};

/// Panics once it has written a string, and a reference to an id that was never given out.
#[derive(Deserialize)]
struct Bomb(#[serde(skip)] Option<Ref>);

impl Serialize for Bomb {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        list.serialize_element(&("a string that takes a block", self.0))?;
        panic!("in Serialize")
    }
}

impl Read for Bomb {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        panic!("in Read")
    }
}

#[test]
fn a_write_that_panics_changes_nothing() {
    type Write = fn(&mut Transaction, Soup, Ref, Bomb) -> smolsoup::Result<()>;
    let writes: [Write; 10] = [
        |tx, soup, _, bomb| tx.add(soup.cast(), &bomb).map(drop),
        |tx, _, _, bomb| tx.add_loose(&bomb).map(drop),
        |tx, _, entry, bomb| tx.replace(entry.cast(), &bomb),
        |tx, _, entry, bomb| tx.set(entry, "held", &bomb),
        |tx, _, entry, bomb| tx.push(entry, "list", &bomb),
        |tx, soup, _, bomb| tx.set_info(soup, &bomb),
        |tx, _, _, bomb| tx.set_root("root", &bomb),
        |tx, soup, _, bomb| tx.upsert(soup.cast(), "n", &bomb).map(drop),
        |tx, _, entry, _| tx.update(entry, |_| panic!("in a closure")),
        |tx, soup, _, bomb| {
            let text = "{\"list\": []}\n".repeat(20_000);
            tx.import_json(soup, text.as_bytes().chain(bomb), Split::Auto, Dialect::Plain).map(drop)
        },
    ];
    for (write, has_upkeep) in writes.into_iter().flat_map(|write| [(write, false), (write, true)])
    {
        let store = temporary(4096);
        let mut tx = store.write().unwrap();
        let soup: Soup = tx.soup("s").unwrap();
        let [a, b, c] = [1, 2, 3].map(|n| tx.add_loose(&n).unwrap());
        let entry = tx.add(soup, &value!({"n": 1, "held": a, "list": [1]})).unwrap();
        tx.set_info(soup, &b).unwrap();
        tx.set_root("root", &c).unwrap();
        tx.add_index(soup, Index::on("n").unique()).unwrap();
        tx.keep_times(soup, has_upkeep).unwrap();
        tx.commit().unwrap();
        let before = archive_of(&store);

        let mut tx = store.write().unwrap();
        let bomb = Bomb(Some(soup.reference(1_000_000)));
        assert!(catch_unwind(AssertUnwindSafe(|| write(&mut tx, soup, entry, bomb))).is_err());
        tx.set_root("root", &c).unwrap();
        assert_eq!(tx.collect().unwrap(), 0);
        tx.commit().unwrap();
        assert_sound(&store);
        // An import's ids stay spent, which shows in the lines about soups.
        let objects = |archive: &str| {
            archive.lines().filter(|line| !line.contains("next_id")).collect::<String>()
        };
        assert_eq!(objects(&archive_of(&store)), objects(&before));
        assert_eq!(store.read().unwrap().info(soup).unwrap().decode::<Ref<i32>>().unwrap(), b);
    }
}
