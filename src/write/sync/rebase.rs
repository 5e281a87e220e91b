//! Putting a store's own changes on top of the log's. The caller takes the steps in the order of the methods here.

use std::io::Read;
use std::sync::Arc;

use super::openings::Openings;
use super::origin::replace_origin;
use super::outgoing::write_note;
use super::replay::Replay;
use super::{Overlap, adopt_names, finish_sweep, frozen_with, soups_of, unshared};
use crate::changeset::{Form, RecordReader, differences_in};
use crate::engine::{INFO, Objects, ReturningSoup, RowRange, SyncSnapshot};
use crate::error::{Error, Result, printable};
use crate::heap::NamedSoup;
use crate::history::Changes;
use crate::model::{Id, IdSet, SoupNumber};
use crate::schema::Description;
use crate::write::Writing;
use crate::write::apply::apply_patch;
use crate::write::revert::{rewind, rewind_changes};

pub(crate) struct Rebase {
    /// The store with its own changes.
    mine: Objects,
    /// What those start from.
    synced: Objects,
    /// The state in which the file was copied, if the log has had the changes up to there from the original.
    inherited: Option<Objects>,
    /// Whether the log was started by a store that this is no copy of.
    has_other_history: bool,
    overlap: Overlap,
    unshared: IdSet,
    /// Those whose changes the log has had, up to the last patch that was taken.
    openings: Openings,
}

impl Rebase {
    /// Rewinds the store to the state that it has last synced, and on to nothing if the first patch is a checkpoint.
    pub(crate) fn begin(
        writing: &mut Writing<'_>,
        starts_afresh: bool,
        overlap: Overlap,
    ) -> Result<Self> {
        finish_sweep(writing)?;
        let mine = writing.frozen()?;
        let empty = Objects::empty(mine.tag());
        let synced = mine.sync_snapshot(SyncSnapshot::Synced)?.unwrap_or_else(|| empty.clone());
        require_own_names(&synced, &mine)?;
        let mut unshared = unshared(&synced)?;
        differences_in([&synced, &mine], SoupNumber::LOOSE, |[synced, _], id| {
            if synced.row((SoupNumber::LOOSE, id))?.is_none() {
                unshared.insert(id);
            }
            Ok(())
        })?;
        let inherited =
            mine.sync_snapshot(SyncSnapshot::Inherited)?.filter(|_| overlap == Overlap::Inherited);
        let mut now = mine.clone();
        // Loose objects outlast a rewinding. Those that were inherited have to lose the later edits, which are merged.
        if let Some(inherited) = &inherited {
            rewind(writing, [inherited, &now])?;
            now = writing.frozen()?;
        }
        rewind(writing, [&synced, &now])?;
        if starts_afresh {
            let rewound = writing.frozen()?;
            rewind(writing, [&empty, &rewound])?;
            rewound.any_row(RowRange::all(SoupNumber::LOOSE), |_, row| {
                unshared.insert(row.id);
                Ok(false)
            })?;
        }
        if overlap == Overlap::RolledBack {
            // It has given out its ids before, and the log has those objects under the same names.
            replace_origin(writing)?;
        }
        writing.engine().expect_soups(expected_soups(&synced, &mine)?);
        let openings = Openings::of(if starts_afresh { &empty } else { &synced })?;
        Ok(Self { mine, synced, inherited, has_other_history: false, overlap, unshared, openings })
    }

    pub(crate) fn take_patch(
        &mut self,
        writing: &mut Writing<'_>,
        input: &mut dyn Read,
    ) -> Result<()> {
        self.openings.merge(&Openings::read(input)?);
        let (reader, header) = RecordReader::new(input)?;
        if header.form != Form::Patch {
            return Err(Error::cannot_apply("it is not an entry of a shared log"));
        } else if header.history != writing.history()? {
            self.has_other_history = true;
            writing.engine().edit_ledger(|ledger| ledger.history = Some(header.history))?;
        }
        apply_patch(writing, (reader, header), &mut self.unshared)
    }

