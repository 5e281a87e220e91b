//! The check that stored bytes are text. For a short string, calling `from_utf8` costs as much as
//! the rest of a read, so ASCII is recognised in line.

#![allow(unsafe_code)]

#[inline(always)]
pub(super) fn as_text(bytes: &[u8]) -> Option<&str> {
    if is_ascii(bytes) {
        // SAFETY: ASCII is UTF-8.
        return Some(unsafe { str::from_utf8_unchecked(bytes) });
    }
    str::from_utf8(bytes).ok()
}

/// Reads words that may overlap, where the standard library ends with a loop over bytes.
#[inline(always)]
fn is_ascii(bytes: &[u8]) -> bool {
    let bits = if let Some(last) = bytes.last_chunk() {
        let wide = |bits, chunk: &[u8; 16]| bits | u128::from_ne_bytes(*chunk);
        let bits = bytes.as_chunks().0.iter().fold(wide(0, last), wide);
        bits as u64 | (bits >> 64) as u64
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from_ne_bytes(*first) | u64::from_ne_bytes(*last)
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u32::from_ne_bytes(*first) | u32::from_ne_bytes(*last)).into()
    } else {
        bytes.iter().fold(0, |bits, &byte| bits | u64::from(byte))
    };
    bits & u64::from_ne_bytes([0x80; 8]) == 0
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_stray_byte_is_noticed_at_every_place_and_length() {
        for len in 0..70 {
            assert_eq!(super::as_text(&vec![b'a'; len]), Some(&*"a".repeat(len)));
            for place in 0..len {
                let mut bytes = vec![b'a'; len];
                bytes[place] = 0x80;
                assert_eq!(super::as_text(&bytes), None);
            }
        }
    }
}
