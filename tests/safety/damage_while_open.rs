//! Damage that comes after the bytes were verified never gets a fresh checksum.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};
use smolsoup::{
    Dialect, ErrorKind, Index, Object, OwnedValue, Ref, Result, Soup, Store, Transaction, value,
};

use crate::fixtures::{Site, assert_sound, key};

#[derive(Serialize, Deserialize, Object)]
struct Account {
    balance: String,
    code: String,
    pins: Vec<u8>,
    #[serde(default)]
    note: u32,
}

/// A store in which one account, and everything else, has been verified.
struct Bank {
    site: Site,
    store: Store,
    accounts: Soup,
    rich: Ref,
    other: Ref,
}

impl Bank {
    fn new(site: Site) -> Self {
        let store = site.open();
        let mut tx = store.write().unwrap();
        let accounts = tx.soup("accounts").unwrap();
        let rich =
            value!({"balance": "1000000 euros", "code": "Q7x", "pins": b"PINS1234".to_vec()});
        let rich = tx.add(accounts, &rich).unwrap();
        let other =
            tx.add(accounts, &value!({"balance": "5 euros", "code": "", "pins": []})).unwrap();
        tx.commit().unwrap();
        assert_eq!(
            store.read().unwrap().query(accounts).eq("balance", "1000000 euros").count().unwrap(),
            1
        );
        Self { site, store, accounts, rich, other }
    }

    /// Changes the first byte of `text`, in the last place where the file has it.
    fn damage(&self, text: &str) {
        let at = self.site.bytes().windows(text.len()).rposition(|bytes| bytes == text.as_bytes());
        self.overwrite(at.unwrap() as u64);
    }

    fn overwrite(&self, offset: u64) {
        let mut file = File::options().write(true).open(&self.site.path).unwrap();
        file.seek(SeekFrom::Start(offset)).unwrap();
        file.write_all(&[self.site.bytes()[offset as usize] ^ 8]).unwrap();
    }

    fn commit(&self, write: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<()> {
        let mut tx = self.store.write()?;
        write(&mut tx)?;
        tx.commit()
    }

    /// The damage stops `copied`, and is still there to be found afterwards.
    #[track_caller]
    fn assert_stops(self, copied: Result<()>) {
        let error = copied.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Damage, "{error}");
        assert!(error.to_string().contains("page "), "{error}");
        drop(self.store);
        assert!(!self.site.open().check().unwrap().problems.is_empty());
    }
}

#[test]
fn a_page_is_not_collected_with_damage_in_it() {
    let bank = Bank::new(Site::new());
    bank.damage("1000000 euros");
    let mut tx = bank.store.write().unwrap();
    tx.replace(bank.other, &value!(1)).unwrap();
    let collected = tx.commit_and_compact();
    bank.assert_stops(collected);
}

#[test]
fn commits_to_another_entry_never_make_damage_readable() {
    let bank = Bank::new(Site::new());
    bank.damage("1000000 euros");
    for n in 0..50 {
        _ = bank.commit(|tx| tx.replace(bank.other, &value!({"balance": format!("{n:0500}")})));
    }
    drop(bank.store);
    let store = bank.site.open();
    assert_eq!(store.read().unwrap().get(bank.rich).unwrap_err().kind(), ErrorKind::Damage);
    assert!(!store.check().unwrap().problems.is_empty());
}

#[test]
fn a_damaged_neighbour_is_left_out_of_a_merge() {
    let bank = Bank::new(Site::with_page_size(4096));
    let mut fillers = Vec::new();
    let filler = |n: u32| value!(format!("{n:0200}"));
    bank.commit(|tx| {
        (0..30).try_for_each(|n| tx.add(bank.accounts, &filler(n)).map(|new| fillers.push(new)))
    })
    .unwrap();
    let pages = || bank.store.read().unwrap().pages().len();
    // The first page becomes thin, but not so thin that the second fits in it.
    bank.commit(|tx| fillers[..8].iter().try_for_each(|&entry| tx.remove(entry).map(drop)))
        .unwrap();
    let page_count = pages();
    let first = bank.store.read().unwrap().pages()[0].clone();
    bank.overwrite(first.file_offset + first.used_bytes / 2);

    let mut tx = bank.store.write().unwrap();
    fillers[22..].iter().for_each(|&entry| assert!(tx.remove(entry).unwrap()));
    tx.commit_and_compact().unwrap();
    assert_eq!(pages(), page_count);
    assert!(!bank.store.check().unwrap().problems.is_empty());
}

#[test]
fn no_edit_copies_damage() {
    type Edit = fn(&mut Transaction, Ref) -> Result<()>;
    let edits: [(&str, Edit); 5] = [
        ("Q7x", |tx, rich| tx.set(rich, "balance", "nothing")),
        ("Q7x", |tx, rich| tx.set(rich, "a new field", 1)),
        ("Q7x", |tx, rich| tx.remove_at(rich, "balance").map(drop)),
        ("PINS1234", |tx, rich| tx.push(rich, "pins", 5)),
        ("1000000 euros", |tx, rich| {
            tx.update(rich.cast(), |account: &mut Account| account.balance.push('!'))
        }),
    ];
    for (text, edit) in edits {
        let bank = Bank::new(Site::new());
        move_table_to_another_chunk(&bank);
        bank.damage(text);
        let edited = bank.commit(|tx| edit(tx, bank.rich));
        bank.assert_stops(edited);
    }
}

