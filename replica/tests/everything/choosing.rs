//! Choosing an edit at random. Its links all lead to objects that the model has.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::edit::{Bytes, Edit};
use crate::model::{Id, Model, Note, Person, Project, Root, Task, Version};

pub const WORDS: [&str; 8] = ["leek", "onion", "kale", "bean", "salt", "stock", "sage", "barley"];
pub const MAX_POINTS: u32 = 40;
/// Few, so that some are taken.
pub const NAME_COUNT: u32 = 40;
const MAX_PROJECTS: usize = 10;
const MAX_TASKS: usize = 150;
/// Several pages.
const MAX_BLOB_BYTES: usize = 20_000;

pub fn choose_edit(rng: &mut Rng, model: &Model) -> Edit {
    let mut chooser = Chooser { rng, model };
    loop {
        if let Some(edit) = chooser.edit() {
            return edit;
        }
    }
}

pub fn name_of(number: u32) -> String {
    format!("person {number}")
}

struct Chooser<'c> {
    rng: &'c mut Rng,
    model: &'c Model,
}

impl Chooser<'_> {
    /// `None` if the model lacks what the chosen kind of edit needs.
    fn edit(&mut self) -> Option<Edit> {
        let model = self.model;
        if self.rng.bool()
            && let Some(edit) = self.link_to_unreachable()
        {
            return Some(edit);
        }
        Some(match self.rng.u32(..1000) {
            0..70 => Edit::AddPerson(self.person()),
            70..120 => Edit::ReplacePerson { id: self.id(&model.people)?, person: self.person() },
            120..160 => Edit::RemovePerson(self.id(&model.people)?),
            160..200 if model.projects.len() < MAX_PROJECTS => {
                Edit::AddProject(Project { name: self.words(1), lead: self.maybe(&model.people) })
            }
            200..220 => Edit::RenameProject { id: self.id(&model.projects)?, name: self.words(1) },
            220..230 => Edit::RemoveProject(self.id(&model.projects)?),
            230..232 => Edit::ClearProjects,
            232..500 if model.tasks.len() < MAX_TASKS => Edit::AddTask(self.task()?),
            500..550 => Edit::UpdateTask { id: self.id(&model.tasks)?, task: self.task()? },
            550..600 => Edit::SetPoints { task: self.id(&model.tasks)?, points: self.points() },
            600..630 => {
                Edit::PushHelper { task: self.id(&model.tasks)?, helper: self.id(&model.people)? }
            }
            630..650 => Edit::RemoveFirstTag { task: self.id(&model.tasks)? },
            650..700 => {
                let hours = self.rng.bool().then(|| self.rng.u32(..24));
                Edit::SetHours { task: self.id(&model.tasks)?, day: self.day(), hours }
            }
            700..730 => {
                Edit::SetNote { task: self.id(&model.tasks)?, note: self.maybe(&model.notes) }
            }
            730..750 => Edit::RemoveTasks(self.ids(&model.tasks, 6)),
            750..755 => Edit::RemoveTasksBelow { points: self.points() },
            755..785 => Edit::AddRing(self.note()),
            785..840 => Edit::AddNote(self.note()),
            840..890 => {
                Edit::SetLinks { note: self.id(&model.notes)?, links: self.ids(&model.notes, 2) }
            }
            890..915 => {
                let len = if self.rng.bool() { 40 } else { self.rng.usize(..MAX_BLOB_BYTES) };
                Edit::AddBlob(Bytes { seed: self.rng.u64(..), len })
            }
            915..930 => {
                Edit::SetFile { note: self.id(&model.notes)?, file: self.maybe(&model.blobs) }
            }
            930..985 => Edit::SetRoot { name: self.words(1), root: self.root() },
            985..992 => Edit::SetReviewerIndex(!model.has_reviewer_index),
            992.. => Edit::Collect,
            _ => return None,
        })
    }

    /// Without this, nearly every new loose object would be garbage.
    fn link_to_unreachable(&mut self) -> Option<Edit> {
        let model = self.model;
        let reachable = model.reachable_ids();
        let is_unreachable = |id: &Id| !reachable.contains(id);
        if let Some(blob) = model.blobs.keys().copied().rfind(is_unreachable) {
            return Some(Edit::SetFile { note: self.id(&model.notes)?, file: Some(blob) });
        }
        let note = model.notes.keys().copied().rfind(is_unreachable)?;
        Some(match self.maybe(&model.tasks) {
            Some(task) => Edit::SetNote { task, note: Some(note) },
            None => Edit::SetRoot { name: self.words(1), root: Some(Root::Note(note)) },
        })
    }

    fn person(&mut self) -> Person {
        Person {
            name: name_of(self.rng.u32(..NAME_COUNT)),
            age: self.rng.u32(..100),
            city: if self.model.version == Version::First { String::new() } else { self.words(1) },
            boss: self.maybe(&self.model.people),
        }
    }

    fn task(&mut self) -> Option<Task> {
        let model = self.model;
        let word_count = self.rng.usize(1..20);
        Some(Task {
            title: self.words(word_count),
            points: self.points(),
            tags: (0..self.rng.usize(..4)).map(|_| self.words(1)).collect(),
            hours: (0..self.rng.usize(..4)).map(|_| (self.day(), self.rng.u32(..24))).collect(),
            project: self.id(&model.projects)?,
            helpers: self.ids(&model.people, 3),
            reviewer: self.maybe(&model.people),
            note: if self.rng.u8(..4) == 0 { self.id(&model.notes) } else { None },
        })
    }

    fn note(&mut self) -> Note {
        let word_count = self.rng.usize(1..40);
        Note {
            text: self.words(word_count),
            links: self.ids(&self.model.notes, 2),
            file: self.maybe(&self.model.blobs),
        }
    }

    fn root(&mut self) -> Option<Root> {
        match self.rng.u8(..3) {
            0 => None,
            1 => Some(Root::Number(self.rng.u64(..1000))),
            _ => self.id(&self.model.notes).map(Root::Note),
        }
    }

    fn points(&mut self) -> u32 {
        self.rng.u32(..MAX_POINTS)
    }

    fn day(&mut self) -> u64 {
        self.rng.u64(..5)
    }

    fn words(&mut self, count: usize) -> String {
        let words: Vec<_> = (0..count).map(|_| WORDS[self.rng.usize(..WORDS.len())]).collect();
        words.join(" ")
    }

    fn id<T>(&mut self, objects: &BTreeMap<Id, T>) -> Option<Id> {
        self.rng.choice(objects.keys()).copied()
    }

    fn maybe<T>(&mut self, objects: &BTreeMap<Id, T>) -> Option<Id> {
        if self.rng.bool() { self.id(objects) } else { None }
    }

    fn ids<T>(&mut self, objects: &BTreeMap<Id, T>, most: usize) -> Vec<Id> {
        (0..self.rng.usize(..=most)).filter_map(|_| self.id(objects)).collect()
    }
}
