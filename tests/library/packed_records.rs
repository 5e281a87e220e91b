//! Dicts read the same however they are packed, and packing pays for itself.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use smolsoup::heap::Heap;
use smolsoup::{
    Aggregate, Item, OwnedValue, Path, Ref, Soup, Store, Transaction, Value, View, value,
};

use crate::fixtures::{Site, assert_sound, fill, key, pages_of, person, temporary};

/// What a field usually holds.
enum Kind {
    Bool,
    Int {
        low: i64,
        span: i64,
    },
    Rising {
        step: i64,
    },
    Decimal {
        scale: i32,
        span: i64,
    },
    F32,
    F64,
    /// One of so many texts, which are up to so long.
    Text {
        choices: u64,
        len: usize,
    },
    Symbol,
    Entry,
    Loose,
    Weak,
    Array(Box<Kind>, usize),
    Dict(Vec<(String, Kind)>),
    Optional(Box<Kind>),
}

impl Kind {
    fn random(rng: &mut Rng, depth: usize) -> Self {
        match rng.u8(..if depth < 6 { 20 } else { 14 }) {
            0 => Self::Bool,
            1 | 2 => Self::Int { low: rng.i64(..) >> rng.u32(2..64), span: 1 << rng.u32(..34) },
            3 => Self::Rising { step: rng.i64(-9..9) << rng.u32(..24) },
            4 | 5 => Self::Decimal { scale: rng.i32(0..9), span: 1 << rng.u32(..26) },
            6 if rng.bool() => Self::F32,
            6 => Self::F64,
            7..=10 => Self::Text { choices: 1 << rng.u32(..20), len: 1 << rng.u32(..8) },
            11 => Self::Entry,
            12 => Self::Loose,
            13 if rng.bool() => Self::Symbol,
            13 => Self::Weak,
            14 | 15 => Self::Array(Self::random(rng, depth + 5).into(), 1 << rng.u32(..6)),
            16 | 17 => Self::dict(rng, depth + 1, 4),
            _ => Self::Optional(Self::random(rng, depth + 1).into()),
        }
    }

    fn dict(rng: &mut Rng, depth: usize, most_keys: usize) -> Self {
        // Long keys that differ only past their digests.
        let name = if rng.bool() { "k" } else { "a long key " };
        let len = rng.usize(most_keys.div_ceil(2)..=most_keys);
        let field = |n| (format!("{name}{n}"), Self::random(rng, depth));
        Self::Dict((0..len).map(field).collect())
    }
}

struct Maker {
    rng: Rng,
    count: i64,
    /// One value in so many is not of its field's kind.
    strays: u32,
    soup: Soup,
    loose: Vec<Ref>,
}

impl Maker {
    fn value(&mut self, kind: &Kind) -> OwnedValue {
        let rng = &mut self.rng;
        if rng.u32(..self.strays) == 0 {
            return self.stray();
        }
        match kind {
            Kind::Bool => rng.bool().into(),
            Kind::Int { low, span } => (low + rng.i64(0..*span)).into(),
            Kind::Rising { step } => (self.count * step).into(),
            Kind::Decimal { scale, span } => {
                (rng.i64(-span / 4..*span) as f64 / 10_f64.powi(*scale)).into()
            }
            Kind::F32 => OwnedValue::F32(rng.f32()),
            Kind::F64 => rng.f64().into(),
            Kind::Text { choices, len } => {
                let rng = &mut Rng::with_seed(rng.u64(..*choices));
                let letters =
                    (0..rng.usize(..=*len)).filter_map(|_| rng.choice(['a', 'b', 'é', '\0']));
                String::from_iter(letters).into()
            }
            Kind::Symbol => OwnedValue::Symbol(format!("symbol {}", rng.u8(..3))),
            Kind::Entry => OwnedValue::Ref(self.soup.reference(rng.u64(1..=self.count as u64))),
            Kind::Loose => OwnedValue::Ref(self.loose[rng.usize(..self.loose.len())]),
            Kind::Weak => OwnedValue::Weak(self.loose[0].downgrade()),
            Kind::Array(element, most) => {
                OwnedValue::Array((0..rng.usize(..=*most)).map(|_| self.value(element)).collect())
            }
            Kind::Dict(fields) => OwnedValue::Dict(
                fields.iter().map(|(key, kind)| (key.clone(), self.value(kind))).collect(),
            ),
            Kind::Optional(_) if rng.bool() => OwnedValue::Null,
            Kind::Optional(kind) => self.value(kind),
        }
    }

