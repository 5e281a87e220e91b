//! The distance between two vectors that lie packed in memory, with the widest vector instructions that there are.
//!
//! The numbers are added in the same order whatever the instructions, so every machine gets the same bits.

#![allow(unsafe_code)]

/// An `f32` as a page has it, at any alignment.
pub(super) type Bytes = [u8; 4];

/// So many sums are kept side by side, which the compiler turns into vector instructions.
const LANES: usize = 16;

/// How far one vector is from another, for [`Query::nearest`](crate::Query::nearest).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// One less the cosine of the angle between them: 0 for the same direction, and 2 for the opposite.
    #[default]
    Cosine,
    /// Their dot product, negated so that the greatest is nearest.
    Dot,
    /// The length of the line between them.
    Euclidean,
}

impl Metric {
    /// For the cosine, `wanted` has to have a length of 1.
    pub(super) fn distance(self, wanted: &[Bytes], other: &[Bytes]) -> f32 {
        debug_assert_eq!(wanted.len(), other.len());
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { self.distance_by_avx2(wanted, other) };
        }
        self.portable_distance(wanted, other)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn distance_by_avx2(self, wanted: &[Bytes], other: &[Bytes]) -> f32 {
        self.portable_distance(wanted, other)
    }

    /// It is compiled with the instructions of its caller only if it is inlined there.
    #[inline(always)]
    fn portable_distance(self, wanted: &[Bytes], other: &[Bytes]) -> f32 {
        match self {
            Self::Cosine => {
                let length = sum_of(other, other, |a, b| a * b).sqrt();
                1.0 - sum_of(wanted, other, |a, b| a * b) / length
            }
            Self::Dot => -sum_of(wanted, other, |a, b| a * b),
            Self::Euclidean => sum_of(wanted, other, |a, b| (a - b) * (a - b)).sqrt(),
        }
    }
}

#[inline(always)]
fn sum_of(a: &[Bytes], b: &[Bytes], term: impl Fn(f32, f32) -> f32) -> f32 {
    let term = |a: Bytes, b: Bytes| term(f32::from_le_bytes(a), f32::from_le_bytes(b));
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b));
    sums.into_iter().chain(rest).sum()
}
