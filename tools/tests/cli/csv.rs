//! CSV and TSV, as programs and spreadsheets save them.

use serde::{Deserialize, Serialize};
use smolsoup::Object;

use crate::sandbox::{Sandbox, assert_says, data};

const CLEAN: &str = "name,zip,price,count\nZoë,01234,1.5,3\n\"Smith, \"\"J\"\"\",98101,1200,\n";
const ENTRIES: &str = r#"{"name":"Zoë","zip":"01234","price":1.5,"count":3}
{"name":"Smith, \"J\"","zip":"98101","price":1200.0,"count":null}
"#;

fn imported(bytes: impl AsRef<[u8]>, options: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.save("in.csv", bytes);
    sandbox.run(&format!("import s t in.csv {options}")).ok();
    sandbox.run("export s t").ok()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, phrases: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.save("in.csv", bytes);
    sandbox.run("import s t in.csv").fails(1, phrases);
    assert_eq!(sandbox.files(), ["in.csv"]);
}

#[test]
fn a_column_is_numeric_only_if_every_cell_is() {
    assert_eq!(imported(CLEAN, ""), ENTRIES);
    assert_eq!(
        imported("id,n,odd,on\n12345678901234567890123,-7,1,true\n1,0,1e,FALSE\n", ""),
        "{\"id\":\"12345678901234567890123\",\"n\":-7,\"odd\":\"1\",\"on\":true}\n\
         {\"id\":\"1\",\"n\":0,\"odd\":\"1e\",\"on\":false}\n"
    );
    assert_eq!(imported("n\n7\n", "--text n"), "{\"n\":\"7\"}\n");
}

