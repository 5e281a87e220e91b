//! What a part of a state is. A replica can be listed, verified and pruned without knowing.

use serde::{Deserialize, Serialize};
use smolsoup_storage::{Directory, Encryption, NAMED_COMMITS, Page, PageImage};

use crate::error::Result;
use crate::manifest::PartId;

const CONTEXT: &[u8] = b"part";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Description<Image = PageImage> {
    /// One that is not current is kept by named snapshots alone.
    Page { image: Image, is_current: bool },
    /// Each of its pages is the start of a part.
    Snapshot { label: Label, pages: Vec<(PartId, Image)> },
}

/// A named snapshot's name, commit and time.
pub(crate) type Label = (Vec<u8>, u64, u64);

pub(crate) fn label_of(named: &Page) -> Label {
    let (number, note) = named.number_and_note();
    (named.low().into(), number.0, note)
}

/// The pages that are not named snapshots.
pub(crate) fn own_pages(directory: &Directory) -> impl Iterator<Item = &Page> {
    directory.iter().filter(|page| page.owner() != NAMED_COMMITS)
}

impl<A> Description<A> {
    fn map<B>(&self, convert: impl Fn(&A) -> Option<B>) -> Option<Description<B>> {
        Some(match self {
            Self::Page { image, is_current } => {
                Description::Page { image: convert(image)?, is_current: *is_current }
            }
            Self::Snapshot { label, pages } => {
                let pages = pages
                    .iter()
                    .map(|(id, image)| Some((*id, convert(image)?)))
                    .collect::<Option<_>>()?;
                Description::Snapshot { label: label.clone(), pages }
            }
        })
    }
}

impl Description {
    pub fn encode(&self, encryption: Option<&Encryption>) -> Result<Vec<u8>> {
        let encoded = self.map(|image| Some(image.encode())).expect("every image has an encoding");
        let plain = postcard::to_stdvec(&encoded).expect("a description can be encoded");
        Ok(match encryption {
            Some(encryption) => encryption.encrypt(CONTEXT, &plain)?,
            None => plain,
        })
    }

    pub fn decode(bytes: &[u8], encryption: Option<&Encryption>) -> Option<Self> {
        let decrypted = match encryption {
            Some(encryption) => &encryption.decrypt(CONTEXT, bytes)?,
            None => bytes,
        };
        let encoded: Description<Vec<u8>> = postcard::from_bytes(decrypted).ok()?;
        encoded.map(|image| PageImage::decode(image, encryption.is_some()))
    }

    pub fn image(&self) -> Option<&PageImage> {
        if let Self::Page { image, .. } = self { Some(image) } else { None }
    }
}