    /// Keeps what the log has as the state that is synced. Refuses it if it is from a newer program.
    pub(crate) fn settle(&self, writing: &mut Writing<'_>) -> Result<()> {
        if self.has_other_history && !is_empty(&self.mine)? && !is_empty(writing)? {
            return Err(Error::cannot_sync(
                "it has data of its own and another history than the log; make a new store from the log, and copy the data into that",
            ));
        }
        // The inherited changes are not going to be merged, so they would be lost if the log had never had them.
        if let Some(inherited) = &self.inherited
            && !self.openings.descend_from(inherited)?
        {
            return Err(Error::cannot_sync(
                "the log may lack changes that it has inherited; rebase it with an unknown overlap",
            ));
        }
        let undeclared = writing.ledger()?.undeclared;
        let catalog = writing.shared_catalog().clone();
        let mut adopted = Vec::new();
        for (soup, theirs) in catalog.descriptions().filter(|(soup, _)| !catalog.is_local(*soup)) {
            match self.mine.catalog().description(soup).filter(|_| !undeclared.contains(&soup.0)) {
                Some(own) if self.is_newer(soup, theirs, own) => {
                    return Err(upgrade_needed(&self.mine, soup));
                }
                Some(_) => {}
                None => adopted.push(soup.0),
            }
        }
        writing.engine().edit_ledger(|ledger| ledger.undeclared.extend(adopted))?;
        writing.new_targets().forget();
        self.openings.keep(writing)?;
        let synced = frozen_with(writing, &self.unshared)?;
        for which in SyncSnapshot::ALL {
            writing.engine().set_sync_snapshot(
                which,
                Some(&synced).filter(|_| which == SyncSnapshot::Synced),
            )?;
        }
        Ok(())
    }

    /// Two descriptions with the same steps can each have followed the other, if a release has taken a change back.
    fn is_newer(&self, soup: SoupNumber, theirs: &Description, own: &Description) -> bool {
        let is_declared_here =
            self.synced.catalog().description(soup).is_none_or(|old| !old.has_types_of(own));
        match theirs.step().cmp(&own.step()) {
            _ if theirs.has_types_of(own) => false,
            std::cmp::Ordering::Equal => {
                theirs.has_succeeded(own) && !(is_declared_here && own.has_succeeded(theirs))
            }
            order => order.is_gt(),
        }
    }

    /// The soups that the log has in an older form than this store, each with the description that it is to get.
    pub(crate) fn soups_behind(
        &self,
        objects: &Objects,
    ) -> Result<Vec<(SoupNumber, Arc<Description>)>> {
        let undeclared = objects.ledger()?.undeclared;
        let catalog = objects.catalog();
        let is_behind = |(soup, own): &(SoupNumber, &Arc<Description>)| {
            catalog.has(*soup)
                && !undeclared.contains(&soup.0)
                && catalog.description(*soup).is_none_or(|theirs| !theirs.has_types_of(own))
        };
        Ok(self
            .mine
            .catalog()
            .descriptions()
            .filter(is_behind)
            .map(|(soup, own)| (soup, own.clone()))
            .collect())
    }

    /// The local soups have taken the store's steps, and the log's state may not have. So they are emptied while it does,
    /// and show no later step. Gives the soups that this was done to.
    pub(crate) fn hide_local_soups(&self, writing: &mut Writing<'_>) -> Result<Vec<SoupNumber>> {
        let catalog = writing.shared_catalog().clone();
        let shared = catalog.descriptions().filter(|(soup, _)| !catalog.is_local(*soup));
        let taken = shared.map(|(_, own)| own.store_step()).max().unwrap_or(0);
        if taken == self.mine.catalog().store_step() {
            return Ok(Vec::new());
        }
        let local = catalog.soups().map(|soup| soup.number).filter(|&soup| catalog.is_local(soup));
        let local = Vec::from_iter(local);
        for &soup in &local {
            writing.clear(soup)?;
            let description = catalog
                .description(soup)
                .map(|own| Arc::new(own.at_store_step(taken.min(own.store_step()))));
            writing.engine().edit_settings(soup, |settings| settings.description = description)?;
        }
        Ok(local)
    }

