//! A codec is known by what it does, so a change to it is noticed whatever it is called.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_with::{DurationMilliSeconds, DurationSeconds, serde_as};
use smolsoup::{Object, OwnedValue, Ref, Steps, Store, value};

use super::{assert_refused, foreign, loaded, object, store_of};

fn new_year() -> Timestamp {
    "2026-01-01T00:00:00Z".parse().unwrap()
}

object! {
    struct Seconds {
        #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
        at: Timestamp,
    }
    struct Millis {
        #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
        at: Timestamp,
    }
}

#[test]
fn a_time_in_another_unit_takes_a_step_that_changes_it() {
    let store = store_of(&[Seconds { at: new_year() }]);
    assert_refused(store.declare::<Millis>("items"), "`at` is decoded in another way: 1 was");
    let idle = Steps::new().step(1, |_, _| Ok(()));
    assert_refused(store.declare_with::<Millis>("items", &idle), "no step has changed its values");

    let scaling = Steps::new().step(1, |item, _| {
        let seconds = item.get("at").and_then(OwnedValue::as_i64).ok_or("no time")?;
        Ok(_ = item.insert("at", seconds * 1000))
    });
    store.declare_with::<Millis>("items", &scaling).unwrap();
    assert_eq!(loaded::<Millis>(&store), [Millis { at: new_year() }]);
}

#[test]
fn a_step_can_say_that_values_are_right_in_their_new_meaning() {
    let store = store_of(&[Seconds { at: new_year() }]);
    store.declare_with::<Millis>("items", &Steps::new().keep_field(1, "at")).unwrap();
    assert_eq!(loaded::<Millis>(&store)[0].at.as_millisecond(), new_year().as_second());
}

#[test]
fn the_same_codec_from_another_crate_takes_no_step() {
    object! {
        struct Chrono {
            #[serde(with = "time::serde::timestamp")]
            at: time::OffsetDateTime,
        }
    }
    let store = store_of(&[Seconds { at: new_year() }]);
    store.declare::<Chrono>("items").unwrap();
    assert_eq!(loaded::<Chrono>(&store)[0].at.year(), 2026);
}

#[test]
fn one_serde_as_is_told_from_another() {
    macro_rules! timer {
        ($name:ident, $codec:literal) => {
            #[derive(Debug, Serialize, Deserialize, Object)]
            struct $name {
                #[serde(with = $codec)]
                lasts: Option<Duration>,
            }
        };
    }
    timer!(Old, "serde_with::As::<Option<DurationSeconds>>");
    timer!(New, "serde_with::As::<Option<DurationMilliSeconds>>");
    #[serde_as]
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Same {
        #[serde_as(as = "Option<DurationSeconds>")]
        lasts: Option<Duration>,
    }
    let store = store_of(&[Old { lasts: Some(Duration::from_secs(90)) }]);
    assert_refused(store.declare::<New>("items"), "`lasts` is decoded in another way");
    store.declare::<Same>("items").unwrap();
}

#[test]
fn a_codec_inside_a_struct_with_no_derive_is_watched_too() {
    foreign! {
        struct OldLimits {
            name: String,
            #[serde(with = "serde_with::As::<DurationSeconds>")]
            wait: Duration,
        }
        struct NewLimits {
            name: String,
            #[serde(with = "serde_with::As::<DurationMilliSeconds>")]
            wait: Duration,
        }
        struct MoreLimits {
            tries: Option<u8>,
            name: String,
            #[serde(with = "serde_with::As::<DurationSeconds>")]
            wait: Duration,
        }
    }
    object! {
        struct Old { limits: OldLimits }
        struct New { limits: NewLimits }
        struct More { limits: MoreLimits }
    }
    let store =
        store_of(&[Old { limits: OldLimits { name: "a".into(), wait: Duration::from_secs(5) } }]);
    assert_refused(store.declare::<New>("items"), "`limits.wait` is decoded in another way");
    store.declare::<More>("items").unwrap();
}

