//! A tree of items with shared attachments, and the log that undoes changes to it.
//!
//! Items are entries, so one that is deleted can come back under its id. Attachments are loose
//! objects, so nothing here deletes one: it lasts while an item, or the undo log, refers to it.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};
use smolsoup::{Blob, BlobReader, Ref, Soup, Store, Transaction, View};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Default, Serialize, Deserialize)]
pub struct Item {
    text: String,
    parent: Option<Ref<Item>>,
    children: Vec<Ref<Item>>,
    attachments: Vec<Ref<Attachment>>,
}

#[derive(Serialize, Deserialize)]
struct Attachment {
    name: String,
    content: Ref<Blob>,
}

/// One command in the undo log: each item that it touched, as it was. `None` if it was not there.
#[derive(Serialize, Deserialize)]
struct Step {
    label: String,
    before: Vec<(Ref<Item>, Option<Item>)>,
}

pub struct Outline {
    store: Store,
    items: Soup<Item>,
    log: Soup<Step>,
}

impl Outline {
    /// Opens an outline. A new one has item 1, which holds all the others.
    pub fn open(path: &str) -> Result<Self> {
        let store = Store::open_or_create(path)?;
        let mut tx = store.write()?;
        let (items, log) = (tx.soup("items")?, tx.soup("undo")?);
        if tx.count(items)? == 0 {
            tx.add(items, &Item { text: "Outline".into(), ..Item::default() })?;
        }
        tx.commit()?;
        Ok(Self { store, items, log })
    }

    /// The item that is shown with this number.
    pub fn item(&self, number: &str) -> Result<Ref<Item>> {
        let id = number.parse().map_err(|_| format!("{number:?} is not an item's number"))?;
        Ok(self.items.reference(id))
    }

    pub fn add(&self, parent: Ref<Item>, text: &str) -> Result<Ref<Item>> {
        let mut change = self.begin(format!("add {text:?}"))?;
        let parent = change.tx.entry(parent)?.reference();
        let item = Item { text: text.into(), parent: Some(parent), ..Item::default() };
        let item = change.tx.add(self.items, &item)?;
        change.step.before.push((item, None));
        change.update(parent, |parent| parent.children.push(item))?;
        change.commit()?;
        Ok(item)
    }

    pub fn edit(&self, item: Ref<Item>, text: &str) -> Result<()> {
        let mut change = self.begin(format!("edit {}", item.id()))?;
        change.update(item, |item| item.text = text.into())?;
        change.commit()
    }

    /// Deletes an item and all below it.
    pub fn delete(&self, item: Ref<Item>) -> Result<()> {
        let mut change = self.begin(format!("delete {}", item.id()))?;
        let parent = change.tx.entry(item)?.load()?.parent.ok_or("the top item has to stay")?;
        change.update(parent, |parent| parent.children.retain(|&child| child != item))?;
        let mut doomed = vec![item];
        while let Some(item) = doomed.pop() {
            let was = change.tx.entry(item)?.load()?;
            doomed.extend(&was.children);
            change.step.before.push((item, Some(was)));
            change.tx.remove(item)?;
        }
        change.commit()
    }

    /// Streams `content` into the store, so it can be larger than memory.
    pub fn attach(&self, item: Ref<Item>, name: &str, mut content: impl Read) -> Result<()> {
        let mut staged = self.store.stage_blob()?;
        io::copy(&mut content, &mut staged)?;

        let mut change = self.begin(format!("attach {name:?}"))?;
        let content = change.tx.attach(staged)?;
        let attachment = change.tx.add_loose(&Attachment { name: name.into(), content })?;
        change.update(item, |item| item.attachments.push(attachment))?;
        change.commit()
    }

    /// Gives one item's attachment to another as well. No byte of it is copied.
    pub fn share(&self, from: Ref<Item>, name: &str, to: Ref<Item>) -> Result<()> {
        let mut change = self.begin(format!("share {name:?}"))?;
        let attachment = find_attachment(&change.tx, from, name)?;
        change.update(to, |item| item.attachments.push(attachment))?;
        change.commit()
    }

    pub fn read(&self, item: Ref<Item>, name: &str) -> Result<BlobReader> {
        let snapshot = self.store.read()?;
        let attachment = find_attachment(&snapshot, item, name)?;
        Ok(snapshot.open_blob(snapshot.entry(attachment)?.load()?.content)?)
    }

    /// Undoes the newest step of the log, and says what it was.
    pub fn undo(&self) -> Result<String> {
        let mut tx = self.store.write()?;
        let newest = tx.entries(self.log).next_back().ok_or("there is nothing to undo")??;
        let (logged, step) = (newest.reference(), newest.load()?);
        for (item, was) in step.before.into_iter().rev() {
            match was {
                None => _ = tx.remove(item)?,
                Some(was) if tx.contains(item)? => tx.replace(item, &was)?,
                Some(was) => tx.reinstate(item, &was)?,
            }
        }
        tx.remove(logged)?;
        tx.commit()?;
        Ok(step.label)
    }

    /// Empties the undo log, and with it go the attachments that only the log kept.
    pub fn forget(&self) -> Result<()> {
        let mut tx = self.store.write()?;
        tx.clear_soup(self.log)?;
        tx.collect()?;
        Ok(tx.commit()?)
    }

    /// The outline, an item a line.
    pub fn show(&self) -> Result<String> {
        let (snapshot, mut lines) = (self.store.read()?, String::new());
        let mut pending = vec![(self.items.reference(1), 0)];
        while let Some((reference, depth)) = pending.pop() {
            let item = snapshot.entry(reference)?.load()?;
            lines += &format!("{}{} {}", "  ".repeat(depth), reference.id(), one_line(&item.text));
            for attachment in item.attachments {
                let Attachment { name, content } = snapshot.entry(attachment)?.load()?;
                let bytes = snapshot.open_blob(content)?.len();
                lines += &format!(" [{}, {bytes} bytes]", one_line(&name));
            }
            lines.push('\n');
            pending.extend(item.children.iter().rev().map(|&child| (child, depth + 1)));
        }
        Ok(lines)
    }

    fn begin(&self, label: String) -> Result<Change> {
        let step = Step { label, before: Vec::new() };
        Ok(Change { tx: self.store.write()?, log: self.log, step })
    }
}

/// A command under way. It commits together with its step, so the log is never out of date.
struct Change {
    tx: Transaction,
    log: Soup<Step>,
    step: Step,
}

impl Change {
    fn update(&mut self, item: Ref<Item>, change: impl FnOnce(&mut Item)) -> Result<()> {
        self.step.before.push((item, self.tx.load(item)?));
        Ok(self.tx.update(item, change)?)
    }

    fn commit(mut self) -> Result<()> {
        self.tx.add(self.log, &self.step)?;
        Ok(self.tx.commit()?)
    }
}

/// An item's newest attachment of this name.
fn find_attachment(view: &View, item: Ref<Item>, name: &str) -> Result<Ref<Attachment>> {
    for attachment in view.entry(item)?.load()?.attachments.into_iter().rev() {
        if view.entry(attachment)?.get("name").as_str() == Some(name) {
            return Ok(attachment);
        }
    }
    Err(format!("item {} has no attachment named {name:?}", item.id()).into())
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
