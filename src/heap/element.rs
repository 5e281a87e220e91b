//! Element kinds: how the numbers of a packed array are laid out.

use super::block::BlockKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ElementKind {
    U8,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

/// A value on its way into a container. Numbers stay unwritten, since an array may pack them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum HeapItem {
    Word(super::Word),
    Int(i64),
    F32(f32),
    F64(f64),
}

impl HeapItem {
    pub(crate) const NULL: Self = Self::Word(super::Word::NULL);

    #[inline]
    pub(super) fn is_null(self) -> bool {
        matches!(self, Self::Word(super::Word::NULL))
    }
}

impl ElementKind {
    const ALL: [Self; 7] =
        [Self::U8, Self::I8, Self::I16, Self::I32, Self::I64, Self::F32, Self::F64];

    #[inline]
    pub(super) fn numbered(number: u8) -> Option<Self> {
        Self::ALL.get(usize::from(number)).copied()
    }

    #[inline]
    pub(super) fn of_block(kind: BlockKind) -> Option<Self> {
        Self::numbered(kind.0.wrapping_sub(BlockKind::PACKED_U8.0))
    }

    pub(super) fn block_kind(self) -> BlockKind {
        BlockKind(BlockKind::PACKED_U8.0 + self as u8)
    }

    pub(super) fn name(self) -> &'static str {
        ["u8", "i8", "i16", "i32", "i64", "f32", "f64"][self as usize]
    }

    #[inline]
    pub(super) fn width_log2(self) -> u32 {
        [0, 0, 1, 2, 3, 2, 3][self as usize]
    }

    /// Whether every number of kind `other` reads back from this kind as it is.
    pub(super) fn holds(self, other: Self) -> bool {
        let integers = self as u8 <= Self::I64 as u8 && other as u8 <= Self::I64 as u8;
        self == other || (integers && self.width_log2() > other.width_log2())
    }

    /// The narrowest kind from which every item that is not null reads back as it is.
    #[inline]
    pub(super) fn narrowest(items: &[HeapItem]) -> Option<Self> {
        let mut numbers = items.iter().filter(|item| !item.is_null());
        let (mut min, mut max) = match *numbers.next()? {
            HeapItem::Word(_) => return None,
            HeapItem::F32(_) => {
                return numbers.all(|n| matches!(n, HeapItem::F32(_))).then_some(Self::F32);
            }
            HeapItem::F64(_) => {
                return numbers.all(|n| matches!(n, HeapItem::F64(_))).then_some(Self::F64);
            }
            HeapItem::Int(n) => (n, n),
        };
        for item in numbers {
            let HeapItem::Int(n) = *item else { return None };
            min = min.min(n);
            max = max.max(n);
        }
        let fits = |bits: u32| min >= -(1 << (bits - 1)) && max < 1 << (bits - 1);
        Some(match () {
            () if min >= 0 && max <= 255 => Self::U8,
            () if fits(8) => Self::I8,
            () if fits(16) => Self::I16,
            () if fits(32) => Self::I32,
            () => Self::I64,
        })
    }

    /// Appends the numbers among `items`, which this kind must fit.
    #[inline]
    pub(super) fn pack(self, items: &[HeapItem], out: &mut Vec<u8>) {
        fn pack<const WIDTH: usize>(items: &[HeapItem], out: &mut Vec<u8>) {
            for item in items {
                let bits = match *item {
                    HeapItem::Word(_) => continue,
                    HeapItem::Int(n) => n as u64,
                    HeapItem::F32(x) => x.to_bits().into(),
                    HeapItem::F64(x) => x.to_bits(),
                };
                out.extend_from_slice(&bits.to_le_bytes()[..WIDTH]);
            }
        }
        match self.width_log2() {
            0 => pack::<1>(items, out),
            1 => pack::<2>(items, out),
            2 => pack::<4>(items, out),
            _ => pack::<8>(items, out),
        }
    }

    /// Reads the number that `bytes` start with.
    #[inline(always)]
    pub(super) fn read(self, bytes: &[u8]) -> Option<HeapItem> {
        Some(match self {
            Self::U8 => HeapItem::Int((*bytes.first()?).into()),
            Self::I8 => HeapItem::Int((*bytes.first()? as i8).into()),
            Self::I16 => HeapItem::Int(i16::from_le_bytes(*bytes.first_chunk()?).into()),
            Self::I32 => HeapItem::Int(i32::from_le_bytes(*bytes.first_chunk()?).into()),
            Self::I64 => HeapItem::Int(i64::from_le_bytes(*bytes.first_chunk()?)),
            Self::F32 => HeapItem::F32(f32::from_le_bytes(*bytes.first_chunk()?)),
            Self::F64 => HeapItem::F64(f64::from_le_bytes(*bytes.first_chunk()?)),
        })
    }
}
