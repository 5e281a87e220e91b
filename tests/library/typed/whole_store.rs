//! A schema for the whole store, with steps that split, merge and rename soups.

use std::cell::RefCell;

use smolsoup::{Error, OwnedValue, Ref, Result, Schema, Soup, Steps, Store, value};

use super::{assert_refused, loaded, object, store_of};
use crate::fixtures::{Site, archive_of, assert_sound};

object! {
    struct First { title: String, author: String }
    struct Author { #[soup(unique)] name: String }
    struct Book { title: String, #[soup(on_remove = refuse)] author: Ref<Author> }
}

fn first_store() -> Store {
    let books = [("Emma", "Austen"), ("Kim", "Kipling"), ("Persuasion", "Austen")];
    store_of(&books.map(|(title, author)| First { title: title.into(), author: author.into() }))
}

fn second_schema() -> Schema<'static> {
    splitting().soup::<Book>("items").soup::<Author>("authors")
}

/// Moves the authors to a soup of their own.
fn splitting() -> Schema<'static> {
    Schema::new().store_step(1, |tx| {
        let (books, authors): (Soup, Soup) = (tx.soup("items")?, tx.soup("authors")?);
        for book in tx.query(books).references()? {
            let name: String = tx.entry(book)?.get("author").decode()?;
            let author = match tx.query(authors).eq("name", &name).references()?.first() {
                Some(&author) => author,
                None => tx.add(authors, &value!({"name": name}))?,
            };
            tx.set(book, "author", author)?;
        }
        Ok(())
    })
}

#[test]
fn a_soup_is_split_in_one_commit_and_only_once() -> Result<()> {
    let store = first_store();
    let commit = store.read()?.commit_number();
    for _ in 0..2 {
        store.migrate(&second_schema())?;
    }
    let mut tx = store.write()?;
    let books = tx.soup::<Book>("items")?;
    let authors = tx.soup::<Author>("authors")?;
    assert_eq!((tx.commit_number(), tx.count(authors)?), (commit + 1, 2));
    assert_eq!(tx.query(books).eq("author.name", "Austen").ids()?, [1, 3]);
    assert!(matches!(tx.remove(authors.reference(1)), Err(Error::StillReferredTo { .. })));
    drop(tx);
    assert_sound(&store);
    assert!(matches!(
        store.migrate(&Schema::new().soup::<First>("items")),
        Err(Error::Outdated { .. })
    ));
    Ok(())
}

#[test]
fn soups_are_merged_alike_from_a_new_store_and_from_each_release() -> Result<()> {
    object! {
        struct Work { title: String, by: String }
    }
    let merging = |schema| {
        Schema::steps(schema, "authors", Steps::new().rename(2, "name", "surname")).store_step(
            3,
            |tx| {
                let (books, authors): (Soup, Soup) = (tx.soup("items")?, tx.soup("authors")?);
                for book in tx.query(books).references()? {
                    let by: String =
                        tx.follow(tx.entry(book)?.value(), "author.surname")?.decode()?;
                    tx.remove_at(book, "author")?;
                    tx.set(book, "by", by)?;
                }
                tx.drop_soup(authors)?;
                Ok(tx.rename_soup(books, "works").map(drop)?)
            },
        )
    };
    let last = merging(splitting()).soup::<Work>("works");
    let stores = [first_store(), first_store(), Store::temporary()?];
    stores[1].migrate(&second_schema())?;
    for (store, count) in stores.iter().zip([2, 2, 0]) {
        store.migrate(&last)?;
        let view = store.read()?;
        assert_eq!(Vec::from_iter(view.soups().map(Soup::name)), ["works"]);
        assert_eq!(view.query(view.soup::<Work>("works")?).eq("by", "Austen").count()?, count);
        assert_sound(store);
    }
    Ok(())
}

