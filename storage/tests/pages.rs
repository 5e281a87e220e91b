//! Pages and directories behave as immutable values.

mod fixture;

use std::sync::Arc;

use fixture::*;
use smolsoup_storage::*;

#[test]
fn an_append_accepts_exactly_the_room() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    let _transaction = pager.begin().unwrap();
    let page = write(&pager, 0, &[1; 40_000], Tail::Quarter).unwrap();
    assert!(page.room() >= 10_000 - TRAILER_BYTES);
    let append = |len| pager.append(&page, &vec![2; len], Summary([7; 16]));

    assert!(matches!(append(page.room() + 1), Err(Error::NoRoom { .. })));
    let full = append(page.room()).unwrap();
    assert_eq!((full.room(), full.summary(), full.extent()), (0, Summary([7; 16]), page.extent()));
    assert!(full.reader().is_verified() && full.recheck().is_empty());
}

#[test]
fn an_aborted_append_is_never_overwritten_even_after_reopening() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    put_pages(&pager, 0..2, b"base");
    let transaction = pager.begin().unwrap();
    let page = first_page(&pager);
    let in_view =
        pager.append(&page, b"aborted", Summary::default()).unwrap().reader().unverified_body();
    assert_eq!(page.room(), 0);
    assert!(matches!(pager.append(&page, b"x", Summary::default()), Err(Error::NoRoom { .. })));
    drop((page, transaction, pager));

    let has_room = || {
        let pager = scratch.open(Access::ReadWrite).unwrap();
        let transaction = pager.begin().unwrap();
        transaction.base().directory().iter().map(|page| page.room() > 0).collect::<Vec<_>>()
    };
    assert_eq!(has_room(), [false, true]);
    drop(in_view);
    assert_eq!(has_room(), [true, true]);
}

#[test]
fn an_aborted_append_gives_its_room_back_once_nothing_shows_it() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    put_pages(&pager, 0..1, b"base");
    let transaction = pager.begin().unwrap();
    let page = first_page(&pager);
    let room = page.room();
    let aborted = pager.append(&page, &[1; 100], Summary::default()).unwrap();
    assert_eq!(page.room(), 0);
    drop((aborted, transaction));
    assert_eq!(page.room(), room);

    // What another process then writes there has not been verified.
    append_to_first(&scratch.open(Access::ReadWrite).unwrap(), b"other");
    let longer = first_page(&pager);
    assert_eq!((longer.extent(), page.room()), (page.extent(), 0));
    assert!(!longer.reader().is_verified() && longer.recheck().is_empty());
}

#[test]
fn no_slice_of_an_encrypted_page_covers_bytes_that_are_yet_to_be_decrypted() {
    let scratch = Scratch::new();
    let encryption = Encryption::new(&Key::from_bytes(&[7; 32]), None, &scratch.path).unwrap();
    let options = CreateOptions { encryption: Some(encryption), ..Default::default() };
    let pager = Pager::draft(&scratch.path, options).unwrap();
    put_pages(&pager, 0..1, &[1; 20_000]);
    let reader = first_page(&pager).reader();
    assert!(reader.unverified_body().is_empty());

    reader.verify(5000..5001).unwrap();
    assert_eq!(reader.unverified_bytes(5000..20_000), [1; 8192 - 5000]);
    assert!(reader.unverified_bytes(0..20_000).is_empty());
    reader.verify(0..1).unwrap();
    assert_eq!(reader.unverified_body().len(), 8192);
    reader.verify_all().unwrap();
    assert_eq!(reader.unverified_body().len(), reader.body_len());
}

#[cfg(target_os = "linux")]
#[test]
fn a_files_id_comes_from_its_inode_and_time_of_birth_whatever_the_c_library() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    let stat = std::process::Command::new("stat")
        .args(["--format=%i %.9W %d"])
        .arg(&scratch.path)
        .output();
    let stat = String::from_utf8(stat.unwrap().stdout).unwrap().replace(['.', ','], "");
    let numbers: Vec<u64> = stat.split_whitespace().map(|number| number.parse().unwrap()).collect();
    let [inode, birth, device] = numbers[..] else { panic!("{stat}") };
    let id_with =
        |other: u64| CopyId(crc32fast::hash(&[inode.to_le_bytes(), other.to_le_bytes()].concat()));
    assert_eq!(pager.file_id(), id_with(if birth == 0 { device } else { birth }));
    drop(pager);

    // A header that was written by a program that could not learn the time of birth.
    let header_ids = [id_with(device).0.to_le_bytes(), 77_u32.to_le_bytes()].concat();
    let file = std::fs::File::options().write(true).open(&scratch.path).unwrap();
    SystemIo.write(&file, 52, &header_ids).unwrap();
    assert_eq!(scratch.open(Access::ReadOnly).unwrap().copy_id(), CopyId(77));
}

