//! Shared logs and syncing stores of the first release that had them, which every later one has to go on with. They are
//! never made again.
//!
//! Each folder `tests/formats/sync-1*` has a `log`, and a `phone.soup` that is behind that log and has an unsent change.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use smolsoup::{Key, OpenOptions, Store};
use smolsoup_replica::SharedLog;

use crate::fixtures::copy_folder;
use crate::pair::{Note, add, edit, find, load, note, titles, write};

const FIXTURES: [(&str, Option<&str>); 2] = [("sync-1", None), ("sync-1-encrypted", Some("leek"))];

struct Folder<'p> {
    path: &'p Path,
    log: SharedLog,
    options: OpenOptions,
}

impl<'p> Folder<'p> {
    fn at(path: &'p Path, password: Option<&str>) -> Self {
        let key = password.map(|text| Key::password_with_cost(text, 1, 1));
        let log = SharedLog::in_folder(path.join("log")).unwrap().with_key(key.clone());
        Self { path, log, options: Store::options().key(key) }
    }

    fn open(&self, name: &str) -> Store {
        let store = self.options.open_or_create(self.path.join(name)).unwrap();
        store.declare::<Note>("notes").unwrap();
        store
    }

    #[track_caller]
    fn sync(&self, store: &Store) {
        assert!(self.log.device(store).sync().unwrap().conflicts.is_empty());
    }

    fn fill(&self) {
        let laptop = self.open("laptop.soup");
        add(&laptop, &Note { body: "wash and slice".into(), ..note("Leeks") });
        add(&laptop, &note("Onions"));
        self.sync(&laptop);
        let phone = self.open("phone.soup");
        self.sync(&phone);
        add(&phone, &Note { parent: Some(find(&phone, "Leeks")), ..note("Stock") });
        self.sync(&phone);

        edit(&phone, "Leeks", |own| {
            own.views += 2;
            own.body = "wash and slice thinly".into();
        });
        edit(&laptop, "Leeks", |own| {
            own.views += 1;
            own.body = "trim, wash and slice".into();
        });
        write(&laptop, |tx| {
            let photo = tx.add_blob(&[7; 5000][..])?;
            tx.set_root("photo", &photo)?;
            tx.remove(find(&laptop, "Onions"))
        });
        self.sync(&laptop);
        laptop.close().unwrap();
        phone.close().unwrap();
        fs::remove_file(self.path.join("laptop.soup")).unwrap();
    }

    fn assert_the_phone_and_a_new_device_come_together(&self) {
        let tablet = self.open("tablet.soup");
        self.sync(&tablet);
        assert_eq!(load(&tablet, "Leeks").views, 1);
        let phone = self.open("phone.soup");
        self.sync(&phone);
        self.sync(&tablet);
        for store in [&phone, &tablet] {
            assert_eq!(titles(store), ["Leeks", "Stock"]);
            let leeks = load(store, "Leeks");
            assert_eq!((leeks.views, &*leeks.body), (3, "trim, wash and slice thinly"));
            assert_eq!(load(store, "Stock").parent, Some(find(store, "Leeks")));
            let snapshot = store.read().unwrap();
            let photo = snapshot.root("photo").unwrap().as_reference().unwrap();
            assert_eq!(snapshot.open_blob(photo.cast()).unwrap().len(), 5000);
            assert!(store.check().unwrap().problems.is_empty());
        }
    }
}

#[test]
fn a_released_log_is_downloaded_and_a_released_device_syncs_its_unsent_change() {
    for (name, password) in FIXTURES {
        let folder = tempfile::tempdir().unwrap();
        let formats = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
        copy_folder(&formats.join(name), folder.path(), SystemTime::now());
        Folder::at(folder.path(), password).assert_the_phone_and_a_new_device_come_together();
    }
}

/// `SMOLSOUP_SAVE_SPECIMEN=FOLDER` saves them there, as the fixtures of a new format.
#[test]
fn a_log_and_a_device_that_are_made_now_do_the_same_as_the_released_ones() {
    for (name, password) in FIXTURES {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Folder::at(temporary.path(), password);
        folder.fill();
        if let Some(fixtures) = std::env::var_os("SMOLSOUP_SAVE_SPECIMEN") {
            copy_folder(folder.path, &Path::new(&fixtures).join(name), SystemTime::now());
        }
        folder.assert_the_phone_and_a_new_device_come_together();
    }
}
