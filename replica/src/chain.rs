//! A state with the manifests that it builds on, and all the parts that those add up to.
//!
//! Most manifests build on the one before. Every 16th builds on the 16th before, and every 256th on the
//! 256th before, so no state needs more than 46.

use std::collections::BTreeMap;
use std::sync::Arc;

use smolsoup_storage::Encryption;

use crate::error::Result;
use crate::manifest::{GROUP_LEN, Head, Manifest, Part, PartId, Segment, StateNumber, name_of};
use crate::parts::Description;
use crate::remote::Remote;

pub(crate) type Parts = BTreeMap<PartId, Arc<Part>>;
pub(crate) type Descriptions = BTreeMap<PartId, Description>;

/// From a whole manifest up to that of the state.
#[derive(Clone, Default)]
pub(crate) struct Chain(Vec<Arc<(Manifest, Parts)>>);

impl Chain {
    /// The chain of `manifest`. It fetches only what this one lacks.
    pub fn moved_to(&self, remote: &Remote, manifest: Manifest) -> Result<Self> {
        let bases = &manifest.body.bases;
        let shared = self.numbers().zip(bases).take_while(|(own, base)| own == *base).count();
        let mut chain = Self(self.0[..shared].to_vec());
        let lacking = Manifest::fetch_each(remote, &bases[shared..]);
        for next in lacking.into_iter().chain([Ok(manifest)]) {
            let next = next?;
            if chain.manifest().map(|base| base.hash).unwrap_or_default() != next.body.base_hash {
                return Err(remote.damaged(
                    &name_of(next.head().number),
                    "does not fit the manifests before it",
                ));
            }
            chain.push(next);
        }
        Ok(chain)
    }

    /// Adds a manifest that builds on the last.
    pub fn push(&mut self, manifest: Manifest) {
        let mut parts = self.parts().clone();
        for id in manifest.body.removed.iter() {
            parts.remove(id);
        }
        for (&id, change) in &manifest.body.changed {
            let part = Arc::make_mut(parts.entry(id).or_default());
            part.description.clone_from(&change.description);
            part.segments.extend(&change.segments);
        }
        self.0.push(Arc::new((manifest, parts)));
    }

    /// The start of this chain that the state after it is to build on.
    pub fn base_for(&self, next: &Head) -> Self {
        // A base outlasts its own state, and an old key would open the data key for as long.
        if self.has_other_key_than(next) {
            return Self::default();
        }
        let number = next.number;
        let reach = [GROUP_LEN, 256, 16, 1]
            .into_iter()
            .find(|&step| number.is_multiple_of(step))
            .unwrap_or(1);
        let kept = self.numbers().take_while(|&own| own + reach <= number).count().max(1);
        Self(if reach == GROUP_LEN {
            Vec::new()
        } else {
            self.0.iter().take(kept).cloned().collect()
        })
    }

    /// Whether the state builds on a manifest from before a change of key, as those of the first release do.
    pub fn has_old_key(&self) -> bool {
        self.manifest().is_some_and(|own| self.has_other_key_than(own.head()))
    }

    fn has_other_key_than(&self, head: &Head) -> bool {
        self.0.iter().any(|link| link.0.head().wrapped_key != head.wrapped_key)
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.0.last().map(|last| &last.0)
    }

    pub fn numbers(&self) -> impl Iterator<Item = StateNumber> {
        self.0.iter().map(|link| link.0.head().number)
    }

    pub fn parts(&self) -> &Parts {
        static NONE: Parts = Parts::new();
        self.0.last().map_or(&NONE, |last| &last.1)
    }

    pub fn segments(&self) -> impl Iterator<Item = Segment> {
        self.parts().values().flat_map(|part| part.segments.iter().copied())
    }

    /// Refuses a state with a pack that is missing or too short. It reads none.
    pub fn require_packs(&self, remote: &Remote) -> Result<()> {
        let mut ends = BTreeMap::<_, u64>::new();
        for segment in self.segments() {
            let end = ends.entry(segment.pack).or_default();
            *end = segment.range().end.max(*end);
        }
        let names: Vec<_> = ends.keys().map(|pack| pack.name()).collect();
        let mut all = remote.sizes(&names)?.into_iter().zip(ends.into_values()).zip(&names);
        all.try_for_each(|((size, end), name)| match size {
            None => Err(remote.damaged(name, "is missing")),
            Some(size) if size < end => Err(remote.damaged(name, "is cut short")),
            Some(_) => Ok(()),
        })
    }

    /// What the parts are, once they have been found authentic and to fit together.
    pub fn descriptions(
        &self,
        remote: &Remote,
        encryption: Option<&Encryption>,
    ) -> Result<Descriptions> {
        let Some(manifest) = self.manifest() else { return Ok(Descriptions::new()) };
        manifest.require_signed(remote, encryption)?;
        let describe = |(&id, part): (_, &Arc<Part>)| {
            let description = Description::decode(&part.description, encryption)?;
            let len: usize = part.segments.iter().map(|segment| segment.len as usize).sum();
            (description.image().map_or(0, |image| image.stored_len()) == len)
                .then_some((id, description))
        };
        let fits = |all: &Descriptions| {
            let mut used = all.values().flat_map(|own| {
                if let Description::Snapshot { pages, .. } = own { &pages[..] } else { &[] }
            });
            used.all(|(id, start)| {
                all.get(id)
                    .and_then(Description::image)
                    .is_some_and(|own| own.stored_len() >= start.stored_len())
            })
        };
        let all = self.parts().iter().map(describe).collect::<Option<_>>().filter(fits);
        all.ok_or_else(|| remote.damaged(&name_of(manifest.head().number), "is malformed"))
    }
}
