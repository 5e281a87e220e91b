//! Matching the pages of a commit with the parts that have been shipped.

use std::collections::{BTreeMap, BTreeSet};

use smolsoup_storage::{Commit, Extent, NAMED_COMMITS, Page};

use crate::chain::Descriptions;
use crate::error::Result;
use crate::manifest::PartId;
use crate::parts::{Description, label_of, own_pages};

/// The parts of the next state.
pub(crate) struct Plan {
    pub descriptions: Descriptions,
    /// Where to read each page. One that only an unchanged snapshot keeps has been shipped whole, and is not here.
    pub pages: BTreeMap<PartId, Page>,
    pub next_part: PartId,
    ids: BTreeMap<Extent, PartId>,
}

impl Plan {
    pub fn of(commit: &Commit, shipped: &Descriptions, next_part: PartId) -> Result<Self> {
        let mut plan = Self {
            descriptions: Default::default(),
            pages: Default::default(),
            next_part,
            ids: Default::default(),
        };
        let mut new_snapshots = Vec::new();
        for named in commit.directory().pages(NAMED_COMMITS) {
            let commit = named.named_commit()?;
            if !plan.keep_snapshot(named, &commit, shipped) {
                new_snapshots.push((label_of(named), commit));
            }
        }
        // A current page is the longest in its extent.
        let mut longest: BTreeMap<_, _> =
            own_pages(commit.directory()).map(|page| (page.extent(), (page, true))).collect();
        for page in new_snapshots.iter().flat_map(|(_, commit)| commit.directory().iter()) {
            let (own, _) = longest.entry(page.extent()).or_insert((page, false));
            *own = std::cmp::max_by_key(page, *own, |page| page.stored_len());
        }
        let mut longest = Vec::from_iter(longest.into_values());
        longest.sort_by_key(|(page, is_current)| (page.owner(), page.low(), !is_current));
        plan.add_pages(&longest, shipped)?;
        for (label, commit) in new_snapshots {
            let pages = commit
                .directory()
                .iter()
                .map(|page| (plan.ids[&page.extent()], page.image()))
                .collect();
            let id = plan.new_id();
            plan.descriptions.insert(id, Description::Snapshot { label, pages });
        }
        Ok(plan)
    }

    /// Says whether the snapshot has been shipped. Its pages then stay as they are.
    fn keep_snapshot(&mut self, named: &Page, commit: &Commit, shipped: &Descriptions) -> bool {
        let own = || commit.directory().iter();
        let found = shipped.iter().find_map(|(&id, description)| match description {
            Description::Snapshot { label, pages } if *label == label_of(named) => {
                Some((id, pages))
            }
            _ => None,
        });
        let is_same = |pages: &[(PartId, _)]| {
            pages.len() == own().count()
                && own().zip(pages).all(|(page, (_, image))| page.image() == *image)
        };
        let Some((id, pages)) = found.filter(|(_, pages)| is_same(pages)) else { return false };
        self.descriptions.insert(id, shipped[&id].clone());
        for (page, (id, _)) in own().zip(pages) {
            self.ids.insert(page.extent(), *id);
            let image = shipped[id].image().expect("a snapshot's parts are pages").clone();
            self.descriptions.insert(*id, Description::Page { image, is_current: false });
        }
        true
    }

    fn add_pages(&mut self, pages: &[(&Page, bool)], shipped: &Descriptions) -> Result<()> {
        let mut unclaimed = BTreeMap::<_, BTreeSet<PartId>>::new();
        for (&id, image) in shipped.iter().filter_map(|(id, own)| Some((id, own.image()?))) {
            unclaimed.entry(image.sort_key()).or_default().insert(id);
        }
        for &(page, is_current) in pages {
            let mut none = BTreeSet::new();
            let mut continued = None;
            let candidates = unclaimed.get_mut(&(page.owner(), page.low())).unwrap_or(&mut none);
            // A snapshot's page can have the bytes of a current one, which has to find its own part again.
            let mut in_order = Vec::from_iter(candidates.iter().rev().copied());
            in_order.sort_by_key(|id| {
                matches!(shipped[id], Description::Page { is_current: false, .. })
            });
            for id in in_order {
                if page.starts_with(shipped[&id].image().expect("it is a page"))? {
                    continued = Some(id);
                    break;
                }
            }
            let id =
                continued.inspect(|id| _ = candidates.remove(id)).unwrap_or_else(|| self.new_id());
            self.ids.insert(page.extent(), id);
            self.pages.insert(id, page.clone());
            self.descriptions.insert(id, Description::Page { image: page.image(), is_current });
        }
        Ok(())
    }

    fn new_id(&mut self) -> PartId {
        self.next_part += 1;
        self.next_part - 1
    }

    /// Whether the store's own record of when its pages were written rules out that it went through `shipped`.
    ///
    /// A page that was in its place by that commit, and is still there, has to have been shipped with it.
    /// The pieces of blobs are left out, since they can be written long before they are committed.
    pub fn contradicts(&self, shipped: &Descriptions, commit: u64) -> bool {
        self.pages.iter().any(|(id, page)| {
            let is_current = matches!(&self.descriptions[id], Description::Page { image, is_current: true } if image.has_summary());
            is_current && page.born().0 <= commit && !shipped.contains_key(id)
        })
    }
}
