//! The calls into RustCrypto: XChaCha20-Poly1305, BLAKE2b and Argon2id.

use std::io;

use argon2::{Algorithm, Argon2, Block, Params, Version};
use blake2::digest::consts::U16;
use blake2::{Blake2b, Digest as _};
use chacha20poly1305::{AeadInOut, KeyInit, XChaCha20Poly1305};
use zeroize::Zeroizing;

use super::{Cost, Digest, Nonce, Tag};

/// Zeroed when it is dropped.
pub(super) type Secret = Zeroizing<Vec<u8>>;

fn aead(key: &Secret) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new_from_slice(key).expect("a key has 32 bytes")
}

pub(super) fn encrypt(key: &Secret, nonce: &Nonce, context: &[u8], bytes: &mut [u8]) -> Tag {
    let tag = aead(key).encrypt_inout_detached(nonce.into(), context, bytes.into());
    tag.expect("no message is 256 GiB long").into()
}

pub(super) fn decrypt(
    key: &Secret,
    nonce: &Nonce,
    context: &[u8],
    bytes: &mut [u8],
    tag: &Tag,
) -> bool {
    aead(key).decrypt_inout_detached(nonce.into(), context, bytes.into(), tag.into()).is_ok()
}

pub(crate) fn digest(parts: &[&[u8]]) -> Digest {
    parts
        .iter()
        .fold(Blake2b::<U16>::new(), |hasher, part| hasher.chain_update(part))
        .finalize()
        .into()
}

pub(super) fn stretch(password: &Secret, salt: &[u8], cost: Cost) -> io::Result<Secret> {
    let refusal = |error: argon2::Error| io::Error::other(error.to_string());
    let params = Params::new(cost.memory_kib, cost.passes, cost.lanes, None).map_err(refusal)?;
    let mut memory = Zeroizing::new(Vec::new());
    let mut key = Secret::new(vec![0; 32]);
    memory.try_reserve_exact(params.block_count())?;
    memory.resize(params.block_count(), Block::new());
    Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
        .hash_password_into_with_memory(password, salt, &mut key, &mut memory[..])
        .map_err(refusal)?;
    Ok(key)
}
