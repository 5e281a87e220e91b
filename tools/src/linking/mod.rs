//! `import --link` and `--upsert`.
//!
//! The input first goes to a soup of its own, which is dropped before the commit. Once every entry has its
//! place, each is written there once, with its links made. So a described soup never sees a key where a
//! reference belongs, and an entry that has not changed is not written.

mod case;
mod link;

use std::collections::HashMap;

use anyhow::{Result, bail};
pub use link::{Link, Unmatched};
use smolsoup::heap::Heap;
use smolsoup::{OwnedValue, Path, Ref, Soup, Transaction, View};

use self::case::Case;
use crate::interrupt;
use crate::names::find_soup;
use crate::render::preview::preview;

const MAX_KEY_WIDTH: usize = 80;
/// Names that nothing of a user's will have.
const INDEX_NAME: &str = "\0linking";
const SOUP_NAME: &str = "the input";

type Key<'p> = (&'p Path, Case);

/// Entries on their way into a soup.
pub struct Staging {
    pub input: Soup,
    soup: Soup,
    /// For each id of the input, the id that it goes to.
    places: HashMap<u64, u64>,
    /// The other way round, if the input can replace entries. Of several with one key, the last counts.
    sources: Option<HashMap<u64, u64>>,
    /// The indexes that were added for looking keys up.
    lent: Vec<(Soup, String)>,
}

/// What has been done.
#[derive(Default)]
pub struct Outcome {
    pub replaced: u64,
    /// For each link, how many were made and how many values matched nothing.
    pub links: Vec<[u64; 2]>,
}

impl Staging {
    pub fn new(tx: &mut Transaction, soup: Soup, links: &[Link]) -> Result<Self> {
        // Later the input is a soup too, and would be suggested for a misspelled name.
        for link in links {
            find_soup(tx, &link.soup)?;
        }
        let mut names = (1..).map(|count| SOUP_NAME.to_string() + &"'".repeat(count - 1));
        let name = names.find(|name| tx.find_soup::<()>(name).is_none()).unwrap_or_default();
        Ok(Self {
            input: tx.create_soup(&name)?,
            soup,
            places: HashMap::new(),
            sources: None,
            lent: Vec::new(),
        })
    }

    /// Moves the input to the soup.
    pub fn finish(
        mut self,
        tx: &mut Transaction,
        upsert: Option<&Path>,
        links: &[Link],
        unmatched: Unmatched,
    ) -> Result<Outcome> {
        let mut outcome =
            Outcome { replaced: self.find_places(tx, upsert)?, links: vec![[0; 2]; links.len()] };
        for link in links {
            let targets = find_soup(tx, &link.soup)?;
            self.index(tx, targets, (&link.key, Case::Exact))?;
            if targets == self.soup {
                self.index(tx, self.input, (&link.key, Case::Exact))?;
            }
        }
        let mut next_id = 0;
        while let Some(entry) = tx.entries_in(self.input, next_id..).next().transpose()? {
            interrupt::check()?;
            let id = entry.id();
            let mut value = entry.load()?;
            let place = self.soup.reference(self.places[&id]);
            next_id = id + 1;
            if !self.counts(id) {
                continue;
            }
            self.point_away_from_input(&mut value)?;
            for (link, counts) in links.iter().zip(&mut outcome.links) {
                link.for_each_key(&mut value, &mut |key| {
                    self.link(tx, (link, unmatched), place, key)
                        .map(|is_made| counts[usize::from(!is_made)] += 1)
                })?;
            }
            if tx.contains(place)? {
                tx.replace(place, &value)
            } else {
                tx.reinstate(place, &value)
            }?;
        }
        for (soup, name) in self.lent.iter() {
            tx.drop_index(*soup, name)?;
        }
        tx.drop_soup(self.input)?;
        Ok(outcome)
    }

    /// Keys are looked up by an index, so that "equals" means what it does in a query.
    fn index(&mut self, tx: &mut Transaction, soup: Soup, (key, case): Key<'_>) -> Result<()> {
        if !case.query(tx, soup).order_by(key).explain().is_ok_and(|plan| !plan.sorts) {
            let name = format!("{INDEX_NAME} {}", self.lent.len());
            tx.add_index(soup, case.index(key).named(&name))?;
            self.lent.push((soup, name));
        }
        Ok(())
    }

