//! A copy has no removed data, and is open to nobody whom its original keeps out.

use smolsoup::{Error, Index, StorageError, Store, value};

use crate::fixtures::{Site, assert_sound, fill};

#[test]
fn a_backup_and_a_salvage_hold_live_data_only() {
    let site = Site::new();
    let backup = Site::new();
    let store = site.open();
    let (people, kept) = fill(&store, 2000);
    let mut tx = store.write().unwrap();
    tx.add_index(people, Index::on("name")).unwrap();
    let loose: Vec<_> = (0..20_000).map(|n| tx.add_loose(&format!("kept {n}")).unwrap()).collect();
    tx.set_root("kept", &loose).unwrap();
    let held = tx.add_loose(&"secret of a loose object").unwrap();
    let entry = tx.add(people, &value!({"name": "secret name", "secret key": held})).unwrap();
    tx.set(kept[0], "email", "secret address").unwrap();
    tx.commit().unwrap();
    let mut tx = store.write().unwrap();
    tx.remove(entry).unwrap();
    tx.set(kept[0], "email", "public").unwrap();
    tx.commit().unwrap();

    // A backup does not wait for a transaction, not even for this thread's.
    let tx = store.write().unwrap();
    let done = store.backup(&backup.path).unwrap();
    let has_secret = |site: &Site| site.bytes().windows(6).any(|bytes| bytes == b"secret");
    assert!(has_secret(&site) && !has_secret(&backup));
    let salvaged = Site::new();
    assert!(smolsoup::salvage(&site.path, &salvaged.path).unwrap().is_complete());
    assert!(!has_secret(&salvaged));
    let copy = backup.open();
    assert_sound(&copy);
    let copy = copy.read().unwrap();
    assert_eq!([done.commit, copy.commit_number()], [tx.commit_number(); 2]);
    assert_eq!(copy.entry(kept[0]).unwrap().get("email").as_str(), Some("public"));
}

#[test]
fn a_store_with_a_second_name_is_not_compacted_in_place() {
    let site = Site::new();
    fill(&site.open(), 10);
    let before = site.bytes();
    let other_name = site.folder.path().join("other.soup");
    std::fs::hard_link(&site.path, &other_name).unwrap();
    let refusal = smolsoup::compact(&site.path).unwrap_err();
    assert!(matches!(refusal, Error::Storage(StorageError::Irreplaceable { .. })), "{refusal}");
    let onto_itself = smolsoup::CopyOptions::new().overwrite(true).backup(&site.open(), other_name);
    assert!(matches!(onto_itself, Err(Error::CopyOntoItself { .. })) && site.bytes() == before);
}

#[test]
fn a_temporary_store_has_no_path() {
    let store = Store::temporary().unwrap();
    assert_eq!(store.path(), std::path::Path::new(""));
    assert!(matches!(store.publish(), Err(Error::Storage(StorageError::Temporary))));
}

#[cfg(unix)]
mod permissions {
    use std::fs;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::path::Path;

    use smolsoup::CopyOptions;

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o777
    }

    fn set_mode(path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    /// The ways to copy a store, each over whatever is there.
    const COPIES: [fn(&Path, &Path); 3] = [
        |from, to| {
            _ = CopyOptions::new().overwrite(true).backup(&Store::open(from).unwrap(), to).unwrap()
        },
        |from, to| _ = CopyOptions::new().overwrite(true).compact_into(from, to).unwrap(),
        |from, to| _ = CopyOptions::new().overwrite(true).salvage(from, to).unwrap(),
    ];

    #[test]
    fn a_copy_keeps_out_whomever_the_original_or_the_replaced_file_did() {
        let cases =
            [(0o640, None, 0o640), (0o600, Some(0o644), 0o600), (0o644, Some(0o600), 0o600)];
        for (copy, (own, replaced, expected)) in
            COPIES.iter().flat_map(|copy| cases.map(|case| (copy, case)))
        {
            let site = Site::new();
            let output = Site::new();
            fill(&site.open(), 1);
            set_mode(&site.path, own);
            if let Some(replaced) = replaced {
                fs::write(&output.path, "old").unwrap();
                set_mode(&output.path, replaced);
            }
            copy(&site.path, &output.path);
            assert_eq!(mode(&output.path), expected);
        }
    }

    #[test]
    fn a_copy_does_not_open_a_file_of_another_group_to_its_own() {
        let site = Site::new();
        let output = Site::new();
        drop((site.open(), output.open()));
        [&site, &output].into_iter().for_each(|site| set_mode(&site.path, 0o640));
        // Only a privileged user can give a file away.
        let is_of_other_group = std::os::unix::fs::chown(&output.path, None, Some(4321)).is_ok();
        COPIES[0](&site.path, &output.path);
        assert_eq!(mode(&output.path), if is_of_other_group { 0o600 } else { 0o640 });
    }

    #[test]
    fn a_backup_takes_after_the_open_file_and_not_after_its_path() {
        let site = Site::new();
        let outputs = [Site::new(), Site::new()];
        let store = site.open();
        set_mode(&site.path, 0o600);
        fs::rename(&site.path, site.folder.path().join("moved")).unwrap();
        fs::write(&site.path, "public").unwrap();
        for (store, output) in [store, Store::temporary().unwrap()].iter().zip(&outputs) {
            store.backup(&output.path).unwrap();
            assert_eq!(mode(&output.path), 0o600);
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_copy_has_the_access_list_and_group_of_its_original() {
        use rustix::fs::{XattrFlags, getxattr, setxattr};

        const NAME: &str = "system.posix_acl_access";
        // Version 2. The owner and user 1234 read and write, the mask allows that, and nobody else may.
        let entries = [(1_u16, 6_u16, !0_u32), (2, 6, 1234), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
        let mut list = 2_u32.to_le_bytes().to_vec();
        for (tag, rights, id) in entries {
            list.extend(
                [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat(),
            );
        }
        let in_place = |from: &Path, to: &Path| {
            smolsoup::compact(from).unwrap();
            fs::rename(from, to).unwrap();
        };
        for copy in COPIES.into_iter().chain([in_place as fn(&Path, &Path)]) {
            let site = Site::new();
            let output = Site::new();
            fill(&site.open(), 1);
            // Not every file system has lists, and only a privileged user can give a file away.
            let has_list = setxattr(&site.path, NAME, &list, XattrFlags::empty()).is_ok();
            _ = std::os::unix::fs::chown(&site.path, None, Some(4321));
            let group = fs::metadata(&site.path).unwrap().gid();

            copy(&site.path, &output.path);
            let mut copied = [0; 64];
            let len = getxattr(&output.path, NAME, &mut copied).ok();
            assert_eq!(len.map(|len| &copied[..len]), has_list.then_some(&list[..]));
            assert_eq!(fs::metadata(&output.path).unwrap().gid(), group);
        }
    }
}
