//! Making an edit in a store.

use smolsoup::{Error, Index, Object, Query, Ref, Result, Transaction};

use crate::edit::{Edit, Refusal};
use crate::model::{self, Id, Version};
use crate::schema::{
    Note, Project, REVIEWER_INDEX, Root, Soups, Task, loose_reference, v1, v2, v3,
};

/// Gives the id of the object that the edit adds, if it does. Any error but a refusal fails the test.
pub fn perform(tx: &mut Transaction, version: Version, edit: &Edit) -> Result<Option<Id>, Refusal> {
    let soups = Soups::of(tx);
    match (Performer { tx, soups, version }).perform(edit) {
        Ok(new_id) => Ok(new_id),
        Err(Error::Duplicate { .. }) => Err(Refusal::NameIsTaken),
        Err(Error::StillReferredTo { .. }) => Err(Refusal::LeadsProject),
        Err(error) => panic!("{edit:?} failed: {error}"),
    }
}

struct Performer<'t> {
    tx: &'t mut Transaction,
    soups: Soups,
    version: Version,
}

impl Performer<'_> {
    fn perform(&mut self, edit: &Edit) -> Result<Option<Id>> {
        let Soups { people, projects, tasks } = self.soups;
        let id = match edit {
            Edit::AddPerson(person) => self.write_person(None, person)?,
            Edit::AddProject(project) => {
                let lead = project.lead.map(|id| people.reference(id));
                self.tx.add(projects, &Project { name: project.name.clone(), lead })?.id()
            }
            Edit::AddTask(task) => self.tx.add(tasks, &self.task(task))?.id(),
            Edit::AddRing(note) => {
                let mut note = stored_note(note);
                let ring = self.tx.add_loose_with(|me| {
                    note.links.push(me);
                    note
                });
                ring?.id()
            }
            Edit::AddNote(note) => self.tx.add_loose(&stored_note(note))?.id(),
            Edit::AddBlob(bytes) => self.tx.add_blob(&bytes.to_vec()[..])?.id(),
            change => return self.change(change).map(|()| None),
        };
        Ok(Some(id))
    }

    fn change(&mut self, edit: &Edit) -> Result<()> {
        let Soups { people, projects, tasks } = self.soups;
        let fields = Task::fields();
        match edit {
            Edit::ReplacePerson { id, person } => self.write_person(Some(*id), person).map(drop),
            Edit::RemovePerson(id) => self.tx.remove(people.reference(*id)).map(drop),
            Edit::RenameProject { id, name } => {
                self.tx.set(projects.reference(*id), Project::fields().name(), name.as_str())
            }
            Edit::RemoveProject(id) => self.tx.remove(projects.reference(*id)).map(drop),
            Edit::ClearProjects => self.tx.clear_soup(projects),
            Edit::UpdateTask { id, task } => {
                let task = self.task(task);
                self.tx.update(tasks.reference(*id), |own| *own = task)
            }
            Edit::SetPoints { task, points } => {
                self.tx.set(tasks.reference(*task), fields.points(), *points)
            }
            Edit::PushHelper { task, helper } => {
                self.tx.push(tasks.reference(*task), fields.helpers(), people.reference(*helper))
            }
            Edit::RemoveFirstTag { task } => {
                self.tx.remove_at(tasks.reference(*task), fields.tags().at(0)).map(drop)
            }
            Edit::SetHours { task, day, hours: Some(hours) } => {
                self.tx.set(tasks.reference(*task), fields.hours().key(*day), *hours)
            }
            Edit::SetHours { task, day, hours: None } => {
                self.tx.remove_at(tasks.reference(*task), fields.hours().key(*day)).map(drop)
            }
            Edit::SetNote { task, note } => {
                self.tx.set(tasks.reference(*task), "note", note.map(loose_reference::<Note>))
            }
            Edit::RemoveTasks(ids) => {
                self.tx.remove_all(ids.iter().map(|&id| tasks.reference(id))).map(drop)
            }
            Edit::RemoveTasksBelow { points } => {
                self.tx.remove_where(&Query::on(tasks).lt(fields.points(), *points)).map(drop)
            }
            Edit::SetLinks { note, links } => {
                self.tx.update(loose_reference(*note), |own: &mut Note| own.links = notes(links))
            }
            Edit::SetFile { note, file } => {
                let file: Option<Ref> = file.map(loose_reference);
                self.tx.set(loose_reference::<Note>(*note), "file", file)
            }
            Edit::SetRoot { name, root: Some(root) } => self.tx.set_root(name, &stored_root(*root)),
            Edit::SetRoot { name, root: None } => self.tx.remove_root(name).map(drop),
            Edit::SetReviewerIndex(true) => self.tx.add_index(tasks, Index::on(REVIEWER_INDEX)),
            Edit::SetReviewerIndex(false) => self.tx.drop_index(tasks, REVIEWER_INDEX),
            Edit::Collect => self.tx.collect().map(drop),
            addition => unreachable!("{addition:?}"),
        }
    }

    /// Adds a person, or replaces the one with `id`.
    fn write_person(&mut self, id: Option<Id>, person: &model::Person) -> Result<Id> {
        let model::Person { name, age, city, boss } = person.clone();
        let boss = boss.map(|id| self.soups.people.reference(id));
        match self.version {
            Version::First => self.put(id, v1::Person { name, years: age as u8, boss }),
            Version::Second => {
                let boss = boss.map(Ref::cast);
                self.put(id, v2::Person { login: name, years: age, city, boss })
            }
            Version::Third => {
                let boss = boss.map(Ref::cast);
                self.put(id, v3::Person { login: name, months: age, city, boss })
            }
        }
    }

    fn put<P: serde::Serialize>(&mut self, id: Option<Id>, person: P) -> Result<Id> {
        let people = self.soups.people.cast();
        match id {
            Some(id) => self.tx.replace(people.reference(id), &person).map(|()| id),
            None => self.tx.add(people, &person).map(Ref::id),
        }
    }

    fn task(&self, task: &model::Task) -> Task {
        let person = |id| self.soups.people.reference(id);
        Task {
            title: task.title.clone(),
            points: task.points,
            tags: task.tags.clone(),
            hours: task.hours.clone(),
            project: self.soups.projects.reference(task.project),
            helpers: task.helpers.iter().copied().map(person).collect(),
            reviewer: task.reviewer.map(person),
            note: task.note.map(loose_reference),
        }
    }
}

fn stored_note(note: &model::Note) -> Note {
    Note {
        text: note.text.clone(),
        links: notes(&note.links),
        file: note.file.map(loose_reference),
    }
}

fn notes(ids: &[Id]) -> Vec<Ref<Note>> {
    ids.iter().copied().map(loose_reference).collect()
}

fn stored_root(root: model::Root) -> Root {
    match root {
        model::Root::Number(number) => Root::Number(number),
        model::Root::Note(id) => Root::Note(loose_reference(id)),
    }
}
