//! A tree of items with shared attachments, and undo for the changes that this copy has made to it.
//!
//! Attachments are loose objects, so nothing here deletes one: it lasts while an item refers to it, and
//! an undo brings it back.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};
use smolsoup::{Blob, BlobReader, Diff, Ref, Soup, Store, Transaction, View};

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

pub struct Outline {
    store: Store,
    items: Soup<Item>,
    /// What each command has changed, the newest last.
    done: Vec<Diff>,
    /// What each undo has changed.
    undone: Vec<Diff>,
}

impl Outline {
    /// Opens an outline. A new one has item 1, which holds all the others.
    pub fn open(path: &str) -> Result<Self> {
        let store = Store::open_or_create(path)?;
        let mut tx = store.write()?;
        let items = tx.soup("items")?;
        if tx.count(items)? == 0 {
            tx.add(items, &Item { text: "Outline".into(), ..Item::default() })?;
        }
        tx.commit()?;
        Ok(Self { store, items, done: Vec::new(), undone: Vec::new() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The item that is shown with this number.
    pub fn item(&self, number: &str) -> Result<Ref<Item>> {
        let id = number.parse().map_err(|_| format!("{number:?} is not an item's number"))?;
        Ok(self.items.reference(id))
    }

    pub fn add(&mut self, parent: Ref<Item>, text: &str) -> Result<Ref<Item>> {
        let mut tx = self.store.write()?;
        let parent = tx.entry(parent)?.reference();
        let item = tx.add(
            self.items,
            &Item { text: text.into(), parent: Some(parent), ..Item::default() },
        )?;
        tx.update(parent, |parent| parent.children.push(item))?;
        self.commit(tx).map(|()| item)
    }

    pub fn edit(&mut self, item: Ref<Item>, text: &str) -> Result<()> {
        let mut tx = self.store.write()?;
        tx.update(item, |item| item.text = text.into())?;
        self.commit(tx)
    }

    /// Deletes an item and all below it.
    pub fn delete(&mut self, item: Ref<Item>) -> Result<()> {
        let mut tx = self.store.write()?;
        let parent = tx.entry(item)?.load()?.parent.ok_or("the top item has to stay")?;
        tx.update(parent, |parent| parent.children.retain(|&child| child != item))?;
        let mut doomed = vec![item];
        while let Some(item) = doomed.pop() {
            doomed.extend(tx.entry(item)?.load()?.children);
            tx.remove(item)?;
        }
        self.commit(tx)
    }

    /// Streams `content` into the store, so it can be larger than memory.
    pub fn attach(&mut self, item: Ref<Item>, name: &str, mut content: impl Read) -> Result<()> {
        let mut staged = self.store.stage_blob()?;
        io::copy(&mut content, &mut staged)?;

        let mut tx = self.store.write()?;
        let content = tx.attach(staged)?;
        let attachment = tx.add_loose(&Attachment { name: name.into(), content })?;
        tx.update(item, |item| item.attachments.push(attachment))?;
        self.commit(tx)
    }

    /// Gives one item's attachment to another as well. No byte of it is copied.
    pub fn share(&mut self, from: Ref<Item>, name: &str, to: Ref<Item>) -> Result<()> {
        let mut tx = self.store.write()?;
        let attachment = find_attachment(&tx, from, name)?;
        tx.update(to, |item| item.attachments.push(attachment))?;
        self.commit(tx)
    }

    pub fn read(&self, item: Ref<Item>, name: &str) -> Result<BlobReader> {
        let snapshot = self.store.read()?;
        let attachment = find_attachment(&snapshot, item, name)?;
        Ok(snapshot.open_blob(snapshot.entry(attachment)?.load()?.content)?)
    }

    /// Undoes this copy's last change, unless another copy has changed the same place since.
    pub fn undo(&mut self) -> Result<()> {
        revert_last(&self.store, &mut self.done, &mut self.undone)
    }

    pub fn redo(&mut self) -> Result<()> {
        revert_last(&self.store, &mut self.undone, &mut self.done)
    }

    /// The outline, an item a line.
    pub fn show(&self) -> Result<String> {
        let snapshot = self.store.read()?;
        let mut lines = String::new();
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

    fn commit(&mut self, tx: Transaction) -> Result<()> {
        self.done.push(tx.commit_with_diff()?);
        self.undone.clear();
        Ok(())
    }
}

fn revert_last(store: &Store, from: &mut Vec<Diff>, to: &mut Vec<Diff>) -> Result<()> {
    let mut tx = store.write()?;
    tx.revert(from.last().ok_or("there is no change to take back")?)?;
    to.push(tx.commit_with_diff()?);
    from.pop();
    Ok(())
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
