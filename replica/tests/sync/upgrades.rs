//! Devices whose programs are upgraded at different times.

use serde::{Deserialize, Serialize};
use smolsoup::{ConflictKind, Object, OwnedValue, Ref, Schema, Soup, Steps, Store, value};
use smolsoup_replica::Error;

use crate::pair::{Pair, write};

#[derive(Serialize, Deserialize, Object)]
struct OldBook {
    name: String,
    author: String,
    #[soup(merge = counter)]
    minutes: u32,
}

#[derive(Serialize, Deserialize, Object)]
struct RenamedBook {
    #[serde(alias = "name")]
    title: String,
    author: String,
    #[soup(merge = counter)]
    minutes: u32,
    #[serde(default = "random")]
    shelf: u64,
}

fn random() -> u64 {
    fastrand::u64(..)
}

#[derive(Serialize, Deserialize, Object)]
struct NewBook {
    name: String,
    author: Ref<Author>,
    #[soup(merge = counter)]
    seconds: u32,
}

#[derive(Serialize, Deserialize, Object)]
struct Author {
    name: String,
}

fn new_schema() -> Schema<'static> {
    let steps = Steps::new().step(1, |book, _| {
        let minutes = book.remove("minutes").and_then(|own| own.as_i64()).unwrap();
        book.insert("seconds", 60 * minutes);
        Ok(())
    });
    Schema::new()
        .soup::<NewBook>("books")
        .soup::<Author>("authors")
        .steps("books", steps)
        .store_step(2, |tx| {
            let (books, authors): (Soup, Soup) = (tx.soup("books")?, tx.create_soup("authors")?);
            for book in tx.query(books).references()? {
                let name: OwnedValue = tx.entry(book)?.get("author").decode()?;
                let author = tx.add(authors, &value!({"name": name}))?;
                tx.set(book, "author", author)?;
            }
            Ok(())
        })
}

fn pair_with_books() -> Pair {
    let pair = Pair::new();
    for store in [&pair.laptop, &pair.phone] {
        store.declare::<OldBook>("books").unwrap();
    }
    add_book(&pair.laptop, "Emma", "Austen");
    add_book(&pair.laptop, "Ulysses", "Joyce");
    pair.come_together();
    pair
}

fn add_book(store: &Store, name: &str, author: &str) {
    write(store, |tx| {
        tx.soup("books").and_then(|books| {
            tx.add(books, &value!({"name": name, "author": author, "minutes": 0}))
        })
    });
}

fn set_first(store: &Store, field: &str, value: impl Serialize) {
    write(store, |tx| {
        tx.set(tx.find_soup::<OwnedValue>("books").unwrap().reference(1), field, &value)
    });
}

fn column(store: &Store, soup: &str, path: &str) -> Vec<String> {
    let view = store.read().unwrap();
    let entries = view.entries(view.soup::<()>(soup).unwrap());
    let mut column = Vec::from_iter(entries.map(|entry| {
        view.follow(entry.unwrap().value(), path).unwrap().to_string().replace('"', "")
    }));
    column.sort();
    column
}

#[test]
fn an_older_device_is_told_to_upgrade_goes_on_working_and_its_edits_arrive_afterwards() {
    let pair = pair_with_books();
    pair.laptop.migrate(&new_schema()).unwrap();
    set_first(&pair.laptop, "seconds", 30);
    pair.sync(&pair.laptop);

    set_first(&pair.phone, "minutes", 2);
    let error = pair.log.device(&pair.phone).sync().unwrap_err();
    assert!(
        matches!(&error, Error::Store(smolsoup::Error::UpgradeNeeded { soup }) if soup == "books"),
        "{error}"
    );
    pair.phone.declare::<OldBook>("books").unwrap();
    add_book(&pair.phone, "Beloved", "Morrison");

    pair.phone.migrate(&new_schema()).unwrap();
    assert_eq!(pair.come_together(), []);
    for store in [&pair.laptop, &pair.phone] {
        assert_eq!(column(store, "books", "seconds"), ["0", "0", "150"]);
        assert_eq!(
            [column(store, "books", "author.name"), column(store, "authors", "name")],
            [["Austen", "Joyce", "Morrison"]; 2]
        );
    }
}

