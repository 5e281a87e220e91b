//! Shipping a store's commits: the packs first, and then a manifest that nothing may overwrite.
//!
//! The store is open only during a push, and for reading. So a pusher holds up no writer, keeps no old pages
//! while the object store is down, and lets the store be compacted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use smolsoup_storage::{Access, Commit, Encryption, Key, OpenOptions, Page, Pager};

use crate::audits::Audits;
use crate::chain::{Chain, Descriptions};
use crate::error::{Error, Result};
use crate::folder;
use crate::history::{self, History, State};
use crate::leftovers::Leftovers;
use crate::manifest::{
    Body, CLOCK_SLACK, Head, Manifest, PACKS, PackId, Part, STATES, Segment, StateNumber, name_of,
};
use crate::packs::PackWriter;
use crate::plan::Plan;
use crate::remote::Remote;
use crate::running::Running;

/// When manifests are merged, shorter segments than this are shipped again, joined to their neighbours.
const SMALL_SEGMENT_BYTES: u32 = 128 << 10;
/// How often to look again at once when another has added the next state.
const TRIES: usize = 3;

/// Ships the durable commits of one store. It can run inside the program that writes, or beside it.
pub struct Pusher {
    remote: Arc<Remote>,
    path: PathBuf,
    key: Option<Key>,
    /// It spares stretching the password at each push, and outlasts a change of that.
    data_key: Option<Key>,
    starts_timeline: bool,
    has_opened: bool,
    fixed_time: Option<SystemTime>,
    audits: Audits,
    /// `None` until the replica has been looked at, and after any failure.
    known: Option<Known>,
}

/// What a push has shipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shipment {
    /// The new state.
    pub state: State,
    /// The bytes of its objects.
    pub bytes: u64,
}

/// The end of the replica's history.
#[derive(Default)]
struct Known {
    last_number: StateNumber,
    /// The newest state that can be read, with its origin.
    newest: Option<(Head, u64)>,
    /// What the next state can build on. It is empty if any of that is damaged.
    chain: Chain,
    /// Whether this pusher has just added the newest state, so that no push of its own has failed since.
    is_own: bool,
}

/// The store as a push finds it.
struct Source {
    pager: Pager,
    commit: Arc<Commit>,
    encryption: Option<Encryption>,
    is_private: bool,
    time: SystemTime,
}

impl Pusher {
    pub(crate) fn new(remote: Arc<Remote>, path: PathBuf, key: Option<Key>) -> Self {
        Self {
            remote,
            path,
            key,
            data_key: None,
            starts_timeline: false,
            has_opened: false,
            fixed_time: None,
            audits: Audits::new(),
            known: None,
        }
    }

    /// Makes the next push start a new timeline with all of the store, whatever the replica holds. The old states stay.
    #[must_use]
    pub fn with_new_timeline(self) -> Self {
        Self { starts_timeline: true, ..self }
    }

    /// Stops the pusher's clock at a time, so that tests can have it wrong.
    #[doc(hidden)]
    #[must_use]
    pub fn with_fixed_time(self, time: SystemTime) -> Self {
        Self { fixed_time: Some(time), ..self }
    }

    /// Ships what has changed since the newest state. `None` if nothing has.
    ///
    /// # Errors
    /// [`Error::Diverged`] if the newest state is of another source, or the store was put back to an older one.
    pub fn push(&mut self) -> Result<Option<Shipment>> {
        self.audits.count_push();
        self.known.take_if(|known| self.audits.take_due(known.object_count()));
        for _ in 0..TRIES {
            // The replica before the store, so that the store cannot seem to be behind another pusher of it.
            let mut known = match self.known.take() {
                Some(known) => known,
                None => {
                    self.audits.restart();
                    self.open().and_then(|_is_there| Known::of(&self.remote))?
                }
            };
            let source = self.open()?;
            let shipped = self.shipped(&known, &source)?;
            let plan = Plan::of(
                &source.commit,
                &shipped,
                known.newest.as_ref().map_or(0, |(head, _)| head.next_part),
            )?;
            let head = self.next_head(&known, &source, (&shipped, &plan))?;
            if source.is_private {
                self.remote.make_private(PACKS)?;
                self.remote.make_private(STATES)?;
            }
            let Some(head) = head else {
                self.known = Some(known);
                return Ok(None);
            };
            if !known.is_still_there(&self.remote)? {
                continue;
            } else if shipped.is_empty() {
                known.chain = Chain::default();
            }
            if let Some(shipment) = self.ship(&mut known, head, &source, (&shipped, &plan))? {
                self.known = Some(known);
                self.starts_timeline = false;
                self.audits.count_shipment();
                return Ok(Some(shipment));
            }
        }
        Err(Error::Remote {
            object: self.remote.name(),
            action: "push to",
            cause: "another pusher keeps getting there first".into(),
        })
    }

