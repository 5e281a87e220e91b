//! The one-key dicts that stand for values that JSON lacks.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Special {
    Ref,
    Weak,
    Blob,
    LongBlob,
    Symbol,
    F32,
    F64,
    Some,
    Pairs,
    Decimal,
    /// Not a value: it says which entry a line of an export is.
    Label,
}

const NAMES: [(Special, &str); 11] = [
    (Special::Ref, "ref"),
    (Special::Weak, "weak"),
    (Special::Blob, "blob"),
    (Special::LongBlob, "longblob"),
    (Special::Symbol, "symbol"),
    (Special::F32, "f32"),
    (Special::F64, "f64"),
    (Special::Some, "some"),
    (Special::Pairs, "pairs"),
    (Special::Decimal, "smolsoup.decimal"),
    (Special::Label, "smolsoup"),
];

impl Special {
    pub(super) fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// The form that `key` names after one or more `$`, and how many of those there are.
    pub(super) fn of_key(key: &str) -> Option<(Self, usize)> {
        let name = key.strip_prefix('$')?.trim_start_matches('$');
        let (special, _) = NAMES.iter().find(|(_, known)| *known == name)?;
        Some((*special, key.len() - name.len()))
    }
}