#[test]
fn the_cell_that_keeps_a_column_of_numbers_as_text_is_named() {
    let said = Sandbox::new().pipe("import s t - --format csv", "n,name\n1,a\nn/a,b\n3,4\n").stderr;
    assert_says(&said, &[r#"line 3: the column "n" has "n/a""#]);
    assert!(!said.contains("name"), "{said}");
    assert_eq!(imported("n;m\n\u{2212}7,5;\u{2212}2\n", ""), "{\"n\":-7.5,\"m\":-2}\n");
}

#[test]
fn a_file_as_a_spreadsheet_saves_it_gives_the_same_entries() {
    let european = "name;zip;price;count\nZoë;01234;1,5;3\n\"Smith, \"\"J\"\"\";98101;1200;\n";
    let utf16 = format!("\u{feff}{}", european.replace(';', "\t").replace("1,5", "1.5"));
    for saved in [
        format!("\u{feff}{CLEAN}").into_bytes(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', ",,\n").into(),
        format!(",,,\n\n{}\n,,,\n", CLEAN.replace("3\n", "3\n,,,\n")).into(),
        CLEAN.trim_end().into(),
        european.into(),
        format!("sep=;\r\n{european}").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(imported(&saved, ""), ENTRIES, "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn what_is_ambiguous_is_named_with_the_option_that_settles_it() {
    for title in ["Prices in March\n", "Prices in March,,,\n"] {
        assert_refused(format!("{title}{CLEAN}"), &["title", "--skip 1"]);
        assert_eq!(imported(format!("{title}{CLEAN}"), "--skip 1"), ENTRIES);
    }
    assert_refused(format!("Prices\nin March\n\n{CLEAN}"), &["line 4", "--skip 3"]);
    assert_refused("a;b\nx;1,234\n", &["line 2", "\"1,234\"", "--decimal"]);
    assert_eq!(imported("a;b\nx;1,234\n", "--decimal comma"), "{\"a\":\"x\",\"b\":1.234}\n");
    assert_refused(b"name\nZo\xeb\n", &["--encoding"]);
    assert_eq!(imported(b"name\nZo\xeb\n", "--encoding windows-1252"), "{\"name\":\"Zoë\"}\n");
    assert_refused("a,b\n1,\"x\n2,y\n", &["line 2", "quot"]);
    for short in ["a,b\n\"1\n\",2\n\n3\n4,5\n", "a,b\n1,2\n\n\n3"] {
        assert_refused(short, &["line 5", "1 cell", "header in line 1"]);
        assert_refused(short.replace('\n', "\r\n"), &["line 5", "1 cell", "header in line 1"]);
    }
    assert_refused("a,a\n1,2\n", &["two columns are named \"a\""]);
    assert_eq!(imported("1,x\n", "--no-header"), "{\"column1\":1,\"column2\":\"x\"}\n");
}

#[test]
fn a_cell_like_a_formula_is_exported_as_text_and_comes_back_as_it_was() {
    let json =
        "{\"=key\":\"=1+1\",\"n\":-2}\n{\"=key\":\"'@x\",\"n\":3}\n{\"=key\":\"-a\",\"n\":null}\n";
    let sandbox = Sandbox::with_entries(json);
    let csv = sandbox.run("export s t --format csv").ok();
    assert_eq!(Vec::from_iter(csv.lines()), ["'=key,n", "'=1+1,-2", "''@x,3", "'-a,"]);
    assert_eq!(sandbox.run("sql s 'SELECT * FROM t' --format csv").ok(), csv);
    sandbox.pipe("import s back - --format csv", csv).ok();
    assert_eq!(sandbox.run("export s back").ok(), json);
}

#[test]
fn rows_are_linked_and_upserted_by_keys_of_either_type() {
    let sandbox = Sandbox::new();
    sandbox.save("places.tsv", "zip\tname\n01234\tEast\n98101\tWest\n");
    sandbox.run("import s places places.tsv").ok();
    let import =
        "import s people - --format csv --upsert id --link place=places:zip --link boss=people:id";
    sandbox.pipe(import, "id,place,boss\n10,98101,20\n20,98101,\n").ok();
    sandbox.pipe(import, "id,place,boss\n20,01234,\n30,,10\n").ok();
    assert_eq!(sandbox.run("get s people/3 boss.boss.place.name").ok(), "\"East\"\n");
    assert_eq!(sandbox.run("query s people --count").ok(), "3\n");
    sandbox.pipe(import, "id,place,boss\n40,55555,\n").fails(1, &["55555"]);
    let partial = "import s people - --format csv --upsert id";
    sandbox.pipe(partial, "id,name\n10,Ada\n").fails(1, &["no column \"place\"", "erase"]);
}

#[test]
fn a_declared_soup_gives_the_types_of_the_columns() {
    #[derive(Serialize, Deserialize, Object)]
    struct Item {
        code: String,
        count: u8,
        price: f64,
        note: Option<String>,
        #[serde(default)]
        tags: Vec<String>,
    }
    let sandbox = Sandbox::new();
    sandbox.write(|tx| tx.declare::<Item>("t").map(drop));
    let import = "import s t - --format csv";
    sandbox.pipe(import, "code,count,price,note,tags\n7,007,2,,\n8,1,0.5,9,\"[\"\"a\"\"]\"\n").ok();
    assert_eq!(
        sandbox.run("export s t").ok(),
        "{\"code\":\"7\",\"count\":7,\"price\":2.0,\"note\":null,\"tags\":[]}\n\
         {\"code\":\"8\",\"count\":1,\"price\":0.5,\"note\":\"9\",\"tags\":[\"a\"]}\n"
    );
    sandbox.pipe(import, "code,count,price\nx,1,1\ny,300,1\n").fails(1, &["line 3", "count"]);
    assert_eq!(sandbox.run("query s t --count").ok(), "2\n");
}

#[test]
#[ignore = "needs the public data"]
fn data_real_tables_come_back_from_their_export() {
    for (file, format, rows) in [
        ("airports.csv", "csv", 3376),
        ("seattle-weather.csv", "csv", 1461),
        ("unemployment.tsv", "tsv", 3218),
    ] {
        let sandbox = Sandbox::new();
        sandbox.save(file, std::fs::read(data("tables").join(file)).unwrap());
        sandbox.run(&format!("import s t {file}")).ok();
        let entries = sandbox.run("export s t").ok();
        assert_eq!(entries.lines().count(), rows, "{file}");
        let exported = sandbox.run(&format!("export s t --format {format}")).ok();
        sandbox.pipe(&format!("import s back - --format {format}"), exported).ok();
        assert!(sandbox.run("export s back").ok() == entries, "{file}");
        assert_says(&sandbox.run("schema s t").ok(), &["float"]);
    }
}

#[test]
fn a_long_file_keeps_its_order_and_is_refused_at_its_first_bad_row() {
    let row =
        |n: usize| format!("{n},{}\n", "x".repeat(if n.is_multiple_of(700) { 200_000 } else { 1 }));
    let rows = format!("n,text\n{}", String::from_iter((1..=5000).map(row)));
    let sandbox = Sandbox::new();
    sandbox.pipe("import s t - --format csv", &rows).ok();
    assert!(sandbox.run("export s t --format csv").ok() == rows);
    assert_refused(format!("{rows}1\n{rows}2,\"open"), &["line 5002", "1 cell"]);
}