#[test]
fn borrowed_bytes_outlive_their_page_their_pager_and_the_next_writer() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    put_pages(&pager, 0..1, &[1; 50_000]);
    let borrowed = first_page(&pager).reader().unverified_body();
    put_pages(&pager, 0..1, &[2; 50_000]);
    drop(pager);

    let pager = scratch.open(Access::ReadWrite).unwrap();
    for fill in 3..8 {
        put_pages(&pager, 0..3, &[fill; 50_000]);
        change(&pager, |directory| directory.remove_owner(OWNER));
    }
    drop(pager);
    assert_eq!(borrowed[..50_000], [1; 50_000]);
}

#[test]
#[ignore = "writes 5 GiB"]
fn the_file_outgrows_its_mappings_and_4_gib_while_old_bytes_stay_in_place() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    put_pages(&pager, 0..1, b"early");
    let reader = scratch.open(Access::ReadOnly).unwrap();
    let early = [&pager, &reader].map(|pager| first_page(pager).reader().unverified_body());

    put_pages(&pager, 1..6, &vec![7; 1 << 30]);
    for commit in [pager.latest().unwrap(), reader.latest().unwrap()] {
        let last = &commit.directory().pages(OWNER)[5];
        assert!(last.extent().start() > 4 << 30 && last.recheck().is_empty());
    }
    assert!(early.iter().all(|bytes| bytes.starts_with(b"early")));
}

#[test]
fn verification_is_by_chunk_and_carries_over_to_later_commits() {
    let scratch = Scratch::new();
    let writer = scratch.create();
    let reader = scratch.open(Access::ReadOnly).unwrap();
    put_pages(&writer, 0..1, &vec![1; 3 * CHUNK_BYTES]);
    let page = first_page(&reader);
    for chunk in [3, 1, 0, 2] {
        assert!(!page.reader().is_verified());
        page.reader().verify(chunk * CHUNK_BYTES..chunk * CHUNK_BYTES + 1).unwrap();
    }
    assert!(page.reader().is_verified());

    put_pages(&writer, 1..2, b"another page");
    assert!(first_page(&reader).same(&page));
    append_to_first(&writer, b"more");
    let longer = first_page(&reader);
    assert!(!longer.reader().is_verified());
    longer.reader().verify(longer.body_len() - 1..usize::MAX).unwrap();
    assert!(longer.reader().is_verified());
}

#[test]
fn a_directory_sorts_its_pages_and_leaves_its_clones_alone() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    let mut directory = put_pages(&pager, [300, 1, 20], b"").directory().clone();
    let saved = directory.clone();
    directory.remove(OWNER, b"no such page");
    assert!(directory.same_pages(&saved, OWNER));

    directory.remove(OWNER, &20u64.to_be_bytes());
    let ids = |directory: &Directory| -> Vec<_> {
        directory.iter().map(|page| u64::from_be_bytes(page.low().try_into().unwrap())).collect()
    };
    assert_eq!((ids(&directory), ids(&saved)), (vec![1, 300], vec![1, 20, 300]));
    assert!(!directory.same_pages(&saved, OWNER) && directory.same_pages(&saved, Owner(9)));
}

#[test]
fn a_key_longer_than_a_record_is_kept_and_costs_appends_nothing() {
    let scratch = Scratch::new();
    let (pager, disk) = scratch.create_simulated();
    let low = &vec![9; 100_000][..];
    let summary = Summary::default();
    let tail = Tail::Quarter;
    let page = pager.write_page(NewPage { owner: OWNER, low, body: &[1; 9000], summary, tail });
    change(&pager, |directory| directory.put(page.unwrap()));
    let before = disk.written_bytes();
    append_to_first(&pager, b"small");
    assert!(disk.written_bytes() - before < 2000);
    assert_eq!(first_page(&scratch.open(Access::ReadOnly).unwrap()).low(), low);
}

#[test]
fn threads_stage_pages_while_another_commits() {
    let scratch = Scratch::new();
    let pager = Arc::new(scratch.create());
    let stage = |thread: u64| {
        let pager = pager.clone();
        let one = move |id: u64| write(&pager, id, &[id as u8; 20_000], Tail::None).unwrap();
        std::thread::spawn(move || {
            (thread * 60..thread * 60 + 60).map(one).step_by(2).collect::<Vec<_>>()
        })
    };
    let stagers = [stage(1), stage(2)];
    (0..100).for_each(|_| drop(put_pages(&pager, 0..1, &[0; 20_000])));
    let staged = stagers.into_iter().flat_map(|stager| stager.join().unwrap());
    change(&pager, |directory| staged.for_each(|page| directory.put(page)));

    let commit = scratch.open(Access::ReadOnly).unwrap().latest().unwrap();
    assert_eq!(commit.directory().iter().count(), 61);
    for page in commit.directory().iter() {
        assert!(
            page.recheck().is_empty() && page.reader().unverified_body()[19_999] == page.low()[7]
        );
    }
}
