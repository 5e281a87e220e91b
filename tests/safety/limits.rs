//! A process with little address space.

#![cfg(target_os = "linux")]

use crate::fixtures::Site;

#[test]
fn mappings_take_address_space_in_proportion_to_the_file() {
    let site = Site::with_page_size(1 << 20);
    let store = site.open();
    let mut snapshots = Vec::new();
    let reader = smolsoup::Store::open_read_only(&site.path).unwrap();
    for n in 0..100 {
        let mut tx = store.write().unwrap();
        let blobs = tx.soup("blobs").unwrap();
        tx.add(blobs, &serde_bytes::ByteBuf::from(vec![n; 1 << 20])).unwrap();
        tx.commit().unwrap();
        snapshots.extend([store.read().unwrap(), reader.read().unwrap()]);
    }
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let own = maps.lines().filter(|line| line.contains(site.folder.path().to_str().unwrap()));
    let len = |line: &str| {
        let [start, end] =
            [0, 1].map(|n| u64::from_str_radix(line.split(['-', ' ']).nth(n).unwrap(), 16));
        end.unwrap() - start.unwrap()
    };
    let mapped_by_each = own.map(len).sum::<u64>() / 2;
    let file_bytes = store.file_bytes().unwrap();
    assert!(
        (file_bytes / 2..3 * file_bytes).contains(&mapped_by_each),
        "{mapped_by_each} for {file_bytes}"
    );
}
