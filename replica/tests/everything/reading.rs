//! Reading all of a store, and comparing that with a model.

use std::collections::BTreeMap;
use std::io::Read;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use smolsoup::{Blob, Ref, Soup, Store, View};

use crate::edit::digest;
use crate::model::{self, Id, Model, Version};
use crate::queries;
use crate::schema::{
    Note, Project, REVIEWER_INDEX, Root, Soups, Task, loose_reference, v1, v2, v3,
};

/// The models of the named snapshots, oldest first.
pub type NamedModels = Vec<(String, Model)>;

/// Compares the latest commit and each named snapshot, and runs `check`.
#[track_caller]
pub fn assert_store_holds(store: &Store, model: &Model, named: &NamedModels, what: &str) {
    assert_holds(&store.read().unwrap(), model, what);
    let found: Vec<_> = store.snapshots().unwrap().into_iter().map(|own| own.name).collect();
    let wanted: Vec<_> = named.iter().map(|(name, _)| name.clone()).collect();
    assert_eq!(found, wanted, "the named snapshots of {what}");
    for (name, model) in named {
        assert_holds(&store.read_snapshot(name).unwrap(), model, &format!("{name} of {what}"));
    }
    let problems = store.check().unwrap().problems;
    assert!(problems.is_empty(), "`check` of {what} found {problems:?}");
}

/// Compares every object, and the answer to every query.
#[track_caller]
pub fn assert_holds(view: &View, model: &Model, what: &str) {
    let found = read(view);
    if found != *model {
        panic!(
            "{what} differs from the model at {}",
            first_difference(&json!(found), &json!(model))
        );
    }
    queries::assert_answers(view, model, what);
}

fn first_difference(found: &Value, wanted: &Value) -> String {
    if let (Some(found_keys), Some(wanted_keys)) = (found.as_object(), wanted.as_object())
        && let Some(key) =
            found_keys.keys().chain(wanted_keys.keys()).find(|&key| found[key] != wanted[key])
    {
        return format!("/{key}{}", first_difference(&found[key], &wanted[key]));
    }
    format!(": found {found}, wanted {wanted}")
}

/// Of the loose objects, it reads those that are reachable.
pub fn read(view: &View) -> Model {
    let soups = Soups::of(view);
    let version = if view.index(soups.people, "name").is_ok() {
        Version::First
    } else if view.index(soups.people, "years").is_ok() {
        Version::Second
    } else {
        Version::Third
    };
    let mut model = Model {
        version,
        has_reviewer_index: view.index(soups.tasks, REVIEWER_INDEX).is_ok(),
        people: read_people(view, soups.people.untyped(), version),
        projects: read_soup(view, soups.projects, |Project { name, lead }| model::Project {
            name,
            lead: lead.map(Ref::id),
        }),
        tasks: read_soup(view, soups.tasks, task_of),
        ..Model::default()
    };
    for (name, value) in view.roots().unwrap() {
        let root = match value.decode().unwrap() {
            Root::Number(number) => model::Root::Number(number),
            Root::Note(note) => model::Root::Note(note.id()),
        };
        model.roots.insert(name.into(), root);
    }
    read_loose_objects(view, &mut model);
    model
}

fn read_soup<T: DeserializeOwned, M>(
    view: &View,
    soup: Soup<T>,
    model_of: impl Fn(T) -> M,
) -> BTreeMap<Id, M> {
    let mut entries = BTreeMap::new();
    for entry in view.entries(soup) {
        let entry = entry.unwrap();
        entries.insert(entry.id(), model_of(entry.load().unwrap()));
    }
    assert_eq!(view.count(soup).unwrap(), entries.len() as u64, "the count of {}", soup.name());
    entries
}

fn read_people(view: &View, people: Soup, version: Version) -> BTreeMap<Id, model::Person> {
    match version {
        Version::First => read_soup(view, people.cast(), |own: v1::Person| model::Person {
            name: own.name,
            age: own.years.into(),
            city: String::new(),
            boss: own.boss.map(Ref::id),
        }),
        Version::Second => read_soup(view, people.cast(), |own: v2::Person| model::Person {
            name: own.login,
            age: own.years,
            city: own.city,
            boss: own.boss.map(Ref::id),
        }),
        Version::Third => read_soup(view, people.cast(), |own: v3::Person| model::Person {
            name: own.login,
            age: own.months,
            city: own.city,
            boss: own.boss.map(Ref::id),
        }),
    }
}

fn task_of(task: Task) -> model::Task {
    model::Task {
        title: task.title,
        points: task.points,
        tags: task.tags,
        hours: task.hours,
        project: task.project.id(),
        helpers: task.helpers.into_iter().map(Ref::id).collect(),
        reviewer: task.reviewer.map(Ref::id),
        note: task.note.map(Ref::id),
    }
}

fn read_loose_objects(view: &View, model: &mut Model) {
    let mut pending = model.anchored_notes();
    while let Some(id) = pending.pop() {
        if model.notes.contains_key(&id) {
            continue;
        }
        let note = view.entry(loose_reference::<Note>(id)).unwrap().load().unwrap();
        let links: Vec<_> = note.links.into_iter().map(Ref::id).collect();
        pending.extend(&links);
        if let Some(blob) = note.file {
            model.blobs.entry(blob.id()).or_insert_with(|| read_blob(view, blob));
        }
        let file = note.file.map(Ref::id);
        model.notes.insert(id, model::Note { text: note.text, links, file });
    }
}

fn read_blob(view: &View, blob: Ref<Blob>) -> u64 {
    let mut bytes = Vec::new();
    view.open_blob(blob).unwrap().read_to_end(&mut bytes).unwrap();
    digest(&bytes)
}
