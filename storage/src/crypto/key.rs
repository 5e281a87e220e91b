//! What a program gives to open an encrypted store.

use std::fmt;
use std::sync::Arc;

use super::{Cipher, Secret};

/// The key or password of an encrypted store. It is zeroed when its last clone is dropped, and never printed.
///
/// Making one takes the feature `encryption`.
#[derive(Clone)]
pub struct Key(pub(super) Material);

#[derive(Clone)]
#[cfg_attr(not(feature = "encryption"), expect(dead_code))]
pub(super) enum Material {
    Bytes(Cipher),
    /// With the cost that the program has chosen, if it has.
    Password(Arc<Secret>, Option<Cost>),
    /// The data key itself, which is good whatever wraps it.
    Data(Cipher),
}

/// The parameters of Argon2id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cost {
    pub memory_kib: u32,
    pub passes: u32,
    pub lanes: u32,
}

impl Cost {
    /// That of a key that is not a password.
    pub const NONE: Self = Self { memory_kib: 0, passes: 0, lanes: 0 };

    /// That of a password for which no other is chosen.
    pub const DEFAULT: Self = Self { memory_kib: 64 << 10, passes: 3, lanes: 4 };

    /// Neither less memory nor fewer passes than either has.
    pub fn at_least(self, other: Self) -> Self {
        let memory_kib = self.memory_kib.max(other.memory_kib);
        Self { memory_kib, passes: self.passes.max(other.passes), ..self }
    }

    /// The limits keep a file from asking for more time or memory than a machine has.
    pub fn is_within_limits(self) -> bool {
        (1 << 10..=1 << 20).contains(&self.memory_kib)
            && (1..=16).contains(&self.passes)
            && (1..=16).contains(&self.lanes)
    }
}

#[cfg(feature = "encryption")]
impl Key {
    /// A key of 32 random bytes, such as from the system's keychain.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        Self(Material::Bytes(Cipher(Arc::new(bytes.to_vec().into()))))
    }

    /// The same as 64 hexadecimal digits, as `openssl rand -hex 32` prints them. `None` for any other text.
    pub fn from_hex(text: &str) -> Option<Self> {
        let digits = text.trim().as_bytes();
        let mut bytes = Secret::new(Vec::with_capacity(32));
        for pair in (digits.len() == 64).then(|| digits.chunks(2))? {
            let digit = |at: usize| char::from(pair[at]).to_digit(16);
            bytes.push((digit(0)? << 4 | digit(1)?) as u8);
        }
        Some(Self(Material::Bytes(Cipher(Arc::new(bytes)))))
    }

    /// A password, which must not be empty. Each opening stretches it with Argon2id, in 3 passes over 64 MiB.
    ///
    /// If it takes the place of a password with a higher cost, it gets that cost. It is normalized to NFC, so an
    /// accent may be typed either way.
    pub fn password(password: &str) -> Self {
        Self::of_password(password, None)
    }

    /// A password that is stretched with `memory_mib` from 1 to 1,024, in 1 to 16 `passes`.
    ///
    /// The cost counts when the password is set. The file records it, so [`password`](Self::password) opens the store too.
    pub fn password_with_cost(password: &str, memory_mib: u32, passes: u32) -> Self {
        let memory_kib = memory_mib.saturating_mul(1 << 10);
        Self::of_password(password, Some(Cost { memory_kib, passes, ..Cost::DEFAULT }))
    }

    fn of_password(password: &str, cost: Option<Cost>) -> Self {
        use unicode_normalization::UnicodeNormalization;

        // NFC at most triples a text. A buffer that grew would leave a copy behind.
        let mut normalized = String::with_capacity(3 * password.len());
        normalized.extend(password.nfc());
        Self(Material::Password(Arc::new(normalized.into_bytes().into()), cost))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}