    fn stray(&mut self) -> OwnedValue {
        let edges = value!([
            null,
            Some(None::<u8>),
            -0.0,
            0.0,
            8_388_607.0,
            -838_860.8,
            1e300,
            (1 << 30),
            (-(1 << 30)),
            i64::MIN,
            u64::MAX,
            "",
            "abc",
            [],
            {},
            [1, 2],
            {"k0": 1},
        ]);
        let OwnedValue::Array(edges) = edges else { unreachable!() };
        let kind = Kind::random(&mut self.rng, 5);
        if self.rng.bool() { self.value(&kind) } else { self.rng.choice(edges).unwrap() }
    }

    /// Goes down the stored value and its kind, and makes one change to both the entry and the model.
    fn change(
        &mut self,
        tx: &mut Transaction,
        entry: Ref,
        at: Path,
        model: &mut OwnedValue,
        kind: &Kind,
    ) {
        let choice = self.rng.u8(..10);
        match (model, kind) {
            (model, Kind::Optional(kind)) if choice > 1 => self.change(tx, entry, at, model, kind),
            (OwnedValue::Dict(fields), Kind::Dict(kinds)) if choice > 0 && !fields.is_empty() => {
                let position = self.rng.usize(..fields.len());
                let at = at.key(&fields[position].0);
                match kinds.iter().find(|(key, _)| *key == fields[position].0) {
                    Some((_, kind)) if choice > 1 => {
                        self.change(tx, entry, at, &mut fields[position].1, kind);
                    }
                    _ => {
                        assert!(tx.remove_at(entry, &at).unwrap());
                        assert!(!tx.remove_at(entry, &at).unwrap());
                        fields.remove(position);
                    }
                }
            }
            (OwnedValue::Array(elements), Kind::Array(kind, _)) if choice > 2 => {
                let index = self.rng.usize(..=elements.len());
                if index == elements.len() {
                    elements.push(self.value(kind));
                    tx.push(entry, &at, &elements[index]).unwrap();
                } else if choice > 5 {
                    self.change(tx, entry, at.index(index), &mut elements[index], kind);
                } else {
                    elements.remove(index);
                    assert!(tx.remove_at(entry, at.index(index)).unwrap());
                }
            }
            (model, kind) => {
                *model = self.value(kind);
                tx.set(entry, &at, &*model).unwrap();
            }
        }
    }
}

/// Exact, where `==` takes -0.0 for 0.0.
fn shown(value: &OwnedValue) -> String {
    format!("{value:?}")
}

fn paths_of(kind: &Kind, at: Path, paths: &mut Vec<Path>) {
    match kind {
        Kind::Dict(fields) => {
            for (key, kind) in fields {
                paths_of(kind, at.clone().key(key), paths);
            }
            paths.push(at.clone().key("a long key that is missing"));
        }
        Kind::Array(element, _) => paths_of(element, at.clone().index(1), paths),
        Kind::Optional(kind) => return paths_of(kind, at, paths),
        _ => {}
    }
    paths.push(at);
}

fn in_model<'m>(model: &'m OwnedValue, path: &Path) -> Option<&'m OwnedValue> {
    path.steps().try_fold(model, |value, step| match (step, value) {
        (smolsoup::Step::Key(key), _) => value.get(key),
        (smolsoup::Step::Index(index), OwnedValue::Array(elements)) => elements.get(index),
        _ => None,
    })
}

fn read(value: Value<'_>) -> Option<String> {
    (!value.is_missing()).then(|| shown(&value.decode().unwrap()))
}

