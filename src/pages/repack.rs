//! Packs all of a soup into full pages with no tails, for offline compaction. A long run is
//! shared among threads, each of which leaves one page that is not full.

use std::sync::mpsc;
use std::{panic, thread};

use parking_lot::Mutex;
use smolsoup_storage::{Page, Pager};

use super::packer::Packer;
use super::run::Run;
use crate::error::Result;
use crate::model::{Id, SoupNumber};

/// More would only wait for the disk.
const MAX_THREADS: usize = 4;
const MIN_PAGES_PER_THREAD: usize = 8;

/// Packs the entries of `run` that `keeps` accepts, and calls `progress` with each page's size.
///
/// With `keeps_layout`, each page stays one page and no map is given a shape. That saves less, but
/// cannot make anything larger.
pub(crate) fn repack_run(
    to: &Pager,
    (soup, run): (SoupNumber, &Run),
    keeps_layout: bool,
    keeps: impl Fn(Id) -> bool + Sync,
    progress: impl FnMut(usize),
) -> Result<Vec<Page>> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let share = run.pages.len().div_ceil(threads).max(MIN_PAGES_PER_THREAD);
    let turn = Mutex::new(());
    let pack = |pages, progress: &mut dyn FnMut(usize)| {
        Packer::tight(to, soup).taking_turns(&turn).pack_all(pages, keeps_layout, &keeps, progress)
    };
    if run.pages.len() <= share {
        return pack(&run.pages, &mut { progress });
    }
    thread::scope(|scope| {
        let (sender, sizes) = mpsc::channel();
        let start = |pages| {
            let sender = sender.clone();
            thread::Builder::new()
                .spawn_scoped(scope, move || pack(pages, &mut |size| _ = sender.send(size)))
        };
        let workers: Vec<_> = run.pages.chunks(share).map(start).collect();
        drop(sender);
        sizes.into_iter().for_each(progress);
        workers.into_iter().try_fold(Vec::new(), |mut all, worker| {
            all.extend(worker?.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
            Ok(all)
        })
    })
}