#[test]
fn a_format_of_a_codecs_own_is_known_by_what_it_writes() {
    macro_rules! date_format {
        ($module:ident, $format:literal) => {
            mod $module {
                use super::*;

                pub fn serialize<S: Serializer>(
                    date: &jiff::civil::Date,
                    to: S,
                ) -> Result<S::Ok, S::Error> {
                    to.collect_str(&date.strftime($format))
                }

                pub fn deserialize<'de, D: Deserializer<'de>>(
                    from: D,
                ) -> Result<jiff::civil::Date, D::Error> {
                    jiff::civil::Date::strptime($format, String::deserialize(from)?)
                        .map_err(serde::de::Error::custom)
                }
            }
        };
    }
    date_format!(day_first, "%d/%m/%Y");
    date_format!(month_first, "%m/%d/%Y");
    date_format!(renamed, "%d/%m/%Y");
    object! {
        struct Old { #[serde(with = "day_first")] on: jiff::civil::Date }
        struct New { #[serde(with = "month_first")] on: jiff::civil::Date }
        struct Same { #[serde(with = "renamed")] on: jiff::civil::Date }
    }
    let store = store_of(&[Old { on: jiff::civil::date(2026, 3, 4) }]);
    assert_refused(store.declare::<New>("items"), "`on` is decoded in another way");
    store.declare::<Same>("items").unwrap();
}

#[test]
fn a_float_is_not_narrowed_without_a_step_and_is_found_as_it_loads_once_widened() {
    object! {
        struct Wide { x: f64 }
        struct Narrow { x: f32 }
    }
    let store = store_of(&[Wide { x: 1e300 }]);
    assert_refused(store.declare::<Narrow>("items"), "`x` was an f64, and is now an f32");
    let idle = Steps::new().step(1, |_, _| Ok(()));
    assert_refused(store.declare_with::<Narrow>("items", &idle), "expected a number that fits f32");
    let view = store.read().unwrap();
    assert_refused(view.load(view.soup::<Narrow>("items").unwrap().reference(1)), "expected f32");

    let store = store_of(&[Narrow { x: 0.1 }]);
    let items = store.declare::<Wide>("items").unwrap();
    let x = loaded::<Wide>(&store)[0].x;
    assert_eq!(
        (x, store.read().unwrap().query(items).eq("x", x).count().unwrap()),
        (f64::from(0.1_f32), 1)
    );
}

#[test]
fn a_reference_to_another_struct_takes_a_step_and_one_to_a_renamed_struct_does_not() {
    object! {
        struct Person { name: String }
        struct Human { name: String }
        struct Firm { name: String }
        struct Old { owner: Ref<Person> }
        struct New { owner: Ref<Firm> }
        struct Renamed { owner: Ref<Human> }
    }
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let people = tx.declare("people").unwrap();
    let items = tx.declare("items").unwrap();
    let owner = tx.add(people, &Person { name: "Ada".into() }).unwrap();
    tx.add(items, &Old { owner }).unwrap();
    assert_refused(
        tx.declare::<New>("items"),
        "`owner` led to a `Person`, and now leads to a `Firm`",
    );

    tx.declare::<Firm>("firms").unwrap();
    let idle = Steps::new().step(1, |_, _| Ok(()));
    assert_refused(tx.declare_with::<New>("items", &idle), "found one to a `Person`");
    tx.declare::<Human>("people").unwrap();
    tx.declare::<Renamed>("items").unwrap();
}

#[test]
fn a_default_is_made_at_each_write_and_one_from_the_clock_only_by_the_program() {
    use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
    static DAYS_PASSED: AtomicI64 = AtomicI64::new(0);
    fn today() -> jiff::civil::Date {
        let now =
            Timestamp::now() + jiff::SignedDuration::from_hours(24 * DAYS_PASSED.load(Relaxed));
        jiff::tz::Offset::UTC.to_datetime(now).date()
    }
    object! {
        struct Note {
            title: String,
            #[serde(default = "today")]
            written: jiff::civil::Date,
        }
    }
    let site = crate::fixtures::Site::new();
    let store = site.open();
    let notes = store.declare::<Note>("items").unwrap().untyped();
    let first_day = today();
    DAYS_PASSED.store(30, Relaxed);
    let mut tx = store.write().unwrap();
    tx.add(notes, &value!({"title": "a"})).unwrap();
    tx.commit().unwrap();
    assert!(loaded::<Note>(&store)[0].written > first_day.tomorrow().unwrap());

    let mut other_program = site.open().write().unwrap();
    assert_refused(
        other_program.add(notes, &value!({"title": "b"})),
        "at written: this field is missing",
    );
}

/// `time::Date` as it is with `serde-human-readable`, which the other tests must not have.
#[derive(Clone, Debug, PartialEq)]
struct ReadableDate(time::Date);

impl Serialize for ReadableDate {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for ReadableDate {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        // The feature changes only this: it asks for any value, and its visitor takes both forms.
        let either = OwnedValue::deserialize(from)?;
        let heap = smolsoup::heap::Heap::from_value(&either).map_err(serde::de::Error::custom)?;
        heap.root().decode().map(Self).map_err(serde::de::Error::custom)
    }
}

#[test]
fn dates_that_a_cargo_feature_writes_in_another_way_still_compare_and_stay_unique() {
    object! {
        struct Old { #[soup(unique)] on: time::Date }
        struct New { #[soup(unique)] on: ReadableDate }
    }
    let on = time::Date::from_ordinal_date(2026, 40).unwrap();
    let store = store_of(&[Old { on }]);
    let items = store.declare::<New>("items").unwrap();
    let mut tx = store.write().unwrap();
    assert_eq!(
        tx.query(items).matching(New::fields().on().eq(ReadableDate(on))).ids().unwrap(),
        [1]
    );
    assert_refused(
        tx.add(items, &New { on: ReadableDate(on) }),
        "the unique index \"on\" already has",
    );
}

#[test]
fn a_codec_that_panics_on_a_probe_can_still_be_declared() {
    fn number<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
        Ok(String::deserialize(from)?.parse().unwrap())
    }
    fn text<S: Serializer>(number: &u32, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(number)
    }
    object! {
        struct Careless {
            #[serde(serialize_with = "text", deserialize_with = "number")]
            count: u32,
        }
    }
    assert_eq!(loaded::<Careless>(&store_of(&[Careless { count: 7 }])), [Careless { count: 7 }]);
}

#[test]
fn a_codec_that_does_not_read_back_what_it_was_given_is_applied_once() {
    fn quoted<S: Serializer>(text: &str, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("<{text}>"))
    }
    object! {
        struct Quoting {
            #[serde(serialize_with = "quoted")]
            text: String,
        }
    }
    assert_eq!(loaded::<Quoting>(&store_of(&[Quoting { text: "a".into() }]))[0].text, "<a>");
}

#[test]
fn a_step_for_another_field_does_not_hide_a_number_that_would_be_rounded_or_misread() {
    object! {
        struct Plain<T> { x: T, z: Option<u8> }
        struct Timed {
            #[serde(with = "serde_with::As::<DurationMilliSeconds>")]
            x: Duration,
            z: Option<u8>,
        }
    }
    let other = || Steps::new().add_field(1, "z", 0);
    let floats = store_of(&[Plain { x: 0.5, z: None }, Plain { x: 1_234_567.89, z: None }]);
    assert_refused(
        floats.declare_with::<Plain<f32>>("items", &other()),
        "which would round 1234567.89",
    );
    floats.declare_with::<Plain<f32>>("items", &other().keep_field(1, "x")).unwrap();

    let integers = store_of(&[Plain { x: (1_u64 << 53) + 1, z: None }]);
    assert_refused(integers.declare_with::<Plain<f64>>("items", &other()), "which would round");
    assert_refused(
        integers.declare_with::<Plain<rust_decimal::Decimal>>("items", &other()),
        "no step has changed",
    );
    assert_refused(
        integers.declare_with::<Timed>("items", &other()),
        "now decodes, and no step has changed",
    );

    let keys = [("1".to_string(), 1_u8), ("01".to_string(), 2)];
    let maps = store_of(&[Plain { x: BTreeMap::from(keys), z: None }]);
    assert_refused(
        maps.declare::<Plain<BTreeMap<u32, u8>>>("items"),
        "`x` has a key that was a string",
    );
    assert_refused(
        maps.declare_with::<Plain<BTreeMap<u32, u8>>>("items", &other()),
        "at x: expected a key that is an integer in its usual form, found \"01\"",
    );
}

#[test]
fn a_codec_for_a_map_or_a_list_in_text_is_told_from_another() {
    use serde_with::formats::{CommaSeparator, SemicolonSeparator};
    use serde_with::{Same, StringWithSeparator};
    object! {
        struct Old {
            #[serde(with = "serde_with::As::<BTreeMap<Same, DurationSeconds>>")]
            laps: BTreeMap<u8, Duration>,
            #[serde(with = "serde_with::As::<StringWithSeparator<CommaSeparator, String>>")]
            tags: Vec<String>,
        }
        struct OtherUnit {
            #[serde(with = "serde_with::As::<BTreeMap<Same, DurationMilliSeconds>>")]
            laps: BTreeMap<u8, Duration>,
            #[serde(with = "serde_with::As::<StringWithSeparator<CommaSeparator, String>>")]
            tags: Vec<String>,
        }
        struct OtherSeparator {
            #[serde(with = "serde_with::As::<BTreeMap<Same, DurationSeconds>>")]
            laps: BTreeMap<u8, Duration>,
            #[serde(with = "serde_with::As::<StringWithSeparator<SemicolonSeparator, String>>")]
            tags: Vec<String>,
        }
    }
    let store = store_of::<Old>(&[]);
    assert_refused(store.declare::<OtherUnit>("items"), "`laps` is decoded in another way");
    assert_refused(store.declare::<OtherSeparator>("items"), "`tags` is decoded in another way");
}

#[test]
fn a_query_on_a_field_with_a_codec_goes_by_the_codec_or_is_refused() -> smolsoup::Result<()> {
    use serde_with::DisplayFromStr;
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Day(jiff::civil::Date);
    impl std::fmt::Display for Day {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            self.0.strftime("%d.%m.%Y").fmt(f)
        }
    }
    impl std::str::FromStr for Day {
        type Err = jiff::Error;

        fn from_str(text: &str) -> Result<Self, jiff::Error> {
            jiff::civil::Date::strptime("%d.%m.%Y", text).map(Self)
        }
    }
    object! {
        struct Call {
            #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
            at: Timestamp,
            #[serde(with = "serde_with::As::<DurationMilliSeconds>")]
            took: Duration,
            #[serde(with = "serde_with::As::<DisplayFromStr>")]
            day: Day,
            #[serde(with = "time::serde::rfc2822")]
            sent: time::OffsetDateTime,
        }
    }
    let day = Day(jiff::civil::date(2026, 3, 4));
    let sent = time::OffsetDateTime::UNIX_EPOCH;
    let call = Call { at: new_year(), took: Duration::from_millis(1201), day: day.clone(), sent };
    let view = store_of(&[call.clone(), call]).read()?;
    let all = || view.query(view.soup::<Call>("items").unwrap());
    let c = Call::fields();
    assert_eq!(all().sum::<Duration>(c.took())?, Duration::from_millis(2402));
    assert_eq!(all().sum::<u64>(c.took())?, 2402);
    assert_eq!((all().max(c.at())?, all().distinct(c.at())?), (Some(new_year()), vec![new_year()]));
    assert_eq!(all().eq(c.day(), day).count()?, 2);
    assert_refused(all().gt("at", "2020-01-01T00:00:00Z").count(), "expected an integer");
    assert_refused(all().gt("took[duration]", "PT10S").count(), "expected an integer");
    assert_refused(
        all().eq("sent", "1970-01-01T00:00:00Z").count(),
        "`sent[text]` compares the text",
    );
    Ok(())
}
