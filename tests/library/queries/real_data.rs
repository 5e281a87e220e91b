//! Real records give the answers of a plain filter over serde_json's values.

use serde_json::Value as Json;
use smolsoup::{Index, OwnedValue, Query, Soup, View};

use super::samples::with_and_without;
use crate::fixtures::data_file;

fn owned(records: &[Json]) -> Vec<OwnedValue> {
    records.iter().map(|record| serde_json::from_value(record.clone()).unwrap()).collect()
}

/// Gives the number of results.
#[track_caller]
fn agree(
    query: Query<'_, OwnedValue, &View>,
    all: &[Json],
    plain: impl Fn(&Json) -> bool,
) -> usize {
    let ids = (1..).zip(all).filter(|(_, record)| plain(record)).map(|(id, _)| id);
    let ids: Vec<u64> = ids.collect();
    assert!(!ids.is_empty());
    assert_eq!(query.ids().unwrap(), ids);
    ids.len()
}

#[test]
#[ignore = "needs SMOLSOUP_DATA"]
fn data_movies_give_the_answers_of_a_plain_filter() {
    let all: Vec<Json> = serde_json::from_slice(&data_file("records/movies.json")).unwrap();
    let rating = |movie: &Json| movie["IMDB Rating"].as_f64();
    let indexes = [Index::on("IMDB Rating"), Index::on("Title"), Index::on("Title").descending()];
    with_and_without(&owned(&all), &indexes, |view, movies: Soup| {
        let query = || view.query(movies);
        let is_bad = |movie: &Json| rating(movie).is_some_and(|rating| rating < 3.0);
        assert_eq!(agree(query().lt("IMDB Rating", 3), &all, is_bad), 48);
        let is_early = |movie: &Json| movie["Title"].as_str().is_some_and(|title| title < "B");
        assert_eq!(agree(query().lt("Title", "B"), &all, is_early), 225);
        agree(query().ge("Title", 0), &all, |movie| movie["Title"].is_number());
        agree(query().eq("IMDB Rating", ()), &all, |movie| rating(movie).is_none());
        agree(query().ne("IMDB Rating", 7.0), &all, |movie| rating(movie) != Some(7.0));

        let mut ids: Vec<u64> = (1..=all.len() as u64).collect();
        let rank = |id: &u64| rating(&all[*id as usize - 1]).unwrap_or(f64::INFINITY);
        ids.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        assert_eq!(query().order_by("IMDB Rating").ids().unwrap(), ids);
    });
}

#[test]
#[ignore = "needs SMOLSOUP_DATA"]
fn data_countries_give_the_answers_of_a_plain_filter_in_every_script() {
    let text = data_file("records/countries-small.json");
    let all = serde_json::Deserializer::from_slice(&text).into_iter().map(Result::unwrap);
    let all: Vec<Json> = all.collect();
    let path = |language| format!("translations.{language}.common");
    let indexes = ["jpn", "rus", "fra"].map(|language| Index::on(path(language)));
    let others = [Index::on(path("fra")).folded(), Index::on("borders").each(), Index::words()];
    with_and_without(&owned(&all), &[indexes, others].concat(), |view, countries: Soup| {
        let query = || view.query(countries);
        let name = |country: &Json, language: &str| {
            country["translations"][language]["common"].as_str().map(String::from)
        };
        for (language, start) in [("jpn", "ア"), ("rus", "Се"), ("fra", "É")] {
            agree(query().prefix(path(language), start), &all, |country| {
                name(country, language).is_some_and(|name| name.starts_with(start))
            });
            agree(query().ge(path(language), start), &all, |country| {
                name(country, language).is_some_and(|name| *name >= *start)
            });
        }
        agree(query().prefix(path("fra"), "e").folded(), &all, |country| {
            name(country, "fra").is_some_and(|name| name.starts_with(['E', 'É']))
        });
        agree(query().has("borders", "CHE"), &all, |country| {
            country["borders"].as_array().unwrap().contains(&"CHE".into())
        });
        agree(query().whole_words("ШВЕЙЦАРИЯ"), &all, |country| country["cca3"] == "CHE");
    });
}
