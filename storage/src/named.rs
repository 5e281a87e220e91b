//! Named commits: earlier directories that a later one keeps.
//!
//! Each is a page of the owner [`NAMED_COMMITS`], whose low key is the name and whose body lists the
//! pages. That page holds them in memory, so they are leased for just as long as it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::format::entry::{self, Entry};
use crate::format::{TRAILER_BYTES, checksum};
use crate::listing::{Listing, decode_list, load_page};
use crate::space::Hold;
use crate::{
    Commit, CommitNumber, Directory, Error, Extent, NewPage, Owner, Page, Pager, Result, Summary,
    Tail,
};

/// The owner of the pages that stand for named commits.
pub const NAMED_COMMITS: Owner = Owner(u64::MAX);

impl Pager {
    /// Writes the page that keeps `directory` under a name, once it is put into a later one.
    ///
    /// The named commits of `directory` itself are left out. The page's summary is `number` and then `note`.
    pub fn write_named_commit(
        &self,
        name: &[u8],
        (number, note): (CommitNumber, u64),
        directory: &Directory,
    ) -> Result<Page> {
        let mut directory = directory.clone();
        directory.remove_owner(NAMED_COMMITS);
        assert!(directory.iter().all(|page| self.owns(page)), "a page belongs to another pager");
        let body = &entry::encode_checkpoint(directory.iter().map(Page::entry));
        let summary = Summary((u128::from(note) << 64 | u128::from(number.0)).to_le_bytes());
        let page = self.write_page(NewPage {
            owner: NAMED_COMMITS,
            low: name,
            body,
            summary,
            tail: Tail::None,
        })?;
        page.set_named_commit(Some(Commit::new(number, directory)));
        Ok(page)
    }

    /// Copies another pager's directory with its named commits. Pages lose their tails, and share what they did.
    /// Both pagers must have the same data key, or none.
    pub fn write_copy(&self, source: &Directory) -> Result<Directory> {
        let named = source.pages(NAMED_COMMITS);
        let commits = named.iter().map(Page::named_commit).collect::<Result<Vec<_>>>()?;
        let pages =
            |directory| Directory::iter(directory).filter(|page| page.owner() != NAMED_COMMITS);
        let mut all: Vec<_> = commits
            .iter()
            .map(|commit| commit.directory())
            .chain([source])
            .flat_map(pages)
            .collect();
        all.sort_by_key(|page| (page.extent(), std::cmp::Reverse(page.stored_len())));
        all.dedup_by_key(|page| page.extent());
        let copies: BTreeMap<_, _> = all
            .into_iter()
            .map(|longest| Ok((longest.extent(), self.write_page_as_is(longest)?)))
            .collect::<Result<_>>()?;
        let copy_of = |directory| {
            let mut copy = Directory::default();
            for page in pages(directory) {
                let longest = &copies[&page.extent()];
                copy.put(longest.version(Entry {
                    extent: longest.extent(),
                    born: longest.born(),
                    ..page.entry().clone()
                }));
            }
            copy
        };
        let mut copy = copy_of(source);
        for (page, commit) in named.iter().zip(&commits) {
            copy.put(self.write_named_commit(
                page.low(),
                page.number_and_note(),
                &copy_of(commit.directory()),
            )?);
        }
        Ok(copy)
    }
}

impl Page {
    /// What was given for the summary of a named commit.
    pub fn number_and_note(&self) -> (CommitNumber, u64) {
        let both = u128::from_le_bytes(self.summary().0);
        (CommitNumber(both as u64), (both >> 64) as u64)
    }
}

/// Loads the named commits that `directory` has and `previous` has not. One that is damaged keeps no page.
pub(crate) fn load_all(hold: &Hold, directory: &Directory, previous: &Directory) -> Result<()> {
    if directory.same_pages(previous, NAMED_COMMITS) {
        return Ok(());
    }
    // Versions of a page must share its extent, so that none is appended to under a longer one.
    let mut known: BTreeMap<Extent, Page> =
        directory.iter().map(|page| (page.extent(), page.clone())).collect();
    for page in directory.pages(NAMED_COMMITS).iter().filter(|page| !page.has_loaded_named_commit())
    {
        match load(hold, page, directory, &mut known) {
            Err(error) if !error.is_damage() => return Err(error),
            commit => page.set_named_commit(commit.ok()),
        }
    }
    Ok(())
}

fn load(
    hold: &Hold,
    page: &Page,
    current: &Directory,
    known: &mut BTreeMap<Extent, Page>,
) -> Result<Arc<Commit>> {
    let space = hold.space();
    let own = page.entry();
    let malformed = || Error::damaged(space.file().path(), "a named commit is malformed");
    // Copied, not mapped, since the page is not yet known to be safe to read.
    let body = space.file().read(own.body_start(), own.body_len)?;
    let is_sound = checksum::extend_chunks(&[], 0, &[&body]) == own.checksums;
    let list = &body[..body.len() - if own.chain.is_some() { 0 } else { TRAILER_BYTES }];
    let entries = decode_list(space.file(), list, own.chain)
        .filter(|entries| is_sound && entries.iter().all(|entry| entry.owner != NAMED_COMMITS));
    let listing = Listing::of(space.file(), entries.ok_or_else(malformed)?, None)?;
    let directory =
        listing.into_directory(hold, current, |entry| match known.get(&entry.extent) {
            Some(other) if *other.entry() == entry => Ok(other.clone()),
            Some(other) if other.entry().sort_key() == entry.sort_key() => Ok(other.version(entry)),
            Some(_) => Err(malformed()),
            None => load_page(space, entry, None)
                .inspect(|page| _ = known.insert(page.extent(), page.clone())),
        })?;
    Ok(Commit::new(page.number_and_note().0, directory))
}