    /// Pushes at each `interval`, on a thread of its own. `report` is told of each shipment and each failure.
    ///
    /// After a [transient](Error::is_transient) failure it tries again, within 15 seconds or the interval.
    pub fn run(
        mut self,
        interval: Duration,
        report: impl FnMut(Result<Shipment, &Error>) + Send + 'static,
    ) -> Result<Running> {
        let push = move |is_last| {
            // The last push vouches for the replica, so it looks at all of it.
            self.known.take_if(|_| is_last);
            self.push()
        };
        Running::start(interval, push, report)
    }

    fn open(&mut self) -> Result<Source> {
        let open = |key: &Option<Key>| {
            Pager::open(
                &self.path,
                OpenOptions {
                    access: Access::ReadOnly,
                    key: key.clone(),
                    ..OpenOptions::default()
                },
            )
        };
        let pager = match open(if self.data_key.is_some() { &self.data_key } else { &self.key }) {
            Err(smolsoup_storage::Error::WrongKey { .. }) if self.data_key.is_some() => {
                open(&self.key)
            }
            opened => opened,
        };
        let pager = match pager {
            Err(smolsoup_storage::Error::NotFound { path }) if self.has_opened => {
                return Err(Error::SourceGone { path });
            }
            opened => opened?,
        };
        self.has_opened = true;
        let commit = pager.latest()?;
        let encryption = pager.encryption();
        self.data_key = encryption.as_ref().map(Encryption::as_key);
        let is_private = folder::is_private(&self.path);
        let time = self.fixed_time.unwrap_or_else(SystemTime::now);
        Ok(Source { pager, commit, encryption, is_private, time })
    }

    /// The parts of the newest state, if the next can use them.
    fn shipped(&self, known: &Known, source: &Source) -> Result<Descriptions> {
        let has_same_key = |head: &Head| match (head.wrapped_key(), &source.encryption) {
            (Some(key), Some(own)) => own.wrapped().has_key_of(&key),
            (key, own) => key.is_none() && own.is_none(),
        };
        if known.chain.manifest().is_some_and(|own| has_same_key(own.head()))
            && !self.starts_timeline
        {
            known.chain.descriptions(&self.remote, source.encryption.as_ref())
        } else {
            Ok(Descriptions::new())
        }
    }

    /// `None` if there is nothing new.
    fn next_head(
        &self,
        known: &Known,
        source: &Source,
        (shipped, plan): (&Descriptions, &Plan),
    ) -> Result<Option<Head>> {
        let pager = &source.pager;
        let number = known.last_number + 1;
        let mut head = Head {
            number,
            timeline: 1,
            era_start: number,
            commit: source.commit.number().0,
            micros: source
                .time
                .duration_since(SystemTime::UNIX_EPOCH)
                .map_or(0, |since| since.as_micros() as u64),
            store_id: pager.store_id().0,
            copy_id: pager.copy_id().0,
            file_id: pager.file_id().0,
            page_size: pager.page_size(),
            is_private: source.is_private,
            wrapped_key: source
                .encryption
                .as_ref()
                .map_or(Vec::new(), |own| own.wrapped().0.into()),
            next_part: plan.next_part,
        };
        let Some((newest, origin)) = &known.newest else { return Ok(Some(head)) };
        head.timeline = newest.timeline + 1;
        // After a long step back, keeping the stamps rising would pass one wrong stamp on to all the later ones.
        let has_gone_back = head.stamp() + CLOCK_SLACK < newest.stamp();
        if !has_gone_back {
            head.micros = head.micros.max(newest.micros + 1);
        }
        let is_same_copy = head.copy_id == newest.copy_id;
        let is_same_file = head.file_id == newest.file_id;
        let is_as_shipped = plan.descriptions == *shipped;
        let has_gone_another_way = || {
            !shipped.is_empty()
                && (plan.contradicts(shipped, newest.commit)
                    || head.commit == newest.commit && !is_as_shipped)
        };
        let cause = match () {
            () if self.starts_timeline => return Ok(Some(head)),
            () if head.store_id != newest.store_id => "that is of another store",
            () if !is_same_copy && pager.descent().is_follower => {
                "it is a follower, and has not been promoted"
            }
            () if !is_same_copy && pager.descent().origin != *origin => {
                "another copy of the store has pushed that"
            }
            () if head.commit < newest.commit => "it is at an earlier commit",
            () if is_same_file && has_gone_another_way() => {
                "it was put back to an earlier commit, and has gone another way"
            }
            () => {
                if is_same_copy {
                    head.timeline = newest.timeline;
                    head.era_start = if has_gone_back { number } else { newest.era_start };
                }
                let is_whole = known.chain.manifest().is_some();
                let is_new = head.commit != newest.commit
                    || head.wrapped_key != newest.wrapped_key
                    || !is_as_shipped
                    || !is_whole
                    || is_same_copy && known.chain.has_old_key();
                return Ok(is_new.then_some(head));
            }
        };
        Err(Error::Diverged { path: self.path.clone(), replica: self.remote.name(), cause })
    }

