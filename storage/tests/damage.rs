//! Damage gives an error: never a wrong byte, a silent step back or a panic.

mod fixture;

use std::ops::Range;

use fixture::*;
use smolsoup_storage::*;

const SLOTS: [usize; 2] = [4096, 8192];

/// A closed store with a checkpoint, and with pages removed, grown and added since.
fn closed_store(scratch: &Scratch) -> (Vec<u8>, Extent) {
    let pager = scratch.create();
    put_pages(&pager, 0..80, b"in the checkpoint");
    append_to_first(&pager, b"grown");
    let commit = put_pages(&pager, 5..6, &[3; 70_000]);
    let checkpoint = pager.layout(&commit).unwrap().checkpoint.unwrap();
    drop((commit, pager));
    (scratch.bytes(), checkpoint)
}

/// Each page's body, or `None` where it does not verify.
fn bodies(pager: &Pager) -> Vec<Option<Vec<u8>>> {
    let body = |page: &Page| {
        page.reader().verify_all().ok().map(|()| page.reader().unverified_body().to_vec())
    };
    pager.latest().unwrap().directory().iter().map(body).collect()
}

#[test]
fn a_flipped_bit_or_a_zeroed_block_is_harmless_or_reported() {
    let scratch = Scratch::new();
    let (sound, _) = closed_store(&scratch);
    let expected = bodies(&scratch.open(Access::ReadOnly).unwrap());
    let mut rng = fastrand::Rng::with_seed(1);
    for block in (0..sound.len()).step_by(4096) {
        for round in 0..6 {
            let mut bytes = sound.clone();
            match round {
                0 => bytes[block..][..4096].fill(0),
                _ => bytes[block + rng.usize(..16 << round)] ^= 1 << rng.u8(..8),
            }
            scratch.set_bytes(&bytes);
            let Ok(pager) = scratch.open(Access::ReadOnly) else {
                assert!(!SLOTS.contains(&block), "one damaged slot loses nothing");
                continue;
            };
            assert_eq!(pager.check().unwrap().len(), usize::from(SLOTS.contains(&block)));
            let found = bodies(&pager);
            let wrong = found.iter().zip(&expected).filter(|(found, expected)| found != expected);
            assert!(matches!(wrong.collect::<Vec<_>>()[..], [] | [(None, _)]));
            assert_eq!(found.len(), expected.len());
        }
    }
}

#[test]
fn a_damaged_chunk_is_named_and_spares_the_others() {
    let scratch = Scratch::new();
    let start =
        put_pages(&scratch.create(), 7..8, &vec![1; 3 * CHUNK_BYTES]).directory().pages(OWNER)[0]
            .extent()
            .start();
    let mut bytes = scratch.bytes();
    let flipped = start + 100_000;
    bytes[flipped as usize] ^= 1;
    bytes[start as usize + 30] ^= 1;
    scratch.set_bytes(&bytes);

    let page = first_page(&scratch.open(Access::ReadWrite).unwrap());
    page.reader()
        .verify(0..CHUNK_BYTES)
        .and(page.reader().verify(2 * CHUNK_BYTES..usize::MAX))
        .unwrap();
    let Err(Error::DamagedPage { owner, low, file_range, .. }) = page.reader().verify_all() else {
        panic!("the damage went unnoticed");
    };
    assert!(owner == OWNER && low == 7u64.to_be_bytes() && file_range.contains(&flipped));
    assert_eq!(page.recheck(), [0..0, 24 * SUBCHUNK_BYTES..25 * SUBCHUNK_BYTES]);
}

#[test]
fn an_append_does_not_vouch_for_the_damaged_chunk_that_it_continues() {
    let scratch = Scratch::new();
    put_pages(&scratch.create(), 0..1, &[1; 1000]);
    let mut bytes = scratch.bytes();
    bytes[12_288 + 500] ^= 1;
    scratch.set_bytes(&bytes);
    let pager = scratch.open(Access::ReadWrite).unwrap();
    append_to_first(&pager, b"sound");
    assert!(first_page(&pager).reader().verify(1040..1041).is_err());
}

#[test]
fn a_writer_repairs_one_damaged_slot_and_refuses_two() {
    let scratch = Scratch::new();
    let (mut bytes, _) = closed_store(&scratch);
    bytes[SLOTS[0] + 9] ^= 1;
    scratch.set_bytes(&bytes);
    assert_eq!(scratch.open(Access::ReadWrite).unwrap().check().unwrap(), [""; 0]);
    bytes[SLOTS[1] + 9] ^= 1;
    scratch.set_bytes(&bytes);
    assert!(matches!(scratch.open(Access::ReadWrite), Err(Error::Damaged { .. })));
}

#[test]
fn an_unsealed_commit_whose_append_was_lost_is_dropped_and_reported() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    put_pages(&pager, 0..1, b"base");
    // An earlier append of the same length, whose own checksum is just as valid.
    pager
        .begin()
        .and_then(|_aborted| pager.append(&first_page(&pager), b"stale", Summary::default()))
        .unwrap();
    drop(pager);
    let mut crashed = scratch.bytes();
    append_to_first(&scratch.open(Access::ReadWrite).unwrap(), b"fresh");
    crashed[SLOTS[1]..][..4096].copy_from_slice(&scratch.bytes()[SLOTS[1]..][..4096]);
    scratch.set_bytes(&crashed);

    for dropped in
        [(Access::ReadOnly, Some(2)), (Access::ReadWrite, Some(2)), (Access::ReadOnly, None)]
    {
        let pager = scratch.open(dropped.0).unwrap();
        assert_eq!(pager.dropped_commit(), dropped.1.map(CommitNumber));
        assert_eq!(pager.latest().unwrap().number(), CommitNumber(1));
    }
}

