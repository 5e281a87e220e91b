//! Queries, each with the answer that a model gives.

use std::cmp::Reverse;

use smolsoup::{Descending, Query, View};

use crate::choosing::{NAME_COUNT, name_of};
use crate::model::{Id, Model, Task, Version};
use crate::schema::{REVIEWER_INDEX, Soups};

/// A query that every version of the structs allows.
pub struct Question {
    pub name: &'static str,
    pub query: fn(&Soups) -> Query<'static>,
    pub answer: fn(&Model) -> Vec<Id>,
}

pub const QUESTIONS: [Question; 6] = [
    Question {
        name: "the ten largest tasks",
        query: |soups| tasks(soups).order_by(Descending("points")).limit(10),
        answer: |model| {
            let mut ids = tasks_where(model, |_| true);
            ids.sort_by_key(|id| Reverse(model.tasks[id].points));
            ids.truncate(10);
            ids
        },
    },
    Question {
        name: "all tasks by their points",
        query: |soups| tasks(soups).by_index("points"),
        answer: |model| {
            let mut ids = tasks_where(model, |_| true);
            ids.sort_by_key(|id| model.tasks[id].points);
            ids
        },
    },
    Question {
        name: "the tasks with a tag",
        query: |soups| tasks(soups).has("tags", "kale"),
        answer: |model| tasks_where(model, |task| task.tags.iter().any(|tag| tag == "kale")),
    },
    Question {
        name: "the tasks with two words",
        query: |soups| tasks(soups).whole_words_in(["title"], "leek salt"),
        answer: |model| {
            tasks_where(model, |task| task.title.contains("leek") && task.title.contains("salt"))
        },
    },
    Question {
        name: "the tasks of some projects",
        query: |soups| tasks(soups).prefix("project.name", "s"),
        answer: |model| {
            tasks_where(model, |task| model.projects[&task.project].name.starts_with('s'))
        },
    },
    Question {
        name: "the tasks by what their note says",
        query: |soups| tasks(soups).lt("note.links[*].text", "l"),
        answer: |model| {
            let is_early = |id: &Id| model.notes[id].text.as_str() < "l";
            tasks_where(model, |task| {
                task.note.is_some_and(|id| model.notes[&id].links.iter().any(is_early))
            })
        },
    },
];

fn tasks(soups: &Soups) -> Query<'static> {
    Query::on(soups.tasks.untyped())
}

fn tasks_where(model: &Model, accepts: impl Fn(&Task) -> bool) -> Vec<Id> {
    model.tasks.iter().filter(|(_, task)| accepts(task)).map(|(&id, _)| id).collect()
}

#[track_caller]
pub fn assert_answers(view: &View, model: &Model, what: &str) {
    let soups = Soups::of(view);
    for question in &QUESTIONS {
        let query = (question.query)(&soups).run(view);
        assert_eq!(query.ids().unwrap(), (question.answer)(model), "{} in {what}", question.name);
    }
    assert_people_are_indexed(view, model, what);
    if model.has_reviewer_index {
        let mut wanted = tasks_where(model, |task| task.reviewer.is_some());
        wanted.sort_by_key(|id| model.tasks[id].reviewer);
        let found = view.query(soups.tasks).by_index(REVIEWER_INDEX).ids().unwrap();
        assert_eq!(found, wanted, "the index of reviewers in {what}");
    }
}

#[track_caller]
fn assert_people_are_indexed(view: &View, model: &Model, what: &str) {
    let people = Soups::of(view).people.untyped();
    let (name_index, age_index) = match model.version {
        Version::First => ("name", "years"),
        Version::Second => ("login", "years"),
        Version::Third => ("login", "months"),
    };
    let names = view.index(people, name_index).unwrap();
    for name in (0..NAME_COUNT).map(name_of) {
        let found = names.get(&name).unwrap().map(|entry| entry.id());
        let wanted = model.people.iter().find(|(_, own)| own.name == name).map(|(&id, _)| id);
        assert_eq!(found, wanted, "{name} in {what}");
    }
    let mut wanted: Vec<_> = model.people.keys().copied().collect();
    wanted.sort_by_key(|id| model.people[id].age);
    let found = view.query(people).by_index(age_index).ids().unwrap();
    assert_eq!(found, wanted, "the index of ages in {what}");
}
