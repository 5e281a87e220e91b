//! New keys for an encrypted store.

use smolsoup::{CopyOptions, ErrorKind};

use super::copies::compact_with;
use super::replicas::Replication;
use crate::run::Run;
use crate::site::Site;

/// The openings, the pusher and the follower all go on.
pub fn change_key(run: &mut Run) {
    let old = run.site.clone();
    run.site.key_number += 1;
    run.store().change_key(&run.site.key().unwrap()).unwrap();
    assert_cannot_open(&old);
}

pub fn change_data_key(run: &mut Run) {
    let old = run.site.clone();
    let new = Site { key_number: old.key_number + 1, ..old.clone() };
    let options = CopyOptions::new().encrypt(new.key().unwrap());
    compact_with(run, options, |run| run.site = new);
    assert_cannot_open(&old);

    // As the manual says, the pusher starts again and the follower takes a new file.
    run.replication = Replication::default();
    let follower = run.site.path("follower.soup");
    if follower.exists() {
        std::fs::remove_file(follower).unwrap();
    }
}

fn assert_cannot_open(site: &Site) {
    let error = site.options().open_read_only(site.store_path()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Key, "{error}");
}
