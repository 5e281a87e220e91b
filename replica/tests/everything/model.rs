//! What a store should hold, as plain Rust collections. Nothing here calls the library.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::edit::{Edit, Refusal, digest};

pub type Id = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Version {
    #[default]
    First,
    Second,
    Third,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    /// In years, and from the third version on in months.
    pub age: u32,
    /// Empty in the first version.
    pub city: String,
    pub boss: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    pub lead: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub title: String,
    pub points: u32,
    pub tags: Vec<String>,
    pub hours: BTreeMap<u64, u32>,
    pub project: Id,
    pub helpers: Vec<Id>,
    pub reviewer: Option<Id>,
    pub note: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub text: String,
    pub links: Vec<Id>,
    pub file: Option<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Root {
    Number(u64),
    Note(Id),
}

/// Between transactions it has no unreachable notes or blobs, since a store may drop those at any commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub version: Version,
    pub has_reviewer_index: bool,
    pub people: BTreeMap<Id, Person>,
    pub projects: BTreeMap<Id, Project>,
    pub tasks: BTreeMap<Id, Task>,
    pub notes: BTreeMap<Id, Note>,
    /// A digest of each.
    pub blobs: BTreeMap<Id, u64>,
    pub roots: BTreeMap<String, Root>,
}

impl Model {
    pub fn refusal_of(&self, edit: &Edit) -> Option<Refusal> {
        let is_taken = |name: &str, own: Option<Id>| {
            self.people.iter().any(|(&id, other)| other.name == name && Some(id) != own)
        };
        match edit {
            Edit::AddPerson(person) if is_taken(&person.name, None) => Some(Refusal::NameIsTaken),
            Edit::ReplacePerson { id, person } if is_taken(&person.name, Some(*id)) => {
                Some(Refusal::NameIsTaken)
            }
            Edit::RemovePerson(id) if self.projects.values().any(|own| own.lead == Some(*id)) => {
                Some(Refusal::LeadsProject)
            }
            _ => None,
        }
    }

    /// `new_id` is what the store gave to the object that the edit adds.
    pub fn apply(&mut self, edit: &Edit, new_id: Option<Id>) {
        assert_eq!(self.refusal_of(edit), None, "the store has taken {edit:?}");
        let new_id = || new_id.expect("the edit adds an object");
        match edit.clone() {
            Edit::AddPerson(person) => _ = self.people.insert(new_id(), person),
            Edit::ReplacePerson { id, person } => _ = self.people.insert(id, person),
            Edit::RemovePerson(id) => self.remove_person(id),
            Edit::AddProject(project) => _ = self.projects.insert(new_id(), project),
            Edit::RenameProject { id, name } => self.projects.get_mut(&id).unwrap().name = name,
            Edit::RemoveProject(id) => {
                self.projects.remove(&id);
                self.tasks.retain(|_, task| task.project != id);
            }
            Edit::ClearProjects => {
                self.projects.clear();
                self.tasks.clear();
            }
            Edit::AddTask(task) => _ = self.tasks.insert(new_id(), task),
            Edit::UpdateTask { id, task } => *self.task(id) = task,
            Edit::SetPoints { task, points } => self.task(task).points = points,
            Edit::PushHelper { task, helper } => self.task(task).helpers.push(helper),
            Edit::RemoveFirstTag { task } => {
                let tags = &mut self.task(task).tags;
                tags.drain(..tags.len().min(1));
            }
            Edit::SetHours { task, day, hours } => set(&mut self.task(task).hours, day, hours),
            Edit::SetNote { task, note } => self.task(task).note = note,
            Edit::RemoveTasks(ids) => self.tasks.retain(|id, _| !ids.contains(id)),
            Edit::RemoveTasksBelow { points } => self.tasks.retain(|_, own| own.points >= points),
            Edit::AddRing(mut note) => {
                note.links.push(new_id());
                self.notes.insert(new_id(), note);
            }
            Edit::AddNote(note) => _ = self.notes.insert(new_id(), note),
            Edit::SetLinks { note, links } => self.notes.get_mut(&note).unwrap().links = links,
            Edit::AddBlob(bytes) => _ = self.blobs.insert(new_id(), digest(&bytes.to_vec())),
            Edit::SetFile { note, file } => self.notes.get_mut(&note).unwrap().file = file,
            Edit::SetRoot { name, root } => set(&mut self.roots, name, root),
            Edit::SetReviewerIndex(has_it) => self.has_reviewer_index = has_it,
            Edit::Collect => self.collect(),
        }
    }

    fn task(&mut self, id: Id) -> &mut Task {
        self.tasks.get_mut(&id).unwrap()
    }

    fn remove_person(&mut self, id: Id) {
        self.people.remove(&id);
        for person in self.people.values_mut() {
            person.boss.take_if(|boss| *boss == id);
        }
        for task in self.tasks.values_mut() {
            task.helpers.retain(|&helper| helper != id);
        }
    }

    pub fn migrate(&mut self, version: Version) {
        if self.version < Version::Third && version == Version::Third {
            for person in self.people.values_mut() {
                person.age *= 12;
            }
        }
        self.version = version;
    }

    /// The notes that a task or a root refers to.
    pub fn anchored_notes(&self) -> Vec<Id> {
        let mut ids: Vec<_> = self.tasks.values().filter_map(|task| task.note).collect();
        for root in self.roots.values() {
            if let Root::Note(id) = root {
                ids.push(*id);
            }
        }
        ids
    }

    /// Of notes and blobs.
    pub fn reachable_ids(&self) -> BTreeSet<Id> {
        let mut reached = BTreeSet::new();
        let mut pending = self.anchored_notes();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(&self.notes[&id].links);
                reached.extend(self.notes[&id].file);
            }
        }
        reached
    }

    pub fn collect(&mut self) {
        let reachable = self.reachable_ids();
        self.notes.retain(|id, _| reachable.contains(id));
        self.blobs.retain(|id, _| reachable.contains(id));
    }

    pub fn loose_count(&self) -> u64 {
        (self.notes.len() + self.blobs.len()) as u64
    }

    /// Whether names are unique, and each link with a rule has its target.
    pub fn obeys_constraints(&self) -> bool {
        let names: BTreeSet<_> = self.people.values().map(|person| &person.name).collect();
        let bosses = self.people.values().filter_map(|person| person.boss);
        let leads = self.projects.values().filter_map(|project| project.lead);
        let helpers = self.tasks.values().flat_map(|task| task.helpers.clone());
        names.len() == self.people.len()
            && bosses.chain(leads).chain(helpers).all(|id| self.people.contains_key(&id))
            && self.tasks.values().all(|task| self.projects.contains_key(&task.project))
    }
}

fn set<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}
