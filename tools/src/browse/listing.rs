//! A cursor in the named roots, a soup or the loose objects. It reads only the rows around it.

use std::ops::RangeInclusive;
use std::rc::Rc;

use smolsoup::{Entry, Ref, Result, Soup, Value, View};

use crate::condition::Condition;
use crate::text::{Line, Role};

/// How many ids of a damaged page are tried at a time.
const RESCUED_IDS: usize = 100;

/// Something that has items to list.
#[derive(Clone, Copy, PartialEq)]
pub enum Shelf {
    Roots,
    Soup(Soup),
    Loose,
}

impl Shelf {
    /// Every soup, and the other two if they hold anything.
    pub fn all(view: &View) -> Vec<Self> {
        let soups = view.soups().map(Self::Soup);
        let all = [Self::Roots].into_iter().chain(soups).chain([Self::Loose]);
        all.filter(|shelf| matches!(shelf, Self::Soup(_)) || shelf.count(view) > 0).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Roots => "(roots)",
            Self::Soup(soup) => soup.name(),
            Self::Loose => "(loose)",
        }
    }

    pub fn count(self, view: &View) -> u64 {
        match self {
            Self::Roots => view.roots().map_or(0, |roots| roots.len() as u64),
            Self::Soup(soup) => view.count(soup).unwrap_or(0),
            Self::Loose => view.loose_count(),
        }
    }
}

/// An object, or a named root, whose id is its position from 1.
pub struct Item<'v> {
    pub id: u64,
    pub name: Name<'v>,
    pub value: Value<'v>,
}

pub enum Name<'v> {
    Root(&'v str),
    Object(Ref),
}

impl Item<'_> {
    pub fn title(&self) -> Line {
        match self.name {
            Name::Root(name) => Line::of(Role::Key, name),
            Name::Object(object) => Line::of(Role::Reference, object),
        }
    }
}

/// The entries that a filter lets through at one commit.
pub struct Matches {
    pub filter: String,
    pub ids: Vec<u64>,
    commit: u64,
}

#[derive(Clone)]
pub struct Listing {
    pub shelf: Shelf,
    pub matches: Option<Rc<Matches>>,
    /// The selected item is the first from this id on, or else the last.
    id: u64,
    /// How far down the pane the selected item is.
    row: usize,
}

type Items<'a, 'v> = Box<dyn DoubleEndedIterator<Item = Result<Item<'v>>> + 'a>;

impl Listing {
    pub fn at(shelf: Shelf, id: u64) -> Self {
        Self { shelf, matches: None, id, row: 2 }
    }

    /// Keeps only the entries that pass `filter`, or all if it is empty.
    pub fn filter(&mut self, view: &View, filter: &str) -> anyhow::Result<()> {
        self.matches = match self.shelf {
            _ if filter.is_empty() => None,
            Shelf::Soup(soup) => {
                let condition: Condition = filter.parse()?;
                let filter = filter.into();
                let ids = view.query(soup).matching(condition.for_query()?).ids()?;
                if ids.is_empty()
                    && let Some(remark) = condition.remarks(view, soup)?.into_iter().next()
                {
                    anyhow::bail!(remark.text);
                }
                Some(Rc::new(Matches { filter, ids, commit: view.commit_number() }))
            }
            Shelf::Roots | Shelf::Loose => anyhow::bail!("only a soup can be filtered"),
        };
        Ok(())
    }

    /// Runs the filter again if it was run at another commit.
    pub fn catch_up(&mut self, view: &View) -> anyhow::Result<()> {
        let stale = self.matches.take_if(|found| found.commit != view.commit_number());
        stale.map_or(Ok(()), |found| self.filter(view, &found.filter))
    }

    pub fn selected<'v>(&self, view: &'v View) -> Option<Item<'v>> {
        let next = self.items(view, self.id..=u64::MAX).flatten().next();
        next.or_else(|| self.items(view, 0..=self.id).rev().flatten().next())
    }

    pub fn step(&mut self, view: &View, rows: isize) {
        let Some(from) = self.selected(view) else { return };
        let count = rows.unsigned_abs().saturating_add(1);
        let reached = match rows {
            isize::MIN => self.items(view, 0..=from.id).flatten().next(),
            isize::MAX => self.items(view, from.id..=u64::MAX).rev().flatten().next(),
            _ if rows < 0 => self.items(view, 0..=from.id).rev().flatten().take(count).last(),
            _ => self.items(view, from.id..=u64::MAX).flatten().take(count).last(),
        };
        self.id = reached.map_or(from.id, |item| item.id);
        self.row = self.row.saturating_add_signed(rows);
    }

    /// The items that fill a pane, and which of them is selected. A damaged page is one error.
    pub fn window<'v>(&mut self, view: &'v View, height: usize) -> (Vec<Result<Item<'v>>>, usize) {
        let id = self.selected(view).map_or(1, |item| item.id);
        let below: Vec<_> = self.items(view, id..=u64::MAX).take(height).collect();
        let wanted_above = self.row.max(height - below.len()).min(height.saturating_sub(1));
        let mut items: Vec<_> = self.items(view, 0..=id - 1).rev().take(wanted_above).collect();
        self.row = items.len();
        items.reverse();
        items.extend(below);
        (items, self.row)
    }

    fn items<'a, 'v: 'a>(&'a self, view: &'v View, ids: RangeInclusive<u64>) -> Items<'a, 'v> {
        let item = |entry: Result<Entry<'v>>| {
            let entry = entry?;
            Ok(Item { id: entry.id(), name: Name::Object(entry.reference()), value: entry.value() })
        };
        match (self.shelf, &self.matches) {
            (Shelf::Soup(soup), Some(matches)) => {
                let start = matches.ids.partition_point(|id| id < ids.start());
                let end = matches.ids.partition_point(|id| id <= ids.end());
                let ids = matches.ids[start..end].iter();
                Box::new(
                    ids.filter_map(move |&id| view.get(soup.reference(id)).transpose()).map(item),
                )
            }
            (Shelf::Soup(soup), None) => {
                let walk = || view.entries_in(soup, ids.clone());
                let mut rescued = Vec::new();
                // A walk passes over all of a damaged page, whose sound entries can be had by id.
                if let Some(Err(_)) = walk().next() {
                    let walked = walk().flatten().next();
                    let near = ids.clone().take(RESCUED_IDS);
                    let passed = near.filter(|&id| walked.is_none_or(|first| id < first.id()));
                    rescued.extend(passed.filter_map(|id| view.get(soup.reference(id)).ok()?));
                }
                Box::new(rescued.into_iter().map(Ok).chain(walk()).map(item))
            }
            (Shelf::Loose, _) => Box::new(view.loose_objects_in(ids).map(item)),
            (Shelf::Roots, _) => match view.roots() {
                Ok(roots) => {
                    let numbered = (1..).zip(roots).filter(|(id, _)| ids.contains(id));
                    let items = numbered
                        .map(|(id, (name, value))| Ok(Item { id, name: Name::Root(name), value }));
                    Box::new(items.collect::<Vec<_>>().into_iter())
                }
                Err(error) => Box::new(ids.contains(&1).then_some(Err(error)).into_iter()),
            },
        }
    }
}
