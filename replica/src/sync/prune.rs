//! Checkpoints, and deleting what they have made needless. No device is left behind, since any can start from a checkpoint.

use smolsoup::adapter::sync::SyncState;

use super::fetch::{Checkpoint, create};
use super::objects::{
    CHECKPOINT_PARTS, CHECKPOINTS, ENTRIES, ENTRY_PARTS, FLOORS, LogObjects, name_of,
};
use super::patches::{PartPlace, upload};
use super::position::Position;
use crate::error::Result;

/// `position` is where the store has last synced. Says whether the checkpoint is this device's own.
pub(super) fn write_checkpoint(
    objects: &LogObjects,
    state: &SyncState<'_>,
    position: &Position,
) -> Result<bool> {
    if objects.newest(CHECKPOINTS)? >= Some(position.number) {
        return Ok(false);
    }
    let place = PartPlace { folder: CHECKPOINT_PARTS, number: position.number };
    let parts = upload(objects, place, |out| state.write_checkpoint(out))?;
    Ok(create(
        objects,
        &name_of(CHECKPOINTS, position.number),
        &Checkpoint { position: position.clone(), parts },
    )?
    .is_some())
}

/// Deletes all that comes before the checkpoint with this number, and says how many objects that was.
pub(super) fn prune_to(objects: &LogObjects, floor: u64) -> Result<u64> {
    objects.create(&name_of(FLOORS, floor), &[])?;
    let mut count = 0;
    for (folder, end) in [
        (ENTRIES, floor + 1),
        (ENTRY_PARTS, floor + 1),
        (CHECKPOINTS, floor),
        (CHECKPOINT_PARTS, floor),
        (FLOORS, floor),
    ] {
        for (_, name) in objects.list(folder)?.into_iter().take_while(|(number, _)| *number < end) {
            objects.delete(&name)?;
            count += 1;
        }
    }
    Ok(count)
}
