//! What a rebase has to do for the soups that stay on the device, whose entries may refer to synced ones.

use super::replay::Merging;
use crate::changeset::differences_in;
use crate::engine::Objects;
use crate::error::Result;
use crate::heap::Value;
use crate::index::ForeignKey;
use crate::model::ObjectSet;
use crate::schema::kind::OnRemove;
use crate::write::Writing;

impl Merging<'_, '_> {
    /// Puts back the entries that the log has removed, and that a local entry refuses to lose.
    pub(super) fn keep_refused_removals(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        let mine = self.replay.mine;
        let is_refusing = |key: &ForeignKey<'_>| {
            key.rule.action == OnRemove::Refuse && mine.catalog().is_local(key.holders)
        };
        let keys = Vec::from_iter(ForeignKey::all(mine.catalog()).filter(is_refusing));
        if keys.is_empty() {
            return Ok(());
        }
        for entry in gone_from_under_local_soups([mine, writing])?.iter() {
            let mut is_held = false;
            for key in &keys {
                is_held |=
                    !key.links_to(writing.with_indexes(), (entry.0, Some(entry.1)), 1)?.is_empty();
            }
            if is_held && self.theirs.row(entry)?.is_none() {
                self.take(writing, entry, [Value::MISSING, mine.value(entry)?])?;
                self.merger.note_refused_removal(writing, entry, mine.value(entry)?)?;
            }
        }
        Ok(())
    }
}

/// The synced entries that only the first state has, if a rule of a local soup may care.
pub(super) fn gone_from_under_local_soups(states: [&Objects; 2]) -> Result<ObjectSet> {
    let mut gone = ObjectSet::default();
    let catalog = states[0].catalog();
    if !catalog.rules().any(|(soup, _)| catalog.is_local(soup)) {
        return Ok(gone);
    }
    for soup in catalog.soups().map(|soup| soup.number).filter(|&soup| !catalog.is_local(soup)) {
        differences_in(states, soup, |[_, now], id| {
            if now.row((soup, id))?.is_none() {
                gone.insert((soup, id));
            }
            Ok(())
        })?;
    }
    Ok(gone)
}
