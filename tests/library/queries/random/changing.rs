//! Making each change in the store and in the model.

use smolsoup::{Dialect, Error, Index, OwnedValue, Result, Soup, Split, Store, Transaction};

use super::Coverage;
use super::asking::{ask, ask_without_indexes, query};
use super::model::{Collation, Condition, Definition, Model};
use super::strategies::{Action, Change, Edit, TARGET_COUNT};

#[derive(Clone)]
pub struct World {
    pub soups: [Soup; 2],
    pub models: [Model; 2],
    /// The ids that each soup has had.
    past_ids: [Vec<u64>; 2],
    indexes_made: u32,
}

impl World {
    pub fn create(store: &Store) -> Self {
        let mut tx = store.write().unwrap();
        let targets = tx.soup("targets").unwrap();
        (0..TARGET_COUNT).for_each(|n| _ = tx.add(targets, &n).unwrap());
        let soups = ["first", "second"].map(|name| tx.soup(name).unwrap());
        tx.commit().unwrap();
        Self { soups, models: Default::default(), past_ids: Default::default(), indexes_made: 0 }
    }

    pub fn apply(&mut self, tx: &mut Transaction, change: &Change, coverage: &Coverage) {
        match change {
            Change::Act(soup, Action::Add(entries)) if entries.len() > 1 => {
                for entry in entries {
                    self.apply(tx, &Change::Act(*soup, Action::Add(vec![entry.clone()])), coverage);
                }
            }
            Change::Act(soup, action) => {
                let before = self.models.clone();
                let result = self.act(tx, *soup, action);
                let clashes: Vec<_> = self.models.iter().flat_map(Model::clashes).collect();
                let is_out_of_reach = self.models.iter().any(Model::has_tags_out_of_reach);
                coverage.note("a unique index refuses a change", result.is_err());
                match result {
                    Ok(()) => assert_eq!((clashes, is_out_of_reach), (vec![], false)),
                    Err(Error::BadIndex { .. }) if is_out_of_reach => self.models = before,
                    Err(Error::Duplicate { index, holder, .. }) => {
                        assert!(clashes.contains(&(index, holder.id())), "{holder} {clashes:?}");
                        self.models = before;
                    }
                    Err(error) => panic!("{error}"),
                }
            }
            Change::Ask(questions) => {
                questions.iter().for_each(|question| _ = ask(tx, self, question, coverage));
                ask_without_indexes(tx, self, questions, coverage);
            }
            Change::Savepoint { changes, is_kept } => {
                let before = self.clone();
                let mut savepoint = tx.savepoint();
                changes.iter().for_each(|change| self.apply(&mut savepoint, change, coverage));
                if *is_kept { savepoint.commit() } else { *self = before }
            }
        }
    }

    /// Changes the model even if the store refuses.
    fn act(&mut self, tx: &mut Transaction, place: usize, action: &Action) -> Result<()> {
        let soup = self.soups[place];
        match action {
            Action::Add(entries) => entries.iter().try_for_each(|entry| {
                let id = self.expect(tx, place, std::slice::from_ref(entry));
                tx.add(soup, entry).map(|added| assert_eq!(added.id(), id))
            }),
            Action::Import(entries) => {
                self.expect(tx, place, entries);
                let json = typed_json(tx, entries);
                tx.import_json(soup, &json[..], Split::Auto, Dialect::Typed).map(drop)
            }
            Action::Upsert(entry) => self.upsert(tx, place, entry),
            Action::Reinstate(pick, entry) => {
                let mut gone = self.past_ids[place].clone();
                let model = &mut self.models[place];
                gone.retain(|id| !model.entries.contains_key(id));
                let Some(&id) = gone.get(pick.index(gone.len().max(1))) else { return Ok(()) };
                model.entries.insert(id, entry.clone());
                tx.reinstate(soup.reference(id), entry)
            }
            Action::Edit(pick, edit) => {
                let entries = &self.models[place].entries;
                let id = entries.keys().nth(pick.index(entries.len().max(1))).copied();
                id.map_or(Ok(()), |id| self.edit(tx, place, id, edit))
            }
            Action::RemoveWhere(search)
                if !search.conditions.iter().all(Condition::has_an_answer) =>
            {
                assert!(matches!(
                    tx.remove_where(&query(soup, search)),
                    Err(Error::BadQuery { .. })
                ));
                Ok(())
            }
            Action::RemoveWhere(search) => {
                let results = self.models[place].results(search);
                results.iter().for_each(|(_, id)| self.forget(place, *id));
                let removed = tx.remove_where(&query(soup, search));
                removed.map(|count| assert_eq!(count, results.len() as u64))
            }
            Action::Clear => {
                self.past_ids[place].extend(std::mem::take(&mut self.models[place].entries).keys());
                tx.clear_soup(soup)
            }
            Action::KeepTimes(keeps) => tx.keep_times(soup, *keeps),
            Action::AddIndex(definition) => {
                self.indexes_made += 1;
                let name = format!("{:03}", self.indexes_made);
                self.models[place].indexes.insert(name.clone(), definition.clone());
                tx.add_index(soup, index(definition).named(&name))
            }
            Action::DropIndex(pick) => {
                let indexes = &mut self.models[place].indexes;
                let name = indexes.keys().nth(pick.index(indexes.len().max(1))).cloned();
                let Some(name) = name else { return Ok(()) };
                indexes.remove(&name);
                tx.drop_index(soup, &name)
            }
        }
    }

