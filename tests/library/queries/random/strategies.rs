//! Random entries, indexes, questions and histories. Values are few, so that they meet often.

use std::ops::Bound;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index as Pick, select, subsequence};
use smolsoup::{OwnedValue, Ref, value};

use super::model::{Collation, Condition, Definition, NUMBERS, Order, Search};

pub const TARGET_COUNT: u64 = 3;

fn text() -> impl Strategy<Value = String> {
    let short = ["", "a", "ab", "AB", "ab\0", "ab\u{1}", "ab2", "b", "Émile", "e\u{301}mile"];
    let phrases = ["Straße ab", "STRASSE", "b, émile! AB2", "ss"];
    prop_oneof![
        6 => select(short.to_vec()).prop_map(String::from),
        2 => select(phrases.to_vec()).prop_map(String::from),
        1 => (0..40_u32).prop_map(|n| format!("{n}{}", "x".repeat(150))),
        1 => (0..9_u32).prop_map(|n| format!("{}{n}", "y".repeat(600))),
    ]
}

fn scalar() -> BoxedStrategy<OwnedValue> {
    let target =
        || (1..=TARGET_COUNT).prop_map(|id| format!("targets/{id}").parse::<Ref>().unwrap());
    prop_oneof![
        8 => select(vec![value!(1), value!(1.0), value!(0), value!("ab"), value!("AB")]),
        6 => select(NUMBERS.concat()),
        7 => text().prop_map(OwnedValue::String),
        1 => text().prop_map(OwnedValue::Symbol),
        1 => any::<bool>().prop_map(OwnedValue::Bool),
        1 => vec(select(vec![0, 1, 255]), 0..3).prop_map(OwnedValue::Blob),
        1 => prop_oneof![target().prop_map_into(), target().prop_map(|to| to.downgrade().into())],
        1 => select(vec![value!(null), value!(f64::NAN)]),
2 => vec(prop_oneof![select(NUMBERS.concat()), select(vec![value!(1), value!(null), value!("AB"), value!([1])])], 0..3).prop_map(OwnedValue::Array),
    ]
    .boxed()
}

fn entry() -> BoxedStrategy<OwnedValue> {
    let tags = prop_oneof![9 => vec(scalar(), 0..4).prop_map(OwnedValue::Array), 1 => scalar()];
    let field = || option::weighted(0.85, scalar());
    let entry = (field(), field(), field(), option::weighted(0.85, tags));
    let entry = entry.prop_map(|(a, b, c, tags)| {
        let fields = [("a", a), ("b", b), ("in", c.map(|c| value!({"c": c}))), ("tags", tags)];
        let fields = fields.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        OwnedValue::Dict(fields.collect())
    });
    entry.boxed()
}

fn collation() -> impl Strategy<Value = Collation> {
    use Collation::*;
    prop_oneof![5 => Just(Exact), 1 => Just(Caseless), 2 => Just(Folded)]
}

fn path() -> impl Strategy<Value = &'static str> {
    select(vec!["a", "a", "a", "b", "b", "in.c"])
}

fn word_paths() -> impl Strategy<Value = Vec<&'static str>> {
    select(vec![vec![""], vec![""], vec!["a", "tags"], vec!["tags", "a"], vec!["b"]])
}

fn definition() -> impl Strategy<Value = Definition> {
    let paths = prop_oneof![
        3 => prop_oneof![3 => path(), 1 => Just("tags")].prop_map(|path| vec![path]),
        2 => subsequence(vec!["a", "b", "tags"], 2).prop_shuffle(),
        1 => subsequence(vec!["a", "b", "in.c", "tags"], 2..=3).prop_shuffle(),
    ];
    let flags = (vec(prop::bool::weighted(0.25), 3), prop::bool::weighted(0.2));
    let plain = (paths, flags, collation());
    let plain = plain.prop_map(|(paths, (descents, is_unique), collation)| {
        let parts = paths.into_iter().zip(descents).collect();
        Definition { parts, is_words: false, is_unique, collation }
    });
    let words = word_paths().prop_map(|paths| {
        let parts = paths.into_iter().map(|path| (path, false)).collect();
        Definition { parts, is_words: true, is_unique: false, collation: Collation::Folded }
    });
    prop_oneof![6 => plain, 1 => words]
}

