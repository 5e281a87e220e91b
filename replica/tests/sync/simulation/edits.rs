//! Random edits, as a program of any release makes them.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fastrand::Rng;
use smolsoup::{Error, OwnedValue, Ref, Resolution, Result, Soup, Transaction, value};

use super::contents::is_above;
use super::structs::title_in;

/// The note that is never removed, so that its counter can be checked.
pub const FIRST_NOTE: &str = "the first note";
pub const SECRET: &str = "never leaves its device";

pub struct Editor<'e> {
    pub tx: &'e mut Transaction,
    pub rng: &'e mut Rng,
    pub release: u32,
    pub next_token: &'e AtomicU32,
}

impl Editor<'_> {
    fn token(&mut self) -> String {
        format!("v{}", self.next_token.fetch_add(1, Relaxed))
    }

    fn any(&mut self, soup: &str) -> Result<Option<Ref>> {
        let soup: Soup = self.tx.soup(soup)?;
        let mut all = Vec::new();
        for entry in self.tx.entries(soup) {
            let entry = entry?;
            all.extend(
                (entry.get("label").as_str() != Some(FIRST_NOTE)).then(|| entry.reference()),
            );
        }
        Ok(self.rng.choice(all))
    }

    fn len(&self, object: Ref, field: &str) -> Result<usize> {
        Ok(self.tx.entry(object)?.get(field).as_array().unwrap().len())
    }

    /// From few, so that devices take the same.
    fn name(&mut self) -> String {
        format!("name {}", self.rng.u8(..14))
    }

    pub fn add_note(&mut self, label: &str) -> Result<Ref> {
        let mut note = value!({
            "label": label, "body": "one two three four five six", "views": 0, "folder": self.any("folders")?, "see_also": [],
            "source": null, "tags": [], "items": [], "properties": {}, "outline": [], "file": null,
        });
        note.insert(title_in(self.release), self.token());
        let notes = self.tx.soup("notes")?;
        if label == FIRST_NOTE {
            note.insert("folder", ());
        }
        self.tx.add(notes, &note)
    }

    fn add_node(&mut self, text: &str) -> Result<Ref> {
        let node = value!({"label": self.token(), "text": text, "children": []});
        self.tx.add_loose(&node)
    }

    /// An index or a rule may refuse it, as it would for a user.
    pub fn edit(&mut self) {
        match self.try_edit() {
            Ok(()) | Err(Error::Duplicate { .. } | Error::StillReferredTo { .. }) => {}
            Err(error) => panic!("an edit has failed: {error}"),
        }
    }

    fn try_edit(&mut self) -> Result<()> {
        let token = self.token();
        match (self.rng.u8(..20), self.any("notes")?) {
            (0..=3, _) => self.edit_folders(&token),
            (4, _) => self.edit_untyped(&token),
            (5 | 6, _) | (_, None) => self.add_note(&token).map(drop),
            (7..=10, Some(note)) => self.edit_outline(note, &token),
            (_, Some(note)) => self.edit_note(note, &token),
        }
    }

    fn edit_folders(&mut self, token: &str) -> Result<()> {
        let (name, parent) = (self.name(), self.any("folders")?);
        match (self.rng.u8(..8), self.any("folders")?) {
            (0..=2, _) | (_, None) => {
                let folders = self.tx.soup("folders")?;
                self.tx
                    .add(folders, &value!({"label": token, "name": name, "parent": parent}))
                    .map(drop)
            }
            (3, Some(folder)) => self.tx.remove(folder).map(drop),
            (4, Some(folder)) => self.tx.set(folder, "name", &name),
            (_, Some(folder)) if is_above(self.tx, "parent", folder, parent) => {
                self.tx.set(folder, "parent", &())
            }
            (_, Some(folder)) => self.tx.set(folder, "parent", &parent),
        }
    }

    fn edit_untyped(&mut self, token: &str) -> Result<()> {
        let key = format!("key {}", self.rng.u8(..3));
        let link = self.any("notes")?;
        match (self.rng.u8(..6), self.any("extras")?) {
            (0, _) => self.tx.set_root(&key, &value!({"a": token, "list": [link]})),
            (1, _) => self.tx.remove_root(&key).map(drop),
            (2, _) | (_, None) => {
                let extras = self.tx.soup("extras")?;
                self.tx.add(extras, &value!({"label": token, "rows": [{"x": 1, "y": 2}]})).map(drop)
            }
            (3, Some(extra)) => self.tx.set(extra, "rows[0].x", token),
            (4, Some(extra)) => self.tx.push(extra, "rows", value!({"x": token, "y": link})),
            (_, Some(extra)) => self.tx.remove(extra).map(drop),
        }
    }

    fn edit_note(&mut self, note: Ref, token: &str) -> Result<()> {
        let other = self.any("notes")?.unwrap_or(note);
        let item_count = self.len(note, "items")?;
        match self.rng.u8(..14) {
            0 => self.tx.remove(note).map(drop),
            1 | 2 => self.tx.set(note, title_in(self.release), token),
            3 | 4 => {
                let mut words = Vec::from_iter(
                    self.tx.entry(note)?.get("body").as_str().unwrap().split(' ').map(String::from),
                );
                let at = self.rng.usize(..words.len());
                words.splice(at..at + self.rng.usize(..2), [token.into()]);
                self.tx.set(note, "body", &words.join(" "))
            }
            5 => self.tx.push(note, "tags", token),
            6 => self.tx.insert(note, format!("items[{}]", self.rng.usize(..=item_count)), token),
            7 if item_count > 0 => self
                .tx
                .remove_at(note, format!("items[{}]", self.rng.usize(..item_count)))
                .map(drop),
            7 | 8 => self.tx.set(note, format!("properties.k{}", self.rng.u8(..3)), token),
            9 => self.tx.push(note, "see_also", other),
            10 if !is_above(self.tx, "source", note, Some(other)) => {
                self.tx.set(note, "source", &other)
            }
            10 | 11 => {
                let folder = self.any("folders")?;
                self.tx.set(note, "folder", &folder)
            }
            12 => {
                let padding = " ".repeat(if self.rng.bool() { 10 } else { 40_000 });
                let file = self.tx.add_blob(format!("{token}{padding}").as_bytes())?;
                self.tx.set(note, "file", &file)
            }
            _ => {
                let bookmarks = self.tx.soup("bookmarks")?;
                let draft =
                    self.tx.add_loose(&value!({"label": SECRET, "text": "", "children": []}))?;
                self.tx
                    .add(bookmarks, &value!({"secret": SECRET, "note": note, "draft": draft}))
                    .map(drop)
            }
        }
    }

    /// A list of nodes in or below a note, as its holder and its field.
    fn any_list(&mut self, note: Ref) -> Result<(Ref, &'static str)> {
        let mut list = (note, "outline");
        while let len @ 1.. = self.len(list.0, list.1)?
            && self.rng.u8(..3) > 0
        {
            let child = self.tx.entry(list.0)?.get(list.1).get(self.rng.usize(..len));
            list = (child.as_reference().unwrap(), "children");
        }
        Ok(list)
    }

    fn edit_outline(&mut self, note: Ref, token: &str) -> Result<()> {
        let (holder, field) = self.any_list(note)?;
        let len = self.len(holder, field)?;
        if len == 0 || self.rng.u8(..3) == 0 {
            let node = self.add_node(token)?;
            return self.tx.push(holder, field, node);
        }
        let index = self.rng.usize(..len);
        let node = self.tx.entry(holder)?.get(field).get(index).as_reference().unwrap();
        if self.rng.u8(..3) == 0 {
            return self.tx.set(node, "text", token);
        }
        self.tx.remove_at(holder, format!("{field}[{index}]"))?;
        if self.rng.u8(..4) == 0 {
            return Ok(());
        }
        let target = if self.rng.bool() { note } else { self.any("notes")?.unwrap_or(note) };
        let (holder, field) = self.any_list(target)?;
        self.tx.push(holder, field, node)
    }

    /// Leaves those about the counter, since they excuse a wrong sum. Putting a link back could close a cycle.
    pub fn resolve_a_conflict(&mut self) {
        let conflicts = self.tx.conflicts().unwrap();
        let Some(conflict) = self.rng.choice(
            conflicts.iter().filter(|own| own.path.to_string() != "views").collect::<Vec<_>>(),
        ) else {
            return;
        };
        let is_text = matches!(conflict.lost, Some(OwnedValue::String(_)));
        match self
            .tx
            .resolve_conflict(conflict, if is_text { Resolution::Lost } else { Resolution::Kept })
        {
            Ok(())
            | Err(
                Error::CannotResolve { .. }
                | Error::Duplicate { .. }
                | Error::NoSuchObject(_)
                | Error::CannotChange { .. },
            ) => {}
            Err(error) => panic!("a resolution has failed: {error}"),
        }
    }
}
