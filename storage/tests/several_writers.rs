//! Writers that take turns and share syncs. Two openings in one process behave as two processes.

mod fixture;

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use fixture::history::History;
use fixture::*;
use smolsoup_storage::simulation::{Fault, SimulatedDisk};
use smolsoup_storage::*;

/// Three openings on one disk, each of which has written.
fn writers(scratch: &Scratch) -> ([Pager; 3], Arc<SimulatedDisk>) {
    let (first, disk) = scratch.create_simulated();
    let pagers =
        [first, scratch.open_on(disk.clone()).unwrap(), scratch.open_on(disk.clone()).unwrap()];
    for pager in &pagers {
        pager.begin().and_then(|_aborted| write(pager, 0, b"", Tail::None)).unwrap();
    }
    (pagers, disk)
}

/// Random writers take random turns, and stage pages between them. Gives when that began.
fn take_turns(
    scratch: &Scratch,
    seed: u64,
    mut between: impl FnMut(&SimulatedDisk),
) -> (History, usize) {
    let (pagers, disk) = writers(scratch);
    let start = disk.operations();
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut history = History::new(disk, seed).with_named_commits();
    let mut staged = Vec::new();
    let mut next = 0;
    for _ in 0..14 {
        next = (next + rng.usize(1..3)) % 3;
        let pager = &pagers[next];
        history.hand_over(pager).unwrap();
        between(&history.disk);
        history.run(pager, rng.usize(1..3)).unwrap();
        assert!(history.model.matches(&pager.latest().unwrap()));
        staged.push(write(&pagers[rng.usize(..3)], 0, &[7; 9000], Tail::None).unwrap());
        assert!(staged.iter().all(|page| page.recheck().is_empty()));
        staged.retain(|_| rng.bool());
    }
    (history, start)
}

#[test]
fn a_cut_among_handovers_and_named_commits_loses_nothing() {
    for seed in 0..6 {
        let (history, start) = take_turns(&Scratch::new(), seed, |_| {});
        assert_eq!(history.first_loss(start, 3), None, "seed {seed}");
    }
}

#[test]
fn the_simulation_notices_a_writer_that_is_misled_about_which_slot_is_synced() {
    let scratch = Scratch::new();
    let (history, start) = take_turns(&scratch, 0, |_| {
        // Only in the page cache, which the real file plays.
        let bytes = scratch.bytes();
        let file = File::options().write(true).open(&scratch.path).unwrap();
        SystemIo.write(&file, 4096, &[&bytes[8192..12288], &bytes[4096..8192]].concat()).unwrap();
    });
    assert!(history.first_loss(start, 8).is_some());
}

#[test]
fn a_handover_costs_no_sync() {
    let scratch = Scratch::new();
    let (pagers, disk) = writers(&scratch);
    put_pages(&pagers[0], 0..100, b"body");
    let before = disk.syncs();
    for pager in pagers.iter().cycle().take(30) {
        append_to_first(pager, b"more");
    }
    assert_eq!(disk.syncs() - before, 30);
    assert_eq!(first_page(&pagers[0]).body_len(), 31 * (4 + TRAILER_BYTES));
}

#[test]
fn a_writer_that_fails_or_is_killed_anywhere_leaves_the_others_a_store_that_survives_a_cut() {
    for fault in [Fault::Kill, Fault::FailForGood, Fault::FailOnce] {
        for struck in 0..40 {
            let scratch = Scratch::new();
            let ([failing, next, _idle], disk) = writers(&scratch);
            let mut history = History::new(disk.clone(), struck as u64 / 20).with_named_commits();
            disk.inject(disk.operations() + struck, fault);
            _ = history.run(&failing, 8).and(history.close(failing));
            disk.heal();

            next.begin().and_then(|_aborted| write(&next, 0, b"", Tail::None)).unwrap();
            let now = disk.operations();
            history.note_acknowledged(
                history.identify(&next, now).expect("a commit was lost"),
                now,
                now,
            );
            history.run(&next, 2).unwrap();
            assert_eq!(history.first_loss(now, 1), None, "{fault:?} at {struck}");
        }
    }
}

/// Once armed, its next sync meets the test at a barrier when it has begun, and again before it returns.
struct SlowDisk {
    disk: Arc<SimulatedDisk>,
    is_armed: AtomicBool,
    barrier: Barrier,
}

#[expect(unsafe_code)]
// SAFETY: writes and resizes are passed on as they are.
unsafe impl Io for SlowDisk {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.disk.write(file, offset, bytes)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        let synced = self.disk.sync(file);
        if self.is_armed.swap(false, SeqCst) {
            self.barrier.wait();
            self.barrier.wait();
        }
        synced
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        self.disk.resize(file, file_bytes)
    }
}

