//! Salvage: all that is intact in a damaged store, copied to a new one, with a list of the rest.
//!
//! The damaged file is only read. Nothing is saved that fails a checksum, and whatever the root
//! directory does not vouch for is named in the report.

mod copier;
mod orphans;
mod report;
mod soups;
mod survey;

use std::path::Path;

use smolsoup_storage::{CreateOptions, DamagedFile, NAMED_COMMITS};

use self::copier::Copier;
pub use self::report::Salvaged;
use self::survey::Survey;
use super::copy::write_live_copy;
use super::destination::{CopyJob, Destination};
use super::inspect::Problem;
use crate::engine::{SnapshotInfo, UNDO, is_kept_for_sync};
use crate::error::Result;

pub(crate) fn salvage(path: &Path, output: &Path, job: CopyJob<'_>) -> Result<Salvaged> {
    let damaged = DamagedFile::of(path, job.files.clone())?;
    let destination = Destination::other_than(damaged.original(), output, &job)?;
    let options = CreateOptions {
        store_id: Some(damaged.store_id),
        ..job.for_creation((damaged.page_size, damaged.encryption()), &destination)?
    };
    let draft = destination.draft(damaged.original(), options.clone())?;
    let survey = Survey::of(&damaged);
    let (mut report, loader) = Copier::new(draft, &survey)?.run(job.progress)?;
    let snapshots =
        damaged.listed.pages(NAMED_COMMITS).iter().map(|page| SnapshotInfo::of(page).name);
    report.losses.extend(snapshots.filter(|name| !is_kept_for_sync(name)).map(|name| {
        Problem::about_no_object(format!(
            "the snapshot {name:?} is not copied; if it is sound, back it up by itself"
        ))
    }));
    if !survey.pages_of(UNDO).is_empty() {
        report.notes.push("the undo histories are not copied".into());
    }
    let (file, loaded) = loader.commit()?;
    // Loose objects turn out to be unreachable only once they have been copied.
    let copy = write_live_copy(&file, &loaded, &destination, options, &mut |_, _| {})?;
    drop((loaded, file, survey));
    destination.publish(&copy)?;
    Ok(report)
}
