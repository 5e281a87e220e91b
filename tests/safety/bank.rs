//! Money that moves between entries on different pages, and always adds up.

use smolsoup::{Index, Soup, Store, Transaction, View, value};

use crate::fixtures::Site;

const ACCOUNTS: u64 = 200;

pub fn found() -> Site {
    let site = Site::with_page_size(2048);
    let mut tx = site.open().write().unwrap();
    let accounts = tx.soup("accounts").unwrap();
    tx.add_index(accounts, Index::on("balance")).unwrap();
    for _ in 0..ACCOUNTS {
        tx.add(accounts, &value!({"balance": 100, "memo": null})).unwrap();
    }
    tx.set_root("transfers", &0).unwrap();
    tx.commit().unwrap();
    site
}

/// Commits the next transfer, and gives its number. Memos swell and shrink in turn, so pages
/// split and merge, and the file grows and shrinks.
pub fn transfer(store: &Store) -> u64 {
    let mut tx = store.write().unwrap();
    let number = transfer_in(&mut tx);
    tx.commit().map(|()| number).unwrap()
}

pub fn transfer_in(tx: &mut Transaction) -> u64 {
    let (accounts, number): (Soup, _) = (tx.soup("accounts").unwrap(), transfers(tx) + 1);
    let mut rng = fastrand::Rng::with_seed(number);
    let amount = rng.i64(1..50);
    for change in [amount, -amount] {
        let account = accounts.reference(rng.u64(1..=ACCOUNTS));
        let balance = tx.entry(account).unwrap().get("balance").as_i64().unwrap();
        let memo = (0..if number % 800 < 400 { 600 } else { 0 }).map(|_| rng.alphabetic());
        let memo: String = memo.collect();
        tx.replace(account, &value!({"balance": balance + change, "memo": memo})).unwrap();
    }
    tx.set_root("transfers", &number).unwrap();
    number
}

pub fn transfers(view: &View) -> u64 {
    view.root("transfers").unwrap().as_u64().unwrap()
}

#[track_caller]
pub fn assert_balanced(view: &View) {
    let by_index = view.query(view.soup::<()>("accounts").unwrap()).by_index("balance");
    let balances = by_index.iter().map(|account| account.unwrap().get("balance").as_i64().unwrap());
    let balances: Vec<_> = balances.collect();
    assert!(balances.is_sorted());
    assert_eq!((balances.len() as u64, balances.iter().sum()), (ACCOUNTS, 100 * ACCOUNTS as i64));
}