    pub(crate) fn restore_local_soups(
        &self,
        writing: &mut Writing<'_>,
        hidden: &[SoupNumber],
    ) -> Result<()> {
        if hidden.is_empty() {
            return Ok(());
        }
        let states = [&self.mine, &writing.frozen()?];
        rewind_changes(writing, states, &Changes::of_soups(states, |soup| hidden.contains(&soup))?)
    }

    pub(crate) fn adopt_own_names(&self, writing: &mut Writing<'_>) -> Result<()> {
        adopt_names(writing, &self.mine)
    }

    /// Comes after the soups that were behind have been migrated.
    pub(crate) fn note_migration(&self, writing: &mut Writing<'_>) -> Result<()> {
        let migrated = writing.frozen()?;
        writing.engine().set_sync_snapshot(SyncSnapshot::SyncedMigrated, Some(&migrated))
    }

    /// Merges the store's own changes in, and gives the ids of the conflicts.
    pub(crate) fn finish(mut self, writing: &mut Writing<'_>, note: Vec<u8>) -> Result<Vec<Id>> {
        let migrated = self.mine.sync_snapshot(SyncSnapshot::SyncedMigrated)?;
        let inherited_migrated = self.mine.sync_snapshot(SyncSnapshot::InheritedMigrated)?;
        let base = migrated.as_ref().unwrap_or(&self.synced);
        let mut replay = Replay {
            synced: &self.synced,
            base,
            before_inherited: None,
            mine: &self.mine,
            overlap: self.overlap,
        };
        // The log has had what the store has inherited, so its own changes are only the later ones.
        if let Some(inherited) = &self.inherited {
            replay = Replay {
                synced: inherited,
                base: inherited_migrated.as_ref().unwrap_or(inherited),
                before_inherited: Some(base),
                overlap: Overlap::None,
                ..replay
            };
        }
        let conflicts = replay.run(writing)?;
        self.openings.merge(&Openings::between([&self.synced, &self.mine])?);
        self.openings.keep(writing)?;
        writing.engine().expect_soups(Vec::new());
        write_note(writing, note).map(|()| conflicts)
    }
}

/// A soup of the log is the one that had its name when the store last synced, or else the one that has it now.
fn expected_soups(synced: &Objects, mine: &Objects) -> Result<Vec<ReturningSoup>> {
    let own = soups_of(mine)?;
    let mut expected = soups_of(synced)?;
    for soup in &mut expected {
        // It keeps the ids that it has given out since.
        match own.iter().find(|own| own.named.number == soup.named.number) {
            Some(own) => {
                *soup = ReturningSoup {
                    named: NamedSoup { name: soup.named.name, ..own.named },
                    ..*own
                }
            }
            None => soup.next_id = soup.next_id.max(mine.catalog().dropped_id_floor()),
        }
    }
    expected.extend(own);
    Ok(expected)
}

fn upgrade_needed(objects: &Objects, soup: SoupNumber) -> Error {
    Error::UpgradeNeeded { soup: objects.handle::<()>(soup).name().into() }
}

/// A soup that comes back in the rewinding needs its name.
fn require_own_names(synced: &Objects, mine: &Objects) -> Result<()> {
    for soup in synced.catalog().soups().filter(|soup| !synced.catalog().is_local(soup.number)) {
        if mine
            .catalog()
            .number_of(soup.name)
            .is_some_and(|own| own != soup.number && mine.catalog().is_local(own))
        {
            let name = printable(&soup.name.text().unwrap_or_default());
            return Err(Error::cannot_sync(format_args!(
                "the log has a soup named {name}, so give the local soup another name"
            )));
        }
    }
    Ok(())
}

/// Whether it has nothing that would be synced, but for soups with no entries.
fn is_empty(objects: &Objects) -> Result<bool> {
    let catalog = objects.catalog();
    let has_entries = catalog
        .soups()
        .any(|soup| !catalog.is_local(soup.number) && objects.entry_count(soup.number) > 0);
    let has_info = objects
        .any_row(RowRange::all(INFO), |_, row| Ok(!catalog.is_local(SoupNumber(row.id as u32))))?;
    Ok(!has_entries && !has_info && objects.roots()?.is_empty())
}