fn condition() -> impl Strategy<Value = Condition> {
    let joined = comparison().prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            1 => inner.clone().prop_map(|one| Condition::Not(Box::new(one))),
            1 => vec(inner.clone(), 0..3).prop_map(Condition::All),
            3 => vec(inner, 0..4).prop_map(Condition::Any),
        ]
    });
    prop_oneof![5 => comparison(), 1 => joined]
}

fn comparison() -> impl Strategy<Value = Condition> {
    let bound = || {
        let closed = scalar().prop_map(Bound::Included);
        let open = scalar().prop_map(Bound::Excluded);
        prop_oneof![1 => closed, 1 => open, 2 => Just(Bound::Unbounded)]
    };
    let tags = || vec(scalar(), 0..3);
    prop_oneof![
        6 => (path(), scalar()).prop_map(|(path, value)| Condition::Equal(path, value)),
        1 => (path(), scalar()).prop_map(|(path, value)| Condition::Unequal(path, value)),
        7 => (path(), bound(), bound()).prop_map(|(path, low, high)| Condition::Range(path, low, high)),
        2 => (path(), scalar()).prop_map(|(path, value)| Condition::Prefix(path, value)),
        2 => tags().prop_map(Condition::HasAll),
        2 => tags().prop_map(Condition::HasAny),
        1 => tags().prop_map(Condition::HasNone),
        1 => tags().prop_map(Condition::HasExactly),
        3 => (word_paths(), text(), any::<bool>())
            .prop_map(|(paths, text, is_whole)| Condition::Words { paths, text, is_whole }),
        1 => (select(vec!["", "a", "tags"]), text()).prop_map(|(path, text)| Condition::Contains(path, text)),
        1 => path().prop_map(Condition::KeyIsNoString),
        1 => Just(Condition::IdIsOdd),
        2 => (path(), vec(scalar(), 0..4)).prop_map(|(path, values)| Condition::In(path, values)),
        2 => prop_oneof![
            scalar().prop_map(|value| Condition::Unequal("a", value)),
            (bound(), bound()).prop_map(|(low, high)| Condition::Range("a", low, high)),
            scalar().prop_map(|value| Condition::Prefix("a", value)),
        ].prop_map(|one| Condition::SomeTag(Box::new(one))),
    ]
}

fn search() -> BoxedStrategy<Search> {
    let key = || (path(), prop::bool::weighted(0.4));
    let order = prop_oneof![2 => Just(Order::Id), 3 => vec(key(), 1).prop_map(Order::Paths), 1 => vec(key(), 2..4).prop_map(Order::Paths)];
    let conditions = prop_oneof![3 => vec(condition(), 0..3), 1 => vec(condition(), 1..4)];
    let limit = option::weighted(0.25, 0..12_u64);
    let search = (conditions, collation(), order, any::<bool>(), limit);
    let search = search.prop_map(|(conditions, collation, order, is_reversed, limit)| Search {
        conditions,
        collation,
        order,
        is_reversed,
        limit,
    });
    search.boxed()
}

#[derive(Clone, Debug)]
pub enum Move {
    By(i64),
    Seek(Vec<OwnedValue>, u64),
    SeekEntry(Pick),
    Reset,
    ResetToEnd,
    CarryOnInClone,
}

#[derive(Clone, Debug)]
pub struct Question {
    pub soup: usize,
    pub search: Search,
    /// Replaces the search's order, if the soup has an index.
    pub walked_index: Option<Pick>,
    pub moves: Vec<Move>,
}

/// Mostly the first.
fn soup() -> impl Strategy<Value = usize> {
    prop::bool::weighted(0.1).prop_map(usize::from)
}

fn question() -> BoxedStrategy<Question> {
    let step = prop_oneof![
        6 => (-2..=2_i64).prop_map(Move::By),
        3 => (-30..30_i64).prop_map(Move::By),
        3 => (vec(scalar(), 1..3), 0..80_u64).prop_map(|(key, id)| Move::Seek(key, id)),
        2 => any::<Pick>().prop_map(Move::SeekEntry),
        2 => select(vec![Move::Reset, Move::ResetToEnd, Move::ResetToEnd, Move::CarryOnInClone]),
    ];
    (soup(), search(), option::weighted(0.25, any::<Pick>()), vec(step, 0..8))
        .prop_map(|(soup, search, walked_index, moves)| Question {
            soup,
            search,
            walked_index,
            moves,
        })
        .boxed()
}