/// Stores the embedded checksum of a range, as the format's description defines it.
fn put_checksum(bytes: &mut [u8], covered: Range<usize>, at: usize) {
    let checksum = crc32fast::hash(&bytes[covered]).rotate_right(15).wrapping_add(0xa282_ead8);
    bytes[at..at + 4].copy_from_slice(&checksum.to_le_bytes());
}

fn u32_at(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize
}

#[test]
fn nonsense_under_valid_checksums_never_panics() {
    let scratch = Scratch::new();
    let (sound, checkpoint) = closed_store(&scratch);
    let record = SLOTS[0] + 8..SLOTS[0] + 8 + u32_at(&sound, SLOTS[0]);
    let listed = checkpoint.start() as usize
        ..checkpoint.start() as usize + u32_at(&sound, record.start + 16);
    let mut rng = fastrand::Rng::with_seed(2);
    let mut opened = 0;
    for _ in 0..1500 {
        let mut bytes = sound.clone();
        let in_record = rng.bool();
        let at =
            rng.usize(if in_record { record.clone() } else { listed.start..listed.start + 200 });
        let fill = [0, 0xff, 0x10, rng.u8(..)][rng.usize(..4)];
        bytes[at..at + [1, 1, 4, 8][rng.usize(..4)]].fill(fill);
        if !in_record {
            let checksum = crc32fast::hash(&bytes[listed.clone()]);
            bytes[record.start + 20..][..4].copy_from_slice(&checksum.to_le_bytes());
        }
        put_checksum(&mut bytes, record.clone(), SLOTS[0] + 4);
        put_checksum(&mut bytes, SLOTS[0]..SLOTS[0] + 508, SLOTS[0] + 508);
        match rng.bool() {
            true => bytes.copy_within(SLOTS[0]..SLOTS[1], SLOTS[1]),
            false => bytes[SLOTS[1]] ^= 1,
        }
        scratch.set_bytes(&bytes);

        if let Ok(pager) = scratch.open(Access::ReadWrite) {
            opened += 1;
            let commit = put_pages(&pager, 3..4, b"still writable");
            assert!(bodies(&pager).iter().flatten().count() > 0);
            assert!(pager.check().unwrap().is_empty() && pager.layout(&commit).is_ok());
        }
    }
    assert!((100..1400).contains(&opened), "{opened}");
}

/// A page of three whole chunks in which no two subchunks are alike, with one bit flipped in the file.
fn page_with_a_flip(scratch: &Scratch, offset_in: impl Fn(&Page) -> u64) -> Page {
    let body = Vec::from_iter((0..3 * CHUNK_BYTES).map(|at| (at % 251) as u8));
    let flipped = offset_in(&put_pages(&scratch.create(), 7..8, &body).directory().pages(OWNER)[0]);
    let mut bytes = scratch.bytes();
    bytes[flipped as usize] ^= 1;
    scratch.set_bytes(&bytes);
    first_page(&scratch.open(Access::ReadWrite).unwrap())
}

#[test]
fn a_scattered_read_depends_only_on_its_subchunks() {
    let scratch = Scratch::new();
    let damaged = CHUNK_BYTES + 5 * SUBCHUNK_BYTES;
    let page = page_with_a_flip(&scratch, |page| page.extent().start() + damaged as u64 + 2000);

    let others =
        (CHUNK_BYTES..2 * CHUNK_BYTES).step_by(SUBCHUNK_BYTES).filter(|&start| start != damaged);
    for start in others.chain([damaged - 8]) {
        page.reader().verify_scattered(start..start + 8).unwrap();
        page.reader().verify(start..start + 8).unwrap();
        page.verify_stored_afresh(start..start + 8).unwrap();
    }
    for start in [damaged - 4, damaged, damaged + SUBCHUNK_BYTES - 4] {
        let scattered = page.reader().verify_scattered(start..start + 8);
        assert!(matches!(scattered, Err(Error::DamagedPage { .. })), "at {start}");
        assert!(page.verify_stored_afresh(start..start + 8).is_err(), "at {start}");
    }
    assert!(page.reader().verify_all().is_err());
}

#[test]
fn a_damaged_list_of_subchunks_costs_nothing() {
    let scratch = Scratch::new();
    let page = page_with_a_flip(&scratch, |page| page.extent().end() - 64);

    page.reader().verify_scattered(0..8).unwrap();
    page.verify_stored_afresh(0..8).unwrap();
    assert_eq!(page.recheck(), []);
}

#[test]
fn a_subchunk_and_its_checksum_that_are_both_wrong_do_not_pass() {
    let scratch = Scratch::new();
    let extent = page_with_a_flip(&scratch, |page| page.extent().start() + 2000).extent();
    let mut bytes = scratch.bytes();
    let body = &bytes[extent.start() as usize + 60..];
    assert_eq!(body[..3], [0, 1, 2]);
    let checksum = crc32fast::hash(&body[..SUBCHUNK_BYTES]);
    bytes[extent.end() as usize - 64..][..4].copy_from_slice(&checksum.to_le_bytes());
    scratch.set_bytes(&bytes);

    let page = first_page(&scratch.open(Access::ReadWrite).unwrap());
    assert!(matches!(page.reader().verify_scattered(0..8), Err(Error::DamagedPage { .. })));
}
