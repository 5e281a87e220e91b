//! Giving a local file the pages of a state. It fetches only the bytes that the file lacks.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;

use bytes::Bytes;
use smolsoup_storage::{
    Commit, CommitNumber, CreateOptions, Descent, Directory, Durability, Encryption, Key,
    NAMED_COMMITS, Page, PageImage, Pager, Publish, StoreId, Tail,
};

use crate::chain::{Chain, Descriptions};
use crate::error::Result;
use crate::folder::Readers;
use crate::history::State;
use crate::manifest::{Manifest, PartId, Segment, name_of};
use crate::packs;
use crate::parts::{Description, Label, label_of, own_pages};
use crate::remote::Remote;

/// Each thread has about this much of pages in memory.
const BATCH_BYTES: usize = 16 << 20;
const THREADS: usize = 3;

/// A state that is ready to be written.
pub(crate) struct Application<'a> {
    remote: &'a Remote,
    chain: &'a Chain,
    manifest: &'a Manifest,
    encryption: Option<Encryption>,
    descriptions: Descriptions,
}

/// A page that has to be made.
struct Need<'a> {
    id: PartId,
    image: &'a PageImage,
    /// A local page that it may start with.
    start: Option<&'a Page>,
}

/// The data key of a state. The newest state has its present wrapping, so the key is tried on that first.
pub(crate) fn unlock(
    remote: &Remote,
    state: &Manifest,
    newest: Option<&Manifest>,
    key: Option<&Key>,
) -> Result<Option<Encryption>> {
    let name = remote.name();
    let Some(own) = state.head().wrapped_key() else {
        return key.map_or(Ok(None), |_| {
            Err(smolsoup_storage::Error::NotEncrypted { path: name.into() }.into())
        });
    };
    let newer = newest
        .and_then(|newest| newest.head().wrapped_key())
        .filter(|newer| *newer != own && newer.has_key_of(&own));
    let unlocked = newer.and_then(|newer| newer.unlock(key, name.as_ref()).ok());
    Ok(Some(unlocked.map_or_else(|| own.unlock(key, name.as_ref()), Ok)?))
}

impl<'a> Application<'a> {
    pub fn new(
        remote: &'a Remote,
        chain: &'a Chain,
        encryption: Option<Encryption>,
    ) -> Result<Self> {
        let manifest = chain.manifest().expect("a state has a manifest");
        Ok(Self {
            remote,
            chain,
            manifest,
            descriptions: chain.descriptions(remote, encryption.as_ref())?,
            encryption,
        })
    }

