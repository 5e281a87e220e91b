//! The random *data key* that encrypts a store, and its wrapping by the user's key.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::key::{Cost, Key, Material};
use super::{Cipher, Digest, KEY_BYTES, MESSAGE_EXTRA_BYTES, Secret, digest, primitives};
use crate::{Error, Result};

const SALT_AT: usize = 12;
const ID_AT: usize = SALT_AT + 16;
const MESSAGE_AT: usize = ID_AT + size_of::<Digest>();

/// A data key as it is stored: the cost, the salt, the key's id, and the key in a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WrappedKey(pub [u8; WrappedKey::BYTES]);

/// A store's data key, and how it is wrapped.
#[derive(Clone)]
pub struct Encryption {
    cipher: Cipher,
    wrapped: WrappedKey,
}

impl WrappedKey {
    /// Its length.
    pub const BYTES: usize = MESSAGE_AT + KEY_BYTES + MESSAGE_EXTRA_BYTES;

    /// Whether both hold the same data key, whatever wraps it.
    pub fn has_key_of(&self, other: &Self) -> bool {
        self.id() == other.id()
    }

    /// `path` is for messages.
    pub fn unlock(self, key: Option<&Key>, path: &Path) -> Result<Encryption> {
        let cost = self.cost();
        let path_buf = || path.into();
        let takes = if cost == Cost::NONE { "key" } else { "password" };
        if cost != Cost::NONE && !cost.is_within_limits() {
            return Err(Error::damaged(path, "the cost of its password is outside the limits"));
        }
        let wrapper = match key.map(|key| &key.0) {
            None if cfg!(feature = "encryption") => {
                return Err(Error::KeyNeeded { path: path_buf(), takes });
            }
            None => return Err(Error::EncryptionNotBuilt { path: path_buf() }),
            Some(Material::Data(cipher)) if id_of(cipher) == self.id() => {
                return Ok(Encryption { cipher: cipher.clone(), wrapped: self });
            }
            Some(Material::Bytes(cipher)) if cost == Cost::NONE => Some(cipher.clone()),
            Some(Material::Password(password, _)) if cost != Cost::NONE => {
                Some(stretched(password, &self.0, cost).map_err(Error::io(path, "unlock"))?)
            }
            Some(Material::Data(_)) => None,
            Some(Material::Bytes(_)) => {
                return Err(Error::OtherKindOfKey { path: path_buf(), takes, given: "key" });
            }
            Some(Material::Password(..)) => {
                return Err(Error::OtherKindOfKey { path: path_buf(), takes, given: "password" });
            }
        };
        let mut secret = Secret::from(vec![0; KEY_BYTES]);
        let (context, message) = self.0.split_at(MESSAGE_AT);
        match wrapper.and_then(|wrapper| wrapper.decrypt_into(context, message, &mut secret)) {
            Some(()) => Ok(Encryption { cipher: Cipher(Arc::new(secret)), wrapped: self }),
            None => Err(Error::WrongKey { path: path_buf(), takes }),
        }
    }

    fn id(&self) -> &[u8] {
        &self.0[ID_AT..MESSAGE_AT]
    }

    fn cost(&self) -> Cost {
        let [memory_kib, passes, lanes] =
            [0, 1, 2].map(|at| u32::from_le_bytes(self.0.as_chunks().0[at]));
        Cost { memory_kib, passes, lanes }
    }
}

impl Encryption {
    /// A new data key, for a new store or in place of `replaced`. `path` is for messages.
    pub fn new(key: &Key, replaced: Option<&Self>, path: &Path) -> Result<Self> {
        let cipher = Cipher::random().map_err(Error::io(path, "make a key for"))?;
        Self::wrapping(cipher, key, replaced, path)
    }

    /// The same data key under another key.
    pub fn rewrapped(&self, key: &Key, path: &Path) -> Result<Self> {
        Self::wrapping(self.cipher.clone(), key, Some(self), path)
    }

    fn wrapping(cipher: Cipher, key: &Key, replaced: Option<&Self>, path: &Path) -> Result<Self> {
        let refusal = |reason| Err(Error::UnusableKey { path: path.into(), reason });
        let cost = match &key.0 {
            Material::Password(password, _) if password.is_empty() => {
                return refusal("the password is empty");
            }
            Material::Password(_, Some(cost)) if !cost.is_within_limits() => {
                return refusal("a password's cost is 1 to 16 passes over 1 to 1,024 MiB");
            }
            Material::Password(_, Some(cost)) => *cost,
            Material::Password(_, None) => {
                Cost::DEFAULT.at_least(replaced.map_or(Cost::NONE, |old| old.wrapped.cost()))
            }
            Material::Bytes(_) => Cost::NONE,
            Material::Data(_) => return refusal("a data key cannot wrap another"),
        };
        let wrap = || -> io::Result<WrappedKey> {
            let mut bytes = [0; WrappedKey::BYTES];
            bytes[..SALT_AT].copy_from_slice(
                [cost.memory_kib, cost.passes, cost.lanes].map(u32::to_le_bytes).as_flattened(),
            );
            getrandom::fill(&mut bytes[SALT_AT..ID_AT])?;
            bytes[ID_AT..MESSAGE_AT].copy_from_slice(&id_of(&cipher));
            let wrapper = match &key.0 {
                Material::Password(password, _) => stretched(password, &bytes, cost)?,
                Material::Bytes(own) | Material::Data(own) => own.clone(),
            };
            let message = wrapper.encrypt(&bytes[..MESSAGE_AT], &cipher.0)?;
            bytes[MESSAGE_AT..].copy_from_slice(&message);
            Ok(WrappedKey(bytes))
        };
        Ok(Self { wrapped: wrap().map_err(Error::io(path, "make a key for"))?, cipher })
    }

    /// The data key as it is stored.
    pub fn wrapped(&self) -> WrappedKey {
        self.wrapped
    }

    /// A key that opens the store at once, for as long as it has this data key.
    pub fn as_key(&self) -> Key {
        Key(Material::Data(self.cipher.clone()))
    }

    /// A message for use outside the store's file. It opens only with the same `context`.
    pub fn encrypt(&self, context: &[u8], plaintext: &[u8]) -> io::Result<Vec<u8>> {
        self.cipher.encrypt(&[b"o", context].concat(), plaintext)
    }

    /// `None` if the message is not authentic.
    pub fn decrypt(&self, context: &[u8], message: &[u8]) -> Option<Vec<u8>> {
        self.cipher.decrypt(&[b"o", context].concat(), message)
    }

    pub(crate) fn cipher(&self) -> &Cipher {
        &self.cipher
    }
}

fn id_of(cipher: &Cipher) -> Digest {
    digest(&[b"key id", &cipher.0])
}

fn stretched(password: &Secret, wrapped: &[u8], cost: Cost) -> io::Result<Cipher> {
    Ok(Cipher(Arc::new(primitives::stretch(password, &wrapped[SALT_AT..ID_AT], cost)?)))
}
