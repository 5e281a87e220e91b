//! Moving entries to another soup, and copying them with the loose objects that they reach.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::heap::{Arena, Collector, Link, LongBlob, for_each_link};
use crate::model::{Address, Id, Ref, SoupNumber, Strength};
use crate::store::{CATALOG, Catalog, Soup, View};
use crate::transaction::Transaction;

type Object = (SoupNumber, Id);

/// Which objects are to be written, and what each link becomes.
#[derive(Default)]
struct Plan {
    to_write: Vec<Object>,
    new_ids: HashMap<Object, Object>,
}

impl Transaction {
    /// Moves an entry to another soup, where it gets a new id.
    ///
    /// It keeps its loose objects. References to it from those, and from itself, follow it. One from
    /// anywhere else resolves to nothing, as for any removed entry: [`View::referrers`] lists those.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let (inbox, archive) = (tx.soup("inbox")?, tx.soup("archive")?);
    /// let letter = tx.add(inbox, &"Dear Ada")?;
    /// let filed = tx.move_entry(letter, archive)?;
    /// assert_eq!((tx.load(letter)?, tx.load(filed)?), (None, Some("Dear Ada")));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn move_entry<T>(&mut self, entry: Ref<T>, to: Soup<T>) -> Result<Ref<T>> {
        let (old, to) = (self.entry(entry)?.reference(), self.current(to)?);
        if old.address.soup == to.number {
            return Ok(old);
        }
        self.atomically(|tx| {
            let mut plan = Plan::default();
            let (soup, id) = plan.add(tx, (old.address.soup, old.id()), to.number)?;
            plan.add_back_pointers(tx)?;
            tx.carry_out(&plan, None)?;
            tx.remove(old)?;
            Ok(tx.reference(soup, id))
        })
    }

    /// Copies an entry to a soup of this store, with the loose objects that it reaches.
    ///
    /// The copies share and refer to each other as the originals do. References to other entries
    /// stay as they are, and long blobs, which never change, are shared.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// # let drawings = tx.soup("drawings")?;
    /// let style = tx.add_loose(&value!({"colour": "red"}))?;
    /// let drawing = tx.add(drawings, &value!([style, style]))?;
    /// let copy = tx.copy_entry(drawing, drawings)?;
    /// assert_eq!(tx.entry(copy)?.to_json()?, r#"[{"$ref":"@2"},{"$ref":"@2"}]"#);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn copy_entry<T>(&mut self, entry: Ref<T>, to: Soup<T>) -> Result<Ref<T>> {
        Ok(self.copy(None, &[entry], to)?[0])
    }

    /// Copies entries from a snapshot of any store, with the loose objects and blobs that they
    /// reach, and gives the copies in the same order.
    ///
    /// The copies share and refer to each other as the originals do. Across stores, a weak
    /// reference to something that is not copied resolves to nothing. A backup or another copy of
    /// this store shares the entries that there were when it was made, and no later ones.
    ///
    /// ```
    /// # use smolsoup::{Store, value};
    /// let (home, laptop) = (Store::temporary()?, Store::temporary()?);
    /// let mut tx = home.write()?;
    /// let notes = tx.soup("notes")?;
    /// let body = tx.add_loose(&value!("Buy leeks"))?;
    /// let note = tx.add(notes, &value!({"body": body}))?;
    /// tx.commit()?;
    ///
    /// let mut tx = laptop.write()?;
    /// let inbox = tx.soup("inbox")?;
    /// tx.copy_from(&*home.read()?, &[note], inbox)?;
    /// assert_eq!(tx.loose_count(), 1);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::BadReference`] if a strong reference leads to an entry of another store that is not
    /// among `entries`. Nothing is copied.
    pub fn copy_from<T>(
        &mut self,
        source: &View,
        entries: &[Ref<T>],
        to: Soup<T>,
    ) -> Result<Vec<Ref<T>>> {
        self.copy(Some(source), entries, to)
    }

    /// With no `source`, copies within this transaction.
    fn copy<T>(
        &mut self,
        source: Option<&View>,
        entries: &[Ref<T>],
        to: Soup<T>,
    ) -> Result<Vec<Ref<T>>> {
        let to = self.current(to)?.number;
        self.atomically(|tx| {
            let (mut plan, mut copies) = (Plan::default(), Vec::new());
            for &entry in entries {
                let old = source.unwrap_or(tx).entry(entry)?.reference().address;
                let (soup, id) = plan.add(tx, (old.soup, old.id), to)?;
                copies.push(tx.reference(soup, id));
            }
            plan.add_what_is_reached(tx, source, to)?;
            tx.carry_out(&plan, source)?;
            Ok(copies)
        })
    }

    /// Whether `address` means here what it means where it was taken from, and always will.
    fn has_given_out(&self, address: Address) -> Result<bool> {
        let (counter, id) = match self.catalog.has(address.soup) {
            true => (address.soup, address.id),
            false => (CATALOG, Catalog::record_id(address.soup)),
        };
        Ok(self.catalog.names.includes(address) && id < self.upcoming_id(counter)?)
    }

    fn carry_out(&mut self, plan: &Plan, source: Option<&View>) -> Result<()> {
        let relink = |link: Link| {
            let (soup, id) =
                plan.new_ids.get(&(link.soup, link.id)).copied().unwrap_or((link.soup, link.id));
            Link { soup, id, ..link }
        };
        let mut scratch = Arena::default();
        for old in &plan.to_write {
            let (soup, id) = plan.new_ids[old];
            let (new, view) = (self.reference(soup, id), source.unwrap_or(self));
            let entry = view.entry(view.reference(old.0, old.1))?;
            if LongBlob::of(entry.value()).is_some() {
                if soup != SoupNumber::LOOSE {
                    let cause = "a long blob cannot be an entry; add an entry that refers to it";
                    return Err(Error::BadReference { text: entry.reference().to_string(), cause });
                }
                let staged = self.staged(view.open_blob(entry.reference())?)?;
                self.attach_as(new, staged)?;
                continue;
            }
            // By way of a heap of its own, since the old page may be the one that is written to.
            scratch = scratch.recycled();
            let root = Collector::relinking(entry.scope.space, &relink)
                .copy(entry.place.word, &mut scratch)?;
            if plan.new_ids[old] == *old {
                self.remove_object(soup, id)?;
            }
            self.insert_root(new.address, |arena, _| {
                Ok(Collector::new(scratch.space()).copy_root(root, arena)?)
            })?;
        }
        Ok(())
    }
}