    /// Makes a new store, which appears at `path` only once it is whole.
    pub fn create(
        &self,
        path: &std::path::Path,
        is_follower: bool,
        readers: Readers,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<State> {
        let head = self.manifest.head();
        let options = CreateOptions {
            page_size: head.page_size,
            store_id: Some(StoreId(head.store_id)),
            first_commit: CommitNumber(head.commit),
            descent: Descent { is_follower, origin: self.manifest.origin() },
            is_private: readers == Readers::Owner,
            encryption: self.encryption.clone(),
            ..CreateOptions::default()
        };
        let pager = Pager::draft(path, options)?;
        let transaction = pager.begin()?;
        let directory = self.directory(&pager, transaction.base(), Tail::Eighth, progress)?;
        transaction.commit(directory, Durability::Durable)?;
        pager.publish(Publish::New)?;
        pager.close()?;
        Ok(State::of(self.manifest))
    }

    /// Takes a follower to the state, in one commit.
    pub fn update(&self, pager: &Pager) -> Result<State> {
        let mut transaction = pager.begin()?;
        let base = transaction.base().clone();
        let number = CommitNumber(self.manifest.head().commit);
        let is_new = |key: &_| pager.encryption().is_some_and(|own| own.wrapped() != *key);
        let new_key = self.manifest.head().wrapped_key().filter(is_new);
        if let Some(key) = new_key {
            pager.change_key(&transaction, key)?;
        }
        transaction.skip_to(number);
        let directory = self.directory(pager, &base, Tail::Quarter, &mut |_, _| {})?;
        // A follower that starts again, or goes on after a failure, may be there already. A commit would put its number ahead.
        let is_there = base.number() == number
            && new_key.is_none()
            && directory.changed_owners(base.directory()).is_empty();
        drop(base);
        if !is_there {
            transaction.submit(directory, Durability::Durable)?.wait()?;
        }
        // Only now, so that the file never claims a state that it does not have.
        pager.set_descent(
            &transaction,
            Descent { is_follower: true, origin: self.manifest.origin() },
        )?;
        pager.require_in_place()?;
        Ok(State::of(self.manifest))
    }

    fn directory(
        &self,
        pager: &Pager,
        base: &Commit,
        tail: Tail,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Directory> {
        let base = base.directory();
        let named: Vec<_> = base.pages(NAMED_COMMITS).iter().flat_map(Page::named_commit).collect();
        let (mut pages, needs) =
            self.sort_out(base, named.iter().flat_map(|commit| commit.directory().iter()));
        pages.extend(self.write_pages((pager, base, tail), &needs, progress)?);

        let mut directory = Directory::default();
        for (id, description) in &self.descriptions {
            match description {
                Description::Page { is_current: false, .. } => {}
                Description::Page { .. } => directory.put(pages[id].clone()),
                Description::Snapshot { label, pages: used } => {
                    directory.put(self.snapshot((pager, base), label, used, &pages)?)
                }
            }
        }
        Ok(directory.sharing_with(base))
    }

    /// The pages that the file has already, and those that it needs.
    fn sort_out<'s>(
        &'s self,
        base: &'s Directory,
        kept: impl Iterator<Item = &'s Page>,
    ) -> (BTreeMap<PartId, Page>, Vec<Need<'s>>) {
        let mut wanted = BTreeMap::<PartId, (&PageImage, bool)>::new();
        for (&id, description) in &self.descriptions {
            match description {
                Description::Page { image, is_current: true } => {
                    _ = wanted.insert(id, (image, true))
                }
                Description::Page { .. } => {}
                Description::Snapshot { pages, .. } => {
                    for (id, image) in pages {
                        let longest = wanted.entry(*id).or_insert((image, false));
                        longest.0 = std::cmp::max_by_key(image, longest.0, |own| own.stored_len());
                    }
                }
            }
        }
        let mut local = BTreeMap::<_, Vec<_>>::new();
        for (page, is_current) in
            own_pages(base).map(|page| (page, true)).chain(kept.map(|page| (page, false)))
        {
            local.entry((page.owner(), page.low())).or_default().push((page, is_current));
        }
        let mut found = BTreeMap::new();
        let mut needs = Vec::new();
        for (id, (image, is_current)) in wanted {
            // A page that only a snapshot has must not come to be appended to: a reader may see a longer version.
            let candidates = local.get(&image.sort_key()).into_iter().flatten();
            let mut candidates =
                candidates.filter(|(_, own)| *own || !is_current).map(|(page, _)| *page);
            match candidates
                .clone()
                .find(|page| page.stored_len() == image.stored_len() && page.image() == *image)
            {
                Some(page) => _ = found.insert(id, page.clone()),
                None => needs.push(Need {
                    id,
                    image,
                    start: candidates.find(|page| image.may_extend(page)),
                }),
            }
        }
        (found, needs)
    }

    fn write_pages(
        &self,
        (pager, base, tail): (&Pager, &Directory, Tail),
        needs: &[Need<'_>],
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Vec<(PartId, Page)>> {
        let mut filled = 0;
        let batches: Vec<_> = needs
            .split_inclusive(|need| {
                filled = if filled >= BATCH_BYTES { 0 } else { filled } + need.len();
                filled >= BATCH_BYTES
            })
            .collect();
        let next = AtomicUsize::new(0);
        let turn = Mutex::new(());
        let write = |need: &Need<'_>, rest: &[u8]| {
            // Pages that are written side by side leave gaps.
            let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
            Ok(pager.write_image(
                base,
                need.image,
                (need.start, rest),
                if need.image.has_summary() { tail } else { Tail::None },
            )?)
        };
        let total = needs.iter().map(|need| need.len() as u64).sum();
        let mut done = 0;
        let mut pages = Vec::new();
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for sender in std::iter::repeat_n(sender, THREADS.min(batches.len())) {
                let batches = &batches;
                let next = &next;
                scope.spawn(move || {
                    while let Some(&batch) = batches.get(next.fetch_add(1, Relaxed))
                        && sender.send((batch, self.write_batch(batch, &write))).is_ok()
                    {
                    }
                });
            }
            for (batch, written) in receiver {
                pages.extend(written?);
                done += batch.iter().map(|need| need.len() as u64).sum::<u64>();
                progress(done, total);
            }
            Ok(pages)
        })
    }