#[derive(Clone, Debug)]
pub enum Edit {
    Replace(OwnedValue),
    Set(&'static str, OwnedValue),
    Unset(&'static str),
    /// Pushes, inserts, sets or removes one of the tags, by the number.
    Tag(u8, Pick, OwnedValue),
    Update(OwnedValue),
    Remove,
    Move,
}

#[derive(Clone, Debug)]
pub enum Action {
    Add(Vec<OwnedValue>),
    Import(Vec<OwnedValue>),
    Upsert(OwnedValue),
    Reinstate(Pick, OwnedValue),
    Edit(Pick, Edit),
    RemoveWhere(Search),
    Clear,
    KeepTimes(bool),
    AddIndex(Definition),
    DropIndex(Pick),
}

#[derive(Clone, Debug)]
pub enum Change {
    Act(usize, Action),
    Ask(Vec<Question>),
    Savepoint { changes: Vec<Change>, is_kept: bool },
}

fn change() -> BoxedStrategy<Change> {
    let top_path = || select(vec!["a", "b", "tags"]);
    let edit = prop_oneof![
        2 => entry().prop_map(Edit::Replace),
        2 => (top_path(), scalar()).prop_map(|(path, value)| Edit::Set(path, value)),
        1 => top_path().prop_map(Edit::Unset),
        4 => (0..4_u8, any::<Pick>(), scalar()).prop_map(|(how, pick, tag)| Edit::Tag(how, pick, tag)),
        1 => entry().prop_map(Edit::Update),
        2 => Just(Edit::Remove),
        1 => Just(Edit::Move),
    ];
    let action = prop_oneof![
        12 => vec(entry(), 1..25).prop_map(Action::Add),
        4 => vec(entry(), 0..10).prop_map(Action::Import),
        4 => entry().prop_map(Action::Upsert),
        4 => (any::<Pick>(), entry()).prop_map(|(pick, entry)| Action::Reinstate(pick, entry)),
        30 => (any::<Pick>(), edit).prop_map(|(pick, edit)| Action::Edit(pick, edit)),
        5 => search().prop_map(Action::RemoveWhere),
        1 => Just(Action::Clear),
        1 => any::<bool>().prop_map(Action::KeepTimes),
        6 => definition().prop_map(Action::AddIndex),
        2 => any::<Pick>().prop_map(Action::DropIndex),
    ];
    let leaf = prop_oneof![
        7 => (soup(), action).prop_map(|(soup, action)| Change::Act(soup, action)),
        1 => vec(question(), 1..5).prop_map(Change::Ask),
    ];
    let or_savepoint = |inner: BoxedStrategy<Change>| {
        let savepoint = (vec(inner.clone(), 0..5), any::<bool>())
            .prop_map(|(changes, is_kept)| Change::Savepoint { changes, is_kept });
        prop_oneof![7 => inner, 1 => savepoint].boxed()
    };
    or_savepoint(or_savepoint(leaf.boxed()))
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Commit,
    Defer,
    CollectPages,
    Abort,
    Reopen,
    Compact,
}

#[derive(Clone, Debug)]
pub struct History {
    pub page_size: u32,
    pub is_subscribed: bool,
    /// Each with the questions that are asked after it.
    pub transactions: Vec<(Vec<Change>, Ending, Vec<Question>)>,
}

pub fn history() -> impl Strategy<Value = History> {
    use Ending::*;
    let ending = select(vec![Commit, Commit, Commit, Defer, CollectPages, Abort, Reopen, Compact]);
    let transactions = vec((vec(change(), 1..9), ending, vec(question(), 0..14)), 1..12);
    let start = (vec(definition(), 0..7), vec(entry(), 0..60));
    (select(vec![256, 1024, 8192]), any::<bool>(), start, transactions).prop_map(
        |(page_size, is_subscribed, (indexes, entries), mut transactions)| {
            let actions = indexes.into_iter().map(Action::AddIndex).chain([Action::Add(entries)]);
            let changes = actions.map(|action| Change::Act(0, action)).collect();
            transactions.insert(0, (changes, Commit, Vec::new()));
            History { page_size, is_subscribed, transactions }
        },
    )
}
