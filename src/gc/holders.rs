//! Who refers to an object, and what keeps it alive.

use std::collections::VecDeque;
use std::fmt;

use foldhash::HashMap;

use crate::engine::{CATALOG, INFO, Objects, ROOTS, Soup};
use crate::error::{Result, printable};
use crate::heap::{Content, Link, Path, Step, Value};
use crate::model::{Address, Id, ObjectId, Ref, SoupNumber, Strength};
use crate::pages::Row;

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

pub(crate) fn referrers(objects: &Objects, address: Address) -> Result<Vec<Referrer>> {
    let Some(target_soup) = objects.catalog().soup_of(address)? else { return Ok(Vec::new()) };
    let is_it = |link: Link| (link.soup, link.id) == (target_soup, address.id);
    let mut referrers = Vec::new();
    for soup in objects.filled_soups().filter(|soup| *soup != CATALOG) {
        for row in objects.rows(soup) {
            let (row, mut has_it) = (row?, false);
            row.for_each_link(|link| has_it |= is_it(link))?;
            if has_it {
                referrers.extend(references_in(objects, soup, row, is_it)?);
            }
        }
    }
    Ok(referrers)
}

pub(crate) fn why_alive(objects: &Objects, object: Ref) -> Result<Option<Vec<Referrer>>> {
    let Some(entry) = objects.get(object)? else { return Ok(None) };
    let Address { mut soup, mut id, .. } = entry.reference().address;
    if soup != SoupNumber::LOOSE {
        return Ok(Some(Vec::new()));
    }
    let (holders, mut chain) = (first_holders(objects, id)?, Vec::new());
    while soup == SoupNumber::LOOSE {
        let (held, Some(&holder)) = (id, holders.get(&id)) else { return Ok(None) };
        (soup, id) = holder;
        let Some(row) = objects.row(holder)? else { return Ok(None) };
        let references =
            references_in(objects, soup, row, |link| link.is_holding() && link.id == held)?;
        chain.extend(references.into_iter().next());
    }
    chain.reverse();
    Ok(Some(chain))
}

/// What first reaches each loose object, breadth first, until `wanted` is reached.
fn first_holders(objects: &Objects, wanted: Id) -> Result<HashMap<Id, ObjectId>> {
    let (mut holders, mut pending) = (HashMap::default(), VecDeque::new());
    let mut outside = objects.holding_rows();
    while !holders.contains_key(&wanted) {
        let (soup, row) = match outside.next().transpose()? {
            Some((soup, row)) => (soup, Some(row)),
            None => match pending.pop_front() {
                Some(id) => (SoupNumber::LOOSE, objects.row((SoupNumber::LOOSE, id))?),
                None => break,
            },
        };
        let Some(row) = row else { continue };
        row.for_each_link(|link| {
            if link.is_holding() && !holders.contains_key(&link.id) {
                holders.insert(link.id, (soup, row.id));
                pending.push_back(link.id);
            }
        })?;
    }
    Ok(holders)
}

fn references_in(
    objects: &Objects,
    soup: SoupNumber,
    row: Row<'_>,
    is_it: impl Fn(Link) -> bool,
) -> Result<Vec<Referrer>> {
    let (value, mut found) = (objects.value_of(row), Vec::new());
    value.validate()?;
    visit_links(value, &mut Vec::new(), true, &mut |steps, link| {
        if !is_it(link) {
            return;
        }
        let (holder, steps) = match steps {
            [Step::Key(name), inside @ ..] if soup == ROOTS => {
                (Holder::Root(name.to_string()), inside)
            }
            _ if soup == INFO => (Holder::Info(objects.handle(SoupNumber(row.id as u32))), steps),
            _ => (Holder::Object(objects.reference(soup, row.id)), steps),
        };
        let (path, is_weak) = (steps.iter().copied().collect(), link.strength == Strength::Weak);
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