    fn write_batch(
        &self,
        batch: &[Need<'_>],
        write: &impl Fn(&Need<'_>, &[u8]) -> Result<Option<Page>>,
    ) -> Result<Vec<(PartId, Page)>> {
        let mut packed = BTreeMap::<Segment, Bytes>::new();
        let mut bytes = Vec::new();
        let mut pages = Vec::new();
        for fetched in packs::fetch(
            self.remote,
            batch.iter().flat_map(|need| self.segments_of(need)).map(|(_, own)| own),
        )
        .into_values()
        {
            packed.extend(fetched?);
        }
        for need in batch {
            bytes.clear();
            let offset = self.segments_of(need).next().map_or(0, |(offset, _)| offset);
            for (_, own) in self.segments_of(need) {
                own.unpack(self.remote, &packed[&own], &mut bytes)?;
            }
            match write(need, &bytes[need.start_len() - offset..][..need.len()])? {
                Some(page) => pages.push((need.id, page)),
                // It only looked like the start of this page.
                None if need.start.is_some() => {
                    pages.extend(self.write_batch(&[Need { start: None, ..*need }], write)?)
                }
                None => return Err(self.malformed()),
            }
        }
        Ok(pages)
    }

    /// Each with its offset in the body.
    fn segments_of(&self, need: &Need<'_>) -> impl Iterator<Item = (usize, Segment)> {
        let start = need.start_len();
        let end = need.image.stored_len();
        let all = self.chain.parts()[&need.id]
            .segments
            .iter()
            .scan(0, |next, &own| Some((std::mem::replace(next, *next + own.len as usize), own)));
        all.filter(move |&(offset, own)| offset < end && offset + own.len as usize > start)
    }

    fn snapshot(
        &self,
        (pager, base): (&Pager, &Directory),
        label: &Label,
        used: &[(PartId, PageImage)],
        pages: &BTreeMap<PartId, Page>,
    ) -> Result<Page> {
        let is_it = |named: &&Page| {
            let has_pages = |commit: &Commit| {
                commit
                    .directory()
                    .iter()
                    .map(Page::image)
                    .eq(used.iter().map(|(_, image)| image.clone()))
            };
            label_of(named) == *label && named.named_commit().is_ok_and(|commit| has_pages(&commit))
        };
        if let Some(named) = base.pages(NAMED_COMMITS).iter().find(is_it) {
            return Ok(named.clone());
        }
        let mut directory = Directory::default();
        for (id, image) in used {
            directory.put(pages[id].shortened(image)?.ok_or_else(|| self.malformed())?);
        }
        Ok(pager.write_named_commit(&label.0, (CommitNumber(label.1), label.2), &directory)?)
    }

    fn malformed(&self) -> crate::Error {
        self.remote
            .damaged(&name_of(self.manifest.head().number), "does not match the bytes of its pages")
    }
}

impl Need<'_> {
    fn start_len(&self) -> usize {
        self.start.map_or(0, Page::stored_len)
    }

    fn len(&self) -> usize {
        self.image.stored_len() - self.start_len()
    }
}
