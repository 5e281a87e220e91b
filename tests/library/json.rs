//! JSON comes out as it went in, and bad JSON is refused by line, column and cause.

use std::io::{self, Read};

use smolsoup::heap::Heap;
use smolsoup::{Dialect, Error, Path, Result, Soup, Split, Store};

fn round_trip(json: &str) -> String {
    Heap::from_json(json).unwrap().root().to_json().unwrap()
}

fn import(input: impl Read, split: Split<'_>) -> Result<Vec<String>> {
    let store = Store::temporary()?;
    let mut tx = store.write()?;
    let soup: Soup = tx.soup("s")?;
    let result = tx.import_json(soup, input, split, Dialect::Plain);
    assert_eq!(tx.count(soup)?, *result.as_ref().unwrap_or(&0), "all or none");
    result?;
    tx.entries(soup).map(|entry| entry?.to_json()).collect()
}

#[test]
fn values_are_kept_exactly() {
    let long_integer = format!("-{}", "1234567890".repeat(1000));
    let unchanged = [
        r#"{"z":1,"a":2,"":3,"a\u0000b":"c\u0000d"}"#,
        "[0,-0,0.0,-0.0,1.0,1,0.1,5e-324,1.7976931348623157e+308]",
        "[9223372036854775807,9223372036854775808,-9223372036854775808,-9223372036854775809]",
        r#"["é😀","\"\\\n","\u001b[31m\u007f\u009b"]"#,
        r##"{"$ref":"#/definitions/x"}"##,
        &long_integer,
    ];
    for json in unchanged {
        assert_eq!(round_trip(json), json);
    }
    assert_eq!(round_trip(r#" [1E2, "\ud83d\ude00\/"] "#), r#"[100.0,"😀/"]"#);
}

#[test]
fn a_repeated_key_keeps_its_first_place_and_its_last_value() {
    let repeated = r#"{"a":[1],"b":2,"a":3,"c":4,"a":"last one"}"#;
    let kept = r#"{"a":"last one","b":2,"c":4}"#;
    assert_eq!(
        round_trip(&format!("[{repeated},{repeated},{repeated}]")),
        format!("[{kept},{kept},{kept}]")
    );
}

#[test]
fn bad_json_is_refused_with_its_place_and_cause() {
    let cases: [(&[u8], u64, u64, &str); 16] = [
        (b"{\"a\": 1\n \"b\": 2}", 2, 2, "expected `,` or `}`"),
        (b"[1, 2,]", 1, 7, "comma"),
        (b"[1, // one\n 2]", 1, 5, "comment"),
        (b"[NaN]", 1, 2, "NaN"),
        (b"[-Infinity]", 1, 3, "infinity"),
        (b"[007]", 1, 3, "needless 0"),
        (b"[1.]", 1, 4, "a digit"),
        (b"[1e999]", 1, 2, "limit is 1.8e308"),
        ("[\"é\", tru]".as_bytes(), 1, 7, "`tru`"),
        (b"[\"caf\xe9\"]", 1, 6, "not UTF-8"),
        (b"[\"\\ud800x\"]", 1, 9, "surrogate"),
        (b"[\"a\tb\"]", 1, 4, "control character"),
        (b"{'a': 1}", 1, 2, "double quotes"),
        (b"[[1]", 1, 5, "the end of the input"),
        (b"\"open", 1, 6, "no closing quote"),
        (b"[1]\n[2]", 2, 1, "Split::Whole"),
    ];
    for (json, expected_line, expected_column, expected_cause) in cases {
        let Err(Error::Json { line, column, cause }) = import(json, Split::Auto) else {
            panic!("{} was accepted", json.escape_ascii());
        };
        assert!(cause.contains(expected_cause), "{cause}");
        assert_eq!((line, column), (expected_line, expected_column), "{cause}");
    }
}

#[test]
fn nesting_is_refused_past_512() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(round_trip(&nested(512)), nested(512));
    assert!(Heap::from_json(nested(513)).unwrap_err().to_string().contains("limit of 512 levels"));
    assert!(
        import(io::repeat(b'['), Split::Whole)
            .unwrap_err()
            .to_string()
            .contains("limit of 512 levels")
    );
}

#[test]
fn an_endless_string_is_refused_at_the_size_limit() {
    let error = import(b"\"".chain(io::repeat(b'x')), Split::Whole).unwrap_err();
    assert!(error.to_string().contains("limit of 512 MiB"), "{error}");
}

#[test]
fn tokens_and_places_are_right_wherever_a_read_ends() {
    let line = r#"{"text":"é\n\"😀","n":-12.5e+100,"big":123456789012345678901,"yes":true}"#;
    for padding in 0..line.len() {
        let text = " ".repeat(padding) + &format!("{line}\r\n").repeat(80);
        let expected = line.replace("12.5e+100", "1.25e+101");
        assert_eq!(import(text.as_bytes(), Split::Auto).unwrap(), vec![expected; 80]);
        let error = import((text + "  ?").as_bytes(), Split::Auto).unwrap_err();
        assert!(matches!(error, Error::Json { line: 81, column: 3, .. }), "{error}");
    }
}

#[test]
fn input_is_split_as_asked() {
    let path: Path = "data[1].rows".parse().unwrap();
    let nested = r#"{"skip":[1,{"rows":[0]}],"data":[7,{"a":1,"rows":[1,[2]],"z":{}},8],"end":1}"#;
    let cases = [
        ("\u{FEFF}[1, [2]]", Split::Auto, vec!["1", "[2]"]),
        ("1 {}{}\n\n\"a\"", Split::Auto, vec!["1", "{}", "{}", "\"a\""]),
        ("[1]\n[2]", Split::Whole, vec!["[1]", "[2]"]),
        (" [ ] ", Split::Auto, vec![]),
        (nested, Split::At(&path), vec!["1", "[2]"]),
    ];
    for (text, split, entries) in cases {
        assert_eq!(import(text.as_bytes(), split).unwrap(), entries);
    }
    let refusal = |text: &str| import(text.as_bytes(), Split::At(&path)).unwrap_err().to_string();
    assert!(refusal(r#"{"data":[0]}"#).contains("there is no `[1]`"));
    assert!(refusal(r#"{"data":[0,{"rows":{}}]}"#).contains("expected an array at `data[1].rows`"));
    assert!(refusal(r#"{"data":[0,{"rows":[1],"rows":[2]}]}"#).contains("repeated"));
}

#[test]
fn a_failing_reader_imports_nothing_even_between_values() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("unplugged"))
        }
    }
    for good in ["1\n2\n", "12", "[1, 2", "[1, 2]"] {
        assert!(
            matches!(import(good.as_bytes().chain(Broken), Split::Auto), Err(Error::Io(_))),
            "{good}"
        );
    }
}

#[test]
fn a_decimal_of_any_length_is_read_and_stored_as_the_nearest_float() {
    let mut rng = fastrand::Rng::with_seed(0);
    let digits = |rng: &mut fastrand::Rng| {
        // Halfway between two floats, or near it, is where rounding twice would show.
        let halfway = (rng.u64(1 << 52..1 << 53) * 2 + 1) * 5_u64.pow(rng.u32(..4));
        [rng.u64(..) >> rng.u32(..64), halfway, halfway + 1][rng.usize(..3)].to_string()
    };
    for _ in 0..100_000 {
        let digits = format!("{:0>1$}", digits(&mut rng), rng.usize(2..20));
        let (whole, fraction) = digits
            .split_at(digits.len() - 1 - rng.usize(..digits.len() - 1) % [4, 99][rng.usize(..2)]);
        let text =
            format!("{}{}.{fraction}", ["", "-"][rng.usize(..2)], whole.parse::<u64>().unwrap());
        let heap = Heap::from_json(format!(r#"{{"x":{text}}}"#)).unwrap();
        let read = heap.root().get("x").as_f64().unwrap();
        assert_eq!(read.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
    }
}
