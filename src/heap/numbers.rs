//! Bulk access to arrays of numbers, at the speed of a slice where they are packed.

use super::array::Array;
use super::element::{ElementKind, HeapItem};
use super::value::{Content, Value};

/// A Rust number type that array elements can be read as in bulk.
///
/// Integer types accept the integers that they can hold. Float types accept every number, as
/// [`Value::as_f64`] does.
pub trait Number: Copy + sealed::FromNumber {}

mod sealed {
    pub trait FromNumber: Sized + std::str::FromStr {
        fn from_int(n: i64) -> Option<Self>;
        fn from_float(x: f64) -> Option<Self>;
    }
}

macro_rules! numbers {
    ($($type:ty),+: $from_int:expr, $from_float:expr) => {$(
        impl Number for $type {}

        impl sealed::FromNumber for $type {
            #[inline]
            fn from_int(n: i64) -> Option<Self> {
                $from_int(n)
            }

            #[inline]
            fn from_float(x: f64) -> Option<Self> {
                $from_float(x)
            }
        }
    )+};
}

numbers!(u8, u16, u32, u64, usize, i8, i16, i32: |n| Self::try_from(n).ok(), |_| None);
numbers!(i64: Some, |_| None);
numbers!(f32, f64: |n| Some(n as Self), |x| Some(x as Self));

#[inline]
fn convert<N: Number>(item: HeapItem) -> Option<N> {
    match item {
        HeapItem::Int(n) => N::from_int(n),
        HeapItem::F32(x) => N::from_float(x.into()),
        HeapItem::F64(x) => N::from_float(x),
        HeapItem::Word(_) => None,
    }
}

fn convert_value<N: Number>(value: Value<'_>) -> Option<N> {
    match value.content() {
        Content::BigInt(text) | Content::Decimal(text) => text.parse().ok(),
        _ => convert(value.item()),
    }
}

impl<'h> Array<'h> {
    /// Folds the elements as numbers of type `N`. `None` if one of them is anything else.
    ///
    /// ```
    /// let heap = smolsoup::heap::Heap::from_value(&[1, 2, 300])?;
    /// let array = heap.root().as_array().unwrap();
    /// assert_eq!(array.fold_numbers(0, |sum, n: i64| sum + n), Some(303));
    /// assert_eq!(array.fold_numbers(0, |most, n: u8| n.max(most)), None);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    #[inline]
    pub fn fold_numbers<N: Number, A>(&self, init: A, mut f: impl FnMut(A, N) -> A) -> Option<A> {
        let mut total = init;
        let mut index = 0;
        while index < self.len() {
            let (leaf, 0) = self.leaf_of(index)? else { return None };
            macro_rules! fold_packed {
                ($($kind:ident: $width:literal),+) => {
                    match leaf.packing {
                        _ if !leaf.presence.is_empty() => return None,
                        $(Some(ElementKind::$kind) => {
                            for bytes in leaf.data.as_chunks::<$width>().0 {
                                total = f(total, convert(ElementKind::$kind.read(bytes)?)?);
                            }
                        })+
                        None => {
                            for value in self.iter().skip(index).take(leaf.len) {
                                total = f(total, convert_value(value)?);
                            }
                        }
                    }
                };
            }
            fold_packed!(U8: 1, I8: 1, I16: 2, I32: 4, I64: 8, F32: 4, F64: 8);
            index += leaf.len;
        }
        Some(total)
    }

    /// The elements as numbers of type `N`. `None` if one of them is anything else.
    ///
    /// ```
    /// let heap = smolsoup::heap::Heap::from_json("[1, 2.5]")?;
    /// assert_eq!(heap.root().as_array().unwrap().to_vec(), Some(vec![1.0, 2.5]));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn to_vec<N: Number>(&self) -> Option<Vec<N>> {
        let mut numbers = Vec::with_capacity(self.len());
        self.append_to(&mut numbers).then_some(numbers)
    }

    /// Adds the elements to `numbers`, and says whether they were all numbers of type `N`. If not, it adds none.
    ///
    /// With one `Vec` for many arrays, this reads packed numbers as quickly as bytes are copied.
    ///
    /// ```
    /// let heap = smolsoup::heap::Heap::from_value(&[0.5_f32, 0.25])?;
    /// let mut numbers = vec![1.0_f32];
    /// assert!(heap.root().as_array().unwrap().append_to(&mut numbers));
    /// assert_eq!(numbers, [1.0, 0.5, 0.25]);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    #[inline]
    pub fn append_to<N: Number>(&self, numbers: &mut Vec<N>) -> bool {
        let start = numbers.len();
        let is_whole = match self.as_packed_f32() {
            Some(packed) if N::from_float(0.0).is_some() => {
                let convert = |bytes| N::from_float(f32::from_le_bytes(bytes).into());
                numbers.extend(
                    packed.iter().map(|&bytes| convert(bytes).expect("it is a float type")),
                );
                true
            }
            _ => self.fold_numbers((), |(), n| numbers.push(n)).is_some(),
        };
        if !is_whole {
            numbers.truncate(start);
        }
        is_whole
    }

    /// The elements where they lie, if they are `f32`s in one piece.
    #[inline]
    pub(crate) fn as_packed_f32(&self) -> Option<&'h [[u8; 4]]> {
        let (leaf, _) = self.leaf_of(0)?;
        let numbers = leaf.data.as_chunks().0;
        (leaf.packing == Some(ElementKind::F32) && numbers.len() == self.len()).then_some(numbers)
    }

    /// The elements where they lie, if they are bytes in one piece.
    pub(super) fn as_bytes(&self) -> Option<&'h [u8]> {
        if self.is_empty() {
            return Some(&[]);
        }
        let (leaf, _) = self.leaf_of(0)?;
        (leaf.packing == Some(ElementKind::U8) && leaf.data.len() == self.len())
            .then_some(leaf.data)
    }
}
