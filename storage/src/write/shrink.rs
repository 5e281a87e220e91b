//! Giving space back, a little with each commit: the highest page moves down, and the free end of
//! the file is cut off.
//!
//! Space that the next rewrites would only take again is left alone, and a page only ever moves
//! down, so the work always comes to an end.

use std::cmp::Reverse;

use super::pages::ExtentWriter;
use crate::directory::Difference;
use crate::space::{FileSpace, Size};
use crate::{Directory, Extent, Page, Result};

/// Less free space than this is never worth any work.
const LEAST_WASTE_BYTES: u64 = 16 << 10;
/// A commit moves a full page's worth of bytes, in at most this many pages.
const MOST_MOVES: usize = 16;
/// A commit cuts off an eighth of the free end, or this much if that is more.
const TRIM_STEP_BYTES: u64 = 16 << 20;
/// After a fruitless search, the commits to sit out unless the free space changes.
const PAUSE_COMMITS: u32 = 16;

#[derive(Default)]
pub(super) struct Shrinker {
    /// How much recent commits both took and gave up, which the next are likely to need.
    turnover_bytes: u64,
    pause: Option<Pause>,
}

struct Pause {
    commits_left: u32,
    hole_bytes: u64,
}

#[derive(Default)]
pub(super) struct Moved {
    pub pages: bool,
    /// The checkpoint is in the way, and the caller should write it again.
    pub checkpoint: bool,
}

impl Shrinker {
    pub fn note(&mut self, differences: &[Difference]) {
        let mut taken = 0;
        let mut given_up = 0;
        for difference in differences {
            match difference {
                Difference::Added(page) => taken += page.extent().capacity_bytes(),
                Difference::Removed(page) => given_up += page.extent().capacity_bytes(),
                Difference::Grown { .. } => {}
            }
        }
        self.turnover_bytes = u64::min(taken, given_up).max(self.turnover_bytes * 3 / 4);
    }

    pub fn may_have_work(&self, space: &FileSpace) -> bool {
        space.usage().hole_bytes > self.tolerated_hole_bytes(space) || self.trim_bytes(space) > 0
    }

    pub fn move_down(
        &mut self,
        pages: &ExtentWriter,
        directory: &mut Directory,
        checkpoint: Option<Extent>,
    ) -> Moved {
        let mut moved = Moved::default();
        let hole_bytes = pages.space().usage().hole_bytes;
        if hole_bytes > self.tolerated_hole_bytes(pages.space()) && !self.sits_out(hole_bytes) {
            // A damaged page or a full disk must not fail a commit that did not ask for the move.
            let _ = self.move_highest(pages, directory, checkpoint, &mut moved);
            let fruitless = !moved.pages && !moved.checkpoint;
            self.pause = fruitless.then_some(Pause { commits_left: PAUSE_COMMITS, hole_bytes });
        }
        moved
    }

    pub fn trim(&self, space: &FileSpace) {
        space.trim(self.trim_bytes(space));
    }

    fn move_highest(
        &self,
        pages: &ExtentWriter,
        directory: &mut Directory,
        checkpoint: Option<Extent>,
        moved: &mut Moved,
    ) -> Result<()> {
        let space = pages.space();
        let tolerated = self.tolerated_hole_bytes(space);
        // One hole of about its own size is what the next rewrite of a page needs.
        let is_in_the_way = |extent: Extent| -> Result<bool> {
            let holes = space.holes_below(extent.start())?;
            Ok(holes.total_bytes() > tolerated.max(extent.capacity_bytes() * 5 / 4))
        };
        // The pages of named commits stay where they are, so moving those below them gains nothing.
        let floor = directory.named_extents().map(|extent| extent.end()).max().unwrap_or(0);
        let is_above = |extent: Extent| extent.start() >= floor;
        let mut highest: Vec<Page> =
            directory.iter().filter(|page| is_above(page.extent())).cloned().collect();
        highest.sort_unstable_by_key(|page| Reverse(page.extent()));

        if let Some(checkpoint) =
            checkpoint.filter(|&at| is_above(at) && highest.first().map(Page::extent) < Some(at))
        {
            let holes = space.holes_below(checkpoint.start())?;
            let fits = Size::new(checkpoint.capacity_bytes(), 0).first_fit(&holes).is_some();
            moved.checkpoint = fits && is_in_the_way(checkpoint)?;
        }
        let mut budget_bytes = u64::from(space.header().page_size);
        for page in highest.iter().take(MOST_MOVES) {
            let bytes = page.extent().capacity_bytes();
            if (moved.pages && bytes > budget_bytes) || !is_in_the_way(page.extent())? {
                break;
            }
            let Some(lower) = pages.move_down(page)? else {
                break;
            };
            directory.put(lower);
            moved.pages = true;
            budget_bytes = budget_bytes.saturating_sub(bytes);
        }
        Ok(())
    }

    fn sits_out(&mut self, hole_bytes: u64) -> bool {
        self.pause.take_if(|pause| pause.commits_left == 0 || pause.hole_bytes != hole_bytes);
        self.pause.as_mut().map(|pause| pause.commits_left -= 1).is_some()
    }

    fn tolerated_hole_bytes(&self, space: &FileSpace) -> u64 {
        (space.usage().leased_bytes / 8).max(LEAST_WASTE_BYTES).max(self.turnover_bytes)
    }

    fn trim_bytes(&self, space: &FileSpace) -> u64 {
        let usage = space.usage();
        let spare_bytes =
            usage.free_end_bytes.saturating_sub(self.turnover_bytes.max(usage.reserve_bytes));
        if spare_bytes > (usage.leased_bytes / 32).max(LEAST_WASTE_BYTES) {
            spare_bytes.min(TRIM_STEP_BYTES.max(spare_bytes / 8))
        } else {
            0
        }
    }
}
