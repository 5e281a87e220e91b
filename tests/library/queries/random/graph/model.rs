//! What paths, traversals, totals and searches mean, over plain values.

use std::collections::{BTreeMap, BTreeSet};

use smolsoup::OwnedValue::{self, Array, F64, Int, Null};
use smolsoup::{Ref, Soup};

/// A soup's name, which is empty for a loose object, and an id.
pub type Name = (String, u64);

pub fn name_of(object: Ref) -> Name {
    (object.to_string().split_once('/').map_or("", |(soup, _)| soup).into(), object.id())
}

#[derive(Clone, Default)]
pub struct Graph(pub BTreeMap<Name, OwnedValue>);

#[derive(Clone, Debug)]
pub enum Condition {
    In(&'static str, Vec<OwnedValue>),
    Unequal(&'static str, OwnedValue),
    Below(&'static str, i64),
    /// One element of `links` meets it, with paths that start there.
    AnyLink(Box<Self>),
    AllLinks(Box<Self>),
    Reached(Walk),
    ReferredBy(Soup, Box<Self>, &'static str),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

#[derive(Clone, Debug)]
pub struct Walk {
    pub starts: Vec<Ref>,
    pub paths: Vec<&'static str>,
    pub is_backward: bool,
    pub depth: Option<u32>,
}

pub fn number(value: &OwnedValue) -> Option<f64> {
    match *value {
        Int(n) => Some(n as f64),
        F64(x) => Some(x),
        _ => None,
    }
}

fn are_equal(a: &OwnedValue, b: &OwnedValue) -> bool {
    a == b || number(a).is_some_and(|a| Some(a) == number(b))
}

fn words(text: &OwnedValue) -> Vec<&str> {
    text.as_str().unwrap_or_default().split_whitespace().collect()
}

impl Graph {
    pub fn entries(&self, soup: Soup) -> impl Iterator<Item = (u64, &OwnedValue)> {
        self.0
            .iter()
            .filter(move |((own, _), _)| own == soup.name())
            .map(|((_, id), entry)| (*id, entry))
    }

    /// Null stands for one that is missing.
    pub fn values<'g>(&'g self, entry: &'g OwnedValue, path: &str) -> Vec<&'g OwnedValue> {
        path.replace("[*]", ".*").split('.').fold(vec![entry], |values, step| {
            let targets = values.into_iter().map(|value| match value {
                OwnedValue::Ref(target) => self.0.get(&name_of(*target)).unwrap_or(&Null),
                other => other,
            });
            let next = targets.flat_map(|value| match (step, value) {
                ("*", Array(all)) => all.iter().collect(),
                ("*", _) => Vec::new(),
                _ => vec![value.get(step).unwrap_or(&Null)],
            });
            next.collect()
        })
    }

    pub fn targets(&self, entry: &OwnedValue, path: &str) -> Vec<Name> {
        let all = self.values(entry, path).into_iter().flat_map(|value| {
            if let Array(all) = value { &all[..] } else { std::slice::from_ref(value) }
        });
        let names = all.filter_map(|value| {
            if let OwnedValue::Ref(target) = value { Some(name_of(*target)) } else { None }
        });
        names.filter(|name| self.0.contains_key(name)).collect()
    }

    /// The fewest steps to each object.
    pub fn reached(&self, walk: &Walk) -> BTreeMap<Name, u32> {
        let mut edges = Vec::new();
        for (name, entry) in &self.0 {
            for target in walk.paths.iter().flat_map(|path| self.targets(entry, path)) {
                edges.push(if walk.is_backward {
                    (target, name.clone())
                } else {
                    (name.clone(), target)
                });
            }
        }
        let mut reached = BTreeMap::new();
        let mut level = BTreeSet::from_iter(walk.starts.iter().copied().map(name_of));
        for steps in 1..=walk.depth.unwrap_or(u32::MAX) {
            level = edges
                .iter()
                .filter(|(from, to)| level.contains(from) && !reached.contains_key(to))
                .map(|(_, to)| to.clone())
                .collect();
            reached.extend(level.iter().map(|name| (name.clone(), steps)));
            if level.is_empty() {
                break;
            }
        }
        reached
    }

    pub fn results(&self, soup: Soup, condition: &Condition) -> BTreeSet<u64> {
        let all = || self.entries(soup).map(|(id, _)| id).collect::<BTreeSet<_>>();
        let own = |names: Vec<Name>| {
            names.into_iter().filter(|name| name.0 == soup.name()).map(|name| name.1).collect()
        };
        match condition {
            Condition::Reached(walk) => own(self.reached(walk).into_keys().collect()),
            Condition::ReferredBy(holders, wanted, path) => {
                let ids = self.results(*holders, wanted).into_iter();
                own(ids
                    .flat_map(|id| self.targets(&self.0[&(holders.name().into(), id)], path))
                    .collect())
            }
            Condition::Not(inside) => &all() - &self.results(soup, inside),
            Condition::All(parts) => {
                parts.iter().fold(all(), |ids, part| &ids & &self.results(soup, part))
            }
            Condition::Any(parts) => {
                parts.iter().flat_map(|part| self.results(soup, part)).collect()
            }
            _ => self
                .entries(soup)
                .filter(|(_, entry)| self.holds(entry, condition))
                .map(|(id, _)| id)
                .collect(),
        }
    }

    /// For a condition that looks only at what its paths lead to from `value`.
    fn holds(&self, value: &OwnedValue, condition: &Condition) -> bool {
        let at = |path| self.values(value, path).into_iter();
        match condition {
            Condition::In(path, values) => {
                at(path).any(|own| values.iter().any(|value| are_equal(own, value)))
            }
            Condition::Unequal(path, value) => at(path).any(|own| !are_equal(own, value)),
            Condition::Below(path, bound) => {
                at(path).filter_map(number).any(|own| own < *bound as f64)
            }
            Condition::AnyLink(inside) => at("links[*]").any(|link| self.holds(link, inside)),
            Condition::AllLinks(inside) => at("links[*]").all(|link| self.holds(link, inside)),
            Condition::Not(inside) => !self.holds(value, inside),
            Condition::All(parts) => parts.iter().all(|part| self.holds(value, part)),
            Condition::Any(parts) => parts.iter().any(|part| self.holds(value, part)),
            Condition::Reached(_) | Condition::ReferredBy(..) => {
                unreachable!("it is about other entries")
            }
        }
    }

    /// BM25 as it is published. A phrase is its words, and a last one that ends in `*` may go on. It weighs as much as
    /// they do together, and a word that goes on in several ways in one entry counts for each.
    pub fn scores(
        &self,
        soup: Soup,
        fields: &[(&str, f64)],
        phrases: &[Vec<&str>],
    ) -> BTreeMap<u64, f64> {
        let texts = |entry| {
            fields
                .iter()
                .flat_map(|&(path, weight)| {
                    self.values(entry, path).into_iter().map(move |text| (words(text), weight))
                })
                .collect::<Vec<_>>()
        };
        let entries: Vec<_> = self.entries(soup).map(|(id, entry)| (id, texts(entry))).collect();
        let length = |texts: &[(Vec<&str>, f64)]| {
            texts.iter().map(|(words, _)| words.len() as f64).sum::<f64>()
        };
        let is_word = |(own, wanted): (&&str, &&str)| {
            wanted.strip_suffix('*').map_or(own == wanted, |start| own.starts_with(start))
        };
        let uses = |texts: &[(Vec<&str>, f64)], phrase: &[&str]| {
            let count = |words: &[&str]| {
                words
                    .windows(phrase.len())
                    .filter(|own| own.iter().zip(phrase).all(is_word))
                    .count() as f64
            };
            texts.iter().map(|(words, weight)| count(words) * weight).sum::<f64>()
        };
        let count = entries.len() as f64;
        let mean_length = entries.iter().map(|(_, texts)| length(texts)).sum::<f64>() / count;
        let rarity = |wanted: &&str| {
            let matches = entries.iter().map(|(_, texts)| {
                let words = texts.iter().flat_map(|(words, _)| words);
                BTreeSet::from_iter(words.filter(|own| is_word((own, wanted)))).len() as f64
            });
            let holders = matches.sum::<f64>().min(count);
            ((count - holders + 0.5) / (holders + 0.5)).ln().max(1e-6)
        };
        let rarities: Vec<f64> =
            phrases.iter().map(|phrase| phrase.iter().map(rarity).sum()).collect();
        let score = |texts: &[_]| {
            let parts = phrases.iter().zip(&rarities).map(|(phrase, rarity)| {
                let uses = uses(texts, phrase);
                (uses > 0.0).then(|| {
                    rarity * uses * 2.2 / (uses + 1.2 * (0.25 + 0.75 * length(texts) / mean_length))
                })
            });
            parts.sum::<Option<f64>>()
        };
        entries.iter().filter_map(|(id, texts)| Some((*id, score(texts)?))).collect()
    }
}