    /// Says how many entries are going to be replaced.
    fn find_places(&mut self, tx: &mut Transaction, upsert: Option<&Path>) -> Result<u64> {
        let upsert = upsert
            .map(|key| Case::of_unique_index(tx, self.soup, key).map(|case| (key, case)))
            .transpose()?;
        if let Some(key) = upsert {
            for soup in [self.soup, self.input] {
                self.index(tx, soup, key)?;
            }
        }
        let mut sources = HashMap::new();
        let mut replaced = 0;
        for (id, position) in tx.query(self.input).ids()?.into_iter().zip(1..) {
            interrupt::check()?;
            let old = upsert
                .map(|key| self.place_with_key(tx, key, (id, position)))
                .transpose()?
                .flatten();
            let place = old.map_or_else(|| tx.reserve(self.soup).map(|new| new.id()), Ok)?;
            self.places.insert(id, place);
            replaced += u64::from(old.is_some());
            sources.extend(upsert.map(|_| (place, id)));
        }
        self.sources = upsert.map(|_| sources);
        Ok(replaced)
    }

    fn place_with_key(
        &self,
        view: &View,
        (path, case): Key<'_>,
        (id, position): (u64, u64),
    ) -> Result<Option<u64>> {
        let key: OwnedValue = match view.values_at(view.entry(self.input.reference(id))?, path)?[..]
        {
            [key] if !key.is_null() => key.decode()?,
            [] | [_] => bail!("entry {position} of the input has no value at {path} to upsert by"),
            [..] => bail!(
                "entry {position} of the input has several values at {path}, and an upsert goes by one"
            ),
        };
        match case.query(view, self.soup).eq(path, &key).limit(2).references()?[..] {
            [only] => Ok(Some(only.id())),
            [first, second, ..] => {
                bail!("cannot upsert: both {first} and {second} have {path} = {}", shown(&key)?)
            }
            [] => Ok(case
                .query(view, self.input)
                .eq(path, &key)
                .first()?
                .and_then(|first| self.places.get(&first.id()).copied())),
        }
    }

    /// Whether an entry of the input is the one that its place ends up with.
    fn counts(&self, id: u64) -> bool {
        self.sources.as_ref().is_none_or(|sources| sources[&self.places[&id]] == id)
    }

    /// A typed export's references to its own soup have come to lead into the input.
    fn point_away_from_input(&self, value: &mut OwnedValue) -> Result<()> {
        let moved = |target: Ref| match self.places.get(&target.id()) {
            _ if target != self.input.reference(target.id()) => Ok(target),
            Some(&place) => Ok(self.soup.reference(place)),
            None => bail!(
                "a reference leads to the entry with the id {}, which is not in the input",
                target.id()
            ),
        };
        match value {
            OwnedValue::Ref(target) => *target = moved(*target)?,
            OwnedValue::Weak(target) => *target = moved((*target).into())?.downgrade(),
            OwnedValue::Array(all) => {
                all.iter_mut().try_for_each(|one| self.point_away_from_input(one))?
            }
            OwnedValue::Dict(all) => {
                all.iter_mut().try_for_each(|(_, one)| self.point_away_from_input(one))?
            }
            OwnedValue::Pairs(all) => all
                .iter_mut()
                .flat_map(|(key, one)| [key, one])
                .try_for_each(|one| self.point_away_from_input(one))?,
            _ => {}
        }
        Ok(())
    }

    /// Says whether an entry has matched.
    fn link(
        &self,
        view: &View,
        (link, unmatched): (&Link, Unmatched),
        holder: Ref,
        key: &mut OwnedValue,
    ) -> Result<bool> {
        let Link { path, soup, key: key_path } = link;
        let targets = self.targets(view, link, key)?;
        match (&targets[..], unmatched) {
            (&[only], _) => *key = only.into(),
            ([], Unmatched::Keep) => {}
            ([], Unmatched::Null) => *key = OwnedValue::Null,
            ([], Unmatched::Error) => bail!(
                "cannot link {holder} at {path}: no entry of {soup} has {key_path} = {}",
                shown(key)?
            ),
            ([first, second, ..], _) => bail!(
                "cannot link {holder} at {path}: both {first} and {second} have {key_path} = {}",
                shown(key)?
            ),
        }
        Ok(!targets.is_empty())
    }

    /// The entries that will have this key once all the input is in.
    fn targets(&self, view: &View, link: &Link, key: &OwnedValue) -> Result<Vec<Ref>> {
        let soup = view.soup(&link.soup)?;
        let mut ids = view.query(soup).eq(&link.key, key).ids()?;
        if soup == self.soup {
            ids.retain(|id| self.sources.as_ref().is_none_or(|sources| !sources.contains_key(id)));
            let coming = view.query(self.input).eq(&link.key, key).ids()?;
            ids.extend(coming.into_iter().filter(|&id| self.counts(id)).map(|id| self.places[&id]));
            ids.sort_unstable();
            ids.dedup();
        }
        Ok(ids.into_iter().map(|id| soup.reference(id)).collect())
    }
}

fn shown(key: &OwnedValue) -> Result<String> {
    Ok(preview(Heap::from_value(key)?.root(), MAX_KEY_WIDTH).cut_to(MAX_KEY_WIDTH).to_string())
}