fn assert_holds(view: &View, soup: Soup, model: &BTreeMap<u64, OwnedValue>, paths: &[Path]) {
    assert_eq!(view.query(soup).count().unwrap(), model.len() as u64);
    for (&id, expected) in model {
        let entry = view.entry(soup.reference(id)).unwrap().value();
        for path in paths {
            let expected = in_model(expected, path).map(shown);
            assert_eq!(read(entry.get(path)), expected, "{path} of {id}");
            assert_eq!(read(path.steps().fold(entry, Value::get)), expected, "{path} of {id}");
        }
    }
    // A query has its own way to a field, and remembers what it has found for a value.
    for path in paths {
        let texts = model.values().filter_map(|entry| match in_model(entry, path)? {
            OwnedValue::String(text) => Some(text),
            _ => None,
        });
        let has_links = |entry: &OwnedValue| {
            let starts = (0..path.steps().len()).map(|len| path.steps().take(len).collect());
            starts.into_iter().any(|start| {
                matches!(in_model(entry, &start), Some(OwnedValue::Ref(_) | OwnedValue::Weak(_)))
            })
        };
        if let Some(text) = texts.clone().next_back().filter(|_| !model.values().any(has_links)) {
            let found = view.query(soup).eq(path, text).count().unwrap();
            assert_eq!(found, texts.filter(|own| *own == text).count() as u64, "{path}");
        }
    }
}

/// Gives the layouts that the store has had, as `dump` shows them.
fn run_history(seed: u64) -> BTreeSet<String> {
    let mut rng = Rng::with_seed(seed);
    let site = Site::with_page_size(4096 << rng.u32(..7))
        .with_key(key().filter(|_| seed.is_multiple_of(5)));
    let mut store = site.open();
    let most_keys = rng.usize(1..14) * if seed.is_multiple_of(9) { 9 } else { 1 };
    let kind = Kind::dict(&mut rng, if most_keys > 14 { 5 } else { 0 }, most_keys);
    let mut paths = Vec::new();
    paths_of(&kind, Path::new(), &mut paths);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    let loose = Vec::from_iter((0..300).map(|n| tx.add_loose(&value!(n)).unwrap()));
    tx.set_root("loose", &loose).unwrap();
    tx.commit().unwrap();

    let strays = 1 << rng.u32(4..16);
    let mut maker = Maker { rng: rng.fork(), count: 0, strays, soup, loose };
    let mut model = BTreeMap::new();
    let mut layouts = BTreeSet::new();
    for round in 0..5 {
        let before = store.read().unwrap();
        let old_model = model.clone();
        let mut tx = store.write().unwrap();
        for _ in 0..rng.usize(..if round == 0 { 500 } else { 100 }) {
            maker.count += 1;
            let value = maker.value(&kind);
            if rng.u8(..40) == 0 {
                // What is undone may have had a layout of its own.
                let mut savepoint = tx.savepoint();
                for _ in 0..rng.usize(..40) {
                    savepoint.add(soup, &maker.value(&kind)).unwrap();
                }
            }
            model.insert(tx.add(soup, &value).unwrap().id(), value);
        }
        for _ in 0..rng.usize(..80) {
            let Some(id) = rng.choice(Vec::from_iter(model.keys().copied())) else { break };
            let entry = soup.reference(id);
            let value = model.get_mut(&id).unwrap();
            match rng.u8(..10) {
                0 => assert_eq!(tx.remove(entry).unwrap(), model.remove(&id).is_some()),
                1 => {
                    *value = maker.value(&kind);
                    tx.update(entry, |stored| *stored = value.clone()).unwrap();
                }
                _ => maker.change(&mut tx, entry, Path::new(), value, &kind),
            }
        }
        assert_holds(&tx, soup, &model, &paths);
        if rng.bool() { tx.commit() } else { tx.commit_and_compact() }.unwrap();
        let diff = before.diff(&store.read().unwrap()).unwrap();
        let ids = BTreeSet::from_iter(old_model.keys().chain(model.keys()));
        let differs = |id: &&u64| old_model.get(id).map(shown) != model.get(id).map(shown);
        let expected = ids.into_iter().filter(differs).map(|&id| Item::Object(soup.reference(id)));
        assert_eq!(
            Vec::from_iter(diff.iter().map(|own| own.unwrap().item)),
            Vec::from_iter(expected)
        );
        if rng.u8(..4) == 0 {
            let mut tx = store.write().unwrap();
            tx.revert(&diff).unwrap();
            assert_holds(&tx, soup, &old_model, &paths);
        }
        drop((before, diff));
        store.close().unwrap();
        if rng.u8(..4) == 0 {
            smolsoup::CopyOptions::new().files(site.options.clone()).compact(&site.path).unwrap();
        }
        // The first reads of a page verify only what they reach.
        store = site.open();
        let snapshot = store.read().unwrap();
        for (&id, expected) in model.iter().rev().step_by(37) {
            let entry = snapshot.entry(soup.reference(id)).unwrap();
            assert_eq!(read(entry.value()), Some(shown(expected)));
        }
        assert_holds(&snapshot, soup, &model, &paths);
        assert_sound(&store);
        layouts.extend(contents_of(&store, "layout"));
    }

    // Only records keep the loose objects alive now.
    let mut tx = store.write().unwrap();
    tx.remove_root("loose").unwrap();
    tx.collect().unwrap();
    let mut held = BTreeSet::new();
    model.values().for_each(|value| find_references(value, &mut held));
    held.retain(|reference| maker.loose.contains(reference));
    assert_eq!(BTreeSet::from_iter(tx.loose_objects().map(|own| own.unwrap().reference())), held);
    layouts
}