    /// `None` if the state's number has been taken meanwhile.
    fn ship(
        &self,
        known: &mut Known,
        head: Head,
        source: &Source,
        (shipped, plan): (&Descriptions, &Plan),
    ) -> Result<Option<Shipment>> {
        let encryption = source.encryption.as_ref();
        let mut base = known.chain.base_for(&head);
        let leftovers = if known.is_own {
            Leftovers::default()
        } else {
            Leftovers::of(&self.remote, head.number)?
        };
        let mut packs = PackWriter::new(&self.remote, &head, leftovers)?;
        let mut changed = BTreeMap::new();
        for (id, description) in &plan.descriptions {
            let last = known.chain.parts().get(id);
            let in_base = base.parts().get(id);
            let description = match last.filter(|_| shipped.get(id) == Some(description)) {
                Some(last) => last.description.clone(),
                None => description.encode(encryption)?,
            };
            let all = last.map_or(&[][..], |own| &own.segments);
            let kept = in_base.map_or(0, |own| own.segments.len());
            let segments = match plan.pages.get(id) {
                Some(page) => segments_after(page, all.split_at(kept), &mut packs)?,
                None => all[kept..].to_vec(),
            };
            if !segments.is_empty() || in_base.is_none_or(|own| own.description != description) {
                changed.insert(*id, Part { description, segments });
            }
        }
        let removed =
            base.parts().keys().copied().filter(|id| !plan.descriptions.contains_key(id)).collect();
        let bases = base.numbers().collect();
        let base_hash = base.manifest().map(|own| own.hash).unwrap_or_default();
        let (manifest, object) = Manifest::encode(
            Body { head: head.clone(), bases, base_hash, removed, changed },
            encryption,
        )?;
        let manifest_bytes = object.len() as u64;
        let (is_stored, pack_bytes) =
            packs.finish(|| self.remote.create(&name_of(head.number), object, head.readers()))?;
        if !is_stored {
            return Ok(None);
        }
        let shipment = Shipment { state: State::of(&manifest), bytes: pack_bytes + manifest_bytes };
        known.last_number = head.number;
        known.newest = Some((head, manifest.origin()));
        base.push(manifest);
        known.chain = base;
        known.is_own = true;
        Ok(Some(shipment))
    }
}

/// The segments of `page` that follow the `kept` ones. Of those that were shipped `later`, the large stay where they are.
fn segments_after(
    page: &Page,
    (kept, later): (&[Segment], &[Segment]),
    packs: &mut PackWriter<'_>,
) -> Result<Vec<Segment>> {
    let start: usize = kept.iter().map(|segment| segment.len as usize).sum();
    let mut segments = Vec::new();
    let mut unshipped = start..start;
    for segment in later {
        let end = unshipped.end + segment.len as usize;
        if segment.len >= SMALL_SEGMENT_BYTES {
            packs.add(page.stored_bytes(unshipped.clone())?, &mut segments)?;
            segments.push(*segment);
            unshipped.start = end;
        }
        unshipped.end = end;
    }
    packs.add(page.stored_bytes(unshipped.start..page.stored_len())?, &mut segments)?;
    Ok(segments)
}

impl Known {
    fn of(remote: &Remote) -> Result<Self> {
        let history = match History::of(remote) {
            Err(Error::Empty { .. }) => return Ok(Self::default()),
            history => history?,
        };
        let last_number = *history.numbers.end();
        let Some(manifest) = history.sound_up_to(last_number)? else {
            return Ok(Self { last_number, ..Self::default() });
        };
        let newest = Some((manifest.head().clone(), manifest.origin()));
        let is_last = manifest.head().number == last_number;
        let chain = match Chain::default().moved_to(remote, manifest) {
            Ok(chain) if is_last && has_its_packs(remote, &chain)? => chain,
            Err(error) if !error.is_damage() => return Err(error),
            _ => Chain::default(),
        };
        Ok(Self { last_number, newest, chain, is_own: false })
    }

    /// How many manifests and packs the newest state needs.
    fn object_count(&self) -> u64 {
        let packs = BTreeSet::from_iter(self.chain.segments().map(|segment| segment.pack));
        (self.chain.numbers().count() + packs.len()) as u64
    }

    /// Whether the newest objects that the next state would build on are still there.
    fn is_still_there(&self, remote: &Remote) -> Result<bool> {
        let Some(manifest) = self.chain.manifest() else { return Ok(true) };
        // A prune frees the names of old states, and taking one of those would fork the history unseen.
        let newest_pack = self.chain.segments().map(|own| own.pack).max().map(PackId::name);
        let samples =
            Vec::from_iter(newest_pack.into_iter().chain([name_of(manifest.head().number)]));
        Ok(history::floor(remote)? <= self.last_number
            && remote.sizes(&samples)?.iter().all(Option::is_some))
    }
}

fn has_its_packs(remote: &Remote, chain: &Chain) -> Result<bool> {
    chain
        .require_packs(remote)
        .map(|()| true)
        .or_else(|error| if error.is_damage() { Ok(false) } else { Err(error) })
}
