//! Giving soups the names, descriptions and indexes that they had.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::{Reversal, conflict};
use crate::engine::{CATALOG, Catalog, INFO, Soup};
use crate::error::{Error, Result};
use crate::heap::identical;
use crate::history::Item;
use crate::index::Duplicates;
use crate::model::SoupNumber;
use crate::schema::StoredIndex;
use crate::write::Writing;

impl Reversal<'_> {
    pub(super) fn soups_to_reset(&self) -> BTreeSet<SoupNumber> {
        self.changes.reset_soups([self.target, self.source]).collect()
    }

    /// Refuses to reset a soup if that would undo, or not go with, what has been done to it since.
    pub(super) fn check_soup(
        &self,
        writing: &Writing<'_>,
        soup: SoupNumber,
        all: &BTreeSet<SoupNumber>,
    ) -> Result<()> {
        if self.is_exact() {
            return Ok(());
        }
        let now = writing.catalog();
        let source = self.source.catalog();
        let target = self.target.catalog();
        let handle: Soup = if target.has(soup) { self.target } else { self.source }.handle(soup);
        if !now.has_same_settings(source, soup) {
            return Err(conflict(Item::Soup(handle), None));
        } else if target
            .name_of(soup)
            .and_then(|name| now.number_of(name))
            .is_some_and(|own| !all.contains(&own))
        {
            return Err(Error::SoupExists { name: handle.name().into() });
        }
        let info = (INFO, soup.0.into());
        if !target.has(soup) && !identical(writing.value(info)?, self.source.value(info)?) {
            return Err(conflict(Item::Info(handle), None));
        }
        let mut later = None;
        if !target.has(soup) || !target.has_same_description(source, soup) {
            _ = writing.for_each_difference(self.source, soup, |id, _| {
                later = Some(writing.reference(soup, id));
                ControlFlow::Break(())
            })?;
        }
        later.map_or(Ok(()), |object| Err(conflict(Item::Object(object), None)))
    }

    /// Does all that comes before the entries are written, and gives the soups that then lack indexes.
    pub(super) fn reset_soups(
        &self,
        writing: &mut Writing<'_>,
        soups: &BTreeSet<SoupNumber>,
    ) -> Result<BTreeSet<SoupNumber>> {
        let target = self.target.catalog();
        let (mut lacking, dropped): (BTreeSet<_>, _) =
            soups.iter().partition(|&&soup| target.has(soup));
        for soup in dropped {
            writing.clear(soup)?;
            writing.drop_soup(writing.handle(soup))?;
        }
        let first_new_record = writing.engine().next_id(CATALOG)?;
        for soup in self.changes.recorded_soups().filter(|&soup| target.has(soup)) {
            let is_brought_back =
                !writing.catalog().has(soup) && Catalog::record_id(soup) < first_new_record;
            if soups.contains(&soup) || writing.catalog().has(soup) {
                self.reset_record(writing, soup, soups.contains(&soup))?;
            }
            if is_brought_back && soups.contains(&soup) {
                let next_id =
                    writing.engine().next_id(soup)?.max(writing.catalog().dropped_id_floor());
                writing.engine().give_out_ids_below(soup, next_id);
            }
        }
        for soup in self.changes.soups().chain(self.changes.recorded_soups()) {
            if soup == CATALOG || target.has(soup) && writing.catalog().has(soup) {
                let next_id =
                    writing.engine().next_id(soup)?.max(self.target.stored_next_id(soup)?);
                writing.engine().give_out_ids_below(soup, next_id);
            }
            // Entries whose keys were distinct only by older rules could not be written under such an index.
            if self.is_exact()
                && target.indexes(soup).iter().any(|index| index.has_duplicates || index.is_stale)
            {
                writing.upkeep().drop_indexes(soup, |index| index.definition.is_unique())?;
                lacking.insert(soup);
            }
        }
        writing.engine().raise_dropped_id_floor(target.dropped_id_floor())?;
        Ok(lacking)
    }

    fn reset_record(
        &self,
        writing: &mut Writing<'_>,
        soup: SoupNumber,
        is_reset: bool,
    ) -> Result<()> {
        let target = self.target.catalog();
        let now = writing.catalog().clone();
        let Some(wanted) = target.names().find(soup) else { return Ok(()) };
        let own = now.names().find(soup).unwrap_or(wanted);
        let settings = target.settings(soup);
        // The branches of the ids that have been given out stay, as the ids do.
        let has_more_branches = wanted.lineage.branches().len() > own.lineage.branches().len();
        let has_no_ids = writing.stored_next_id(soup)? == 1;
        let lineage = if has_more_branches || has_no_ids { wanted.lineage } else { own.lineage };
        let is_described_alike = now.has_same_description(target, soup);
        if is_reset && now.has(soup) {
            let is_wanted = |index: &StoredIndex| {
                settings.indexes.iter().any(|other| is_same_index(index, other))
            };
            writing
                .upkeep()
                .drop_indexes(soup, |index| !is_described_alike || !is_wanted(index))?;
            writing.engine().keep_times(soup, settings.keeps_times)?;
        }
        let has_other_import = settings.imported != self.source.catalog().settings(soup).imported;
        writing.engine().edit_catalog(soup, |catalog| {
            catalog.set_soup(soup, if is_reset { wanted.name } else { own.name }, lineage);
            catalog.edit(soup, |own| {
                own.has_bare_references |= settings.has_bare_references;
                own.is_linked_from_loose |= settings.is_linked_from_loose || !now.has(soup);
                own.is_local |= settings.is_local;
                if has_other_import {
                    own.imported = settings.imported.clone();
                }
                if is_reset {
                    own.keeps_times = settings.keeps_times;
                }
                if is_reset && !is_described_alike {
                    own.description = settings.description.clone();
                }
            });
        })
    }

    pub(super) fn build_indexes(
        &self,
        writing: &mut Writing<'_>,
        soups: BTreeSet<SoupNumber>,
    ) -> Result<()> {
        let duplicates =
            if self.is_exact() { Duplicates::Kept } else { Duplicates::KeptIfOnceDistinct };
        for soup in soups {
            let wanted = self.target.catalog().indexes(soup);
            let handle = writing.handle(soup);
            for index in wanted {
                if writing.stored_index(handle, &index.name).is_err() {
                    writing.upkeep().add_index(handle, index.definition.clone(), duplicates)?;
                }
            }
            let place =
                |index: &StoredIndex| wanted.iter().position(|other| other.name == index.name);
            writing.engine().edit_settings(soup, |settings| settings.indexes.sort_by_key(place))?;
        }
        Ok(())
    }
}

fn is_same_index(a: &StoredIndex, b: &StoredIndex) -> bool {
    a.name == b.name && a.definition.record() == b.definition.record()
}