fn find_references(value: &OwnedValue, found: &mut BTreeSet<Ref>) {
    match value {
        OwnedValue::Ref(reference) => _ = found.insert(*reference),
        OwnedValue::Array(elements) => elements.iter().for_each(|own| find_references(own, found)),
        OwnedValue::Dict(fields) => fields.iter().for_each(|(_, own)| find_references(own, found)),
        _ => {}
    }
}

/// Of the live blocks of one kind.
fn contents_of(store: &Store, kind: &str) -> Vec<String> {
    let snapshot = store.read().unwrap();
    let blocks = (0..snapshot.pages().len()).flat_map(|page| snapshot.page_blocks(page).unwrap());
    blocks.filter(|block| block.is_live && block.kind == kind).map(|block| block.contents).collect()
}

#[test]
fn any_dict_reads_the_same_under_every_representation_through_changes_and_collections() {
    let cases = std::env::var("PROPTEST_CASES").map_or(40, |text| text.parse().unwrap());
    let layouts = BTreeSet::from_iter((0..cases).flat_map(|seed| {
        println!("seed {seed}");
        run_history(seed)
    }));
    let representations = [
        "-bit boolean",
        "-bit integer",
        "-bit decimal",
        "-bit reference",
        "-bit shared string",
        "reference]",
        "shared string]",
        ": text",
        ": i64",
        ": f64",
        ": f32",
        ": word",
        ": {",
        "text or null",
        "} or null",
    ];
    for wanted in representations {
        assert!(layouts.iter().any(|layout| layout.contains(wanted)), "none has {wanted:?}");
    }
}