/// So that only the entry itself can lead to the chunk that it is in.
fn move_table_to_another_chunk(bank: &Bank) {
    bank.commit(|tx| tx.replace(bank.other, &value!("x".repeat(300_000)))).unwrap();
}

#[test]
fn no_copy_of_an_entry_takes_damage_along() {
    type Copy = fn(&Bank) -> Result<()>;
    let copies: [Copy; 7] = [
        |bank| {
            bank.commit(|tx| tx.soup("vault").and_then(|to| tx.move_entry(bank.rich, to)).map(drop))
        },
        |bank| {
            bank.commit(|tx| tx.soup("vault").and_then(|to| tx.copy_entry(bank.rich, to)).map(drop))
        },
        |bank| bank.commit(|tx| tx.add_index(bank.accounts, Index::on("balance"))),
        |bank| bank.store.declare::<Account>("accounts").map(drop),
        |bank| bank.store.write_archive(std::io::sink()),
        |bank| bank.store.read()?.export_json(bank.accounts, Dialect::Plain, std::io::sink()),
        |bank| bank.store.backup(bank.site.path.with_extension("copy")).map(drop),
    ];
    for copy in copies {
        let bank = Bank::new(Site::new());
        bank.damage("1000000 euros");
        let copied = copy(&bank);
        bank.assert_stops(copied);
    }
}

#[test]
fn an_undo_does_not_bring_back_damage() {
    type Change = fn(&mut Transaction, Ref) -> Result<()>;
    let changes: [Change; 2] =
        [|tx, rich| tx.remove(rich).map(drop), |tx, rich| tx.set(rich, "balance", "nothing")];
    for change in changes {
        let bank = Bank::new(Site::new());
        bank.store.create_snapshot("before").unwrap();
        let mut tx = bank.store.write().unwrap();
        change(&mut tx, bank.rich).unwrap();
        tx.commit_and_compact().unwrap();
        bank.damage("1000000 euros");
        let error = bank.store.restore_snapshot("before").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Damage, "{error}");
    }
}

#[test]
fn a_damaged_index_key_is_not_copied_with_its_leaf() {
    for collects in [false, true] {
        let bank = Bank::new(Site::new());
        bank.commit(|tx| tx.add_index(bank.accounts, Index::on("balance"))).unwrap();
        bank.damage("1000000 euros");
        let mut tx = bank.store.write().unwrap();
        tx.add(bank.accounts, &value!({"balance": "7 euros"})).unwrap();
        let committed = if collects { tx.commit_and_compact() } else { tx.commit() };
        assert!(committed.as_ref().is_err_and(|error| error.to_string().contains("the index")));
        bank.assert_stops(committed);
    }
}

#[test]
fn a_blob_is_not_copied_to_another_store_with_damage_in_it() {
    let bank = Bank::new(Site::with_page_size(4096));
    bank.commit(|tx| {
        let scan = tx.add_blob(["SIGNED".as_bytes(), &[0; 100_000]].concat().as_slice())?;
        tx.set(bank.other, "scan", scan)
    })
    .unwrap();
    bank.damage("SIGNED");
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let to = tx.soup::<OwnedValue>("copies").unwrap();
    let error = tx.copy_from(&bank.store.read().unwrap(), &[bank.other], to).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damage, "{error}");
}

#[test]
fn an_encrypted_page_is_never_written_again_with_another_value() {
    let bank = Bank::new(Site::new().with_key(key()));
    let page = bank.store.read().unwrap().pages()[0].clone();
    bank.overwrite(page.file_offset + page.used_bytes / 2);
    let mut tx = bank.store.write().unwrap();
    tx.set(bank.other, "balance", "6 euros").unwrap();
    let collected = tx.commit_and_compact();
    bank.assert_stops(collected);
}

#[test]
fn damage_to_a_commit_that_has_no_seal_is_reported_by_check() {
    let site = Site::new();
    let store = site.open();
    let set = |text: &str| {
        let mut tx = store.write().unwrap();
        tx.set_root("balance", text).unwrap();
        tx.commit().unwrap();
        site.bytes()
    };
    let before = set("5 euros");
    let mut bytes = set("1000000 euros");
    let number = store.read().unwrap().commit_number();
    assert_eq!(store.check().unwrap().dropped_commit, None);
    drop(store);
    // A power cut has lost the seal.
    bytes[4096..8192].copy_from_slice(&before[4096..8192]);
    let at = bytes.windows(7).position(|text| text == b"1000000").unwrap();
    bytes[at] ^= 8;
    std::fs::write(&site.path, bytes).unwrap();

    for store in [site.options.open_read_only(&site.path).unwrap(), site.open()] {
        assert_eq!(store.read().unwrap().root("balance").unwrap().as_str(), Some("5 euros"));
        assert_eq!(store.check().unwrap().dropped_commit, Some(number));
        assert_sound(&store);
    }
}
