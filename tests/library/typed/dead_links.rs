//! A field with a rule for removals needs its target.

use std::path::Path;

use serde::{Deserialize, Serialize};
use smolsoup::{Dialect, Error, Object, Ref, Soup, Steps, Store, Transaction, Weak};

use super::refusal;
use crate::fixtures::assert_sound;

#[derive(Debug, Serialize, Deserialize, Object)]
struct Album {
    title: String,
}

#[derive(Debug, Default, Serialize, Deserialize, Object)]
struct Track {
    #[soup(on_remove = remove_holder)]
    album: Option<Ref<Album>>,
    #[soup(on_remove = clear)]
    also_on: Vec<Ref<Album>>,
    #[soup(on_remove = refuse)]
    next: Option<Weak<Track>>,
    /// It has no rule.
    first_on: Option<Ref<Album>>,
}

impl Track {
    fn on(album: Ref<Album>) -> Self {
        Self { album: Some(album), ..Self::default() }
    }
}

struct Music {
    store: Store,
    tracks: Soup<Track>,
    track: Ref<Track>,
    kept: Ref<Album>,
    removed: Ref<Album>,
}

fn music() -> Music {
    let store = Store::temporary().unwrap();
    let albums = store.declare("albums").unwrap();
    let tracks = store.declare("tracks").unwrap();
    let mut tx = store.write().unwrap();
    let [kept, removed] =
        ["Kept", "Removed"].map(|title| tx.add(albums, &Album { title: title.into() }).unwrap());
    let track = tx.add(tracks, &Track::on(kept)).unwrap();
    tx.remove(removed).unwrap();
    tx.commit().unwrap();
    Music { store, tracks, track, kept, removed }
}

#[test]
fn no_kind_of_write_commits_a_dead_link() {
    type Write = fn(&mut Transaction, &Music) -> smolsoup::Result<()>;
    let writes: [(&str, Write); 9] = [
        ("add", |tx, music| tx.add(music.tracks, &Track::on(music.removed)).map(drop)),
        ("set", |tx, music| tx.set(music.track, "album", &music.removed)),
        ("push", |tx, music| tx.push(music.track, "also_on", music.removed)),
        ("replace", |tx, music| tx.replace(music.track, &Track::on(music.removed))),
        ("update", |tx, music| tx.update(music.track, |own| own.also_on.push(music.removed))),
        ("move", |tx, music| {
            let drafts = tx.soup("drafts")?;
            let draft = tx.add(drafts, &Track::on(music.removed))?;
            tx.move_entry(draft, music.tracks).map(drop)
        }),
        ("json", |tx, music| {
            let mut json = Vec::new();
            Dialect::Typed.write(&Track::on(music.removed), &mut json)?;
            tx.add_json(music.tracks, &json[..], Dialect::Typed).map(drop)
        }),
        ("step", |tx, music| {
            let removed = music.removed.cast::<()>();
            let steps = Steps::new().step(1, |track, _| Ok(_ = track.insert("album", removed)));
            tx.declare_with::<Track>("tracks", &steps).map(drop)
        }),
        ("a target that is rolled back", |tx, music| {
            let mut savepoint = tx.savepoint();
            let albums = savepoint.soup("albums")?;
            let album = savepoint.add(albums, &Album { title: "Undone".into() })?;
            drop(savepoint);
            tx.set(music.track, "album", &album)
        }),
    ];
    for (name, write) in writes {
        let music = music();
        let before = music.store.read().unwrap().commit_number();
        let mut tx = music.store.write().unwrap();
        write(&mut tx, &music).unwrap_or_else(|error| panic!("{name}: {error}"));
        let result = tx.commit();
        assert!(matches!(result, Err(Error::DeadLink { .. })), "{name}: {result:?}");
        assert_eq!(music.store.read().unwrap().commit_number(), before, "{name}");
    }
}

#[test]
fn every_way_to_commit_names_the_holder_the_field_and_the_target() {
    let commits: [fn(Transaction) -> smolsoup::Result<()>; 4] = [
        Transaction::commit,
        Transaction::commit_deferred,
        Transaction::commit_and_compact,
        |tx| tx.commit_with_diff().map(drop),
    ];
    for commit in commits {
        let Music { store, track, removed, .. } = music();
        let mut tx = store.write().unwrap();
        tx.push(track, "also_on", removed).unwrap();
        let message = refusal(commit(tx));
        assert!(message.starts_with("tracks/1 refers to albums/2 at also_on[*], and"), "{message}");
    }
}

#[test]
fn a_link_may_come_before_its_target_or_go_again_and_one_with_no_rule_may_be_dead() {
    let Music { store, tracks, track, kept, removed } = music();
    let mut tx = store.write().unwrap();
    let last = tx.reserve(tracks).unwrap();
    let before = |next: Ref<Track>| Track { next: Some(next.downgrade()), ..Track::default() };
    let first = tx.add(tracks, &before(last)).unwrap();
    tx.reinstate(last, &before(first)).unwrap();

    tx.set(track, "album", &removed).unwrap();
    tx.set(track, "album", &kept).unwrap();
    tx.set(track, "first_on", &removed).unwrap();
    tx.savepoint().add(tracks, &Track::on(removed)).unwrap();
    tx.commit().unwrap();
    assert_eq!(store.read().unwrap().count(tracks).unwrap(), 3);
    assert_sound(&store);
}

