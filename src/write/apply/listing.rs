//! Finding, making and starting to change the soups that a changeset's header lists.

use super::conflicts::Conflicts;
use super::reading::other_version;
use super::resolver::{ListedSoup, shared_soup_named};
use super::soups::{Reshaping, SoupEdit};
use crate::changeset::{Definition, Form, Header, SoupChange, digest_of};
use crate::engine::{Objects, ReturningSoup};
use crate::error::{Error, Result, printable};
use crate::heap::NamedSoup;
use crate::index::Duplicates;
use crate::model::{Lineage, NameId, SoupNumber};
use crate::schema::{Work, compare};
use crate::write::Writing;

pub(super) fn list_soups(
    writing: &mut Writing<'_>,
    header: &Header,
    conflicts: &mut Conflicts,
) -> Result<(Vec<ListedSoup>, Reshaping)> {
    let form = header.form;
    let mut listed = Vec::new();
    let mut edits = Vec::new();
    let mut to_make = Vec::new();
    for (place, change) in header.soups.iter().enumerate() {
        let [old, new] = change
            .states
            .each_ref()
            .map(|state| state.as_ref().map(Definition::of_state).transpose());
        let (old, new) = (old?, new?);
        let name = new.as_ref().or(old.as_ref()).map(|own| own.name.clone()).unwrap_or_default();
        let number = old.as_ref().and_then(|_| find(writing, change, form));
        let version = old.as_ref().or(new.as_ref()).and_then(Definition::version);
        listed.push(ListedSoup { number, name, version, is_new: old.is_none() });
        match (number, old, new) {
            (Some(soup), old, new) => {
                edits.push(soup_edit(writing, soup, change, [old, new], form)?)
            }
            (None, None, Some(new)) => to_make.push((place, new)),
            // The store has dropped it too.
            _ => {}
        }
    }
    let wanted = Vec::from_iter(
        header.soups.iter().filter_map(|change| Some(change.states[1].as_ref()?.name.as_str())),
    );
    Reshaping::free_names(writing, &edits, &wanted)?;
    let mut soups =
        Reshaping::new(if form == Form::Patch { Duplicates::Kept } else { Duplicates::Refused });
    for edit in edits {
        soups.begin(writing, edit, conflicts)?;
    }
    // A soup that is expected back under two names gets the one that it is first expected under.
    to_make.sort_by_key(|(_, new)| writing.engine().rank_among_expected(&new.name));
    for (place, new) in to_make {
        let change = &header.soups[place];
        let soup = make(writing, change, &new, form)?;
        listed[place].number = Some(soup);
        let edit = soup_edit(writing, soup, change, [None, Some(new)], form)?;
        if edit.takes_description {
            listed[place].version = None;
        }
        soups.begin(writing, edit, conflicts)?;
    }
    Ok((listed, soups))
}

fn find(objects: &Objects, change: &SoupChange, form: Form) -> Option<SoupNumber> {
    match form {
        Form::Local => Some(SoupNumber(change.number))
            .filter(|&soup| objects.catalog().name_of(soup).is_some()),
        _ => {
            change.states.iter().flatten().find_map(|state| shared_soup_named(objects, &state.name))
        }
    }
}

/// Two copies that have each made a soup with one name have made the same soup.
fn make(
    writing: &mut Writing<'_>,
    change: &SoupChange,
    new: &Definition,
    form: Form,
) -> Result<SoupNumber> {
    match find(writing, change, form) {
        Some(soup) => Ok(soup),
        None if form == Form::Local => {
            let tag = writing.tag();
            let is_taken = |_| other_version(&format!("the soup {}", printable(&new.name)), form);
            let named = NamedSoup {
                number: SoupNumber(change.number),
                name: writing.engine().unused_name(&new.name).map_err(is_taken)?,
                lineage: Lineage::of_branches(tag, &new.branches),
            };
            let next_id = writing.catalog().dropped_id_floor();
            writing
                .engine()
                .bring_back_soup(ReturningSoup { named, next_id })
                .map(|()| named.number)
        }
        None if NameId::find(&new.name)
            .and_then(|name| writing.catalog().number_of(name))
            .is_some() =>
        {
            let name = printable(&new.name);
            Err(Error::cannot_apply(format_args!(
                "it has a soup named {name}, and so has this store, which keeps its own local; rename that"
            )))
        }
        None => writing.engine().create_soup(&new.name),
    }
}

fn soup_edit(
    objects: &Objects,
    soup: SoupNumber,
    change: &SoupChange,
    [old, new]: [Option<Definition>; 2],
    form: Form,
) -> Result<SoupEdit> {
    let takes_description = match &new {
        Some(_) if form == Form::Patch => true,
        Some(new) => takes_description(objects, soup, change, (old.as_ref(), new), form)?,
        None => false,
    };
    Ok(SoupEdit { soup, old, new, takes_description })
}

/// A migration's steps are not in the changeset, only their results. So it does only for a soup that has just the
/// entries that were migrated.
fn takes_description(
    objects: &Objects,
    soup: SoupNumber,
    change: &SoupChange,
    (old, new): (Option<&Definition>, &Definition),
    form: Form,
) -> Result<bool> {
    let here = Definition::of(objects, soup).and_then(|own| own.version());
    let Some(old) = old else {
        let is_blank = here.is_none() && objects.entry_count(soup) == 0;
        return if is_blank || here.is_some() || new.version().is_none() {
            Ok(is_blank)
        } else {
            Err(refusal(new, form))
        };
    };
    let is_compatible =
        old.description.as_ref().zip(new.description.as_ref()).is_some_and(|(old, new)| {
            let changes = compare(old.root(), new.root());
            old.step() == new.step() && changes.work == Work::None && changes.obstacles.is_empty()
        });
    let digest = change.states[0].as_ref().and_then(|state| state.digest);
    if old.version() == new.version() || is_compatible && here == new.version() {
        Ok(false)
    } else if here == old.version()
        && (is_compatible || digest == Some(digest_of(objects, objects, soup, form)?))
    {
        Ok(true)
    } else {
        Err(refusal(new, form))
    }
}

fn refusal(soup: &Definition, form: Form) -> Error {
    let name = printable(&soup.name);
    match form {
        Form::Local => other_version(&format!("the soup {name}"), form),
        _ => Error::cannot_apply(format_args!(
            "it migrates the soup {name}, which has other entries here; make one changeset before a migration, and another after it"
        )),
    }
}
