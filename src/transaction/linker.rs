//! Checks the references that a transaction stores.
//!
//! A strong reference to a loose object needs that object now. Any other needs only an id that has
//! been given out by the commit, so that it can never come to mean a later object.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::error::Result;
use crate::heap::{Link, Linker};
use crate::model::{Address, Id, SoupNumber, Strength};
use crate::store::{Catalog, View};

#[derive(Default)]
pub(super) struct WrittenLinks {
    /// Those of the change that is under way.
    pending: RefCell<Vec<Link>>,
    /// The highest id referred to in each soup.
    pub(super) highest: BTreeMap<SoupNumber, Id>,
    pub(super) trusts_holding: bool,
}

pub(super) struct StoreLinker<'t> {
    catalog: &'t Catalog,
    pending: &'t RefCell<Vec<Link>>,
}

impl WrittenLinks {
    #[inline]
    pub(super) fn linker<'t>(&'t mut self, catalog: &'t Catalog) -> StoreLinker<'t> {
        // Any that are left are those of a change that failed.
        self.pending.get_mut().clear();
        StoreLinker { catalog, pending: &self.pending }
    }

    #[inline]
    pub(super) fn accept_pending(&mut self, view: &View) -> Result<()> {
        let pending = self.pending.get_mut();
        let mut holding = pending.iter().filter(|link| link.is_holding() && !self.trusts_holding);
        let checked = holding
            .try_for_each(|link| view.entry::<()>(view.reference(link.soup, link.id)).map(drop));
        for link in pending.drain(..).filter(|_| checked.is_ok()) {
            let highest = self.highest.entry(link.soup).or_default();
            *highest = link.id.max(*highest);
        }
        checked
    }
}

impl Linker for StoreLinker<'_> {
    #[inline]
    fn soup_of(&self, address: Address, strength: Strength) -> Result<SoupNumber> {
        let soup = Linker::soup_of(self.catalog, address, strength)?;
        let link = Link { soup, id: address.id, strength };
        let mut pending = self.pending.borrow_mut();
        match pending.last_mut() {
            Some(last) if last.soup == soup && soup != SoupNumber::LOOSE => {
                last.id = last.id.max(link.id)
            }
            _ => pending.push(link),
        }
        Ok(soup)
    }
}
