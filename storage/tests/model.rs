//! Random transactions, aborts, snapshots, readers and reopenings against a model.

mod fixture;

use fixture::model::Model;
use fixture::*;
use smolsoup_storage::*;

#[test]
fn every_snapshot_keeps_showing_what_was_committed() {
    for seed in 0..6 {
        let scratch = Scratch::new();
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pager = scratch.create();
        let reader = scratch.open(Access::ReadOnly).unwrap();
        let mut latest = Model::default();
        let mut durable = Model::default();
        let mut snapshots = Vec::new();
        for _ in 0..400 {
            let mut model = latest.clone();
            let transaction = pager.begin().unwrap();
            let mut directory = transaction.base().directory().clone();
            model.edit_names(&pager, &mut directory, &mut rng).unwrap();
            model.edit(&pager, &mut directory, &mut rng).unwrap();
            match rng.u8(..20) {
                0 => {
                    drop((directory, transaction));
                    pager.close().unwrap();
                    pager = scratch.open(Access::ReadWrite).unwrap();
                    durable = latest.clone();
                }
                1..4 => drop((directory, transaction)),
                4..8 => {
                    transaction.commit(directory, Durability::Deferred).unwrap();
                    latest = model;
                }
                _ => {
                    transaction.commit(directory, Durability::Durable).unwrap();
                    (latest, durable) = (model.clone(), model);
                }
            }
            assert!(latest.matches(&pager.latest().unwrap()), "seed {seed}");
            match rng.u8(..8) {
                0 => snapshots.push((pager.latest().unwrap(), latest.clone())),
                1 | 2 => snapshots.push((reader.latest().unwrap(), durable.clone())),
                _ => {}
            }
            assert!(snapshots.iter().all(|(commit, model)| model.matches(commit)), "seed {seed}");
            if snapshots.len() > 3 {
                snapshots.swap_remove(rng.usize(..4));
            }
        }
        assert_eq!(pager.check().unwrap(), [""; 0]);
        assert_eq!(reader.check().unwrap(), [""; 0]);
    }
}
