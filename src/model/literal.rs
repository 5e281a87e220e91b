//! The literal macro.

/// Builds an [`OwnedValue`](crate::OwnedValue) from JSON-like text.
///
/// A value is `null`, an array, a dict, or any expression that converts into an `OwnedValue`,
/// references included. A key is a string literal, a variable or an expression in parentheses.
///
/// ```
/// use smolsoup::{Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let notes = tx.soup("notes")?;
/// let first = tx.add(notes, &value!({"text": "Buy leeks", "due": null}))?;
/// let second = tx.add(notes, &value!({"after": first, "scores": [1, 2.5, -3]}))?;
///
/// assert_eq!(
///     tx.entry(second)?.to_json()?,
///     r#"{"after":{"$ref":"notes/1"},"scores":[1,2.5,-3]}"#,
/// );
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[macro_export]
macro_rules! value {
    (@array [$($done:expr,)*]) => { ::std::vec![$($done,)*] };
    (@array [$($done:expr,)*] $next:tt $(, $($rest:tt)*)?) => {
        $crate::value!(@array [$($done,)* $crate::value!($next),] $($($rest)*)?)
    };
    (@array [$($done:expr,)*] $next:expr $(, $($rest:tt)*)?) => {
        $crate::value!(@array [$($done,)* $crate::OwnedValue::from($next),] $($($rest)*)?)
    };

    (@dict [$($done:expr,)*]) => { ::std::vec![$($done,)*] };
    (@dict [$($done:expr,)*] $key:tt : $next:tt $(, $($rest:tt)*)?) => {
        $crate::value!(@dict [$($done,)* ($key.into(), $crate::value!($next)),] $($($rest)*)?)
    };
    (@dict [$($done:expr,)*] $key:tt : $next:expr $(, $($rest:tt)*)?) => {
        $crate::value!(
            @dict [$($done,)* ($key.into(), $crate::OwnedValue::from($next)),] $($($rest)*)?
        )
    };

    (null) => { $crate::OwnedValue::Null };
    ([$($elements:tt)*]) => { $crate::OwnedValue::Array($crate::value!(@array [] $($elements)*)) };
    ({$($fields:tt)*}) => { $crate::OwnedValue::Dict($crate::value!(@dict [] $($fields)*)) };
    ($other:expr) => { $crate::OwnedValue::from($other) };
}
