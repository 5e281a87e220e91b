//! Paths parse, print, and never give another field's value.

use proptest::collection::vec;
use proptest::prelude::*;
use smolsoup::heap::Heap;
use smolsoup::{Error, Path, Store, value};

use crate::strategies::seeded;

#[test]
fn the_documented_forms_parse() {
    let cases = [
        ("", Path::new()),
        ("address.zip", Path::new().key("address").key("zip")),
        ("tags[0]", Path::new().key("tags").index(0)),
        ("US Gross", Path::new().key("US Gross")),
        (r#"["a.b"].c"#, Path::new().key("a.b").key("c")),
        (r#"[1][""]"#, Path::new().index(1).key("")),
    ];
    for (text, path) in cases {
        assert_eq!((text.parse::<Path>().unwrap(), path.to_string()), (path, text.to_string()));
    }
    for text in
        [".a", "a.", "a..b", "a[", "a[-1]", "a[0]b", "a]", r#"["a"#, "[99999999999999999999]"]
    {
        assert!(matches!(text.parse::<Path>(), Err(Error::BadPath { .. })), "{text}");
    }
}

#[test]
fn one_path_serves_dicts_whose_keys_are_in_other_places() {
    let near = r#"{"long key one":1,"long key two":2}"#;
    let far = r#"{"long key two":3,"long key one":4}"#;
    let heap = Heap::from_json(format!("[{near},{near},{far},{far},{near},{{}},7]")).unwrap();
    let path: Path = "long key two".parse().unwrap();
    let found: Vec<_> =
        heap.root().as_array().unwrap().iter().map(|dict| dict.get(&path).as_i64()).collect();
    assert_eq!(found, [Some(2), Some(2), Some(3), Some(3), Some(2), None, None]);
}

#[test]
fn a_path_used_in_an_aborted_transaction_never_gives_another_field() {
    let store = Store::temporary().unwrap();
    let path = Path::new().key("b");
    for (record, expected) in [
        (value!({"a": 1, "b": 2}), Some(2)),
        (value!({"b": 3, "a": 4}), Some(3)),
        (value!({"c": 5, "d": 6}), None),
    ] {
        let mut tx = store.write().unwrap();
        let soup = tx.soup("records").unwrap();
        tx.add(soup, &record).unwrap();
        let shaped = tx.add(soup, &record).unwrap();
        assert_eq!(tx.entry(shaped).unwrap().get(&path).as_i64(), expected);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_path_prints_as_text_that_parses_to_it(steps in vec((any::<bool>(), r#"[a.\[\]"\\\n é]{0,4}"#, any::<usize>()), 0..5)) {
        let path = steps.iter().fold(Path::new(), |path, (is_key, key, index)| {
            if *is_key { path.key(key) } else { path.index(*index) }
        });
        prop_assert_eq!(path.to_string().parse::<Path>()?, path);
    }

    #[test]
    fn any_text_is_a_path_or_an_error(text in r#"[a0.\[\]"\\ué]{0,10}"#) {
        if let Ok(path) = text.parse::<Path>() {
            prop_assert_eq!(path.to_string().parse::<Path>()?, path);
        }
    }
}

/// Twelve entries, each of which lists them all.
fn clique() -> smolsoup::Result<(smolsoup::Transaction, smolsoup::Soup)> {
    let mut tx = smolsoup::Store::temporary()?.write()?;
    let soup: smolsoup::Soup = tx.soup("clique")?;
    let all = Vec::from_iter((1..=12).map(|id| soup.reference(id)));
    for n in 1..=12 {
        tx.add(soup, &smolsoup::value!({"n": n, "all": all.clone()}))?;
    }
    Ok((tx, soup))
}

#[test]
fn a_path_meets_each_object_once_for_each_step() -> smolsoup::Result<()> {
    let (tx, soup) = clique()?;
    let far = "all[*].".repeat(30) + "n";
    assert_eq!(tx.query(soup).eq(&far, 13).count()?, 0);
    assert_eq!(tx.query(soup).eq(&far, 12).count()?, 12);
    assert_eq!(tx.query(soup).max::<u8>(&far)?, Some(12));
    Ok(())
}

#[test]
fn a_sum_counts_each_way_to_a_value_or_is_refused() -> smolsoup::Result<()> {
    let (tx, soup) = clique()?;
    assert_eq!(tx.query(soup).limit(1).sum::<u64>("all[*].all[*].all[*].n")?, 12 * 12 * 78);
    let endless = tx.query(soup).sum::<u64>("all[*].".repeat(30) + "n").unwrap_err();
    assert!(endless.to_string().contains("too many to add up"), "{endless}");
    Ok(())
}

#[test]
fn a_query_goes_through_a_reference_to_a_reference_as_follow_does() -> smolsoup::Result<()> {
    let mut tx = smolsoup::Store::temporary()?.write()?;
    let people: smolsoup::Soup = tx.soup("people")?;
    let aliases: smolsoup::Soup = tx.soup("aliases")?;
    let ada = tx.add(people, &smolsoup::value!({"name": "Ada"}))?;
    let alias = tx.add(aliases, &ada.into())?;
    let ring = tx.add(aliases, &aliases.reference(2).into())?;
    let max = tx.add(people, &smolsoup::value!({"boss": alias}))?;
    tx.add(people, &smolsoup::value!({"boss": ring}))?;
    assert_eq!(tx.follow(tx.entry(max)?.value(), "boss.name")?.as_str(), Some("Ada"));
    for index in [None, Some((people, "boss")), Some((aliases, "name"))] {
        if let Some((soup, path)) = index {
            tx.add_index(soup, smolsoup::Index::on(path))?;
        }
        assert_eq!(tx.query(people).eq("boss.name", "Ada").ids()?, [max.id()]);
    }
    Ok(())
}

#[test]
fn a_chain_of_references_of_any_length_is_followed_and_a_ring_leads_nowhere() -> smolsoup::Result<()>
{
    let mut tx = smolsoup::Store::temporary()?.write()?;
    let things: smolsoup::Soup = tx.soup("things")?;
    let end = tx.add(things, &smolsoup::value!({"n": 2}))?;
    let start = (0..2000).try_fold(end, |next, _| tx.add(things, &next.into()))?;
    let owner = tx.add(things, &smolsoup::value!({"to": start}))?;
    assert_eq!(tx.query(things).eq("to.n", 2).references()?, [owner]);
    tx.replace(end, &things.reference(700).into())?;
    assert!(tx.follow(tx.entry(owner)?.value(), "to.n")?.is_missing());
    Ok(())
}