    /// Puts entries in the model under the soup's next ids, and gives the first.
    fn expect(&mut self, tx: &mut Transaction, place: usize, entries: &[OwnedValue]) -> u64 {
        let first = tx.reserve(self.soups[place]).unwrap().id() + 1;
        self.models[place].entries.extend((first..).zip(entries.iter().cloned()));
        first
    }

    fn forget(&mut self, place: usize, id: u64) {
        self.models[place].entries.remove(&id);
        self.past_ids[place].push(id);
    }

    fn edit(&mut self, tx: &mut Transaction, place: usize, id: u64, edit: &Edit) -> Result<()> {
        let reference = self.soups[place].reference(id);
        let entry = self.models[place].entries.get_mut(&id).unwrap();
        let OwnedValue::Dict(fields) = entry else { unreachable!() };
        match edit {
            Edit::Replace(new) => {
                *entry = new.clone();
                tx.replace(reference, new)
            }
            Edit::Update(new) => {
                *entry = new.clone();
                tx.update(reference, |old| *old = new.clone())
            }
            Edit::Set(path, value) => {
                match fields.iter_mut().find(|(key, _)| key == path) {
                    Some((_, old)) => *old = value.clone(),
                    None => fields.push((path.to_string(), value.clone())),
                }
                tx.set(reference, path, value)
            }
            Edit::Unset(path) => {
                fields.retain(|(key, _)| key != path);
                tx.remove_at(reference, path).map(drop)
            }
            Edit::Tag(how, pick, tag) => {
                let Some(OwnedValue::Array(tags)) = entry.get_mut("tags") else { return Ok(()) };
                let at = pick.index(tags.len().max(1));
                let path = format!("tags[{at}]");
                match if tags.is_empty() { 0 } else { *how } {
                    0 => {
                        tags.push(tag.clone());
                        tx.push(reference, "tags", tag)
                    }
                    1 => {
                        tags.insert(at, tag.clone());
                        tx.insert(reference, path, tag)
                    }
                    2 => {
                        tags[at] = tag.clone();
                        tx.set(reference, path, tag)
                    }
                    _ => {
                        tags.remove(at);
                        tx.remove_at(reference, path).map(drop)
                    }
                }
            }
            Edit::Remove => {
                self.forget(place, id);
                tx.remove(reference).map(drop)
            }
            Edit::Move => {
                let entry = entry.clone();
                self.forget(place, id);
                self.expect(tx, 1 - place, &[entry]);
                tx.move_entry(reference, self.soups[1 - place]).map(drop)
            }
        }
    }

    fn upsert(&mut self, tx: &mut Transaction, place: usize, entry: &OwnedValue) -> Result<()> {
        let model = &self.models[place];
        let fits = |index: &Definition| index.is_unique && index.whole_keys(entry).len() == 1;
        let Some((name, index)) = model.indexes.iter().find(|(_, index)| fits(index)) else {
            return Ok(());
        };
        let has_key = |other| !index.whole_keys(other).is_disjoint(&index.whole_keys(entry));
        let holder = model.entries.iter().find(|(_, other)| has_key(other)).map(|(id, _)| *id);
        let name = name.clone();
        let id = holder.unwrap_or_else(|| self.expect(tx, place, std::slice::from_ref(entry)));
        self.models[place].entries.insert(id, entry.clone());
        tx.upsert(self.soups[place], &name, entry).map(|written| assert_eq!(written.id(), id))
    }
}

/// By way of the store, since a heap of its own holds no references.
fn typed_json(tx: &mut Transaction, entries: &[OwnedValue]) -> Vec<u8> {
    let mut json = Vec::new();
    tx.set_root("import", entries).unwrap();
    tx.root("import").unwrap().write_json(Dialect::Typed, &mut json).unwrap();
    json
}

fn index(definition: &Definition) -> Index {
    if definition.is_words {
        return Index::words_in(definition.parts.iter().map(|(path, _)| path));
    }
    let mut index = Index::default();
    for &(path, is_descending) in &definition.parts {
        index = index.then(path);
        index = if is_descending { index.descending() } else { index };
        index = if path == "tags" { index.each() } else { index };
    }
    index = if definition.is_unique { index.unique() } else { index };
    match definition.collation {
        Collation::Exact => index,
        Collation::Caseless => index.caseless(),
        Collation::Folded => index.folded(),
    }
}