#[test]
fn what_an_older_device_has_sent_meanwhile_takes_the_steps_too() {
    let pair = pair_with_books();
    pair.laptop.migrate(&new_schema()).unwrap();
    set_first(&pair.laptop, "seconds", 30);
    set_first(&pair.phone, "minutes", 2);
    add_book(&pair.phone, "Beloved", "Morrison");
    pair.sync(&pair.phone);

    let error = pair.log.device(&pair.laptop).sync().unwrap_err().to_string();
    assert!(error.contains("`migrate_with`"), "{error}");
    let synced =
        pair.log.device(&pair.laptop).migrate_with(|tx| tx.migrate(&new_schema())).sync().unwrap();
    assert_eq!(
        (synced.conflicts, column(&pair.laptop, "books", "seconds")),
        (vec![], ["0", "0", "150"].map(String::from).into())
    );
    assert_eq!(column(&pair.laptop, "authors", "name"), ["Austen", "Joyce", "Morrison"]);
}

#[test]
fn a_copy_of_a_migrated_store_keeps_a_conflict_that_links_to_an_entry_which_a_step_has_made() {
    let pair = pair_with_books();
    pair.laptop.migrate(&new_schema()).unwrap();
    pair.laptop.backup(pair.path("backup")).unwrap();
    let backup = Store::open(pair.path("backup")).unwrap();
    set_first(&backup, "seconds", 30);

    pair.phone.migrate(&new_schema()).unwrap();
    write(&pair.phone, |tx| tx.remove(tx.find_soup::<OwnedValue>("books").unwrap().reference(1)));
    pair.sync(&pair.phone);

    assert_eq!(pair.sync(&backup).conflicts.len(), 1);
    assert_eq!(pair.come_together(), [ConflictKind::Removed]);
    for store in [&backup, &pair.laptop, &pair.phone] {
        assert_eq!(column(store, "smolsoup.conflicts", "lost.author.name"), ["Austen"]);
        assert_eq!(column(store, "authors", "name"), ["Austen", "Joyce"]);
    }
}

#[test]
fn a_rename_by_alias_needs_no_migration_and_a_random_default_is_the_logs() {
    let pair = pair_with_books();
    pair.laptop.declare::<RenamedBook>("books").unwrap();
    set_first(&pair.phone, "name", "Persuasion");
    pair.sync(&pair.phone);
    pair.sync(&pair.laptop);
    add_book(&pair.phone, "Beloved", "Morrison");
    pair.phone.declare::<RenamedBook>("books").unwrap();
    assert_eq!(pair.come_together(), []);
    assert_eq!(column(&pair.laptop, "books", "title"), ["Beloved", "Persuasion", "Ulysses"]);
    assert_eq!(column(&pair.laptop, "books", "shelf"), column(&pair.phone, "books", "shelf"));
}

#[test]
fn a_store_that_no_program_has_declared_follows_the_log_through_a_migration() {
    let pair = pair_with_books();
    let mirror = pair.log.download(pair.path("mirror")).unwrap();
    pair.laptop.migrate(&new_schema()).unwrap();
    pair.sync(&pair.laptop);
    set_first(&mirror, "minutes", 5);
    let conflicts = pair.sync(&mirror).conflicts;
    assert_eq!(column(&mirror, "books", "author.name"), ["Austen", "Joyce"]);
    assert_eq!(conflicts[0].lost.as_ref().unwrap().get("minutes"), Some(&5.into()));
}

#[test]
fn a_step_over_the_store_reaches_the_logs_entries_though_a_local_soup_has_taken_it_already() {
    #[derive(Serialize, Deserialize, Object)]
    struct Visit {
        #[soup(index)]
        count: u32,
    }
    fn schema() -> Schema<'static> {
        new_schema().soup::<Visit>("visits").store_step(3, |tx| {
            let visits: Soup = tx.soup("visits")?;
            for visit in tx.query(visits).references()? {
                let count = tx.entry(visit)?.get("count").as_i64().unwrap();
                tx.set(visit, "count", &(2 * count))?;
            }
            Ok(())
        })
    }
    let pair = pair_with_books();
    write(&pair.laptop, |tx| {
        let visits = tx.declare::<Visit>("visits")?;
        tx.keep_local(visits)?;
        tx.add(visits, &Visit { count: 1 })
    });
    add_book(&pair.phone, "Beloved", "Morrison");
    pair.sync(&pair.phone);
    pair.laptop.migrate(&schema()).unwrap();

    let mut device = pair.log.device(&pair.laptop).migrate_with(|tx| tx.migrate(&schema()));
    assert_eq!(device.sync().unwrap().conflicts, []);
    pair.laptop.migrate(&schema()).unwrap();
    assert_eq!(column(&pair.laptop, "books", "author.name"), ["Austen", "Joyce", "Morrison"]);
    assert_eq!(column(&pair.laptop, "visits", "count"), ["2"]);
    assert!(pair.laptop.check().unwrap().problems.is_empty());
}