impl Plan {
    /// Plans to write `old` to `soup`, once however often it is asked.
    fn add(&mut self, tx: &mut Transaction, old: Object, soup: SoupNumber) -> Result<Object> {
        if let Some(&new) = self.new_ids.get(&old) {
            return Ok(new);
        }
        let new = (soup, tx.take_id(soup)?);
        self.new_ids.insert(old, new);
        self.to_write.push(old);
        Ok(new)
    }

    /// Plans to write again, where they are, the loose objects that the one moved entry reaches and
    /// that refer back to it.
    fn add_back_pointers(&mut self, view: &View) -> Result<()> {
        let moved = self.to_write[0];
        let (mut pending, mut seen) = (vec![moved], HashSet::default());
        while let Some(object) = pending.pop() {
            let links = links_of(view, object)?;
            if object != moved && links.iter().any(|link| (link.soup, link.id) == moved) {
                self.new_ids.insert(object, object);
                self.to_write.push(object);
            }
            let unseen = links.iter().filter(|link| link.is_holding() && seen.insert(link.id));
            pending.extend(unseen.map(|link| (link.soup, link.id)));
        }
        Ok(())
    }

    fn add_what_is_reached(
        &mut self,
        tx: &mut Transaction,
        source: Option<&View>,
        to: SoupNumber,
    ) -> Result<()> {
        let (mut next, mut outward) = (0, Vec::new());
        while let Some(&(soup, id)) = self.to_write.get(next) {
            next += 1;
            for link in links_of(source.unwrap_or(tx), (soup, id))? {
                if !link.is_holding() {
                    if let Some(source) = source
                        && !tx.has_given_out(source.reference::<()>(link.soup, link.id).address)?
                    {
                        outward.push(link);
                    }
                } else if source.is_some()
                    || LongBlob::of(tx.entry::<()>(tx.reference(link.soup, link.id))?.value())
                        .is_none()
                {
                    self.add(tx, (link.soup, link.id), SoupNumber::LOOSE)?;
                }
            }
        }
        source.map_or(Ok(()), |source| self.cut_off(tx, source, &outward, to))
    }

    /// Gives each link that would lead out of the store an id here that no object will ever have.
    fn cut_off(
        &mut self,
        tx: &mut Transaction,
        source: &View,
        links: &[Link],
        to: SoupNumber,
    ) -> Result<()> {
        let outward: Vec<_> =
            links.iter().filter(|link| !self.new_ids.contains_key(&(link.soup, link.id))).collect();
        for link in outward {
            let target = source.reference::<()>(link.soup, link.id);
            if link.strength == Strength::Strong && source.contains(target)? {
                let cause =
                    "it is an entry that only the other store has; copy it in the same call";
                return Err(Error::BadReference { text: target.to_string(), cause });
            }
            let soup = if target.is_loose() { SoupNumber::LOOSE } else { to };
            if let Entry::Vacant(new) = self.new_ids.entry((link.soup, link.id)) {
                new.insert((soup, tx.take_id(soup)?));
            }
        }
        Ok(())
    }
}

fn links_of(view: &View, (soup, id): Object) -> Result<Vec<Link>> {
    let (object, mut links) = (view.entry::<()>(view.reference(soup, id))?, Vec::new());
    for_each_link(object.scope.space, object.place.word, |link| links.push(link))?;
    Ok(links)
}
