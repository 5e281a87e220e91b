//! Stands in for the primitives without the feature `encryption`. No key can be made then, so none is called.

use super::{Cost, Digest, Nonce, Tag};

pub(super) type Secret = Vec<u8>;

pub(super) fn encrypt(_: &Secret, _: &Nonce, _: &[u8], _: &mut [u8]) -> Tag {
    unreachable!()
}

pub(super) fn decrypt(_: &Secret, _: &Nonce, _: &[u8], _: &mut [u8], _: &Tag) -> bool {
    unreachable!()
}

pub(crate) fn digest(_: &[&[u8]]) -> Digest {
    unreachable!()
}

pub(super) fn stretch(_: &Secret, _: &[u8], _: Cost) -> std::io::Result<Secret> {
    unreachable!()
}
