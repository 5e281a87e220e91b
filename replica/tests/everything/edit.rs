//! The writes that a transaction is made of, as data that one process can tell another.

use std::hash::{DefaultHasher, Hasher};

use serde::{Deserialize, Serialize};

use crate::model::{Id, Note, Person, Project, Root, Task};

#[derive(Clone, Debug, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
pub enum Edit {
    AddPerson(Person),
    ReplacePerson {
        id: Id,
        person: Person,
    },
    RemovePerson(Id),
    AddProject(Project),
    RenameProject {
        id: Id,
        name: String,
    },
    RemoveProject(Id),
    ClearProjects,
    AddTask(Task),
    UpdateTask {
        id: Id,
        task: Task,
    },
    SetPoints {
        task: Id,
        points: u32,
    },
    PushHelper {
        task: Id,
        helper: Id,
    },
    RemoveFirstTag {
        task: Id,
    },
    SetHours {
        task: Id,
        day: u64,
        hours: Option<u32>,
    },
    SetNote {
        task: Id,
        note: Option<Id>,
    },
    RemoveTasks(Vec<Id>),
    RemoveTasksBelow {
        points: u32,
    },
    /// Its links are these and one to itself.
    AddRing(Note),
    AddNote(Note),
    SetLinks {
        note: Id,
        links: Vec<Id>,
    },
    AddBlob(Bytes),
    SetFile {
        note: Id,
        file: Option<Id>,
    },
    SetRoot {
        name: String,
        root: Option<Root>,
    },
    SetReviewerIndex(bool),
    Collect,
}

/// An edit that the store has taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Done {
    pub edit: Edit,
    /// Of the object that it added, if any.
    pub new_id: Option<Id>,
}

/// Why an edit changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NameIsTaken,
    LeadsProject,
}

/// The contents of a blob.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bytes {
    pub seed: u64,
    pub len: usize,
}

impl Bytes {
    pub fn to_vec(self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        fastrand::Rng::with_seed(self.seed).fill(&mut bytes);
        bytes
    }
}

pub fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}
