//! The body of an encrypted page. Each write is its frames, its length and its trailer.
//!
//! A digest is carried from write to write, and each frame is bound to that of its own. The directory has
//! the last. So no frame opens in another page, at another offset, or after other writes than its own.

use std::io;
use std::ops::Range;

use super::cursor::Cursor;
use super::{TRAILER_BYTES, frame};
use crate::crypto::{Cipher, Digest, MESSAGE_EXTRA_BYTES, NONCE_BYTES, digest, fresh_nonces};
use crate::{CommitNumber, Owner, Summary};

/// The plaintext of every frame of a write but its last.
pub(crate) const FRAME_BYTES: usize = 4096;
const STORED_FRAME_BYTES: usize = FRAME_BYTES + MESSAGE_EXTRA_BYTES;
const END_BYTES: usize = 4 + TRAILER_BYTES;

/// What a page's writes have come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Chain {
    /// The length of the plaintext, in which each trailer is zeros.
    pub plain_len: usize,
    pub digest: Digest,
}

/// One write of a page. It is authentic if the last of the page's has the directory's chain.
#[derive(Clone, Copy)]
pub(crate) struct Write {
    stored_start: usize,
    len: usize,
    pub chain: Chain,
}

impl Chain {
    pub const ENCODED_BYTES: usize = 4 + size_of::<Digest>();

    pub fn start(owner: Owner, low: &[u8]) -> Self {
        Self { plain_len: 0, digest: digest(&[b"page", &owner.0.to_le_bytes(), low]) }
    }

    pub fn of_checkpoint() -> Self {
        Self { plain_len: 0, digest: digest(&[b"checkpoint"]) }
    }

    fn after(self, len: usize, last_nonce: &[u8], trailer_fields: &[u8]) -> Self {
        let digest =
            digest(&[&self.digest, &(len as u32).to_le_bytes(), last_nonce, trailer_fields]);
        Self { plain_len: self.plain_len + len + TRAILER_BYTES, digest }
    }

    pub(super) fn encode(chain: Option<Self>, out: &mut Vec<u8>) {
        if let Some(Self { plain_len, digest }) = chain {
            out.extend((plain_len as u32).to_le_bytes());
            out.extend(digest);
        }
    }

    /// A plain store has none.
    pub(super) fn decode(cursor: &mut Cursor, is_encrypted: bool) -> Option<Option<Self>> {
        if is_encrypted {
            Some(Some(Self { plain_len: cursor.u32()? as usize, digest: cursor.array()? }))
        } else {
            Some(None)
        }
    }
}

impl Write {
    pub fn frame_count(&self) -> usize {
        frame_count(self.len)
    }

    pub fn plain_start(&self) -> usize {
        self.chain.plain_len - TRAILER_BYTES - self.len
    }

    pub fn stored_end(&self) -> usize {
        self.stored_start + stored_len(self.len)
    }

    /// Where a frame's plaintext lies in the body.
    pub fn plain_range(&self, frame: usize) -> Range<usize> {
        let start = self.plain_start();
        start + frame * FRAME_BYTES..start + self.len.min((frame + 1) * FRAME_BYTES)
    }

    pub fn stored_range(&self, frame: usize) -> Range<usize> {
        let start = self.stored_start + frame * STORED_FRAME_BYTES;
        start..start + self.plain_range(frame).len() + MESSAGE_EXTRA_BYTES
    }

    /// `None` if the frame is not authentic.
    pub fn decrypt(
        &self,
        cipher: &Cipher,
        frame: usize,
        body: &[u8],
        out: &mut [u8],
    ) -> Option<()> {
        cipher.decrypt_into(&context(self.chain, frame), body.get(self.stored_range(frame))?, out)
    }
}

fn frame_count(len: usize) -> usize {
    len.div_ceil(FRAME_BYTES).max(1)
}

fn context(chain: Chain, frame: usize) -> [u8; 21] {
    let mut context = [b'f'; 21];
    context[1..17].copy_from_slice(&chain.digest);
    context[17..].copy_from_slice(&(frame as u32).to_le_bytes());
    context
}

/// What a write of `len` bytes takes in the file, with its trailer.
pub(crate) fn stored_len(len: usize) -> usize {
    len + frame_count(len) * MESSAGE_EXTRA_BYTES + END_BYTES
}

/// The longest write that fits in `stored_bytes`.
pub(crate) fn room(stored_bytes: usize) -> usize {
    let frames = stored_bytes.saturating_sub(END_BYTES);
    frames.saturating_sub(frames.div_ceil(STORED_FRAME_BYTES) * MESSAGE_EXTRA_BYTES)
}

/// The bytes to store for a write that starts at `stored_start` in the body, and the chain after it.
pub(crate) fn encrypt(
    cipher: &Cipher,
    (before, stored_start): (Chain, usize),
    bytes: &[u8],
    (commit, summary): (CommitNumber, Summary),
) -> io::Result<(Vec<u8>, Chain)> {
    let nonces = fresh_nonces(frame_count(bytes.len()))?;
    let stored_len = stored_len(bytes.len());
    let fields = frame::trailer_fields(stored_start + stored_len - TRAILER_BYTES, commit, summary);
    let chain = before.after(bytes.len(), &nonces[nonces.len() - 1], &fields);
    let mut out = Vec::with_capacity(stored_len);
    let mut pieces = bytes.chunks(FRAME_BYTES);
    for (frame, nonce) in nonces.iter().enumerate() {
        cipher.encrypt_onto(
            nonce,
            &context(chain, frame),
            pieces.next().unwrap_or_default(),
            &mut out,
        );
    }
    out.extend((bytes.len() as u32).to_le_bytes());
    out.extend(frame::trailer(stored_start, &out, commit, summary));
    Ok((out, chain))
}

/// The writes of `body` from `stored_start` on, where the chain was `before`.
pub(crate) fn writes(body: &[u8], (before, stored_start): (Chain, usize)) -> Option<Vec<Write>> {
    let mut writes = Vec::new();
    let mut end = body.len();
    while end > stored_start {
        let len = Cursor(body.get(end.checked_sub(END_BYTES)?..)?).u32()? as usize;
        end = end.checked_sub(stored_len(len)).filter(|&start| start >= stored_start)?;
        writes.push(Write { stored_start: end, len, chain: before });
    }
    writes.reverse();
    let mut chain = before;
    for write in &mut writes {
        let last_frame = write.stored_start + (write.frame_count() - 1) * STORED_FRAME_BYTES;
        let fields = &body[write.stored_end() - TRAILER_BYTES..][..frame::TRAILER_FIELD_BYTES];
        chain = chain.after(write.len, &body[last_frame..][..NONCE_BYTES], fields);
        write.chain = chain;
    }
    Some(writes)
}

/// The plaintext of a body that is one write, and whether all of it is authentic. What is not is zeros.
pub(crate) fn decrypt_single(cipher: &Cipher, body: &[u8], chain: Chain) -> (Vec<u8>, bool) {
    let len = chain.plain_len.saturating_sub(TRAILER_BYTES);
    let write = Write { stored_start: 0, len, chain };
    let mut out = vec![0; len.min(body.len())];
    let mut is_whole = chain.plain_len >= TRAILER_BYTES && stored_len(len) == body.len();
    for (frame, piece) in out.chunks_mut(FRAME_BYTES).enumerate() {
        if write.decrypt(cipher, frame, body, piece).is_none() {
            piece.fill(0);
            is_whole = false;
        }
    }
    (out, is_whole)
}
