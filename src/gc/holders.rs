//! Who refers to an object, and what keeps it alive.

use std::fmt;

use crate::engine::{INFO, Objects, ROOTS, RowRange, Soup, UNDO};
use crate::error::{Result, printable};
use crate::heap::{Content, Fault, Link, Path, Step, Value};
use crate::model::{Address, Id, IdSet, ObjectId, Ref, SoupNumber, Strength};
use crate::pages::Row;

/// Something that can hold a reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    /// The root with this name.
    ///
    /// The undo histories count as a root named `smolsoup:undo`.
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

/// `holders_in` gives the entries of a soup that may refer to an object, if it can tell without reading them.
pub(crate) fn referrers(
    objects: &Objects,
    address: Address,
    holders_in: impl Fn(SoupNumber, ObjectId) -> Result<Option<Vec<Id>>>,
) -> Result<Vec<Referrer>> {
    let Some(target_soup) = objects.catalog().soup_of(address)? else { return Ok(Vec::new()) };
    let target = (target_soup, address.id);
    let mut referrers = Vec::new();
    let is_it = |link: Link| (link.soup, link.id) == target;
    for soup in objects
        .filled_soups()
        .filter(|&soup| !soup.is_hidden() || [ROOTS, INFO, UNDO].contains(&soup))
    {
        let mut read = |objects: &Objects, row: Row<'_>| -> Result<bool> {
            let mut has_it = false;
            row.for_each_link(|link| has_it |= is_it(link))?;
            if has_it {
                referrers.extend(references_in(objects, soup, row, is_it)?);
            }
            Ok(false)
        };
        match holders_in(soup, target)? {
            Some(ids) => objects.for_each(ids, |objects, id| {
                read(objects, objects.row((soup, id))?.ok_or(Fault::Malformed)?).map(drop)
            })?,
            None => _ = objects.any_row(RowRange::all(soup), read)?,
        }
    }
    Ok(referrers)
}

pub(crate) fn why_alive(objects: &Objects, object: Ref) -> Result<Option<Vec<Referrer>>> {
    let Some(entry) = objects.get(object)? else { return Ok(None) };
    let Address { soup, id, .. } = entry.reference().address;
    if soup != SoupNumber::LOOSE {
        return Ok(Some(Vec::new()));
    }
    let Some(way) = shortest_way(objects, id)? else { return Ok(None) };
    let mut chain = Vec::new();
    for (&holder, &(_, held)) in way.iter().zip(&way[1..]) {
        let row = objects.row(holder)?.ok_or(Fault::Malformed)?;
        chain.extend(
            references_in(objects, holder.0, row, |link| link.is_holding() && link.id == held)?
                .into_iter()
                .next(),
        );
    }
    Ok(Some(chain))
}

/// From an entry or a root to the loose object `wanted`, both included. It goes breadth first, and stops there.
fn shortest_way(objects: &Objects, wanted: Id) -> Result<Option<Vec<ObjectId>>> {
    let mut search =
        WayFinder { wanted, reached: Vec::new(), seen: IdSet::default(), holders: Vec::new() };
    for soup in objects.holding_soups() {
        let range = RowRange { only_holding: true, ..RowRange::all(soup) };
        if objects.any_row(range, |_, row| search.visit(row, Reacher::Outside((soup, row.id))))? {
            return Ok(Some(search.way()));
        }
    }
    let mut next = 0;
    let mut is_found = false;
    objects.repeat_until(|objects| {
        let Some(&id) = search.reached.get(next) else { return Ok(true) };
        if let Some(row) = objects.row((SoupNumber::LOOSE, id))? {
            is_found = search.visit(row, Reacher::Reached(next))?;
        }
        next += 1;
        Ok(is_found)
    })?;
    Ok(is_found.then(|| search.way()))
}

struct WayFinder {
    wanted: Id,
    /// The loose objects, in the order that they were reached.
    reached: Vec<Id>,
    seen: IdSet,
    /// Each object that was the first to reach any, after the position of the first that it reached.
    holders: Vec<(usize, Reacher)>,
}

#[derive(Clone, Copy)]
enum Reacher {
    Outside(ObjectId),
    /// By its position.
    Reached(usize),
}

impl WayFinder {
    /// Says whether the row holds the wanted object, which is then the last that was reached.
    fn visit(&mut self, row: Row<'_>, holder: Reacher) -> Result<bool> {
        let first = self.reached.len();
        let mut is_found = false;
        row.for_each_link(|link| {
            if !is_found && link.is_holding() && self.seen.insert(link.id) {
                self.reached.push(link.id);
                is_found = link.id == self.wanted;
            }
        })?;
        if self.reached.len() > first {
            self.holders.push((first, holder));
        }
        Ok(is_found)
    }

    fn way(&self) -> Vec<ObjectId> {
        let mut way = Vec::new();
        let mut position = self.reached.len() - 1;
        loop {
            way.push((SoupNumber::LOOSE, self.reached[position]));
            match self.holders[self.holders.partition_point(|&(first, _)| first <= position) - 1].1
            {
                Reacher::Reached(holder) => position = holder,
                Reacher::Outside(holder) => {
                    return [holder].into_iter().chain(way.into_iter().rev()).collect();
                }
            }
        }
    }
}

fn references_in(
    objects: &Objects,
    soup: SoupNumber,
    row: Row<'_>,
    is_it: impl Fn(Link) -> bool,
) -> Result<Vec<Referrer>> {
    let value = objects.value_of(row);
    let mut found = Vec::new();
    value.validate()?;
    visit_links(value, &mut Vec::new(), true, &mut |steps, link| {
        if !is_it(link) {
            return;
        }
        let (holder, steps) = match steps {
            [Step::Key(name), inside @ ..] if soup == ROOTS => {
                (Holder::Root(name.to_string()), inside)
            }
            _ if soup == UNDO => (Holder::Root("smolsoup:undo".into()), &[][..]),
            _ if soup == INFO => (Holder::Info(objects.handle(SoupNumber(row.id as u32))), steps),
            _ => (Holder::Object(objects.reference(soup, row.id)), steps),
        };
        let path = steps.iter().copied().collect();
        let is_weak = link.strength == Strength::Weak;
        found.push(Referrer { holder, path, is_weak });
    });
    Ok(found)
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
            for (i, value) in array.iter().enumerate() {
                inside(Some(Step::Index(i)), value);
            }
        }
        Content::Dict(dict) => {
            for (key, value) in dict.iter() {
                inside(Some(Step::Key(key)), value);
            }
        }
        Content::Pairs(pairs) => {
            for part in pairs.iter().flat_map(<[_; 2]>::from) {
                inside(None, part);
            }
        }
        _ => value.link().into_iter().for_each(|link| visit(steps, link)),
    }
}