#[test]
fn a_migration_that_is_refused_changes_nothing() -> Result<()> {
    let store = first_store();
    store.migrate(&second_schema())?;
    let before = archive_of(&store);
    let refused = |step: fn(&mut smolsoup::Transaction) -> Result<()>, expected| {
        let schema = second_schema().store_step(2, move |tx| Ok(step(tx)?));
        assert_refused(store.migrate(&schema), expected);
    };
    refused(|tx| tx.clear_soup(tx.find_soup::<()>("authors").unwrap()), "authors/1");
    refused(
        |tx| tx.set("items/1".parse::<Ref>()?, "title", 5),
        "items/1, at title: expected a string",
    );
    refused(
        |tx| tx.set("authors/1".parse::<Ref>()?, "name", "Kipling"),
        "step 2 failed: the unique index",
    );
    refused(|tx| tx.declare::<Author>("more").map(drop), "a step cannot declare a soup");

    let unlisted =
        Schema::new().soup::<Book>("items").steps("authors", Steps::new().add_field(2, "born", 1));
    assert_refused(store.migrate(&unlisted), "has steps, so the schema has to list it");
    assert_refused(
        store.migrate(&unlisted.store_step(2, |_| Ok(()))),
        "has changed it, so the schema has to list it",
    );
    assert_refused(
        store.migrate(&Schema::new().soup::<Book>("items").store_step(3, |_| Ok(()))),
        "yet to take step 2",
    );
    assert_refused(store.migrate(&Schema::new()), "the schema has no soup");
    assert_eq!(archive_of(&store), before);
    Ok(())
}

#[test]
fn a_step_over_the_store_is_not_given_a_rename_that_has_no_place() -> Result<()> {
    object! {
        struct Renamed { #[serde(alias = "title")] name: String, author: String }
    }
    let store = first_store();
    let schema = || Schema::new().soup::<Renamed>("items").store_step(1, |_| Ok(()));
    assert_refused(store.migrate(&schema()), "give the rename a place");
    store.migrate(&schema().steps("items", Steps::new().rename(2, "title", "name")))?;
    assert_eq!(loaded::<Renamed>(&store)[0].name, "Emma");
    Ok(())
}

#[test]
fn a_schema_takes_over_from_a_soups_own_steps() -> Result<()> {
    let shouting = || {
        Steps::new().step(1, |book, _| {
            let title = book.get("title").and_then(OwnedValue::as_str).ok_or("no title")?;
            Ok(_ = book.insert("title", format!("{title}!")))
        })
    };
    let stores = [first_store(), first_store()];
    stores[0].declare_with::<First>("items", &shouting())?;
    for store in stores {
        store.migrate(
            &Schema::new()
                .soup::<First>("items")
                .steps("items", shouting())
                .store_step(2, |_| Ok(())),
        )?;
        assert_eq!(loaded::<First>(&store)[0].title, "Emma!");
    }
    Ok(())
}

#[test]
fn the_history_survives_an_archive() -> Result<()> {
    let store = first_store();
    let site = Site::new();
    store.migrate(&second_schema())?;
    let restored = Store::restore(&site.path, archive_of(&store).as_bytes())?;
    let commit = restored.read()?.commit_number();
    restored.migrate(&second_schema())?;
    assert_eq!(restored.read()?.commit_number(), commit);
    Ok(())
}

#[test]
fn progress_is_told_for_each_pass() -> Result<()> {
    let store = store_of::<Author>(&[]);
    let mut tx = store.write()?;
    let items = tx.soup("items")?;
    for number in 0..2500 {
        tx.add(items, &Author { name: number.to_string() })?;
    }
    let reports = RefCell::new(Vec::new());
    let schema = Schema::new()
        .soup::<Author>("items")
        .store_step(1, |_| Ok(()))
        .steps("items", Steps::new().step(2, |_, _| Ok(())))
        .on_progress(|own| {
            reports.borrow_mut().push((own.step, own.soup.is_some(), own.done, own.total))
        });
    tx.migrate(&schema)?;
    let pass = [0, 1000, 2000, 2500].map(|done| (Some(2), true, done, 2500));
    assert_eq!(
        reports.borrow()[..],
        [&[(Some(1), false, 0, 1), (Some(1), false, 1, 1)], &pass[..]].concat()
    );
    Ok(())
}