#[test]
fn a_layout_widens_for_a_value_that_does_not_fit_and_a_collection_narrows_it() {
    let store = temporary(1 << 20);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    for n in 0..300 {
        tx.add(soup, &value!({"n": if n == 100 { 1_000_000 } else { n % 10 }})).unwrap();
    }
    tx.commit().unwrap();
    let widths = [r#"{"n": 4-bit integer}"#, r#"{"n": 20-bit integer}"#];
    assert_eq!(contents_of(&store, "layout"), widths);

    let mut tx = store.write().unwrap();
    tx.remove(soup.reference(101)).unwrap();
    tx.commit_and_compact().unwrap();
    assert_eq!(contents_of(&store, "layout"), widths[..1]);
}

#[test]
fn a_change_that_fits_keeps_a_record_packed_and_any_other_unpacks_it() {
    let store = temporary(1 << 20);
    let (_, people) = fill(&store, 500);
    let records = contents_of(&store, "record").len();
    assert!(records > 400);
    for (path, value, unpacked) in
        [("age", value!(50), 0), ("address.zip", value!(10_400), 0), ("age", value!(1_000_000), 1)]
    {
        let mut tx = store.write().unwrap();
        tx.set(people[450], path, &value).unwrap();
        tx.commit().unwrap();
        assert_eq!(contents_of(&store, "record").len(), records - unpacked, "{path}");
    }
}

/// The bytes of some values as dicts of words, and as the entries of a soup. Both have a word for each.
fn bytes_as_words_and_as_entries(values: impl Iterator<Item = OwnedValue>) -> [usize; 2] {
    let values = Vec::from_iter(values);
    let store = temporary(smolsoup::DEFAULT_PAGE_SIZE);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    for value in &values {
        tx.add(soup, value).unwrap();
    }
    tx.commit().unwrap();
    let pages = pages_of(&store.read().unwrap(), soup);
    let entries = pages.iter().map(|page| page.used_bytes as usize).sum();
    [Heap::from_value(&values).unwrap().used_bytes(), entries]
}

#[test]
fn regular_dicts_take_a_quarter_less_when_they_are_packed() {
    let [words, packed] = bytes_as_words_and_as_entries((0..5000).map(person));
    assert!(packed < words * 3 / 4, "{packed} of {words}");
}

#[test]
fn dicts_that_pack_badly_take_at_most_a_hundredth_more() {
    let rng = &mut Rng::with_seed(1);
    let mut makers: [&mut dyn FnMut(&mut Rng) -> OwnedValue; 4] = [
        // Fields that change their type, and that are often missing.
        &mut |rng| value!({"a": rng.choice([value!(1), value!("one"), value!([])]), "b": [1]}),
        &mut |rng| {
            let keys = (0..12).filter(|_| rng.bool());
            OwnedValue::Dict(keys.map(|n| (format!("key {n}"), n.into())).collect())
        },
        // Long texts, and many texts that each come a few times.
        &mut |rng| value!({"text": format!("{:0200}", rng.u32(..)), "other": [0.5]}),
        &mut |rng| value!({"text": format!("{:030}", rng.u32(..3000)), "other": [0.5]}),
    ];
    for (case, make) in makers.iter_mut().enumerate() {
        let [words, packed] = bytes_as_words_and_as_entries((0..18_000).map(|_| make(rng)));
        assert!(packed <= words + words / 100, "case {case}: {packed} against {words}");
    }
}

#[test]
fn a_new_entry_is_packed_whatever_else_it_holds() {
    let store = temporary(1 << 20);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    let first = tx.add(soup, &value!(0)).unwrap();
    let entry = |n: u32| {
        let many_texts = Vec::from_iter((0..400).map(|own| format!("text {own} of {n}")));
        let references = OwnedValue::Pairs(vec![(first.into(), first.into())]);
        let nested = value!([[{"deep": ["a", first]}], {"deep": []}]);
        value!({"n": n, "long": "x".repeat(5000), "pairs": references, "nested": nested, "many": many_texts, "last": "z"})
    };
    let entries = Vec::from_iter((0..100).map(|n| tx.add(soup, &entry(n)).unwrap()));
    tx.commit().unwrap();

    let snapshot = store.read().unwrap();
    for (n, reference) in (0..).zip(entries) {
        assert_eq!(snapshot.load(reference).unwrap(), Some(entry(n)));
    }
    assert!(contents_of(&store, "record").len() > 50);
    assert_sound(&store);
}

#[test]
fn a_value_that_fails_half_way_leaves_nothing_for_the_next() {
    let store = temporary(1 << 20);
    let (people, _) = fill(&store, 100);
    let mut tx = store.write().unwrap();
    let mut added = Vec::new();
    for n in 0..100 {
        let unwritable = (person(n), std::sync::Mutex::new(0));
        _ = std::panic::catch_unwind(|| {
            let _held = unwritable.1.lock();
            std::panic::resume_unwind(Box::new("serde refuses a poisoned mutex"))
        });
        assert!(tx.add(people.cast(), &unwritable).is_err());
        added.push(tx.add(people, &person(n)).unwrap());
    }
    for (n, reference) in (0..).zip(added) {
        assert_eq!(tx.load(reference).unwrap(), Some(person(n)));
    }
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn an_entry_whose_neighbours_have_another_layout_is_read_by_its_own() {
    let store = temporary(1 << 20);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    let entry = |n: u64| match n % 3 {
        0 => value!({"a": n % 7, "b": n}),
        1 => value!({"b": n, "a": 1000 + n % 7}),
        _ => value!(n),
    };
    let entries = Vec::from_iter((0..2000).map(|n| tx.add(soup, &entry(n)).unwrap()));
    tx.commit().unwrap();

    // A page starts to guess only once it has been read often.
    let snapshot = store.read().unwrap();
    let path = Path::new().key("a");
    for (n, reference) in (0..).zip(entries) {
        let found = snapshot.entry(reference).unwrap();
        assert_eq!(read(found.get(&path)), entry(n).get("a").map(shown));
        assert_eq!(found.load().unwrap(), entry(n));
    }
}

#[test]
fn a_sum_of_packed_decimals_is_exact_and_whole_ones_count_as_integers() {
    let store = temporary(1 << 20);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    for n in 0..1000 {
        tx.add(soup, &value!({"price": f64::from(n - 300) / 10.0, "whole": f64::from(n * 1001)}))
            .unwrap();
    }
    let sums = [Aggregate::sum("price"), Aggregate::sum("whole")];
    let totals = tx.query(soup).aggregate(sums).unwrap();
    assert_eq!(totals.value::<OwnedValue>(0).unwrap(), value!(19_950.0));
    assert_eq!(totals.value::<OwnedValue>(1).unwrap(), value!(499_999_500));
}

#[test]
fn records_keep_their_values_and_references_when_a_collection_gives_them_other_layouts() {
    let store = temporary(1 << 20);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    let loose = Vec::from_iter((0..600).map(|n| tx.add_loose(&value!(n)).unwrap()));
    // Without the first entries, each range starts elsewhere, the shared strings move, and `late` has no nulls.
    let entry = |n: usize| {
        let rng = &mut Rng::with_seed(n as u64);
        let tags = Vec::from_iter((0..n % 4).map(|_| format!("tag {}", rng.u8(..9))));
        let inner = (!n.is_multiple_of(5))
            .then(|| value!({"text": format!("text {n}"), "held": loose[n % 600]}));
        value!({
            "n": n,
            "price": f64::from(rng.u16(..)) / 100.0,
            "shared": format!("a text that is shared {}", rng.u8(..7)),
            "late": (n >= 300 || n.is_multiple_of(2)).then(|| format!("late {n}")),
            "tags": tags,
            "links": [loose[n / 4], loose[n / 5]],
            "inner": inner,
            "word": [n, 1],
            "float": rng.f64(),
        })
    };
    let entries = Vec::from_iter((0..2000).map(|n| tx.add(soup, &entry(n)).unwrap()));
    tx.commit().unwrap();

    for removed in [0..1, 1..300, 300..1500] {
        let mut tx = store.write().unwrap();
        for &reference in &entries[removed.clone()] {
            assert!(tx.remove(reference).unwrap());
        }
        tx.commit_and_compact().unwrap();
        let snapshot = store.read().unwrap();
        for (n, &reference) in entries.iter().enumerate().skip(removed.end) {
            assert_eq!(snapshot.load(reference).unwrap(), Some(entry(n)));
        }
        assert!(contents_of(&store, "record").len() > (entries.len() - removed.end) / 2);
        assert_sound(&store);
    }
}

#[test]
fn entries_are_packed_again_soon_after_a_run_that_no_layout_serves() {
    let store = temporary(1 << 20);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    for n in 0..500 {
        tx.add(soup, &value!({"numbers": [n, 1]})).unwrap();
    }
    for n in 0..500 {
        tx.add(soup, &value!({"n": n % 10})).unwrap();
    }
    tx.commit().unwrap();
    assert!((450..500).contains(&contents_of(&store, "record").len()));
}

#[test]
fn a_scan_finds_a_field_in_each_of_many_layouts_that_take_turns() {
    let store = temporary(1 << 20);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    let rng = &mut Rng::with_seed(1);
    let mut count = 0;
    let mut sum = 0;
    for _ in 0..10_000 {
        let shape = rng.i64(0..50);
        let n = 100 * shape + rng.i64(0..10);
        let own = (format!("key {shape}"), value!(1));
        let wanted = ("inner".to_string(), value!({"is": true, "n": n}));
        let fields = match shape % 4 {
            0 => vec![own],
            1 => vec![own, ("inner".to_string(), value!({"other": n}))],
            2 => vec![own, wanted],
            _ => vec![wanted, own],
        };
        if shape % 4 > 1 {
            count += 1;
            sum += n;
        }
        tx.add(soup, &OwnedValue::Dict(fields)).unwrap();
    }
    assert_eq!(tx.query(soup).eq("inner.is", true).count().unwrap(), count);
    let totals = tx.query(soup).aggregate([Aggregate::sum("inner.n")]).unwrap();
    assert_eq!(totals.value::<OwnedValue>(0).unwrap(), value!(sum));
    tx.commit().unwrap();
    assert!(contents_of(&store, "layout").len() >= 50);
}