#[test]
fn a_new_rule_is_refused_over_a_dead_link() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Indexed {
        #[soup(index)]
        album: Ref<Album>,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Ruled {
        #[soup(index, on_remove = remove_holder)]
        album: Ref<Album>,
    }
    let Music { store, kept, removed, .. } = music();
    let mut tx = store.write().unwrap();
    let soups = [tx.declare::<Indexed>("declared").unwrap(), tx.soup("undeclared").unwrap()];
    let orphans = soups.map(|soup| {
        tx.add(soup, &Indexed { album: kept }).unwrap();
        tx.add(soup, &Indexed { album: removed }).unwrap()
    });
    tx.commit().unwrap();

    for (name, orphan) in ["declared", "undeclared"].into_iter().zip(orphans) {
        let mut tx = store.write().unwrap();
        let message = refusal(tx.declare::<Ruled>(name));
        assert!(message.contains(&format!("{name}/2 refers to albums/2 at album")), "{message}");
        tx.remove(orphan).unwrap();
        tx.declare::<Ruled>(name).unwrap();
        tx.commit().unwrap();
    }
    assert_sound(&store);
}

#[test]
fn an_undo_cannot_bring_a_rule_back_over_a_dead_link() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Unruly {
        album: Option<Ref<Album>>,
        also_on: Vec<Ref<Album>>,
        next: Option<Weak<Track>>,
        first_on: Option<Ref<Album>>,
    }
    let Music { store, kept, .. } = music();
    let mut tx = store.write().unwrap();
    tx.declare::<Unruly>("tracks").unwrap();
    let dropping_rules = tx.commit_with_diff().unwrap();
    let mut tx = store.write().unwrap();
    tx.remove(kept).unwrap();
    tx.commit().unwrap();

    let mut tx = store.write().unwrap();
    let result = tx.revert(&dropping_rules);
    assert!(
        matches!(result, Err(Error::CannotRevert { object, .. }) if object == Some(kept.cast())),
        "{result:?}"
    );
}

/// As an earlier release could leave it: `tracks/2` is on the removed album. It comes of an edited archive.
fn music_with_an_orphan(path: &Path) -> Music {
    let Music { store, tracks, track, kept, removed } = music();
    let mut tx = store.write().unwrap();
    tx.add(tracks, &Track { first_on: Some(removed), ..Track::default() }).unwrap();
    tx.commit().unwrap();
    let with_fields_swapped = |line: &str| match line.contains(r#""album":null"#) {
        true => line
            .replace(r#""first_on":"#, r#""album":"#)
            .replace(r#""album":null"#, r#""first_on":null"#),
        false => line.into(),
    };
    let mut archive = Vec::new();
    store.write_archive(&mut archive).unwrap();
    let lines = Vec::from_iter(str::from_utf8(&archive).unwrap().lines().map(with_fields_swapped));
    let store = Store::restore(path, lines.join("\n").as_bytes()).unwrap();
    let view = store.read().unwrap();
    let albums = view.soup("albums").unwrap();
    let tracks = view.soup("tracks").unwrap();
    let [kept, removed] = [kept, removed].map(|album| albums.reference(album.id()));
    Music { store, tracks, track: tracks.reference(track.id()), kept, removed }
}

fn problems(store: &Store) -> Vec<String> {
    store.check().unwrap().problems.iter().map(ToString::to_string).collect()
}

#[test]
fn a_store_that_has_a_dead_link_takes_writes_migrations_and_copies_and_check_finds_it() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Renamed {
        #[soup(on_remove = refuse)]
        #[serde(alias = "album")]
        record: Option<Ref<Album>>,
        also_on: Vec<Ref<Album>>,
        next: Option<Weak<Track>>,
        first_on: Option<Ref<Album>>,
    }
    let folder = tempfile::tempdir().unwrap();
    let Music { store, tracks, track, kept, removed } =
        music_with_an_orphan(&folder.path().join("music.soup"));
    let found = problems(&store);
    assert_eq!(
        found,
        [
            "album has an `on_remove` rule, and refers to an entry that is not there; change the field, or remove its entry; this affects tracks/2"
        ]
    );
    let orphan = tracks.reference(2);
    let commit = |write: &dyn Fn(&mut Transaction) -> smolsoup::Result<()>| {
        let mut tx = store.write()?;
        write(&mut tx)?;
        tx.commit()
    };
    commit(&|tx| tx.update(orphan, |own| own.also_on.push(kept))).unwrap();
    commit(&|tx| tx.replace(orphan, &Track::on(removed))).unwrap();
    let another = commit(&|tx| tx.set(track, "album", &removed));
    assert!(refusal(another).starts_with("tracks/1 refers to albums/2"));

    store.create_snapshot("with the orphan").unwrap();
    commit(&|tx| tx.remove(orphan).map(drop)).unwrap();
    assert_sound(&store);
    store.restore_snapshot("with the orphan").unwrap();
    assert_eq!(problems(&store), found);

    let copy = folder.path().join("copy.soup");
    store.backup(&copy).unwrap();
    assert_eq!(problems(&Store::open(copy).unwrap()), found);
    store.declare::<Renamed>("tracks").unwrap();
    assert_eq!(problems(&store), [found[0].replace("album", "record")]);
}
