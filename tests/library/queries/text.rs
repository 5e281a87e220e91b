//! Searching and folding find what a reader of the language expects.

use smolsoup::{Index, Query, value};

use super::samples::{store_of, with_and_without};

/// For each search, exactly these of `texts` are found.
#[track_caller]
fn assert_finds(texts: &[&str], searches: &[(&str, &[&str])]) {
    let values: Vec<_> = texts.iter().map(|&text| value!(text)).collect();
    with_and_without(&values, &[Index::words()], |view, things| {
        for (search, expected) in searches {
            let found = view
                .query(things)
                .words(search)
                .iter()
                .map(|entry| entry.unwrap().as_str().unwrap());
            assert_eq!(found.collect::<Vec<_>>(), *expected, "{search}");
        }
    });
}

#[test]
fn a_search_with_no_words_matches_nothing() {
    let (store, things) = store_of(&[value!("pizza →"), value!("soup")], &[Index::words()]);
    let mut tx = store.write().unwrap();
    for text in ["→", "", " ", "?!", "\u{301}", "_"] {
        assert_eq!(tx.remove_where(&Query::on(things).words(text)).unwrap(), 0);
        assert_eq!(tx.remove_where(&Query::on(things).whole_words(text)).unwrap(), 0);
    }
    assert_eq!(tx.query(things).folded().contains("", "\u{AD}").count().unwrap(), 0);
    assert_eq!(tx.query(things).folded().prefix("", "\u{AD}").count().unwrap(), 0);
}

#[test]
fn scripts_without_spaces_match_in_order_and_inside_compounds() {
    assert_finds(
        &[
            "海边的晚上",
            "我住在上海市",
            "晚上，海很静",
            "北京大学",
            "大学在北京，京大不在",
            "新iPhone 手机",
        ],
        &[
            ("上海", &["我住在上海市"]),
            ("市", &["我住在上海市"]),
            ("海", &["海边的晚上", "我住在上海市", "晚上，海很静"]),
            ("北京大学", &["北京大学"]),
            ("北京 大学", &["北京大学", "大学在北京，京大不在"]),
            ("iphone手机", &["新iPhone 手机"]),
        ],
    );
    assert_finds(
        &["アイスコーヒーを飲む", "ｺｰﾋｰ", "ヒーコー", "3月5日", "5月3日", "かき", "かぎ"],
        &[
            ("コーヒー", &["アイスコーヒーを飲む", "ｺｰﾋｰ"]),
            ("3月", &["3月5日"]),
            ("かき", &["かき"]),
        ],
    );
    assert_finds(&["ฉันกินข้าวผัด", "วาข้", "ข่าววันนี้"], &[("ข้าว", &["ฉันกินข้าวผัด"]), ("ข่าว", &["ข่าววันนี้"])]);
}

#[test]
fn a_search_reaches_letters_that_unicode_does_not_take_apart() {
    assert_finds(
        &[
            "Łódź",
            "Tromsø",
            "Đà Nẵng",
            "Diyarbakır",
            "İstanbul",
            "Œuvre",
            "Þór",
            "Donau\u{AD}schiff",
            "мой дом",
            "мои дома",
        ],
        &[
            ("lodz", &["Łódź"]),
            ("tromso", &["Tromsø"]),
            ("da nang", &["Đà Nẵng"]),
            ("DIYARBAKIR", &["Diyarbakır"]),
            ("istanbul", &["İstanbul"]),
            ("oeuvre", &["Œuvre"]),
            ("thor", &["Þór"]),
            ("donauschiff", &["Donau\u{AD}schiff"]),
            ("мой", &["мой дом"]),
            ("мои", &["мои дома"]),
        ],
    );
}

fn are_equal(narrow: fn(Query<'static>) -> Query<'static>, (a, b): (&str, &str)) -> bool {
    let (store, things) = store_of(&[value!(a)], &[]);
    narrow(Query::on(things).eq("", b)).run(&store.read().unwrap()).count().unwrap() == 1
}

#[test]
fn folding_leaves_different_letters_and_signs_different() {
    let different = [
        ("мой", "мои"),
        ("ї", "і"),
        ("ў", "у"),
        ("ќ", "к"),
        ("a≠b", "a=b"),
        ("∉", "∈"),
        ("≮", "<"),
        ("10³", "103"),
        ("か", "が"),
        ("कल", "काल"),
        ("ज़", "ज"),
        ("سئل", "سيل"),
    ];
    different.into_iter().for_each(|pair| assert!(!are_equal(Query::folded, pair), "{pair:?}"));
    let same = [
        ("ёлка", "ЕЛКА"),
        ("за́мок", "замок"),
        ("и\u{306}", "Й"),
        ("m²", "M2"),
        ("ﬁn", "FIN"),
        ("ＡＢ", "ab"),
        ("שָׁלוֹם", "שלום"),
        ("أَحْمَد", "احمد"),
        ("کتاب", "كتاب"),
        ("=\u{338}", "≠"),
    ];
    same.into_iter().for_each(|pair| assert!(are_equal(Query::folded, pair), "{pair:?}"));
}

#[test]
fn ignoring_case_ignores_nothing_else() {
    for pair in [("PEÑA", "peña"), ("ΟΔΟΣ", "οδος"), ("E\u{301}", "é")] {
        assert!(are_equal(Query::caseless, pair), "{pair:?}");
    }
    for pair in [("peña", "pena"), ("Łódź", "lodz"), ("m²", "m2"), ("ı", "i")] {
        assert!(!are_equal(Query::caseless, pair), "{pair:?}");
    }
}

#[test]
fn an_emoji_is_a_word_and_a_snippet_marks_only_the_match() {
    let texts = [
        "repot the 🌵 today",
        "repot the fern",
        "👍🏽🌵",
        "アイスコーヒーを飲む",
        "ｱｲｽｺｰﾋｰ",
        "我在上海工作",
    ];
    with_and_without(&texts.map(|text| value!({"text": text})), &[Index::words()], |view, soup| {
        let marked = |text| {
            let hits = view.query(soup).search(text).order_by("text").hits().unwrap();
            Vec::from_iter(hits.iter().map(|hit| hit.snippet(20).unwrap().to_string()))
        };
        assert_eq!(marked("🌵 repot"), ["[repot] the [🌵] today"]);
        assert_eq!(marked("👍"), ["[👍🏽]🌵"]);
        assert_eq!(view.query(soup).words("🌵").ids().unwrap(), [1, 3]);
        assert_eq!(marked("アイス"), ["[アイス]コーヒーを飲む", "[ｱｲｽ]ｺｰﾋｰ"]);
        assert_eq!(marked("海"), ["我在上[海]工作"]);
    });
}
