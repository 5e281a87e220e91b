//! Who refers to an object, and what keeps it alive.

use std::collections::VecDeque;
use std::fmt;

use foldhash::HashMap;

use crate::error::{Result, printable};
use crate::heap::{Content, Link, Path, Step, Value, for_each_link};
use crate::model::{Address, Id, Ref, SoupNumber, Strength};
use crate::pages::Row;
use crate::store::{CATALOG, INFO, ROOTS, Soup, View};

/// Something that can hold a reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    /// The root with this name.
    Root(String),
    /// An entry or a loose object.
    Object(Ref),
    /// The info of a soup.
    Info(Soup),
}

/// One stored reference.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Referrer {
    /// What holds it.
    pub holder: Holder,
    /// Where in the holder it is. Inside a map whose keys are not strings, the path ends at that map.
    pub path: Path,
    /// Whether it is a weak reference.
    pub is_weak: bool,
}

impl fmt::Display for Referrer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.holder {
            Holder::Root(name) => write!(f, "root {name:?}")?,
            Holder::Info(soup) => write!(f, "the info of {}", printable(&soup.name()))?,
            Holder::Object(object) => f.write_str(&printable(object))?,
        }
        if self.path.steps().len() > 0 {
            write!(f, " at {}", self.path)?;
        }
        f.write_str(if self.is_weak { " (weak)" } else { "" })
    }
}

impl View {
    /// Every reference to an object, which need not exist any more. This reads the whole store.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// # let people = tx.soup("people")?;
    /// let ada = tx.add(people, &value!({"name": "Ada"}))?;
    /// tx.add(people, &value!({"name": "Max", "friends": [ada]}))?;
    /// assert_eq!(tx.referrers(ada)?[0].to_string(), "people/2 at friends[0]");
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn referrers<T>(&self, object: impl Into<Ref<T>>) -> Result<Vec<Referrer>> {
        let address = object.into().address;
        let Some(target_soup) = self.catalog.soup_of(address)? else { return Ok(Vec::new()) };
        let is_it = |link: Link| (link.soup, link.id) == (target_soup, address.id);
        let mut referrers = Vec::new();
        for (soup, run) in self.pages.runs().filter(|(soup, _)| *soup != CATALOG) {
            for row in run.rows() {
                let (row, mut has_it) = (row.map_err(|error| self.explain(error))?, false);
                for_each_link(row.space, row.place.word, |link| has_it |= is_it(link))?;
                if has_it {
                    referrers.extend(self.references_in(soup, row, is_it)?);
                }
            }
        }
        Ok(referrers)
    }

    /// A shortest chain of strong references that keeps an object alive, from an entry or a named
    /// root to the object.
    ///
    /// It is empty for an entry, which lives until it is removed. It is `None` for an object that
    /// is gone, or unreachable and waiting to be collected.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let leaf = tx.add_loose(&value!("leaf"))?;
    /// let branch = tx.add_loose(&value!({"left": leaf}))?;
    /// tx.set_root("tree", &branch)?;
    ///
    /// let chain: Vec<_> = tx.why_alive(leaf)?.unwrap().iter().map(|step| step.to_string()).collect();
    /// assert_eq!(chain, [r#"root "tree""#, "@2 at left"]);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn why_alive<T>(&self, object: impl Into<Ref<T>>) -> Result<Option<Vec<Referrer>>> {
        let Some(entry) = self.get(object)? else { return Ok(None) };
        let Address { mut soup, mut id, .. } = entry.reference().address;
        if soup != SoupNumber::LOOSE {
            return Ok(Some(Vec::new()));
        }
        let holders = self.first_holders(id).map_err(|error| self.explain(error))?;
        let mut chain = Vec::new();
        while soup == SoupNumber::LOOSE {
            let (held, Some(&holder)) = (id, holders.get(&id)) else { return Ok(None) };
            (soup, id) = holder;
            let Some(row) = self.pages.run(soup).get(id)? else { return Ok(None) };
            let references =
                self.references_in(soup, row, |link| link.is_holding() && link.id == held)?;
            chain.extend(references.into_iter().next());
        }
        chain.reverse();
        Ok(Some(chain))
    }

    /// What first reaches each loose object, breadth first, until `wanted` is reached.
    fn first_holders(&self, wanted: Id) -> Result<HashMap<Id, (SoupNumber, Id)>> {
        let (mut holders, mut pending) = (HashMap::default(), VecDeque::new());
        let outside = self.pages.runs().filter(|(soup, _)| *soup != SoupNumber::LOOSE);
        let mut outside =
            outside.flat_map(|(soup, run)| run.holding_rows().map(move |row| (soup, row)));
        while !holders.contains_key(&wanted) {
            let (soup, row) = match outside.next() {
                Some((soup, row)) => (soup, Some(row?)),
                None => match pending.pop_front() {
                    Some(id) => (SoupNumber::LOOSE, self.pages.run(SoupNumber::LOOSE).get(id)?),
                    None => break,
                },
            };
            let Some(row) = row else { continue };
            for_each_link(row.space, row.place.word, |link| {
                if link.is_holding() && !holders.contains_key(&link.id) {
                    holders.insert(link.id, (soup, row.id));
                    pending.push_back(link.id);
                }
            })?;
        }
        Ok(holders)
    }

    fn references_in(
        &self,
        soup: SoupNumber,
        row: Row<'_>,
        is_it: impl Fn(Link) -> bool,
    ) -> Result<Vec<Referrer>> {
        let (value, mut found) = (self.value_of(row), Vec::new());
        value.validate()?;
        visit_links(value, &mut Vec::new(), true, &mut |steps, link| {
            if !is_it(link) {
                return;
            }
            let (holder, steps) = match steps {
                [Step::Key(name), inside @ ..] if soup == ROOTS => {
                    (Holder::Root(name.to_string()), inside)
                }
                _ if soup == INFO => (Holder::Info(self.handle(SoupNumber(row.id as u32))), steps),
                _ => (Holder::Object(self.reference(soup, row.id)), steps),
            };
            let (path, is_weak) =
                (steps.iter().copied().collect(), link.strength == Strength::Weak);
            found.push(Referrer { holder, path, is_weak });
        });
        Ok(found)
    }
}

/// Shows `visit` each link with its path, which grows only while `has_path`.
fn visit_links<'v>(
    value: Value<'v>,
    steps: &mut Vec<Step<'v>>,
    has_path: bool,
    visit: &mut dyn FnMut(&[Step<'v>], Link),
) {
    let depth = steps.len();
    let mut inside = |step: Option<Step<'v>>, value| {
        let step = step.filter(|_| has_path);
        steps.extend(step);
        visit_links(value, steps, step.is_some(), visit);
        steps.truncate(depth);
    };
    match value.content() {
        Content::Array(array) => {
            array.iter().enumerate().for_each(|(i, value)| inside(Some(Step::Index(i)), value))
        }
        Content::Dict(dict) => {
            dict.iter().for_each(|(key, value)| inside(Some(Step::Key(key)), value))
        }
        Content::Pairs(pairs) => {
            pairs.iter().flat_map(<[_; 2]>::from).for_each(|part| inside(None, part))
        }
        _ => value.link().into_iter().for_each(|link| visit(steps, link)),
    }
}
