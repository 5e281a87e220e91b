//! Keys, and messages that are encrypted and authenticated with them.
//!
//! A *message* is a nonce, the ciphertext and a tag. Every nonce is fresh from the operating system, since
//! anything that could be counted repeats after an abort, a crash or a copy of the file.

mod key;
#[cfg_attr(not(feature = "encryption"), path = "absent.rs")]
mod primitives;
mod wrapping;

use std::io;
use std::sync::Arc;

use self::key::Cost;
pub use self::key::Key;
use self::primitives::Secret;
pub(crate) use self::primitives::digest;
pub use self::wrapping::{Encryption, WrappedKey};

const KEY_BYTES: usize = 32;
pub(crate) const NONCE_BYTES: usize = 24;
const TAG_BYTES: usize = 16;
/// How much longer a message is than its plaintext.
pub(crate) const MESSAGE_EXTRA_BYTES: usize = NONCE_BYTES + TAG_BYTES;

pub(crate) type Nonce = [u8; NONCE_BYTES];
type Tag = [u8; TAG_BYTES];
pub(crate) type Digest = [u8; 16];

/// A key of 32 bytes, ready for use.
#[derive(Clone)]
pub(crate) struct Cipher(Arc<Secret>);

pub(crate) fn fresh_nonces(count: usize) -> io::Result<Vec<Nonce>> {
    let mut nonces = vec![[0; NONCE_BYTES]; count];
    getrandom::fill(nonces.as_flattened_mut())?;
    Ok(nonces)
}

impl Cipher {
    pub fn random() -> io::Result<Self> {
        let mut secret = Secret::from(vec![0; KEY_BYTES]);
        getrandom::fill(&mut secret)?;
        Ok(Self(Arc::new(secret)))
    }

    /// Adds the message to `out`. It opens only with the same `context`.
    pub fn encrypt_onto(&self, nonce: &Nonce, context: &[u8], plaintext: &[u8], out: &mut Vec<u8>) {
        out.reserve(plaintext.len() + MESSAGE_EXTRA_BYTES);
        out.extend(nonce);
        let start = out.len();
        out.extend_from_slice(plaintext);
        let tag = primitives::encrypt(&self.0, nonce, context, &mut out[start..]);
        out.extend(tag);
    }

    pub fn encrypt(&self, context: &[u8], plaintext: &[u8]) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        self.encrypt_onto(&fresh_nonces(1)?[0], context, plaintext, &mut message);
        Ok(message)
    }

    /// `None` if the message is not authentic, or its plaintext is not as long as `out`.
    pub fn decrypt_into(&self, context: &[u8], message: &[u8], out: &mut [u8]) -> Option<()> {
        let (&nonce, rest) = message.split_first_chunk()?;
        let (ciphertext, &tag) =
            rest.split_last_chunk().filter(|(own, _)| own.len() == out.len())?;
        // Copied first, so that the bytes that are checked are the bytes that are decrypted.
        out.copy_from_slice(ciphertext);
        primitives::decrypt(&self.0, &nonce, context, out, &tag).then_some(())
    }

    pub fn decrypt(&self, context: &[u8], message: &[u8]) -> Option<Vec<u8>> {
        let mut plaintext = vec![0; message.len().checked_sub(MESSAGE_EXTRA_BYTES)?];
        self.decrypt_into(context, message, &mut plaintext).map(|()| plaintext)
    }
}