impl SlowDisk {
    fn create(scratch: &Scratch) -> (Pager, Arc<Self>) {
        let disk = SimulatedDisk::new(Vec::new());
        let is_armed = AtomicBool::new(false);
        let slow = Arc::new(Self { disk, is_armed, barrier: Barrier::new(2) });
        (scratch.create_on(slow.clone()).unwrap(), slow)
    }

    /// Runs `meanwhile` during the first sync of `first`.
    fn during<T>(&self, first: &Pending, meanwhile: impl FnOnce() -> T) -> (Result<()>, T) {
        self.is_armed.store(true, SeqCst);
        thread::scope(|scope| {
            let waiting = scope.spawn(|| first.wait());
            self.barrier.wait();
            let result = meanwhile();
            self.barrier.wait();
            (waiting.join().unwrap(), result)
        })
    }
}

/// Each round is one commit, and three more that are made during its sync.
fn share_syncs(seed: u64, skips_a_sync: bool) -> Option<usize> {
    let scratch = Scratch::new();
    let (pager, slow) = SlowDisk::create(&scratch);
    let disk = &slow.disk;
    let start = slow.disk.operations();
    let mut history = History::new(disk.clone(), seed).with_named_commits();
    let submit = |history: &mut History, model| {
        let (mut transaction, model, directory) = history.edit(&pager, model).unwrap();
        (transaction.submit(directory, Durability::Durable).unwrap(), model)
    };
    for _ in 0..5 {
        let shown = history.model.clone();
        let begun = disk.operations();
        let (first, first_model) = submit(&mut history, shown.clone());
        let (outcome, (later, model)) = slow.during(&first, || {
            let mut model = first_model.clone();
            let later = [(); 3].map(|()| {
                let pending;
                (pending, model) = submit(&mut history, model.clone());
                pending
            });
            assert!(
                shown.matches(&pager.latest().unwrap()),
                "a commit is seen before it is durable"
            );
            (later, model)
        });
        outcome.unwrap();
        let syncs = disk.syncs();
        let between = disk.operations();
        history.note_acknowledged(first_model, begun, between);
        if skips_a_sync {
            disk.inject(between, Fault::SkipSync);
        }
        later.iter().for_each(|pending| pending.wait().unwrap());
        assert!(disk.syncs() - syncs <= 2, "one for the three, and one more if they are large");
        history.note_acknowledged(model, between, disk.operations());
    }
    history.first_loss(start, 4)
}

#[test]
fn a_cut_among_shared_syncs_loses_nothing_unless_one_is_skipped() {
    (0..4).for_each(|seed| assert_eq!(share_syncs(seed, false), None, "seed {seed}"));
    assert!(share_syncs(0, true).is_some());
}

#[test]
fn all_that_is_built_on_a_commit_fails_with_it() {
    let scratch = Scratch::new();
    let (pager, slow) = SlowDisk::create(&scratch);
    let before = put_pages(&pager, 0..1, b"durable");
    let edit = |id| {
        let transaction = pager.begin().unwrap();
        let mut directory = transaction.base().directory().clone();
        directory.put(write(&pager, id, b"lost", Tail::None).unwrap());
        (transaction, directory)
    };
    let submit = |(mut transaction, directory): (Transaction, _), durability| {
        transaction.submit(directory, durability)
    };
    let first = submit(edit(1), Durability::Durable).unwrap();
    let deferred = submit(edit(2), Durability::Deferred).unwrap();
    let unfinished = edit(3);
    slow.disk.inject(0, Fault::Full);
    assert!(
        [first.wait(), deferred.wait()]
            .iter()
            .all(|outcome| outcome.as_ref().is_err_and(Error::is_full))
    );
    slow.disk.heal();
    assert!(submit(unfinished, Durability::Durable).is_err_and(|error| error.is_full()));
    assert!(Arc::ptr_eq(&pager.latest().unwrap(), &before));
    assert_eq!(put_pages(&pager, 4..5, b"durable").directory().iter().count(), 2);
}

#[test]
fn processes_get_their_turns_in_the_order_of_asking() {
    let scratch = Scratch::new();
    let first = scratch.create();
    let order = Mutex::new(Vec::new());
    let others = [(); 4].map(|()| scratch.open(Access::ReadWrite).unwrap());
    thread::scope(|scope| {
        let transaction = first.begin().unwrap();
        for (name, other) in others.iter().enumerate() {
            let order = &order;
            let patience = (name % 2 == 0).then_some(Duration::from_secs(600));
            let (asking, has_asked) = std::sync::mpsc::channel();
            scope.spawn(move || {
                asking.send(()).unwrap();
                let _transaction = other.begin_within(patience).unwrap().unwrap();
                order.lock().unwrap().push(name);
            });
            has_asked.recv().unwrap();
            thread::sleep(Duration::from_millis(100));
        }
        drop(transaction);
        let _again = first.begin().unwrap();
        order.lock().unwrap().push(4);
    });
    assert_eq!(*order.lock().unwrap(), [0, 1, 2, 3, 4]);
}
