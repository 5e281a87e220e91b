//! Changesets that are cut short, damaged, oversized or made up.

use smolsoup::{Changeset, Error};

use crate::hostile::{Specimen, framed};

#[track_caller]
fn refusal(specimen: &Specimen, bytes: &[u8]) -> String {
    let mut tx = specimen.store.write().unwrap();
    let error = tx.apply(bytes).unwrap_err();
    assert!(
        matches!(error, Error::BadChangeset { .. }) && Changeset::from_bytes(bytes).is_err(),
        "{error}"
    );
    assert!(tx.changeset().unwrap().is_empty() && tx.loose_count() == 0);
    error.to_string()
}

#[test]
fn a_changeset_that_is_cut_anywhere_or_has_any_bit_flipped_is_refused_and_changes_nothing() {
    let specimen = Specimen::new().unwrap();
    let bytes = specimen.changeset.as_bytes();
    for at in 0..bytes.len() {
        assert_eq!(
            refusal(&specimen, &bytes[..at]),
            "this changeset cannot be read: it is cut short"
        );
        let mut flipped = bytes.to_vec();
        flipped[at] ^= 1 << (at % 8);
        refusal(&specimen, &flipped);
    }
    assert!(specimen.exercise(specimen.payload()));
}

#[test]
fn other_bytes_a_later_version_and_a_length_past_the_limit_are_each_named() {
    let specimen = Specimen::new().unwrap();
    assert!(
        refusal(&specimen, br#"{"some": "json"}"#).ends_with("these bytes are not a changeset")
    );
    assert!(
        refusal(&specimen, b"smolchg\x1a\x02").ends_with("it has a newer format; upgrade smolsoup")
    );
    assert!(
        refusal(&specimen, &framed(&[0xFF, 0xFF, 0xFF, 0xFF, 0x0F]))
            .ends_with("larger than the limit of 2 GiB")
    );
    assert!(
        refusal(&specimen, &framed(&[0xFF, 0xFF, 0xFF, 0xFF, 0x07])).ends_with("it is cut short")
    );
    let longer = [specimen.changeset.as_bytes(), b"more"].concat();
    assert!(
        Changeset::from_bytes(longer)
            .unwrap_err()
            .to_string()
            .ends_with("other bytes follow its end")
    );
}

#[test]
fn wrong_contents_under_good_checksums_are_applied_or_refused_whole() {
    let specimen = Specimen::new().unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let applied = (0..3000).filter(|_| {
        let mut payload = specimen.payload().to_vec();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..payload.len());
            payload[at] = if rng.bool() { rng.u8(..) } else { rng.u8(..16) };
        }
        specimen.exercise(&payload)
    });
    assert!((300..2700).contains(&applied.count()));
}
