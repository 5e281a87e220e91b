//! A tree of items with shared attachments, an undo history that lasts, and sync between devices.
//!
//! An item names its parent, and no item lists its children. So a move changes one field, and two devices cannot merge
//! half of one. Attachments are loose objects, so nothing here deletes one: it lasts while an item or an undo needs it.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};
use smolsoup::io::BlobReader;
use smolsoup::{Blob, Object, Ref, Resolution, Soup, Store, Transaction, View};
use smolsoup_replica::SharedLog;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Default, Serialize, Deserialize, Object)]
pub struct Item {
    #[soup(merge = text)]
    text: String,
    #[soup(on_remove = remove_holder)]
    parent: Option<Ref<Item>>,
    /// Its place among its siblings. Two devices can give out the same, and the text then decides.
    rank: u64,
    attachments: Vec<Ref<Attachment>>,
}

#[derive(Serialize, Deserialize, Object)]
struct Attachment {
    name: String,
    content: Ref<Blob>,
}

pub struct Outline {
    store: Store,
    items: Soup<Item>,
    /// The name of the undo history, so that each window on a file can have its own.
    window: String,
}

impl Outline {
    /// Opens an outline. A new one has item 1, which holds all the others.
    pub fn open(path: &str, window: &str) -> Result<Self> {
        let store = Store::open_or_create(path)?;
        let items = store.declare("items")?;
        let mut tx = store.write()?;
        if tx.count(items)? == 0 {
            tx.add(items, &Item { text: "Outline".into(), ..Item::default() })?;
        }
        tx.commit()?;
        Ok(Self { store, items, window: window.into() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The item that is shown with this number.
    pub fn item(&self, number: &str) -> Result<Ref<Item>> {
        let id = number.parse().map_err(|_| format!("{number:?} is not an item's number"))?;
        Ok(self.items.reference(id))
    }

    pub fn add(&self, parent: Ref<Item>, text: &str) -> Result<Ref<Item>> {
        let mut tx = self.step("add")?;
        let rank = self.next_rank(&tx, parent)?;
        let item = tx.add(
            self.items,
            &Item { text: text.into(), parent: Some(parent), rank, ..Item::default() },
        )?;
        Ok(tx.commit().map(|()| item)?)
    }

    /// Edits of one item that follow each other are undone together, as typing is.
    pub fn edit(&self, item: Ref<Item>, text: &str) -> Result<()> {
        let mut tx = self.store.write()?;
        tx.join_undo(&self.window, &format!("edit {}", item.id()));
        tx.update(item, |item| item.text = text.into())?;
        Ok(tx.commit()?)
    }

    pub fn move_under(&self, item: Ref<Item>, parent: Ref<Item>) -> Result<()> {
        let mut tx = self.step("move")?;
        let mut above = Some(parent);
        while let Some(ancestor) = above {
            if ancestor == item {
                return Err("an item cannot go under itself".into());
            }
            above = tx.entry(ancestor)?.load()?.parent;
        }
        let rank = self.next_rank(&tx, parent)?;
        tx.update(item, |item| (item.parent, item.rank) = (Some(parent), rank))?;
        Ok(tx.commit()?)
    }

    /// Deletes an item and, by the rule on `parent`, all below it.
    pub fn delete(&self, item: Ref<Item>) -> Result<()> {
        let mut tx = self.step("delete")?;
        tx.entry(item)?.load()?.parent.ok_or("the top item has to stay")?;
        tx.remove(item)?;
        Ok(tx.commit()?)
    }

    /// Streams `content` into the store, so it can be larger than memory.
    pub fn attach(&self, item: Ref<Item>, name: &str, mut content: impl Read) -> Result<()> {
        let mut staged = self.store.stage_blob()?;
        io::copy(&mut content, &mut staged)?;

        let mut tx = self.step("attach")?;
        let content = tx.attach(staged)?;
        let attachment = tx.add_loose(&Attachment { name: name.into(), content })?;
        tx.update(item, |item| item.attachments.push(attachment))?;
        Ok(tx.commit()?)
    }

    /// Gives one item's attachment to another as well. No byte of it is copied.
    pub fn share(&self, from: Ref<Item>, name: &str, to: Ref<Item>) -> Result<()> {
        let mut tx = self.step("share")?;
        let attachment = find_attachment(&tx, from, name)?;
        tx.update(to, |item| item.attachments.push(attachment))?;
        Ok(tx.commit()?)
    }

    pub fn read(&self, item: Ref<Item>, name: &str) -> Result<BlobReader> {
        let snapshot = self.store.read()?;
        let attachment = find_attachment(&snapshot, item, name)?;
        Ok(snapshot.open_blob(snapshot.entry(attachment)?.load()?.content)?)
    }

    /// Undoes this window's last change, unless another window or device has changed the same place since.
    pub fn undo(&self) -> Result<String> {
        Ok(self.store.undo(&self.window)?.ok_or("there is nothing to undo")?)
    }

    pub fn redo(&self) -> Result<String> {
        Ok(self.store.redo(&self.window)?.ok_or("there is nothing to redo")?)
    }

    /// Says how many conflicts it has found.
    pub fn sync(&self, log: &SharedLog) -> Result<usize> {
        Ok(log.device(&self.store).sync()?.conflicts.len())
    }

    /// The conflicts, a line each.
    pub fn conflicts(&self) -> Result<String> {
        let mut lines = String::new();
        for conflict in self.store.read()?.conflicts()? {
            let lost = one_line(&serde_json::to_string(&conflict.lost)?);
            lines += &format!(
                "{} {:?} in {} {}, which has lost {lost}\n",
                conflict.entry.id(),
                conflict.kind,
                conflict.item,
                conflict.path
            );
        }
        Ok(lines)
    }

    pub fn resolve(&self, number: &str, resolution: Resolution) -> Result<()> {
        let mut tx = self.step("resolve")?;
        let conflict = tx.conflicts()?.into_iter().find(|own| own.entry.id().to_string() == number);
        tx.resolve_conflict(&conflict.ok_or("there is no such conflict")?, resolution)?;
        Ok(tx.commit()?)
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
            pending.extend(
                self.children(&snapshot, reference)?
                    .into_iter()
                    .rev()
                    .map(|child| (child, depth + 1)),
            );
        }
        Ok(lines)
    }

    fn step(&self, label: &str) -> Result<Transaction> {
        let mut tx = self.store.write()?;
        tx.record_undo(&self.window, label);
        Ok(tx)
    }

    fn children(&self, view: &View, parent: Ref<Item>) -> Result<Vec<Ref<Item>>> {
        let item = Item::fields();
        let children = view.query(self.items).matching(item.parent().eq(parent));
        Ok(children.order_by(item.rank()).order_by(item.text()).references()?)
    }

    fn next_rank(&self, view: &View, parent: Ref<Item>) -> Result<u64> {
        match self.children(view, view.entry(parent)?.reference())?.last() {
            Some(&last) => Ok(view.entry(last)?.load()?.rank + 1),
            None => Ok(0),
        }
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
