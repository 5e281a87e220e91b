//! The structs that the store is declared with. `Person` has three versions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smolsoup::{Blob, Object, OwnedValue, Ref, Soup, Steps, Store, Transaction, View};

use crate::model::{Id, Version};

pub mod v1 {
    use super::*;

    #[derive(Serialize, Deserialize, Object)]
    pub struct Person {
        #[soup(unique)]
        pub name: String,
        #[soup(index)]
        pub years: u8,
        #[soup(on_remove = clear)]
        pub boss: Option<Ref<Person>>,
    }
}

/// A rename, a wider integer and a new default, none of which takes a step.
pub mod v2 {
    use super::*;

    #[derive(Serialize, Deserialize, Object)]
    pub struct Person {
        #[soup(unique)]
        #[serde(alias = "name")]
        pub login: String,
        #[soup(index)]
        pub years: u32,
        #[serde(default)]
        pub city: String,
        #[soup(on_remove = clear)]
        pub boss: Option<Ref<Person>>,
    }
}

/// The age is in months, which takes a step.
pub mod v3 {
    use super::*;

    #[derive(Serialize, Deserialize, Object)]
    pub struct Person {
        #[soup(unique)]
        #[serde(alias = "name")]
        pub login: String,
        #[soup(index)]
        pub months: u32,
        #[serde(default)]
        pub city: String,
        #[soup(on_remove = clear)]
        pub boss: Option<Ref<Person>>,
    }

    pub fn steps() -> Steps<'static> {
        Steps::new().step(1, |person, _view| {
            let Some(OwnedValue::Int(years)) = person.remove("years") else {
                return Err("it has no age".into());
            };
            person.insert("months", 12 * years);
            Ok(())
        })
    }
}

#[derive(Serialize, Deserialize, Object)]
pub struct Project {
    #[soup(index)]
    pub name: String,
    #[soup(on_remove = refuse)]
    pub lead: Option<Ref<v1::Person>>,
}

#[derive(Serialize, Deserialize, Object)]
pub struct Task {
    #[soup(search)]
    pub title: String,
    #[soup(index)]
    pub points: u32,
    #[soup(index)]
    pub tags: Vec<String>,
    pub hours: BTreeMap<u64, u32>,
    #[soup(on_remove = remove_holder)]
    pub project: Ref<Project>,
    #[soup(on_remove = clear)]
    pub helpers: Vec<Ref<v1::Person>>,
    /// With no rule, it may lead to nothing.
    pub reviewer: Option<Ref<v1::Person>>,
    pub note: Option<Ref<Note>>,
}

/// A loose object.
#[derive(Serialize, Deserialize, Object)]
pub struct Note {
    pub text: String,
    pub links: Vec<Ref<Note>>,
    pub file: Option<Ref<Blob>>,
}

#[derive(Serialize, Deserialize)]
pub enum Root {
    Number(u64),
    Note(Ref<Note>),
}

/// The index on tasks that no attribute asks for.
pub const REVIEWER_INDEX: &str = "reviewer";

pub struct Soups {
    /// Cast it to the version that the store is at before loading or writing a whole entry.
    pub people: Soup<v1::Person>,
    pub projects: Soup<Project>,
    pub tasks: Soup<Task>,
}

impl Soups {
    pub fn of(view: &View) -> Self {
        Self {
            people: view.soup("people").unwrap(),
            projects: view.soup("projects").unwrap(),
            tasks: view.soup("tasks").unwrap(),
        }
    }
}

/// Does what a program of that version does when it starts.
pub fn declare(tx: &mut Transaction, version: Version) -> smolsoup::Result<()> {
    match version {
        Version::First => _ = tx.declare::<v1::Person>("people")?,
        Version::Second => _ = tx.declare::<v2::Person>("people")?,
        Version::Third => _ = tx.declare_with::<v3::Person>("people", &v3::steps())?,
    }
    tx.declare::<Project>("projects")?;
    tx.declare::<Task>("tasks")?;
    Ok(())
}

/// Starts the program of an earlier version, once the store has gone back to that. It must find nothing to write.
pub fn go_back_to(store: &Store, version: Version) {
    let commit = || store.stats().unwrap().commit;
    let before = commit();
    match version {
        Version::First => _ = store.declare::<v1::Person>("people").unwrap(),
        Version::Second => _ = store.declare::<v2::Person>("people").unwrap(),
        Version::Third => _ = store.declare_with::<v3::Person>("people", &v3::steps()).unwrap(),
    }
    store.declare::<Project>("projects").unwrap();
    store.declare::<Task>("tasks").unwrap();
    assert_eq!(
        commit(),
        before,
        "declaring the structs that the store has gone back to has changed it"
    );
}

pub fn loose_reference<T>(id: Id) -> Ref<T> {
    format!("@{id}").parse().unwrap()
}
